// SPDX-License-Identifier: GPL-2.0
/* A mount's own records: its claims on files, and its receipts. */
#include <stdlib.h>

#include "user/meta/admin.h"
#include "user/meta/scratch.h"

#define MOUNT_ID_MASK ((1ULL << 56) - 1)

static_assert(META_CLAIM_BATCH <= KV_TXN_OPS_MAX);

static __thread u64 operation;

/* The second numbers of some keys of one mount. */
struct batch {
	enum record_kind kind;
	u64 mount;
	u64 *numbers;
	u32 nr;
};

static int visit_mount(struct meta *meta, enum record_kind kind, u64 mount,
		       u64 from, kv_visit_fn *visit, void *arg)
{
	return meta->kv->engine->range(meta->kv, PAIR_KEY(kind, mount, from),
				       PAIR_KEY(kind, mount, ~0ULL), visit,
				       arg);
}

static int inherit_receipt(void *arg, const struct kv_key *key,
			   const struct kv_value *value)
{
	struct meta *meta = arg;
	u64 mount, slot;

	if (key_to_pair(key, &mount, &slot) || slot >= RECEIPT_SLOTS ||
	    value->len != sizeof(*meta->inherited))
		return -EUCLEAN;
	memcpy(&meta->inherited[slot], value->data, value->len);
	return 0;
}

int meta_become_mount(struct meta *meta, u64 *id)
{
	while (!*id) {
		arc4random_buf(id, sizeof(*id));
		*id &= MOUNT_ID_MASK;
	}
	meta->mount = *id;
	return meta_hold(meta, meta_mount(*id)) ?:
		       scratch_join(meta)	?:
		       visit_mount(meta, RECORD_RECEIPT, *id, 0,
				   inherit_receipt, meta);
}

static int lower_to_first(void *arg, const struct kv_key *key,
			  const struct kv_value *value)
{
	u64 *lowest = arg, mount, number;

	if (key->bytes[0] == RECORD_MOUNT ? key_to_inode(key, &mount) :
					    key_to_pair(key, &mount, &number))
		return -EUCLEAN;
	*lowest = mount;
	return 1;
}

int meta_next_mount(struct meta *meta, u64 after, u64 *id)
{
	static const u8 kinds[] = { RECORD_MOUNT, RECORD_CLAIM,
				    RECORD_RECEIPT };
	int ret = 0;

	*id = MOUNT_ID_MASK + 1;
	for (size_t i = 0; !ret && i < ARRAY_SIZE(kinds); i++)
		ret = meta->kv->engine->range(meta->kv,
					      INODE_KEY(kinds[i], after + 1),
					      INODE_KEY(kinds[i], *id),
					      lower_to_first, id);
	return ret ?: *id > MOUNT_ID_MASK ? -ENOENT : 0;
}

static int add_to_batch(void *arg, const struct kv_key *key,
			const struct kv_value *value)
{
	struct batch *batch = arg;
	u64 mount;

	return key_to_pair(key, &mount, &batch->numbers[batch->nr++]) ?:
		       batch->nr == META_CLAIM_BATCH;
}

static int drop_batch_body(struct kv_txn *txn, void *arg)
{
	const struct batch *batch = arg;

	for (u32 i = 0; i < batch->nr; i++)
		kv_txn_delete(txn, PAIR_KEY(batch->kind, batch->mount,
					    batch->numbers[i]));
	return 0;
}

void claim_put(struct meta *meta, struct kv_txn *txn, u64 ino)
{
	kv_txn_put(txn, PAIR_KEY(RECORD_CLAIM, meta->mount, ino), NULL, 0);
}

struct claim {
	struct meta *meta;
	u64 ino;
};

static int claim_body(struct kv_txn *txn, void *arg)
{
	const struct claim *claim = arg;

	claim_put(claim->meta, txn, claim->ino);
	return 0;
}

int meta_claim(struct meta *meta, u64 ino)
{
	struct claim claim = { meta, ino };

	return kv_transact(meta->kv, claim_body, &claim);
}

int meta_list_claims(struct meta *meta, u64 mount, u64 after,
		     u64 inos[META_CLAIM_BATCH])
{
	struct batch batch = { .numbers = inos };
	int ret = visit_mount(meta, RECORD_CLAIM, mount, after + 1,
			      add_to_batch, &batch);

	return ret ?: (int)batch.nr;
}

int meta_is_claimed(struct meta *meta, u64 ino)
{
	u64 mount = 0;
	int ret;

	while (!(ret = meta_next_mount(meta, mount, &mount))) {
		struct kv_value value = {};

		ret = meta->kv->engine->get(meta->kv,
					    PAIR_KEY(RECORD_CLAIM, mount, ino),
					    &value);
		free(value.data);
		if (ret != -ENOENT)
			return ret ?: 1;
	}
	return ret == -ENOENT ? 0 : ret;
}

int meta_drop_claims(struct meta *meta, u64 mount, const u64 *inos, u32 nr)
{
	struct batch batch = { RECORD_CLAIM, mount, (u64 *)inos, nr };

	return kv_transact(meta->kv, drop_batch_body, &batch);
}

int meta_drop_receipts(struct meta *meta, u64 mount)
{
	u64 slots[META_CLAIM_BATCH];
	struct batch batch = { RECORD_RECEIPT, mount, slots, 0 };
	int ret;

	do {
		batch.nr = 0;
		ret = visit_mount(meta, RECORD_RECEIPT, mount, 0, add_to_batch, &batch) ?:
			      kv_transact(meta->kv, drop_batch_body, &batch);
	} while (!ret && batch.nr == META_CLAIM_BATCH);
	return ret;
}

void meta_set_operation(u64 id)
{
	operation = id;
}

u64 meta_operation(void)
{
	return operation;
}

static u64 inherited_in(const struct meta *meta, int slot)
{
	return le64_to_cpu(meta->inherited[slot].operation);
}

/* The oldest receipt is the least likely to be asked for again. */
static int take_slot(struct meta *meta)
{
	int best = -ENOSPC;

	pthread_mutex_lock(&meta->slots_lock);
	for (int i = 0; i < RECEIPT_SLOTS; i++)
		if (!meta->slot_taken[i] &&
		    (best < 0 ||
		     inherited_in(meta, i) < inherited_in(meta, best)))
			best = i;
	if (best >= 0)
		meta->slot_taken[best] = true;
	pthread_mutex_unlock(&meta->slots_lock);
	return best;
}

/*
 * A receipt has to outlast the reply to its request. So a thread keeps its slot,
 * and reuses it only for its next operation.
 */
static int own_slot(struct meta *meta)
{
	static __thread int slot = -ENOENT;

	if (slot < 0)
		slot = take_slot(meta);
	return slot;
}

struct receipt {
	int (*body)(struct kv_txn *txn, void *arg);
	void *arg;
	struct kv_key key;
	struct receipt_record record;
};

static int receipt_body(struct kv_txn *txn, void *arg)
{
	const struct receipt *receipt = arg;

	kv_txn_put(txn, &receipt->key, &receipt->record,
		   sizeof(receipt->record));
	return receipt->body(txn, receipt->arg);
}

int transact_once(struct meta *meta, int (*body)(struct kv_txn *txn, void *arg),
		  void *arg, u64 *ino)
{
	struct receipt receipt = {
		.body = body,
		.arg = arg,
		.record = { cpu_to_le64(operation),
			    cpu_to_le64(ino ? *ino : 0) },
	};
	int slot = operation ? own_slot(meta) : -ENOENT;

	for (int i = 0; operation && i < RECEIPT_SLOTS; i++) {
		if (inherited_in(meta, i) != operation)
			continue;
		if (ino)
			*ino = le64_to_cpu(meta->inherited[i].ino);
		return -EALREADY;
	}
	if (slot < 0)
		return kv_transact(meta->kv, body, arg);
	key_of_pair(&receipt.key, RECORD_RECEIPT, meta->mount, slot);
	return kv_transact(meta->kv, receipt_body, &receipt);
}
