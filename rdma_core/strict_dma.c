// SPDX-License-Identifier: GPL-2.0
/*
 * Strict mode: DMA mappings.
 *
 * A software device works on the caller's memory itself, so it cannot tell a
 * missing map, sync or unmap. Here the device gets a shadow instead, and bytes
 * cross only where a bounce buffer would copy them. A shadow is whole pages,
 * with the buffer's offset in the first, so that it can be registered.
 */
#include <linux/sched/task_stack.h>
#include <linux/slab.h>

#include "rdma_core/ledger.h"

#define RCORE_STRICT_GFP (GFP_ATOMIC | __GFP_NOWARN)

struct rcore_mapping *rcore_mapping_find(struct rcore_ledger *ledger, u64 addr,
					 u32 len, enum dma_data_direction dir)
{
	struct rcore_mapping *mapping, *near = NULL, *longer = NULL;

	lockdep_assert_held(&ledger->lock);

	/* Without shadows, several can start at one address. */
	hash_for_each_possible(ledger->mappings, mapping, node, addr) {
		if (mapping->addr != addr)
			continue;
		near = mapping;
		if (mapping->dir == dir && mapping->len == len)
			return mapping;
		if (mapping->dir == dir && mapping->len > len)
			longer = mapping;
	}
	if (longer || rcore_violated(!near, "use of memory that is not mapped"))
		return longer;
	rcore_violated(near->dir != dir, "use against a mapping's direction");
	rcore_violated(near->len < len, "use beyond the end of a mapping");
	return NULL;
}

static void rcore_check_idle(struct rcore_ledger *ledger,
			     struct rcore_mapping *mapping)
{
	struct rcore_key *key = mapping->key;

	if (ledger->fenced || !mapping->shadow)
		return;
	rcore_violated(mapping->receiving ||
			       rcore_in_use(ledger, mapping->use) ||
			       (key && rcore_in_use(ledger, key->transfer)),
		       "a buffer is taken back before its request completed");
	rcore_violated(key && key->access & RCORE_ACCESS_REMOTE &&
			       (key->valid ||
				rcore_in_use(ledger, key->change)),
		       "pages are unmapped while the peer's key is live");
}

static void rcore_mapping_free(struct rcore_mapping *mapping)
{
	if (mapping->shadow) {
		struct folio *folio = virt_to_folio(mapping->shadow);

		atomic_sub(folio_nr_pages(folio),
			   &rcore_strict_counts.shadow_pages);
		folio_put(folio);
	}
	kfree(mapping);
}

/* The shadow is aligned to 2^@order pages at least. */
static int rcore_mapping_add(struct rcore_link *link, void *data, u32 len,
			     enum dma_data_direction dir, int order, u64 *addr)
{
	struct rcore_ledger *ledger = link->ledger;
	u32 offset = offset_in_page(data);
	struct rcore_mapping *mapping;
	struct folio *folio = NULL;

	rcore_violated(len > link->limits.max_piece,
		       "a mapping is larger than the device allows");
	mapping = kzalloc(sizeof(*mapping), RCORE_STRICT_GFP);
	if (!mapping)
		return -ENOMEM;
	mapping->data = data;
	mapping->len = len;
	mapping->dir = dir;

	/* The reserves are for traffic that cannot do without. */
	order = max(order, get_order(offset + len));
	if (order <= MAX_PAGE_ORDER)
		folio = folio_alloc(GFP_NOWAIT | __GFP_NOWARN, order);
	if (folio) {
		mapping->shadow = folio_address(folio) + offset;
		memcpy(mapping->shadow, data, len);
		atomic_inc(&rcore_strict_counts.shadows);
		atomic_add(folio_nr_pages(folio),
			   &rcore_strict_counts.shadow_pages);
	}

	*addr = ib_dma_map_single(link->device, mapping->shadow ?: data, len,
				  dir);
	if (ib_dma_mapping_error(link->device, *addr)) {
		rcore_mapping_free(mapping);
		return -ENOMEM;
	}
	mapping->addr = *addr;

	spin_lock_bh(&ledger->lock);
	hash_add(ledger->mappings, &mapping->node, mapping->addr);
	spin_unlock_bh(&ledger->lock);
	return 0;
}

int rcore_strict_map_single(struct rcore_link *link, void *data, u32 len,
			    enum dma_data_direction dir, u64 *addr)
{
	if (rcore_violated(object_is_on_stack(data) || !virt_addr_valid(data),
			   "a stack or vmalloc buffer is mapped"))
		return -EINVAL;
	return rcore_mapping_add(link, data, len, dir, 0, addr);
}

int rcore_strict_map_page(struct rcore_link *link, struct page *page,
			  u32 offset, u32 len, enum dma_data_direction dir,
			  u64 *addr)
{
	return rcore_mapping_add(link, page_address(page) + offset, len, dir, 0,
				 addr);
}

int rcore_strict_map_sg(struct rcore_link *link, struct scatterlist *sg,
			int nents, enum dma_data_direction dir)
{
	for (int i = 0; i < nents; i++) {
		/* A short last entry may be the start of a large page. */
		int order = i && i == nents - 1 ? get_order(sg[0].length) : 0;
		u64 addr;

		if (rcore_mapping_add(link, sg_virt(&sg[i]), sg[i].length, dir,
				      order, &addr)) {
			rcore_strict_unmap_sg(link, sg, i, dir);
			return 0;
		}
		sg_dma_address(&sg[i]) = addr;
		sg_dma_len(&sg[i]) = sg[i].length;
	}
	return nents;
}

void rcore_strict_unmap(struct rcore_link *link, u64 addr, u32 len,
			enum dma_data_direction dir)
{
	struct rcore_ledger *ledger = link->ledger;
	struct rcore_mapping *mapping;

	spin_lock_bh(&ledger->lock);
	mapping = rcore_mapping_find(ledger, addr, len, dir);
	if (mapping) {
		rcore_violated(len != mapping->len,
			       "an unmap is shorter than its mapping");
		rcore_check_idle(ledger, mapping);
		hash_del(&mapping->node);
	}
	spin_unlock_bh(&ledger->lock);
	if (!mapping)
		return;

	ib_dma_unmap_single(link->device, addr, mapping->len, dir);
	if (mapping->shadow && dir == DMA_FROM_DEVICE)
		memcpy(mapping->data, mapping->shadow, mapping->len);
	rcore_mapping_free(mapping);
}

void rcore_strict_unmap_sg(struct rcore_link *link, struct scatterlist *sg,
			   int nents, enum dma_data_direction dir)
{
	for (int i = 0; i < nents; i++)
		rcore_strict_unmap(link, sg_dma_address(&sg[i]), sg[i].length,
				   dir);
}

void rcore_strict_sync_for_cpu(struct rcore_link *link, u64 addr, u32 len,
			       enum dma_data_direction dir)
{
	struct rcore_ledger *ledger = link->ledger;
	struct rcore_mapping *mapping;

	spin_lock_bh(&ledger->lock);
	mapping = rcore_mapping_find(ledger, addr, len, dir);
	if (mapping) {
		rcore_check_idle(ledger, mapping);
		mapping->for_cpu = true;
		mapping->unseen = false;
		if (mapping->shadow && dir == DMA_FROM_DEVICE)
			memcpy(mapping->data, mapping->shadow, len);
	}
	spin_unlock_bh(&ledger->lock);
}

void rcore_strict_sync_for_device(struct rcore_link *link, u64 addr, u32 len,
				  enum dma_data_direction dir)
{
	struct rcore_ledger *ledger = link->ledger;
	struct rcore_mapping *mapping;

	spin_lock_bh(&ledger->lock);
	mapping = rcore_mapping_find(ledger, addr, len, dir);
	if (mapping) {
		rcore_check_idle(ledger, mapping);
		rcore_violated(mapping->unseen,
			       "a receive was never synced for the CPU");
		mapping->for_cpu = false;
		if (mapping->shadow && dir == DMA_TO_DEVICE)
			memcpy(mapping->shadow, mapping->data, len);
	}
	spin_unlock_bh(&ledger->lock);
}
