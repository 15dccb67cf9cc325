// SPDX-License-Identifier: GPL-2.0
/*
 * Mounts share one hold. A sole user has a hold of its own, which the lock
 * record names. Each side takes its own before it looks for the other's.
 */
#include "user/meta/access.h"

#include <stdlib.h>
#include <unistd.h>

#include "user/util/clock.h"

#define LOCK_ID_MASK ((1ULL << 56) - 1)

/* A daemon outlives its umount for a moment. */
#define UNMOUNT_WAIT_MS 2000
#define UNMOUNT_POLL_US 20000

static u64 lock_hold(__le64 id)
{
	return MOUNTS_HOLD | (le64_to_cpu(id) & LOCK_ID_MASK) | 1;
}

typedef int held_fn(struct kv *kv, u64 id);

static int may_be_held(struct kv *kv, u64 id)
{
	return kv->engine->held(kv, id);
}

/* Outside any transaction, where a damaged record would fail it for good. */
static int check_unlocked(struct kv *kv, held_fn *held, u64 *revision)
{
	struct kv_value value = {};
	int ret = kv->engine->get(kv, SOLE_KEY(RECORD_LOCK), &value);
	__le64 id;

	if (!ret && value.len == sizeof(id)) {
		memcpy(&id, value.data, sizeof(id));
		ret = held(kv, lock_hold(id));
		if (ret > 0)
			ret = -EBUSY;
	}
	*revision = value.revision;
	free(value.data);
	return ret == -ENOENT ? 0 : ret;
}

static int put_lock(struct kv *kv, __le64 id)
{
	struct kv_op ops[] = {
		{ KV_COMPARE, *SOLE_KEY(RECORD_LOCK), {} },
		{ KV_PUT, *SOLE_KEY(RECORD_LOCK), { &id, sizeof(id), 0 } },
	};
	int ret = check_unlocked(kv, may_be_held, &ops[0].value.revision);

	if (ret == -EUCLEAN)
		return kv->engine->commit(kv, ops + 1, 1);
	ret = ret ?: kv->engine->commit(kv, ops, ARRAY_SIZE(ops));
	return ret == -EAGAIN ? -EBUSY : ret;
}

static int drop_lock(struct kv *kv)
{
	struct kv_op op = { .type = KV_DELETE, .key = *SOLE_KEY(RECORD_LOCK) };

	return kv->engine->commit(kv, &op, 1);
}

static int take_sole(struct kv *kv)
{
	u64 deadline = clock_now_ms() + UNMOUNT_WAIT_MS;
	__le64 id;
	int ret;

	while (kv->engine->held(kv, MOUNTS_HOLD)) {
		if (!clock_ms_until(deadline))
			return -EUSERS;
		usleep(UNMOUNT_POLL_US);
	}
	/* Once its hold has lapsed, a mount may have come in. */
	kv->fragile = true;
	arc4random_buf(&id, sizeof(id));
	ret = kv->engine->hold(kv, lock_hold(id)) ?: put_lock(kv, id);
	if (!ret && kv->engine->held(kv, MOUNTS_HOLD))
		return drop_lock(kv) ?: -EUSERS;
	return ret;
}

static int check_open(struct kv *kv, held_fn *held)
{
	u64 revision;
	int ret = check_unlocked(kv, held, &revision);

	return ret == -EUCLEAN ? 0 : ret;
}

/* A sole user whose hold has lapsed too is fragile, so there is no doubt. */
int access_check_after_lapse(struct kv *kv)
{
	return check_open(kv, kv->engine->others_hold);
}

int access_take(struct kv *kv, enum meta_access access)
{
	int ret;

	if (access == META_SOLE)
		return take_sole(kv);
	ret = access == META_SHARED ? kv->engine->hold(kv, MOUNTS_HOLD) : 0;
	return ret ?: check_open(kv, may_be_held);
}

static int refuse_key(void *arg, const struct kv_key *key,
		      const struct kv_value *value)
{
	return -EUCLEAN;
}

int access_check_vacant(struct kv *kv)
{
	u64 revision;
	int ret = check_unlocked(kv, may_be_held, &revision);

	if (ret || revision)
		return ret ?: -EINPROGRESS;
	return kv->engine->range(kv, FIRST_KEY, END_KEY, refuse_key, NULL);
}

int meta_unlock(struct meta *meta)
{
	return drop_lock(meta->kv) ?: meta_sync(meta);
}

bool meta_is_mounted(struct meta *meta)
{
	return meta_held(meta, MOUNTS_HOLD);
}
