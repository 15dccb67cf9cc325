# SPDX-License-Identifier: GPL-2.0
#
# The fuzzers: libFuzzer over the parsers as they are shipped, with no fault
# points.  Each is linked from the sources that it needs, and no others.

FUZZERS := handshake frames paths ring rpc ioctl disk config table
FUZZ_SECONDS ?= 600
FUZZ_CC ?= clang
FUZZ_DIR := $(BUILD)/fuzz

FUZZ_CFLAGS := $(filter-out -DCONFIG_RIOFS_FAULTS,$(USER_CFLAGS)) \
	       -Wno-c23-extensions $(SANITIZE)

# The calls that tests/fuzz/host.c and ioctl.c stand in for.
FUZZ_WRAP := clock_gettime fallocate freeaddrinfo getaddrinfo \
	     uuid_generate_random
$(FUZZ_DIR)/bin/ioctl: FUZZ_WRAP += ioctl open

FUZZ_COMMON := tests/fuzz/fuzz tests/fuzz/host user/util/file
FUZZ_handshake := $(addprefix proto/rio/, handshake refusal terms)
FUZZ_FLOW := $(addprefix proto/rio/, ack_ring borrow flow flow_rx flow_tx frame \
	lend refusal slots terms)
FUZZ_frames := tests/fuzz/frames_v2 proto/rio/grants $(FUZZ_FLOW)
FUZZ_paths := $(addprefix proto/rio/, inbox outbox paths) $(FUZZ_FLOW)
FUZZ_ring := $(addprefix proto/rio/, handshake ring) $(FUZZ_FLOW)
FUZZ_rpc := $(addprefix proto/rpc/, request rpc)
FUZZ_ioctl := proto/chain/chain proto/kio/args proto/layout/layout proto/rpc/dedup \
	$(addprefix user/mount/, counters fast) \
	$(addprefix user/util/, addr error kio_address log)
FUZZ_CONFIG := $(filter-out %/edit,$(basename $(wildcard user/config/*.c)))
FUZZ_config := proto/kio/args proto/layout/layout \
	$(addprefix user/cli/, args ready) \
	$(FUZZ_CONFIG) user/config/edit \
	$(addprefix user/util/, addr addr_list error log notify suggest)
FUZZ_table := user/chains/table $(addprefix proto/chain/, chain rules) \
	proto/rpc/dedup $(addprefix user/util/, addr crc32c error)
FUZZ_disk := $(addprefix tests/fuzz/, disk_meta disk_store) \
	proto/layout/layout proto/rpc/dedup \
	$(addprefix proto/chain/, chain place rules) \
	$(addprefix user/chains/, hosts table) \
	$(FUZZ_CONFIG) \
	$(basename $(wildcard user/etcd/*.c)) \
	$(addprefix user/csd/, catalog chains check copy dir facts index journal mutate query \
	  queue read recover ring space store sync table tree trim verify write) \
	$(addprefix user/meta/, access acl allocate cluster dir election group holds inode \
	  kv kv_lmdb kv_open lock_list locks mounts patience records reserve roll \
	  scratch table xattr) \
	$(addprefix user/util/, addr addr_list crc32c error log suggest)

HELP_MORE += $()  make fuzz       each fuzzer for FUZZ_SECONDS=$(FUZZ_SECONDS) of CPU time (F=names)$(newline)

.PHONY: fuzz fuzz-here fuzzers

fuzz:
	@scripts/rig exec make BUILD=build/test F='$(F)' \
		FUZZ_SECONDS='$(FUZZ_SECONDS)' fuzz-here

FUZZ_CHOSEN = $(or $(F),$(FUZZERS))

fuzzers:
	$(if $(filter-out $(FUZZERS),$(FUZZ_CHOSEN)), \
		$(error F= takes any of: $(FUZZERS)))
	@mkdir -p $(BUILD)
	+@flock $(BUILD)/lock $(MAKE) -s $(FUZZ_CHOSEN:%=$(FUZZ_DIR)/bin/%)

fuzz-here: fuzzers
	@status=0; for name in $(FUZZ_CHOSEN); do \
		echo "$$name: running; see $(FUZZ_DIR)/$$name/log"; \
		tests/fuzz/run $(FUZZ_DIR)/bin/$$name $(FUZZ_DIR)/$$name \
			$(FUZZ_SECONDS) || status=1; \
	done; exit $$status

$(FUZZ_DIR)/flags: FORCE | libraries
	@$(call remember,$(FUZZ_CC) $(FUZZ_CFLAGS))

# Only the product's branches and comparisons guide the search.
FUZZ_GUIDE := -fsanitize=fuzzer-no-link
$(FUZZ_DIR)/obj/tests/%.o: FUZZ_GUIDE :=
$(FUZZ_DIR)/obj/proto/rio/ring.o: FUZZ_GUIDE += -include tests/fuzz/meddle.h

$(FUZZ_DIR)/obj/%.o: %.c $(FUZZ_DIR)/flags
	$(show) CC-FUZZ $<
	@mkdir -p $(@D)
	$(Q)$(FUZZ_CC) $(FUZZ_CFLAGS) $(FUZZ_GUIDE) -MMD -MP -c -o $@ $<

$(foreach name,$(FUZZERS),$(eval $(FUZZ_DIR)/bin/$(name): \
	$(patsubst %,$(FUZZ_DIR)/obj/%.o, \
		tests/fuzz/$(name) $(FUZZ_COMMON) $(FUZZ_$(name)))))

$(FUZZERS:%=$(FUZZ_DIR)/bin/%):
	$(show) LD $@
	@mkdir -p $(@D)
	$(Q)$(FUZZ_CC) $(SANITIZE) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ \
		$(FUZZ_WRAP:%=-Wl,--wrap=%) $(USER_LIBS)

-include $(shell find $(FUZZ_DIR)/obj -name '*.d' 2>/dev/null)
