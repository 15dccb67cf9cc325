/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The simulation of wire version 2: a few nodes, and connections between them
 * over the model link. The ends on one node share its two tables of flow slots.
 *
 * As in a real host, an end sends only once something has woken it, so a wake
 * that the API fails to ask for shows as a lack of progress. Each step returns
 * false if there was nothing to do.
 *
 * Frames are whole, and every byte of a message in them is checked. Lent memory
 * is one word for each range, which names a message and an offset in it.
 */
#ifndef TESTS_MODEL_V2_WORLD_H
#define TESTS_MODEL_V2_WORLD_H

#include "proto/rio/grants.h"
#include "tests/model/link.h"
#include "tests/model/report.h"
#include "tests/unit/property.h"

#define WORLD_NODES 3
#define WORLD_CONNS 4
#define WORLD_MSGS_MAX 1024
#define END_SENDS_MAX 32
#define END_RECVS_MAX (2 * RIO_DEPTH_MAX + 3)

/* Bugs of a host, to show that the link and the checks find them. */
enum flaw {
	FLAW_NONE,
	FLAW_LACKS_A_RECEIVE,
	FLAW_COMPLETES_EARLY, /* ahead of its invalidations */
	FLAW_RETURNS_EARLY, /* a loan, ahead of its READs */
	FLAW_MISPLACES_PARTS,
	FLAW_SERVES_BUSY, /* delivers a message that it has refused */
	FLAW_KEEPS_LOANS, /* of discarded messages */
	FLAW_FORGETS_HEIRS, /* does not wake whoever gets its flow slot */
	NR_FLAWS,
};

/* A READ, a WRITE or an invalidation, for one range of a message. */
struct transfer {
	struct link_wr wr;
	struct msg *msg;
	u32 offset;
};

/* No message is used twice in a run. */
struct msg {
	struct rio_job job;
	u32 id;
	struct rio_request_shape shape;
	bool is_request;

	/* At its sender. */
	struct end *end;
	struct msg *answers; /* the request whose loan it was queued with */
	struct rio_ranges ranges;
	u64 memory[RIO_LOAN_RANGES_MAX];
	struct transfer invalidations[RIO_LOAN_RANGES_MAX];
	u32 nr_pending; /* invalidations or WRITEs */
	bool lent;
	bool cancelled;
	bool completed;
	bool may_be_lost; /* its connection has ended */

	/* At its receiver. */
	struct list_head node; /* among the requests to answer */
	struct rio_loan *loan;
	u32 ack_slot;
	u32 nr_reads;
	bool admitted;
	bool offered;

	/* The receiver's READs, or the sender's WRITEs. */
	struct transfer transfers[RIO_LOAN_RANGES_MAX];
};

struct node {
	struct rio_slots lending;
	struct rio_grants grants;
};

struct recv {
	struct link_wr wr;
	struct rio_input input;
};

/* What rules.c knows of an end, from its frames and its steps. */
struct books {
	u32 nr_lent; /* READ_REQs and loans */
	u32 nr_loans;
	u32 bytes;
	u32 window;
	bool paused;
	u32 contended_loans; /* started in this generation while others waited */
	u32 last_copied; /* the id of the last message to leave without a key */
	u32 nr_held; /* receives that cost a credit, and are not reposted */
	/* The order of arrival in each table's line, or 0. */
	u64 lending_ticket;
	u64 grant_ticket;
	struct msg *borrowed[RIO_SLOTS_MAX];
};

enum end_state {
	END_CLOSED,
	END_CONNECTING, /* the accept is on its way */
	END_UP,
	END_DRAINING,
};

struct end {
	char name[16];
	enum end_state state;
	struct node *node;
	struct end *peer;
	struct rio_terms own;
	struct rio_terms agreed;
	struct rio_flow flow;
	struct rio_claim claim;
	struct rio_grant grant;
	struct link_qp qp;
	struct books books;

	bool awake;
	u64 resume_us; /* its backoff timer, or 0 */
	u32 free_keys;
	u32 nr_incomplete;
	struct list_head free_sends;
	struct list_head consumed; /* receives to repost */
	struct list_head requests; /* to answer */

	u32 nr_recvs;
	struct link_wr sends[END_SENDS_MAX];
	struct recv recvs[END_RECVS_MAX];
};

struct world {
	enum flaw flaw;
	u64 now_us;
	u64 last_ticket;
	u32 nr_connects;
	u32 nr_msgs;
	struct node nodes[WORLD_NODES];
	/* Each connector, followed by its listener. */
	struct end ends[2 * WORLD_CONNS];
	struct msg msgs[WORLD_MSGS_MAX];
};

extern struct world world;

#define PAST_ENDS (world.ends + ARRAY_SIZE(world.ends))

static inline bool end_is_live(const struct end *end)
{
	return end->state == END_CONNECTING || end->state == END_UP;
}

static inline struct msg *job_msg(struct rio_job *job)
{
	return container_of(job, struct msg, job);
}

/* msg.c */

/* NULL once the run has had its fill. */
struct msg *msg_new(struct end *end, u32 head_len, u32 len);
void msg_complete(struct msg *msg);
void msg_write(const struct msg *msg, u32 offset, void *to, u32 len);
bool msg_matches(const struct msg *msg, u32 offset, const void *at, u32 len);
struct msg *msg_of_head(const struct end *end, const void *head);

/* The word that stands for @msg's bytes from @offset on. It is never 0. */
static inline u64 msg_word(const struct msg *msg, u32 offset)
{
	return (u64)msg->id << 32 | offset;
}

/* tx.c */

bool tx_submit(struct end *end, const struct rio_request_shape *shape,
	       bool is_request);
/* With a @len of 0, it gives the request's loan back and sends no reply. */
bool tx_answer(struct end *end, struct msg *request, u32 head_len, u32 len);
bool tx_cancel(struct msg *msg);
bool tx_send(struct end *end);
bool tx_poll(struct end *end);
/* The peer has returned @msg's memory: invalidate the keys that it has not. */
void tx_take_back(struct end *end, struct msg *msg);
/* Complete or requeue @msg, if neither the flow nor the device has it. */
void tx_settle(struct msg *msg);

/* rx.c */

enum verdict {
	VERDICT_RECEIVE,
	VERDICT_DISCARD,
	VERDICT_HOLD,
};

bool rx_poll(struct end *end);
bool rx_offer(struct end *end, enum verdict verdict);
bool rx_repost(struct end *end);
bool rx_throttle(struct end *end, bool throttled);
void rx_read_done(struct end *end, struct transfer *read);

/* conn.c */

/* Both ends are closed, and have their node and their own terms. */
void conn_connect(struct end *connector, struct end *listener);
bool conn_take_accept(struct end *end);
bool conn_abort(struct end *end);
bool conn_close(struct end *end);

/* sharing.c */

void sharing_settle_lender(struct end *end);
void sharing_settle_borrower(struct end *end);
bool sharing_admit(struct end *end, struct rio_input *in);
void sharing_leave(struct end *end);
/* These two let the time pass that they need. */
bool sharing_resume(struct end *end);
bool sharing_review(struct node *node);

/* rules.c. A return's SEND carries, as @returned, the id of its message. */

void rules_emitted(struct end *end, const struct rio_tx *tx,
		   const struct link_wr *send);
void rules_received(struct end *end, const struct rio_input *in, u32 returned);
void rules_admitted(struct end *end, struct msg *msg);
/* After each call on a table. */
void rules_check_lines(const struct node *node);
/* No step is left but the clients' and the timers'. */
void rules_at_rest(struct end *end);
/* Nor any of those. */
void rules_finished(void);

static inline struct msg **borrowed_msg(struct end *end,
					const struct rio_loan *loan)
{
	return &end->books.borrowed[loan - end->flow.borrower.loans];
}

#endif
