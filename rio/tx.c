// SPDX-License-Identifier: GPL-2.0
/*
 * Sending: the tx job queue, turned into work requests.
 *
 * A small or medium message is copied into frames and is complete at once. A
 * large one lends its pages, as lend.c describes.
 */
#include "rio/link.h"
#include "rio/trace.h"

static u32 rio_tx_envelope_len(const struct rio_conn *conn)
{
	return conn->chan->numbered ? RIO_ENVELOPE_SIZE : 0;
}

void rio_tx_queue(struct rio_conn *conn, struct rio_msg *msg)
{
	u32 envelope_len = rio_tx_envelope_len(conn);
	const struct rio_request_shape shape = {
		.head_len = envelope_len + msg->head_len,
		.len = envelope_len + rio_msg_len(msg),
		.reply_head_len = envelope_len + msg->reply_head_len,
		.reply_body_len = msg->sink_unfit ? 0 : msg->sink.iter.bi_size,
	};
	struct rio_loan *loan = msg->loan;
	bool answers = loan && loan->flow == &conn->flow;

	if (loan)
		rio_push_end_loan(loan, answers);
	msg->loan = NULL;
	msg->path = conn->path;
	if (answers)
		rio_flow_queue_reply(&conn->flow, &msg->job, shape.head_len,
				     shape.len, loan);
	else if (msg->request && !msg->answers)
		rio_flow_queue_request(&conn->flow, &msg->job, &shape);
	else
		rio_flow_queue(&conn->flow, &msg->job, shape.head_len,
			       shape.len);
}

/* The envelope and the head lie wholly in their message's first piece. */
static void rio_tx_copy(const struct rio_piece *piece, u32 envelope_len,
			void *frame)
{
	struct rio_msg *msg = rio_job_msg(piece->job);
	u32 head_len = envelope_len + msg->head_len;
	struct rio_buf body = msg->body;
	void *to = frame + piece->at;
	u32 len = piece->len;

	if (piece->offset) {
		bvec_iter_advance(body.vec, &body.iter,
				  piece->offset - head_len);
	} else {
		if (envelope_len)
			memcpy(to, &msg->parcel.envelope, RIO_ENVELOPE_SIZE);
		memcpy(to + envelope_len, msg->head, msg->head_len);
		to += head_len;
		len -= head_len;
	}
	rio_buf_read(&body, to, len);
}

/* The buffer for the frame that can go now, described in @tx; or NULL. */
static void *rio_tx_next(struct rio_conn *conn, struct rio_tx *tx)
{
	if (!rio_conn_usable(conn))
		return NULL;
	if (conn->device)
		rio_device_settle_slot(conn);
	if (!rio_flow_next_tx(&conn->flow, rio_link_windows_available(conn),
			      tx))
		return NULL;
	return rio_link_send_buffer(conn);
}

static bool rio_tx_is_patient(const struct rio_conn *conn,
			      const struct rio_msg *msg)
{
	return msg->patient && !conn->local && msg->job.type == RIO_IMMEDIATE &&
	       msg->job.len <= conn->flow.terms.frame_size / 2 &&
	       conn->flow.terms.features & RIO_FEATURE_BATCH;
}

bool rio_tx_gathers(const struct rio_conn *conn, const struct rio_msg *msg)
{
	return conn->gathering && rio_tx_is_patient(conn, msg);
}

/* False if the queue has to wait for a completion. */
static bool rio_tx_stage(struct rio_conn *conn, struct rio_tx *tx, void *frame)
{
	const u32 *invalidate = NULL;
	struct rio_piece piece = {};
	bool watched;
	u32 size;

	if (rio_type_lends(tx->type) && !rio_lend(conn, tx))
		return true;
	if (tx->job && rio_job_pushes(tx->job) && !rio_push_stage(conn, tx))
		return false;
	while (rio_tx_next_piece(&conn->flow, tx, &piece))
		rio_tx_copy(&piece, rio_tx_envelope_len(conn), frame);
	if (rio_type_probes(tx->type))
		rio_paths_fill_probe(&conn->chan->paths, conn->path, frame);

	watched = !conn->gathering && tx->job &&
		  rio_tx_is_patient(conn, rio_job_msg(tx->job));
	conn->gathering |= watched;
	if (tx->loan && tx->loan->invalidate)
		invalidate = &tx->loan->ranges.range[0].rkey;
	size = rio_flow_emit(&conn->flow, tx, frame);
	trace_rio_frame_send(conn, frame);
	rio_link_send_stage(conn, size, invalidate, watched);
	return true;
}

void rio_tx_post(struct rio_conn *conn)
{
	int err = rio_link_post(conn);

	if (err)
		rio_conn_abort(conn, err, "cannot post a work request");
}

static bool rio_tx_take_copied(struct rio_conn *conn, struct list_head *done)
{
	struct rio_job *job;
	bool any = false;

	while ((job = rio_flow_take_copied(&conn->flow))) {
		if (rio_job_pushes(job))
			list_add_tail(&job->link, &conn->pushed);
		else
			rio_send_settle(conn, rio_job_msg(job), RIO_FATE_SENT,
					done);
		any = true;
	}
	return any;
}

/* Post all that can go, with whatever else is staged, as one chain. */
void rio_tx_drain(struct rio_conn *conn, struct list_head *done)
{
	struct rio_tx tx;
	void *frame;

	lockdep_assert_held(&conn->chan->lock);

	/* A message that has left may want a probe behind it. */
	do {
		do
			frame = rio_tx_next(conn, &tx);
		while (frame && rio_tx_stage(conn, &tx, frame));
	} while (rio_tx_take_copied(conn, done) && conn->flow.probe_due);
	if (rio_conn_usable(conn))
		rio_tx_post(conn);
}

int rio_tx_send(struct rio_conn *conn, struct rio_msg *msg)
{
	bool staged = false;
	struct rio_tx tx;
	void *frame;

	rio_tx_queue(conn, msg);
	if (rio_tx_gathers(conn, msg))
		return -EINPROGRESS;
	/* If anything is ahead of us, whoever drains the queue sends ours. */
	while ((frame = rio_tx_next(conn, &tx)) && tx.job == &msg->job &&
	       rio_tx_stage(conn, &tx, frame))
		staged = true;
	conn->flow.stats.count[RIO_STAT_SENDS_QUEUED] += !staged;
	/* A reply to a loan that it does not fit leaves its return ahead of it. */
	if (frame && tx.loan && !tx.job)
		rio_chan_kick(conn->chan);
	if (rio_conn_usable(conn))
		rio_tx_post(conn);
	if (!rio_flow_take_copied(&conn->flow))
		return -EINPROGRESS;
	if (!rio_job_pushes(&msg->job))
		return 0;
	list_add_tail(&msg->job.link, &conn->pushed);
	return -EINPROGRESS;
}
