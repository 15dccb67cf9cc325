/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One channel's protocol state: its paths, the messages that it sends over them
 * and the window for those that arrive. Like a flow, it does no I/O and takes no
 * lock. docs/paths.md has the rules.
 *
 * A path is a connection in a numbered place. Its host tells paths.c each step of
 * that connection's life, and calls rio_paths_tick() when that asks for it.
 * Where RIO_FEATURE_PATHS is agreed, it also does this after every event:
 *
 *   closes the connections of rio_paths_take_condemned();
 *   offers its client what rio_inbox_next_early() has;
 *   queues each rio_outbox_next() on its path's flow, behind its envelope;
 *   gives back the loan of each rio_outbox_take_stalled();
 *   sends on every path's flow;
 *   completes each rio_outbox_take_finished().
 *
 * A channel without that feature is plain: it uses this only to find its one
 * connection, and to hold messages until then.
 */
#ifndef PROTO_RIO_PATHS_H
#define PROTO_RIO_PATHS_H

#include "proto/rio/flow.h"
#include "proto/rio/handshake.h"

#define RIO_NO_PATH RIO_PATHS_MAX

/* The pace of rio_paths_tick() while anything is under way, and otherwise. */
#define RIO_TICK_MS 100U
#define RIO_IDLE_TICK_MS 2000U
/* From its connect until a further path is in use. */
#define RIO_JOIN_TIMEOUT_MS 3000U

enum rio_path_state {
	RIO_PATH_DOWN, /* it has no connection */
	RIO_PATH_CONNECTING,
	RIO_PATH_JOINING, /* connected, and not yet vouched for by both */
	RIO_PATH_UP,
	RIO_PATH_LEAVING, /* its connection is being taken down */
};

struct rio_path {
	enum rio_path_state state;
	u8 generation;
	struct rio_flow *flow;
	struct rio_wire_ends ends;
	bool heard; /* the host's to set: a frame has come since the last tick */
	bool vouch_due; /* a listener's, once it has had the connector's */
	bool fenced; /* its input waits for another path to be down */
	u32 failures;
	u64 due_ms; /* to connect, or to have joined */
	u64 heard_ms;
	u64 asked_ms; /* since when it has not answered a probe; or 0 */
	u64 doubted_ms; /* when another was last heard, meanwhile; or 0 */
	u32 doubt_ms; /* for how long others have been */
	u64 bytes; /* in flight */
	u32 unprobed_msgs; /* kept since the last probe */
	u32 unprobed_bytes;
};

enum rio_parcel_state {
	RIO_PARCEL_IDLE, /* the host's */
	RIO_PARCEL_WAITING,
	RIO_PARCEL_POSTED, /* its path's flow has it */
	RIO_PARCEL_KEPT, /* it has left, and the peer has yet to take it */
	RIO_PARCEL_FINISHED,
};

/* An outgoing message. The host embeds it, and fills in the first part. */
struct rio_parcel {
	u32 len;
	u32 reply_len; /* the room that it may lend for a reply */
	const struct rio_flow *home; /* of the loan that it returns, or NULL */
	bool ordered;
	bool unhurried; /* its ack may wait for other traffic */

	enum rio_parcel_state state;
	bool numbered;
	bool moved;
	bool taken;
	u8 path;
	u16 after;
	u32 id;
	u64 kept_ms; /* from the first tick that found it kept; or 0 */
	struct list_head link;
	struct list_head by_id;
	struct rio_wire_envelope envelope;
};

struct rio_outbox {
	u32 next_id;
	u32 last_ordered;
	u32 nr_ordered; /* in @by_id */
	u32 nr_homed; /* waiting, with a loan to return */
	u32 last_path;
	/* Waiting, oldest first. */
	struct list_head moved;
	struct list_head unordered;
	struct list_head ordered;
	struct list_head by_id; /* numbered, and not known to be taken */
	struct list_head finished;
};

/* A message as the client sees it. */
struct rio_letter {
	const void *head;
	u32 head_len;
	u32 len;
	u32 id;
};

/* That of a plain channel, whose messages have no envelope. */
static inline struct rio_letter rio_letter_plain(const struct rio_frame *frame)
{
	return (struct rio_letter){
		.head = frame->head,
		.head_len = frame->head_len,
		.len = rio_frame_msg_len(frame),
	};
}

struct rio_early {
	u32 len; /* 0 if the slot is free */
	u32 id;
	u32 after;
	bool offered;
};

#define RIO_EARLY_ROOM (RIO_EARLY_SLOTS * RIO_EARLY_MAX)

struct rio_inbox {
	u32 base; /* the lowest id that may yet be taken */
	u64 taken[RIO_ID_WINDOW / 64]; /* by id */
	u32 nr_early;
	struct rio_early early[RIO_EARLY_SLOTS];
	void *room; /* the host's to set: RIO_EARLY_ROOM bytes, 8-byte aligned */
};

struct rio_paths {
	u64 id;
	bool founded;
	bool plain;
	bool ending; /* set by the host: no path that leaves now counts as lost */
	u32 nr_routes; /* the paths that a connector keeps up; 0 for a listener */
	u32 nr_tried; /* until it is founded */
	u64 stagger_ms;
	bool dozing; /* the next tick is far off */
	bool hurried; /* the host's to clear: tick within RIO_TICK_MS */
	u32 condemned; /* a bit for each path */
	u8 gone[RIO_PATHS_MAX];
	struct rio_path path[RIO_PATHS_MAX];
	struct rio_outbox outbox;
	struct rio_inbox inbox;
	struct rio_stats stats;
};

/* paths.c. Times are from any clock that starts above 0. */

void rio_paths_init(struct rio_paths *paths, u32 nr_routes);
/* No connect has succeeded, and none is left: begin again with other routes. */
void rio_paths_restart(struct rio_paths *paths, u32 nr_routes);

/* The path that a connector should connect now, or RIO_NO_PATH. */
u32 rio_paths_next_connect(const struct rio_paths *paths, u64 now_ms);
/* It does so, and gets what to offer. Without a @flow it has failed at once. */
struct rio_join rio_paths_connect(struct rio_paths *paths, u32 path,
				  struct rio_flow *flow, u64 now_ms);
/* That connection is established, and its accept had @join. */
enum rio_refusal rio_paths_established(struct rio_paths *paths, u32 path,
				       const struct rio_join *join,
				       const struct rio_wire_ends *ends);
/*
 * A listener's new connection. The first founds the channel under @join->channel,
 * which the host has chosen. False if the place is taken.
 */
bool rio_paths_accept(struct rio_paths *paths, const struct rio_join *join,
		      struct rio_flow *flow, const struct rio_wire_ends *ends,
		      u64 now_ms);

/* A path that the host must close, or RIO_NO_PATH. */
u32 rio_paths_take_condemned(struct rio_paths *paths);
/* Its connection has failed, or is being closed. Returns whether it was up. */
bool rio_paths_leave(struct rio_paths *paths, u32 path);
/* And now it has given all its messages back, and touches no memory. */
void rio_paths_down(struct rio_paths *paths, u32 path, u64 now_ms);
/* No path is left, nor can one come: the channel ends. */
bool rio_paths_exhausted(const struct rio_paths *paths);

/* Returns the time until the next tick. */
u32 rio_paths_tick(struct rio_paths *paths, u64 now_ms);
/* Completes a PROBE or an ECHO, and takes one that the flow has accepted. */
void rio_paths_fill_probe(struct rio_paths *paths, u32 path, void *frame);
void rio_paths_take_probe(struct rio_paths *paths, u32 path, const void *frame);

/* outbox.c */

void rio_outbox_add(struct rio_paths *paths, struct rio_parcel *parcel);
/*
 * A parcel to queue on the flow of its @path, or NULL. It returns its loan only if
 * that flow is the loan's.
 */
struct rio_parcel *rio_outbox_next(struct rio_paths *paths);
/* After that: a reply that must wait without its loan, or NULL. */
struct rio_parcel *rio_outbox_take_stalled(struct rio_paths *paths);

enum rio_fate {
	RIO_FATE_SENT, /* it was copied, or written into its loan */
	RIO_FATE_TAKEN, /* it was lent, and acked or returned */
	RIO_FATE_LOST, /* with its connection */
};

/* The flow has given a posted parcel back. */
void rio_outbox_settle(struct rio_paths *paths, struct rio_parcel *parcel,
		       enum rio_fate fate);
struct rio_parcel *rio_outbox_take_finished(struct rio_paths *paths);
/* Whether it may be given up. Without @even_if_sent, only if it never left. */
bool rio_outbox_may_drop(const struct rio_parcel *parcel, bool even_if_sent);
/* Gives up a parcel that no flow has. */
void rio_outbox_drop(struct rio_paths *paths, struct rio_parcel *parcel);
/* Once the channel is plain, or no flow has any: gives one up, or NULL. */
struct rio_parcel *rio_outbox_reclaim(struct rio_paths *paths);
/* Nothing waits, and the peer has taken all that was sent. */
bool rio_outbox_idle(const struct rio_paths *paths);
/* For how long the peer has left a message untaken. */
u64 rio_outbox_wait_ms(const struct rio_paths *paths, u64 now_ms);

/* inbox.c */

enum rio_admission {
	RIO_ADMIT_OFFER, /* to the client; rio_inbox_done() follows */
	RIO_ADMIT_DROP, /* discard it: it is a duplicate, or has been copied */
	RIO_ADMIT_WAIT, /* leave it queued, while its path is fenced */
};

/* Judges the next input of @path. It may be asked again, after a hold. */
enum rio_refusal rio_inbox_admit(struct rio_paths *paths, u32 path,
				 const struct rio_frame *frame,
				 struct rio_letter *letter,
				 enum rio_admission *admission);
/* One that came early and whose turn it is, until rio_inbox_offered(). */
bool rio_inbox_next_early(const struct rio_paths *paths,
			  struct rio_letter *letter);
void rio_inbox_offered(struct rio_paths *paths, u32 id);
/* The client has all of it, or wants no more. Not if its connection failed. */
void rio_inbox_done(struct rio_paths *paths, u32 id);

static inline void rio_end_set(struct rio_wire_end *end, const void *ip,
			       u32 ip_len, u16 port)
{
	*end = (struct rio_wire_end){ .port = cpu_to_le16(port) };
	memcpy(end->ip, ip, ip_len);
}

#endif
