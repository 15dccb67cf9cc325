// SPDX-License-Identifier: GPL-2.0
/*
 * A device's asynchronous events. After some of them no completion will ever
 * come, not even a flush. Their descriptor is the process's, so an event may
 * name an object of another loop; the deadlines then find that connection.
 */
#include "user/rio/conn.h"
#include "user/util/log.h"

static bool rio_async_ends(const struct ibv_async_event *event,
			   const struct rio_conn *conn)
{
	switch (event->event_type) {
	case IBV_EVENT_DEVICE_FATAL:
		return true;
	case IBV_EVENT_CQ_ERR:
		return event->element.cq == conn->cq;
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
		return event->element.qp == conn->id->qp;
	default:
		return false;
	}
}

static void rio_async_apply(const struct ibv_async_event *event,
			    struct rio_conn *conn)
{
	if (rio_async_ends(event, conn)) {
		/* What the peer sent before still counts. */
		rio_cq_poll(conn);
		rio_conn_fail(conn, -EIO, "the RDMA device reports: %s",
			      ibv_event_type_str(event->event_type));
	} else if (event->event_type == IBV_EVENT_COMM_EST &&
		   event->element.qp == conn->id->qp) {
		/* A frame has come, and the handshake's last packet has not. */
		rdma_notify(conn->id, IBV_EVENT_COMM_EST);
	}
}

void rio_async_event(struct rio_watch *watch)
{
	struct rio_device *device = container_of(watch, struct rio_device,
						 async_watch);
	struct ibv_async_event event;
	struct rio_conn *conn;

	if (!ibv_get_async_event(device->verbs, &event))
		ibv_ack_async_event(&event);
	else if (errno != EAGAIN && errno != EINTR)
		event.event_type = IBV_EVENT_DEVICE_FATAL;
	else
		return;

	if (event.event_type == IBV_EVENT_PORT_ERR)
		log_warn_ratelimited("%s: port %d went down",
				     ibv_get_device_name(device->verbs->device),
				     event.element.port_num);
	list_for_each_entry(conn, &device->loop->conns, link)
		if (conn->device == device)
			rio_async_apply(&event, conn);
}
