/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A local link: rings in memory that a process on this host maps, in place of a
 * queue pair. That process copies to and from lent pages by system calls.
 *
 *   link.c    its life, and the handshake over the listener's socket
 *   frames.c  the rings
 *   window.c  lent pages
 *   dev.c     /dev/rio
 *
 * The calls mirror rdma_core/rcore.h, and have its contracts. The channel's lock
 * serialises the data path.
 */
#ifndef RIO_LOCAL_LOCAL_H
#define RIO_LOCAL_LOCAL_H

#include <linux/kref.h>
#include <linux/rwsem.h>

#include "proto/rio/ring.h"
#include "proto/rio/wire_local.h"
#include "rio/conn.h"

struct rio_local_window {
	struct list_head node;
	u32 last_key;
	/* Bottom halves off. The pages are touched only under it. */
	spinlock_t lock;
	u32 key; /* 0 unless it is open */
	u32 filled; /* bytes written from its start, without a gap */
	bool writable;
	struct rio_buf buf;
};

/* The connection has a reference, and so has the listener's descriptor. */
struct rio_local {
	struct kref ref;
	struct rio_shared *shared;
	wait_queue_head_t bell; /* the listener's */
	u32 nr_windows;
	struct rio_local_window *windows;

	struct rw_semaphore users; /* of @conn, from outside it */
	struct rio_conn *conn; /* NULL once it is destroyed */

	/* Under the channel's lock. */
	struct rio_rings rings;
	u32 frame_size;
	u32 nr_recvs;
	void *frames;
	u32 *free_recvs;
	u32 nr_free_recvs;
	struct list_head free_windows;
	u32 nr_free_windows;

	/* The handshake, and then the news that the listener has gone. */
	struct socket *sock;
	wait_queue_entry_t sock_wait;
	struct work_struct sock_work;
	bool accepted;
	struct sockaddr_in6 own_end;
	u8 ticket[RIO_TICKET_SIZE];
	struct list_head unattached; /* dev.c's */
};

/* link.c; these may sleep, but for the last. */
bool rio_local_is_ours(struct net *net, const union rio_addr *addr);
struct rio_local *rio_local_alloc(struct rio_conn *conn,
				  const struct rcore_link_attr *attr);
void rio_local_connect(struct rio_local *local, struct net *net,
		       const void *data, u8 len);
void rio_local_destroy(struct rio_local *local);
void rio_local_put(struct rio_local *local);
void rio_local_ends(const struct rio_local *local, struct sockaddr_storage *own,
		    struct sockaddr_storage *peer);

/* frames.c. The first is for process context, with no lock held. */
void rio_local_receive(struct rio_local *local);
void rio_local_recv_post(struct rio_local *local, u32 index);
void *rio_local_send_buffer(struct rio_local *local);
void rio_local_send_stage(struct rio_local *local, u32 len);
void rio_local_post(struct rio_local *local);

/* window.c. A window covers a buffer of any shape. */
int rio_local_windows_create(struct rio_local *local, u32 nr);
void rio_local_windows_revoke(struct rio_local *local);
struct rio_local_window *rio_local_window_map(struct rio_local *local,
					      const struct bio_vec *vec,
					      struct bvec_iter *iter,
					      bool writable);
struct rcore_range rio_local_window_open(struct rio_local *local,
					 struct rio_local_window *window);
u32 rio_local_window_filled(struct rio_local_window *window);
/* Open or not. Its pages are out of reach on return. */
void rio_local_window_put(struct rio_local *local,
			  struct rio_local_window *window);
/* The listener's READ, or with @write its WRITE. */
int rio_local_copy(struct rio_local *local, u32 key, u32 offset,
		   void __user *data, u32 len, bool write);

static inline u32 rio_local_windows_available(const struct rio_local *local)
{
	return local->nr_free_windows;
}

/* dev.c. A link can be attached to between the last two. */
int rio_local_dev_init(void);
void rio_local_dev_exit(void);
void rio_local_dev_offer(struct rio_local *local);
void rio_local_dev_withdraw(struct rio_local *local);

#endif
