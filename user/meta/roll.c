// SPDX-License-Identifier: GPL-2.0
/*
 * A judge compares a mount's record after it has missed the mount's hold, and a
 * mount rewrites its record after it has taken the hold again. So one of the two
 * sees what the other has done.
 */
#include "user/meta/roll.h"

#include "user/meta/access.h"
#include "user/meta/locks.h"
#include "user/util/log.h"

#define MOUNT_HAS_LOCKED 0x1

struct enrolment {
	struct meta *meta;
	u32 flags;
};

/* Gives zeros if there is none. */
static int get_record(struct kv_txn *txn, u64 mount,
		      struct mount_record *record)
{
	struct kv_value value;
	int ret = kv_txn_get(txn, INODE_KEY(RECORD_MOUNT, mount), &value);

	*record = (struct mount_record){};
	if (ret)
		return ret == -ENOENT ? 0 : ret;
	if (value.len != sizeof(*record))
		return -EUCLEAN;
	memcpy(record, value.data, sizeof(*record));
	return 0;
}

static bool is_expelled(struct kv_txn *txn, u64 mount)
{
	struct kv_value value;

	return !kv_txn_get(txn, INODE_KEY(RECORD_EXPELLED, mount), &value);
}

static int enrol_body(struct kv_txn *txn, void *arg)
{
	struct enrolment *enrolment = arg;
	struct meta *meta = enrolment->meta;
	struct mount_record record;
	int ret = get_record(txn, meta->mount, &record);

	if (ret || is_expelled(txn, meta->mount))
		return ret ?: META_EXPELLED;
	enrolment->flags |= le32_to_cpu(record.flags);
	record.origin = cpu_to_le64(meta->origin);
	record.flags = cpu_to_le32(enrolment->flags);
	kv_txn_put(txn, INODE_KEY(RECORD_MOUNT, meta->mount), &record,
		   sizeof(record));
	return 0;
}

static int enrol(struct meta *meta, u32 flags)
{
	struct enrolment enrolment = { meta, flags };
	int ret = kv_transact(meta->kv, enrol_body, &enrolment);

	if (ret == META_EXPELLED)
		meta->kv->frozen = true;
	if (!ret && enrolment.flags & MOUNT_HAS_LOCKED)
		meta->has_locked = true;
	return ret;
}

int meta_enrol(struct meta *meta, u64 origin)
{
	meta->origin = origin;
	return enrol(meta, 0);
}

int roll_note_locking(struct meta *meta)
{
	int ret = meta->has_locked ? 0 : enrol(meta, MOUNT_HAS_LOCKED);

	if (ret == -ENOSPC || ret == -EDQUOT)
		return -ENOLCK;
	return ret == META_EXPELLED ? -EIO : ret;
}

u32 meta_lapses(struct meta *meta)
{
	return meta->kv->lapses;
}

/* Returns 1, 0 or an error. */
static int has_claims(struct meta *meta, u64 mount)
{
	u64 inos[META_CLAIM_BATCH];

	return min_t(int, meta_list_claims(meta, mount, 0, inos), 1);
}

struct trial {
	struct meta *meta;
	u64 mount;
	struct meta_remains *remains;
};

static int judge_body(struct kv_txn *txn, void *arg)
{
	const struct trial *trial = arg;
	struct meta_remains *remains = trial->remains;
	struct mount_record record;
	int ret = get_record(txn, trial->mount, &record);

	remains->origin = le64_to_cpu(record.origin);
	remains->locks = le32_to_cpu(record.flags) & MOUNT_HAS_LOCKED;
	if (ret || is_expelled(txn, trial->mount))
		return ret;
	if (meta_held(trial->meta, meta_mount(trial->mount)))
		return -EBUSY;
	ret = remains->locks ? 1 : has_claims(trial->meta, trial->mount);
	if (!ret) {
		kv_txn_delete(txn, INODE_KEY(RECORD_MOUNT, trial->mount));
		remains->origin = 0;
	}
	/* Without leases, one that has lost its hold cannot come back. */
	if (ret > 0 && trial->meta->leased)
		kv_txn_put(txn, INODE_KEY(RECORD_EXPELLED, trial->mount), NULL,
			   0);
	return min_t(int, ret, 0);
}

int meta_judge_mount(struct meta *meta, u64 mount, struct meta_remains *remains)
{
	return kv_transact(meta->kv, judge_body,
			   &(struct trial){ meta, mount, remains });
}

int meta_strike_off(struct meta *meta, u64 mount)
{
	struct kv_op op = { KV_DELETE, *INODE_KEY(RECORD_MOUNT, mount), {} };

	return meta->kv->engine->commit(meta->kv, &op, 1);
}

/* A file that is still open may yet be written, so its locks wait for a fence. */
int meta_leave_roll(struct meta *meta)
{
	int ret = has_claims(meta, meta->mount);

	if (ret)
		return min_t(int, ret, 0);
	ret = meta->has_locked ? 0 : -ENOENT;
	for (u64 ino = 0; !ret;)
		ret = meta_next_locked(meta, meta->mount, ino, &ino) ?:
			      meta_drop_locks(meta, ino, meta->mount, 0);
	return ret == -ENOENT ? meta_strike_off(meta, meta->mount) : ret;
}

int roll_readmit(void *arg)
{
	struct meta *meta = arg;
	int ret = access_check_after_lapse(meta->kv);

	if (ret == -EBUSY) {
		log_error(
			"riofs load or riofs fsck --repair began while our lease had expired; every change gives EIO until you unmount and mount again");
		meta->kv->frozen = true;
	}
	if (!ret && meta->origin)
		ret = enrol(meta, 0);
	return meta->kv->frozen ? 0 : ret;
}

void roll_expel_all(struct meta *meta)
{
	int ret = meta->leased ? 0 : -ENOENT;

	for (u64 mount = 0; !ret;) {
		struct kv_op op = { .type = KV_PUT };

		ret = meta_next_mount(meta, mount, &mount);
		op.key = *INODE_KEY(RECORD_EXPELLED, mount);
		ret = ret ?: meta->kv->engine->commit(meta->kv, &op, 1);
	}
	if (ret != -ENOENT)
		log_warn(
			"cannot expel the mounts that are cut off: %s; make sure that none is left",
			strerror(-ret));
}
