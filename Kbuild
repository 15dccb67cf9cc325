# SPDX-License-Identifier: GPL-2.0
ifneq ($(KBUILD_EXTMOD),)
CONFIG_RIOFS_RIO ?= m
CONFIG_RIOFS_KIO ?= m
CONFIG_RIOFS_ECHO ?= m
# Kconfig does not run out of tree, so the macros are made here.
ccflags-$(CONFIG_RIOFS_FAULTS) += -DCONFIG_RIOFS_FAULTS
ccflags-$(CONFIG_RIOFS_STRICT) += -DCONFIG_RIOFS_STRICT
endif

ccflags-y += -I$(src) -I$(src)/include

obj-$(CONFIG_RIOFS_RIO) += rio.o
rio-y := $(addprefix rio/, bounce.o chan.o conn.o device.o dial.o lend.o \
		listener.o main.o mark.o msg.o paths.o push.o rx.o send.o tx.o) \
	 $(addprefix rio/local/, dev.o frames.o link.o window.o) \
	 $(addprefix rdma_core/, buffers.o cm.o limits.o listener.o main.o \
		qp.o region.o slow.o sq.o transfer.o window.o) \
	 $(addprefix proto/rio/, ack_ring.o borrow.o flow.o flow_rx.o \
		flow_tx.o frame.o handshake.o inbox.o lend.o load.o outbox.o \
		paths.o refusal.o ring.o slots.o span.o terms.o)
rio-$(CONFIG_RIOFS_FAULTS) += rdma_core/fault.o rdma_core/hold.o
rio-$(CONFIG_RIOFS_STRICT) += $(addprefix rdma_core/, strict.o strict_dma.o \
				strict_wr.o)

obj-$(CONFIG_RIOFS_KIO) += kio.o
kio-y := $(addprefix kio/, main.o upcall.o ctl/dev.o) \
	 $(addprefix kio/file/, append.o cache.o direct.o file.o inode.o \
	   mmap.o split.o super.o) \
	 $(addprefix kio/rpc/, call.o checksum.o cluster.o copy.o errand.o \
	   flush.o greet.o hedge.o io.o keys.o peer.o ping.o poll.o reserve.o \
	   retry.o route.o sample.o slots.o table.o) \
	 $(addprefix proto/, kio/args.o layout/layout.o meter/meter.o \
	   rpc/auth.o rpc/rpc.o)

obj-$(CONFIG_RIOFS_ECHO) += rio_echo.o
rio_echo-y := $(addprefix samples/, echo_buffer.o echo_client.o echo_main.o \
		echo_server.o)

obj-$(CONFIG_RIOFS_TEST) += rio_api_test.o
rio_api_test-y := tests/module/rio_api_test.o
