// SPDX-License-Identifier: GPL-2.0
/*
 * The key-value store in an LMDB file, shared by the mounts of one host.
 *
 * With MDB_NOMETASYNC a commit costs one disk flush, not two: its pages are
 * stable before its root is written, and the root becomes stable with the next
 * commit or sync. MDB_NOSYNC would let a power cut corrupt the tree.
 *
 * Commits and syncs that wait at the same time share a transaction and a flush.
 * So there is one flush at a time, and none can take another's error away.
 */
#include <fcntl.h>
#include <limits.h>
#include <lmdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "user/meta/group.h"
#include "user/meta/holds.h"
#include "user/meta/kv.h"
#include "user/meta/reserve.h"
#include "user/util/crc32c.h"
#include "user/util/file.h"
#include "user/util/log.h"

#define ENVELOPE_VERSION 1
#define READERS_MAX 4096
#define LOCK_FILE_BYTES (READERS_MAX * 64 + 4096)

#define FREE_LIST_DBI 0
#define ROOT_PAGES 2
#define NEARLY_FULL_BYTES (1 << 20)

/* Goes before every value, since LMDB checks nothing itself. */
struct envelope {
	__le32 crc; /* of the key and of all that follows */
	__le32 version;
	__le64 revision;
};

struct lmdb {
	struct kv kv;
	MDB_env *env;
	MDB_dbi dbi;
	/* Shared by transactions; exclusive while the map moves. */
	pthread_rwlock_t map_lock;
	bool unmapped; /* a move failed */
	struct holds holds;
	struct group writers;

	/* The leader of @writers changes the rest. These are transactions' ids. */
	_Atomic u64 stable;
	u64 doubted; /* a flush failed, so a second one would prove nothing */
	struct reserve reserve;
};

/* A commit; or, without @ops, a sync of the transaction @id. */
struct job {
	struct group_job member;
	const struct kv_op *ops;
	const struct kv_op *end;
	u64 id;
	int result;
};

/* Returns 0, a negative errno or one of LMDB's codes. Commits if it writes. */
typedef int lmdb_work_fn(struct lmdb *db, MDB_txn *txn, void *arg);

static struct lmdb *to_lmdb(struct kv *kv)
{
	return container_of(kv, struct lmdb, kv);
}

static bool is_lmdb_code(int code)
{
	return code > 0 || (code >= MDB_KEYEXIST && code <= MDB_LAST_ERRCODE);
}

static bool is_no_space(int error)
{
	return error == ENOSPC || error == EDQUOT || error == EFBIG;
}

static int refuse_for_space(int error)
{
	log_error_ratelimited(
		"metadata store: %s; delete files, or make room on its disk",
		strerror(error));
	return error == EDQUOT ? -EDQUOT : -ENOSPC;
}

static int to_errno(int code)
{
	if (!is_lmdb_code(code))
		return code;
	if (is_no_space(code))
		return refuse_for_space(code);
	log_error_ratelimited("metadata store: %s", mdb_strerror(code));
	if (code == ENOMEM)
		return -code;
	if (code == MDB_CORRUPTED || code == MDB_PAGE_NOTFOUND)
		return -EUCLEAN;
	return -EIO;
}

static MDB_val key_val(const struct kv_key *key)
{
	return (MDB_val){ key->len, (void *)key->bytes };
}

static u32 envelope_crc(const MDB_val *key, const MDB_val *stored)
{
	return crc32c_extend(crc32c(key->mv_data, key->mv_size),
			     stored->mv_data + sizeof(__le32),
			     stored->mv_size - sizeof(__le32));
}

/* @value points into the map. */
static int unwrap(const MDB_val *key, const MDB_val *stored,
		  struct kv_value *value)
{
	struct envelope envelope;

	if (stored->mv_size < sizeof(envelope) ||
	    stored->mv_size > sizeof(envelope) + KV_VALUE_MAX)
		return -EUCLEAN;
	memcpy(&envelope, stored->mv_data, sizeof(envelope));
	if (le32_to_cpu(envelope.crc) != envelope_crc(key, stored))
		return -EUCLEAN;
	if (le32_to_cpu(envelope.version) > ENVELOPE_VERSION)
		return -EPROTONOSUPPORT;
	value->data = stored->mv_data + sizeof(envelope);
	value->len = stored->mv_size - sizeof(envelope);
	value->revision = le64_to_cpu(envelope.revision);
	return 0;
}

static int peek(struct lmdb *db, MDB_txn *txn, const struct kv_key *key,
		struct kv_value *value)
{
	MDB_val name = key_val(key), stored;
	int ret = mdb_get(txn, db->dbi, &name, &stored);

	if (ret == MDB_NOTFOUND)
		return -ENOENT;
	return ret ?: unwrap(&name, &stored, value);
}

static size_t map_size(struct lmdb *db)
{
	MDB_envinfo info;

	mdb_env_info(db->env, &info);
	return info.me_mapsize;
}

/* To @size, unless the map has left @old_size; 0 adopts another process's. */
static void move_map(struct lmdb *db, size_t old_size, size_t size)
{
	pthread_rwlock_wrlock(&db->map_lock);
	if (!db->unmapped && map_size(db) == old_size) {
		/* A killed reader keeps old pages from being used again. */
		mdb_reader_check(db->env, NULL);
		db->unmapped = to_errno(mdb_env_set_mapsize(db->env, size));
	}
	pthread_rwlock_unlock(&db->map_lock);
}

static int commit_txn(struct lmdb *db, MDB_txn *txn)
{
	u64 id = mdb_txn_id(txn);
	int ret = mdb_txn_commit(txn);
	struct statvfs disk;

	if (ret == EIO || is_no_space(ret))
		db->doubted = id - 1;
	/* That is what LMDB makes of a short write. */
	if (ret == EIO && !fstatvfs(db->reserve.fd, &disk) &&
	    disk.f_bavail * disk.f_frsize < NEARLY_FULL_BYTES)
		ret = ENOSPC;
	return ret;
}

static int run_once(struct lmdb *db, bool writes, lmdb_work_fn *work, void *arg)
{
	MDB_txn *txn;
	int ret = mdb_txn_begin(db->env, NULL, writes ? 0 : MDB_RDONLY, &txn);

	if (ret)
		return ret;
	ret = work(db, txn, arg);
	if (!ret && writes)
		return commit_txn(db, txn);
	mdb_txn_abort(txn);
	return ret;
}

static int run(struct lmdb *db, bool writes, lmdb_work_fn *work, void *arg)
{
	for (;;) {
		size_t size = 0;
		int ret = -EIO;

		pthread_rwlock_rdlock(&db->map_lock);
		if (!db->unmapped)
			ret = run_once(db, writes, work, arg);
		if (ret == MDB_MAP_FULL || ret == MDB_MAP_RESIZED)
			size = map_size(db);
		pthread_rwlock_unlock(&db->map_lock);
		if (!size)
			return to_errno(ret);
		move_map(db, size, ret == MDB_MAP_FULL ? 2 * size : 0);
	}
}

struct get_args {
	const struct kv_key *key;
	struct kv_value *value;
};

static int get_work(struct lmdb *db, MDB_txn *txn, void *arg)
{
	struct get_args *args = arg;
	struct kv_value found;
	int ret = peek(db, txn, args->key, &found);
	void *copy;

	if (ret)
		return ret;
	copy = malloc(found.len ?: 1);
	if (!copy)
		return -ENOMEM;
	found.data = memcpy(copy, found.data, found.len);
	*args->value = found;
	return 0;
}

static int lmdb_get(struct kv *kv, const struct kv_key *key,
		    struct kv_value *value)
{
	struct get_args args = { key, value };

	*value = (struct kv_value){};
	return run(to_lmdb(kv), false, get_work, &args);
}

struct range_args {
	const struct kv_key *from;
	const struct kv_key *to;
	kv_visit_fn *visit;
	void *arg;
};

static int visit_one(struct range_args *args, const MDB_val *name,
		     const MDB_val *stored)
{
	struct kv_value value;
	struct kv_key key;

	if (name->mv_size > KV_KEY_MAX)
		return -EUCLEAN;
	key.len = name->mv_size;
	memcpy(key.bytes, name->mv_data, key.len);
	return unwrap(name, stored, &value) ?:
		       args->visit(args->arg, &key, &value);
}

static int range_work(struct lmdb *db, MDB_txn *txn, void *arg)
{
	struct range_args *args = arg;
	MDB_val name = key_val(args->from), end = key_val(args->to), stored;
	MDB_cursor *cursor;
	int ret = mdb_cursor_open(txn, db->dbi, &cursor);

	if (ret)
		return ret;
	ret = mdb_cursor_get(cursor, &name, &stored, MDB_SET_RANGE);
	while (!ret && mdb_cmp(txn, db->dbi, &name, &end) < 0) {
		ret = visit_one(args, &name, &stored);
		if (ret > 0)
			ret = MDB_NOTFOUND;
		if (!ret)
			ret = mdb_cursor_get(cursor, &name, &stored, MDB_NEXT);
	}
	mdb_cursor_close(cursor);
	return ret == MDB_NOTFOUND ? 0 : ret;
}

static int lmdb_range(struct kv *kv, const struct kv_key *from,
		      const struct kv_key *to, kv_visit_fn *visit, void *arg)
{
	struct range_args args = { from, to, visit, arg };

	return run(to_lmdb(kv), false, range_work, &args);
}

static int compare(struct lmdb *db, MDB_txn *txn, const struct kv_op *op)
{
	struct kv_value now = {};
	int ret = peek(db, txn, &op->key, &now);

	if (ret && ret != -ENOENT)
		return ret;
	return now.revision == op->value.revision ? 0 : -EAGAIN;
}

static int put(struct lmdb *db, MDB_txn *txn, const struct kv_op *op)
{
	struct envelope envelope = {
		.version = cpu_to_le32(ENVELOPE_VERSION),
		.revision = cpu_to_le64(mdb_txn_id(txn)),
	};
	MDB_val stored = { .mv_size = sizeof(envelope) + op->value.len };
	MDB_val name = key_val(&op->key);
	int ret = mdb_put(txn, db->dbi, &name, &stored, MDB_RESERVE);

	if (ret)
		return ret;
	memcpy(stored.mv_data, &envelope, sizeof(envelope));
	if (op->value.len)
		memcpy(stored.mv_data + sizeof(envelope), op->value.data,
		       op->value.len);
	envelope.crc = cpu_to_le32(envelope_crc(&name, &stored));
	memcpy(stored.mv_data, &envelope, sizeof(envelope));
	return 0;
}

/* MDB_NOTFOUND if that changes nothing. */
static int erase(struct lmdb *db, MDB_txn *txn, const struct kv_op *op)
{
	MDB_val name = key_val(&op->key);

	return mdb_del(txn, db->dbi, &name, NULL);
}

static int compare_all(struct lmdb *db, MDB_txn *txn, void *arg)
{
	const struct job *job = arg;
	int ret = 0;

	for (const struct kv_op *op = job->ops; !ret && op < job->end; op++)
		if (op->type == KV_COMPARE)
			ret = compare(db, txn, op);
	return ret;
}

/* Free pages do not count. */
static u64 bytes_in_use(struct lmdb *db, MDB_txn *txn)
{
	MDB_dbi trees[] = { FREE_LIST_DBI, db->dbi };
	u64 pages = ROOT_PAGES;
	MDB_stat tree;

	for (size_t i = 0; i < ARRAY_SIZE(trees); i++)
		if (!mdb_stat(txn, trees[i], &tree))
			pages += tree.ms_branch_pages + tree.ms_leaf_pages +
				 tree.ms_overflow_pages;
	return pages * db->reserve.page_size;
}

/* In bytes of keys and values. */
static s64 growth_of(struct lmdb *db, MDB_txn *txn, const struct job *job)
{
	s64 growth = 0;

	for (const struct kv_op *op = job->ops; op < job->end; op++) {
		MDB_val name = key_val(&op->key), old;

		if (op->type == KV_PUT)
			growth += op->key.len + op->value.len;
		if (op->type == KV_COMPARE ||
		    mdb_get(txn, db->dbi, &name, &old))
			continue;
		growth -= op->key.len + old.mv_size;
		growth += sizeof(struct envelope);
	}
	return growth;
}

static int check_room(struct lmdb *db, MDB_txn *txn, const struct job *job)
{
	u64 used = bytes_in_use(db, txn), added = 0;
	int ret;

	for (const struct kv_op *op = job->ops; op < job->end; op++)
		if (op->type == KV_PUT)
			added += op->value.len;
	ret = reserve_fill(&db->reserve, used + added);
	if (!is_no_space(-ret))
		return to_errno(-ret);
	if (reserve_admits(&db->reserve, used, growth_of(db, txn, job)))
		return 0;
	return to_errno(-ret);
}

/* Commits that share a transaction. */
struct batch {
	struct list_head *first;
	struct list_head *end;
	u64 id; /* of that, or 0 if it has no change */
};

static struct job *to_job(struct list_head *link)
{
	return list_entry(link, struct job, member.link);
}

/* A refusal concerns the job alone. An error spoils the transaction. */
static int apply(struct lmdb *db, MDB_txn *txn, struct job *job, u64 *id)
{
	job->result = to_errno(compare_all(db, txn, job)) ?:
			      check_room(db, txn, job);
	if (job->result)
		return 0;
	for (const struct kv_op *op = job->ops; op < job->end; op++) {
		int ret;

		if (op->type == KV_COMPARE)
			continue;
		ret = op->type == KV_PUT ? put(db, txn, op) :
					   erase(db, txn, op);
		if (!ret)
			*id = mdb_txn_id(txn);
		else if (op->type == KV_PUT || ret != MDB_NOTFOUND)
			return ret;
	}
	return 0;
}

static int batch_work(struct lmdb *db, MDB_txn *txn, void *arg)
{
	struct batch *batch = arg;
	struct list_head *link;
	int ret = 0;

	batch->id = 0;
	for (link = batch->first; !ret && link != batch->end; link = link->next)
		if (to_job(link)->ops)
			ret = apply(db, txn, to_job(link), &batch->id);
	return ret;
}

static int commit_batch(struct lmdb *db, struct list_head *first,
			struct list_head *end)
{
	struct batch batch = { first, end, 0 };
	int ret = run(db, true, batch_work, &batch), dead = 0;

	/* A killed reader may be what keeps the reserve from being used. */
	if (ret == -ENOSPC && !mdb_reader_check(db->env, &dead) && dead)
		ret = run(db, true, batch_work, &batch);
	if (!ret && batch.id && batch.id - 1 != db->doubted)
		db->stable = batch.id - 1;
	return ret;
}

static void commit_jobs(struct lmdb *db, struct list_head *jobs)
{
	struct job *job;
	u32 nr = 0;
	int ret;

	list_for_each_entry(job, jobs, member.link)
		nr += !!job->ops;
	ret = nr ? commit_batch(db, jobs->next, jobs) : 0;
	if (!ret)
		return;
	/* One of them may be to blame. */
	list_for_each_entry(job, jobs, member.link) {
		struct list_head *link = &job->member.link;

		if (job->ops && nr > 1)
			ret = commit_batch(db, link, link->next);
		if (job->ops && ret)
			job->result = ret;
	}
}

static int last_id_work(struct lmdb *db, MDB_txn *txn, void *id)
{
	*(u64 *)id = mdb_txn_id(txn);
	return 0;
}

static int flush(struct lmdb *db)
{
	u64 id;
	int ret = run(db, false, last_id_work, &id);

	if (ret || id == db->doubted)
		return ret ?: -EIO;
	ret = to_errno(mdb_env_sync(db->env, 1));
	if (!ret)
		db->stable = id;
	else
		db->doubted = id;
	return ret;
}

/* Commits come first, since their flush serves the syncs too. */
static void do_jobs(struct group *writers, struct list_head *jobs)
{
	struct lmdb *db = container_of(writers, struct lmdb, writers);
	struct job *job;

	commit_jobs(db, jobs);
	list_for_each_entry(job, jobs, member.link)
		if (!job->ops && job->id > db->stable)
			job->result = flush(db);
}

static int lmdb_commit(struct kv *kv, const struct kv_op *ops, u32 nr)
{
	struct job job = { .ops = ops, .end = ops + nr };
	struct lmdb *db = to_lmdb(kv);
	int ret = kv_check_commit(kv, ops, nr);

	if (ret)
		return ret;
	if (!kv_has_changes(ops, nr))
		return run(db, false, compare_all, &job);
	group_run(&db->writers, &job.member);
	return job.result;
}

static int lmdb_sync(struct kv *kv)
{
	struct lmdb *db = to_lmdb(kv);
	struct job job = {};
	int ret = run(db, false, last_id_work, &job.id);

	if (ret || job.id <= db->stable)
		return ret;
	group_run(&db->writers, &job.member);
	return job.result;
}

static int lmdb_hold(struct kv *kv, u64 id)
{
	return holds_take(&to_lmdb(kv)->holds, id);
}

static void lmdb_release(struct kv *kv, u64 id)
{
	holds_drop(&to_lmdb(kv)->holds, id);
}

static bool lmdb_held(struct kv *kv, u64 id)
{
	return holds_taken(&to_lmdb(kv)->holds, id);
}

static int lmdb_holds_fd(struct kv *kv)
{
	return to_lmdb(kv)->holds.fd;
}

static void lmdb_close(struct kv *kv)
{
	struct lmdb *db = to_lmdb(kv);

	holds_close(&db->holds);
	mdb_env_close(db->env);
	free(db);
}

static const struct kv_engine lmdb_engine = {
	.get = lmdb_get,
	.range = lmdb_range,
	.commit = lmdb_commit,
	.sync = lmdb_sync,
	.hold = lmdb_hold,
	.release = lmdb_release,
	.held = lmdb_held,
	.holds_fd = lmdb_holds_fd,
	.close = lmdb_close,
};

static int open_main_work(struct lmdb *db, MDB_txn *txn, void *arg)
{
	MDB_stat tree;
	int ret = mdb_dbi_open(txn, NULL, 0, &db->dbi) ?:
			  mdb_stat(txn, db->dbi, &tree);

	if (!ret)
		db->reserve.page_size = tree.ms_psize;
	return ret;
}

static int open_holds(struct lmdb *db, const char *path)
{
	char *name;
	int ret;

	if (asprintf(&name, "%s-holds", path) < 0)
		return -ENOMEM;
	ret = holds_open(&db->holds, name);
	free(name);
	return ret;
}

/*
 * LMDB maps its lock file and leaves it sparse, so on a full disk one more reader
 * would get SIGBUS. This comes first, since a close drops LMDB's locks.
 */
static void allocate_lock_file(const char *path)
{
	char name[PATH_MAX];
	int fd;

	snprintf(name, sizeof(name), "%s-lock", path);
	fd = open(name, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (fd < 0)
		return;
	fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, LOCK_FILE_BYTES);
	close(fd);
}

/* Returns one of LMDB's codes. */
static int open_env(struct lmdb *db, const char *path, bool scratch)
{
	unsigned int flags = MDB_NOSUBDIR | MDB_NOTLS |
			     (scratch ? MDB_NOSYNC : MDB_NOMETASYNC);
	int fd, ret;

	allocate_lock_file(path);
	ret = mdb_env_create(&db->env)				   ?:
		      mdb_env_set_maxreaders(db->env, READERS_MAX) ?:
		      mdb_env_open(db->env, path, flags, 0600)	   ?:
		      mdb_reader_check(db->env, NULL)		   ?:
		      mdb_env_get_fd(db->env, &fd);
	if (ret)
		return ret;
	fcntl(fd, F_SETFD, FD_CLOEXEC);
	db->reserve.fd = fd;
	ret = scratch ? 0 : open_holds(db, path);
	return -(ret ?: run(db, false, open_main_work, NULL));
}

static int explain(const char *path, int code, struct error *err)
{
	if (code == MDB_INVALID || code == MDB_VERSION_MISMATCH ||
	    code == EISDIR)
		return error_set(
			err, -EINVAL,
			"%s: not a metadata file of riofs; correct the key meta in the config file",
			path);
	if (code == ENOENT)
		return error_set(
			err, -ENOENT,
			"%s: its directory does not exist; create that first",
			path);
	if (code == EPROTONOSUPPORT)
		return error_set(
			err, -code,
			"%s: in use by a newer riofs; upgrade this one", path);
	if (code == EACCES)
		return error_set(
			err, -EACCES,
			"%s: permission denied; run this as the user who formats the cluster, with write access to the directory",
			path);
	return error_set(err, code > 0 ? -code : -EIO,
			 "%s: cannot open the metadata: %s", path,
			 mdb_strerror(code));
}

static int open_store(const char *path, bool is_new, bool scratch,
		      struct kv **kv, struct error *err)
{
	struct lmdb *db = malloc(sizeof(*db));
	int ret;

	if (!db)
		return error_sys(err, -ENOMEM, "%s", path);
	*db = (struct lmdb){
		.kv.engine = &lmdb_engine,
		.map_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
		.holds.fd = -1,
	};
	group_init(&db->writers, do_jobs);
	ret = open_env(db, path, scratch);
	if (!ret && is_new)
		ret = -file_sync_parent(path);
	if (ret) {
		lmdb_close(&db->kv);
		return explain(path, ret, err);
	}
	*kv = &db->kv;
	return 0;
}

int kv_lmdb_open(const char *path, bool create, struct kv **kv,
		 struct error *err)
{
	if (!create && access(path, F_OK) && errno == ENOENT)
		return error_set(
			err, -ENOENT,
			"%s: no such metadata file; create the cluster with riofs format",
			path);
	return open_store(path, create, false, kv, err);
}

int kv_lmdb_open_scratch(const char *path, struct kv **kv, struct error *err)
{
	return open_store(path, false, true, kv, err);
}
