// SPDX-License-Identifier: GPL-2.0
/*
 * A call is one request, from its arrival until the transport is done with the
 * answer. In between it waits for its data, a buffer, the other members of its
 * chain, or the store.
 */
#include "user/csd/call.h"

#include <stdlib.h>

#include "proto/meter/meter.h"
#include "user/csd/confirm.h"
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

static void call_put_data(struct call *call)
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

static void call_end(struct call *call)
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

static void note_damage(struct call *call)
{
	struct csd_member *member = call->session->service->neighbours.member;
	const struct rpc_request *req = &call->op.req;
	u64 part = disk_part(req->chain, req->inode);
	struct rpc_position *start = &call->op.result.verify.start;

	if (req->type == RPC_COPY) {
		member_note_damage(member, part, item_address(req->item));
	} else if (req->type == RPC_VERIFY && !call->op.status) {
		member_note_damage(member, part,
				   disk_address(le64_to_cpu(start->index),
						le32_to_cpu(start->offset)));
	} else if (req->len) {
		member_note_damage(member, part,
				   disk_address(req->index, req->offset));
		member_note_damage(member, part,
				   disk_address(req->index,
						req->offset + req->len - 1));
	}
}

/* A member that may not refuse a mutation has to go instead. */
static enum rpc_status review_refusal(struct call *call, enum rpc_status status)
{
	struct neighbours *neighbours = &call->session->service->neighbours;
	const struct rpc_request *req = &call->op.req;
	struct csd_place place = view_place(neighbours_view(neighbours),
					    req->chain);

	if (!place.chain || chain_may_refuse(place.chain, place.position,
					     status, req->route & RPC_INSISTED))
		return status;
	log_warn_ratelimited("asking to leave chain %u: %s", req->chain,
			     rpc_status_text(status));
	member_report(neighbours->member, RPC_REPORT_FAULTY, req->chain,
		      place.chain->version);
	return RPC_E_BUSY;
}

static void half_done(struct call *call)
{
	if (call->nr_halves && --call->nr_halves)
		return;
	call->op.status = call->op.status ?: call->relay_status;
	if (!answer_is_faulted(call))
		call_answer(call, call->op.status);
}

/* Only the head looks at its sender, so nobody else may have it before. */
static bool is_judged_first(const struct call *call)
{
	return call->op.req.type == RPC_DELETE && !call->op.req.route;
}

static void start_other_half(struct call *call)
{
	if (relay_unordered(&call->relay))
		call->nr_halves++;
	else
		call->relay_status = RPC_E_BUSY;
}

static void store_done(struct store_op *op)
{
	struct call *call = container_of(op, struct call, op);

	call_put_data(call);
	if (op->found_damage)
		note_damage(call);
	if (op->status && call->is_replicated && rpc_is_relayable(op->req.type))
		op->status = review_refusal(call, op->status);
	if (!op->status && op->req.type == RPC_READ)
		describe_read(call);
	else if (!op->status)
		describe_result(call);
	if (!call->msg.buf)
		call_put_buffer(call);
	if (!op->status && call->nr_halves && is_judged_first(call))
		start_other_half(call);
	half_done(call);
}

static void submit(struct call *call, u8 *data)
{
	struct csd_service *service = call->session->service;

	call->op.data = data;
	call->op.crcs = call->crcs;
	call->op.done = store_done;
	if (service->stopping)
		call_answer(call, RPC_E_BUSY);
	else if (call->op.req.type == RPC_MEASURE)
		control_measure(call, data);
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

static void serve_query(struct call *call)
{
	if (call->op.req.type == RPC_READ)
		serve_read(call);
	else
		submit(call, NULL);
}

static void confirmed(void *arg, u32 status)
{
	struct call *call = arg;

	if (status || !call->session->chan)
		call_answer(call, status ?: RPC_E_BUSY);
	else
		serve_query(call);
}

/* Only a member that knows that it still is one may answer for its chain. */
static void serve_as_member(struct call *call)
{
	struct neighbours *neighbours = &call->session->service->neighbours;

	if (!call->is_replicated || member_has_lease(neighbours->member))
		serve_query(call);
	else if (!confirm_version(neighbours, call->op.req.chain, confirmed,
				  call))
		call_answer(call, RPC_E_BUSY);
}

static void data_fetched(struct rio_fetch *fetch, int error)
{
	struct call *call = container_of(fetch, struct call, fetch);

	call->fetching_since_ms = 0;
	if (error)
		call_end(call);
	else if (call->op.req.type == RPC_TABLE)
		control_table(call);
	else
		submit(call, fetch->buf.data);
}

static enum rio_verdict fetch_data(struct call *call,
				   struct rio_arrival *arrival)
{
	if (!call->op.req.data_len) {
		submit(call, call->small);
		return RIO_TAKEN;
	}
	call->fetch.skip = call->op.req.size;
	call->fetch.done = data_fetched;
	call->fetching_since_ms = rio_now_ms();
	arrival->fetch = &call->fetch;
	return RIO_FETCH;
}

static void prepared(struct store_op *op)
{
	relay_ordered(&container_of(op, struct call, op)->relay);
}

static void relayed(struct relay *relay, u32 status)
{
	struct call *call = container_of(relay, struct call, relay);

	call->relay_status = status;
	half_done(call);
}

/* It now waits for calls like those that its connection has yet to bring. */
static void moved_up(struct relay *relay)
{
	struct call *call = container_of(relay, struct call, relay);
	struct session *session = call->session;

	session->nr_exempt += !call->is_exempt;
	session->bytes -= call->bytes;
	call->is_exempt = true;
	call->bytes = 0;
	session_relieved(session);
}

static void set_up_relay(struct call *call, u32 distance, const void *head)
{
	struct csd_service *service = call->session->service;
	struct relay *relay = &call->relay;

	relay->neighbours = &service->neighbours;
	relay->shares = &service->shares;
	relay->op = &call->op;
	relay->buf = &call->fetch.buf;
	relay->done = relayed;
	relay->distance = distance;
	relay->moved_up = moved_up;
	memcpy(&relay->wire, head, call->op.req.size);
}

static enum rio_verdict serve_write(struct call *call, u32 distance,
				    struct rio_arrival *arrival)
{
	struct session *session = call->session;
	struct shares *shares = &session->service->shares;
	const struct rpc_request *req = &call->op.req;
	u32 small_max = distance ? RIO_IMMEDIATE_MAX - req->size :
				   sizeof(call->small);
	const u8 *head = arrival->head;

	memcpy(call->crcs, head + sizeof(struct rpc_write),
	       req->size - sizeof(struct rpc_write));
	if (arrival->head_len == arrival->len && req->len <= small_max) {
		memcpy(call->small, head + req->size, req->len);
		submit(call, call->small);
		return RIO_TAKEN;
	}
	if (!shares_admit(shares, distance, &session->waiter))
		return RIO_HOLD;
	share_set(shares, &call->relay.share, distance, req->len);
	return fetch_data(call, arrival);
}

/* @distance is the number of active members behind this one. */
static enum rio_verdict serve_mutation(struct call *call, u32 distance,
				       struct rio_arrival *arrival)
{
	u32 type = call->op.req.type;

	if (distance) {
		set_up_relay(call, distance, arrival->head);
		if (rpc_is_ordered(type)) {
			call->op.relay = prepared;
		} else {
			call->nr_halves = 1;
			if (!is_judged_first(call))
				start_other_half(call);
		}
	}
	if (type == RPC_WRITE)
		return serve_write(call, distance, arrival);
	submit(call, NULL);
	return RIO_TAKEN;
}

void call_refuse(struct call *call, enum rpc_status status)
{
	log_warn_ratelimited("%s: refused a request of type %#x: %s",
			     rio_chan_peer(call->session->chan),
			     call->op.req.type, rpc_status_text(status));
	call_answer(call, status);
}

static enum chain_access access_of(const struct rpc_request *req)
{
	if (rpc_is_relayable(req->type))
		return req->route ? CHAIN_RELAY : CHAIN_MUTATE;
	switch (req->type) {
	case RPC_COPY:
	case RPC_MERGE:
		return CHAIN_SYNC;
	case RPC_CONFIRM:
	case RPC_STAMPS:
		return CHAIN_CONFIRM;
	default:
		return CHAIN_READ;
	}
}

static enum rio_verdict serve_on_chain(struct call *call,
				       struct rio_arrival *arrival)
{
	struct csd_service *service = call->session->service;
	const struct csd_view *view = neighbours_view(&service->neighbours);
	struct rpc_request *req = &call->op.req;
	struct csd_place place = view_place(view, req->chain);
	u32 nr_active = place.chain ? chain_nr_active(place.chain) : 1;
	enum chain_access access = access_of(req);
	enum rpc_status status;

	call->is_replicated = nr_active > 1;
	status = view_admit(view, req->chain, access, req->chain_version);
	if (access == CHAIN_READ && place.chain &&
	    fault_fires(FAULT_SKIP_VERSION_CHECK)) {
		req->chain_version = place.chain->version;
		call->is_replicated = false;
		status = RPC_OK;
	}
	if (service->stopping)
		status = RPC_E_BUSY;
	if (status || req->type == RPC_CONFIRM) {
		call_answer(call, status);
		return status ? RIO_DISCARD : RIO_TAKEN;
	}
	call->loss_epoch = view_loss_epoch(view, req->chain,
					   store_loss_epoch(service->store));
	if (access == CHAIN_MUTATE || access == CHAIN_RELAY)
		return serve_mutation(call,
				      place.chain ?
					      nr_active - 1 - place.position :
					      0,
				      arrival);
	if (access != CHAIN_READ)
		return fetch_data(call, arrival);
	serve_as_member(call);
	return RIO_TAKEN;
}

enum rio_verdict call_serve(struct call *call, struct rio_arrival *arrival)
{
	call->bytes = call->op.req.len ?: call->op.req.data_len;
	call->session->bytes += call->bytes;
	switch (call->op.req.type) {
	case RPC_VERIFY:
	case RPC_CHECK:
		submit_with_buffer(call, STORE_SCRATCH_SIZE);
		break;
	case RPC_LIST:
	case RPC_LIST_DELETED:
		submit(call, NULL);
		break;
	case RPC_HELLO:
		control_hello(call, arrival->head);
		break;
	case RPC_REPAIR:
		note_damage(call);
		call_answer(call, RPC_OK);
		break;
	case RPC_PING:
		call_answer(call, RPC_OK);
		break;
	case RPC_USAGE:
		control_usage(call);
		break;
	case RPC_HEARTBEAT:
		control_heartbeat(call, arrival->head);
		break;
	case RPC_SLICE:
		control_slice(call, arrival->head);
		break;
	case RPC_MEASURE:
		if (sizeof(call->rsp) + call->op.req.len <= RIO_INLINE_MAX)
			return fetch_data(call, arrival);
		submit_with_buffer(call, call->op.req.len);
		break;
	case RPC_TABLE:
		return fetch_data(call, arrival);
	default:
		return serve_on_chain(call, arrival);
	}
	return RIO_TAKEN;
}
