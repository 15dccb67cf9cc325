// SPDX-License-Identifier: GPL-2.0
/*
 * Sending. rio_send() only queues; rio_tx_post() turns all that an iteration
 * produced into one chain, and so one doorbell. A message in a frame is a copy,
 * and done once it is posted. A large one is done when its keys are revoked, or,
 * if it is written into a loan, when the SEND behind those WRITEs has completed.
 */
#include "user/rio/conn.h"

/* One SEND in this many is signaled, to take the frames before it back. */
#define RIO_SIGNAL_INTERVAL (RIO_TX_FRAMES / 2)

static bool rio_msg_body_in_buf(const struct rio_msg *msg)
{
	const struct rio_buf *buf = msg->buf;

	return buf && buf->data && msg->body >= buf->data &&
	       msg->body + msg->body_len <= buf->data + buf->len;
}

static int rio_msg_check(const struct rio_msg *msg)
{
	u32 from_anywhere = msg->answers ? RIO_INLINE_MAX : RIO_IMMEDIATE_MAX;
	u64 len = (u64)msg->head_len + msg->body_len;
	__le32 claimed;

	if (msg->head_len < RIO_MSG_HDR_SIZE || msg->head_len > RIO_INLINE_MAX)
		return -EINVAL;
	if (len > RIO_MSG_MAX ||
	    (msg->sink &&
	     (u64)msg->reply_head_len + msg->sink->len > RIO_MSG_MAX))
		return -EMSGSIZE;
	memcpy(&claimed, msg->head, sizeof(claimed));
	if (le32_to_cpu(claimed) != len ||
	    (len > from_anywhere && !rio_msg_body_in_buf(msg)) ||
	    (msg->request && msg->sink && !msg->sink->data))
		return -EINVAL;
	return 0;
}

static void rio_msg_queue(struct rio_flow *flow, struct rio_msg *msg)
{
	struct rio_request_shape shape = {
		.head_len = msg->head_len,
		.len = msg->head_len + msg->body_len,
	};

	if (msg->answers) {
		rio_flow_queue_reply(flow, &msg->job, shape.head_len, shape.len,
				     msg->answers);
	} else if (msg->request) {
		shape.reply_head_len = msg->reply_head_len;
		shape.reply_body_len = msg->sink ? msg->sink->len : 0;
		rio_flow_queue_request(flow, &msg->job, &shape);
	} else {
		rio_flow_queue(flow, &msg->job, shape.head_len, shape.len);
	}
}

int rio_send(struct rio_conn *conn, struct rio_msg *msg)
{
	struct rio_flow *flow = &conn->flow;
	int ret = rio_msg_check(msg);

	if (ret)
		return ret;
	if (rio_conn_closing(conn))
		return -ENOTCONN;
	if (conn->barred &&
	    (msg->request || msg->head_len + msg->body_len > RIO_IMMEDIATE_MAX))
		return -EPERM;

	if (!rio_flow_has_queued(flow))
		conn->last_msg_sent_ms = rio_now_ms();
	msg->own_mr = NULL;
	rio_msg_queue(flow, msg);
	if (!flow->credits.ours ||
	    (rio_type_lends(msg->job.type) && !flow->large_slots))
		rio_conn_count(conn, RIO_STAT_SENDS_QUEUED);
	rio_conn_mark_dirty(conn);
	return 0;
}

void rio_give_back(struct rio_conn *conn, struct rio_loan *loan)
{
	if (rio_conn_closing(conn))
		return;
	rio_flow_give_back(&conn->flow, loan);
	rio_conn_mark_dirty(conn);
}

int rio_cancel(struct rio_conn *conn, struct rio_msg *msg)
{
	/* Others may have waited behind it, or its loan has to go back. */
	if (!rio_conn_closing(conn))
		rio_conn_mark_dirty(conn);
	return rio_flow_cancel(&conn->flow, &msg->job);
}

/* A head lies wholly in its message's first piece. */
static void rio_tx_copy(const struct rio_piece *piece, u8 *frame)
{
	const struct rio_msg *msg = rio_job_msg(piece->job);
	u32 head_len = piece->offset ? 0 : msg->head_len;
	u8 *to = frame + piece->at;

	memcpy(to, msg->head, head_len);
	if (piece->len > head_len)
		memcpy(to + head_len,
		       msg->body + (piece->offset + head_len - msg->head_len),
		       piece->len - head_len);
}

static struct ibv_mr *rio_tx_body_mr(struct rio_conn *conn, struct rio_msg *msg)
{
	if (fault_fires(FAULT_FAIL_REG))
		return NULL;
	if (rio_conn_has_windows(conn))
		return rio_device_slab_mr(conn->device, msg->buf->slab);
	msg->own_mr = ibv_reg_mr(conn->pd, (void *)msg->body, msg->body_len, 0);
	return msg->own_mr;
}

/* The flow has checked that the sinks hold the body. */
static bool rio_tx_chain_writes(struct rio_conn *conn, struct rio_msg *msg,
				const struct rio_ranges *ranges)
{
	const struct rio_remote *sink = &ranges->range[ranges->nr_sources];
	struct ibv_mr *mr = rio_tx_body_mr(conn, msg);

	if (!mr) {
		rio_conn_fail_to(conn, "register a buffer");
		return false;
	}
	for (u32 done = 0, len; done < msg->body_len; done += len, sink++) {
		struct rio_send_wr *new;

		len = min_t(u32, sink->len, msg->body_len - done);
		new = rio_chain_add_transfer(conn, IBV_WR_RDMA_WRITE,
					     rio_wr_id(RIO_WR_WRITE, 0), mr,
					     msg->body + done, len);
		new->wr.wr.rdma.remote_addr = sink->addr;
		new->wr.wr.rdma.rkey = sink->rkey;
	}
	msg->last_frame = conn->frames_sent + 1;
	return true;
}

static bool rio_tx_fill(struct rio_conn *conn, struct rio_tx *tx, u8 *frame)
{
	struct rio_msg *msg = rio_job_msg(tx->job);
	struct rio_piece piece = {};

	conn->last_msg_sent_ms = rio_now_ms();
	msg->lent_ms = conn->last_msg_sent_ms;
	if (rio_type_lends(tx->type) && !rio_keys_lend(conn, tx))
		return false;
	if (rio_job_pushes(tx->job) &&
	    !rio_tx_chain_writes(conn, msg, &tx->loan->ranges))
		return false;
	while (rio_tx_next_piece(&conn->flow, tx, &piece))
		rio_tx_copy(&piece, frame);
	return true;
}

static void rio_tx_chain_send(struct rio_conn *conn, const struct rio_tx *tx,
			      u8 *frame, u32 size)
{
	struct ibv_send_wr *wr;

	wr = &rio_chain_add_transfer(conn, IBV_WR_SEND,
				     rio_wr_id(RIO_WR_SEND,
					       ++conn->frames_sent),
				     conn->frames_mr, frame, size)
		      ->wr;
	if (tx->loan && tx->loan->invalidate) {
		wr->opcode = IBV_WR_SEND_WITH_INV;
		wr->invalidate_rkey = tx->loan->ranges.range[0].rkey;
		/* siw's library takes the key from here. */
		wr->wr.rdma.rkey = wr->invalidate_rkey;
	}
	/* siw refuses an inline SEND that invalidates. */
	if (size <= conn->max_inline &&
	    (wr->opcode == IBV_WR_SEND || !conn->device->iwarp))
		wr->send_flags |= IBV_SEND_INLINE;
	if (conn->frames_sent % RIO_SIGNAL_INTERVAL == 0 ||
	    (tx->job && rio_job_pushes(tx->job)))
		wr->send_flags |= IBV_SEND_SIGNALED;
}

/* Plays a broken peer. The WRITEs into @loan are chained already. */
static void rio_tx_fault_return(struct rio_conn *conn, struct rio_loan *loan)
{
	if (fault_fires(FAULT_STALE_REPLY))
		loan->tag.generation--;
	if (!fault_fires(FAULT_WRONG_KEY))
		return;
	for (u32 i = 0; i < conn->flow.terms.slots; i++) {
		const struct rio_loan *other = &conn->flow.borrower.loans[i];

		if (other != loan && list_empty(&other->link))
			loan->ranges.range[0].rkey =
				other->ranges.range[0].rkey;
	}
}

static void rio_tx_chain_frames(struct rio_conn *conn)
{
	struct rio_tx tx;

	rio_sharing_settle_lender(conn);
	while (conn->frames_sent - conn->frames_done < RIO_TX_FRAMES &&
	       rio_flow_next_tx(&conn->flow, conn->nr_free_keys, &tx)) {
		u8 *frame = conn->frames + conn->frames_sent % RIO_TX_FRAMES *
						   conn->room.frame_size;

		if (tx.job && !rio_tx_fill(conn, &tx, frame))
			return;
		if (tx.loan)
			rio_tx_fault_return(conn, tx.loan);
		rio_tx_chain_send(conn, &tx, frame,
				  rio_flow_emit(&conn->flow, &tx, frame));
	}
	rio_sharing_settle_borrower(conn);
}

static void rio_tx_post_chain(struct rio_conn *conn)
{
	struct ibv_send_wr *bad;
	int ret = -1;

	if (!fault_fires(FAULT_FAIL_POST))
		ret = ibv_post_send(conn->id->qp, &conn->chain[0].wr, &bad);
	conn->flow.stats.count[RIO_STAT_WORK_REQUESTS] += conn->chain_len;
	if (!ret)
		return;
	/* Most providers return the error; siw sets errno. */
	if (ret != -1)
		errno = ret;
	rio_conn_fail_to(conn, "post work requests");
}

void rio_tx_post(struct rio_conn *conn)
{
	struct rio_job *job;

	if (conn->state != RIO_CONN_ESTABLISHED)
		return;
	conn->chain_len = 0;

	rio_rx_repost(conn);
	/* Completions come in order, so the slow READs go last. */
	rio_keys_chain_invalidations(conn);
	if (!conn->speaks_second || conn->heard_ms)
		rio_tx_chain_frames(conn);
	rio_fetch_chain_reads(conn);
	if (conn->chain_len && !rio_conn_closing(conn))
		rio_tx_post_chain(conn);

	while ((job = rio_flow_take_copied(&conn->flow))) {
		if (rio_job_pushes(job))
			list_add_tail(&job->link, &conn->pushing);
		else
			rio_job_msg(job)->done(rio_job_msg(job), conn->error);
	}
	/* Only now, so that a message that leaves at once costs no timer. */
	rio_watchdog_start(conn);
}

static struct rio_msg *rio_tx_oldest_push(struct rio_conn *conn)
{
	return list_first_entry_or_null(&conn->pushing, struct rio_msg,
					job.link);
}

static void rio_tx_end_push(struct rio_msg *msg, int error)
{
	list_del_init(&msg->job.link);
	if (msg->own_mr)
		ibv_dereg_mr(msg->own_mr);
	msg->done(msg, error);
}

void rio_tx_sends_done(struct rio_conn *conn, u32 frames)
{
	struct rio_msg *msg;

	conn->frames_done = frames;
	while ((msg = rio_tx_oldest_push(conn)) &&
	       (s32)(frames - msg->last_frame) >= 0)
		rio_tx_end_push(msg, 0);
}

void rio_tx_fail_msgs(struct rio_conn *conn)
{
	struct rio_msg *msg;
	struct rio_job *job;

	while ((msg = rio_tx_oldest_push(conn)))
		rio_tx_end_push(msg, conn->error);
	while ((job = rio_flow_reclaim(&conn->flow)))
		rio_job_msg(job)->done(rio_job_msg(job), conn->error);
}
