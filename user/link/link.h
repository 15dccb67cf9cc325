/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A link: one greeted connection to a store, on the caller's loop, for servers
 * and the manager. It connects when there is a call, and closes when idle. It
 * never sends a call twice: when the connection is lost, all calls fail.
 *
 * Callbacks run from the loop, and never inside a function here.
 */
#ifndef USER_LINK_LINK_H
#define USER_LINK_LINK_H

#include "proto/rpc/rpc.h"
#include "user/rio/rio.h"

/* A store that is silent, or does not greet, for this long has failed. */
#define LINK_TIMEOUT_MS 3000U
#define LINK_IDLE_MS 60000U

/* For rio_config.offer: a store has many links, and each is lightly used. */
static inline struct rio_terms link_terms(void)
{
	struct rio_terms terms = RIO_TERMS_DEFAULT;

	terms.depth = 32;
	terms.slots = 16;
	terms.window = 0;
	return terms;
}

struct link;

struct link_config {
	u64 origin; /* of the greeting */
	u8 cluster[RPC_UUID_SIZE];
	u8 meta[RPC_UUID_SIZE];
	u8 store[RPC_UUID_SIZE]; /* the one expected, or zeros for any */
	struct addr addr;
};

/* It and what it points to are the link's from link_call() until @done. */
struct link_call {
	/* The whole request but its data. The link fills in length and xid. */
	struct rpc_hdr *head;
	u32 head_len;
	const void *body; /* within @buf, unless all fits one frame */
	u32 body_len;
	struct rio_buf *buf;
	/* Room for a response of its type; for a read, with the CRCs. */
	struct rpc_response *response;
	void *data; /* and for a read's data */
	/* With 0, @response has been checked, and has the status. */
	void (*done)(struct link_call *call, int error);

	/* private: */
	struct link *link;
	struct list_head node;
	struct rio_msg msg;
	struct rio_fetch fetch;
	bool sent;
	bool sending;
	bool fetching;
	bool over;
	int error;
};

/* NULL without memory. */
struct link *link_create(struct rio_loop *loop,
			 const struct link_config *config);

/*
 * Its calls fail with -ESHUTDOWN, and then it frees itself. That needs the loop
 * to run on, or to be destroyed.
 */
void link_destroy(struct link *link);

/* After a failure, the next connect waits out a backoff of up to 500 ms. */
void link_call(struct link *link, struct link_call *call);

/*
 * Ends @call with -ECANCELED, as soon as its memory is safe. If the store sits
 * on that, the connection is reset. A call that is over, or zeroed, is left be.
 */
void link_cancel(struct link_call *call);

/* For how long every connect has failed, or 0. Silence counts as one. */
u64 link_failing_ms(const struct link *link);

/* Why the last connection failed, with the address; and the greeting's status. */
const char *link_why(const struct link *link);
u32 link_refusal(const struct link *link);

/* From the last greeting that succeeded, or NULL. */
const struct rpc_hello_response *link_greeting(const struct link *link);

#endif
