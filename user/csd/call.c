// SPDX-License-Identifier: GPL-2.0
/*
 * A call is one request, from its arrival until the transport is done with the
 * answer. This has its memory and its answer; serve.c has the work.
 */
#include "user/csd/call.h"

#include <stdlib.h>

#include "proto/meter/meter.h"
#include "user/util/clock.h"
#include "user/util/fault.h"
#include "user/util/log.h"

#define SPARE_CALLS_MAX 256U

struct call *call_begin(struct session *session)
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
	memset(&call->relay, 0, offsetof(struct relay, wire));
	call->op.relay = NULL;
	call->session = session;
	if (service->is_metered)
		call->began_ns = clock_now_ns();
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

void call_put_data(struct call *call)
{
	struct csd_service *service = call->session->service;

	rio_buf_put(service->loop, &call->fetch.buf);
	share_set(&service->shares, &call->relay.share, 0, 0);
}

void call_release(struct call *call)
{
	struct session *session = call->session;
	struct csd_service *service = session->service;

	if (call->loan && session->chan)
		rio_give_back(session->chan, call->loan);
	rio_timer_stop(&call->delay);
	call_put_buffer(call);
	call_put_data(call);
	list_del_init(&call->link);
	session->nr_calls--;
	session->nr_exempt -= call->is_exempt;
	service->nr_calls--;
	session->bytes -= call->bytes;
	if (service->nr_spare_calls < SPARE_CALLS_MAX) {
		list_add(&call->link, &service->spare_calls);
		service->nr_spare_calls++;
	} else {
		free(call);
	}
}

void call_end(struct call *call)
{
	struct session *session = call->session;

	call_release(call);
	session_relieved(session);
}

static void answer_sent(struct rio_msg *msg, int error)
{
	call_end(container_of(msg, struct call, msg));
}

static void meter_answer(const struct call *call, enum rpc_status status)
{
	struct csd_answers *answers = &call->session->service->answers;
	enum kio_meter_op op = meter_op_of(call->op.req.type);

	if (!status)
		meter_note(&answers->meters[op],
			   clock_now_ns() - call->began_ns,
			   op == KIO_METER_WRITE ? call->op.req.len :
						   call->msg.body_len);
	else if (status < RPC_NR_STATUSES)
		answers->refusals[status]++;
}

void call_answer(struct call *call, enum rpc_status status)
{
	const struct rpc_request *req = &call->op.req;
	struct session *session = call->session;
	struct rio_msg *msg = &call->msg;

	if (session->service->is_metered)
		meter_answer(call, status);
	msg->head = &call->rsp;
	msg->head_len = msg->head_len ?: sizeof(call->rsp);
	msg->unhurried = true;
	msg->done = answer_sent;
	rpc_hdr_encode(&call->rsp.hdr, req->type | req->route | RPC_RESPONSE,
		       msg->head_len + msg->body_len, req->origin, req->xid);
	call->rsp.status = cpu_to_le32(status);
	call->rsp.loss_epoch =
		cpu_to_le32(call->loss_epoch ?:
				    store_loss_epoch(session->service->store));
	msg->answers = call->loan;
	if (!session->chan || rio_send(session->chan, msg))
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
	const struct rpc_request *req = &call->op.req;

	call->msg.body = &call->op.result.rsp + 1;
	call->msg.body_len = rpc_response_size(req->type | req->route) -
			     sizeof(call->rsp);
}

void call_describe_outcome(struct call *call)
{
	if (!call->op.status && call->op.req.type == RPC_READ)
		describe_read(call);
	else if (!call->op.status)
		describe_result(call);
	if (!call->msg.buf)
		call_put_buffer(call);
}

static void delay_over(struct rio_timer *timer)
{
	struct call *call = container_of(timer, struct call, delay);

	call_answer(call, call->op.status);
}

/* Returns true if a fault point has taken the answer over. */
static bool answer_is_faulted(struct call *call)
{
	u32 delay_ms;

	if (!call->session->chan)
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

void call_answer_for_store(struct call *call)
{
	if (!answer_is_faulted(call))
		call_answer(call, call->op.status);
}

void call_refuse(struct call *call, enum rpc_status status)
{
	log_warn_ratelimited("%s: refused a request of type %#x: %s",
			     rio_chan_peer(call->session->chan),
			     call->op.req.type, rpc_status_text(status));
	call_answer(call, status);
}
