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
		recv->sge.lkey = conn->local ? 0 : conn->frames_mr->lkey;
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

static void rio_rx_refuse(struct rio_conn *conn, enum rio_refusal refusal)
{
	rio_conn_fail(conn, -EPROTO, "refused a frame: %s",
		      rio_refusal_text(refusal));
}

void rio_rx_frame(struct rio_conn *conn, struct rio_recv *recv, u32 len,
		  const u32 *invalidated)
{
	const void *frame = (void *)(uintptr_t)recv->sge.addr;
	struct rio_input *in = &recv->input;
	struct rio_chan *chan = conn->chan;
	enum rio_refusal refusal;

	refusal = rio_flow_receive(&conn->flow, in, frame, len, invalidated);
	if (refusal) {
		rio_rx_refuse(conn, refusal);
		return;
	}
	if (chan->barred && rio_type_lends(in->frame.type)) {
		rio_chan_abort(chan, -EACCES, chan->barred);
		return;
	}
	conn->heard_ms = rio_now_ms();
	chan->heard_ms = conn->heard_ms;
	chan->paths.path[conn->path].heard = true;
	if (rio_type_probes(in->frame.type))
		rio_paths_take_probe(&chan->paths, conn->path, frame);
	recv->admitted = false;
	recv->holds = 1;
	if (rio_frame_has_msg(&in->frame))
		chan->last_msg_heard_ms = conn->heard_ms;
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

/* Has the client's verdict, and deals with all that concerns the channel. */
static enum rio_verdict rio_rx_ask(struct rio_chan *chan,
				   const struct rio_letter *letter,
				   struct rio_arrival *arrival)
{
	struct rio_fetch *fetch;
	enum rio_verdict verdict;

	arrival->head = letter->head;
	arrival->head_len = letter->head_len;
	arrival->len = letter->len;
	verdict = chan->ops->arrived(chan, arrival);
	fetch = arrival->fetch;
	if (verdict == RIO_HOLD) {
		rio_chan_throttle(chan);
	} else if (verdict == RIO_REFUSE) {
		rio_chan_abort(chan, -EPROTO, "refused a message");
	} else if (verdict != RIO_FETCH) {
		if (chan->numbered)
			rio_inbox_done(&chan->paths, letter->id);
	} else if (arrival->placed || fetch->skip > letter->head_len ||
		   fetch->skip >= letter->len) {
		rio_chan_abort(chan, -EINVAL, "invalid fetch");
		fetch->buf = (struct rio_buf){};
		fetch->done(fetch, -EINVAL);
		return RIO_REFUSE;
	}
	return verdict;
}

/* Consumes the message, and takes its loan along unless the client keeps that. */
static void rio_rx_fetch(struct rio_conn *conn, struct rio_input *in,
			 const struct rio_letter *letter,
			 const struct rio_arrival *arrival)
{
	struct rio_loan *returns = arrival->keep_loan ? NULL : in->loan;
	struct rio_fetch *fetch = arrival->fetch;

	if (rio_flow_consume(&conn->flow, in, false)) {
		rio_fetch_pull(conn, in, letter, fetch, returns);
		return;
	}
	fetch->conn = conn;
	fetch->recv = rio_input_recv(in);
	fetch->returns = returns;
	rio_fetch_copy(conn->chan, letter, fetch);
}

/* A message that is refused waits, for the end of its connection. */
static enum rio_admission rio_rx_open(struct rio_conn *conn,
				      const struct rio_frame *frame,
				      struct rio_letter *letter)
{
	enum rio_admission admission;
	enum rio_refusal refusal;

	if (!conn->chan->numbered) {
		*letter = rio_letter_plain(frame);
		return RIO_ADMIT_OFFER;
	}
	refusal = rio_inbox_admit(&conn->chan->paths, conn->path, frame, letter,
				  &admission);
	if (!refusal)
		return admission;
	rio_conn_count(conn, RIO_STAT_FRAMES_REFUSED);
	rio_rx_refuse(conn, refusal);
	return RIO_ADMIT_WAIT;
}

static void rio_rx_offer(struct rio_conn *conn, struct rio_input *in)
{
	struct rio_arrival arrival = {
		.request = in->acked ? rio_job_msg(in->acked) : NULL,
		.placed = in->acked ? in->frame.rest : 0,
		.loan = in->loan,
	};
	enum rio_verdict verdict = RIO_DISCARD;
	enum rio_admission admission;
	struct rio_letter letter;

	admission = rio_rx_open(conn, &in->frame, &letter);
	if (admission == RIO_ADMIT_OFFER)
		verdict = rio_rx_ask(conn->chan, &letter, &arrival);
	if (admission == RIO_ADMIT_WAIT || verdict == RIO_HOLD ||
	    verdict == RIO_REFUSE)
		return;

	conn->nr_kept += in->loan && arrival.keep_loan;
	if (verdict == RIO_FETCH)
		rio_rx_fetch(conn, in, &letter, &arrival);
	else
		rio_flow_consume(&conn->flow, in,
				 verdict == RIO_DISCARD ||
					 letter.head_len + arrival.placed !=
						 letter.len);
	if (in->loan && verdict != RIO_FETCH && !arrival.keep_loan)
		rio_flow_give_back(&conn->flow, in->loan);
	if (in->acked)
		rio_keys_settle(conn, rio_job_msg(in->acked));
	if (rio_input_spent(in))
		rio_rx_release(conn, rio_input_recv(in));
}

bool rio_rx_deliver_early(struct rio_chan *chan)
{
	struct rio_arrival arrival = {};
	struct rio_letter letter;

	if (chan->throttled || chan->state != RIO_ESTABLISHED ||
	    !rio_inbox_next_early(&chan->paths, &letter))
		return false;
	if (rio_rx_ask(chan, &letter, &arrival) == RIO_FETCH) {
		rio_inbox_offered(&chan->paths, letter.id);
		arrival.fetch->conn = NULL;
		arrival.fetch->recv = NULL;
		rio_fetch_copy(chan, &letter, arrival.fetch);
	}
	return true;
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

	while (nr < RIO_DELIVER_BATCH && conn->state == RIO_ESTABLISHED &&
	       !conn->chan->throttled &&
	       !conn->chan->paths.path[conn->path].fenced &&
	       (in = rio_flow_next_input(&conn->flow))) {
		if (rio_rx_admit(conn, in))
			rio_rx_offer(conn, in);
		nr++;
	}
	return nr;
}
