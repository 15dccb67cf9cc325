// SPDX-License-Identifier: GPL-2.0
/*
 * Memory lent to the peer: one message's body, read-only, until its ack. With
 * windows a key goes round: free, bound ahead of the SEND, acked, invalidating,
 * and the message is done when the invalidation completes. Without them the
 * body is registered in the connection's own protection domain.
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
			 const struct rio_msg *msg)
{
	struct ibv_mr *mr = rio_device_slab_mr(conn->device, msg->buf->slab);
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
		.addr = (uintptr_t)msg->body,
		.length = msg->body_len,
		.mw_access_flags = IBV_ACCESS_REMOTE_READ,
	};
	return true;
}

static bool rio_key_register(struct rio_conn *conn, struct rio_key *key,
			     const struct rio_msg *msg)
{
	key->own_mr = ibv_reg_mr(conn->pd, (void *)msg->body, msg->body_len,
				 IBV_ACCESS_REMOTE_READ);
	if (key->own_mr)
		key->rkey = key->own_mr->rkey;
	return key->own_mr;
}

bool rio_key_lend(struct rio_conn *conn, struct rio_msg *msg,
		  struct rio_remote *remote)
{
	struct rio_key *key = rio_first_key(&conn->free_keys);

	if (fault_fires(FAULT_FAIL_REG) ||
	    !(key->window ? rio_key_bind(conn, key, msg) :
			    rio_key_register(conn, key, msg))) {
		rio_conn_fail_to(conn, "register a buffer");
		return false;
	}
	list_del_init(&key->link);
	key->msg = msg;
	msg->key = key;
	*remote = (struct rio_remote){
		.addr = (uintptr_t)msg->body,
		.rkey = key->rkey,
		.len = msg->body_len,
	};
	return true;
}

static void rio_key_release(struct rio_conn *conn, struct rio_key *key)
{
	/* The library leaves it to us to track a type-2 window's key. */
	if (key->window)
		key->window->rkey = key->rkey;
	list_move_tail(&key->link, &conn->free_keys);
	rio_conn_count(conn, RIO_STAT_LOCAL_INVALIDATIONS);
	key->msg->done(key->msg, 0);
}

void rio_key_acked(struct rio_conn *conn, struct rio_key *key)
{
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
	rio_key_release(conn, key);
}

void rio_keys_chain_invalidations(struct rio_conn *conn)
{
	struct rio_send_wr *last = NULL;
	struct rio_key *key;

	while ((key = rio_first_key(&conn->acked_keys))) {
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
		rio_key_release(conn, key);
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
		rio_key_release(conn, key);
	while ((key = rio_first_key(&conn->acked_keys)))
		rio_key_release(conn, key);
}
