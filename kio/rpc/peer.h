/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A chunk server, as some of the CPUs see it: their channel to it (peer.c and
 * greet.c), the calls on that (call.c) and whether it lives (ping.c). A server's
 * peers share no lock, and divide its RPC_CALLS_MAX tags.
 *
 * Lock order: peer->lock, then the transport's. No two peers are locked at once.
 */
#ifndef KIO_RPC_PEER_H
#define KIO_RPC_PEER_H

#include <linux/bitmap.h>
#include <rio/rio.h>

#include "kio/rpc/route.h"
#include "proto/rpc/liveness.h"
#include "proto/rpc/rpc.h"

/* Of the greeting and the pings. No call has it. */
#define KIO_OWN_XID 0

/* How a call ends that should go to another member, or whose hedge has won. */
#define KIO_CALL_RECALLED (-EREMCHG)

enum kio_peer_state {
	KIO_PEER_IDLE, /* no channel */
	KIO_PEER_CONNECTING,
	KIO_PEER_PROVING,
	KIO_PEER_GREETING,
	KIO_PEER_READY,
	KIO_PEER_REFUSED, /* in these three its channel is going down */
	KIO_PEER_DEAD,
	KIO_PEER_UNUSED,
};

enum kio_call_state {
	KIO_CALL_BACKLOG, /* waits for a tag */
	KIO_CALL_UNSENT, /* waits for a channel, or to be sent again */
	KIO_CALL_SENT,
	KIO_CALL_RECEIVING, /* the transport has the reply's pages */
	KIO_CALL_OVER, /* done, once the transport lets go of the request */
};

struct kio_call {
	/* The caller fills these in. Origin, xid and epoch are ours. */
	struct rpc_hdr *request;
	u32 request_len; /* without the data */
	struct rpc_mutation *mutation; /* within @request, or NULL */
	struct rio_buf data; /* a mutation sends it; others receive into it */
	struct rpc_response *response; /* room for all but the data */
	u32 response_len; /* if it receives data: the most before that */
	struct kio_target target;
	unsigned long expires;
	unsigned long hedge_at; /* for an I/O's read; or 0 */
	bool repeated; /* submitted before: @expires is final */
	/* If not NULL: becomes the time at which the caller was killed. */
	const unsigned long *abandoned;
	/* No lock held, must not sleep. With 0, @response is checked. */
	void (*done)(struct kio_call *call, int err);

	/* Under peer->lock. The first four outlast a submission. */
	struct kio_peer *peer;
	bool in_doubt; /* an attempt may have been applied, or may yet be */
	u32 timeouts; /* attempts that were not answered in time */
	struct kio_hedge *hedge;
	struct list_head node;
	enum kio_call_state state;
	bool sending; /* the transport has @tx */
	u32 tag;
	bool timed_out; /* on this server */
	int err;
	unsigned long submitted_at;
	u64 submitted_ns;
	unsigned long resend_at;
	struct rio_msg tx;
	struct rio_msg rx;
};

/* What a peer needs only once it is used. Under peer->lock. */
struct kio_session {
	struct kio_peer *peer;

	struct rpc_auth_client proof;
	struct rio_msg challenge_tx;
	struct rio_msg prove_tx;
	struct rpc_hello hello;
	struct rio_msg hello_tx;

	struct rpc_liveness liveness;
	struct rpc_hdr ping;
	struct rio_msg ping_tx;
	bool ping_queued; /* the transport has @ping_tx */

	struct rio_stats closed_stats;
	struct rio_terms terms; /* of its last channel; zeros before */

	struct kio_tally *tallies; /* by path; only the worker moves them */
	u32 nr_tallies;

	u64 last_xid;
	u32 nr_tags;
	DECLARE_BITMAP(tags_used, RPC_CALLS_MAX);
	struct kio_call *calls[] __counted_by(nr_tags);
};

struct kio_peer {
	struct kio_cluster *cluster;
	struct kio_server *server;

	spinlock_t lock; /* bottom halves off; all down to the next comment */
	enum kio_peer_state state;
	struct rio_chan *chan; /* only the worker changes these two */
	struct kio_session *session;
	const char *closed_why; /* news from the channel, for the worker */
	int closed_err; /* likewise */
	bool connected;
	bool shuns_local; /* for one connect */
	bool ticking;
	bool dying;
	bool greeted; /* and not closed for being unused since */
	bool asked; /* for a sign of life, and none has come */
	u32 failures; /* channels lost since one was of use */
	unsigned long busy_since; /* when the ticking began */
	unsigned long heard_at; /* the last answer to a call */
	u64 outcome_ns; /* when it was last greeted, or failed */
	struct list_head backlog;
	union rio_addr addr;

	/* Written under the lock, and read without it too. */
	u32 nr_calls; /* with the backlog */
	bool down; /* its last channel failed, and there is no new one yet */
	bool silent; /* calls have waited for KIO_PATIENCE, and no frame came */
	unsigned long gave_up_at; /* on a silent server; 0 once it speaks */

	unsigned long wanted; /* bit 0: connect, even without a call */

	bool local; /* its channel goes through shared memory */

	struct mutex poll_mutex; /* for the next four */
	struct rio_chan *polled; /* @chan, for as long as this is held */
	u32 nr_polls;
	u32 poll_backoff;
	u32 polls_to_skip; /* also written without it */

	/* The worker's. */
	struct delayed_work work;
	unsigned long next_step_at; /* to connect, or to give the greeting up */
	unsigned long used_at;
	const char *logged_why;
} ____cacheline_aligned_in_smp;

struct kio_ways {
	struct rcu_head rcu;
	u32 nr;
	struct rio_route routes[] __counted_by(nr);
};

struct kio_server {
	u8 uuid[KIO_UUID_SIZE];
	struct rhash_head hash; /* these three are under cluster->mutex */
	struct list_head node;
	u64 placed_by; /* the last table that gave it an address */
	struct kio_ways __rcu *ways; /* for the next connect; or NULL */
	struct kio_share share;
	u64 slow_until; /* it has lost to a hedge */
	u32 nr_peers;
	struct kio_peer peers[] __counted_by(nr_peers);
};

/* peer.c. @peer starts as zeros. */
void kio_peer_init(struct kio_peer *peer, struct kio_cluster *cluster,
		   struct kio_server *server);
void kio_peer_destroy(struct kio_peer *peer);
void kio_peer_set_addr(struct kio_peer *peer, const union rio_addr *addr);
/* Returns how many paths it has in use. */
u32 kio_peer_add_stats(struct kio_peer *peer, struct rio_stats *sum,
		       struct rio_terms *least);
/* Review its calls now. */
void kio_peer_hurry(struct kio_peer *peer);
/* A call that is under way would use it if it were up. Takes no lock. */
void kio_peer_want(struct kio_peer *peer);
/* Locked: there are calls, so connect and watch their deadlines. */
void kio_peer_wake(struct kio_peer *peer);
/* Locked: the greeting has succeeded. */
void kio_peer_ready(struct kio_peer *peer);

/* greet.c; all but the last need the lock. */
void kio_greet_start(struct kio_peer *peer);
enum rio_verdict kio_greet_proof(struct kio_peer *peer,
				 const struct rio_incoming *in);
enum rio_verdict kio_greet_answered(struct kio_peer *peer,
				    const struct rio_incoming *in);
void kio_greet_check_key(struct kio_peer *peer);

/* ping.c; all need the lock. */
void kio_ping_init(struct kio_peer *peer);
void kio_ping_start(struct kio_peer *peer);
enum rio_verdict kio_ping_answered(struct kio_peer *peer,
				   const struct rio_incoming *in);
/* While calls wait: finds out whether the peer is silent. */
void kio_ping_listen(struct kio_peer *peer);
/* While the peer is ready. Returns why it is dead, or NULL. */
const char *kio_ping_poll(struct kio_peer *peer);
/* Jiffies until the next poll. */
unsigned long kio_ping_delay(const struct kio_peer *peer);

/* poll.c: a task has submitted one small call, and has nothing else to do. */
void kio_poll(struct kio_peer *peer);
/* Sleeps. NULL comes before the channel is closed. */
void kio_poll_set_chan(struct kio_peer *peer, struct rio_chan *chan);

/* call.c. Submitting works in softirq context too, and ends in ->done, later. */
void kio_call_submit(struct kio_peer *peer, struct kio_call *call);
/* These two are for a call that is the caller's. */
void kio_call_aim(struct kio_call *call, struct kio_peer *peer);
void kio_call_credit_wait(struct kio_call *call, unsigned long progress_at);
/* These three need the lock; the last must be called without. */
enum rio_verdict kio_call_incoming(struct kio_peer *peer,
				   struct rio_incoming *in);
void kio_calls_admit(struct kio_peer *peer);
void kio_calls_unsend(struct kio_peer *peer);
void kio_calls_complete(struct list_head *done);

/* review.c. The first gives 0, or how the call must end. */
int kio_call_deadline(const struct kio_call *call);
/* Needs the lock. */
void kio_calls_review(struct kio_peer *peer, struct list_head *done);

#endif
