// SPDX-License-Identifier: GPL-2.0
/*
 * A session admits a connection's requests, as far as there is room for them. It
 * outlives its connection until its last call has ended.
 */
#include <stdlib.h>

#include "user/csd/call.h"
#include "user/util/log.h"

#define PROBES_PER_TIMEOUT 6U

static bool session_has_its_share(const struct session *session)
{
	return session->buffer_bytes >= SESSION_OWN_BYTES &&
	       session->buffer_bytes + session->service->buffer_bytes >=
		       SERVICE_SHARED_BYTES;
}

static bool session_is_full(const struct session *session)
{
	return session->nr_calls - session->nr_exempt >= SESSION_REQUESTS_MAX ||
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
	session->alive_queued = !rio_send(session->chan, &session->alive_msg);
}

static bool session_hogs_a_share(struct session *session)
{
	struct call *call;

	list_for_each_entry(call, &session->calls, link)
		if (call->relay.share.distance && call->fetching_since_ms &&
		    rio_now_ms() - call->fetching_since_ms >=
			    SERVICE_HOG_TIMEOUT_MS)
			return true;
	return false;
}

static void close_share_hogs(struct csd_service *service)
{
	struct session *session;

	list_for_each_entry(session, &service->connected, link)
		if (session_hogs_a_share(session))
			rio_chan_abort(
				session->chan, -ETIMEDOUT,
				"its writes do not arrive, and others need their memory");
}

static void session_heartbeat(struct rio_timer *timer)
{
	struct session *session = container_of(timer, struct session,
					       heartbeat);

	/* The write that it waited with may have been withdrawn, or have moved. */
	if (session->waiter.has_turn)
		shares_end_turn(&session->service->shares, &session->waiter);
	if (!session->holding)
		return;
	if (shares_is_first(&session->service->shares, &session->waiter))
		close_share_hogs(session->service);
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

static void session_free(struct session *session)
{
	session->service->nr_sessions--;
	free(session);
}

static void session_resume(struct session *session)
{
	bool is_in_line = !list_empty(&session->waiter.link) &&
			  !session->waiter.has_turn;

	if (session->holding && !session_is_full(session) && !is_in_line) {
		session->holding = false;
		rio_chan_unthrottle(session->chan);
	}
}

static void session_has_turn(struct share_waiter *waiter)
{
	struct session *session = container_of(waiter, struct session, waiter);

	if (session_is_full(session))
		shares_end_turn(&session->service->shares, waiter);
	else
		session_resume(session);
}

void session_relieved(struct session *session)
{
	if (session->chan)
		session_resume(session);
	else if (!session->nr_calls)
		session_free(session);
}

static bool session_may_ask(const struct session *session, u32 type)
{
	return session->greeted || type == RPC_HELLO ||
	       (session->visiting && type == RPC_MEASURE);
}

static enum rio_verdict session_take(struct session *session,
				     struct rio_arrival *arrival)
{
	struct call *call = call_begin(session);
	enum rio_verdict verdict;
	enum rpc_status status;

	if (!call) {
		log_warn_ratelimited("%s: dropped a request: out of memory",
				     rio_chan_peer(session->chan));
		return RIO_DISCARD;
	}
	call->loan = arrival->loan;
	arrival->keep_loan = true;

	status = rpc_request_check(&call->op.req, arrival->head,
				   arrival->head_len, arrival->len);
	if (!status && !session_may_ask(session, call->op.req.type))
		status = RPC_E_NO_HELLO;
	if (status) {
		call_refuse(call, status);
		return RIO_DISCARD;
	}
	verdict = call_serve(call, arrival);
	if (verdict == RIO_HOLD) {
		call->loan = NULL;
		arrival->keep_loan = false;
		call_release(call);
	}
	return verdict;
}

enum rio_verdict csd_session_arrived(struct rio_chan *chan,
				     struct rio_arrival *arrival)
{
	struct session *session = rio_chan_context(chan);
	const struct rpc_hdr *hdr = arrival->head;
	enum rio_verdict verdict = RIO_HOLD;

	if (csd_gate_takes(&session->gate, arrival))
		return RIO_TAKEN;
	if (le32_to_cpu(hdr->type) & RPC_RESPONSE)
		return RIO_REFUSE;
	session->asked = true;
	if (!session_is_full(session))
		verdict = session_take(session, arrival);
	if (session->waiter.has_turn)
		shares_end_turn(&session->service->shares, &session->waiter);
	return verdict == RIO_HOLD ? session_hold(session) : verdict;
}

void *csd_session_accept(void *context, struct rio_chan *chan)
{
	struct csd_service *service = context;
	struct session *session = calloc(1, sizeof(*session));

	if (!session)
		return NULL;
	session->service = service;
	session->chan = chan;
	csd_gate_enter(&session->gate, &service->gates, service->loop, chan);
	session->heartbeat.fire = session_heartbeat;
	session->waiter.wake = session_has_turn;
	INIT_LIST_HEAD(&session->waiter.link);
	INIT_LIST_HEAD(&session->calls);
	list_add_tail(&session->link, &service->connected);
	service->nr_sessions++;
	if (!rio_timer_running(&service->probe_timer))
		rio_timer_start(service->loop, &service->probe_timer,
				service->probe_interval_ms);
	return session;
}

bool csd_session_is_idle(struct rio_chan *chan)
{
	const struct session *session = rio_chan_context(chan);

	return !session->nr_calls && !session->holding;
}

void csd_session_closed(struct rio_chan *chan, int error, const char *why)
{
	struct session *session = rio_chan_context(chan);
	struct call *call, *next;

	if (error == -ECONNRESET || error == -ESHUTDOWN)
		log_debug("%s", why);
	else
		log_warn_ratelimited("closed a connection: %s", why);
	csd_gate_leave(&session->gate);
	session->chan = NULL;
	list_del_init(&session->link);
	rio_timer_stop(&session->heartbeat);
	shares_end_turn(&session->service->shares, &session->waiter);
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
	shares_init(&service->shares);
	INIT_LIST_HEAD(&service->installing);
	INIT_LIST_HEAD(&service->connected);
	INIT_LIST_HEAD(&service->spare_calls);
}

void csd_service_destroy(struct csd_service *service)
{
	struct call *call, *next;

	list_for_each_entry_safe(call, next, &service->spare_calls, link)
		free(call);
	neighbours_destroy(&service->neighbours);
}
