// SPDX-License-Identifier: GPL-2.0
/*
 * Fetches. A message that is all in frames keeps those until it has a buffer.
 * One with ranges holds only its slot in the ack ring, or its loan, while it
 * waits for a buffer, for the end of the iteration, and for its READs.
 */
#include "user/rio/conn.h"

static void rio_fetch_succeed(struct rio_fetch *fetch)
{
	struct rio_chan *chan = fetch->chan;

	if (chan->numbered) {
		rio_inbox_done(&chan->paths, fetch->id);
		rio_chan_mark_dirty(chan);
	}
	fetch->done(fetch, 0);
}

static void rio_copy_finish(struct rio_buf *buf)
{
	struct rio_fetch *fetch = container_of(buf, struct rio_fetch, buf);
	u8 *to = mempcpy(buf->data, fetch->head, fetch->head_len);
	struct rio_input *part;

	list_del_init(&fetch->link);
	if (fetch->recv) {
		list_for_each_entry(part, &fetch->recv->input.parts, link)
			to = mempcpy(to, part->frame.head,
				     part->frame.head_len);
		rio_rx_release(fetch->conn, fetch->recv);
		rio_conn_mark_dirty(fetch->conn);
	}
	rio_fetch_succeed(fetch);
}

void rio_fetch_copy(struct rio_chan *chan, const struct rio_letter *letter,
		    struct rio_fetch *fetch)
{
	fetch->chan = chan;
	fetch->id = letter->id;
	fetch->head = letter->head + fetch->skip;
	fetch->head_len = letter->head_len - fetch->skip;
	if (fetch->recv)
		fetch->recv->holds++;
	list_add_tail(&fetch->link, &chan->waiting_copies);
	if (rio_pool_get(&chan->loop->sinks, &fetch->buf,
			 letter->len - fetch->skip, rio_copy_finish))
		rio_copy_finish(&fetch->buf);
}

static u32 rio_read_inline_len(const struct rio_read *read)
{
	return read->fetch->buf.len - read->len;
}

u8 *rio_read_sink(const struct rio_read *read)
{
	return read->fetch->buf.data + rio_read_inline_len(read);
}

static u8 *rio_read_saved_head(const struct rio_read *read)
{
	const struct rio_conn *conn = read->conn;

	return conn->saved_heads + (read - conn->reads) * conn->room.frame_size;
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

	rio_read_queue(read, rio_read_saved_head(read));
}

static struct rio_read *rio_read_begin(struct rio_conn *conn,
				       const struct rio_input *in)
{
	const struct rio_loan *loan = in->loan;
	struct rio_read *read;

	if (!loan) {
		read = &conn->reads[in->slot];
		*read = (struct rio_read){
			.ranges[0] = in->frame.remote,
			.nr_ranges = 1,
			.len = in->frame.remote.len,
		};
		return read;
	}
	read = &conn->reads[conn->room.slots +
			    (loan - conn->flow.borrower.loans)];
	*read = (struct rio_read){
		.nr_ranges = loan->ranges.nr_sources,
		.len = in->frame.rest,
	};
	memcpy(read->ranges, loan->ranges.range, sizeof(read->ranges));
	return read;
}

void rio_fetch_pull(struct rio_conn *conn, const struct rio_input *in,
		    const struct rio_letter *letter, struct rio_fetch *fetch,
		    struct rio_loan *returns)
{
	const u8 *head = letter->head + fetch->skip;
	u32 len = letter->len - fetch->skip;
	struct rio_read *read = rio_read_begin(conn, in);

	read->conn = conn;
	read->fetch = fetch;
	read->returns = returns;
	fetch->read = read;
	fetch->chan = conn->chan;
	fetch->id = letter->id;

	if (rio_pool_get(&conn->loop->sinks, &fetch->buf, len,
			 rio_read_granted))
		rio_read_queue(read, head);
	else
		memcpy(rio_read_saved_head(read), head,
		       rio_read_inline_len(read));
}

static void rio_read_finish(struct rio_read *read, int error)
{
	struct rio_fetch *fetch = read->fetch;

	if (read->own_mr)
		ibv_dereg_mr(read->own_mr);
	rio_timer_stop(&read->held);
	read->fetch = NULL;
	if (!error) {
		rio_fetch_succeed(fetch);
		return;
	}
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
	read->own_mr = ibv_reg_mr(conn->pd, sink, read->len, access);
	return read->own_mr;
}

static void rio_read_chain(struct rio_read *read, const struct ibv_mr *mr,
			   u8 *sink)
{
	struct rio_conn *conn = read->conn;

	for (u32 i = 0; i < read->nr_ranges; i++) {
		const struct rio_remote *range = &read->ranges[i];
		struct ibv_send_wr *wr;

		wr = &rio_chain_add_transfer(conn, IBV_WR_RDMA_READ,
					     rio_wr_id(RIO_WR_READ,
						       read - conn->reads),
					     mr, sink, range->len)
			      ->wr;
		wr->wr.rdma.remote_addr = range->addr;
		wr->wr.rdma.rkey = range->rkey;
		if (i + 1 == read->nr_ranges)
			wr->send_flags = IBV_SEND_SIGNALED;
		sink += range->len;
	}
}

void rio_fetch_chain_reads(struct rio_conn *conn)
{
	struct rio_read *read, *next;

	list_for_each_entry_safe(read, next, &conn->reads_to_post, link) {
		u8 *sink = rio_read_sink(read);
		struct ibv_mr *mr = rio_read_sink_mr(read, sink);

		if (!mr) {
			rio_conn_fail_to(conn, "register a buffer");
			return;
		}
		rio_read_chain(read, mr, sink);
		read->posted_ms = rio_now_ms();
		list_move_tail(&read->link, &conn->reads_posted);
	}
}

static void rio_read_complete(struct rio_read *read)
{
	struct rio_conn *conn = read->conn;

	list_del_init(&read->link);
	if (read - conn->reads < conn->room.slots)
		rio_flow_read_done(&conn->flow, read - conn->reads);
	else if (read->returns)
		rio_flow_give_back(&conn->flow, read->returns);
	rio_conn_mark_dirty(conn);
	rio_read_finish(read, 0);
}

static void rio_read_released(struct rio_timer *timer)
{
	rio_read_complete(container_of(timer, struct rio_read, held));
}

void rio_fetch_read_done(struct rio_conn *conn, u32 index)
{
	struct rio_read *read = &conn->reads[index];
	u32 hold_ms = fault_delay_ms(FAULT_HOLD_READ);

	if (hold_ms) {
		read->held.fire = rio_read_released;
		rio_timer_start(conn->loop, &read->held, hold_ms);
	} else {
		rio_read_complete(read);
	}
}

static struct rio_fetch *rio_first_copy(struct rio_chan *chan,
					const struct rio_conn *conn)
{
	struct rio_fetch *fetch;

	list_for_each_entry(fetch, &chan->waiting_copies, link)
		if (fetch->conn == conn)
			break;
	return fetch;
}

void rio_fetch_fail_copies(struct rio_chan *chan, struct rio_conn *conn,
			   int error)
{
	struct rio_fetch *fetch;

	while ((fetch = rio_first_copy(chan, conn))) {
		list_del_init(&fetch->link);
		rio_pool_put(&fetch->buf);
		fetch->done(fetch, error);
	}
}

void rio_fetch_fail_all(struct rio_conn *conn)
{
	int error = rio_chan_closing(conn->chan) ? conn->error : -EAGAIN;

	rio_fetch_fail_copies(conn->chan, conn, error);
	for (u32 i = 0; conn->reads && i < rio_nr_reads(conn); i++)
		if (conn->reads[i].fetch)
			rio_read_finish(&conn->reads[i], error);
}
