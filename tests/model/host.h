/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The model host: what rio/ and user/rio/ are to a rio_flow, with their pools.
 * Its work is cut into the smallest steps that flow.h allows, so any order of
 * them is one that a real host may take. Each step returns false if there was
 * nothing to do.
 */
#ifndef TESTS_MODEL_HOST_H
#define TESTS_MODEL_HOST_H

#include "tests/model/check.h"
#include "tests/model/link.h"

#define HOST_MSGS_MAX (3 * RIO_DEPTH_MAX)
#define HOST_RECVS_MAX (3 * RIO_DEPTH_MAX)
#define HOST_SENDS_MAX 32

/* Bugs of a host, to show that the link and the checks find them. */
enum host_flaw {
	HOST_SOUND,
	HOST_REUSES_EARLY, /* changes a body once its READ_REQ is posted */
	HOST_LACKS_A_RECEIVE,
	HOST_LOSES_READS, /* ignores their completions */
	HOST_NR_FLAWS,
};

struct host_config {
	u32 send_buffers; /* up to HOST_SENDS_MAX */
	u32 keys; /* up to LINK_KEYS_MAX */
	u32 read_slots;
	u32 allocations; /* buffers for large messages that arrive */
	bool holds_without_memory; /* or else it discards */
	bool strict_acks;
	/* Like the deployed peer: acks newest first, and invalidates no key. */
	bool deployed;
	u64 xids_used; /* to start where a long life would lead */
	enum host_flaw flaw;
};

enum host_verdict {
	HOST_RECEIVE,
	HOST_DISCARD,
	HOST_HOLD,
};

/* Its job and body are used again for the next one, as they were left. */
struct host_msg {
	struct rio_job job;
	struct list_head node; /* while it is the client's */
	struct host_end *end; /* while it is not */
	struct link_wr invalidate;
	u32 id;
	u32 len;
	u32 head_len;
	bool large;
	u64 body;
};

/* A client of the transport. It outlives its connections. */
struct host {
	struct host_end *current;
	struct list_head free;
	struct list_head failed; /* with their connection */
	u32 nr_msgs;
	struct host_msg msgs[HOST_MSGS_MAX];
};

struct host_recv {
	struct link_wr wr;
	struct rio_input input;
};

/* The READ of the message in one slot of the ack ring. */
struct host_pull {
	struct link_wr wr;
	bool busy;
	u32 id;
	u64 xid;
};

enum host_state {
	HOST_CLOSED,
	HOST_UP,
	HOST_DRAINING,
};

/* One end of one connection. */
struct host_end {
	char name[16];
	struct host *host;
	struct host_config config;
	enum host_state state;
	struct rio_flow flow;
	struct link_qp qp;
	struct check_books books;

	struct list_head free_sends;
	struct list_head consumed; /* receives to repost */
	struct list_head pulls_to_post;
	u32 free_keys;
	u32 free_read_slots;
	u32 free_allocations;
	bool waits_for_memory;

	/* The deployed peer's acks to send, the newest last. */
	u32 nr_finished;
	u64 finished[RIO_DEPTH_MAX];

	struct link_wr sends[HOST_SENDS_MAX];
	struct host_recv recvs[HOST_RECVS_MAX];
	struct host_pull pulls[RIO_DEPTH_MAX];
};

void host_init(struct host *host);

/* @end has its name and config. Its flow is as its last connection left it. */
void host_open(struct host_end *end, struct host_end *peer, struct host *host,
	       u32 depth);

/*
 * The client's steps. A message with a @head_len travels as READ_REQ with that
 * much inline, even if it is short: other peers may choose so.
 */
struct host_msg *host_submit(struct host *host, u32 len, u32 head_len);
struct host_msg *host_retry(struct host *host);
bool host_cancel(struct host *host, struct host_msg *msg);
bool host_throttle(struct host_end *end, bool throttled);
bool host_offer(struct host_end *end, enum host_verdict verdict);

/* The transport's steps. */
bool host_send(struct host_end *end, bool registration_fails);
bool host_poll_recv(struct host_end *end);
bool host_poll_send(struct host_end *end);
bool host_repost(struct host_end *end);
bool host_post_read(struct host_end *end);

/* The way down: stop posting, and once drained give every job back. */
bool host_abort(struct host_end *end);
bool host_close(struct host_end *end);

/* For a live connection on which no step is left. */
void host_check_at_rest(const struct host_end *end);

#endif
