// SPDX-License-Identifier: GPL-2.0
/*
 * A call is one request, from its arrival until the transport is done with the
 * answer. In between it waits for at most one of: its body, a buffer, a census
 * or the store. A session outlives its connection until its last call has ended.
 */
#include "user/csd/session.h"

#include <stdlib.h>

#include "user/csd/census.h"
#include "user/util/fault.h"
#include "user/util/log.h"

#define SPARE_CALLS_MAX 256U
#define PROBES_PER_TIMEOUT 6U

struct session {
	struct csd_service *service;
	struct rio_conn *conn; /* NULL once it has closed */
	struct list_head link;
	struct csd_gate gate;
	bool greeted;
	u64 origin; /* of its greeting */
	bool holding;
	bool asked; /* for anything, since the last round of probes */
	struct rio_timer heartbeat;
	bool alive_queued;
	struct rpc_response alive;
	struct rio_msg alive_msg;
	struct list_head calls;
	u32 nr_calls;
	u32 bytes;
	u32 buffer_bytes;
};

struct call {
	struct session *session;
	struct list_head link;
	bool wants_buffer;
	u32 bytes;
	u32 buffer_bytes;
	struct rio_timer delay; /* by FAULT_DELAY_REPLY */
	struct rio_loan *loan; /* until the answer has it */
	struct rio_msg msg;
	struct rio_fetch fetch; /* a large write's data */
	struct rio_buf buf; /* a large read's, or the store's scratch room */
	union {
		struct rpc_response rsp;
		struct rpc_hello_response hello;
		struct rpc_usage_response usage;
		struct {
			struct rpc_read_response read;
			__le32 crcs[RPC_PIECES_MAX]; /* a write's too */
		};
	};
	struct store_op op;
	struct csd_census census; /* for USAGE */
	u8 small[RIO_FRAME_SIZE] __attribute__((aligned(64)));
};

static bool session_has_its_share(const struct session *session)
{
	return session->buffer_bytes >= SESSION_OWN_BYTES &&
	       session->buffer_bytes + session->service->buffer_bytes >=
		       SERVICE_SHARED_BYTES;
}

static bool session_is_full(const struct session *session)
{
	return session->nr_calls >= SESSION_REQUESTS_MAX ||
	       session->bytes >= SESSION_BYTES_MAX ||
	       session_has_its_share(session);
}

static void alive_sent(struct rio_msg *msg, int error)
{
	container_of(msg, struct session, alive_msg)->alive_queued = false;
}

/* Only a client that has greeted us is known to take this. */
static void session_show_life(struct session *session)
{
	struct rpc_response *alive = &session->alive;

	if (!session->greeted || session->alive_queued)
		return;
	rpc_hdr_encode(&alive->hdr, RPC_PING | RPC_RESPONSE, sizeof(*alive),
		       session->origin, RPC_XID_ALIVE);
	alive->loss_epoch =
		cpu_to_le32(store_loss_epoch(session->service->store));
	session->alive_msg = (struct rio_msg){
		.head = alive,
		.head_len = sizeof(*alive),
		.done = alive_sent,
	};
	session->alive_queued = !rio_send(session->conn, &session->alive_msg);
}

static void session_heartbeat(struct rio_timer *timer)
{
	struct session *session = container_of(timer, struct session,
					       heartbeat);

	if (!session->holding)
		return;
	session_show_life(session);
	rio_timer_start(session->service->loop, timer, SESSION_HEARTBEAT_MS);
}

static enum rio_verdict session_hold(struct session *session)
{
	session->holding = true;
	if (!rio_timer_running(&session->heartbeat))
		rio_timer_start(session->service->loop, &session->heartbeat,
				SESSION_HEARTBEAT_MS);
	return RIO_HOLD;
}

/*
 * A client need not ping, nor answer. But the device reports a host that has
 * vanished, and a process that is stopped returns no credits.
 */
static void probe_idle_sessions(struct rio_timer *timer)
{
	struct csd_service *service = container_of(timer, struct csd_service,
						   probe_timer);
	struct session *session;

	list_for_each_entry(session, &service->connected, link) {
		if (!session->asked)
			session_show_life(session);
		session->asked = false;
	}
	if (!list_empty(&service->connected))
		rio_timer_start(service->loop, timer,
				service->probe_interval_ms);
}

static struct call *call_begin(struct session *session)
{
	struct csd_service *service = session->service;
	struct call *call = list_first_entry_or_null(&service->spare_calls,
						     struct call, link);

	if (fault_fires(FAULT_FAIL_ALLOC))
		return NULL;
	if (call) {
		list_del_init(&call->link);
		service->nr_spare_calls--;
	} else {
		call = aligned_alloc(_Alignof(struct call), sizeof(*call));
		if (!call)
			return NULL;
	}
	memset(call, 0, offsetof(struct call, crcs));
	call->session = session;
	list_add_tail(&call->link, &session->calls);
	session->nr_calls++;
	service->nr_calls++;
	return call;
}

static void call_put_buffer(struct call *call)
{
	struct session *session = call->session;

	rio_buf_put(session->service->loop, &call->buf);
	session->service->buffer_bytes -= call->buffer_bytes;
	session->buffer_bytes -= call->buffer_bytes;
	call->buffer_bytes = 0;
}

static void call_release(struct call *call)
{
	struct session *session = call->session;
	struct csd_service *service = session->service;

	if (call->loan && session->conn)
		rio_give_back(session->conn, call->loan);
	rio_timer_stop(&call->delay);
	call_put_buffer(call);
	rio_buf_put(service->loop, &call->fetch.buf);
	list_del_init(&call->link);
	session->nr_calls--;
	service->nr_calls--;
	session->bytes -= call->bytes;
	if (service->nr_spare_calls < SPARE_CALLS_MAX) {
		list_add(&call->link, &service->spare_calls);
		service->nr_spare_calls++;
	} else {
		free(call);
	}
}

static void session_free(struct session *session)
{
	session->service->nr_sessions--;
	free(session);
}

static void call_end(struct call *call)
{
	struct session *session = call->session;

	call_release(call);
	if (!session->conn) {
		if (!session->nr_calls)
			session_free(session);
	} else if (session->holding && !session_is_full(session)) {
		session->holding = false;
		rio_conn_unthrottle(session->conn);
	}
}

static void answer_sent(struct rio_msg *msg, int error)
{
	call_end(container_of(msg, struct call, msg));
}

/* A success of more than a bare response has set up @call->msg. */
static void answer(struct call *call, enum rpc_status status)
{
	const struct rpc_request *req = &call->op.req;
	struct session *session = call->session;
	struct rio_msg *msg = &call->msg;

	msg->head = &call->rsp;
	msg->head_len = msg->head_len ?: sizeof(call->rsp);
	msg->done = answer_sent;
	rpc_hdr_encode(&call->rsp.hdr, req->type | RPC_RESPONSE,
		       msg->head_len + msg->body_len, req->origin, req->xid);
	call->rsp.status = cpu_to_le32(status);
	call->rsp.loss_epoch =
		cpu_to_le32(store_loss_epoch(session->service->store));
	msg->answers = call->loan;
	if (!session->conn || rio_send(session->conn, msg))
		call_end(call);
	else
		call->loan = NULL;
}

/* An answer that came out short must not keep a buffer while it waits. */
static void move_body_to_call(struct call *call)
{
	struct rio_msg *msg = &call->msg;

	msg->body = memcpy(call->small, msg->body, msg->body_len);
	msg->buf = NULL;
}

static void describe_read(struct call *call)
{
	const struct store_op *op = &call->op;

	call->read.len = cpu_to_le32(op->len);
	call->read.flags = cpu_to_le32(op->req.flags);
	call->msg.head_len = sizeof(call->read) + rpc_crcs_size(op->req.offset,
								op->len,
								op->req.flags);
	call->msg.body = op->data + op->req.offset % DISK_BLOCK;
	call->msg.body_len = op->len;
	call->msg.buf = call->buf.data ? &call->buf : NULL;
	if (call->msg.buf && call->msg.head_len + op->len <= RIO_INLINE_MAX)
		move_body_to_call(call);
}

static void describe_result(struct call *call)
{
	call->msg.body = &call->op.result.rsp + 1;
	call->msg.body_len = rpc_response_size(call->op.req.type) -
			     sizeof(call->rsp);
}

static void delay_over(struct rio_timer *timer)
{
	struct call *call = container_of(timer, struct call, delay);

	answer(call, call->op.status);
}

/* Returns true if a fault point has taken the answer over. */
static bool answer_is_faulted(struct call *call)
{
	u32 delay_ms;

	if (!call->session->conn)
		return false;
	if (fault_fires(FAULT_DROP_REPLY)) {
		call_end(call);
		return true;
	}
	delay_ms = fault_delay_ms(FAULT_DELAY_REPLY);
	if (delay_ms) {
		call->delay.fire = delay_over;
		rio_timer_start(call->session->service->loop, &call->delay,
				delay_ms);
	}
	return delay_ms;
}

static void store_done(struct store_op *op)
{
	struct call *call = container_of(op, struct call, op);

	rio_buf_put(call->session->service->loop, &call->fetch.buf);
	if (!op->status && op->req.type == RPC_READ)
		describe_read(call);
	else if (!op->status)
		describe_result(call);
	if (!call->msg.buf)
		call_put_buffer(call);
	if (!answer_is_faulted(call))
		answer(call, op->status);
}

static void submit(struct call *call, u8 *data)
{
	struct csd_service *service = call->session->service;

	call->op.data = data;
	call->op.crcs = call->crcs;
	call->op.done = store_done;
	if (service->stopping)
		answer(call, RPC_E_BUSY);
	else
		store_submit(service->queue, &call->op);
}

static void buffer_granted(struct rio_buf *buf)
{
	struct call *call = container_of(buf, struct call, buf);

	call->wants_buffer = false;
	submit(call, buf->data);
}

static void submit_with_buffer(struct call *call, u32 room)
{
	call->wants_buffer = true;
	call->buffer_bytes = room;
	call->session->buffer_bytes += room;
	call->session->service->buffer_bytes += room;
	if (rio_buf_get(call->session->service->loop, &call->buf, room,
			buffer_granted))
		buffer_granted(&call->buf);
}

/* An answer that fits one frame is copied there, so it needs no lent memory. */
static void serve_read(struct call *call)
{
	const struct rpc_request *req = &call->op.req;
	u32 room = store_read_room(req);
	u32 size = sizeof(call->read) + req->len +
		   rpc_crcs_size(req->offset, req->len, req->flags);

	if (room <= sizeof(call->small) && size <= RIO_INLINE_MAX)
		submit(call, call->small);
	else
		submit_with_buffer(call, room);
}

static void body_fetched(struct rio_fetch *fetch, int error)
{
	struct call *call = container_of(fetch, struct call, fetch);

	if (error)
		call_end(call);
	else
		submit(call, fetch->buf.data);
}

static enum rio_verdict serve_write(struct call *call,
				    struct rio_arrival *arrival)
{
	const struct rpc_request *req = &call->op.req;
	const u8 *head = arrival->head;

	memcpy(call->crcs, head + sizeof(struct rpc_write),
	       req->size - sizeof(struct rpc_write));
	if (arrival->head_len == arrival->len &&
	    req->len <= sizeof(call->small)) {
		memcpy(call->small, head + req->size, req->len);
		submit(call, call->small);
		return RIO_TAKEN;
	}
	call->fetch.skip = req->size;
	call->fetch.done = body_fetched;
	arrival->fetch = &call->fetch;
	return RIO_FETCH;
}

static void refuse(struct call *call, enum rpc_status status)
{
	log_warn_ratelimited("%s: refused a request of type %#x: %s",
			     rio_conn_peer(call->session->conn),
			     call->op.req.type, rpc_status_text(status));
	answer(call, status);
}

static void serve_hello(struct call *call, const struct rpc_hello *hello)
{
	struct store *store = call->session->service->store;
	enum rpc_status status = store_greet(store, hello);

	call->session->greeted = !status;
	call->session->origin = call->op.req.origin;
	if (status) {
		refuse(call, status);
		return;
	}
	memcpy(call->hello.store, store_uuid(store), RPC_UUID_SIZE);
	call->hello.inode_high_water =
		cpu_to_le64(store_inode_high_water(store));
	call->msg.head_len = sizeof(call->hello);
	answer(call, RPC_OK);
}

static void serve_usage(struct csd_census *census)
{
	struct call *call = container_of(census, struct call, census);
	struct csd_service *service = call->session->service;
	struct rpc_usage_response *rsp = &call->usage;
	const u64 *count = census->stats.count;
	struct store_usage usage;

	if (store_usage(service->store, &usage)) {
		answer(call, RPC_E_IO);
		return;
	}
	rsp->total_bytes = cpu_to_le64(usage.total_bytes);
	rsp->free_bytes = cpu_to_le64(usage.free_bytes);
	rsp->used_bytes = cpu_to_le64(usage.used_bytes);
	rsp->acks_out_of_order =
		cpu_to_le64(count[RIO_STAT_READ_ACKS_OUT_OF_ORDER]);
	rsp->frames_refused = cpu_to_le64(count[RIO_STAT_FRAMES_REFUSED]);
	call->msg.head_len = sizeof(*rsp);
	answer(call, RPC_OK);
}

static enum rio_verdict serve(struct call *call, struct rio_arrival *arrival)
{
	call->bytes = call->op.req.len;
	call->session->bytes += call->bytes;
	switch (call->op.req.type) {
	case RPC_WRITE:
		return serve_write(call, arrival);
	case RPC_READ:
		serve_read(call);
		break;
	case RPC_VERIFY:
	case RPC_CHECK:
		submit_with_buffer(call, STORE_SCRATCH_SIZE);
		break;
	case RPC_HELLO:
		serve_hello(call, arrival->head);
		break;
	case RPC_PING:
		answer(call, RPC_OK);
		break;
	case RPC_USAGE:
		csd_census_take(call->session->service, &call->census,
				serve_usage);
		break;
	default:
		submit(call, NULL);
	}
	return RIO_TAKEN;
}

enum rio_verdict csd_session_arrived(struct rio_conn *conn,
				     struct rio_arrival *arrival)
{
	struct session *session = rio_conn_context(conn);
	const struct rpc_hdr *hdr = arrival->head;
	enum rpc_status status;
	struct call *call;

	if (csd_gate_takes(&session->gate, arrival))
		return RIO_TAKEN;
	if (le32_to_cpu(hdr->type) & RPC_RESPONSE)
		return RIO_REFUSE;
	session->asked = true;
	if (session_is_full(session))
		return session_hold(session);
	call = call_begin(session);
	if (!call) {
		log_warn_ratelimited("%s: dropped a request: out of memory",
				     rio_conn_peer(conn));
		return RIO_DISCARD;
	}
	call->loan = arrival->loan;
	arrival->keep_loan = true;

	status = rpc_request_check(&call->op.req, hdr, arrival->head_len,
				   arrival->len);
	if (!status && !session->greeted && call->op.req.type != RPC_HELLO)
		status = RPC_E_NO_HELLO;
	if (!status)
		return serve(call, arrival);
	refuse(call, status);
	return RIO_DISCARD;
}

void *csd_session_accept(void *context, struct rio_conn *conn)
{
	struct csd_service *service = context;
	struct session *session = calloc(1, sizeof(*session));

	if (!session)
		return NULL;
	session->service = service;
	session->conn = conn;
	csd_gate_enter(&session->gate, &service->gates, service->loop, conn);
	session->heartbeat.fire = session_heartbeat;
	INIT_LIST_HEAD(&session->calls);
	list_add_tail(&session->link, &service->connected);
	service->nr_sessions++;
	if (!rio_timer_running(&service->probe_timer))
		rio_timer_start(service->loop, &service->probe_timer,
				service->probe_interval_ms);
	return session;
}

bool csd_session_is_idle(struct rio_conn *conn)
{
	const struct session *session = rio_conn_context(conn);

	return !session->nr_calls;
}

void csd_session_closed(struct rio_conn *conn, int error, const char *why)
{
	struct session *session = rio_conn_context(conn);
	struct call *call, *next;

	if (error == -ECONNRESET || error == -ESHUTDOWN)
		log_debug("%s", why);
	else
		log_warn_ratelimited("closed a connection: %s", why);
	csd_gate_leave(&session->gate);
	session->conn = NULL;
	list_del_init(&session->link);
	rio_timer_stop(&session->heartbeat);
	list_for_each_entry_safe(call, next, &session->calls, link)
		if (call->wants_buffer || rio_timer_running(&call->delay))
			call_release(call);
	if (!session->nr_calls)
		session_free(session);
}

void csd_service_init(struct csd_service *service, u32 client_timeout_ms)
{
	*service = (struct csd_service){
		.probe_timer.fire = probe_idle_sessions,
		.probe_interval_ms = client_timeout_ms / PROBES_PER_TIMEOUT,
	};
	csd_gates_init(&service->gates);
	INIT_LIST_HEAD(&service->connected);
	INIT_LIST_HEAD(&service->spare_calls);
}

void csd_service_destroy(struct csd_service *service)
{
	struct call *call, *next;

	list_for_each_entry_safe(call, next, &service->spare_calls, link)
		free(call);
}
