# SPDX-License-Identifier: GPL-2.0
#
# The kernel modules.  Before Linux 6.13 kbuild writes objects beside their
# sources, so it is given a tree of links to them.

KDIR ?= /lib/modules/$(shell uname -r)/build

MODULE_SOURCES := $(wildcard Kbuild Kconfig compat include kio proto \
			     rdma_core rio samples tests)
MODULE_TREE := $(abspath $(BUILD))/kbuild
KBUILD = $(MAKE) -C $(KDIR) M=$(MODULE_TREE) RIOFS_VERSION=$(RIOFS_VERSION)
ifeq ($(TESTING),y)
KBUILD += CONFIG_RIOFS_FAULTS=y CONFIG_RIOFS_STRICT=y CONFIG_RIOFS_TEST=m
endif

# Debian's kernel.release is not what uname prints; this header's value is.
KERNEL_RELEASE = $(shell sed -n 's/.*UTS_RELEASE "\(.*\)"/\1/p' \
			 $(KDIR)/include/generated/utsrelease.h)
MODULE_DEST = $(DESTDIR)/lib/modules/$(KERNEL_RELEASE)/updates/riofs

.PHONY: modules module-tree kernel-headers install-modules uninstall-modules

kernel-headers:
	@test -f $(KDIR)/Makefile || { \
		echo "No kernel headers in $(KDIR): install the package" \
		     "linux-headers-$$(uname -r), or name them with KDIR=." \
		     "\"make demo\" needs none."; \
		exit 1; } >&2

module-tree: kernel-headers
	$(Q)mkdir -p $(MODULE_TREE) $(BUILD)/modules
	$(Q)cp -Rsf $(abspath $(MODULE_SOURCES)) $(MODULE_TREE)
	$(Q)find $(MODULE_TREE) -xtype l -delete

# A build for another kernel may have left a module that this one does not get.
modules: module-tree
	+$(Q)$(KBUILD) modules
	$(Q)grep -Eq '(^|/)kio\.k?o$$' $(MODULE_TREE)/modules.order || \
		rm -f $(MODULE_TREE)/kio.ko $(BUILD)/modules/kio.ko
	$(Q)cp -pu $(MODULE_TREE)/*.ko $(BUILD)/modules

install-modules: modules
	install -D -m 644 -t $(MODULE_DEST) $(BUILD)/modules/*.ko
	$(if $(DESTDIR),,depmod $(KERNEL_RELEASE))

uninstall-modules: kernel-headers
	rm -rf $(MODULE_DEST)
	$(if $(DESTDIR),,depmod $(KERNEL_RELEASE))
