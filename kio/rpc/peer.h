/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A chunk server, as some of the CPUs see it: their channel to it (peer.c), the
 * calls on that (call.c) and whether it lives (ping.c). A server's peers share
 * nothing, and divide its slots.
 *
 * Lock order: peer->lock, then the transport's.
 */
#ifndef KIO_RPC_PEER_H
#define KIO_RPC_PEER_H

#include <linux/bitmap.h>
#include <rio/rio.h>

#include "kio/rpc/cluster.h"
#include "proto/rpc/liveness.h"
#include "proto/rpc/rpc.h"

/* Of the greeting and the pings. No call has it. */
#define KIO_OWN_XID 0

enum kio_peer_state {
	KIO_PEER_IDLE, /* no channel */
	KIO_PEER_CONNECTING,
	KIO_PEER_GREETING,
	KIO_PEER_READY,
	KIO_PEER_DEAD, /* its channel is going down */
};

enum kio_call_state {
	KIO_CALL_BACKLOG, /* waits for a slot */
	KIO_CALL_UNSENT, /* waits for a channel, or to be sent again */
	KIO_CALL_SENT,
	KIO_CALL_RECEIVING, /* the transport has the reply's pages */
	KIO_CALL_OVER, /* done, once the transport lets go of the request */
};

struct kio_call {
	/* The caller fills these in. Origin, xid and mutation are ours. */
	struct rpc_hdr *request;
	u32 request_len; /* without the data */
	struct rpc_mutation *mutation; /* within @request, or NULL */
	struct rio_buf data; /* a mutation sends it; others receive into it */
	struct rpc_response *response; /* room for all but the data */
	u32 response_len; /* if it receives data: the most before that */
	unsigned long expires;
	bool repeated; /* submitted before: @expires is final */
	/* If not NULL: becomes the time at which the caller was killed. */
	const unsigned long *abandoned;
	/* No lock held, must not sleep. With 0, @response is checked. */
	void (*done)(struct kio_call *call, int err);

	/* Under peer->lock. */
	struct kio_peer *peer;
	struct list_head node;
	enum kio_call_state state;
	bool sending; /* the transport has @tx */
	bool in_doubt; /* an attempt may yet reach the server */
	u32 slot;
	u32 timeouts; /* attempts that were not answered in time */
	int err;
	unsigned long resend_at;
	struct rio_msg tx;
	struct rio_msg rx;
};

struct kio_peer {
	struct kio_cluster *cluster;
	u8 uuid[KIO_UUID_SIZE];
	u32 first_slot; /* what the server calls its slot 0 */
	u32 nr_slots;

	spinlock_t lock; /* bottom halves off; all down to the next comment */
	enum kio_peer_state state;
	struct rio_chan *chan; /* only the worker changes it */
	struct sockaddr_storage addr;
	bool connected; /* news from the channel, for the worker */
	const char *closed_why;
	bool ticking;
	bool dying;
	bool greeted; /* at least once */
	bool ping_queued; /* the transport has @ping_tx */
	u32 failures; /* channels lost since one was of use */
	struct rpc_liveness liveness;
	u64 last_xid;
	u64 last_sequence;
	unsigned long heard_at;
	unsigned long gave_up_at; /* on a silent server; 0 once it speaks */
	u32 nr_calls; /* with the backlog */
	struct list_head backlog;
	DECLARE_BITMAP(slots_used, RPC_CALLS_MAX);
	struct kio_call *slots[RPC_CALLS_MAX];
	struct rio_stats closed_stats;
	struct rio_terms terms; /* of its last channel; zeros before */

	/* The worker's. */
	struct delayed_work work;
	unsigned long next_step_at; /* to connect, or to give the greeting up */
	const char *logged_why;
	struct rpc_hello hello;
	struct rio_msg hello_tx;
	struct rpc_hdr ping;
	struct rio_msg ping_tx;
};

/* peer.c */
struct kio_peer *kio_peer_create(struct kio_cluster *cluster, const u8 *uuid,
				 u32 number);
void kio_peer_destroy(struct kio_peer *peer);
void kio_peer_set_addr(struct kio_peer *peer,
		       const struct sockaddr_storage *addr);
void kio_peer_add_stats(struct kio_peer *peer, struct rio_stats *sum,
			struct rio_terms *least);
/* Locked: there are calls, so connect and watch their deadlines. */
void kio_peer_wake(struct kio_peer *peer);

/* ping.c; all but the first need the lock. */
void kio_ping_init(struct kio_peer *peer);
void kio_ping_start(struct kio_peer *peer);
enum rio_verdict kio_ping_answered(struct kio_peer *peer,
				   const struct rio_incoming *in);
/* While the peer is ready. Returns why it is dead, or NULL. */
const char *kio_ping_poll(struct kio_peer *peer);
/* Jiffies until the next poll. */
unsigned long kio_ping_delay(const struct kio_peer *peer);

/* call.c. Submitting works in softirq context too, and ends in ->done. */
void kio_call_submit(struct kio_peer *peer, struct kio_call *call);
/* These three need the lock; the last must be called without. */
enum rio_verdict kio_call_incoming(struct kio_peer *peer,
				   struct rio_incoming *in);
void kio_calls_unsend(struct kio_peer *peer);
void kio_calls_review(struct kio_peer *peer, struct list_head *done);
void kio_calls_complete(struct list_head *done);

#endif
