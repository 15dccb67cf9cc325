/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The verbs of the data path, each with its turn into strict mode. Nothing else
 * in rdma_core/ maps for DMA or posts.
 */
#ifndef RDMA_CORE_VERBS_H
#define RDMA_CORE_VERBS_H

#include "rdma_core/link.h"
#include "rdma_core/strict.h"

static inline int rcore_map_single(struct rcore_link *link, void *data, u32 len,
				   enum dma_data_direction dir, u64 *addr)
{
	if (rcore_strict(link))
		return rcore_strict_map_single(link, data, len, dir, addr);
	*addr = ib_dma_map_single(link->device, data, len, dir);
	return ib_dma_mapping_error(link->device, *addr) ? -ENOMEM : 0;
}

static inline void rcore_unmap_single(struct rcore_link *link, u64 addr,
				      u32 len, enum dma_data_direction dir)
{
	if (rcore_strict(link))
		rcore_strict_unmap(link, addr, len, dir);
	else
		ib_dma_unmap_single(link->device, addr, len, dir);
}

static inline void rcore_sync_for_cpu(struct rcore_link *link, u64 addr,
				      u32 len, enum dma_data_direction dir)
{
	ib_dma_sync_single_for_cpu(link->device, addr, len, dir);
	if (rcore_strict(link))
		rcore_strict_sync_for_cpu(link, addr, len, dir);
}

static inline void rcore_sync_for_device(struct rcore_link *link, u64 addr,
					 u32 len, enum dma_data_direction dir)
{
	if (rcore_strict(link))
		rcore_strict_sync_for_device(link, addr, len, dir);
	ib_dma_sync_single_for_device(link->device, addr, len, dir);
}

static inline int rcore_map_page(struct rcore_link *link, struct page *page,
				 u32 offset, u32 len,
				 enum dma_data_direction dir, u64 *addr)
{
	if (rcore_strict(link))
		return rcore_strict_map_page(link, page, offset, len, dir,
					     addr);
	*addr = ib_dma_map_page(link->device, page, offset, len, dir);
	return ib_dma_mapping_error(link->device, *addr) ? -ENOMEM : 0;
}

static inline void rcore_unmap_page(struct rcore_link *link, u64 addr, u32 len,
				    enum dma_data_direction dir)
{
	if (rcore_strict(link))
		rcore_strict_unmap(link, addr, len, dir);
	else
		ib_dma_unmap_page(link->device, addr, len, dir);
}

static inline int rcore_map_sg(struct rcore_link *link, struct scatterlist *sg,
			       int nents, enum dma_data_direction dir)
{
	if (rcore_strict(link))
		return rcore_strict_map_sg(link, sg, nents, dir);
	return ib_dma_map_sg(link->device, sg, nents, dir);
}

static inline void rcore_unmap_sg(struct rcore_link *link,
				  struct scatterlist *sg, int nents,
				  enum dma_data_direction dir)
{
	if (rcore_strict(link))
		rcore_strict_unmap_sg(link, sg, nents, dir);
	else
		ib_dma_unmap_sg(link->device, sg, nents, dir);
}

static inline int rcore_map_mr(struct rcore_link *link, struct ib_mr *mr,
			       struct scatterlist *sg, int nents, u32 page_size)
{
	/* As an adapter may, when its DMA addresses do not line up. */
	if (nents > 1 && rcore_fault(RCORE_FAULT_SHORT_REG))
		nents /= 2;
	if (rcore_strict(link))
		return rcore_strict_map_mr(link, mr, sg, nents, page_size);
	return ib_map_mr_sg(mr, sg, nents, NULL, page_size);
}

static inline int rcore_post_send(struct rcore_link *link,
				  const struct ib_send_wr *chain)
{
	if (rcore_strict(link) && !rcore_strict_may_send(link, chain))
		return -EINVAL;
	return ib_post_send(link->qp, chain, NULL);
}

static inline int rcore_post_recv(struct rcore_link *link,
				  const struct ib_recv_wr *wr)
{
	if (rcore_strict(link) && !rcore_strict_may_recv(link, wr))
		return -EINVAL;
	return ib_post_recv(link->qp, wr, NULL);
}

#endif
