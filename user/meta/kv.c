// SPDX-License-Identifier: GPL-2.0
/* Optimistic transactions, for any engine. */
#include "user/meta/kv.h"

#include <stdlib.h>

#include "user/util/clock.h"

/* Both must be exceeded, since the store may have been away for a while. */
#define CONFLICT_TIMEOUT_MS 30000
#define CONFLICT_TRIES 1000

struct kv_txn {
	struct kv *kv;
	int error;
	bool recalled; /* it has got what may have been stale */
	u32 nr_ops;
	struct kv_op ops[KV_TXN_OPS_MAX]; /* each owns its value */
};

bool kv_has_changes(const struct kv_op *ops, u32 nr)
{
	for (u32 i = 0; i < nr; i++)
		if (ops[i].type != KV_COMPARE)
			return true;
	return false;
}

int kv_check_commit(const struct kv *kv, const struct kv_op *ops, u32 nr)
{
	size_t bytes = 0;

	for (u32 i = 0; i < nr; i++) {
		if (!ops[i].key.len)
			return -EINVAL;
		if (ops[i].type == KV_PUT)
			bytes += ops[i].value.len;
	}
	if (nr > KV_TXN_OPS_MAX || bytes > KV_TXN_BYTES_MAX)
		return -E2BIG;
	return kv->frozen && kv_has_changes(ops, nr) ? -EIO : 0;
}

void kv_note_lapse(struct kv *kv)
{
	if (kv->fragile)
		kv->frozen = true;
	kv->lapses++;
}

static struct kv_op *add_op(struct kv_txn *txn, enum kv_op_type type,
			    const struct kv_key *key)
{
	if (txn->nr_ops == KV_TXN_OPS_MAX) {
		txn->error = -E2BIG;
		return NULL;
	}
	txn->ops[txn->nr_ops] = (struct kv_op){ .type = type, .key = *key };
	return &txn->ops[txn->nr_ops++];
}

static struct kv_op *add_change(struct kv_txn *txn, enum kv_op_type type,
				const struct kv_key *key)
{
	for (struct kv_op *op = txn->ops; op < txn->ops + txn->nr_ops; op++) {
		if (op->type == KV_COMPARE || !kv_key_equal(&op->key, key))
			continue;
		free(op->value.data);
		op->value = (struct kv_value){};
		op->type = type;
		return op;
	}
	return add_op(txn, type, key);
}

int kv_txn_get(struct kv_txn *txn, const struct kv_key *key,
	       struct kv_value *value)
{
	struct kv_op *op = add_op(txn, KV_COMPARE, key);
	const struct kv_engine *engine = txn->kv->engine;
	int ret;

	if (!op)
		return txn->error;
	if (engine->recall && engine->recall(txn->kv, key, &op->value)) {
		txn->recalled = true;
		ret = op->value.revision ? 0 : -ENOENT;
	} else {
		ret = engine->get(txn->kv, key, &op->value);
	}
	if (ret && ret != -ENOENT)
		txn->error = ret;
	*value = op->value;
	return ret;
}

void kv_txn_put(struct kv_txn *txn, const struct kv_key *key, const void *data,
		size_t len)
{
	struct kv_op *op = add_change(txn, KV_PUT, key);

	if (!op || !len)
		return;
	if (len > KV_VALUE_MAX) {
		txn->error = -E2BIG;
		return;
	}
	op->value.data = malloc(len);
	if (!op->value.data) {
		txn->error = -ENOMEM;
		return;
	}
	memcpy(op->value.data, data, len);
	op->value.len = len;
}

void kv_txn_delete(struct kv_txn *txn, const struct kv_key *key)
{
	add_change(txn, KV_DELETE, key);
}

static void drop_changes(struct kv_txn *txn)
{
	u32 kept = 0;

	for (u32 i = 0; i < txn->nr_ops; i++) {
		if (txn->ops[i].type == KV_COMPARE)
			txn->ops[kept++] = txn->ops[i];
		else
			free(txn->ops[i].value.data);
	}
	txn->nr_ops = kept;
}

static int conclude(struct kv_txn *txn, int verdict)
{
	if (txn->error)
		return txn->error;
	if (verdict)
		drop_changes(txn);
	/* One fresh read cannot disagree with itself. */
	if (!txn->nr_ops || (txn->nr_ops == 1 &&
			     txn->ops[0].type == KV_COMPARE && !txn->recalled))
		return verdict;
	return txn->kv->engine->commit(txn->kv, txn->ops, txn->nr_ops) ?:
									 verdict;
}

int kv_transact(struct kv *kv, int (*body)(struct kv_txn *txn, void *arg),
		void *arg)
{
	u64 deadline = clock_now_ms() + CONFLICT_TIMEOUT_MS;
	struct kv_txn txn;
	u32 tries = 0;
	int ret;

	txn.kv = kv;
	do {
		txn.error = 0;
		txn.recalled = false;
		txn.nr_ops = 0;
		ret = conclude(&txn, body(&txn, arg));
		for (u32 i = 0; i < txn.nr_ops; i++)
			free(txn.ops[i].value.data);
	} while (ret == -EAGAIN &&
		 (++tries < CONFLICT_TRIES || clock_now_ms() < deadline));
	return ret == -EAGAIN ? -EBUSY : ret;
}
