# SPDX-License-Identifier: GPL-2.0
#
# The Debian packages, and their test.

HELP_MORE += $()  make test-packages  install them in a clean guest (STEPS=)$(newline)

.PHONY: deb test-packages

deb:
	@scripts/rig exec packaging/build-debs $(RIOFS_VERSION)

test-packages:
	@tests/package/run $(STEPS)

ifeq ($(T)$(ON),)
test-all: test-packages
endif
