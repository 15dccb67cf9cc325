/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Loans: the part of a flow by which a requester lends its memory until the
 * reply. The responder reads the request's body from it, and writes the reply's
 * body into it. Every loan is returned exactly once, in any order.
 */
#ifndef PROTO_RIO_LOAN_H
#define PROTO_RIO_LOAN_H

#include "proto/rio/flow.h"
#include "proto/rio/slots.h"

#define RIO_BACKOFF_LEAST_US 40U
#define RIO_BACKOFF_FIRST_MAX_US 120U

/* The lender */

/* A request, and the most that its reply can have. */
struct rio_request_shape {
	u32 head_len;
	u32 len;
	u32 reply_head_len;
	u32 reply_body_len; /* the host can lend room for it; or 0 */
};

/* Queue a request: as a loan if it or its reply is long, and loans are agreed. */
void rio_flow_queue_request(struct rio_flow *flow, struct rio_job *job,
			    const struct rio_request_shape *shape);

/* Queue a job that came back busy, once its keys are invalid, in its old turn. */
void rio_flow_requeue(struct rio_flow *flow, struct rio_job *job);

/* While @flow->lender.paused: when to call rio_flow_resume(). */
u32 rio_flow_pause_us(const struct rio_flow *flow, u32 random);
void rio_flow_resume(struct rio_flow *flow);

/*
 * Before it sends, a host sets @flow->lender.contended from its table. If
 * rio_flow_slot_due(), it calls rio_flow_settle_slot() with the table locked.
 * A slot is kept while nobody waits, so a busy connection leaves the table be.
 */
bool rio_flow_slot_due(const struct rio_flow *flow);

/*
 * Returns a claim of another connection that has got our slot, or NULL. The host
 * lets that one send; and every holder, if the table has become contended.
 */
struct rio_claim *rio_flow_settle_slot(struct rio_flow *flow,
				       struct rio_slots *table,
				       struct rio_claim *claim);

/* The borrower. Each call ends the host's use of @loan, after its READs. */

/* The reply has @len bytes. Those behind @head_len go to the sinks if they fit. */
void rio_flow_queue_reply(struct rio_flow *flow, struct rio_job *job,
			  u32 head_len, u32 len, struct rio_loan *loan);
void rio_flow_give_back(struct rio_flow *flow, struct rio_loan *loan);
/* Needs RIO_FEATURE_GRANTS. The peer sends the message again, later. */
void rio_flow_refuse(struct rio_flow *flow, struct rio_loan *loan, u32 wait_us);

/* Its host writes its body into the loan, ahead of its frame. */
static inline bool rio_job_pushes(const struct rio_job *job)
{
	return job->type == RIO_REPLY && job->remote_len;
}

/* For flow_rx.c and flow_tx.c. */
enum rio_refusal rio_flow_take_loan(struct rio_flow *flow,
				    struct rio_input *in);
enum rio_refusal rio_flow_take_return(struct rio_flow *flow,
				      struct rio_input *in,
				      const u32 *invalidated);
void rio_flow_take_window(struct rio_flow *flow, u32 window);
bool rio_flow_may_lend(const struct rio_flow *flow, const struct rio_job *job);
void rio_flow_emit_loan(struct rio_flow *flow, const struct rio_tx *tx,
			struct rio_frame *frame);
void rio_flow_emit_return(struct rio_flow *flow, struct rio_loan *loan,
			  struct rio_frame *frame);

#endif
