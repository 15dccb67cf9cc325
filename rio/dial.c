// SPDX-License-Identifier: GPL-2.0
/* A connector's side: shared memory if it can, and otherwise every route. */
#include <linux/export.h>
#include <net/net_namespace.h>

#include "rio/link.h"

static bool rio_dial_numbers(const struct rio_chan_attr *attr, bool local)
{
	return attr->ordering || (attr->nr_routes > 1 && !local);
}

static struct rio_conn *rio_dial_alloc(struct rio_chan *chan, u32 path)
{
	struct rio_terms own = chan->attr.terms;
	struct rio_conn_plan plan = {
		.peer = &chan->routes[path].remote.sa,
		.max_body = min_not_zero(chan->attr.max_body, RIO_MSG_MAX),
		.local = chan->trying_local,
	};
	struct rio_conn *conn;

	if (plan.local) {
		plan.peer = &chan->peer.sa;
		own = rio_terms_local(own);
		own.frame_size = RIO_FRAME_SIZE;
		own.window = 0;
	}
	if (rio_dial_numbers(&chan->attr, plan.local))
		rio_terms_add_paths(&own);
	plan.room = rio_terms_room(&own);
	plan.nr_recvs = rio_terms_room_receives(&own);
	conn = rio_conn_alloc(chan, &plan);
	if (!conn)
		return NULL;
	conn->own = own;
	if (plan.local)
		conn->flow.lend_above = RIO_LOCAL_COPIED_MAX;
	return conn;
}

static void rio_dial_path(struct rio_chan *chan, u32 path)
{
	const struct sockaddr *from = &chan->routes[path].local.sa;
	struct rio_conn *conn = rio_dial_alloc(chan, path);
	struct rio_wire_path_offer offer;
	struct rio_join join;
	u8 len;

	spin_lock_bh(&chan->lock);
	join = rio_paths_connect(&chan->paths, path, conn ? &conn->flow : NULL,
				 rio_now_ms());
	if (conn)
		rio_conn_install(conn, path);
	spin_unlock_bh(&chan->lock);
	if (!conn) {
		if (!chan->paths.founded)
			chan->last_fault =
				(struct rio_fault){ -ENOMEM, "out of memory" };
		rio_chan_kick(chan);
		return;
	}

	len = rio_path_offer_encode(&offer, &conn->own, &join);
	if (conn->local)
		rio_local_connect(conn->local, chan->net, &offer, len);
	else
		rcore_link_connect(conn->link, chan->net,
				   from->sa_family ? from : NULL,
				   &conn->peer.sa,
				   chan->attr.connect_timeout_ms, &offer, len);
	spin_lock_bh(&chan->lock);
	rio_conn_start(conn);
	spin_unlock_bh(&chan->lock);
}

void rio_dial(struct rio_chan *chan)
{
	while (chan->net && !rio_chan_aborted(chan)) {
		u32 path;

		spin_lock_bh(&chan->lock);
		path = rio_paths_next_connect(&chan->paths, rio_now_ms());
		spin_unlock_bh(&chan->lock);
		if (path == RIO_NO_PATH)
			break;
		rio_dial_path(chan, path);
	}
}

/* A listener that is there and does not answer would not over RDMA either. */
bool rio_dial_falls_back(struct rio_chan *chan)
{
	if (!chan->trying_local || chan->paths.founded ||
	    chan->last_fault.err == -ETIMEDOUT)
		return false;
	if (!chan->conns[0]) {
		chan->trying_local = false;
		rio_paths_restart(&chan->paths, chan->attr.nr_routes);
	}
	return true;
}

static int rio_routes_check(const struct rio_chan_attr *attr)
{
	if (attr->nr_routes > RIO_PATHS_MAX)
		return -EINVAL;
	for (u32 i = 0; i < attr->nr_routes; i++) {
		const struct rio_route *route = &attr->routes[i];

		if (!rio_addr_is_ip(&route->remote.sa) ||
		    (route->local.sa.sa_family &&
		     route->local.sa.sa_family != route->remote.sa.sa_family))
			return -EAFNOSUPPORT;
	}
	return 0;
}

/**
 * rio_chan_connect() - begin to connect to a listener
 * @net: the network namespace of @peer
 * @peer: an IPv4 or IPv6 address, with its port
 * @attr: callbacks, deadlines, terms and routes
 *
 * The outcome arrives as &rio_chan_ops.connected or &rio_chan_ops.closed.
 *
 * Context: Process. A caller on the writeback path sets memalloc_noio_save().
 * Return: A channel to give to rio_chan_close(), or an ERR_PTR().
 */
struct rio_chan *rio_chan_connect(struct net *net, const struct sockaddr *peer,
				  const struct rio_chan_attr *attr)
{
	struct rio_terms own = attr->terms;
	struct rio_chan *chan;
	int err;

	might_sleep();
	err = rio_addr_is_ip(peer) ? rio_routes_check(attr) : -EAFNOSUPPORT;
	if (err)
		return ERR_PTR(err);
	if (!rio_chan_own_terms(&own) || !rio_fabric_valid(&attr->fabric))
		return ERR_PTR(-EINVAL);
	chan = rio_chan_alloc(peer, rio_dial_numbers(attr, false));
	if (!chan)
		return ERR_PTR(-ENOMEM);
	rio_chan_set_attr(chan, attr);
	chan->net = get_net(net);
	chan->attr.terms = own;
	chan->attr.routes = chan->routes;
	chan->routes[0].remote = chan->peer;
	for (u32 i = 0; i < attr->nr_routes; i++)
		chan->routes[i] = attr->routes[i];
	chan->attr.nr_routes = max(attr->nr_routes, 1U);
	chan->trying_local = attr->local && own.features & RIO_FEATURE_LEND &&
			     rio_local_is_ours(net, &chan->peer);
	rio_paths_restart(&chan->paths,
			  chan->trying_local ? 1 : chan->attr.nr_routes);
	rio_chan_start(chan);
	return chan;
}
EXPORT_SYMBOL_NS_GPL(rio_chan_connect, RIOFS_RIO);
