// SPDX-License-Identifier: GPL-2.0
/*
 * Arrivals. A message keeps its receive until the client gives a verdict. A
 * fetch then holds only its slot in the ack ring, while it waits for a buffer,
 * for the end of the iteration, and for its READ.
 */
#include "user/rio/conn.h"

static void rio_recv_recycle(struct rio_conn *conn, struct rio_recv *recv)
{
	recv->wr.next = conn->recvs_to_post;
	conn->recvs_to_post = &recv->wr;
}

void rio_rx_init(struct rio_conn *conn)
{
	u8 *frame = conn->frames + RIO_TX_FRAMES * RIO_FRAME_SIZE;

	for (u32 i = 0; i < rio_recv_depth(conn->depth); i++) {
		struct rio_recv *recv = &conn->recvs[i];

		recv->sge.addr = (uintptr_t)(frame + i * RIO_FRAME_SIZE);
		recv->sge.length = RIO_FRAME_SIZE;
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

void rio_rx_frame(struct rio_conn *conn, u32 index, u32 received)
{
	struct rio_recv *recv = &conn->recvs[index];
	struct rio_input *in = &recv->input;
	enum rio_refusal refusal;

	refusal = rio_flow_receive(&conn->flow, in,
				   (void *)(uintptr_t)recv->sge.addr, received);
	if (refusal) {
		rio_conn_fail(conn, -EPROTO, "refused a frame: %s",
			      rio_refusal_text(refusal));
		return;
	}
	conn->heard_ms = rio_now_ms();
	if (rio_frame_has_msg(&in->frame))
		conn->last_msg_heard_ms = conn->heard_ms;
	else
		rio_recv_recycle(conn, recv);
	if (in->acked)
		rio_key_acked(conn, rio_job_msg(in->acked)->key);
}

static u32 rio_read_inline_len(const struct rio_read *read)
{
	return read->fetch->buf.len - read->remote.len;
}

static void rio_read_queue(struct rio_read *read, const void *head)
{
	if (rio_read_inline_len(read))
		memcpy(read->fetch->buf.data, head, rio_read_inline_len(read));
	list_add_tail(&read->link, &read->conn->reads_to_post);
	rio_conn_mark_dirty(read->conn);
}

static void rio_read_granted(struct rio_buf *buf)
{
	struct rio_read *read = container_of(buf, struct rio_fetch, buf)->read;
	struct rio_conn *conn = read->conn;

	rio_read_queue(read, conn->saved_heads[read - conn->reads]);
}

static void rio_read_start(struct rio_conn *conn, const struct rio_input *in,
			   struct rio_fetch *fetch)
{
	u32 len = rio_frame_msg_len(&in->frame) - fetch->skip;
	const u8 *head = (const u8 *)in->frame.head + fetch->skip;
	struct rio_read *read = &conn->reads[in->slot];

	*read = (struct rio_read){
		.conn = conn,
		.fetch = fetch,
		.remote = in->frame.remote,
	};
	fetch->read = read;

	if (rio_pool_get(&conn->loop->sinks, &fetch->buf, len,
			 rio_read_granted))
		rio_read_queue(read, head);
	else
		memcpy(conn->saved_heads[in->slot], head,
		       rio_read_inline_len(read));
}

static void rio_read_finish(struct rio_read *read, int error)
{
	struct rio_fetch *fetch = read->fetch;

	if (read->own_mr)
		ibv_dereg_mr(read->own_mr);
	rio_timer_stop(&read->held);
	read->fetch = NULL;
	if (error)
		rio_pool_put(&fetch->buf);
	fetch->done(fetch, error);
}

static struct ibv_mr *rio_read_sink_mr(struct rio_read *read, void *sink)
{
	struct rio_conn *conn = read->conn;
	unsigned int access = IBV_ACCESS_LOCAL_WRITE;

	if (fault_fires(FAULT_FAIL_REG))
		return NULL;
	if (rio_conn_has_windows(conn))
		return rio_device_slab_mr(conn->device, read->fetch->buf.slab);
	if (conn->device->iwarp)
		access |= IBV_ACCESS_REMOTE_WRITE;
	read->own_mr = ibv_reg_mr(conn->pd, sink, read->remote.len, access);
	return read->own_mr;
}

void rio_rx_chain_reads(struct rio_conn *conn)
{
	struct rio_read *read, *next;

	list_for_each_entry_safe(read, next, &conn->reads_to_post, link) {
		u8 *sink = read->fetch->buf.data + rio_read_inline_len(read);
		struct ibv_mr *mr = rio_read_sink_mr(read, sink);
		struct rio_send_wr *new;

		if (!mr) {
			rio_conn_fail_to(conn, "register a buffer");
			return;
		}
		new = rio_chain_add(conn, IBV_WR_RDMA_READ,
				    rio_wr_id(RIO_WR_READ, read - conn->reads));
		new->sge.addr = (uintptr_t)sink;
		new->sge.length = read->remote.len;
		new->sge.lkey = mr->lkey;
		new->wr.sg_list = &new->sge;
		new->wr.num_sge = 1;
		new->wr.send_flags = IBV_SEND_SIGNALED;
		new->wr.wr.rdma.remote_addr = read->remote.addr;
		new->wr.wr.rdma.rkey = read->remote.rkey;
		if (rio_mtu_widens(&conn->read_mtu, read->remote.len))
			new->wr.wr_id |= RIO_WR_WIDEST;
		read->posted_ms = rio_now_ms();
		list_move_tail(&read->link, &conn->reads_posted);
	}
}

static void rio_read_complete(struct rio_read *read)
{
	struct rio_conn *conn = read->conn;

	list_del_init(&read->link);
	rio_flow_read_done(&conn->flow, read - conn->reads);
	rio_conn_mark_dirty(conn);
	rio_read_finish(read, 0);
}

static void rio_read_released(struct rio_timer *timer)
{
	rio_read_complete(container_of(timer, struct rio_read, held));
}

void rio_rx_read_done(struct rio_conn *conn, u32 slot)
{
	struct rio_read *read = &conn->reads[slot];
	u32 hold_ms = fault_delay_ms(FAULT_HOLD_READ);

	if (hold_ms) {
		read->held.fire = rio_read_released;
		rio_timer_start(conn->loop, &read->held, hold_ms);
	} else {
		rio_read_complete(read);
	}
}

void rio_rx_fail_reads(struct rio_conn *conn)
{
	for (u32 i = 0; conn->reads && i < conn->depth; i++)
		if (conn->reads[i].fetch)
			rio_read_finish(&conn->reads[i], conn->error);
}

static void rio_rx_offer(struct rio_conn *conn, struct rio_input *in)
{
	struct rio_arrival arrival = {
		.head = in->frame.head,
		.head_len = in->frame.head_len,
		.len = rio_frame_msg_len(&in->frame),
	};
	enum rio_verdict verdict = conn->ops->arrived(conn, &arrival);
	bool whole = arrival.head_len == arrival.len;

	switch (verdict) {
	case RIO_TAKEN:
	case RIO_DISCARD:
		rio_flow_consume(&conn->flow, in,
				 verdict == RIO_DISCARD || !whole);
		break;
	case RIO_FETCH:
		if (whole || arrival.fetch->skip > arrival.head_len) {
			rio_conn_fail(conn, -EINVAL, "invalid fetch");
			arrival.fetch->buf = (struct rio_buf){};
			arrival.fetch->done(arrival.fetch, -EINVAL);
			return;
		}
		rio_flow_consume(&conn->flow, in, false);
		rio_read_start(conn, in, arrival.fetch);
		break;
	case RIO_HOLD:
		rio_conn_throttle(conn);
		return;
	case RIO_REFUSE:
		rio_conn_fail(conn, -EPROTO, "refused a message");
		return;
	}
	rio_recv_recycle(conn, container_of(in, struct rio_recv, input));
	rio_flow_reposted(&conn->flow);
}

bool rio_rx_deliver(struct rio_conn *conn)
{
	struct rio_input *in;
	bool any = false;

	while (!rio_conn_closing(conn) &&
	       (in = rio_flow_next_input(&conn->flow))) {
		rio_rx_offer(conn, in);
		any = true;
	}
	return any;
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
