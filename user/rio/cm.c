// SPDX-License-Identifier: GPL-2.0
/* Connecting and listening over the RDMA connection manager. */
#include "user/rio/cm.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "user/rio/conn.h"
#include "user/rio/fabric.h"
#include "user/rio/unplug.h"
#include "user/util/log.h"

#define RIO_BACKLOG 1024
/* The InfiniBand reject reason for a port without a listener. */
#define RIO_CM_INVALID_SERVICE_ID 8

/* An event, copied: its id cannot be destroyed until the original is acked. */
struct rio_cm_event {
	enum rdma_cm_event_type type;
	int status;
	struct rdma_cm_id *id;
	struct rdma_cm_id *listen_id;
	struct rdma_conn_param param;
	u8 data[sizeof(struct rio_wire_path_offer)];
};

static bool rio_id_is_unplugged(const struct rdma_cm_id *id)
{
	return id->verbs && rio_is_unplugged(id->verbs);
}

static void rio_cm_removed(struct rio_conn *conn)
{
	rio_conn_fail(conn, -ENODEV, "the RDMA device was removed");
}

static void rio_cm_refused(struct rio_conn *conn)
{
	rio_conn_fail(conn, -ECONNREFUSED, RIO_NOBODY_LISTENS);
}

static void rio_cm_unreachable(struct rio_conn *conn, int error)
{
	const char *cause = strerror(error < 0 ? -error : EHOSTUNREACH);

	/* siw says EINVAL of an address that its interface cannot reach. */
	if (error == -ENODEV || error == -EADDRNOTAVAIL || error == -EINVAL)
		rio_conn_fail(conn, -ENODEV,
			      "no RDMA device of this host leads there; %s",
			      RIO_NO_DEVICE_REMEDY);
	else
		rio_conn_fail(
			conn, -EHOSTUNREACH,
			"unreachable over RDMA (%s); check the address, the route and that the host is up",
			error == -ETIMEDOUT ? "no answer" : cause);
}

static void rio_cm_rejected(struct rio_conn *conn,
			    const struct rio_cm_event *event)
{
	if (rio_conn_rejected(conn, event->data, event->param.private_data_len))
		return;
	if (!conn->chan->target)
		rio_conn_fail(conn, -ECONNRESET, "the peer gave up connecting");
	else if (event->status == RIO_CM_INVALID_SERVICE_ID ||
		 event->status == -ECONNREFUSED)
		rio_cm_refused(conn);
	else
		rio_conn_fail(
			conn, -ECONNREFUSED,
			"rejected (reason %d); check that a RIO server has this port",
			event->status);
}

static void rio_cm_offer(struct rio_conn *conn)
{
	struct rio_wire_path_offer offer;
	struct rdma_conn_param param = {
		.private_data = &offer,
		.retry_count = rio_retries(rio_fabric()->tries),
		.rnr_retry_count = rio_retries(rio_fabric()->rnr_tries),
	};

	if (!rio_qp_create(conn))
		return;
	param.private_data_len = rio_path_offer_encode(&offer, &conn->own,
						       &conn->join);
	param.initiator_depth = min_t(u32, conn->device->max_reads_out,
				      conn->room.slots);
	param.responder_resources = min_t(u32, conn->device->max_reads_in,
					  conn->room.slots);
	if (!rdma_connect(conn->id, &param))
		return;
	/* siw makes its TCP connection within the call. */
	if (errno == ECONNREFUSED)
		rio_cm_refused(conn);
	else if (errno == EHOSTUNREACH || errno == ENETUNREACH ||
		 errno == ETIMEDOUT)
		rio_cm_unreachable(conn, -errno);
	else
		rio_conn_fail_to(conn, "connect");
}

static void rio_cm_conn_event(struct rio_conn *conn,
			      const struct rio_cm_event *event)
{
	if (rio_conn_closing(conn))
		return;

	switch (event->type) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		rio_id_hold(conn->id, &conn->id_held);
		if (rio_id_is_unplugged(conn->id))
			rio_cm_removed(conn);
		else if (rdma_resolve_route(conn->id,
					    conn->loop->config
						    .connect_timeout_ms))
			rio_cm_unreachable(conn, -errno);
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		rio_cm_offer(conn);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		if (conn->chan->target)
			rio_conn_agree(conn, event->data,
				       event->param.private_data_len);
		rio_conn_established(conn);
		break;
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
	case RDMA_CM_EVENT_UNREACHABLE:
		rio_cm_unreachable(conn, event->status);
		break;
	case RDMA_CM_EVENT_CONNECT_ERROR:
		rio_conn_fail(
			conn, -ECONNABORTED,
			"the handshake failed (%s); check that a RIO server has this port",
			strerror(event->status < 0 ? -event->status : EPROTO));
		break;
	case RDMA_CM_EVENT_REJECTED:
		rio_cm_rejected(conn, event);
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		rio_cq_drain(conn);
		rio_conn_fail(conn, -ECONNRESET, "the peer hung up");
		break;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		rio_cm_removed(conn);
		break;
	case RDMA_CM_EVENT_ADDR_CHANGE:
		rio_conn_fail(conn, -ENETRESET,
			      "our address moved to another device");
		break;
	default:
		break;
	}
}

bool rio_cm_adopt(struct rio_conn *conn, const struct rio_request *request)
{
	conn->id = request->id;
	conn->id->context = conn;
	rio_id_hold(conn->id, &conn->id_held);
	return rio_qp_create(conn);
}

void rio_cm_accept(struct rio_conn *conn, const struct rio_request *request,
		   const void *data, u8 len)
{
	struct rdma_conn_param param = {
		.private_data = len ? data : NULL,
		.private_data_len = len,
		.rnr_retry_count = rio_retries(rio_fabric()->rnr_tries),
		.initiator_depth = min_t(u8, conn->device->max_reads_out,
					 request->param.initiator_depth),
		.responder_resources =
			min_t(u8, conn->device->max_reads_in,
			      request->param.responder_resources),
	};

	conn->speaks_second = conn->device->iwarp;
	if (rio_fabric_apply(conn->id) || rdma_accept(conn->id, &param))
		rio_conn_fail_to(conn, "accept");
}

/* The connection manager takes the connector's MTU without looking at ours. */
static bool rio_cm_exceeds_mtu(struct rdma_cm_id *id)
{
	struct ibv_port_attr port;

	return !ibv_query_port(id->verbs, id->port_num, &port) &&
	       rio_path_mtu(id) > rio_mtu_bytes(port.active_mtu);
}

static void rio_cm_request(struct rio_listener *listener,
			   const struct rio_cm_event *event)
{
	const struct rdma_conn_param *param = &event->param;
	struct rio_request request = { .id = event->id, .param = *param };

	addr_from_sockaddr(&request.own_end, rdma_get_local_addr(event->id));
	addr_from_sockaddr(&request.peer, rdma_get_peer_addr(event->id));
	if (!rio_request_check(listener->loop, &request, event->data,
			       param->private_data_len,
			       param->initiator_depth &&
				       param->responder_resources))
		return;
	if (rio_cm_exceeds_mtu(event->id))
		rio_request_reject(&request, RIO_REJECT_MTU,
				   RIO_MTU_EXCEEDS_OURS);
	else
		rio_listener_take(listener, &request);
}

void rio_cm_unbind(struct rio_listener *listener)
{
	if (listener->id)
		rio_id_destroy(listener->id, &listener->id_held);
	listener->id = NULL;
}

int rio_cm_bind(struct rio_listener *listener)
{
	if (rio_cm_open(listener->loop, NULL))
		return -ENODEV;
	if (rdma_create_id(listener->loop->cm_channel, &listener->id, listener,
			   RDMA_PS_TCP) ||
	    rio_fabric_apply(listener->id) ||
	    rdma_bind_addr(listener->id, &listener->addr.sa))
		return -errno;
	rio_id_hold(listener->id, &listener->id_held);
	/* The loopback address binds, but to no device. */
	if (!listener->id->verbs && !addr_is_any(&listener->addr))
		return -ENODEV;
	if (rio_id_is_unplugged(listener->id))
		return -ENODEV;
	return rdma_listen(listener->id, RIO_BACKLOG) ? -errno : 0;
}

static void rio_cm_unplugged(struct rio_watch *watch)
{
	struct rio_loop *loop = container_of(watch, struct rio_loop,
					     unplug_watch);
	struct rio_listener *listener;
	struct rio_conn *conn;

	if (!rio_unplug_read(watch->fd))
		return;
	list_for_each_entry(conn, &loop->conns, link)
		if (conn->id && rio_id_is_unplugged(conn->id))
			rio_cm_removed(conn);
	list_for_each_entry(listener, &loop->listeners, link)
		if (listener->id && rio_id_is_unplugged(listener->id))
			rio_listener_lost(listener);
	rio_unplug_sweep();
}

static bool rio_cm_next_event(struct rio_loop *loop, struct rio_cm_event *copy)
{
	struct rdma_cm_event *event;
	u8 len;

	if (rdma_get_cm_event(loop->cm_channel, &event))
		return false;
	*copy = (struct rio_cm_event){
		.type = event->event,
		.status = event->status,
		.id = event->id,
		.listen_id = event->listen_id,
		.param = event->param.conn,
	};
	len = min_t(u8, copy->param.private_data_len, sizeof(copy->data));
	if (copy->param.private_data)
		memcpy(copy->data, copy->param.private_data, len);
	copy->param.private_data = NULL;
	copy->param.private_data_len = len;
	rdma_ack_cm_event(event);
	return true;
}

static struct rio_listener *rio_cm_find_listener(struct rio_loop *loop,
						 struct rdma_cm_id *id)
{
	struct rio_listener *listener;

	list_for_each_entry(listener, &loop->listeners, link)
		if (listener->id == id)
			break;
	return listener;
}

/* One event at a time, so that a storm of connects does not stall the rest. */
static void rio_cm_ready(struct rio_watch *watch)
{
	struct rio_loop *loop = container_of(watch, struct rio_loop, cm_watch);
	struct rio_listener *listener;
	struct rio_cm_event event;

	if (!rio_cm_next_event(loop, &event))
		return;
	if (event.type == RDMA_CM_EVENT_CONNECT_REQUEST) {
		rio_cm_request(event.listen_id->context, &event);
		return;
	}
	listener = rio_cm_find_listener(loop, event.id);
	if (!listener)
		rio_cm_conn_event(event.id->context, &event);
	else if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL ||
		 event.type == RDMA_CM_EVENT_ADDR_CHANGE)
		rio_listener_lost(listener);
}

void rio_cm_connect(struct rio_conn *conn, const struct rio_route *route)
{
	struct rio_route pair = *route;
	struct rio_loop *loop = conn->loop;
	struct error err;

	if (rio_cm_open(loop, &err)) {
		rio_conn_fail(conn, -ENODEV, "%s", err.text);
		return;
	}
	if (rdma_create_id(loop->cm_channel, &conn->id, conn, RDMA_PS_TCP) ||
	    rio_fabric_apply(conn->id))
		rio_conn_fail_to(conn, "connect");
	else if (rdma_resolve_addr(conn->id,
				   pair.local.sa.sa_family ? &pair.local.sa :
							     NULL,
				   &pair.remote.sa,
				   loop->config.connect_timeout_ms))
		rio_cm_unreachable(conn, -errno);
}

/* Without it, a removal may wait until this process ends. */
static void rio_cm_watch_unplugs(struct rio_loop *loop)
{
	struct rio_watch *watch = &loop->unplug_watch;
	int ret = rio_unplug_open();

	if (ret >= 0) {
		*watch = (struct rio_watch){ ret, rio_cm_unplugged };
		ret = rio_watch_add(loop, watch);
	}
	if (ret)
		log_warn("cannot watch for the removal of RDMA devices: %s",
			 strerror(-ret));
}

int rio_cm_open(struct rio_loop *loop, struct error *err)
{
	struct rdma_event_channel *channel;
	int ret;

	if (loop->cm_channel)
		return 0;
	if (!rio_host_lists_device())
		return error_set(err, -ENODEV, RIO_NO_DEVICE);
	channel = rdma_create_event_channel();
	if (!channel)
		return error_set(
			err, -ENODEV,
			"cannot open /dev/infiniband/rdma_cm (%m); run \"modprobe rdma_ucm\", and check the file's permissions");
	loop->cm_watch.fd = channel->fd;
	loop->cm_watch.ready = rio_cm_ready;
	if (fcntl(channel->fd, F_SETFL, O_NONBLOCK) ||
	    rio_watch_add(loop, &loop->cm_watch)) {
		ret = error_sys(err, -errno, "cannot watch for RDMA events");
		rdma_destroy_event_channel(channel);
		return ret;
	}
	loop->cm_channel = channel;
	rio_cm_watch_unplugs(loop);
	return 0;
}

void rio_cm_destroy(struct rio_loop *loop)
{
	if (loop->unplug_watch.ready)
		close(loop->unplug_watch.fd);
	if (loop->cm_channel)
		rdma_destroy_event_channel(loop->cm_channel);
}
