/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The inside of a channel: today one connection, over one verbs link.
 *
 * Callbacks come from the link's completion handlers and from chan->work only,
 * always outside chan->lock. Teardown runs in chan->work and destroys the link
 * first, so nothing is called after ->closed.
 */
#ifndef RIO_CHAN_H
#define RIO_CHAN_H

#include <linux/completion.h>
#include <linux/hrtimer.h>
#include <linux/spinlock.h>
#include <linux/wait.h>
#include <linux/workqueue.h>
#include <rio/rio.h>

#include "proto/rio/loan.h"
#include "rdma_core/rcore.h"

enum rio_chan_state {
	RIO_CHAN_CONNECTING,
	RIO_CHAN_OPEN,
	RIO_CHAN_CLOSING,
	RIO_CHAN_CLOSED,
};

/* A large message on its way in. There is one per ack and per loan. */
struct rio_pull {
	struct rcore_transfer cursor;
	struct list_head node; /* in chan->pulls, until all READs are staged */
	struct rio_msg *msg;
	struct rio_loan *returns; /* at its end, as the client will not */
	u32 len; /* the cursor's, before any READ is staged */
	u64 mark; /* in chan->failed_pulls: the one behind its last READ */
};

struct rio_chan {
	spinlock_t lock; /* bottom halves off; all down to the next comment */
	enum rio_chan_state state;
	struct rcore_link *link;
	struct rio_input *inputs; /* one per receive buffer */
	struct rio_pull *slots; /* by slot of the ack ring, then by loan */
	u32 nr_slots;
	struct list_head pulls;
	struct list_head failed_pulls; /* the READs that they have must end */
	struct list_head unmappable; /* large sends that wait for a copy */
	struct list_head acked; /* large sends whose windows are closing */
	struct list_head pushed; /* replies whose WRITEs have not completed */
	struct rcore_transfer push; /* of the next reply, if it has a cookie */
	u32 input_fences; /* those in @acked that input waits for */
	struct rio_device *device; /* if it may lend */
	bool gathering; /* patient messages wait for the end of a SEND */
	bool delivering; /* somebody is in ->incoming */
	bool resumed; /* unthrottled during that call */
	u64 heard_at;
	u64 marks_wanted;
	u64 marks_posted;
	u64 marks_done;
	wait_queue_head_t flush_wait;
	struct rio_flow flow;

	/* Set once, from any context; nothing is posted after it. */
	spinlock_t abort_lock; /* interrupts off */
	int err;
	const char *why;

	struct rio_claim claim; /* under the lock of @device */
	struct hrtimer pause;
	bool connector;
	bool established;
	struct rio_chan_attr attr;
	struct sockaddr_storage peer;
	struct work_struct work;
	struct delayed_work watchdog;
	bool started; /* the link is the worker's to destroy */
	struct completion closed;
};

extern struct workqueue_struct *rio_wq;
extern atomic_t rio_live_objects;

static inline bool rio_chan_aborted(const struct rio_chan *chan)
{
	return READ_ONCE(chan->err);
}

static inline bool rio_chan_usable(const struct rio_chan *chan)
{
	return chan->state == RIO_CHAN_OPEN && !rio_chan_aborted(chan);
}

static inline struct rio_msg *rio_job_msg(struct rio_job *job)
{
	return container_of(job, struct rio_msg, job);
}

static inline void rio_transfer_aim(struct rcore_transfer *transfer,
				    const struct rio_remote *ranges, u32 nr)
{
	static_assert(RIO_LOAN_RANGES_MAX <= RCORE_RANGES_MAX);

	for (u32 i = 0; i < nr; i++)
		transfer->ranges[i] = (struct rcore_range){
			.addr = ranges[i].addr,
			.rkey = ranges[i].rkey,
			.len = ranges[i].len,
		};
}

/* chan.c */
/* Fills in the defaults. False if the terms cannot be offered. */
bool rio_chan_own_terms(struct rio_terms *terms);
/* For a channel whose terms will be within @room. */
struct rio_chan *rio_chan_alloc(const struct sockaddr *peer,
				const struct rio_terms *room, u32 nr_recvs,
				u32 max_body);
void rio_chan_set_attr(struct rio_chan *chan, const struct rio_chan_attr *attr);
void rio_chan_start(struct rio_chan *chan);
void rio_chan_free_unstarted(struct rio_chan *chan);
/* Deliver, post, drop the lock, then complete @done and what joined it. */
void rio_chan_run_unlock(struct rio_chan *chan, struct list_head *done)
	__releases(&chan->lock);

/* rx.c; the first is the link's callback, the others need the lock. */
void rio_rx_frame(void *owner, u32 index, const void *data, u32 len,
		  const u32 *invalidated);
void rio_rx_deliver(struct rio_chan *chan, struct list_head *done);
void rio_rx_stage_pulls(struct rio_chan *chan);
void rio_rx_pulled(struct rio_chan *chan, struct rio_pull *pull,
		   struct list_head *done);
void rio_rx_marked(struct rio_chan *chan, struct list_head *done);
int rio_rx_cancel(struct rio_chan *chan, struct rio_msg *msg);

/* mark.c; both need the lock, and the caller posts. */
/* All that is staged so far has completed once marks_done reaches the result. */
u64 rio_mark_request(struct rio_chan *chan);
void rio_mark_stage(struct rio_chan *chan);

/* tx.c; all need the lock. */
void rio_tx_queue(struct rio_chan *chan, struct rio_msg *msg);
void rio_tx_post(struct rio_chan *chan);
void rio_tx_drain(struct rio_chan *chan, struct list_head *done);

/* lend.c; all but the first need the lock. */
void rio_lend_init(struct rio_chan *chan);
/* Opens the windows of a READ_REQ or LOAN, or takes its job off the queue. */
bool rio_lend(struct rio_chan *chan, struct rio_tx *tx);
/* @input has acked or returned it. */
void rio_lend_end(struct rio_chan *chan, const struct rio_input *input,
		  struct list_head *done);
void rio_lend_window_closed(struct rio_chan *chan, struct rio_msg *msg,
			    struct list_head *done);
/* Its job is idle: it waits for its windows, or goes on. */
void rio_lend_settle(struct rio_chan *chan, struct rio_msg *msg,
		     struct list_head *done);

/* push.c; with the lock. True once all WRITEs of the REPLY in @tx are staged. */
bool rio_push_stage(struct rio_chan *chan, const struct rio_tx *tx);

/* device.c; the first two may sleep, and the last needs the lock. */
int rio_device_join(struct rio_chan *chan);
void rio_device_leave(struct rio_chan *chan);
void rio_device_settle_slot(struct rio_chan *chan);

/* bounce.c */
void rio_bounce_unmappable(struct rio_chan *chan, struct list_head *done);
const struct rio_buf *rio_bounce_buf(const struct rio_bounce *bounce);
u32 rio_bounce_page_size(const struct rio_bounce *bounce);
void rio_bounce_free(struct rio_bounce *bounce);

/* msg.c. The copies advance @buf; a message may be on a list when it ends. */
void rio_buf_read(struct rio_buf *buf, void *to, u32 len);
void rio_buf_write(struct rio_buf *buf, const void *from, u32 len);
void rio_msg_init_private(struct rio_msg *msg);
void rio_msg_end(struct rio_msg *msg, int err, struct list_head *done);
void rio_msg_complete_all(struct list_head *done);

static inline u32 rio_msg_len(const struct rio_msg *msg)
{
	return msg->head_len + msg->body.iter.bi_size;
}

#endif
