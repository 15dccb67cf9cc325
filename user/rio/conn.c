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

#include "user/rio/local.h"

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
	conn->state = RIO_CLOSING;
	list_add_tail(&conn->closing_link, &conn->loop->closing);
	rio_chan_lose(conn);
}

void rio_conn_fail_to(struct rio_conn *conn, const char *what)
{
	struct error err;
	int code = rio_resource_error(&conn->loop->config, -(abs(errno) ?: EIO),
				      what, &err);

	rio_conn_fail(conn, code, "%s", err.text);
}

static void rio_conn_deadline(struct rio_timer *timer)
{
	struct rio_conn *conn = container_of(timer, struct rio_conn, deadline);

	if (conn->state == RIO_ESTABLISHED)
		rio_watchdog_check(conn);
	else
		rio_conn_fail(
			conn, -ETIMEDOUT,
			"no answer within %g s; check that %s",
			conn->loop->config.connect_timeout_ms / 1000.0,
			conn->local ?
				"the server is not stopped" :
				"the host is up and has an RDMA device on that address");
}

struct rio_conn *rio_conn_create(struct rio_chan *chan, u32 path,
				 const struct addr *peer,
				 const struct rio_terms *own,
				 const struct rio_terms *agreed)
{
	struct rio_conn *conn = calloc(1, sizeof(*conn));
	struct rio_loop *loop = chan->loop;

	if (!conn)
		return NULL;
	conn->loop = loop;
	conn->chan = chan;
	conn->path = path;
	conn->own = *own;
	conn->room = rio_terms_room(agreed ?: own);
	conn->nr_recvs = agreed ? rio_terms_receives(agreed) :
				  rio_terms_room_receives(own);
	addr_format(peer, &conn->peer);
	rio_flow_init(&conn->flow, rio_terms_base_depth(&conn->room));
	if (agreed)
		rio_flow_agree(&conn->flow, agreed, own->window, false);
	conn->flow.strict_acks = loop->config.strict_acks;
	INIT_LIST_HEAD(&conn->polled_link);
	INIT_LIST_HEAD(&conn->dirty_link);
	INIT_LIST_HEAD(&conn->pushing);
	INIT_LIST_HEAD(&conn->reads_to_post);
	INIT_LIST_HEAD(&conn->reads_posted);
	INIT_LIST_HEAD(&conn->free_keys);
	INIT_LIST_HEAD(&conn->acked_keys);
	INIT_LIST_HEAD(&conn->invalidating_keys);
	list_add_tail(&conn->link, &loop->conns);
	loop->nr_conns++;
	chan->conns[path] = conn;
	conn->deadline.fire = rio_conn_deadline;
	rio_timer_start(loop, &conn->deadline, loop->config.connect_timeout_ms);
	return conn;
}

void rio_conn_agree(struct rio_conn *conn, const void *data, size_t len)
{
	enum rio_refusal refusal;
	struct rio_terms agreed;

	refusal = rio_path_accept_parse(data, len, &conn->own, &agreed,
					&conn->join);
	if (!refusal)
		refusal = rio_flow_agree(&conn->flow, &agreed, conn->own.window,
					 true);
	if (refusal)
		rio_conn_fail(conn, -EPROTO, "refused its terms: %s",
			      rio_refusal_text(refusal));
}

bool rio_conn_rejected(struct rio_conn *conn, const void *data, size_t len)
{
	u32 reason = rio_reject_parse(data, len);

	if (reason == RIO_REJECT_NO_RESOURCES)
		rio_conn_fail(
			conn, -EBUSY,
			"rejected: the peer is out of connections or memory; see its log");
	else if (reason == RIO_REJECT_MTU)
		rio_conn_fail(conn, -EMSGSIZE, "rejected: %s; make them equal",
			      RIO_MTU_EXCEEDS_PEERS);
	else if (reason)
		rio_conn_fail(
			conn, -EPROTO,
			"rejected: the peer does not take RIO version %u at depth %u; see its log",
			RIO_VERSION, rio_terms_base_depth(&conn->room));
	return reason;
}

void rio_conn_ends(const struct rio_conn *conn, struct addr *own,
		   struct addr *peer)
{
	if (conn->local) {
		*own = conn->local->own_end;
		*peer = conn->local->peer_end;
		return;
	}
	*own = (struct addr){};
	*peer = (struct addr){};
	addr_from_sockaddr(own, rdma_get_local_addr(conn->id));
	addr_from_sockaddr(peer, rdma_get_peer_addr(conn->id));
}

static void rio_end_encode(struct rio_wire_end *end, const struct addr *addr)
{
	size_t len;
	const u8 *ip = addr_ip(addr, &len);

	rio_end_set(end, ip, len, addr_port(addr));
}

void rio_ends_encode(struct rio_wire_ends *ends, const struct addr *connector,
		     const struct addr *listener)
{
	rio_end_encode(&ends->connector, connector);
	rio_end_encode(&ends->listener, listener);
}

static void rio_conn_take_path(struct rio_conn *conn)
{
	struct rio_paths *paths = &conn->chan->paths;
	bool first = !paths->founded;
	struct rio_wire_ends ends;
	enum rio_refusal refusal;
	struct addr own, peer;

	rio_conn_ends(conn, &own, &peer);
	rio_ends_encode(&ends, &own, &peer);
	refusal = rio_paths_established(paths, conn->path, &conn->join, &ends);
	if (refusal)
		rio_conn_fail(conn, -EPROTO, "refused its terms: %s",
			      rio_refusal_text(refusal));
	else if (first)
		rio_chan_found(conn);
	rio_chan_mark_dirty(conn->chan);
}

void rio_conn_established(struct rio_conn *conn)
{
	if (conn->state == RIO_CONNECTING && conn->chan->target)
		rio_conn_take_path(conn);
	if (conn->state != RIO_CONNECTING)
		return;
	conn->state = RIO_ESTABLISHED;
	conn->last_msg_sent_ms = rio_now_ms();
	rio_timer_stop(&conn->deadline);
	rio_conn_mark_dirty(conn);
	rio_chan_established(conn->chan);
}

/* Its memory stays with the channel, for the loans that the client has kept. */
void rio_conn_destroy(struct rio_conn *conn)
{
	struct rio_chan *chan = conn->chan;

	if (conn->local)
		rio_local_stop(conn->local);
	else if (conn->id)
		rio_qp_stop(conn);
	rio_keys_finish(conn);
	rio_tx_fail_msgs(conn);
	rio_fetch_fail_all(conn);

	rio_sharing_leave(conn);
	rio_qp_free(conn);
	if (conn->local)
		rio_local_free(conn->local);
	else if (conn->id)
		rio_id_destroy(conn->id, &conn->id_held);
	rio_timer_stop(&conn->deadline);
	list_del_init(&conn->polled_link);
	list_del_init(&conn->dirty_link);
	list_del_init(&conn->closing_link);
	list_move_tail(&conn->link, &chan->retired);
	conn->loop->nr_conns--;

	rio_stats_add(&chan->paths.stats, &conn->flow.stats);
	rio_paths_down(&chan->paths, conn->path, rio_now_ms());
	chan->conns[conn->path] = NULL;
	rio_chan_mark_dirty(chan);
}
