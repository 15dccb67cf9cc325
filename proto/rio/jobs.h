/* SPDX-License-Identifier: GPL-2.0 */
/* The queues of jobs, as the files of the flow share them. */
#ifndef PROTO_RIO_JOBS_H
#define PROTO_RIO_JOBS_H

#include "proto/rio/flow.h"

static inline struct rio_job *rio_first_job(const struct list_head *queue)
{
	if (list_empty(queue))
		return NULL;
	return list_entry(queue->next, struct rio_job, link);
}

static inline void rio_job_move(struct rio_job *job, enum rio_job_state state,
				struct list_head *queue)
{
	job->state = state;
	list_move_tail(&job->link, queue);
}

static inline void rio_job_release(struct rio_job *job)
{
	list_del_init(&job->link);
	job->state = RIO_JOB_IDLE;
}

static inline void rio_job_queue(struct rio_flow *flow, struct rio_job *job,
				 enum rio_frame_type type, u32 len,
				 u32 remote_len)
{
	*job = (struct rio_job){
		.state = RIO_JOB_QUEUED,
		.type = type,
		.turn = ++flow->last_turn,
		.len = len,
		.remote_len = remote_len,
		.invalidated = -1,
	};
	if (type == RIO_LOAN)
		list_add_tail(&job->link, &flow->loans);
	else if (type == RIO_READ_REQ)
		list_add_tail(&job->link, &flow->large);
	else
		list_add_tail(&job->link, &flow->small);
}

static inline bool rio_flow_spares_copy(const struct rio_flow *flow,
					u32 body_len)
{
	return flow->lend_above && body_len > flow->lend_above;
}

/* The peer has used up its slots, with READ_REQs and loans together. */
static inline bool rio_flow_peer_is_full(const struct rio_flow *flow)
{
	return flow->borrower.nr_loans >= flow->acks.count[RIO_ACK_FREE];
}

#endif
