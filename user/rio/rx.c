// SPDX-License-Identifier: GPL-2.0
/* Arrivals. A message keeps its receives until the client gives a verdict. */
#include "user/rio/conn.h"

/* Their replies are posted then, so the device works while we take the next. */
#define RIO_DELIVER_BATCH 12U

static void rio_recv_recycle(struct rio_conn *conn, struct rio_recv *recv)
{
	recv->wr.next = conn->recvs_to_post;
	conn->recvs_to_post = &recv->wr;
}

void rio_rx_init(struct rio_conn *conn)
{
	u32 size = conn->room.frame_size;
	u8 *frame = conn->frames + RIO_TX_FRAMES * size;

	for (u32 i = 0; i < conn->nr_recvs; i++) {
		struct rio_recv *recv = &conn->recvs[i];

		recv->sge.addr = (uintptr_t)(frame + i * size);
		recv->sge.length = size;
		recv->sge.lkey = conn->frames_mr->lkey;
		recv->wr.wr_id = rio_wr_id(RIO_WR_RECV, i);
		recv->wr.sg_list = &recv->sge;
		recv->wr.num_sge = 1;
		rio_recv_recycle(conn, recv);
	}
}

/* Comes before every send, so no credit leaves ahead of its receive. */
void rio_rx_repost(struct rio_conn *conn)
{
	struct ibv_recv_wr *bad;

	if (!conn->recvs_to_post)
		return;
	errno = ibv_post_recv(conn->id->qp, conn->recvs_to_post, &bad);
	if (errno)
		rio_conn_fail_to(conn, "post receives");
	conn->recvs_to_post = NULL;
}

void rio_rx_frame(struct rio_conn *conn, const struct ibv_wc *wc)
{
	struct rio_recv *recv = &conn->recvs[(u32)wc->wr_id];
	bool invalidated = wc->wc_flags & conn->device->invalidated_flags;
	struct rio_input *in = &recv->input;
	enum rio_refusal refusal;

	refusal = rio_flow_receive(&conn->flow, in,
				   (void *)(uintptr_t)recv->sge.addr,
				   wc->byte_len,
				   invalidated ? &wc->invalidated_rkey : NULL);
	if (refusal) {
		rio_conn_fail(conn, -EPROTO, "refused a frame: %s",
			      rio_refusal_text(refusal));
		return;
	}
	if (conn->barred && rio_type_lends(in->frame.type)) {
		rio_conn_abort(conn, -EACCES, conn->barred);
		return;
	}
	conn->heard_ms = rio_now_ms();
	recv->admitted = false;
	recv->holds = 1;
	if (rio_frame_has_msg(&in->frame))
		conn->last_msg_heard_ms = conn->heard_ms;
	else
		rio_recv_recycle(conn, recv);
	if (in->frame.type == RIO_BUSY)
		rio_sharing_back_off(conn);
	if (in->acked)
		rio_keys_take_back(conn, rio_job_msg(in->acked));
}

static struct rio_recv *rio_input_recv(struct rio_input *in)
{
	return container_of(in, struct rio_recv, input);
}

void rio_rx_release(struct rio_conn *conn, struct rio_recv *recv)
{
	struct rio_input *part;

	if (--recv->holds)
		return;
	list_for_each_entry(part, &recv->input.parts, link) {
		rio_recv_recycle(conn, rio_input_recv(part));
		rio_flow_reposted(&conn->flow);
	}
	rio_recv_recycle(conn, recv);
	rio_flow_reposted(&conn->flow);
}

static bool rio_fetch_is_valid(const struct rio_arrival *arrival)
{
	u32 skip = arrival->fetch->skip;

	return !arrival->placed && skip <= arrival->head_len &&
	       skip < arrival->len;
}

/* Consumes the message. Returns false if a READ has taken its loan along. */
static bool rio_rx_fetch(struct rio_conn *conn, struct rio_input *in,
			 const struct rio_arrival *arrival)
{
	struct rio_frame frame = in->frame;

	if (!rio_flow_consume(&conn->flow, in, false)) {
		rio_fetch_copy(conn, rio_input_recv(in), &frame,
			       arrival->fetch);
		return true;
	}
	rio_fetch_pull(conn, in, arrival->fetch,
		       arrival->keep_loan ? NULL : in->loan);
	return false;
}

static void rio_rx_offer(struct rio_conn *conn, struct rio_input *in)
{
	struct rio_arrival arrival = {
		.head = in->frame.head,
		.head_len = in->frame.head_len,
		.len = rio_frame_msg_len(&in->frame),
		.request = in->acked ? rio_job_msg(in->acked) : NULL,
		.placed = in->acked ? in->frame.rest : 0,
		.loan = in->loan,
	};
	enum rio_verdict verdict = conn->ops->arrived(conn, &arrival);
	bool whole = arrival.head_len + arrival.placed == arrival.len;
	bool loan_is_read = true;

	switch (verdict) {
	case RIO_TAKEN:
	case RIO_DISCARD:
		rio_flow_consume(&conn->flow, in,
				 verdict == RIO_DISCARD || !whole);
		break;
	case RIO_FETCH:
		if (!rio_fetch_is_valid(&arrival)) {
			rio_conn_fail(conn, -EINVAL, "invalid fetch");
			arrival.fetch->buf = (struct rio_buf){};
			arrival.fetch->done(arrival.fetch, -EINVAL);
			return;
		}
		loan_is_read = rio_rx_fetch(conn, in, &arrival);
		break;
	case RIO_HOLD:
		rio_conn_throttle(conn);
		return;
	case RIO_REFUSE:
		rio_conn_fail(conn, -EPROTO, "refused a message");
		return;
	}
	if (in->loan && loan_is_read && !arrival.keep_loan)
		rio_flow_give_back(&conn->flow, in->loan);
	if (in->acked)
		rio_keys_settle(conn, rio_job_msg(in->acked));
	if (rio_input_spent(in))
		rio_rx_release(conn, rio_input_recv(in));
}

/* A loan is judged once, however often its message is held. */
static bool rio_rx_admit(struct rio_conn *conn, struct rio_input *in)
{
	struct rio_recv *recv = rio_input_recv(in);

	if (!in->loan || recv->admitted)
		return true;
	recv->admitted = rio_sharing_admit(conn, in);
	if (!recv->admitted)
		rio_rx_release(conn, recv);
	return recv->admitted;
}

bool rio_rx_deliver(struct rio_conn *conn)
{
	struct rio_input *in;
	u32 nr = 0;

	while (nr < RIO_DELIVER_BATCH && !rio_conn_closing(conn) &&
	       (in = rio_flow_next_input(&conn->flow))) {
		if (rio_rx_admit(conn, in))
			rio_rx_offer(conn, in);
		nr++;
	}
	return nr;
}

void rio_conn_throttle(struct rio_conn *conn)
{
	conn->flow.throttled = true;
}

void rio_conn_unthrottle(struct rio_conn *conn)
{
	conn->flow.throttled = false;
	if (rio_flow_next_input(&conn->flow))
		rio_conn_mark_polled(conn);
}
