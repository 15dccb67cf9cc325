// SPDX-License-Identifier: GPL-2.0
/*
 * Completions. A connection leaves the loop's polled list only when its CQ is
 * found empty after it was armed, and its next event puts it back.
 */
#include "user/rio/conn.h"
#include "user/rio/local.h"

/* One connection's share of an iteration. */
#define RIO_POLL_BATCH 32
/* A quiet connection is armed after this many polls, even in a busy loop. */
#define RIO_EMPTY_POLLS_MAX 1024
#define RIO_DRAIN_ROUNDS_MAX \
	(RIO_DEPTH_MAX * RIO_FRAME_SIZE_MAX / RIO_MSG_HDR_SIZE)

/*
 * iWARP flushes the queues when its TCP connection ends, ahead of the connection
 * manager's event. Only that event says why a connect has failed.
 */
static void rio_cq_stream_ended(struct rio_conn *conn)
{
	if (conn->state == RIO_ESTABLISHED)
		rio_conn_fail(conn, -ECONNRESET, "the peer hung up");
}

static void rio_cq_failed(struct rio_conn *conn, const struct ibv_wc *wc)
{
	enum ibv_wc_status status = wc->status;

	if (status == IBV_WC_WR_FLUSH_ERR && conn->device->iwarp)
		rio_cq_stream_ended(conn);
	else if (status == IBV_WC_RETRY_EXC_ERR && (wc->wr_id & RIO_WR_WIDEST))
		rio_conn_fail(conn, -ETIMEDOUT, RIO_MTU_SUSPECTED);
	else if (status == IBV_WC_RETRY_EXC_ERR)
		rio_conn_fail(
			conn, -ETIMEDOUT,
			"the peer's device stopped answering; check the host and the link");
	else
		rio_conn_fail(conn, -EIO, "an RDMA operation failed: %s",
			      ibv_wc_status_str(status));
}

static void rio_cq_complete(struct rio_conn *conn, const struct ibv_wc *wc)
{
	u32 number = wc->wr_id;

	if (wc->status != IBV_WC_SUCCESS) {
		rio_cq_failed(conn, wc);
		return;
	}
	switch ((enum rio_wr_kind)((wc->wr_id & ~RIO_WR_WIDEST) >> 32)) {
	case RIO_WR_RECV:
		rio_rx_frame(conn, &conn->recvs[number], wc->byte_len,
			     wc->wc_flags & conn->device->invalidated_flags ?
				     &wc->invalidated_rkey :
				     NULL);
		break;
	case RIO_WR_SEND:
		rio_tx_sends_done(conn, number);
		break;
	case RIO_WR_READ:
		rio_fetch_read_done(conn, number);
		break;
	case RIO_WR_INVALIDATE:
		rio_keys_invalidated(conn, number);
		break;
	case RIO_WR_WRITE:
	case RIO_WR_BIND:
		break;
	}
}

static bool rio_cq_reap(struct rio_conn *conn)
{
	struct ibv_wc wcs[RIO_POLL_BATCH];
	int nr = ibv_poll_cq(conn->cq, RIO_POLL_BATCH, wcs);

	if (nr < 0)
		rio_conn_fail(conn, -EIO, "the completion queue failed");
	/* A frame can overtake the connection manager's event. */
	if (nr > 0 && wcs[0].status == IBV_WC_SUCCESS)
		rio_conn_established(conn);
	for (int i = 0; i < nr && !rio_conn_closing(conn); i++)
		rio_cq_complete(conn, &wcs[i]);

	return nr;
}

bool rio_cq_poll(struct rio_conn *conn)
{
	bool any;

	if (!conn->keys || rio_conn_closing(conn))
		return false;
	any = conn->local ? rio_local_poll(conn) : rio_cq_reap(conn);
	if (rio_rx_deliver(conn) || any) {
		conn->empty_polls = 0;
		rio_conn_mark_dirty(conn);
		if (conn->chan->numbered)
			rio_chan_mark_dirty(conn->chan);
		return true;
	}
	if (conn->armed)
		list_del_init(&conn->polled_link);
	else if (++conn->empty_polls > RIO_EMPTY_POLLS_MAX)
		rio_cq_arm(conn);
	return false;
}

/* Each round takes a frame or a message, and only so many can have been sent. */
void rio_cq_drain(struct rio_conn *conn)
{
	for (u32 rounds = RIO_DRAIN_ROUNDS_MAX; rounds && rio_cq_poll(conn);)
		rounds--;
}

void rio_cq_arm(struct rio_conn *conn)
{
	if (conn->armed || rio_conn_closing(conn))
		return;
	conn->armed = true;
	conn->empty_polls = 0;
	if (conn->local) {
		rio_local_arm(conn);
		return;
	}
	errno = ibv_req_notify_cq(conn->cq, 0);
	if (errno)
		rio_conn_fail_to(conn, "arm the completion queue");
}

void rio_cq_event(struct rio_watch *watch)
{
	struct rio_conn *conn = container_of(watch, struct rio_conn,
					     channel_watch);
	struct ibv_cq *cq;
	void *unused;

	if (ibv_get_cq_event(conn->channel, &cq, &unused)) {
		if (errno != EAGAIN && errno != EINTR)
			rio_conn_fail(conn, -ENODEV, "the RDMA device is gone");
		return;
	}
	ibv_ack_cq_events(cq, 1);
	conn->armed = false;
	rio_conn_mark_polled(conn);
}
