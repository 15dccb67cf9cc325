// SPDX-License-Identifier: GPL-2.0
/*
 * A link's life with the connection manager.
 *
 * Every failure only tells the owner, who then calls rcore_link_destroy(). The
 * id goes last there, which is what a device's removal waits for.
 */
#include <linux/moduleparam.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <rdma/ib_cm.h>

#include "rdma_core/link.h"

static bool rnr_retry = true;
module_param(rnr_retry, bool, 0644);
MODULE_PARM_DESC(rnr_retry,
		 "Let the peer retry a SEND that found no receive posted");

struct rcore_link *rcore_link_alloc(const struct rcore_link_attr *attr)
{
	struct rcore_link *link =
		rcore_or_null(kzalloc(sizeof(*link), GFP_KERNEL));

	if (!link)
		return NULL;
	link->attr = *attr;
	mutex_init(&link->cm_mutex);
	rcore_sq_init(link);
	return link;
}

/* Creates the queue pair and fills in @param, or reports the failure. */
static bool rcore_link_prepare(struct rcore_link *link,
			       struct rdma_conn_param *param)
{
	const char *unfit;
	int err;

	link->device = link->id->device;
	link->iwarp = rdma_protocol_iwarp(link->device, link->id->port_num);
	link->muted = link->iwarp && link->accepted;
	unfit = rcore_limits_derive(link);
	if (unfit) {
		rcore_link_fail(link, -EOPNOTSUPP, unfit);
		return false;
	}

	err = rcore_qp_create(link);
	if (err) {
		rcore_link_fail(link, err, "cannot allocate a queue pair");
		return false;
	}

	*param = (struct rdma_conn_param){
		.responder_resources = link->limits.reads_in,
		.initiator_depth = link->limits.reads_out,
		.flow_control = 1,
		.retry_count = link->attr.retry_count,
	};
	if (READ_ONCE(rnr_retry))
		param->rnr_retry_count = link->attr.rnr_retry_count;
	return true;
}

static void rcore_route_resolved(struct rcore_link *link)
{
	struct rdma_conn_param param;
	int err;

	if (!rcore_link_prepare(link, &param))
		return;
	param.private_data = link->private_data;
	param.private_data_len = link->private_len;
	err = rdma_connect_locked(link->id, &param);
	/* siw makes its TCP connection within the call. */
	if (err == -ECONNREFUSED)
		rcore_link_fail(link, err, "nobody is listening");
	else if (err == -ETIMEDOUT || err == -EHOSTUNREACH)
		rcore_link_fail(link, err, "the host does not answer");
	else if (err == -ENETUNREACH)
		rcore_link_fail(link, err, "no route over RDMA");
	else if (err)
		rcore_link_fail(link, err, "cannot send the connect request");
}

static void rcore_rejected(struct rcore_link *link, struct rdma_cm_event *event)
{
	const struct rdma_conn_param *reply = &event->param.conn;
	const void *data = reply->private_data;
	u8 len = reply->private_data_len;

	/* iWARP drivers disagree on the status; only a listener sends data. */
	if (!link->iwarp)
		data = rdma_consumer_reject_data(link->id, event, &len);
	if (data && len)
		link->attr.ops->rejected(link->attr.owner, data, len);
	else if (link->iwarp)
		rcore_link_fail(link, -ECONNREFUSED,
				"nobody is listening, or the peer hung up");
	else if (event->status == IB_CM_REJ_INVALID_SERVICE_ID)
		rcore_link_fail(link, -ECONNREFUSED, "nobody is listening");
	else
		rcore_link_fail(link, -ECONNREFUSED,
				rdma_reject_msg(link->id, event->status));
}

static void rcore_handle_event(struct rcore_link *link,
			       struct rdma_cm_event *event)
{
	int err;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		err = rdma_resolve_route(link->id, link->timeout_ms);
		if (err)
			rcore_link_fail(link, err, "no route over RDMA");
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		rcore_route_resolved(link);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		WRITE_ONCE(link->established, true);
		link->attr.ops->established(link->attr.owner,
					    event->param.conn.private_data,
					    event->param.conn.private_data_len);
		break;
	case RDMA_CM_EVENT_REJECTED:
		rcore_rejected(link, event);
		break;
	case RDMA_CM_EVENT_ADDR_ERROR:
		rcore_link_fail(link, -EHOSTUNREACH,
				"no RDMA device reaches that address");
		break;
	case RDMA_CM_EVENT_ROUTE_ERROR:
		rcore_link_fail(link, -ENETUNREACH, "no route over RDMA");
		break;
	case RDMA_CM_EVENT_UNREACHABLE:
		rcore_link_fail(link, -EHOSTUNREACH,
				"the host does not answer");
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		rcore_link_fail(link, -ECONNRESET, "the peer disconnected");
		break;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		rcore_link_fail(link, -ENODEV, "the RDMA device was removed");
		break;
	case RDMA_CM_EVENT_ADDR_CHANGE:
		rcore_link_fail(link, -ENETRESET, "the local address moved");
		break;
	default:
		rcore_link_fail(link, -ECONNRESET,
				rdma_event_msg(event->event));
		break;
	}
}

/* Writeback may be waiting for this connection, and each step allocates. */
static int rcore_link_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct rcore_link *link = id->context;
	unsigned int noio = memalloc_noio_save();

	mutex_lock(&link->cm_mutex);
	if (!link->closing)
		rcore_handle_event(link, event);
	mutex_unlock(&link->cm_mutex);
	memalloc_noio_restore(noio);
	return 0;
}

void rcore_link_connect(struct rcore_link *link, struct net *net,
			const struct sockaddr *from,
			const struct sockaddr *peer, u32 timeout_ms,
			const void *data, u8 len)
{
	struct rdma_cm_id *id;
	int err;

	link->timeout_ms = timeout_ms;
	link->private_len = min_t(u8, len, sizeof(link->private_data));
	memcpy(link->private_data, data, link->private_len);

	id = rcore_or_err_ptr(rdma_create_id(net, rcore_link_event, link,
					     RDMA_PS_TCP, IB_QPT_RC));
	if (IS_ERR(id)) {
		rcore_link_fail(link, PTR_ERR(id), "cannot create an RDMA id");
		return;
	}
	link->id = id;
	if (link->attr.tos)
		rdma_set_service_type(id, link->attr.tos);
	if (link->attr.ack_exponent)
		rdma_set_ack_timeout(id, link->attr.ack_exponent);

	err = rdma_resolve_addr(id, (struct sockaddr *)from, peer, timeout_ms);
	if (err)
		rcore_link_fail(link, err, "cannot resolve the address");
}

/* The core holds the id's events back until the request's handler returns. */
void rcore_link_accept(struct rcore_link *link, struct rcore_request *request,
		       const void *data, u8 len, const void *reject,
		       u8 reject_len)
{
	const struct rdma_conn_param *offer = request->param;
	struct rdma_conn_param param;
	int err;

	link->id = request->id;
	link->id->context = link;
	link->id->event_handler = rcore_link_event;
	link->accepted = true;
	request->adopted = true;

	if (!rcore_link_prepare(link, &param)) {
		rcore_request_reject(request, reject, reject_len);
		return;
	}
	param.private_data = len ? data : NULL;
	param.private_data_len = len;
	/*
	 * The offer is already turned to our point of view. On iWARP it may be
	 * absent or turned the other way, and the driver negotiates by itself.
	 */
	if (!link->iwarp) {
		param.responder_resources = min(param.responder_resources,
						offer->responder_resources);
		param.initiator_depth = min(param.initiator_depth,
					    offer->initiator_depth);
	}

	err = rdma_accept(link->id, &param);
	if (err)
		rcore_link_fail(link, err, "cannot accept the connection");
}

const void *rcore_link_device(const struct rcore_link *link, int *node)
{
	*node = ibdev_to_node(link->device);
	return link->device;
}

void rcore_link_ends(const struct rcore_link *link,
		     struct sockaddr_storage *local,
		     struct sockaddr_storage *remote)
{
	*local = link->id->route.addr.src_addr;
	*remote = link->id->route.addr.dst_addr;
}

void rcore_link_destroy(struct rcore_link *link)
{
	mutex_lock(&link->cm_mutex);
	link->closing = true;
	mutex_unlock(&link->cm_mutex);

	if (link->qp)
		rdma_disconnect(link->id);
	rcore_qp_destroy(link);
	if (link->id)
		rdma_destroy_id(link->id);
	mutex_destroy(&link->cm_mutex);
	kfree(link);
}
