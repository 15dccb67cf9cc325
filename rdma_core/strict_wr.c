// SPDX-License-Identifier: GPL-2.0
/*
 * Strict mode: work requests and keys, checked as they are posted.
 *
 * The model is the least forgiving device. A slot is free only when its own or
 * a later completion has been seen. A request may pass any earlier READ, even
 * with a fence, since not every driver passes one on. There is no inline data.
 */
#include "rdma_core/ledger.h"

static struct rcore_key *rcore_key_of(struct rcore_ledger *ledger,
				      struct ib_mr *mr)
{
	for (u32 i = 0; i < ledger->nr_keys; i++) {
		struct rcore_key *key = &ledger->keys[i];

		if (!key->mr)
			key->mr = mr;
		if (key->mr == mr)
			return key;
	}
	rcore_violated(true, "more keys than the link has planned for");
	return NULL;
}

static struct rcore_key *rcore_key_find(struct rcore_ledger *ledger, u32 value)
{
	for (u32 i = 0; i < ledger->nr_keys; i++)
		if (ledger->keys[i].valid && ledger->keys[i].value == value)
			return &ledger->keys[i];
	rcore_violated(true, "use of a key that is not valid");
	return NULL;
}

int rcore_strict_map_mr(struct rcore_link *link, struct ib_mr *mr,
			struct scatterlist *sg, int nents, u32 page_size)
{
	struct rcore_ledger *ledger = link->ledger;
	struct rcore_key *key;

	spin_lock_bh(&ledger->lock);
	key = rcore_key_of(ledger, mr);
	if (key) {
		rcore_violated(rcore_in_use(ledger, key->change) ||
				       rcore_in_use(ledger, key->transfer) ||
				       (key->valid &&
					key->access & RCORE_ACCESS_REMOTE),
			       "the page list of a key in use is rewritten");
		key->sg = sg;
		key->nents = nents;
	}
	spin_unlock_bh(&ledger->lock);

	rcore_violated(!(page_size & link->limits.window.page_sizes),
		       "a page size that the device lacks");
	return ib_map_mr_sg(mr, sg, nents, NULL, page_size);
}

static bool rcore_check_register(struct rcore_link *link,
				 const struct ib_reg_wr *wr,
				 struct rcore_use use)
{
	enum dma_data_direction dir = wr->access & IB_ACCESS_LOCAL_WRITE ?
					      DMA_FROM_DEVICE :
					      DMA_TO_DEVICE;
	struct rcore_ledger *ledger = link->ledger;
	struct rcore_key *key = rcore_key_of(ledger, wr->mr);
	u64 span = (wr->mr->iova & (wr->mr->page_size - 1)) + wr->mr->length;

	if (!key || rcore_violated(key->valid, "a valid key is registered"))
		return false;
	rcore_violated(span > (u64)link->limits.window.max_pages *
				       wr->mr->page_size,
		       "a page list is longer than the device allows");
	rcore_violated(memchr(key->history, wr->key & 0xff,
			      min(key->nr_registrations, RCORE_KEY_HISTORY)),
		       "a key is reused too soon");
	key->history[key->nr_registrations++ % RCORE_KEY_HISTORY] = wr->key;

	for (int i = 0; i < key->nents; i++) {
		struct rcore_mapping *mapping;

		mapping = rcore_mapping_find(ledger,
					     sg_dma_address(&key->sg[i]),
					     sg_dma_len(&key->sg[i]), dir);
		if (!mapping)
			return false;
		mapping->key = key;
	}
	key->value = wr->key;
	key->access = wr->access;
	key->valid = true;
	key->change = use;
	return true;
}

static bool rcore_check_invalidate(struct rcore_ledger *ledger, u32 value,
				   struct rcore_use use)
{
	struct rcore_key *key = rcore_key_find(ledger, value);

	if (!key || rcore_violated(rcore_in_use(ledger, key->transfer),
				   "an invalidation can pass its key's READ"))
		return false;
	key->valid = false;
	key->change = use;
	return true;
}

static struct rcore_mapping *rcore_check_piece(struct rcore_link *link,
					       const struct ib_sge *sge,
					       enum dma_data_direction dir)
{
	struct rcore_ledger *ledger = link->ledger;
	struct rcore_mapping *mapping;

	if (rcore_violated(!sge->length,
			   "an empty piece, which can mean 2 GiB"))
		return NULL;
	mapping = rcore_mapping_find(ledger, sge->addr, sge->length, dir);
	if (!mapping)
		return NULL;
	rcore_violated(mapping->for_cpu,
		       "a buffer is posted without a sync for the device");
	rcore_violated(mapping->shadow && (mapping->receiving ||
					   rcore_in_use(ledger, mapping->use)),
		       "a buffer is posted twice");
	return mapping;
}

static bool rcore_check_pieces(struct rcore_link *link,
			       const struct ib_send_wr *wr,
			       struct rcore_use use)
{
	for (int i = 0; i < wr->num_sge; i++) {
		struct rcore_mapping *mapping;

		mapping = rcore_check_piece(link, &wr->sg_list[i],
					    use.read ? DMA_FROM_DEVICE :
						       DMA_TO_DEVICE);
		if (!mapping)
			return false;
		mapping->use = use;
	}
	return true;
}

static bool rcore_check_read(struct rcore_link *link,
			     const struct ib_send_wr *wr, struct rcore_use use)
{
	const struct ib_sge *sge = wr->sg_list;
	struct rcore_key *key;

	if (rcore_violated(!wr->num_sge || !sge->length, "an empty READ") ||
	    rcore_violated(link->iwarp && wr->num_sge != 1,
			   "an iWARP READ must have one piece"))
		return false;
	if (sge->lkey == link->pd->local_dma_lkey)
		return !rcore_violated(
			       link->iwarp,
			       "an iWARP READ has no registered sink") &&
		       rcore_check_pieces(link, wr, use);

	key = rcore_key_find(link->ledger, sge->lkey);
	if (!key)
		return false;
	rcore_violated(!(key->access & IB_ACCESS_LOCAL_WRITE) ||
			       (link->iwarp &&
				!(key->access & IB_ACCESS_REMOTE_WRITE)),
		       "a READ's sink is not writable");
	if (wr->opcode == IB_WR_RDMA_READ_WITH_INV &&
	    !rcore_check_invalidate(link->ledger, wr->ex.invalidate_rkey, use))
		return false;
	key->transfer = use;
	atomic_inc(&rcore_strict_counts.sink_reads);
	return true;
}

static bool rcore_check_slot(struct rcore_link *link, u64 number)
{
	struct rcore_ledger *ledger = link->ledger;
	u32 slots = number - ledger->completed;

	atomic_inc(&rcore_strict_counts.requests);
	if (slots > atomic_read(&rcore_strict_counts.most_slots))
		atomic_set(&rcore_strict_counts.most_slots, slots);
	return !rcore_violated(slots + RCORE_DRAIN_SLOTS >
				       link->limits.sq_depth,
			       "the send queue overflows");
}

static bool rcore_check_request(struct rcore_link *link,
				const struct ib_send_wr *wr)
{
	struct rcore_use use = {
		.number =
			container_of(wr->wr_cqe, struct rcore_op, cqe)->number,
	};

	if (!rcore_check_slot(link, use.number) ||
	    rcore_violated(wr->num_sge > link->limits.max_sge,
			   "more pieces than the device allows") ||
	    rcore_violated(wr->send_flags & IB_SEND_INLINE,
			   "inline data, for which the queue has no room") ||
	    rcore_violated(link->iwarp && link->accepted &&
				   !link->ledger->heard,
			   "an iWARP listener sends before its connector"))
		return false;

	switch (wr->opcode) {
	case IB_WR_SEND:
	case IB_WR_SEND_WITH_INV:
	case IB_WR_RDMA_WRITE:
		return rcore_check_pieces(link, wr, use);
	case IB_WR_RDMA_READ:
	case IB_WR_RDMA_READ_WITH_INV:
		use.read = true;
		return rcore_check_read(link, wr, use);
	case IB_WR_REG_MR:
		return rcore_check_register(link, reg_wr(wr), use);
	case IB_WR_LOCAL_INV:
		return rcore_check_invalidate(link->ledger,
					      wr->ex.invalidate_rkey, use);
	default:
		return !rcore_violated(true, "an opcode that has no rules yet");
	}
}

bool rcore_strict_may_send(struct rcore_link *link,
			   const struct ib_send_wr *chain)
{
	spin_lock_bh(&link->ledger->lock);
	while (chain && rcore_check_request(link, chain))
		chain = chain->next;
	spin_unlock_bh(&link->ledger->lock);
	return !chain;
}

void rcore_strict_completed(struct rcore_link *link, const struct rcore_op *op)
{
	struct rcore_ledger *ledger = link->ledger;

	spin_lock_bh(&ledger->lock);
	ledger->completed = max(ledger->completed, op->number);
	if (op->type == RCORE_OP_READ)
		ledger->read_completed = op->number;
	spin_unlock_bh(&ledger->lock);
}

bool rcore_strict_may_recv(struct rcore_link *link, const struct ib_recv_wr *wr)
{
	struct rcore_ledger *ledger = link->ledger;
	struct rcore_mapping *mapping = NULL;

	spin_lock_bh(&ledger->lock);
	if (!rcore_violated(ledger->nr_recvs + RCORE_DRAIN_SLOTS >=
				    link->limits.rq_depth,
			    "the receive queue overflows"))
		mapping = rcore_check_piece(link, wr->sg_list, DMA_FROM_DEVICE);
	if (mapping) {
		mapping->receiving = true;
		ledger->nr_recvs++;
	}
	spin_unlock_bh(&ledger->lock);
	return mapping;
}

void rcore_strict_received(struct rcore_link *link, u64 addr)
{
	struct rcore_ledger *ledger = link->ledger;
	struct rcore_mapping *mapping;

	spin_lock_bh(&ledger->lock);
	ledger->heard = true;
	ledger->nr_recvs--;
	mapping = rcore_mapping_find(ledger, addr, 0, DMA_FROM_DEVICE);
	if (mapping) {
		mapping->receiving = false;
		mapping->unseen = true;
	}
	spin_unlock_bh(&ledger->lock);
}

/* The peer knew the key, so its registration has run as well. */
void rcore_strict_invalidated(struct rcore_link *link, u32 value)
{
	struct rcore_ledger *ledger = link->ledger;
	struct rcore_key *key;

	spin_lock_bh(&ledger->lock);
	key = rcore_key_find(ledger, value);
	if (key) {
		key->valid = false;
		key->change = (struct rcore_use){};
	}
	spin_unlock_bh(&ledger->lock);
}

/* These fields are undefined, so make them look as harmful as they may be. */
void rcore_strict_failed(struct ib_wc *wc)
{
	wc->opcode = IB_WC_RECV;
	wc->wc_flags = 0;
	wc->byte_len = U32_MAX;
}
