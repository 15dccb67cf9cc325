// SPDX-License-Identifier: GPL-2.0
/*
 * A listening id. A request's own id is its link's once adopted.
 *
 * When its device goes or its address moves, the id is destroyed and made anew.
 * That is tried until it works, since no one event says that a device and its
 * address are both back.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <net/net_namespace.h>
#include <rdma/ib_cm.h>

#include "rdma_core/link.h"

#define RCORE_BACKLOG 128
#define RCORE_LISTEN_RETRY (HZ / 2)

struct rcore_listener {
	struct mutex mutex; /* the next three; event handlers never take it */
	struct rdma_cm_id *id; /* NULL while no device has the address */
	struct sockaddr_storage addr;
	bool closing;
	struct delayed_work renew;
	struct net *net;
	rcore_request_fn handler;
	void *owner;
};

void rcore_request_reject(struct rcore_request *request, const void *data,
			  u8 len)
{
	rdma_reject(request->id, data, len, IB_CM_REJ_CONSUMER_DEFINED);
}

/* In both directions. A READ at depth 0 would never complete. */
const struct sockaddr *
rcore_request_own_end(const struct rcore_request *request)
{
	return (const struct sockaddr *)&request->id->route.addr.src_addr;
}

bool rcore_request_allows_reads(const struct rcore_request *request)
{
	return request->param->initiator_depth &&
	       request->param->responder_resources;
}

/* The connection manager takes the connector's MTU without looking at ours. */
bool rcore_request_exceeds_mtu(const struct rcore_request *request)
{
	const struct rdma_cm_id *id = request->id;
	struct ib_port_attr port;

	return !ib_query_port(id->device, id->port_num, &port) &&
	       rcore_path_mtu(id) > ib_mtu_enum_to_int(port.active_mtu);
}

static int rcore_listener_event(struct rdma_cm_id *id,
				struct rdma_cm_event *event)
{
	struct rcore_listener *listener = id->context;
	struct rcore_request request = {
		.id = id,
		.param = &event->param.conn,
	};
	unsigned int noio;

	switch (event->event) {
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		/* The connector may be this host's own writeback. */
		noio = memalloc_noio_save();
		listener->handler(listener->owner, &request,
				  (struct sockaddr *)&id->route.addr.dst_addr,
				  request.param->private_data,
				  request.param->private_data_len);
		memalloc_noio_restore(noio);
		/* An error makes the core destroy the new id. */
		return request.adopted ? 0 : -ECONNREFUSED;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
	case RDMA_CM_EVENT_ADDR_CHANGE:
		pr_warn("not listening on %pISpc for now: %s\n",
			&id->route.addr.src_addr, rdma_event_msg(event->event));
		mod_delayed_work(system_long_wq, &listener->renew, 0);
		return 0;
	default:
		return 0;
	}
}

static int rcore_listener_open(struct rcore_listener *listener)
{
	struct rdma_cm_id *id;
	int err;

	lockdep_assert_held(&listener->mutex);

	id = rcore_or_err_ptr(rdma_create_id(listener->net,
					     rcore_listener_event, listener,
					     RDMA_PS_TCP, IB_QPT_RC));
	if (IS_ERR(id))
		return PTR_ERR(id);
	err = rdma_bind_addr(id, (struct sockaddr *)&listener->addr);
	if (!err)
		err = rdma_listen(id, RCORE_BACKLOG);
	if (err) {
		rdma_destroy_id(id);
		return err;
	}
	/* Come back on the same port, if the system chose it. */
	listener->addr = id->route.addr.src_addr;
	listener->id = id;
	return 0;
}

static void rcore_listener_close(struct rcore_listener *listener)
{
	if (listener->id)
		rdma_destroy_id(listener->id);
	listener->id = NULL;
}

static void rcore_listener_renew(struct work_struct *work)
{
	struct rcore_listener *listener;

	listener = container_of(work, struct rcore_listener, renew.work);
	mutex_lock(&listener->mutex);
	if (!listener->closing) {
		rcore_listener_close(listener);
		if (rcore_listener_open(listener))
			queue_delayed_work(system_long_wq, &listener->renew,
					   RCORE_LISTEN_RETRY);
		else
			pr_info("listening on %pISpc again\n", &listener->addr);
	}
	mutex_unlock(&listener->mutex);
}

void rcore_listener_destroy(struct rcore_listener *listener)
{
	mutex_lock(&listener->mutex);
	listener->closing = true;
	rcore_listener_close(listener);
	mutex_unlock(&listener->mutex);

	cancel_delayed_work_sync(&listener->renew);
	put_net(listener->net);
	mutex_destroy(&listener->mutex);
	kfree(listener);
}

struct rcore_listener *rcore_listen(struct net *net,
				    const struct sockaddr *addr,
				    rcore_request_fn handler, void *owner)
{
	struct rcore_listener *listener;
	int err;

	listener = rcore_or_null(kzalloc(sizeof(*listener), GFP_KERNEL));
	if (!listener)
		return ERR_PTR(-ENOMEM);
	mutex_init(&listener->mutex);
	INIT_DELAYED_WORK(&listener->renew, rcore_listener_renew);
	listener->net = get_net(net);
	memcpy(&listener->addr, (const void *)addr, rdma_addr_size(addr));
	listener->handler = handler;
	listener->owner = owner;

	mutex_lock(&listener->mutex);
	err = rcore_listener_open(listener);
	mutex_unlock(&listener->mutex);
	if (err) {
		rcore_listener_destroy(listener);
		return ERR_PTR(err);
	}
	return listener;
}
