// SPDX-License-Identifier: GPL-2.0
/* A listening id. A request's own id is its link's once adopted. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/slab.h>
#include <rdma/ib_cm.h>

#include "rdma_core/link.h"

#define RCORE_BACKLOG 128

struct rcore_listener {
	struct rdma_cm_id *id; /* whoever swaps it for NULL destroys it */
	struct work_struct removal;
	bool removed;
	rcore_request_fn handler;
	void *owner;
};

void rcore_request_reject(struct rcore_request *request, const void *data,
			  u8 len)
{
	rdma_reject(request->id, data, len, IB_CM_REJ_CONSUMER_DEFINED);
}

/* The connection manager takes the connector's MTU without looking at ours. */
bool rcore_request_exceeds_mtu(const struct rcore_request *request)
{
	const struct rdma_cm_id *id = request->id;
	struct ib_port_attr port;

	return !ib_query_port(id->device, id->port_num, &port) &&
	       rcore_path_mtu(id) > ib_mtu_enum_to_int(port.active_mtu);
}

static void rcore_listener_stop(struct rcore_listener *listener)
{
	struct rdma_cm_id *id = xchg(&listener->id, NULL);

	if (id)
		rdma_destroy_id(id);
}

static void rcore_listener_removal(struct work_struct *work)
{
	rcore_listener_stop(container_of(work, struct rcore_listener, removal));
}

static int rcore_listener_event(struct rdma_cm_id *id,
				struct rdma_cm_event *event)
{
	struct rcore_listener *listener = id->context;
	struct rcore_request request = {
		.id = id,
		.param = &event->param.conn,
	};

	switch (event->event) {
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		listener->handler(listener->owner, &request,
				  (struct sockaddr *)&id->route.addr.dst_addr,
				  request.param->private_data,
				  request.param->private_data_len);
		/* An error makes the core destroy the new id. */
		return request.adopted ? 0 : -ECONNREFUSED;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		pr_warn("no longer listening on %pISpc: the device was removed\n",
			&id->route.addr.src_addr);
		WRITE_ONCE(listener->removed, true);
		queue_work(system_long_wq, &listener->removal);
		return 0;
	default:
		return 0;
	}
}

void rcore_listener_destroy(struct rcore_listener *listener)
{
	rcore_listener_stop(listener);
	cancel_work_sync(&listener->removal);
	kfree(listener);
}

struct rcore_listener *rcore_listen(struct net *net,
				    const struct sockaddr *addr,
				    rcore_request_fn handler, void *owner)
{
	struct rcore_listener *listener;
	struct rdma_cm_id *id;
	int err;

	listener = rcore_or_null(kzalloc(sizeof(*listener), GFP_KERNEL));
	if (!listener)
		return ERR_PTR(-ENOMEM);
	INIT_WORK(&listener->removal, rcore_listener_removal);
	listener->handler = handler;
	listener->owner = owner;

	id = rcore_or_err_ptr(rdma_create_id(net, rcore_listener_event,
					     listener, RDMA_PS_TCP, IB_QPT_RC));
	if (IS_ERR(id)) {
		err = PTR_ERR(id);
		goto free_listener;
	}
	err = rdma_bind_addr(id, (struct sockaddr *)addr);
	if (!err)
		err = rdma_listen(id, RCORE_BACKLOG);

	/* A removal that came meanwhile found no id: run it again. */
	smp_store_mb(listener->id, id);
	if (READ_ONCE(listener->removed))
		rcore_listener_stop(listener);
	if (!err)
		return listener;

free_listener:
	rcore_listener_destroy(listener);
	return ERR_PTR(err);
}
