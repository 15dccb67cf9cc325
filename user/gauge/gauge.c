// SPDX-License-Identifier: GPL-2.0
/*
 * Each slot has one request under way, and starts the next when it has the answer
 * and the transport has let go. Long ones lend their memory, as a mount's do. Every
 * failure closes the channel.
 */
#include "user/gauge/gauge.h"

#include <stdlib.h>

#include "proto/rpc/rpc.h"
#include "user/client/greeting.h"
#include "user/util/clock.h"

#define TICK_MS 50U

struct slot {
	struct gauge *gauge;
	struct rpc_measure request;
	struct rio_msg msg;
	struct rio_buf buf;
	struct rio_fetch fetch;
	u64 start_ns;
	bool sending;
	bool awaited;
	bool fetching;
};

struct gauge {
	struct rio_loop *loop;
	struct rio_chan *chan; /* NULL once it has closed */
	int error;
	struct error why;
	u32 nr_paths;
	u64 origin;
	struct greeting greeting;
	bool greeted;
	struct rio_timer tick;
	u64 deadline_ms;

	const struct gauge_plan *plan;
	struct gauge_result result;
	u64 start_ns;
	u64 nr_requests;
	u32 nr_busy;
	struct slot slots[GAUGE_DEPTH_MAX];
};

static void slot_go_on(struct slot *slot);

static void slot_sent(struct rio_msg *msg, int error)
{
	struct slot *slot = container_of(msg, struct slot, msg);

	slot->sending = false;
	if (!error)
		slot_go_on(slot);
}

static void slot_send(struct slot *slot)
{
	struct gauge *gauge = slot->gauge;
	const struct gauge_plan *plan = gauge->plan;
	const struct rio_terms *terms = rio_chan_terms(gauge->chan);
	u32 sent = plan->writes ? plan->size : 0, wanted = plan->size - sent;
	u32 head_len = sizeof(struct rpc_response);
	int ret;

	rpc_hdr_encode(&slot->request.hdr, RPC_MEASURE,
		       sizeof(slot->request) + sent, gauge->origin,
		       ++gauge->nr_requests * GAUGE_DEPTH_MAX +
			       (slot - gauge->slots));
	slot->request.sent = cpu_to_le32(sent);
	slot->request.wanted = cpu_to_le32(wanted);
	slot->msg = (struct rio_msg){
		.head = &slot->request,
		.head_len = sizeof(slot->request),
		.body = slot->buf.data,
		.body_len = sent,
		.buf = sent ? &slot->buf : NULL,
		.request = true,
		.done = slot_sent,
	};
	if (terms->window && head_len + wanted > rio_terms_copied_max(terms)) {
		slot->msg.sink = &slot->buf;
		slot->msg.reply_head_len = head_len;
	}
	slot->awaited = true;
	slot->start_ns = clock_now_ns();
	ret = rio_send(gauge->chan, &slot->msg);
	slot->sending = !ret;
	if (ret)
		rio_chan_abort(gauge->chan, ret, "cannot send a request");
}

static bool is_over(const struct gauge *gauge)
{
	const struct gauge_plan *plan = gauge->plan;

	return (plan->count && gauge->nr_requests == plan->count) ||
	       (plan->time_ms &&
		gauge->result.elapsed_ns >= plan->time_ms * NSEC_PER_MSEC);
}

static void slot_go_on(struct slot *slot)
{
	struct gauge *gauge = slot->gauge;

	if (slot->sending || slot->awaited || slot->fetching)
		return;
	if (!is_over(gauge))
		slot_send(slot);
	else if (!--gauge->nr_busy)
		rio_loop_stop(gauge->loop);
}

static void renew_deadline(struct gauge *gauge)
{
	u32 patience_ms = gauge->plan ? gauge->plan->patience_ms : 0;

	gauge->deadline_ms = rio_now_ms() + (patience_ms ?: GAUGE_PATIENCE_MS);
}

static void slot_answered(struct slot *slot)
{
	struct gauge *gauge = slot->gauge;
	struct gauge_result *result = &gauge->result;
	u64 now_ns = clock_now_ns();

	if (gauge->plan->times_ns)
		gauge->plan->times_ns[result->nr_answers] = now_ns -
							    slot->start_ns;
	result->nr_answers++;
	result->elapsed_ns = now_ns - gauge->start_ns;
	renew_deadline(gauge);
	slot_go_on(slot);
}

static void slot_fetched(struct rio_fetch *fetch, int error)
{
	struct slot *slot = container_of(fetch, struct slot, fetch);

	rio_buf_put(slot->gauge->loop, &fetch->buf);
	slot->fetching = false;
	/* If only its path has failed, it comes again. */
	slot->awaited = error;
	if (!error)
		slot_answered(slot);
}

static enum rio_verdict take_answer(struct gauge *gauge,
				    struct rio_arrival *arrival)
{
	const struct rpc_response *response = arrival->head;
	u64 xid = le64_to_cpu(response->hdr.xid);
	struct slot *slot = &gauge->slots[xid % GAUGE_DEPTH_MAX];

	if (!slot->awaited || response->hdr.xid != slot->request.hdr.xid)
		return RIO_DISCARD;
	if (rpc_response_check(&slot->request.hdr, arrival->head,
			       arrival->head_len, arrival->len) < 0)
		return RIO_REFUSE;
	if (response->status) {
		rio_chan_abort(gauge->chan, -EREMOTEIO,
			       rpc_status_text(le32_to_cpu(response->status)));
		return RIO_TAKEN;
	}
	slot->awaited = false;
	if (arrival->head_len + arrival->placed == arrival->len) {
		slot_answered(slot);
		return RIO_TAKEN;
	}
	slot->fetching = true;
	slot->fetch = (struct rio_fetch){ .skip = sizeof(*response),
					  .done = slot_fetched };
	arrival->fetch = &slot->fetch;
	return RIO_FETCH;
}

static enum rio_verdict arrived(struct rio_chan *chan,
				struct rio_arrival *arrival)
{
	struct gauge *gauge = rio_chan_context(chan);

	if (gauge->greeted)
		return take_answer(gauge, arrival);
	gauge->greeted = greeting_arrived(&gauge->greeting, arrival);
	rio_loop_stop(gauge->loop);
	return RIO_TAKEN;
}

static void established(struct rio_chan *chan)
{
	struct gauge *gauge = rio_chan_context(chan);
	struct rpc_hello hello = { .version = cpu_to_le32(RPC_VERSION) };

	rpc_hdr_encode(&hello.hdr, RPC_HELLO, sizeof(hello), gauge->origin, 1);
	greeting_start(&gauge->greeting, chan, &hello);
}

static void closed(struct rio_chan *chan, int error, const char *why)
{
	struct gauge *gauge = rio_chan_context(chan);

	gauge->chan = NULL;
	gauge->error = error_set(&gauge->why, error, "%s", why);
	rio_loop_stop(gauge->loop);
}

static bool is_ready(const struct gauge *gauge)
{
	return gauge->greeted &&
	       rio_chan_nr_paths(gauge->chan) >= gauge->nr_paths;
}

static bool is_idle(const struct gauge *gauge)
{
	return !gauge->nr_busy;
}

int gauge_poll(const struct gauge *gauge, struct error *err)
{
	if (!gauge->chan)
		return error_set(err, gauge->error, "%s", gauge->why.text);
	return is_ready(gauge) && is_idle(gauge) ? 0 : -EINPROGRESS;
}

const struct rio_terms *gauge_terms(const struct gauge *gauge)
{
	return rio_chan_terms(gauge->chan);
}

static void tick(struct rio_timer *timer)
{
	struct gauge *gauge = container_of(timer, struct gauge, tick);

	if (gauge_poll(gauge, NULL) == -EINPROGRESS &&
	    rio_now_ms() >= gauge->deadline_ms)
		rio_chan_abort(
			gauge->chan, -ETIMEDOUT,
			gauge->greeted && !is_ready(gauge) ?
				"a path does not join the others; see the server's log" :
				"no answer; check that the server is running");
	rio_timer_start(gauge->loop, timer, TICK_MS);
	rio_loop_stop(gauge->loop);
}

/* Without @done, until the channel has closed. */
static int run_until(struct gauge *gauge,
		     bool (*done)(const struct gauge *gauge), struct error *err)
{
	while (gauge->chan && !(done && done(gauge))) {
		int ret = rio_loop_run(gauge->loop);

		if (ret && gauge->chan)
			rio_chan_abort(gauge->chan, ret, "cannot poll");
	}
	if (!gauge->chan)
		return error_set(err, gauge->error, "%s", gauge->why.text);
	return 0;
}

static void put_buffers(struct gauge *gauge)
{
	for (u32 i = 0; i < GAUGE_DEPTH_MAX; i++)
		rio_buf_put(gauge->loop, &gauge->slots[i].buf);
}

static int get_buffers(struct gauge *gauge, struct error *err)
{
	u32 size = gauge->plan->size;

	put_buffers(gauge);
	for (u32 i = 0; size && i < gauge->plan->depth; i++) {
		struct rio_buf *buf = &gauge->slots[i].buf;

		if (!rio_buf_get(gauge->loop, buf, size, NULL)) {
			put_buffers(gauge);
			return error_set(err, -ENOMEM,
					 "the messages do not fit in the pool");
		}
		memset(buf->data, 0, size);
	}
	return 0;
}

int gauge_start_run(struct gauge *gauge, const struct gauge_plan *plan,
		    struct error *err)
{
	int ret;

	gauge->plan = plan;
	ret = get_buffers(gauge, err);
	if (ret)
		return ret;
	gauge->result = (struct gauge_result){};
	gauge->nr_requests = 0;
	gauge->nr_busy = plan->depth;
	gauge->start_ns = clock_now_ns();
	renew_deadline(gauge);
	for (u32 i = 0; i < plan->depth; i++) {
		gauge->slots[i].gauge = gauge;
		slot_go_on(&gauge->slots[i]);
	}
	return 0;
}

int gauge_run(struct gauge *gauge, const struct gauge_plan *plan,
	      struct gauge_result *result, struct error *err)
{
	int ret = gauge_start_run(gauge, plan, err);

	if (ret)
		return ret;
	ret = run_until(gauge, is_idle, err);
	*result = gauge->result;
	if (!ret && !is_ready(gauge))
		return error_set(err, -ENETDOWN,
				 "%s: a path was lost meanwhile",
				 rio_chan_peer(gauge->chan));
	return ret;
}

int gauge_start_open(struct rio_loop *loop, const struct rio_target *target,
		     struct gauge **out, struct error *err)
{
	static const struct rio_chan_ops ops = {
		.established = established,
		.arrived = arrived,
		.closed = closed,
	};
	struct gauge *gauge = calloc(1, sizeof(*gauge));
	int ret;

	if (!gauge)
		return error_sys(err, -ENOMEM, "cannot connect");
	gauge->loop = loop;
	gauge->nr_paths = target->nr_routes;
	/* A visitor changes nothing, so its id need not be unique. */
	gauge->origin = clock_now_ns() | 1;
	gauge->tick.fire = tick;
	ret = rio_connect_to(loop, target, &ops, gauge, &gauge->chan, err);
	if (ret) {
		free(gauge);
		return ret;
	}
	renew_deadline(gauge);
	rio_timer_start(loop, &gauge->tick, TICK_MS);
	*out = gauge;
	return 0;
}

int gauge_open(struct rio_loop *loop, const struct rio_target *target,
	       struct gauge **out, struct error *err)
{
	int ret = gauge_start_open(loop, target, out, err);

	if (ret)
		return ret;
	ret = run_until(*out, is_ready, err);
	if (ret)
		gauge_close(*out);
	return ret;
}

void gauge_close(struct gauge *gauge)
{
	if (gauge->chan)
		rio_chan_abort(gauge->chan, -ESHUTDOWN, "done");
	run_until(gauge, NULL, NULL);
	rio_timer_stop(&gauge->tick);
	put_buffers(gauge);
	free(gauge);
}
