/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The simulation of one channel: two sides, and up to eight routes between them.
 * Time moves in steps, and each side that is not paused takes a turn in each.
 *
 * A cut route keeps its frames until it heals, as retransmission does. A closing
 * connection's device goes on until it is down. Only a message's head has bytes;
 * every access to the rest is checked against who owns it.
 */
#ifndef TESTS_MODEL_PATHS_WORLD_H
#define TESTS_MODEL_PATHS_WORLD_H

#include "proto/rio/loan.h"
#include "proto/rio/paths.h"
#include "tests/model/report.h"
#include "tests/unit/property.h"

#define STEP_MS 10U
#define WORLD_MSGS_MAX 6000U
#define HEAD_LEN RIO_MSG_HDR_SIZE

/* Each takes one guard away, to show that the checks notice. */
enum flaw {
	FLAW_NONE,
	FLAW_NO_DEDUP,
	FLAW_NO_EVACUATION,
	FLAW_NO_FENCE,
	FLAW_NO_ORDER,
	FLAW_NO_ENDS, /* a vouch fits any connection */
	FLAW_NO_PROBE_RECEIVES,
	FLAW_NO_DOUBT, /* a silent path stays */
	FLAW_NO_RELEASE, /* a reply that waits keeps its loan */
	NR_FLAWS,
};

/* No message is used twice in a run. */
struct msg {
	struct rio_parcel parcel;
	struct rio_job job;
	u32 number;
	bool is_request;
	struct msg *follows; /* the ordered one before it */
	struct msg *answers;

	/* At its sender. */
	struct side *side;
	struct rio_loan *loan; /* that it is to return */
	struct conn *lent_on; /* whose peer can reach its memory */
	struct conn
		*written_to; /* a reply: the end that has its WRITEs coming */
	bool pushing;
	bool cancelled;
	bool forgotten;
	bool completed;

	/* At its receiver. */
	struct list_head
		node; /* among the fetches, or the requests to answer */
	struct rio_loan *borrowed;
	struct conn *fetched_on;
	struct frame *held; /* by a fetch that copies */
	u32 id;
	u32 ack_slot;
	u64 due_ms;
	bool reads;
	bool under_way;
	bool taken;
};

struct frame {
	struct list_head node;
	struct rio_input input;
	struct msg *pushed; /* the reply whose WRITEs are ahead of it */
	u64 due_ms;
	u32 holds;
	u32 len;
	u64 bytes[];
};

enum conn_state {
	CONN_DIALLING,
	CONN_UNANSWERED,
	CONN_ACCEPTED, /* the accept is on its way */
	CONN_OPEN,
	CONN_CLOSING,
	CONN_DOWN,
};

/* One end of a connection. It lasts as long as the run. */
struct conn {
	struct list_head node;
	struct side *side;
	struct conn *peer; /* NULL if that is a stranger */
	u32 path;
	enum conn_state state;
	u64 due_ms; /* of its next state */
	u64 hangup_ms; /* when it learns that its peer has closed; or 0 */
	bool has_been_up;
	bool harmed; /* by a fault, so it may be lost */
	u32 silent_ms;
	u32 busy_silent_ms;

	struct rio_join join;
	struct rio_wire_ends ends;
	struct rio_flow flow;
	struct rio_claim claim;
	u32 free_recvs;
	/* Frames for this end. */
	struct list_head coming;
	struct list_head arrived;
	struct list_head held;
	/* Replies that it has written, and whose frames have yet to arrive. */
	struct list_head pushes;
};

struct side {
	const char *name;
	struct side *peer;
	struct rio_terms own;
	struct rio_terms agreed;
	struct rio_paths paths;
	struct rio_slots slots;
	struct conn *conns[RIO_PATHS_MAX];
	u64 tick_ms;
	u64 paused_until_ms;
	u64 throttled_until_ms;
	u32 nr_incomplete;
	const struct rio_parcel *blocker; /* the last to hold its window full */
	struct msg *last_ordered;
	struct list_head fetches;
	struct list_head requests;
};

struct route {
	u32 latency_ms;
	u32 frames_per_step;
	u64 cut_until_ms[2]; /* towards each side */
	u64 hijacked_until_ms; /* a stranger answers its connects, and relays them */
};

struct world {
	enum flaw flaw;
	u64 now_ms;
	u64 progress_ms; /* when a message last left an input queue */
	bool calm; /* no more faults, and nothing is slow */
	u32 lend_above;
	u32 slow_one_in;
	u32 ordered_percent;
	u16 last_port;
	u32 nr_routes;
	struct route routes[RIO_PATHS_MAX];
	struct side sides[2]; /* the connector, and the listener */
	struct list_head conns;
	u32 nr_msgs;
};

extern struct world world;
extern struct msg msgs[WORLD_MSGS_MAX];

#define CONNECTOR (&world.sides[0])
#define LISTENER (&world.sides[1])

#define for_each_conn(each, side)                          \
	for (struct conn *each = conn_from(side, 0); each; \
	     each = conn_from(side, each->path + 1))

static inline struct conn *conn_from(const struct side *side, u32 path)
{
	while (path < RIO_PATHS_MAX && !side->conns[path])
		path++;
	return path < RIO_PATHS_MAX ? side->conns[path] : NULL;
}

static inline bool is_ahead(u64 ms)
{
	return ms > world.now_ms;
}

static inline struct rio_path *conn_path(const struct conn *conn)
{
	return &conn->side->paths.path[conn->path];
}

static inline bool conn_is_up(const struct conn *conn)
{
	return conn && conn->state == CONN_OPEN &&
	       conn_path(conn)->state == RIO_PATH_UP;
}

static inline bool route_is_cut(u32 path)
{
	return is_ahead(world.routes[path].cut_until_ms[0]) ||
	       is_ahead(world.routes[path].cut_until_ms[1]);
}

static inline struct msg *job_msg(struct rio_job *job)
{
	return container_of(job, struct msg, job);
}

/* The linker's name for the one that schedule.c stands in for. */
void __real_rio_outbox_evacuate(struct rio_paths *paths, u32 path);

/* conn.c */

void conn_dial(void);
void conn_admit_stranger(u32 path);
/* Moves it on to its next state, if that is due. */
void conn_step(struct conn *conn);
void conn_close(struct conn *conn, bool tells_peer);
/* The devices' part of a step, which no pause stops. */
void conn_carry(struct conn *to);
void conn_free_all(void);

/* tx.c */

/* NULL once the run has had its fill. tx_submit() follows. */
struct msg *tx_new(struct side *side, u32 len, bool ordered);
void tx_submit(struct msg *msg);
void tx_withdraw(struct msg *msg, bool even_if_sent);
void tx_give_back(struct rio_loan *loan);
void tx_settle(struct msg *msg, enum rio_fate fate);
void tx_serve(struct side *side);

/* rx.c */

void rx_serve(struct side *side);
void rx_fail_fetches(struct conn *conn);

/* rules.c */

void rules_offered(struct msg *msg, const struct conn *conn);
void rules_touched(const struct msg *msg, const char *how);
void rules_completed(struct msg *msg);
void rules_routed(struct side *side, const struct msg *msg);
void rules_condemned(const struct conn *conn);
/* Up at both ends, with no fault that could yet close it. */
bool rules_path_is_sound(u32 path);
void rules_after_step(void);
/* What has yet to happen before the run can end, or NULL. */
const char *rules_unfinished(void);
void rules_finished(void);

#endif
