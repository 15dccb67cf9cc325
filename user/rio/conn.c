// SPDX-License-Identifier: GPL-2.0
/*
 * A connection's life. Whatever goes wrong calls rio_conn_fail(), which only
 * marks it; the loop calls rio_conn_destroy() at the end of the iteration, when
 * no caller holds it any more.
 */
#include "user/rio/conn.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void rio_conn_fail(struct rio_conn *conn, int error, const char *format, ...)
{
	char cause[ERROR_TEXT_SIZE];
	va_list args;

	if (rio_conn_closing(conn))
		return;
	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);

	conn->error = error_set(&conn->why, error ?: -ECONNABORTED, "%s: %s",
				conn->peer.text, cause);
	conn->state = RIO_CONN_CLOSING;
	list_add_tail(&conn->closing_link, &conn->loop->closing);
}

void rio_conn_fail_to(struct rio_conn *conn, const char *what)
{
	struct error err;
	int code = rio_resource_error(&conn->loop->config, -(abs(errno) ?: EIO),
				      what, &err);

	rio_conn_abort(conn, code, err.text);
}

void rio_conn_abort(struct rio_conn *conn, int error, const char *cause)
{
	rio_conn_fail(conn, error, "%s", cause);
}

static void rio_conn_deadline(struct rio_timer *timer)
{
	struct rio_conn *conn = container_of(timer, struct rio_conn, deadline);

	if (conn->state == RIO_CONN_ESTABLISHED)
		rio_watchdog_check(conn);
	else
		rio_conn_fail(
			conn, -ETIMEDOUT,
			"no answer within %g s; check that the host is up and has an RDMA device on that address",
			conn->loop->config.connect_timeout_ms / 1000.0);
}

const struct rio_terms *rio_conn_own_terms(const struct rio_conn *conn)
{
	const struct rio_config *config = &conn->loop->config;

	return conn->connector && config->offer.version ? &config->offer :
							  &config->terms;
}

struct rio_conn *rio_conn_create(struct rio_loop *loop, struct rdma_cm_id *id,
				 const struct addr *peer,
				 const struct rio_terms *agreed)
{
	struct rio_conn *conn = calloc(1, sizeof(*conn));
	const struct rio_terms *own;

	if (!conn)
		return NULL;
	conn->loop = loop;
	conn->id = id;
	conn->connector = !agreed;
	own = rio_conn_own_terms(conn);
	conn->room = rio_terms_room(agreed ?: own);
	conn->nr_recvs = agreed ? rio_terms_receives(agreed) :
				  rio_terms_room_receives(own);
	id->context = conn;
	rio_id_hold(id, &conn->id_held);
	addr_format(peer, &conn->peer);
	rio_flow_init(&conn->flow, rio_terms_base_depth(&conn->room));
	if (agreed)
		rio_flow_agree(&conn->flow, agreed, own->window, false);
	conn->flow.strict_acks = loop->config.strict_acks;

	INIT_LIST_HEAD(&conn->polled_link);
	INIT_LIST_HEAD(&conn->dirty_link);
	INIT_LIST_HEAD(&conn->waiting_copies);
	INIT_LIST_HEAD(&conn->pushing);
	INIT_LIST_HEAD(&conn->reads_to_post);
	INIT_LIST_HEAD(&conn->reads_posted);
	INIT_LIST_HEAD(&conn->free_keys);
	INIT_LIST_HEAD(&conn->acked_keys);
	INIT_LIST_HEAD(&conn->invalidating_keys);
	list_add_tail(&conn->link, &loop->conns);
	loop->nr_conns++;

	conn->deadline.fire = rio_conn_deadline;
	rio_timer_start(loop, &conn->deadline, loop->config.connect_timeout_ms);
	return conn;
}

void rio_conn_established(struct rio_conn *conn)
{
	if (conn->state != RIO_CONN_CONNECTING)
		return;
	conn->state = RIO_CONN_ESTABLISHED;
	conn->last_msg_sent_ms = rio_now_ms();
	conn->last_msg_heard_ms = conn->last_msg_sent_ms;
	rio_timer_stop(&conn->deadline);
	rio_conn_mark_dirty(conn);
	if (conn->ops->established)
		conn->ops->established(conn);
}

void rio_conn_destroy(struct rio_conn *conn)
{
	struct rio_loop *loop = conn->loop;

	rio_qp_stop(conn);
	rio_keys_finish(conn);
	rio_tx_fail_msgs(conn);
	rio_fetch_fail_all(conn);
	if (conn->ops)
		conn->ops->closed(conn, conn->error, conn->why.text);

	rio_sharing_leave(conn);
	rio_qp_free(conn);
	rio_id_destroy(conn->id, &conn->id_held);
	rio_timer_stop(&conn->deadline);
	rio_stats_add(&loop->past_stats, &conn->flow.stats);
	list_del_init(&conn->polled_link);
	list_del_init(&conn->dirty_link);
	list_del_init(&conn->closing_link);
	list_del_init(&conn->link);
	loop->nr_conns--;
	free(conn);
}

void *rio_conn_context(const struct rio_conn *conn)
{
	return conn->context;
}

const char *rio_conn_peer(const struct rio_conn *conn)
{
	return conn->peer.text;
}

void rio_conn_ends(const struct rio_conn *conn, struct addr *own,
		   struct addr *peer)
{
	*own = (struct addr){};
	*peer = (struct addr){};
	addr_from_sockaddr(own, rdma_get_local_addr(conn->id));
	addr_from_sockaddr(peer, rdma_get_peer_addr(conn->id));
}

void rio_conn_bar_memory(struct rio_conn *conn, const char *cause)
{
	conn->barred = cause;
}

void rio_conn_lift_bar(struct rio_conn *conn)
{
	conn->barred = NULL;
}

const struct rio_terms *rio_conn_terms(const struct rio_conn *conn)
{
	return &conn->flow.terms;
}

const struct rio_stats *rio_conn_stats(const struct rio_conn *conn)
{
	return &conn->flow.stats;
}

u64 rio_conn_heard_ms(const struct rio_conn *conn)
{
	return conn->heard_ms;
}

bool rio_conn_is_reading(const struct rio_conn *conn)
{
	return !list_empty(&conn->reads_posted);
}

bool rio_conn_idle(const struct rio_conn *conn)
{
	return rio_flow_idle(&conn->flow) && list_empty(&conn->pushing);
}
