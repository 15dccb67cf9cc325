# SPDX-License-Identifier: GPL-2.0
#
# Run "make help" for the targets.  The kernel's own build reads Kbuild and
# never this file.

RIOFS_VERSION := 0.1.0

BUILD ?= build
PREFIX ?= /usr/local

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.SECONDARY:

ifeq ($(V),1)
Q :=
show := @:
else ifneq ($(findstring s,$(firstword -$(MAKEFLAGS))),)
Q := @
show := @:
else
Q := @
show := @printf '  %-7s %s\n'
endif

define newline


endef

.PHONY: all install uninstall clean help FORCE
all: modules riofs librio

CORE_MAKEFILES := mk/modules.mk mk/user.mk mk/rig.mk
include $(CORE_MAKEFILES)
include $(filter-out $(CORE_MAKEFILES),$(sort $(wildcard mk/*.mk)))

install: install-modules install-riofs install-system install-librio
uninstall: uninstall-modules uninstall-riofs uninstall-system uninstall-librio

clean:
	rm -rf $(BUILD)

define HELP
On a real host:
  make            modules, riofs and librio (KDIR=kernel headers, BUILD=directory)
  make modules    $(BUILD)/modules/*.ko alone
  make riofs      $(BUILD)/bin/riofs alone
  make librio     $(BUILD)/lib/librio.so.1 alone
  make install    install all (PREFIX=$(PREFIX), LIBDIR=, DESTDIR=); also: uninstall
  make unit       the unit tests, with this host's compiler (T=pattern)
  make clean      remove $(BUILD)/

In the rig, which installs what it needs (see docs/testing.md):
  make demo       mount a cluster in a guest and run fio on it
  make bench      compare with NFS and NVMe-oF over RDMA
  make deb        Debian packages, in build/deb/
  make lint       every linter
  make format     lay out the C files (F=files)
  make test       the tests that CI runs (T=pattern, ON=variant)
$(subst $(newline) ,$(newline),$(HELP_MORE))
V=1 shows each command.  TESTING=y compiles in fault points and strict mode.
endef

help:
	@$(info $(HELP)):
