// SPDX-License-Identifier: GPL-2.0
/*
 * A local link's frames. Ours are built in the ring. The listener's are copied out
 * and handled by whoever is already running: the listener itself, as it rings our
 * bell, or a client that polls for its reply.
 */
#include <linux/export.h>
#include <linux/poll.h>
#include <linux/sched.h>

#include "rio/local/local.h"

/* Tens of microseconds: about what a sleep and its wake-up would cost. */
#define RIO_POLLS_MAX 1024

static void rio_local_ring(struct rio_local *local)
{
	wake_up_interruptible_poll(&local->bell, EPOLLIN);
}

/* The last one back is used first, while it is in the cache. */
void rio_local_recv_post(struct rio_local *local, u32 index)
{
	local->free_recvs[local->nr_free_recvs++] = index;
}

void *rio_local_send_buffer(struct rio_local *local)
{
	return rio_ring_reserve(&local->rings, local->frame_size);
}

void rio_local_send_stage(struct rio_local *local, u32 len)
{
	rio_ring_commit(&local->rings, RIO_RECORD_FRAME, len);
}

void rio_local_post(struct rio_local *local)
{
	if (rio_ring_publish(&local->rings))
		rio_local_ring(local);
}

/* Returns false if there is no frame. The credits leave a receive for any. */
static bool rio_local_take(struct rio_local *local, struct list_head *done)
{
	struct rio_record record;
	void *frame;
	u32 index;

	if (!local->nr_free_recvs)
		return false;
	index = local->free_recvs[local->nr_free_recvs - 1];
	frame = local->frames + index * local->frame_size;
	if (!rio_ring_take(&local->rings, frame, local->frame_size, &record) ||
	    record.kind == RIO_RECORD_FETCH) {
		rio_conn_abort(local->conn, -EPROTO,
			       rio_refusal_text(RIO_BAD_RING));
		return false;
	}
	if (record.kind == RIO_RECORD_NONE)
		return false;
	local->nr_free_recvs--;
	rio_rx_frame(local->conn, index, frame, record.len, NULL, done);
	return true;
}

/* No more than an honest listener can have sent. Returns whether it is alive. */
static bool rio_local_take_all(struct rio_local *local)
{
	struct rio_conn *conn = local->conn;
	u32 budget = local->nr_recvs;
	LIST_HEAD(done);

	spin_lock_bh(&conn->chan->lock);
	while (budget-- && !rio_conn_aborted(conn) &&
	       rio_local_take(local, &done))
		;
	if (rio_ring_release(&local->rings))
		rio_local_ring(local);
	rio_conn_run_unlock(conn, &done);
	return !rio_conn_aborted(conn);
}

/*
 * We ask for the bell first, so that it comes again for whatever we miss.
 *
 * This may be the listener's task. With bottom halves off it is not preempted
 * while teardown waits, and a callback's last fput() is not left to it.
 */
void rio_local_receive(struct rio_local *local)
{
	local_bh_disable();
	rio_ring_ask_for_bell(&local->rings, true);
	if (down_read_trylock(&local->users)) {
		if (local->conn)
			rio_local_take_all(local);
		up_read(&local->users);
	}
	local_bh_enable();
}

static bool rio_local_poll(struct rio_local *local, bool (*is_over)(void *arg),
			   void *arg)
{
	u32 polls = RIO_POLLS_MAX;

	rio_ring_ask_for_bell(&local->rings, false);
	while (polls-- && !is_over(arg) && !need_resched()) {
		if (!rio_ring_has_records(&local->rings))
			cpu_relax();
		else if (!rio_local_take_all(local))
			break;
	}
	rio_ring_ask_for_bell(&local->rings, true);
	if (rio_ring_has_records(&local->rings))
		rio_local_take_all(local);
	return is_over(arg);
}

/* Returns the link with a hold on its connection, or NULL. */
static struct rio_local *rio_chan_hold_local(struct rio_chan *chan)
{
	struct rio_local *local = NULL;
	struct rio_conn *conn;

	spin_lock_bh(&chan->lock);
	conn = chan->conns[0];
	if (conn && rio_conn_usable(conn) && conn->local &&
	    down_read_trylock(&conn->local->users)) {
		local = conn->local;
		kref_get(&local->ref);
	}
	spin_unlock_bh(&chan->lock);
	return local;
}

/**
 * rio_chan_poll() - wait briefly, without sleeping, for a peer on this host
 * @chan: the channel; nothing happens unless it is connected by shared memory
 * @is_over: whether what the caller waits for has happened; must not sleep
 * @arg: passed to it
 *
 * This spares both sides a wake-up. What arrives is handled here, so any of the
 * channel's callbacks but &rio_chan_ops.closed may run.
 *
 * Context: Process, with no lock that a callback takes.
 * Return: Whether it is over.
 */
bool rio_chan_poll(struct rio_chan *chan, bool (*is_over)(void *arg), void *arg)
{
	struct rio_local *local = rio_chan_hold_local(chan);
	bool over;

	if (!local)
		return is_over(arg);
	over = rio_local_poll(local, is_over, arg);
	up_read(&local->users);
	rio_local_put(local);
	return over;
}
EXPORT_SYMBOL_NS_GPL(rio_chan_poll, RIOFS_RIO);
