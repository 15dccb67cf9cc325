/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Strict mode: the rules that an adapter relies on and a software device
 * forgives. Each violation is a WARN that names it.
 *
 * Call these only if rcore_strict(), which is constant without
 * CONFIG_RIOFS_STRICT: the compiler then drops the calls.
 */
#ifndef RDMA_CORE_STRICT_H
#define RDMA_CORE_STRICT_H

#include "rdma_core/link.h"

static inline bool rcore_strict(const struct rcore_link *link)
{
	return IS_ENABLED(CONFIG_RIOFS_STRICT) && link->ledger;
}

/* strict.c; the first two need only CONFIG_RIOFS_STRICT. */
void rcore_strict_init(struct dentry *debugfs);
int rcore_strict_create(struct rcore_link *link);
/* The queue pair is gone, so the device has let go of everything. */
void rcore_strict_fenced(struct rcore_link *link);
void rcore_strict_destroy(struct rcore_link *link);

/* strict_dma.c */
int rcore_strict_map_single(struct rcore_link *link, void *data, u32 len,
			    enum dma_data_direction dir, u64 *addr);
int rcore_strict_map_page(struct rcore_link *link, struct page *page,
			  u32 offset, u32 len, enum dma_data_direction dir,
			  u64 *addr);
int rcore_strict_map_sg(struct rcore_link *link, struct scatterlist *sg,
			int nents, enum dma_data_direction dir);
void rcore_strict_unmap(struct rcore_link *link, u64 addr, u32 len,
			enum dma_data_direction dir);
void rcore_strict_unmap_sg(struct rcore_link *link, struct scatterlist *sg,
			   int nents, enum dma_data_direction dir);
void rcore_strict_sync_for_cpu(struct rcore_link *link, u64 addr, u32 len,
			       enum dma_data_direction dir);
void rcore_strict_sync_for_device(struct rcore_link *link, u64 addr, u32 len,
				  enum dma_data_direction dir);

/* strict_wr.c */
int rcore_strict_map_mr(struct rcore_link *link, struct ib_mr *mr,
			struct scatterlist *sg, int nents, u32 page_size);
bool rcore_strict_may_send(struct rcore_link *link,
			   const struct ib_send_wr *chain);
bool rcore_strict_may_recv(struct rcore_link *link,
			   const struct ib_recv_wr *wr);
void rcore_strict_completed(struct rcore_link *link, const struct rcore_op *op);
void rcore_strict_received(struct rcore_link *link, u64 addr);
void rcore_strict_invalidated(struct rcore_link *link, u32 value);
void rcore_strict_failed(struct ib_wc *wc);

#endif
