# SPDX-License-Identifier: GPL-2.0
#
# What ties riofs into a system: the helpers of mount(8), the systemd units and
# their directory, and the modules' sources for DKMS.

# mount(8) looks nowhere else, whatever PREFIX is.
SBINDIR ?= /sbin
UNITDIR ?= $(PREFIX)/lib/systemd/system
# The units name it, whatever PREFIX is.
STATEDIR := /var/lib/riofs

MOUNT_HELPERS := mount.riofs mount.fuse.riofs umount.fuse.riofs
UNITS := $(basename $(notdir $(wildcard packaging/systemd/*.in)))

DKMS_SOURCES := $(filter-out Kconfig samples tests,$(MODULE_SOURCES))
DKMS_DEST = $(DESTDIR)/usr/src/riofs-$(RIOFS_VERSION)

.PHONY: install-system uninstall-system install-dkms-sources

reload_units = test -n "$(DESTDIR)" || test "$$(id -u)" != 0 || \
	test ! -d /run/systemd/system || systemctl daemon-reload

install-system:
	mkdir -p $(DESTDIR)$(SBINDIR) $(DESTDIR)$(UNITDIR) $(DESTDIR)$(STATEDIR)
	for name in $(MOUNT_HELPERS); do \
		ln -sf $(PREFIX)/bin/riofs $(DESTDIR)$(SBINDIR)/$$name || exit; \
	done
	for name in $(UNITS); do \
		sed 's|@PREFIX@|$(PREFIX)|' packaging/systemd/$$name.in \
			>$(DESTDIR)$(UNITDIR)/$$name && \
		chmod 644 $(DESTDIR)$(UNITDIR)/$$name || exit; \
	done
	$(reload_units)

# A link that leads elsewhere belongs to another installation.
uninstall-system:
	for link in $(addprefix $(DESTDIR)$(SBINDIR)/,$(MOUNT_HELPERS)); do \
		test "$$(readlink $$link)" != $(PREFIX)/bin/riofs || \
			rm $$link || exit; \
	done
	rm -f $(addprefix $(DESTDIR)$(UNITDIR)/,$(UNITS))
	rmdir $(DESTDIR)$(STATEDIR) 2>/dev/null || true
	$(reload_units)

install-dkms-sources:
	mkdir -p $(DKMS_DEST)
	cp -R $(DKMS_SOURCES) $(DKMS_DEST)
