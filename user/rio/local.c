// SPDX-License-Identifier: GPL-2.0
/* A local link at work. Nothing here waits for the peer. */
#include "user/rio/local.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <uapi/rio.h>
#include <unistd.h>

#include "user/rio/conn.h"

/* One connection's share of an iteration. */
#define RIO_LOCAL_BATCH 32

static bool rio_local_has_kernel(const struct rio_local *local)
{
	return local->device.fd >= 0;
}

static void rio_local_hung_up(struct rio_conn *conn)
{
	rio_conn_fail(conn, -ECONNRESET, "the peer hung up");
}

/* What it has sent still counts, but it can go on writing to its ring. */
static void rio_local_finish(struct rio_conn *conn)
{
	conn->local->records_left = RIO_RING_SIZE / RIO_RING_ALIGN;
	rio_cq_drain(conn);
	rio_local_hung_up(conn);
}

/* A bell that does not fit in the socket has others ahead of it. */
static void rio_local_ring(struct rio_local *local)
{
	if (rio_local_has_kernel(local))
		ioctl(local->device.fd, RIO_IOC_BELL);
	else
		send(local->sock.fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void *rio_local_reserve(struct rio_local *local, u32 len)
{
	void *record = rio_ring_reserve(&local->rings, len);

	local->short_of_room = !record;
	return record;
}

/* The kernel's bell for room is the same word, so asking anew can erase one. */
void rio_local_arm(struct rio_conn *conn)
{
	rio_ring_ask_for_bell(&conn->local->rings, true);
	if (conn->local->short_of_room)
		rio_conn_mark_dirty(conn);
}

void rio_local_publish(struct rio_local *local)
{
	if (rio_ring_publish(&local->rings))
		rio_local_ring(local);
}

static void rio_local_wake(struct rio_conn *conn)
{
	conn->armed = false;
	rio_conn_mark_polled(conn);
	rio_conn_mark_dirty(conn);
}

void rio_local_sock_ready(struct rio_watch *watch)
{
	struct rio_conn *conn =
		container_of(watch, struct rio_local, sock)->conn;
	char bell;
	ssize_t len = recv(watch->fd, &bell, sizeof(bell), 0);

	if (len > 0 || (len < 0 && errno == EAGAIN)) {
		rio_local_wake(conn);
		return;
	}
	rio_local_finish(conn);
}

/* It stays readable for as long as we do not ask for the bell. */
void rio_local_device_ready(struct rio_watch *watch)
{
	rio_local_wake(container_of(watch, struct rio_local, device)->conn);
}

/* Returns how many bytes have passed, which is 0 if the pipe has to wait. */
static u32 rio_local_splice(struct rio_conn *conn, int fd, const void *data,
			    u32 len)
{
	struct iovec vec = { (void *)data, len };
	ssize_t done = vmsplice(fd, &vec, 1, SPLICE_F_NONBLOCK);

	if (done > 0) {
		conn->flow.stats.count[RIO_STAT_LOCAL_BYTES] += done;
		return done;
	}
	if (!done || errno == EPIPE)
		rio_local_hung_up(conn);
	else if (errno != EAGAIN)
		rio_conn_fail(conn, -EIO, "its pipe failed: %m");
	return 0;
}

static void rio_local_feed(struct rio_conn *conn)
{
	struct rio_local *local = conn->local;
	struct rio_key *key;

	while (!rio_conn_closing(conn) &&
	       (key = list_first_entry_or_null(&local->feeding, struct rio_key,
					       link))) {
		const struct rio_msg *msg = key->msg;

		local->fed += rio_local_splice(conn, local->pipe_out,
					       msg->body + local->fed,
					       msg->body_len - local->fed);
		if (local->fed < msg->body_len)
			return;
		local->fed = 0;
		list_del_init(&key->link);
	}
}

static struct rio_read *rio_local_first_read(struct rio_conn *conn)
{
	struct rio_read *read;

	list_for_each_entry(read, &conn->reads_posted, link)
		if (!rio_timer_running(&read->held))
			break;
	return read;
}

/* The pipe has the sender's own pages, which it reuses once it has closed. */
static void rio_local_drain(struct rio_conn *conn)
{
	struct rio_local *local = conn->local;
	struct rio_read *read;
	bool any = false;

	while (!rio_conn_closing(conn) && (read = rio_local_first_read(conn))) {
		u32 done =
			rio_local_splice(conn, local->pipe_in.fd,
					 rio_read_sink(read) + local->drained,
					 read->len - local->drained);

		any |= done;
		local->drained += done;
		if (local->drained < read->len)
			break;
		local->drained = 0;
		/* Pairs with rio_local_stop(). */
		smp_mb();
		if (READ_ONCE(local->rings.in->closed))
			rio_local_hung_up(conn);
		else
			rio_fetch_read_done(conn, read - conn->reads);
	}
	/* The sender may be waiting for the room. */
	if (any && rio_local_first_read(conn))
		rio_local_ring(local);
}

void rio_local_pipe_ready(struct rio_watch *watch)
{
	struct rio_conn *conn =
		container_of(watch, struct rio_local, pipe_in)->conn;
	int unread = 0;

	if (rio_local_first_read(conn))
		rio_local_drain(conn);
	else if (!ioctl(watch->fd, FIONREAD, &unread) && unread)
		rio_conn_fail(conn, -EPROTO, "it sent bytes unasked");
	else
		rio_local_finish(conn);
}

static void rio_local_take_fetch(struct rio_conn *conn, const void *record,
				 u32 len)
{
	struct rio_key *key = NULL;
	u32 index;

	memcpy(&index, record, sizeof(index));
	if (len == sizeof(index) && index < rio_nr_keys(conn))
		key = &conn->keys[index];
	if (!key || !key->msg || key->fetched ||
	    rio_local_has_kernel(conn->local)) {
		rio_conn_count(conn, RIO_STAT_FRAMES_REFUSED);
		rio_conn_fail(conn, -EPROTO, "%s",
			      rio_refusal_text(RIO_BAD_KEY));
		return;
	}
	key->fetched = true;
	list_add_tail(&key->link, &conn->local->feeding);
}

/* Returns false if there is no record. The credits leave a receive for any. */
static bool rio_local_take(struct rio_conn *conn)
{
	struct rio_record record;
	struct rio_recv *recv;
	void *frame;

	if (!conn->recvs_to_post || !conn->local->records_left)
		return false;
	conn->local->records_left--;
	recv = container_of(conn->recvs_to_post, struct rio_recv, wr);
	frame = (void *)(uintptr_t)recv->sge.addr;
	if (!rio_ring_take(&conn->local->rings, frame, recv->sge.length,
			   &record)) {
		rio_conn_count(conn, RIO_STAT_FRAMES_REFUSED);
		rio_conn_fail(conn, -EPROTO, "%s",
			      rio_refusal_text(RIO_BAD_RING));
		return false;
	}
	if (record.kind == RIO_RECORD_FETCH) {
		rio_local_take_fetch(conn, frame, record.len);
	} else if (record.kind == RIO_RECORD_FRAME) {
		conn->recvs_to_post = recv->wr.next;
		rio_rx_frame(conn, recv, record.len, NULL);
	}
	return record.kind != RIO_RECORD_NONE;
}

bool rio_local_poll(struct rio_conn *conn)
{
	struct rio_local *local = conn->local;
	u32 nr = 0;

	if (!rio_ring_has_records(&local->rings))
		return false;
	while (nr < RIO_LOCAL_BATCH && !rio_conn_closing(conn) &&
	       rio_local_take(conn))
		nr++;
	if (rio_ring_release(&local->rings))
		rio_local_ring(local);
	return nr;
}

/* The kernel refuses a key once its side has closed. */
static bool rio_local_copy(struct rio_conn *conn,
			   const struct rio_remote *range, u8 *data, u32 len,
			   bool write)
{
	int fd = conn->local->device.fd;

	for (u32 piece; len; data += piece, len -= piece, range++) {
		off_t at = RIO_KEY_POSITION(range->rkey, range->addr);

		piece = min_t(u32, range->len, len);
		if ((write ? pwrite(fd, data, piece, at) :
			     pread(fd, data, piece, at)) != piece) {
			rio_conn_fail(conn, -ECONNRESET,
				      "cannot reach what it has lent: %m");
			return false;
		}
		conn->flow.stats.count[RIO_STAT_LOCAL_BYTES] += piece;
	}
	return true;
}

bool rio_local_write(struct rio_conn *conn, const struct rio_remote *sink,
		     const void *data, u32 len)
{
	return rio_local_copy(conn, sink, (u8 *)data, len, true);
}

static bool rio_local_ask(struct rio_local *local, const struct rio_read *read)
{
	const u32 *key = &read->ranges[0].rkey;
	void *record = rio_local_reserve(local, sizeof(*key));

	if (!record)
		return false;
	memcpy(record, key, sizeof(*key));
	rio_ring_commit(&local->rings, RIO_RECORD_FETCH, sizeof(*key));
	return true;
}

static void rio_local_start_reads(struct rio_conn *conn)
{
	bool kernel = rio_local_has_kernel(conn->local);
	struct rio_read *read;

	while (!rio_conn_closing(conn) &&
	       (read = list_first_entry_or_null(&conn->reads_to_post,
						struct rio_read, link))) {
		if (kernel ? !rio_local_copy(conn, read->ranges,
					     rio_read_sink(read), read->len,
					     false) :
			     !rio_local_ask(conn->local, read))
			return;
		read->posted_ms = rio_now_ms();
		list_move_tail(&read->link, &conn->reads_posted);
		if (kernel)
			rio_fetch_read_done(conn, read - conn->reads);
	}
}

void rio_local_post(struct rio_conn *conn)
{
	if (fault_fires(FAULT_FAIL_POST))
		rio_conn_fail_to(conn, "post work requests");
	if (rio_conn_closing(conn))
		return;
	rio_local_publish(conn->local);
	rio_local_start_reads(conn);
	rio_local_feed(conn);
	rio_local_publish(conn->local);
}
