// SPDX-License-Identifier: GPL-2.0
/* Connecting, listening and the handshake, over the RDMA connection manager. */
#include "user/rio/cm.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "proto/rio/handshake.h"
#include "user/rio/conn.h"
#include "user/rio/member.h"
#include "user/rio/unplug.h"
#include "user/util/log.h"

#define RIO_BACKLOG 1024
#define RIO_RELISTEN_MS 250
/* The InfiniBand reject reason for a port without a listener. */
#define RIO_CM_INVALID_SERVICE_ID 8

#define RIO_NO_DEVICE_REMEDY \
	"\"rdma link\" lists the interfaces that have one, and \"rdma link add rxe0 type rxe netdev INTERFACE\" adds Soft-RoCE"

/* An event, copied: its id cannot be destroyed until the original is acked. */
struct rio_cm_event {
	enum rdma_cm_event_type type;
	int status;
	struct rdma_cm_id *id;
	struct rdma_cm_id *listen_id;
	struct rdma_conn_param param;
	u8 data[sizeof(struct rio_wire_offer)];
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
	rio_conn_fail(
		conn, -ECONNREFUSED,
		"nobody is listening; start the server there, or correct the address and port");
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
	u32 reason = rio_reject_parse(event->data,
				      event->param.private_data_len);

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
	else if (event->status == RIO_CM_INVALID_SERVICE_ID ||
		 event->status == -ECONNREFUSED)
		rio_cm_refused(conn);
	else
		rio_conn_fail(
			conn, -ECONNREFUSED,
			"rejected (reason %d); check that a RIO server has this port",
			event->status);
}

static void rio_cm_connect(struct rio_conn *conn)
{
	struct rio_wire_offer offer;
	struct rdma_conn_param param = {
		.private_data = &offer,
		.retry_count = RIO_RETRY_COUNT,
		.rnr_retry_count = RIO_RNR_RETRY_COUNT,
	};

	if (!rio_qp_create(conn))
		return;
	param.private_data_len = rio_offer_encode(&offer,
						  rio_conn_own_terms(conn));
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

static void rio_cm_accepted(struct rio_conn *conn,
			    const struct rio_cm_event *event)
{
	const struct rio_terms *own = rio_conn_own_terms(conn);
	enum rio_refusal refusal;
	struct rio_terms agreed;

	refusal = rio_accept_parse(event->data, event->param.private_data_len,
				   own, &agreed);
	if (!refusal)
		refusal = rio_flow_agree(&conn->flow, &agreed, own->window,
					 true);
	if (refusal)
		rio_conn_fail(conn, -EPROTO, "refused its terms: %s",
			      rio_refusal_text(refusal));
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
		rio_cm_connect(conn);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		if (conn->connector)
			rio_cm_accepted(conn, event);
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

static void rio_cm_reject(struct rdma_cm_id *id, u32 reason)
{
	struct rio_wire_reject reject;

	rio_reject_encode(&reject, reason);
	rdma_reject(id, &reject, sizeof(reject));
}

static void rio_cm_turn_away(struct rdma_cm_id *id, const struct addr *peer,
			     u32 reason, const char *cause)
{
	log_warn_ratelimited("%s: connection rejected: %s", addr_str(peer),
			     cause);
	rio_cm_reject(id, reason);
	rio_id_destroy(id, &(bool){ false });
}

static bool rio_cm_may_evict(struct rio_listener *listener,
			     struct rio_conn *conn)
{
	if (conn->ops != &listener->ops->conn)
		return false;
	if (conn->barred)
		return !rio_conn_closing(conn);
	return conn->state == RIO_CONN_ESTABLISHED && rio_conn_idle(conn) &&
	       listener->ops->may_evict && listener->ops->may_evict(conn);
}

struct rio_conn *rio_cm_idlest(struct rio_listener *listener)
{
	struct rio_conn *conn, *oldest = NULL;

	list_for_each_entry(conn, &listener->loop->conns, link)
		if (rio_cm_may_evict(listener, conn) &&
		    (!oldest ||
		     rio_conn_standing(conn) < rio_conn_standing(oldest)))
			oldest = conn;
	return oldest;
}

bool rio_cm_evict(struct rio_listener *listener)
{
	struct rio_conn *oldest = rio_cm_idlest(listener);

	if (!oldest)
		return false;
	if (oldest->barred)
		rio_conn_fail(
			oldest, -EUSERS,
			"not trusted yet, and a new connection needs its room");
	else
		rio_conn_fail(
			oldest, -EUSERS,
			"idle for %llu s, and a new connection needs its room",
			(rio_now_ms() - oldest->last_msg_heard_ms) / 1000);
	return true;
}

static void rio_cm_accept(struct rio_listener *listener, struct rio_conn *conn,
			  const struct rdma_conn_param *offer)
{
	struct rio_wire_terms terms;
	struct rdma_conn_param param = {
		.rnr_retry_count = RIO_RNR_RETRY_COUNT,
	};

	if (rio_qp_create(conn))
		conn->context = listener->ops->accept(listener->context, conn);
	else
		log_warn_ratelimited("%s", conn->why.text);
	/* The memlock limit can come first. The peer's next try will fit. */
	if (conn->error == -ENOMEM && conn->loop->member)
		rio_usher_evict(conn->loop->member);
	else if (conn->error == -ENOMEM)
		rio_cm_evict(listener);
	if (!conn->context) {
		rio_cm_reject(conn->id, RIO_REJECT_NO_RESOURCES);
		rio_conn_fail(conn, -EBUSY, "rejected");
		return;
	}

	conn->ops = &listener->ops->conn;
	conn->speaks_second = conn->device->iwarp;
	param.initiator_depth = min_t(u8, conn->device->max_reads_out,
				      offer->initiator_depth);
	param.responder_resources = min_t(u8, conn->device->max_reads_in,
					  offer->responder_resources);
	param.private_data_len = rio_accept_encode(&terms,
						   &conn->loop->config.terms,
						   &conn->flow.terms);
	param.private_data = param.private_data_len ? &terms : NULL;
	if (rdma_accept(conn->id, &param))
		rio_conn_fail_to(conn, "accept");
}

/* The connection manager takes the connector's MTU without looking at ours. */
static bool rio_cm_exceeds_mtu(struct rdma_cm_id *id)
{
	struct ibv_port_attr port;

	return !ibv_query_port(id->verbs, id->port_num, &port) &&
	       rio_path_mtu(id) > rio_mtu_bytes(port.active_mtu);
}

static enum rio_refusal rio_cm_check_offer(const struct rio_cm_event *event,
					   const struct rio_terms *own,
					   struct rio_terms *agreed)
{
	const struct rdma_conn_param *param = &event->param;
	bool reads = param->initiator_depth && param->responder_resources;

	return rio_offer_parse(event->data, param->private_data_len, reads, own,
			       agreed);
}

void rio_cm_decline(const struct rio_request *request, const char *cause)
{
	rio_cm_turn_away(request->id, &request->peer, RIO_REJECT_NO_RESOURCES,
			 cause);
}

void rio_cm_admit(struct rio_listener *listener,
		  const struct rio_request *request)
{
	struct rio_conn *conn = rio_conn_create(listener->loop, request->id,
						&request->peer,
						&request->terms);

	if (conn)
		rio_cm_accept(listener, conn, &request->param);
	else
		rio_cm_decline(request, "out of memory");
}

static void rio_cm_request(struct rio_listener *listener,
			   const struct rio_cm_event *event)
{
	struct rio_loop *loop = listener->loop;
	struct rio_request request;
	enum rio_refusal refusal;
	struct addr peer = {};
	struct rio_terms agreed;

	addr_from_sockaddr(&peer, rdma_get_peer_addr(event->id));
	refusal = rio_cm_check_offer(event, &loop->config.terms, &agreed);
	if (refusal) {
		loop->past_stats.count[RIO_STAT_FRAMES_REFUSED]++;
		rio_cm_turn_away(event->id, &peer, RIO_REJECT_INVALID,
				 rio_refusal_text(refusal));
		return;
	}
	if (rio_cm_exceeds_mtu(event->id)) {
		rio_cm_turn_away(event->id, &peer, RIO_REJECT_MTU,
				 RIO_MTU_EXCEEDS_OURS);
		return;
	}
	request = (struct rio_request){ event->id, peer, event->param, agreed };
	if (loop->member)
		rio_usher_admit(loop->member, &request);
	else if (loop->nr_conns < loop->config.max_conns ||
		 rio_cm_evict(listener))
		rio_cm_admit(listener, &request);
	else
		rio_cm_decline(&request, RIO_NO_ROOM);
}

static void rio_listener_unbind(struct rio_listener *listener)
{
	if (listener->id)
		rio_id_destroy(listener->id, &listener->id_held);
	listener->id = NULL;
}

static int rio_listener_bind(struct rio_listener *listener)
{
	if (rdma_create_id(listener->loop->cm_channel, &listener->id, listener,
			   RDMA_PS_TCP) ||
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

static void rio_listener_retry(struct rio_timer *timer)
{
	struct rio_listener *listener = container_of(timer, struct rio_listener,
						     retry);

	if (!rio_listener_bind(listener)) {
		log_info("%s: listening again", addr_str(&listener->addr));
		return;
	}
	rio_listener_unbind(listener);
	rio_timer_start(listener->loop, timer, RIO_RELISTEN_MS);
}

static void rio_listener_lost(struct rio_listener *listener)
{
	log_warn(
		"%s: its RDMA device was removed or replaced; waiting for one with that address",
		addr_str(&listener->addr));
	rio_listener_unbind(listener);
	rio_timer_start(listener->loop, &listener->retry, RIO_RELISTEN_MS);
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
		if (rio_id_is_unplugged(conn->id))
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

int rio_connect(struct rio_loop *loop, const struct addr *peer,
		const struct rio_conn_ops *ops, void *context,
		struct rio_conn **out, struct error *err)
{
	struct addr dst = *peer;
	struct rdma_cm_id *id;
	struct rio_conn *conn;

	if (loop->nr_conns >= loop->config.max_conns)
		return error_set(err, -EMFILE,
				 "%s: the limit of %u connections is reached",
				 addr_str(peer), loop->config.max_conns);
	if (rdma_create_id(loop->cm_channel, &id, NULL, RDMA_PS_TCP))
		return error_sys(err, -errno, "%s: cannot connect",
				 addr_str(peer));
	conn = rio_conn_create(loop, id, peer, NULL);
	if (!conn) {
		rio_id_destroy(id, &(bool){ false });
		return error_sys(err, -ENOMEM, "%s: cannot connect",
				 addr_str(peer));
	}
	conn->ops = ops;
	conn->context = context;
	if (rdma_resolve_addr(id, NULL, &dst.sa,
			      loop->config.connect_timeout_ms))
		rio_cm_unreachable(conn, -errno);
	*out = conn;
	return 0;
}

static int rio_listen_error(const struct addr *addr, int code,
			    struct error *err)
{
	const char *name = addr_str(addr);

	switch (code) {
	case -EADDRINUSE:
		return error_set(
			err, code,
			"%s: the address is in use; stop the server that has it, or choose another port",
			name);
	case -EADDRNOTAVAIL:
	case -ENODEV:
		return error_set(
			err, code,
			"%s: no RDMA device of this host has that address; %s",
			name, RIO_NO_DEVICE_REMEDY);
	default:
		return error_sys(err, code, "%s: cannot listen", name);
	}
}

int rio_listen(struct rio_loop *loop, const struct addr *addr,
	       const struct rio_listener_ops *ops, void *context,
	       struct rio_listener **out, struct error *err)
{
	struct rio_listener *listener = calloc(1, sizeof(*listener));
	int ret;

	if (!listener)
		return rio_listen_error(addr, -ENOMEM, err);
	listener->loop = loop;
	listener->addr = *addr;
	listener->ops = ops;
	listener->context = context;
	listener->retry.fire = rio_listener_retry;
	list_add(&listener->link, &loop->listeners);

	ret = rio_listener_bind(listener);
	if (ret) {
		rio_listener_close(listener);
		return rio_listen_error(addr, ret, err);
	}
	*out = listener;
	return 0;
}

void rio_listener_close(struct rio_listener *listener)
{
	rio_timer_stop(&listener->retry);
	rio_listener_unbind(listener);
	list_del_init(&listener->link);
	free(listener);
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

int rio_cm_init(struct rio_loop *loop, struct error *err)
{
	loop->cm_channel = rdma_create_event_channel();
	if (!loop->cm_channel)
		return error_set(
			err, -ENODEV,
			"cannot open /dev/infiniband/rdma_cm (%m); run \"modprobe rdma_ucm\", and check the file's permissions");
	loop->cm_watch.fd = loop->cm_channel->fd;
	loop->cm_watch.ready = rio_cm_ready;
	if (fcntl(loop->cm_watch.fd, F_SETFL, O_NONBLOCK) ||
	    rio_watch_add(loop, &loop->cm_watch))
		return error_sys(err, -errno, "cannot watch for RDMA events");
	rio_cm_watch_unplugs(loop);
	return 0;
}

void rio_cm_destroy(struct rio_loop *loop)
{
	struct rio_listener *listener, *next;

	list_for_each_entry_safe(listener, next, &loop->listeners, link)
		rio_listener_close(listener);
	if (loop->unplug_watch.ready)
		close(loop->unplug_watch.fd);
	if (loop->cm_channel)
		rdma_destroy_event_channel(loop->cm_channel);
}
