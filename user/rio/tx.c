// SPDX-License-Identifier: GPL-2.0
/*
 * Sending. rio_send() only queues; rio_tx_post() turns all that an iteration
 * produced into one chain, and so one doorbell. A message in a frame is a copy,
 * and done once it is posted. A large one is done when its keys are revoked, or,
 * if it is written into a loan, when the SEND behind those WRITEs has completed.
 */
#include "user/rio/conn.h"
#include "user/rio/local.h"

/* One SEND in this many is signaled, to take the frames before it back. */
#define RIO_SIGNAL_INTERVAL (RIO_TX_FRAMES / 2)

/* From this size on, a reply that has been copied does not wait for the next. */
#define RIO_LOCAL_SHOWN_AT_ONCE (64U << 10)

static u32 rio_tx_envelope_len(const struct rio_conn *conn)
{
	return conn->chan->numbered ? RIO_ENVELOPE_SIZE : 0;
}

/* The reply to a moved request's first copy may be on its way, so none is lent. */
static void rio_tx_queue_job(struct rio_conn *conn, struct rio_msg *msg)
{
	u32 envelope_len = rio_tx_envelope_len(conn);
	struct rio_request_shape shape = {
		.head_len = envelope_len + msg->head_len,
		.len = envelope_len + msg->head_len + msg->body_len,
	};
	struct rio_loan *loan = msg->loan;
	struct rio_flow *flow = &conn->flow;

	if (loan)
		rio_send_end_loan(loan, loan->flow == flow);
	msg->loan = NULL;
	if (loan && loan->flow == flow) {
		rio_flow_queue_reply(flow, &msg->job, shape.head_len, shape.len,
				     loan);
	} else if (msg->request && !msg->answers) {
		shape.reply_head_len = envelope_len + msg->reply_head_len;
		if (msg->sink && !msg->parcel.moved)
			shape.reply_body_len = msg->sink->len;
		rio_flow_queue_request(flow, &msg->job, &shape);
	} else {
		rio_flow_queue(flow, &msg->job, shape.head_len, shape.len);
	}
}

void rio_tx_queue(struct rio_conn *conn, struct rio_msg *msg)
{
	struct rio_flow *flow = &conn->flow;

	if (!rio_flow_has_queued(flow))
		conn->last_msg_sent_ms = rio_now_ms();
	msg->own_mr = NULL;
	msg->path = conn->path;
	rio_tx_queue_job(conn, msg);
	if (!flow->credits.ours ||
	    (rio_type_lends(msg->job.type) && !flow->large_slots))
		rio_conn_count(conn, RIO_STAT_SENDS_QUEUED);
	rio_conn_mark_dirty(conn);
}

/* The envelope and the head lie wholly in their message's first piece. */
static void rio_tx_copy(const struct rio_piece *piece, u32 envelope_len,
			u8 *frame)
{
	const struct rio_msg *msg = rio_job_msg(piece->job);
	u32 head_len = envelope_len + msg->head_len;
	u32 offset = piece->offset, len = piece->len;
	u8 *to = frame + piece->at;

	if (!offset) {
		to = mempcpy(to, &msg->parcel.envelope, envelope_len);
		to = mempcpy(to, msg->head, msg->head_len);
		offset = head_len;
		len -= head_len;
	}
	if (len)
		memcpy(to, msg->body + (offset - head_len), len);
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
	struct ibv_mr *mr;

	msg->last_frame = conn->frames_sent + 1;
	if (conn->local)
		return rio_local_write(conn, sink, msg->body, msg->body_len);
	mr = rio_tx_body_mr(conn, msg);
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
		rio_tx_copy(&piece, rio_tx_envelope_len(conn), frame);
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

/* The buffer for the next frame, or NULL. */
static u8 *rio_tx_frame(struct rio_conn *conn)
{
	if (conn->local)
		return rio_local_reserve(conn->local, conn->room.frame_size);
	if (conn->frames_sent - conn->frames_done == RIO_TX_FRAMES)
		return NULL;
	return conn->frames +
	       conn->frames_sent % RIO_TX_FRAMES * conn->room.frame_size;
}

static void rio_tx_commit_local(struct rio_conn *conn, const struct rio_tx *tx,
				u32 size)
{
	conn->frames_sent++;
	rio_ring_commit(&conn->local->rings, RIO_RECORD_FRAME, size);
	if (tx->job && tx->job->remote_len >= RIO_LOCAL_SHOWN_AT_ONCE)
		rio_local_publish(conn->local);
}

static void rio_tx_chain_frames(struct rio_conn *conn)
{
	struct rio_tx tx;
	u8 *frame;

	rio_sharing_settle_lender(conn);
	while (rio_flow_next_tx(&conn->flow, conn->nr_free_keys, &tx) &&
	       (frame = rio_tx_frame(conn))) {
		u32 size;

		if (tx.job && !rio_tx_fill(conn, &tx, frame))
			return;
		if (tx.loan)
			rio_tx_fault_return(conn, tx.loan);
		if (rio_type_probes(tx.type))
			rio_paths_fill_probe(&conn->chan->paths, conn->path,
					     frame);
		size = rio_flow_emit(&conn->flow, &tx, frame);
		if (conn->local)
			rio_tx_commit_local(conn, &tx, size);
		else
			rio_tx_chain_send(conn, &tx, frame, size);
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

	if (conn->state != RIO_ESTABLISHED)
		return;
	conn->chain_len = 0;

	if (!conn->local)
		rio_rx_repost(conn);
	/* Completions come in order, so the slow READs go last. */
	rio_keys_chain_invalidations(conn);
	if (!conn->speaks_second || conn->heard_ms)
		rio_tx_chain_frames(conn);
	if (conn->local)
		rio_local_post(conn);
	else
		rio_fetch_chain_reads(conn);
	if (conn->chain_len && !rio_conn_closing(conn))
		rio_tx_post_chain(conn);

	while ((job = rio_flow_take_copied(&conn->flow))) {
		if (rio_job_pushes(job))
			list_add_tail(&job->link, &conn->pushing);
		else
			rio_send_settle(conn, rio_job_msg(job),
					conn->error ? RIO_FATE_LOST :
						      RIO_FATE_SENT);
	}
	if (conn->local && !conn->error)
		rio_tx_sends_done(conn, conn->frames_sent);
	/* Only now, so that a message that leaves at once costs no timer. */
	rio_watchdog_start(conn);
}

static struct rio_msg *rio_tx_oldest_push(struct rio_conn *conn)
{
	return list_first_entry_or_null(&conn->pushing, struct rio_msg,
					job.link);
}

static void rio_tx_end_push(struct rio_conn *conn, struct rio_msg *msg,
			    enum rio_fate fate)
{
	list_del_init(&msg->job.link);
	if (msg->own_mr)
		ibv_dereg_mr(msg->own_mr);
	rio_send_settle(conn, msg, fate);
}

void rio_tx_sends_done(struct rio_conn *conn, u32 frames)
{
	struct rio_msg *msg;

	conn->frames_done = frames;
	while ((msg = rio_tx_oldest_push(conn)) &&
	       (s32)(frames - msg->last_frame) >= 0)
		rio_tx_end_push(conn, msg, RIO_FATE_SENT);
}

void rio_tx_fail_msgs(struct rio_conn *conn)
{
	struct rio_msg *msg;
	struct rio_job *job;

	while ((msg = rio_tx_oldest_push(conn)))
		rio_tx_end_push(conn, msg, RIO_FATE_LOST);
	while ((job = rio_flow_reclaim(&conn->flow)))
		rio_send_settle(conn, rio_job_msg(job), RIO_FATE_LOST);
}
