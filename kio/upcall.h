/* SPDX-License-Identifier: GPL-2.0 */
/* What the kernel asks of a mount's daemon. /dev/kio carries it. */
#ifndef KIO_UPCALL_H
#define KIO_UPCALL_H

#include <linux/spinlock.h>
#include <linux/wait.h>
#include <uapi/kio.h>

/* A hint that finds no room is dropped: its sender repeats it. */
#define KIO_HINTS_MAX 32

struct kio_upcalls {
	spinlock_t lock; /* bottom halves off */
	struct list_head unread; /* commits, oldest first */
	struct list_head unanswered;
	struct kio_upcall hints[KIO_HINTS_MAX];
	u32 nr_hints;
	u64 last_id;
	bool daemon_gone;
	wait_queue_head_t readable;
};

void kio_upcalls_init(struct kio_upcalls *upcalls);
void kio_upcalls_shutdown(struct kio_upcalls *upcalls);

/* Process or softirq context. */
void kio_upcall_hint(struct kio_upcalls *upcalls, enum kio_upcall_type type,
		     u64 inode);
/* Sleeps, killably, until the daemon has answered or @timeout has passed. */
int kio_upcall_commit(struct kio_upcalls *upcalls, u64 inode, long timeout);

bool kio_upcall_waiting(struct kio_upcalls *upcalls);
int kio_upcall_next(struct kio_upcalls *upcalls, struct kio_upcall *upcall);
int kio_upcall_done(struct kio_upcalls *upcalls, u64 id, int err);
void kio_upcall_resend(struct kio_upcalls *upcalls);

#endif
