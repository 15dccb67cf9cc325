# SPDX-License-Identifier: GPL-2.0
#
# Userspace: the riofs program, the unit tests and the guest tests' tools.
# All three link against one archive of user/ and proto/, which the unit tests
# get in a second build, with sanitizers.

PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g
WERROR ?= -Werror

# Each is pkg-config's name, a colon and the Debian package.
LIBRARIES := fuse3:libfuse3-dev libibverbs:libibverbs-dev \
	     librdmacm:librdmacm-dev liburing:liburing-dev lmdb:liblmdb-dev \
	     libisal:libisal-dev json-c:libjson-c-dev uuid:uuid-dev \
	     libcrypto:libssl-dev libcurl:libcurl4-openssl-dev
FUSE_MIN_VERSION := 3.14

LIBRARY_NAMES := $(foreach l,$(LIBRARIES),$(firstword $(subst :, ,$(l))))
LIBRARY_CFLAGS := $(patsubst -I%,-isystem %, \
	$(shell $(PKG_CONFIG) --cflags $(LIBRARY_NAMES) 2>/dev/null))
LIBRARY_LIBS := $(shell $(PKG_CONFIG) --libs $(LIBRARY_NAMES) 2>/dev/null)

USER_CFLAGS := -std=gnu11 -pthread -D_GNU_SOURCE \
	       -DRIOFS_VERSION=\"$(RIOFS_VERSION)\" -I. -Iinclude \
	       -Wall -Wextra -Wno-unused-parameter $(WERROR) \
	       $(LIBRARY_CFLAGS) $(CPPFLAGS) $(CFLAGS)
ifeq ($(TESTING),y)
USER_CFLAGS += -DCONFIG_RIOFS_FAULTS
endif
USER_LIBS := -pthread -Wl,--as-needed $(LIBRARY_LIBS) -lm $(LDLIBS)
SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all \
	    -fno-omit-frame-pointer

MAIN_SOURCE := user/cli/main.c
LIB_SOURCES := $(filter-out $(MAIN_SOURCE) user/librio/%, \
	$(sort $(shell find user proto -name '*.c' 2>/dev/null)))
UNIT_SOURCES := $(wildcard tests/unit/*_test.c)
UNIT_HELPERS := $(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c))
TOOL_SOURCES := $(wildcard tests/guest/tools/*.c)

LIB_OBJECTS := $(LIB_SOURCES:%.c=$(BUILD)/obj/%.o)
SAN_OBJECTS := $(patsubst %.c,$(BUILD)/san/%.o,$(LIB_SOURCES) $(UNIT_HELPERS))
UNIT_PROGRAMS := $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/unit/%)
TOOL_PROGRAMS := $(TOOL_SOURCES:tests/guest/tools/%.c=$(BUILD)/tools/%)

.PHONY: riofs tools unit unit-programs libraries test-libraries \
	install-riofs uninstall-riofs

riofs: $(if $(wildcard $(MAIN_SOURCE)),$(BUILD)/bin/riofs)
tools: $(TOOL_PROGRAMS)
unit-programs: $(UNIT_PROGRAMS)

unit:
	+@BUILD=$(BUILD) tests/run --unit $(TEST_PATTERNS)

# $(call need,NAME:PACKAGE...) fails with the names of the missing packages.
need = missing=; \
	command -v $(firstword $(CC)) >/dev/null || missing=" gcc"; \
	command -v $(PKG_CONFIG) >/dev/null || missing="$$missing pkgconf"; \
	for l in $(1); do \
		$(PKG_CONFIG) --exists $${l%:*} 2>/dev/null || \
			missing="$$missing $${l\#*:}"; \
	done; \
	test -z "$$missing" || { \
		echo "Packages are missing: apt install$$missing" >&2; \
		exit 1; }

libraries:
	@$(call need,$(LIBRARIES))
	@$(PKG_CONFIG) --atleast-version=$(FUSE_MIN_VERSION) fuse3 || { \
		echo "libfuse3-dev is $$($(PKG_CONFIG) --modversion fuse3), and" \
		     "riofs needs $(FUSE_MIN_VERSION), as in Debian 12." \
		     "\"make demo\" brings its own."; \
		exit 1; } >&2

test-libraries:
	@$(call need,cmocka:libcmocka-dev)

# $(call remember,TEXT) touches the target only when TEXT has changed.
remember = mkdir -p $(@D); text='$(subst ','\'',$(1))'; \
	test "$$text" = "$$(cat $@ 2>/dev/null)" || printf '%s\n' "$$text" >$@

$(BUILD)/flags: FORCE | libraries
	@$(call remember,$(CC) $(USER_CFLAGS) $(SANITIZE) $(LDFLAGS) $(USER_LIBS))

$(BUILD)/sources: FORCE
	@$(call remember,$(LIB_SOURCES) $(UNIT_HELPERS))

$(BUILD)/obj/%.o: %.c $(BUILD)/flags
	$(show) CC $<
	@mkdir -p $(@D)
	$(Q)$(CC) $(USER_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/san/%.o: %.c $(BUILD)/flags
	$(show) CC-SAN $<
	@mkdir -p $(@D)
	$(Q)$(CC) $(USER_CFLAGS) $(SANITIZE) -MMD -MP -c -o $@ $<

$(BUILD)/obj/libriofs.a: $(LIB_OBJECTS)
$(BUILD)/san/libriofs.a: $(SAN_OBJECTS)
$(BUILD)/obj/libriofs.a $(BUILD)/san/libriofs.a: $(BUILD)/sources
	@mkdir -p $(@D)
	$(Q)rm -f $@ && $(AR) qcs $@ $(filter %.o,$^)

define link
$(show) LD $@
@mkdir -p $(@D)
$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(USER_LIBS) $(1)
endef

$(BUILD)/bin/riofs: $(BUILD)/obj/$(MAIN_SOURCE:.c=.o) $(BUILD)/obj/libriofs.a
	$(call link)

$(BUILD)/tools/%: $(BUILD)/obj/tests/guest/tools/%.o $(BUILD)/obj/libriofs.a
	$(call link,-laio)

$(BUILD)/unit/%: $(BUILD)/san/tests/unit/%.o $(BUILD)/san/libriofs.a \
		 | test-libraries
	$(call link,$(SANITIZE) -lcmocka)

install-riofs: riofs
	install -D -t $(DESTDIR)$(PREFIX)/bin $(BUILD)/bin/riofs

uninstall-riofs:
	rm -f $(DESTDIR)$(PREFIX)/bin/riofs

-include $(shell find $(BUILD)/obj $(BUILD)/san -name '*.d' 2>/dev/null)
