// SPDX-License-Identifier: GPL-2.0
/* One record has all the locks on a file. */
#include "user/meta/locks.h"

#include "user/meta/records.h"
#include "user/meta/scratch.h"

#define FLAG_WRITE 0x1
#define FLAG_FLOCK 0x2
#define FLAG_CLOSING 0x4

struct lock_record {
	__le64 mount;
	__le64 owner;
	__le64 handle;
	__le64 start;
	__le64 end;
	__le32 pid;
	__le32 flags;
};

static_assert(META_LOCKS_MAX * sizeof(struct lock_record) <= KV_VALUE_MAX);

struct edit {
	struct meta *meta;
	u64 ino;
	/* Returns 0 or an error. */
	int (*apply)(struct edit *edit, struct lock_list *list);
	struct meta_lock lock;
	bool takes;
	struct meta_lock *found;
	bool blocked;
};

static int decode(const struct kv_value *value, struct lock_list *list)
{
	struct lock_record record;

	if (value->len % sizeof(record))
		return -EUCLEAN;
	for (size_t at = 0; at < value->len; at += sizeof(record)) {
		struct meta_lock lock;
		u32 flags;

		memcpy(&record, value->data + at, sizeof(record));
		flags = le32_to_cpu(record.flags);
		lock = (struct meta_lock){
			.mount = le64_to_cpu(record.mount),
			.owner = le64_to_cpu(record.owner),
			.handle = le64_to_cpu(record.handle),
			.start = le64_to_cpu(record.start),
			.end = le64_to_cpu(record.end),
			.pid = le32_to_cpu(record.pid),
			.type = flags & FLAG_WRITE ? F_WRLCK : F_RDLCK,
			.flock = flags & FLAG_FLOCK,
			.closing = flags & FLAG_CLOSING,
		};
		if (lock.start > lock.end || lock.end > LOCK_END)
			return -EUCLEAN;
		if (vector_push(&list->locks, &lock))
			return -ENOMEM;
	}
	return 0;
}

static struct lock_record encode(const struct meta_lock *lock)
{
	return (struct lock_record){
		.mount = cpu_to_le64(lock->mount),
		.owner = cpu_to_le64(lock->owner),
		.handle = cpu_to_le64(lock->handle),
		.start = cpu_to_le64(lock->start),
		.end = cpu_to_le64(lock->end),
		.pid = cpu_to_le32(lock->pid),
		.flags = cpu_to_le32((lock->type == F_WRLCK ? FLAG_WRITE : 0) |
				     (lock->flock ? FLAG_FLOCK : 0) |
				     (lock->closing ? FLAG_CLOSING : 0)),
	};
}

/* Leaves out those that have become F_UNLCK. */
static int put_if_changed(struct kv_txn *txn, const struct kv_key *key,
			  const struct lock_list *list,
			  const struct kv_value *old)
{
	struct lock_record *records = calloc(list->locks.nr + 1,
					     sizeof(*records));
	size_t nr = 0, len;

	if (!records)
		return -ENOMEM;
	vector_for_each(lock, &list->locks)
		if (lock->type != F_UNLCK)
			records[nr++] = encode(lock);
	len = nr * sizeof(*records);
	if (!len && old->revision)
		kv_txn_delete(txn, key);
	else if (len && nr <= META_LOCKS_MAX &&
		 (len != old->len || memcmp(records, old->data, len)))
		kv_txn_put(txn, key, records, len);
	free(records);
	return nr > META_LOCKS_MAX ? -ENOLCK : 0;
}

static int edit_body(struct kv_txn *txn, void *arg)
{
	struct edit *edit = arg;
	struct kv_key *key = INODE_KEY(RECORD_LOCKS, edit->ino);
	struct lock_list list = {};
	struct kv_value value = {};
	int ret;

	if (edit->takes && edit->meta->leased &&
	    !kv_txn_get(txn, INODE_KEY(RECORD_EXPELLED, edit->meta->mount),
			&value))
		return -EIO;
	ret = kv_txn_get(txn, key, &value);
	if (!ret || ret == -ENOENT)
		ret = decode(&value, &list);
	ret = ret ?: edit->apply(edit, &list);
	ret = ret ?: put_if_changed(txn, key, &list, &value);
	free(list.locks.at);
	return ret;
}

static int run(struct edit *edit)
{
	struct kv *kv;
	int ret = scratch_get(edit->meta, &kv) ?:
						 kv_transact(kv, edit_body, edit);

	if (ret == -ENOSPC || ret == -EDQUOT)
		return -ENOLCK;
	return ret ?: edit->blocked;
}

static int find(struct edit *edit, struct lock_list *list)
{
	const struct meta_lock *found = lock_list_find(list, &edit->lock);

	edit->blocked = found;
	if (found)
		*edit->found = *found;
	return 0;
}

static void find_own(struct edit *edit, const struct lock_list *list)
{
	struct meta_lock none = edit->lock;

	none.type = F_UNLCK;
	*edit->found = *(lock_list_find(list, &none) ?: &none);
}

static int set(struct edit *edit, struct lock_list *list)
{
	struct meta_lock want = edit->lock;

	if (edit->takes)
		find(edit, list);
	if (!edit->blocked)
		find_own(edit, list);
	if (edit->blocked && !want.flock)
		return 0;
	if (edit->blocked)
		want.type = F_UNLCK;
	return lock_list_set(list, &want);
}

int meta_set_lock(struct meta *meta, u64 ino, const struct meta_lock *want,
		  struct meta_lock *found)
{
	struct edit edit = {
		.meta = meta,
		.ino = ino,
		.apply = set,
		.lock = *want,
		.takes = want->type != F_UNLCK,
		.found = found,
	};
	int ret = edit.takes ? roll_note_locking(meta) : 0;

	edit.lock.mount = meta->mount;
	return ret ?: run(&edit);
}

int meta_test_lock(struct meta *meta, u64 ino, const struct meta_lock *want,
		   struct meta_lock *found)
{
	struct edit edit = { .meta = meta,
			     .ino = ino,
			     .apply = find,
			     .lock = *want,
			     .found = found };

	edit.lock.mount = meta->mount;
	return run(&edit);
}

static bool same_handle(const struct meta_lock *a, const struct meta_lock *b)
{
	return a->mount == b->mount && a->handle == b->handle;
}

static int close_descriptor(struct edit *edit, struct lock_list *list)
{
	vector_for_each(lock, &list->locks) {
		if (lock_same_owner(lock, &edit->lock))
			lock->type = F_UNLCK;
		lock->closing |= same_handle(lock, &edit->lock);
	}
	return 0;
}

int meta_close_locks(struct meta *meta, u64 ino, u64 owner, u64 handle)
{
	return run(&(struct edit){
		.meta = meta,
		.ino = ino,
		.apply = close_descriptor,
		.lock = { .mount = meta->mount,
			  .owner = owner,
			  .handle = handle },
	});
}

static int confirm(struct edit *edit, struct lock_list *list)
{
	vector_for_each(lock, &list->locks)
		lock->closing &= !same_handle(lock, &edit->lock);
	return 0;
}

int meta_confirm_locks(struct meta *meta, u64 ino, const struct meta_lock *lock)
{
	return run(&(struct edit){ .meta = meta,
				   .ino = ino,
				   .apply = confirm,
				   .lock = *lock });
}

static int drop(struct edit *edit, struct lock_list *list)
{
	vector_for_each(lock, &list->locks)
		if (lock->mount == edit->lock.mount &&
		    (!edit->lock.handle || lock->handle == edit->lock.handle))
			lock->type = F_UNLCK;
	return 0;
}

int meta_drop_locks(struct meta *meta, u64 ino, u64 mount, u64 handle)
{
	return run(&(struct edit){
		.meta = meta,
		.ino = ino,
		.apply = drop,
		.lock = { .mount = mount, .handle = handle },
	});
}

struct search {
	u64 mount;
	u64 ino; /* 0 until one is found */
};

static int has_mount(void *arg, const struct kv_key *key,
		     const struct kv_value *value)
{
	struct search *search = arg;
	struct lock_list list = {};
	int ret = decode(value, &list);

	vector_for_each(lock, &list.locks)
		if (!ret && lock->mount == search->mount)
			ret = key_to_inode(key, &search->ino) ?: 1;
	free(list.locks.at);
	return ret;
}

int meta_next_locked(struct meta *meta, u64 mount, u64 after, u64 *ino)
{
	struct search search = { mount, 0 };
	struct kv *kv;
	int ret = scratch_get(meta, &kv);

	if (!ret)
		ret = kv->engine->range(kv, INODE_KEY(RECORD_LOCKS, after + 1),
					SOLE_KEY(RECORD_LOCKS + 1), has_mount,
					&search);
	*ino = search.ino;
	return ret ?: search.ino ? 0 : -ENOENT;
}
