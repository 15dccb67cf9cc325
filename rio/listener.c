// SPDX-License-Identifier: GPL-2.0
/* The passive side of the handshake. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/export.h>
#include <linux/slab.h>

#include "proto/rio/handshake.h"
#include "proto/rio/mtu.h"
#include "rio/chan.h"

struct rio_listener {
	struct rcore_listener *core;
	struct rio_listener_attr attr;
	atomic64_t refusals;
};

static bool rio_listener_admit(struct rio_listener *listener,
			       struct rcore_request *request,
			       const struct sockaddr *peer,
			       const struct rio_terms *agreed,
			       const struct rio_wire_reject *reject)
{
	struct rio_chan_attr attr = {};
	struct rio_terms room = rio_terms_room(agreed);
	struct rio_wire_terms accept;
	struct rio_chan *chan;
	u8 len;

	if (!agreed->window)
		room.features &= ~RIO_FEATURE_LEND;
	chan = rio_chan_alloc(peer, &room, rio_terms_receives(agreed),
			      RIO_MSG_MAX);
	if (!chan)
		return false;
	rio_flow_agree(&chan->flow, agreed, listener->attr.terms.window, false);
	if (listener->attr.accept(chan, listener->attr.priv, &attr)) {
		rio_chan_free_unstarted(chan);
		return false;
	}
	rio_chan_set_attr(chan, &attr);
	len = rio_accept_encode(&accept, &listener->attr.terms, agreed);
	rcore_link_accept(chan->link, request, &accept, len, reject,
			  sizeof(*reject));
	rio_chan_start(chan);
	return true;
}

static void rio_listener_request(void *owner, struct rcore_request *request,
				 const struct sockaddr *peer, const void *data,
				 size_t len)
{
	bool allows_reads = rcore_request_allows_reads(request);
	struct rio_listener *listener = owner;
	struct rio_wire_reject reject;
	enum rio_refusal refusal;
	struct rio_terms agreed;
	const char *why;

	refusal = rio_offer_parse(data, len, allows_reads,
				  &listener->attr.terms, &agreed);
	if (refusal) {
		rio_reject_encode(&reject, RIO_REJECT_INVALID);
		why = rio_refusal_text(refusal);
	} else if (rcore_request_exceeds_mtu(request)) {
		rio_reject_encode(&reject, RIO_REJECT_MTU);
		why = RIO_MTU_EXCEEDS_OURS;
	} else {
		rio_reject_encode(&reject, RIO_REJECT_NO_RESOURCES);
		if (rio_listener_admit(listener, request, peer, &agreed,
				       &reject))
			return;
		why = "no room";
	}

	atomic64_inc(&listener->refusals);
	pr_warn_ratelimited("refused a connection from %pISpc: %s\n", peer,
			    why);
	rcore_request_reject(request, &reject, sizeof(reject));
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

	if (addr->sa_family != AF_INET && addr->sa_family != AF_INET6)
		return ERR_PTR(-EAFNOSUPPORT);
	if (!rio_chan_own_terms(&own))
		return ERR_PTR(-EINVAL);
	listener = rcore_or_null(kzalloc(sizeof(*listener), GFP_KERNEL));
	if (!listener)
		return ERR_PTR(-ENOMEM);
	listener->attr = *attr;
	listener->attr.terms = own;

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
