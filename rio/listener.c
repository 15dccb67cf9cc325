// SPDX-License-Identifier: GPL-2.0
/* The passive side of the handshake. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/export.h>
#include <linux/mutex.h>
#include <linux/random.h>
#include <linux/slab.h>

#include "proto/rio/mtu.h"
#include "rio/conn.h"

struct rio_listener {
	struct rcore_listener *core;
	struct rio_listener_attr attr;
	atomic64_t refusals;
};

/* A connect that has passed the checks. */
struct rio_request {
	struct rcore_request *core;
	const struct sockaddr *peer;
	struct rio_terms agreed;
	struct rio_join join;
	struct rio_wire_reject reject;
};

/* The numbered channels of all listeners: a path may come through any. */
static DEFINE_MUTEX(rio_joinable_mutex);
static LIST_HEAD(rio_joinable);

void rio_listener_disown(struct rio_chan *chan)
{
	if (chan->net)
		return;
	mutex_lock(&rio_joinable_mutex);
	list_del_init(&chan->joinable);
	mutex_unlock(&rio_joinable_mutex);
}

static struct rio_conn *rio_listener_add_conn(struct rio_listener *listener,
					      struct rio_chan *chan,
					      const struct rio_request *request)
{
	struct rio_conn_plan plan = {
		.peer = request->peer,
		.room = rio_terms_room(&request->agreed),
		.nr_recvs = rio_terms_receives(&request->agreed),
		.max_body = RIO_MSG_MAX,
	};
	struct rio_wire_ends ends;
	struct rio_conn *conn;
	bool placed;

	if (!request->agreed.window)
		plan.room.features &= ~RIO_FEATURE_LEND;
	conn = rio_conn_alloc(chan, &plan);
	if (!conn)
		return NULL;
	rio_flow_agree(&conn->flow, &request->agreed,
		       listener->attr.terms.window, false);
	rio_ends_encode(&ends, request->peer,
			rcore_request_own_end(request->core));

	spin_lock_bh(&chan->lock);
	placed = rio_paths_accept(&chan->paths, &request->join, &conn->flow,
				  &ends, rio_now_ms());
	if (placed)
		rio_conn_install(conn, request->join.path);
	if (placed && !chan->numbered)
		rio_paths_settle_kind(conn, NULL);
	spin_unlock_bh(&chan->lock);
	if (placed)
		return conn;
	rio_conn_discard(conn);
	return NULL;
}

static void rio_listener_accept(struct rio_listener *listener,
				struct rio_conn *conn,
				const struct rio_request *request)
{
	struct rio_chan *chan = conn->chan;
	struct rio_wire_path_accept accept;
	u8 len = rio_path_accept_encode(&accept, &listener->attr.terms,
					&request->agreed, &request->join);

	rcore_link_accept(conn->link, request->core, &accept, len,
			  &request->reject, sizeof(request->reject));
	spin_lock_bh(&chan->lock);
	rio_conn_start(conn);
	spin_unlock_bh(&chan->lock);
}

static bool rio_listener_found(struct rio_listener *listener,
			       struct rio_request *request)
{
	bool numbered = rio_terms_have_paths(&request->agreed);
	struct rio_chan *chan = rio_chan_alloc(request->peer, numbered);
	struct rio_chan_attr attr = {};
	struct rio_conn *conn;

	if (!chan)
		return false;
	request->join.channel = (get_random_u64() & RIO_CHANNEL_ID_MAX) | 1;
	conn = rio_listener_add_conn(listener, chan, request);
	if (!conn || listener->attr.accept(chan, listener->attr.priv, &attr)) {
		if (conn)
			rio_conn_discard(conn);
		rio_chan_free(chan);
		return false;
	}
	rio_chan_set_attr(chan, &attr);
	if (numbered) {
		mutex_lock(&rio_joinable_mutex);
		list_add(&chan->joinable, &rio_joinable);
		mutex_unlock(&rio_joinable_mutex);
	}
	rio_listener_accept(listener, conn, request);
	rio_chan_start(chan);
	return true;
}

/* The new connection keeps its channel from ending until it has been started. */
static bool rio_listener_join(struct rio_listener *listener,
			      const struct rio_request *request)
{
	struct rio_conn *conn = NULL;
	struct rio_chan *chan;

	mutex_lock(&rio_joinable_mutex);
	list_for_each_entry(chan, &rio_joinable, joinable) {
		if (chan->paths.id == request->join.channel) {
			conn = rio_listener_add_conn(listener, chan, request);
			break;
		}
	}
	mutex_unlock(&rio_joinable_mutex);
	if (conn)
		rio_listener_accept(listener, conn, request);
	return conn;
}

static void rio_listener_request(void *owner, struct rcore_request *core,
				 const struct sockaddr *peer, const void *data,
				 size_t len)
{
	struct rio_request request = { .core = core, .peer = peer };
	struct rio_listener *listener = owner;
	enum rio_refusal refusal;
	const char *why;

	refusal = rio_path_offer_parse(data, len,
				       rcore_request_allows_reads(core),
				       &listener->attr.terms, &request.agreed,
				       &request.join);
	rio_reject_encode(&request.reject, RIO_REJECT_NO_RESOURCES);
	if (refusal) {
		rio_reject_encode(&request.reject, RIO_REJECT_INVALID);
		why = rio_refusal_text(refusal);
	} else if (rcore_request_exceeds_mtu(core)) {
		rio_reject_encode(&request.reject, RIO_REJECT_MTU);
		why = RIO_MTU_EXCEEDS_OURS;
	} else if (request.join.channel) {
		if (rio_listener_join(listener, &request))
			return;
		why = "no channel has a place for that path";
	} else {
		if (rio_listener_found(listener, &request))
			return;
		why = "no room";
	}
	atomic64_inc(&listener->refusals);
	pr_warn_ratelimited("refused a connection from %pISpc: %s\n", peer,
			    why);
	rcore_request_reject(core, &request.reject, sizeof(request.reject));
}

/**
 * rio_listener_create() - accept connections
 * @net: the network namespace of @addr
 * @addr: an IPv4 or IPv6 address, with its port
 * @attr: the callback, which also decides how many channels there may be
 *
 * Context: Process.
 * Return: A listener, or an ERR_PTR(): %-EADDRINUSE, or %-ENODEV or
 * %-EADDRNOTAVAIL if no RDMA device has that address.
 */
struct rio_listener *rio_listener_create(struct net *net,
					 const struct sockaddr *addr,
					 const struct rio_listener_attr *attr)
{
	struct rio_terms own = attr->terms;
	struct rio_listener *listener;
	struct rcore_listener *core;

	if (!rio_addr_is_ip(addr))
		return ERR_PTR(-EAFNOSUPPORT);
	if (!rio_chan_own_terms(&own))
		return ERR_PTR(-EINVAL);
	listener = rcore_or_null(kzalloc(sizeof(*listener), GFP_KERNEL));
	if (!listener)
		return ERR_PTR(-ENOMEM);
	listener->attr = *attr;
	listener->attr.terms = rio_terms_of_listener(own);

	core = rcore_listen(net, addr, rio_listener_request, listener);
	if (IS_ERR(core)) {
		kfree(listener);
		return ERR_CAST(core);
	}
	listener->core = core;
	atomic_inc(&rio_live_objects);
	return listener;
}
EXPORT_SYMBOL_NS_GPL(rio_listener_create, RIOFS_RIO);

/**
 * rio_listener_refusals() - how many connects were rejected
 * @listener: the listener
 *
 * Context: Any.
 * Return: The count since @listener was created.
 */
u64 rio_listener_refusals(const struct rio_listener *listener)
{
	return atomic64_read(&listener->refusals);
}
EXPORT_SYMBOL_NS_GPL(rio_listener_refusals, RIOFS_RIO);

/**
 * rio_listener_destroy() - stop accepting
 * @listener: the listener; the channels that it accepted live on
 *
 * Context: Process. No &rio_listener_attr.accept runs once this has returned.
 */
void rio_listener_destroy(struct rio_listener *listener)
{
	might_sleep();
	rcore_listener_destroy(listener->core);
	kfree(listener);
	atomic_dec(&rio_live_objects);
}
EXPORT_SYMBOL_NS_GPL(rio_listener_destroy, RIOFS_RIO);
