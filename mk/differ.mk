# SPDX-License-Identifier: GPL-2.0
#
# differ, which compares a file system with ext4.  It needs only the C library.

DIFFER_SOURCES := $(sort $(wildcard tests/differ/*.c))

tools: $(BUILD)/tools/differ

$(BUILD)/tools/differ: $(DIFFER_SOURCES:%.c=$(BUILD)/obj/%.o)
	$(call link)
