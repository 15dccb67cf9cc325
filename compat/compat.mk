# SPDX-License-Identifier: GPL-2.0
#
# Fits the modules to the kernel that they are built for.  Kbuild includes this,
# so it works under DKMS and in a kernel tree too.  See docs/kernels.md.

compat := $(src)/compat
clean-files += .probes

# A vendor's RDMA stack replaces ib_core and rdma_cm, and has its own structures
# and symbol versions.  RDMA_DIR= with no value asks for the kernel's.
ifneq ($(KBUILD_EXTMOD),)
RDMA_STACKS ?= /usr/src/ofa_kernel
RDMA_DIR ?= $(patsubst %/Module.symvers,%,$(firstword $(wildcard \
	$(RDMA_STACKS)/*/$(KERNELRELEASE)/Module.symvers \
	$(RDMA_STACKS)/$(KERNELRELEASE)/Module.symvers)))

ifneq ($(RDMA_DIR),)
$(foreach file,Module.symvers include/rdma/ib_verbs.h, \
	$(if $(wildcard $(filter /%,$(RDMA_DIR))/$(file)),, \
		$(error RDMA_DIR=$(RDMA_DIR) has no $(file); give the absolute \
			path of an RDMA stack that is built for $(KERNELRELEASE))))

# The first variable is the only one that comes before the kernel's own headers.
NOSTDINC_FLAGS += -I$(RDMA_DIR)/include -I$(RDMA_DIR)/include/uapi
compat-flags := $(addprefix -include ,$(wildcard \
	$(RDMA_DIR)/include/linux/compat-2.6.h))
override KBUILD_EXTRA_SYMBOLS += $(RDMA_DIR)/Module.symvers
endif
endif

# The passes that clean and link read Kbuild too, and need no answers.
ifneq ($(filter %/Makefile.build,$(MAKEFILE_LIST)),)
compat-answers := $(shell $(CONFIG_SHELL) $(compat)/probe $(obj)/.probes \
	$(objtree) $(CC) $(NOSTDINC_FLAGS) $(LINUXINCLUDE) \
	-include $(srctree)/include/linux/compiler_types.h $(KBUILD_CPPFLAGS) \
	$(KBUILD_CFLAGS) $(KBUILD_CFLAGS_MODULE) $(compat-flags))
ifeq ($(filter done,$(compat-answers)),)
$(error $(CC) cannot compile the headers of Linux $(KERNELRELEASE))
endif

ccflags-y += $(compat-flags) $(addprefix -D,$(filter-out done,$(compat-answers)))
ccflags-y += -include $(compat)/compat.h -idirafter $(compat)/missing

ifneq ($(RDMA_DIR),)
$(info riofs: building against the RDMA stack in $(RDMA_DIR))
endif

ifndef CONFIG_FUSE_PASSTHROUGH
kio-lacks := FUSE passthrough (CONFIG_FUSE_PASSTHROUGH)
else ifeq ($(filter RIOFS_HAVE_FOLIO_ORDER_RANGE,$(compat-answers)),)
kio-lacks := limit on the size of a file's folios
endif

ifneq ($(and $(kio-lacks),$(filter y m,$(CONFIG_RIOFS_KIO))),)
$(info riofs: kio.ko is left out, since Linux $(KERNELRELEASE) has no \
	$(kio-lacks).  Mounts will take the slow path; the fast one needs 6.12 or later.)
override CONFIG_RIOFS_KIO :=
endif
endif
