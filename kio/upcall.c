// SPDX-License-Identifier: GPL-2.0
/* A commit lives on its caller's stack, and is touched under the lock only. */
#include <linux/completion.h>
#include <linux/sched.h>

#include "kio/upcall.h"

struct kio_commit {
	struct list_head node;
	struct kio_upcall upcall;
	struct completion answered;
};

void kio_upcalls_init(struct kio_upcalls *upcalls)
{
	spin_lock_init(&upcalls->lock);
	INIT_LIST_HEAD(&upcalls->unread);
	INIT_LIST_HEAD(&upcalls->unanswered);
	init_waitqueue_head(&upcalls->readable);
}

static void kio_commit_answer(struct kio_commit *commit, int err)
{
	commit->upcall.error = err;
	list_del_init(&commit->node);
	complete(&commit->answered);
}

void kio_upcalls_shutdown(struct kio_upcalls *upcalls)
{
	struct kio_commit *commit, *next;

	spin_lock_bh(&upcalls->lock);
	upcalls->daemon_gone = true;
	list_splice_init(&upcalls->unread, &upcalls->unanswered);
	list_for_each_entry_safe(commit, next, &upcalls->unanswered, node)
		kio_commit_answer(commit, -ENOTCONN);
	spin_unlock_bh(&upcalls->lock);
}

void kio_upcall_hint(struct kio_upcalls *upcalls, enum kio_upcall_type type,
		     u64 inode)
{
	u32 i;

	spin_lock_bh(&upcalls->lock);
	for (i = 0; i < upcalls->nr_hints; i++)
		if (upcalls->hints[i].type == type &&
		    upcalls->hints[i].inode == inode)
			break;
	if (i == upcalls->nr_hints && i < KIO_HINTS_MAX) {
		upcalls->hints[upcalls->nr_hints++] = (struct kio_upcall){
			.id = ++upcalls->last_id,
			.inode = inode,
			.type = type,
		};
		wake_up_interruptible(&upcalls->readable);
	}
	spin_unlock_bh(&upcalls->lock);
}

int kio_upcall_commit(struct kio_upcalls *upcalls, u64 inode, long timeout)
{
	struct kio_commit commit = {
		.upcall.inode = inode,
		.upcall.type = KIO_UPCALL_COMMIT,
		.upcall.error = -EIO,
	};

	init_completion(&commit.answered);

	spin_lock_bh(&upcalls->lock);
	commit.upcall.id = ++upcalls->last_id;
	list_add_tail(&commit.node, &upcalls->unread);
	if (upcalls->daemon_gone)
		kio_commit_answer(&commit, -ENOTCONN);
	spin_unlock_bh(&upcalls->lock);
	wake_up_interruptible(&upcalls->readable);

	wait_for_completion_killable_timeout(&commit.answered, timeout);

	spin_lock_bh(&upcalls->lock);
	list_del(&commit.node);
	spin_unlock_bh(&upcalls->lock);
	return commit.upcall.error;
}

bool kio_upcall_waiting(struct kio_upcalls *upcalls)
{
	bool waiting;

	spin_lock_bh(&upcalls->lock);
	waiting = upcalls->nr_hints || !list_empty(&upcalls->unread);
	spin_unlock_bh(&upcalls->lock);
	return waiting;
}

int kio_upcall_next(struct kio_upcalls *upcalls, struct kio_upcall *upcall)
{
	struct kio_commit *commit;
	int err = 0;

	spin_lock_bh(&upcalls->lock);
	commit = list_first_entry_or_null(&upcalls->unread, struct kio_commit,
					  node);
	if (upcalls->nr_hints) {
		*upcall = upcalls->hints[--upcalls->nr_hints];
	} else if (commit) {
		*upcall = commit->upcall;
		upcall->error = 0;
		list_move_tail(&commit->node, &upcalls->unanswered);
	} else {
		err = -EAGAIN;
	}
	spin_unlock_bh(&upcalls->lock);
	return err;
}

int kio_upcall_done(struct kio_upcalls *upcalls, u64 id, int err)
{
	struct kio_commit *commit;
	int ret = -ENOENT;

	spin_lock_bh(&upcalls->lock);
	list_for_each_entry(commit, &upcalls->unanswered, node) {
		if (commit->upcall.id == id) {
			kio_commit_answer(commit, err);
			ret = 0;
			break;
		}
	}
	spin_unlock_bh(&upcalls->lock);
	return ret;
}

void kio_upcall_resend(struct kio_upcalls *upcalls)
{
	spin_lock_bh(&upcalls->lock);
	list_splice_init(&upcalls->unanswered, &upcalls->unread);
	spin_unlock_bh(&upcalls->lock);
	wake_up_interruptible(&upcalls->readable);
}
