# SPDX-License-Identifier: GPL-2.0
#
# v1-peer, the independent peer of the guest tests.  It gets no include path
# and none of the product's objects, and may not reach for them by a path.

PEER_SOURCES := $(sort $(wildcard tests/peer/*.c))
PEER_OBJECTS := $(PEER_SOURCES:%.c=$(BUILD)/obj/%.o)
PEER_CFLAGS := -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -Wno-unused-parameter \
	       $(WERROR) $(CFLAGS)

tools: $(BUILD)/tools/v1-peer

$(PEER_OBJECTS): $(BUILD)/obj/%.o: %.c $(BUILD)/flags
	$(show) CC $<
	@mkdir -p $(@D)
	$(Q)$(CC) $(PEER_CFLAGS) -MMD -MP -c -o $@ $<
	@! grep ':$$' $(@:.o=.d) | grep -vx 'tests/peer/[^/]*' || \
		{ echo "$< includes that from outside tests/peer/" >&2; exit 1; }

$(BUILD)/tools/v1-peer: $(PEER_OBJECTS)
	$(show) LD $@
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lrdmacm -libverbs
