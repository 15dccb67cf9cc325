// SPDX-License-Identifier: GPL-2.0
/*
 * A call is over when it has its answer or its error, and ends when the
 * transport has also let go of it. Only reap() ends calls, and only it frees a
 * link, so a callback may do anything.
 */
#include "user/link/link.h"

#include <stdlib.h>

#include "proto/rpc/liveness.h"
#include "user/client/greeting.h"
#include "user/client/ways.h"

#define TICK_MS 100U
#define IDLE_TICK_MS 1000U
#define BACKOFF_MAX_MS 500U

enum link_state {
	LINK_IDLE,
	LINK_GREETING,
	LINK_READY,
	LINK_CLOSING, /* not for a fault */
};

struct link {
	struct rio_loop *loop;
	struct link_config config;
	enum link_state state;
	struct rio_chan *chan;
	struct list_head calls;
	struct list_head ended;
	bool destroyed;
	bool reaping;
	u64 last_xid;

	struct rio_timer timer;
	u64 due_ms; /* to connect, to have been greeted, or to close */
	u64 reset_ms; /* if not 0: a cancelled call's memory is lent */
	u32 failures;
	u64 failing_since_ms;
	struct error why;
	u32 refusal;

	struct greeting greeting;
	bool was_greeted;
	bool shuns_local; /* for one connect */
	struct rpc_hello_response hello;

	struct rpc_liveness liveness;
	struct rpc_hdr ping;
	struct rio_msg ping_msg;
	bool ping_queued;
};

static void poke(struct link *link)
{
	rio_timer_start(link->loop, &link->timer, 0);
}

static void reap(struct link *link)
{
	struct link_call *call;

	if (link->reaping)
		return;
	link->reaping = true;
	while ((call = list_first_entry_or_null(&link->ended, struct link_call,
						node))) {
		list_del_init(&call->node);
		call->link = NULL;
		call->done(call, call->error);
	}
	link->reaping = false;
	if (link->destroyed && !link->chan && list_empty(&link->calls)) {
		rio_timer_stop(&link->timer);
		free(link);
	}
}

static void call_settle(struct link_call *call)
{
	if (call->over && !call->sending && !call->fetching)
		list_move_tail(&call->node, &call->link->ended);
}

static void call_conclude(struct link_call *call, int error)
{
	if (!call->over)
		call->error = error;
	call->over = true;
	call_settle(call);
}

static void fail_calls(struct link *link, int error)
{
	struct link_call *call, *next;

	list_for_each_entry_safe(call, next, &link->calls, node)
		call_conclude(call, error);
}

static void call_sent(struct rio_msg *msg, int error)
{
	struct link_call *call = container_of(msg, struct link_call, msg);

	call->sending = false;
	call_settle(call);
	reap(call->link);
}

/* It lends nothing until the answer, which may have to wait for other servers. */
static void call_send(struct link_call *call)
{
	struct link *link = call->link;
	int ret;

	call->head->len = cpu_to_le32(call->head_len + call->body_len);
	call->head->xid = cpu_to_le64(++link->last_xid);
	call->msg = (struct rio_msg){
		.head = call->head,
		.head_len = call->head_len,
		.body = call->body,
		.body_len = call->body_len,
		.buf = call->buf,
		.done = call_sent,
	};
	ret = rio_send(link->chan, &call->msg);
	call->sent = true;
	call->sending = !ret;
	if (ret) {
		call_conclude(call, ret);
		poke(link);
	}
}

static void call_fetched(struct rio_fetch *fetch, int error)
{
	struct link_call *call = container_of(fetch, struct link_call, fetch);
	struct link *link = call->link;

	if (!error)
		memcpy(call->data, fetch->buf.data, fetch->buf.len);
	rio_buf_put(link->loop, &fetch->buf);
	call->fetching = false;
	if (error == -EAGAIN)
		call_settle(call);
	else
		call_conclude(call, error);
	reap(link);
}

static enum rio_verdict call_answered(struct link_call *call,
				      struct rio_arrival *arrival)
{
	int size = rpc_response_check(call->head, arrival->head,
				      arrival->head_len, arrival->len);

	if (size < 0)
		return RIO_REFUSE;
	memcpy(call->response, arrival->head, size);
	if (arrival->head_len < arrival->len) {
		call->fetching = true;
		call->fetch = (struct rio_fetch){
			.skip = size,
			.done = call_fetched,
		};
		arrival->fetch = &call->fetch;
		return RIO_FETCH;
	}
	if (arrival->len > (u32)size)
		memcpy(call->data, arrival->head + size, arrival->len - size);
	call_conclude(call, 0);
	reap(call->link);
	return RIO_TAKEN;
}

static void greeted(struct link *link, const struct rio_arrival *arrival)
{
	const struct rpc_response *response = arrival->head;
	const struct rpc_hello_response *hello;
	struct link_call *call, *next;

	hello = greeting_arrived(&link->greeting, arrival);
	if (arrival->head_len >= sizeof(*response))
		link->refusal = le32_to_cpu(response->status);
	if (!hello)
		return;
	link->hello = *hello;
	link->was_greeted = true;
	link->state = LINK_READY;
	link->failures = 0;
	link->failing_since_ms = 0;
	link->due_ms = rio_now_ms() + LINK_IDLE_MS;
	rpc_liveness_init(&link->liveness, rio_now_ms(), LINK_TIMEOUT_MS, 0);
	list_for_each_entry_safe(call, next, &link->calls, node)
		call_send(call);
}

static enum rio_verdict link_arrived(struct rio_chan *chan,
				     struct rio_arrival *arrival)
{
	struct link *link = rio_chan_context(chan);
	const struct rpc_hdr *hdr = arrival->head;
	struct link_call *call;

	if (link->state == LINK_GREETING) {
		greeted(link, arrival);
		return RIO_TAKEN;
	}
	if (le64_to_cpu(hdr->xid) == RPC_XID_ALIVE)
		return RIO_TAKEN;
	list_for_each_entry(call, &link->calls, node)
		if (call->sent && !call->over && !call->fetching &&
		    call->head->xid == hdr->xid)
			return call_answered(call, arrival);
	return RIO_DISCARD;
}

static void link_established(struct rio_chan *chan)
{
	struct link *link = rio_chan_context(chan);
	struct rpc_hello hello = { .version = cpu_to_le32(RPC_VERSION) };

	rpc_hdr_encode(&hello.hdr, RPC_HELLO, sizeof(hello),
		       link->config.origin, ++link->last_xid);
	memcpy(hello.cluster, link->config.cluster, RPC_UUID_SIZE);
	memcpy(hello.meta, link->config.meta, RPC_UUID_SIZE);
	memcpy(hello.store, link->config.store, RPC_UUID_SIZE);
	greeting_start(&link->greeting, chan, &hello);
}

static void note_failure(struct link *link, int error)
{
	u32 pause = rpc_backoff_ms(link->failures++, random());

	if (link->state == LINK_GREETING && !link->failing_since_ms)
		link->failing_since_ms = link->due_ms - LINK_TIMEOUT_MS;
	link->due_ms = rio_now_ms() + min_t(u32, pause, BACKOFF_MAX_MS);
	fail_calls(link, error ?: -ECONNRESET);
}

static void link_closed(struct rio_chan *chan, int error, const char *why)
{
	struct link *link = rio_chan_context(chan);

	link->shuns_local = ways_shun_local(chan, link->state != LINK_GREETING,
					    error);
	if (link->state == LINK_CLOSING) {
		link->due_ms = 0;
	} else {
		error_set(&link->why, error, "%s", why);
		note_failure(link, error);
	}
	link->state = LINK_IDLE;
	link->chan = NULL;
	link->reset_ms = 0;
	if (error != -ESHUTDOWN)
		poke(link);
	else
		rio_timer_stop(&link->timer);
	reap(link);
}

static void connect_now(struct link *link)
{
	static const struct rio_chan_ops ops = {
		.established = link_established,
		.arrived = link_arrived,
		.closed = link_closed,
	};
	struct rio_target target;
	int ret;

	link->state = LINK_GREETING;
	link->refusal = RPC_OK;
	link->due_ms = rio_now_ms() + LINK_TIMEOUT_MS;
	ways_find(&link->config.addr, &target);
	target.local &= !link->shuns_local;
	ret = rio_connect_to(link->loop, &target, &ops, link, &link->chan,
			     &link->why);
	if (ret) {
		note_failure(link, ret);
		link->state = LINK_IDLE;
		link->chan = NULL;
	}
}

static void ping_sent(struct rio_msg *msg, int error)
{
	container_of(msg, struct link, ping_msg)->ping_queued = false;
}

static void ping(struct link *link)
{
	if (link->ping_queued)
		return;
	rpc_hdr_encode(&link->ping, RPC_PING, sizeof(link->ping),
		       link->config.origin, RPC_XID_ALIVE);
	link->ping_msg = (struct rio_msg){
		.head = &link->ping,
		.head_len = sizeof(link->ping),
		.done = ping_sent,
	};
	link->ping_queued = !rio_send(link->chan, &link->ping_msg);
}

static bool holds_cancelled_call(struct link *link)
{
	struct link_call *call;

	list_for_each_entry(call, &link->calls, node)
		if (call->over && call->error)
			return true;
	return false;
}

static void watch_busy(struct link *link, u64 now)
{
	enum rpc_liveness_action action;

	action = rpc_liveness_poll(&link->liveness, now,
				   rio_chan_heard_ms(link->chan), false);
	if (action == RPC_LIVENESS_PING) {
		ping(link);
	} else if (action == RPC_LIVENESS_DEAD) {
		link->failing_since_ms = now - LINK_TIMEOUT_MS;
		rio_chan_abort(link->chan, -ETIMEDOUT, "no answer to pings");
	}
	if (!link->reset_ms || now < link->reset_ms)
		return;
	link->reset_ms = 0;
	if (holds_cancelled_call(link))
		rio_chan_abort(link->chan, -ECANCELED,
			       "a transfer that was given up is stuck");
}

static void watch(struct link *link, u64 now)
{
	if (!list_empty(&link->calls)) {
		watch_busy(link, now);
	} else if (now >= link->due_ms ||
		   !greeting_is_current(&link->greeting)) {
		link->state = LINK_CLOSING;
		rio_chan_abort(link->chan, -ECANCELED, "unused");
	}
}

static void link_tick(struct rio_timer *timer)
{
	struct link *link = container_of(timer, struct link, timer);
	u64 now = rio_now_ms();

	if (link->state == LINK_READY)
		watch(link, now);
	else if (link->state == LINK_GREETING && now >= link->due_ms)
		rio_chan_abort(link->chan, -ETIMEDOUT,
			       "no answer to the greeting");
	else if (link->state == LINK_IDLE && now >= link->due_ms &&
		 !list_empty(&link->calls))
		connect_now(link);

	if (!list_empty(&link->calls))
		rio_timer_start(link->loop, timer, TICK_MS);
	else if (link->chan)
		rio_timer_start(link->loop, timer, IDLE_TICK_MS);
	reap(link);
}

struct link *link_create(struct rio_loop *loop,
			 const struct link_config *config)
{
	struct link *link = calloc(1, sizeof(*link));

	if (!link)
		return NULL;
	link->loop = loop;
	link->config = *config;
	link->timer.fire = link_tick;
	INIT_LIST_HEAD(&link->calls);
	INIT_LIST_HEAD(&link->ended);
	return link;
}

void link_destroy(struct link *link)
{
	link->destroyed = true;
	fail_calls(link, -ESHUTDOWN);
	if (link->chan) {
		link->state = LINK_CLOSING;
		rio_chan_abort(link->chan, -ESHUTDOWN, "no longer needed");
	} else if (list_empty(&link->ended)) {
		reap(link);
	} else {
		poke(link);
	}
}

void link_call(struct link *link, struct link_call *call)
{
	bool was_unused = list_empty(&link->calls);

	call->link = link;
	call->sent = false;
	call->sending = false;
	call->fetching = false;
	call->over = false;
	list_add_tail(&call->node, &link->calls);
	if (link->state != LINK_READY) {
		if (was_unused)
			poke(link);
		return;
	}
	link->due_ms = rio_now_ms() + LINK_IDLE_MS;
	/* Nobody has asked it anything meanwhile, so its silence says nothing. */
	if (was_unused)
		rpc_liveness_init(&link->liveness, rio_now_ms(),
				  LINK_TIMEOUT_MS, 0);
	call_send(call);
}

void link_cancel(struct link_call *call)
{
	struct link *link = call->link;

	if (!link || call->over)
		return;
	if (call->sending && !rio_forget(link->chan, &call->msg))
		call->sending = false;
	if ((call->sending || call->fetching) && !link->reset_ms)
		link->reset_ms = rio_now_ms() + TICK_MS;
	call_conclude(call, -ECANCELED);
	poke(link);
}

u64 link_failing_ms(const struct link *link)
{
	if (!link->failing_since_ms)
		return 0;
	return max_t(u64, rio_now_ms() - link->failing_since_ms, 1);
}

const char *link_why(const struct link *link)
{
	return link->why.text;
}

u32 link_refusal(const struct link *link)
{
	return link->refusal;
}

const struct rpc_hello_response *link_greeting(const struct link *link)
{
	return link->was_greeted ? &link->hello : NULL;
}
