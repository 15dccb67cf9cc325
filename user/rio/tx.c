// SPDX-License-Identifier: GPL-2.0
/*
 * Sending. rio_send() only queues; rio_tx_post() turns all that an iteration
 * produced into one chain, and so one doorbell. A message in a frame is a copy,
 * and done once it is posted. A large one is done when its key is revoked.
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

int rio_send(struct rio_conn *conn, struct rio_msg *msg)
{
	u64 len = (u64)msg->head_len + msg->body_len;
	bool large = len > RIO_IMMEDIATE_MAX;
	__le32 claimed;

	if (msg->head_len < RIO_MSG_HDR_SIZE || msg->head_len > RIO_INLINE_MAX)
		return -EINVAL;
	if (len > RIO_MSG_MAX)
		return -EMSGSIZE;
	memcpy(&claimed, msg->head, sizeof(claimed));
	if (le32_to_cpu(claimed) != len || (large && !rio_msg_body_in_buf(msg)))
		return -EINVAL;
	if (rio_conn_closing(conn))
		return -ENOTCONN;

	if (!conn->flow.credits.ours || (large && !conn->flow.large_slots))
		rio_conn_count(conn, RIO_STAT_SENDS_QUEUED);
	if (!rio_tx_has_queued(conn))
		conn->last_msg_sent_ms = rio_now_ms();
	rio_flow_queue(&conn->flow, &msg->job, len);
	rio_conn_mark_dirty(conn);
	return 0;
}

int rio_cancel(struct rio_conn *conn, struct rio_msg *msg)
{
	return rio_flow_cancel(&conn->flow, &msg->job);
}

static bool rio_tx_fill(struct rio_conn *conn, struct rio_tx *tx, u8 *frame)
{
	struct rio_msg *msg = rio_job_msg(tx->job);
	u8 *at = frame + rio_frame_fixed_size(tx->type);

	conn->last_msg_sent_ms = rio_now_ms();
	memcpy(at, msg->head, msg->head_len);
	tx->head_len = msg->head_len;
	if (tx->type == RIO_READ_REQ) {
		msg->lent_ms = conn->last_msg_sent_ms;
		return rio_key_lend(conn, msg, &tx->remote);
	}
	if (msg->body_len)
		memcpy(at + msg->head_len, msg->body, msg->body_len);
	tx->head_len += msg->body_len;
	return true;
}

static void rio_tx_chain_send(struct rio_conn *conn, u8 *frame, u32 size)
{
	struct rio_send_wr *new =
		rio_chain_add(conn, IBV_WR_SEND,
			      rio_wr_id(RIO_WR_SEND, ++conn->frames_sent));

	new->sge.addr = (uintptr_t)frame;
	new->sge.length = size;
	new->sge.lkey = conn->frames_mr->lkey;
	new->wr.sg_list = &new->sge;
	new->wr.num_sge = 1;
	if (rio_mtu_widens(&conn->send_mtu, size))
		new->wr.wr_id |= RIO_WR_WIDEST;
	if (size <= conn->max_inline)
		new->wr.send_flags |= IBV_SEND_INLINE;
	if (conn->frames_sent % RIO_SIGNAL_INTERVAL == 0)
		new->wr.send_flags |= IBV_SEND_SIGNALED;
}

/* The messages that went whole into frames are added to @copied. */
static void rio_tx_chain_frames(struct rio_conn *conn, struct list_head *copied)
{
	struct rio_tx tx;

	while (conn->frames_sent - conn->frames_done < RIO_TX_FRAMES &&
	       rio_flow_next_tx(&conn->flow, !list_empty(&conn->free_keys),
				&tx)) {
		u8 *frame = conn->frames +
			    conn->frames_sent % RIO_TX_FRAMES * RIO_FRAME_SIZE;

		if (tx.job && !rio_tx_fill(conn, &tx, frame))
			return;
		rio_tx_chain_send(conn, frame,
				  rio_flow_emit(&conn->flow, &tx, frame));
		if (tx.type == RIO_IMMEDIATE)
			list_add_tail(&tx.job->link, copied);
	}
}

static void rio_tx_post_chain(struct rio_conn *conn)
{
	struct ibv_send_wr *bad;
	int ret = -1;

	if (!fault_fires(FAULT_FAIL_POST))
		ret = ibv_post_send(conn->id->qp, &conn->chain[0].wr, &bad);
	if (!ret)
		return;
	/* Most providers return the error; siw sets errno. */
	if (ret != -1)
		errno = ret;
	rio_conn_fail_to(conn, "post work requests");
}

void rio_tx_post(struct rio_conn *conn)
{
	struct rio_job *job, *next;
	struct list_head copied;

	if (conn->state != RIO_CONN_ESTABLISHED)
		return;
	INIT_LIST_HEAD(&copied);
	conn->chain_len = 0;

	rio_rx_repost(conn);
	/* Completions come in order, so the slow READs go last. */
	rio_keys_chain_invalidations(conn);
	if (!conn->speaks_second || conn->heard_ms)
		rio_tx_chain_frames(conn, &copied);
	rio_rx_chain_reads(conn);

	if (conn->chain_len && !rio_conn_closing(conn))
		rio_tx_post_chain(conn);
	/* Only now, so that a message that leaves at once costs no timer. */
	rio_watchdog_start(conn);

	list_for_each_entry_safe(job, next, &copied, link) {
		list_del_init(&job->link);
		rio_job_msg(job)->done(rio_job_msg(job), conn->error);
	}
}

void rio_tx_fail_msgs(struct rio_conn *conn)
{
	struct rio_job *job;

	while ((job = rio_flow_reclaim(&conn->flow)))
		rio_job_msg(job)->done(rio_job_msg(job), conn->error);
}
