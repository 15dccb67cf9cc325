# SPDX-License-Identifier: GPL-2.0
#
# linear-check, which judges the histories that linear-record makes.

LINEAR_SOURCES := tests/linear/check.c tests/linear/history.c

tools: $(BUILD)/tools/linear-check

$(BUILD)/tools/linear-check: $(BUILD)/obj/tests/linear/main.o \
			     $(LINEAR_SOURCES:%.c=$(BUILD)/obj/%.o)
	$(call link)

$(BUILD)/unit/linear_test: $(LINEAR_SOURCES:%.c=$(BUILD)/san/%.o)
