// SPDX-License-Identifier: GPL-2.0
/*
 * Memory lent to the peer: a message's body to read, or room for its reply to
 * write, until the ack or the return. With windows a key goes round: free, bound
 * ahead of the SEND, acked, invalidating; the peer's SEND may save it the last
 * two. Without them the memory is registered in the connection's own protection
 * domain. A message is done when its last key is free.
 */
#include <stdlib.h>

#include "user/rio/conn.h"

bool rio_keys_create(struct rio_conn *conn)
{
	conn->keys = calloc(rio_nr_keys(conn), sizeof(*conn->keys));
	if (!conn->keys)
		return false;
	for (u32 i = 0; i < rio_nr_keys(conn); i++) {
		struct rio_key *key = &conn->keys[i];

		list_add_tail(&key->link, &conn->free_keys);
		conn->nr_free_keys++;
		if (!rio_conn_has_windows(conn))
			continue;
		key->window = ibv_alloc_mw(conn->pd, IBV_MW_TYPE_2);
		if (!key->window)
			return false;
	}
	return true;
}

static struct rio_key *rio_first_key(struct list_head *keys)
{
	return list_first_entry_or_null(keys, struct rio_key, link);
}

static bool rio_key_bind(struct rio_conn *conn, struct rio_key *key,
			 const struct rio_buf *buf,
			 const struct rio_remote *range, unsigned int access)
{
	struct ibv_mr *mr = rio_device_slab_mr(conn->device, buf->slab);
	struct ibv_send_wr *wr;

	if (!mr)
		return false;
	key->rkey = ibv_inc_rkey(key->window->rkey);
	wr = &rio_chain_add(conn, IBV_WR_BIND_MW, rio_wr_id(RIO_WR_BIND, 0))
		      ->wr;
	wr->bind_mw.mw = key->window;
	wr->bind_mw.rkey = key->rkey;
	wr->bind_mw.bind_info = (struct ibv_mw_bind_info){
		.mr = mr,
		.addr = range->addr,
		.length = range->len,
		.mw_access_flags = access,
	};
	return true;
}

static bool rio_key_register(struct rio_conn *conn, struct rio_key *key,
			     const struct rio_remote *range,
			     unsigned int access)
{
	if (access & IBV_ACCESS_REMOTE_WRITE)
		access |= IBV_ACCESS_LOCAL_WRITE;
	key->own_mr = ibv_reg_mr(conn->pd, (void *)(uintptr_t)range->addr,
				 range->len, access);
	if (key->own_mr)
		key->rkey = key->own_mr->rkey;
	return key->own_mr;
}

/* Lends @msg's sink, or else its body, and describes that in @range. */
static bool rio_key_lend(struct rio_conn *conn, struct rio_msg *msg, bool sink,
			 struct rio_remote *range)
{
	unsigned int access = sink ? IBV_ACCESS_REMOTE_WRITE :
				     IBV_ACCESS_REMOTE_READ;
	struct rio_key *key = rio_first_key(&conn->free_keys);
	const struct rio_buf *buf = sink ? msg->sink : msg->buf;

	range->addr = (uintptr_t)(sink ? buf->data : msg->body);
	range->len = sink ? buf->len : msg->body_len;
	if (conn->local) {
		/* The peer asks us for the bytes, by the key's index. */
		range->addr = 0;
		key->rkey = key - conn->keys;
		key->fetched = false;
	} else if (fault_fires(FAULT_FAIL_REG) ||
		   !(key->window ?
			     rio_key_bind(conn, key, buf, range, access) :
			     rio_key_register(conn, key, range, access))) {
		rio_conn_fail_to(conn, "register a buffer");
		return false;
	}
	range->rkey = key->rkey;
	list_del_init(&key->link);
	conn->nr_free_keys--;
	key->msg = msg;
	msg->keys[msg->nr_keys++] = key;
	return true;
}

bool rio_keys_lend(struct rio_conn *conn, struct rio_tx *tx)
{
	struct rio_msg *msg = rio_job_msg(tx->job);
	struct rio_ranges *ranges = &tx->ranges;

	msg->nr_keys = 0;
	if (tx->type == RIO_READ_REQ)
		return rio_key_lend(conn, msg, false, &tx->remote);

	ranges->nr_sources = !!msg->job.remote_len;
	ranges->nr_sinks = !!msg->job.sink_len;
	/* Send With Invalidate on a plain registration is fatal. */
	ranges->may_invalidate = rio_conn_has_windows(conn);
	return (!ranges->nr_sources ||
		rio_key_lend(conn, msg, false, &ranges->range[0])) &&
	       (!ranges->nr_sinks ||
		rio_key_lend(conn, msg, true,
			     &ranges->range[ranges->nr_sources]));
}

void rio_keys_settle(struct rio_conn *conn, struct rio_msg *msg)
{
	if (msg->nr_keys || msg->job.state != RIO_JOB_IDLE)
		return;
	if (msg->job.busy)
		rio_flow_requeue(&conn->flow, &msg->job);
	else
		rio_send_settle(conn, msg, RIO_FATE_TAKEN);
}

static void rio_key_release(struct rio_conn *conn, struct rio_key *key,
			    enum rio_stat how)
{
	struct rio_msg *msg = key->msg;

	/* The library leaves it to us to track a type-2 window's key. */
	if (key->window)
		key->window->rkey = key->rkey;
	list_move_tail(&key->link, &conn->free_keys);
	conn->nr_free_keys++;
	rio_conn_count(conn, how);
	key->msg = NULL;
	msg->nr_keys--;
	rio_keys_settle(conn, msg);
}

static void rio_key_acked(struct rio_conn *conn, struct rio_key *key)
{
	/* Such a key is on no list, unless its bytes are still going out. */
	if (conn->local && list_empty(&key->link)) {
		rio_key_release(conn, key, RIO_STAT_LOCAL_INVALIDATIONS);
		return;
	}
	if (conn->local) {
		rio_conn_fail(conn, -EPROTO, "it acked what it was fetching");
		list_move_tail(&key->link, &conn->acked_keys);
		return;
	}
	list_add_tail(&key->link, &conn->acked_keys);
	key->acked_ms = conn->heard_ms;
	if (key->window)
		return;
	errno = ibv_dereg_mr(key->own_mr);
	if (errno) {
		rio_conn_fail_to(conn, "deregister a buffer");
		return;
	}
	key->own_mr = NULL;
	rio_key_release(conn, key, RIO_STAT_LOCAL_INVALIDATIONS);
}

/* The last key may end @msg. */
void rio_keys_take_back(struct rio_conn *conn, struct rio_msg *msg)
{
	int invalidated = msg->job.invalidated;

	for (int i = 0, nr = msg->nr_keys; i < nr; i++) {
		if (i == invalidated)
			rio_key_release(conn, msg->keys[i],
					RIO_STAT_REMOTE_INVALIDATIONS);
		else
			rio_key_acked(conn, msg->keys[i]);
	}
}

void rio_keys_chain_invalidations(struct rio_conn *conn)
{
	struct rio_send_wr *last = NULL;
	struct rio_key *key;

	while (!conn->local && (key = rio_first_key(&conn->acked_keys))) {
		last = rio_chain_add(conn, IBV_WR_LOCAL_INV,
				     rio_wr_id(RIO_WR_INVALIDATE,
					       key - conn->keys));
		last->wr.invalidate_rkey = key->rkey;
		list_move_tail(&key->link, &conn->invalidating_keys);
	}
	if (last)
		last->wr.send_flags = IBV_SEND_SIGNALED;
}

void rio_keys_invalidated(struct rio_conn *conn, u32 last)
{
	struct rio_key *key;

	do {
		key = rio_first_key(&conn->invalidating_keys);
		rio_key_release(conn, key, RIO_STAT_LOCAL_INVALIDATIONS);
	} while (key != &conn->keys[last]);
}

void rio_keys_revoke(struct rio_conn *conn)
{
	for (u32 i = 0; conn->keys && i < rio_nr_keys(conn); i++) {
		struct rio_key *key = &conn->keys[i];

		if (key->window)
			ibv_dealloc_mw(key->window);
		if (key->own_mr)
			ibv_dereg_mr(key->own_mr);
		key->window = NULL;
		key->own_mr = NULL;
	}
}

void rio_keys_finish(struct rio_conn *conn)
{
	struct rio_key *key;

	while ((key = rio_first_key(&conn->invalidating_keys)))
		rio_key_release(conn, key, RIO_STAT_LOCAL_INVALIDATIONS);
	while ((key = rio_first_key(&conn->acked_keys)))
		rio_key_release(conn, key, RIO_STAT_LOCAL_INVALIDATIONS);
}
