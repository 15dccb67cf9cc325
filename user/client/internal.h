/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The client's parts. All of this belongs to the client's thread, except where
 * a lock is named.
 *
 *   client.c   the thread, and how calls reach it
 *   call.c     a call: what one caller waits for, made of RPCs
 *   file.c     the calls on files; store.c has those on stores
 *   inspect.c  the calls on the contents of one store
 *   request.c  an RPC: its deadline and its retries
 *   route.c    which member of its chain it goes to
 *   attempt.c  one try of an RPC, on one connection
 *   peer.c     a server's connection; table.c says which server has a chain
 *   liveness.c the pings that find a server dead
 *   sample.c   measuring requests, by server and path
 */
#ifndef USER_CLIENT_INTERNAL_H
#define USER_CLIENT_INTERNAL_H

#include <pthread.h>
#include <semaphore.h>

#include "proto/rpc/liveness.h"
#include "proto/rpc/request.h"
#include "user/client/client.h"
#include "user/client/greeting.h"
#include "user/rio/rio.h"

/* One server gets this much at a time, so a stalled one cannot take it all. */
#define PEER_SLOTS 64U /* the bits of a u64 */
#define PEER_WRITE_BYTES (8 * RPC_IO_MAX)
#define PEER_SINK_BYTES (8 * RPC_IO_MAX)

/* Reads avoid a member that is silent or unreachable for this long. */
#define PEER_SHUN_MS 3000

static_assert(PEER_SLOTS <= RPC_CALLS_MAX);

enum client_count {
	CLIENT_RECONNECTS,
	CLIENT_RPC_TIMEOUTS,
	CLIENT_CHECKSUM_ERRORS,
	CLIENT_REQUESTS_EXPIRED,
	CLIENT_PINGS_SENT,
	CLIENT_PEERS_DECLARED_DEAD,
	CLIENT_CONNECTS_FAILED,
	CLIENT_FAILOVERS,
	CLIENT_REPAIRS_ASKED,
	CLIENT_NR_COUNTS,
};

struct client {
	struct client_config config;
	struct client_identity *id; /* the caller's, or the next */
	struct client_identity own_id;
	pthread_t thread;
	struct rio_loop *loop;
	struct rio_watch wakeup;

	pthread_mutex_t lock; /* for the next four */
	struct list_head submitted;
	bool cancel_requested;
	bool exiting;

	struct list_head calls;
	struct list_head peers;
	struct peer **stores; /* by index in the table; NULL if that is free */
	u32 nr_stores;
	struct chain_table *table;
	u32 nr_chains;

	u64 mutation_slots[RPC_SLOTS / 64]; /* a bit for each that is taken */
	u64 last_xid;
	u64 count[CLIENT_NR_COUNTS];
	struct kio_meter
		past_meters[KIO_METER_OPS]; /* of peers that are freed */
};

/* A peer's use of one path, over all its connections. */
struct tally {
	struct rio_route route; /* at the last connect */
	struct kio_meter meters[KIO_METER_OPS];
};

enum peer_state {
	PEER_IDLE,
	PEER_GREETING, /* from the connect until HELLO is answered */
	PEER_READY,
	PEER_PARTING, /* we are closing a connection that works */
	PEER_BACKING_OFF,
};

struct peer {
	struct client *client;
	struct list_head link;
	struct client_store store;
	enum peer_state state;
	bool retired; /* freed as soon as its connection is gone */
	bool was_ready;
	bool shuns_local; /* for one connect */
	bool parted; /* we closed the last connection, and not for a fault */
	u64 used_ms; /* when its last request ended */
	struct rio_chan *chan;
	struct rio_timer timer;
	u32 failures;
	u64 shunned_until_ms; /* by reads, since it has failed one */
	u64 outcome_ns; /* when it was last greeted, or failed */
	int error; /* of the last connection */
	struct error why;

	struct rpc_liveness liveness;
	struct rio_timer liveness_timer;
	struct rpc_hdr ping;
	struct rio_msg ping_msg;
	bool ping_queued;

	struct greeting opening;
	struct client_greeting greeting;

	struct list_head waiting; /* requests without a slot, oldest first */
	struct list_head admitted;
	u64 used_slots;
	u32 write_bytes;
	u32 sink_bytes;
	struct rio_terms terms; /* of its last connection; zeros before */
	struct tally *tallies; /* by path */
	u32 nr_tallies;
	u32 nr_paths; /* at the last connect */
};

union request_wire {
	struct rpc_hdr hdr;
	struct rpc_file file;
	struct rpc_read read;
	struct rpc_write write;
	struct rpc_cut cut;
	struct rpc_punch punch;
	struct rpc_atomic atomic;
	struct rpc_seek seek;
	struct rpc_list list;
	struct rpc_verify verify;
	struct rpc_check check;
	struct rpc_fence fence;
	struct rpc_stamps stamps;
};

struct request {
	struct call *call;
	struct list_head call_link;

	/* Set by the call. */
	u32 type;
	union request_wire wire; /* an attempt fills in the rest */
	bool by_chain; /* otherwise the call sets @peer */
	bool pinned; /* it does both */
	u32 stripe;
	u8 *data; /* of a read or write */
	u64 pos; /* and where in the file that is */
	u32 writes_before; /* of a flush: its stripe's count when it began */

	struct peer *peer;
	struct list_head peer_link;
	u64 joined_ns; /* when it came to @peer */
	u8 path; /* of its last attempt */
	bool admitted;
	u32 slot; /* of its peer */
	u32 mutation_slot; /* of the client, if it has a sequence */
	u64 sequence;
	/* Positions in its chain, while that has @version. */
	u32 version;
	u8 tried;
	u8 damaged;
	struct attempt *attempt;
	struct rio_timer timer;
	u64 due_ms; /* the end of the attempt or the pause */
	u64 slow_ms; /* from then on another member, or table, may do better */
	u64 deadline_ms;
	u32 timeouts; /* attempts that were given up */
	u32 refusals; /* answers that asked for another try */
	u32 last_refusal;
	u32 nr_corrupt; /* of those */
	bool unanswered; /* an attempt may yet reach the server */
};

struct call_ops {
	u32 window; /* the most requests under way */
	u32 timeout_ms; /* if not 0: give up this early, and never reconnect */
	bool tolerant; /* a request that fails does not fail the call */
	/* All are optional. Errors are negative errnos. */
	int (*begin)(struct call *call);
	/* Describes the next request, or returns false. */
	bool (*next)(struct call *call, struct request *request);
	/*
	 * @head is a checked, successful response, and @data what follows it.
	 * -EBADMSG says that the data fails its checksum.
	 */
	int (*reply)(struct request *request, const void *head,
		     const void *data);
	/* Runs if @begin succeeded, and returns the call's result. */
	int (*end)(struct call *call, int error);
};

/* On the caller's stack, inside the structure of its kind. */
struct call {
	const struct call_ops *ops;
	struct client_cancel *cancel;

	struct client *client;
	struct list_head link;
	struct list_head requests;
	u32 nr_requests;
	int error;
	sem_t done;
};

static inline u32 request_write_len(const struct request *request)
{
	if (request->type != RPC_WRITE)
		return 0;
	return le32_to_cpu(request->wire.write.range.len);
}

/* client.c, from any thread: runs @call and waits for its result. */
int client_run(struct client *client, struct call *call);

/* call.c */
void call_start(struct call *call);
void call_abort(struct call *call, int error);
/* Frees @request. */
void call_request_done(struct request *request, int error);

/* file.c: a call_ops.reply that verifies a read, and fills @request->data. */
int file_read_reply(struct request *request, const void *head,
		    const void *data);

/* request.c */
void request_start(struct request *request);
void request_send(struct request *request);
/* Its peer has no connection. It looks for another, from its timer. */
void request_lose_peer(struct request *request);
/* Follows the table to another server, if need be. */
void request_reroute(struct request *request);
void request_answered(struct request *request, const void *head,
		      const void *data);
void request_stop(struct request *request, int error);
/* For an answer that cannot be true: logs it, and returns -EIO. */
int request_nonsense(const struct request *request);

/* route.c. The first is for a new request, or a new table. */
struct peer *route_choose(struct request *request);

/* A member that has not failed it yet, if it is a read; or NULL. */
struct peer *route_elsewhere(struct request *request, bool is_damaged);

/* Its chain has other serving members. */
bool route_has_replicas(const struct request *request);
void route_ask_for_repair(const struct request *request);

/* attempt.c. Failing to start one is like losing it. */
void attempt_start(struct request *request);
void attempt_abandon(struct request *request);
enum rio_verdict attempt_arrived(struct peer *peer,
				 struct rio_arrival *arrival);

/* liveness.c: while the peer is ready. */
void liveness_start(struct peer *peer);
void liveness_stop(struct peer *peer);

/* sample.c. Without memory, some requests go unmeasured. */
void sample_prepare(struct peer *peer, const struct rio_target *target);
void sample_note(const struct request *request);
/* Before @peer is freed. */
void sample_retire(struct peer *peer);

/* peer.c */
struct peer *peer_create(struct client *client,
			 const struct client_store *store);
void peer_move(struct peer *peer, const struct addr *addr);
void peer_retire(struct peer *peer);
void peer_add(struct peer *peer, struct request *request);
void peer_remove(struct request *request);

#endif
