// SPDX-License-Identifier: GPL-2.0
/* Requests about locks. */
#include <sys/file.h>

#include "user/mount/lock_queue.h"
#include "user/mount/locks.h"

static struct meta_lock describe(const struct fuse_file_info *fi,
				 const struct flock *range)
{
	return (struct meta_lock){
		.owner = fi->lock_owner,
		.handle = fi->fh,
		.start = range->l_start,
		.end = range->l_len ? (u64)range->l_start + range->l_len - 1 :
				      LOCK_END,
		.pid = range->l_pid,
		.type = range->l_type,
	};
}

static void op_getlk(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *fi,
		     struct flock *range)
{
	struct meta_lock want = describe(fi, range), found;
	struct fs *fs = fuse_req_userdata(req);
	struct node *node = request_node(req, ino);
	struct flock answer = { .l_type = F_UNLCK };
	int ret;

	if (!node)
		return;
	ret = lock_test(fs, node, &want, &found);
	if (ret > 0)
		answer = (struct flock){
			.l_type = found.type,
			.l_start = found.start,
			.l_len = found.end == LOCK_END ?
					 0 :
					 found.end - found.start + 1,
			/* Another mount's number may be another host's. */
			.l_pid = found.mount == fs->mount_id ? found.pid : 0,
		};
	if (ret < 0)
		fuse_reply_err(req, -ret);
	else
		fuse_reply_lock(req, &answer);
}

static void set(fuse_req_t req, fuse_ino_t ino, const struct meta_lock *want,
		bool waits)
{
	struct fs *fs = fuse_req_userdata(req);
	struct node *node = request_node(req, ino);
	struct meta_lock found;
	int ret;

	if (!node)
		return;
	ret = (waits ? lock_try : lock_take)(fs, node, want, &found);
	if (ret > 0 && waits)
		lock_queue_add(req, node, want);
	else
		fuse_reply_err(req, ret > 0 ? EAGAIN : -ret);
}

static void op_setlk(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *fi,
		     struct flock *range, int waits)
{
	struct meta_lock want = describe(fi, range);

	set(req, ino, &want, waits);
}

static void op_flock(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *fi,
		     int how)
{
	struct flock all = { .l_type = how & LOCK_SH ? F_RDLCK :
				       how & LOCK_EX ? F_WRLCK :
						       F_UNLCK };
	struct meta_lock want = describe(fi, &all);

	want.flock = true;
	set(req, ino, &want, !(how & LOCK_NB));
}

void ops_add_locks(struct fuse_lowlevel_ops *ops)
{
	ops->getlk = op_getlk;
	ops->setlk = op_setlk;
	ops->flock = op_flock;
}
