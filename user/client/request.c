// SPDX-License-Identifier: GPL-2.0
/*
 * An RPC. Its one timer runs to whatever is next: the end of an attempt, the
 * end of a pause, or the deadline. Only that timer, an answer or a lost
 * connection completes it, so starting or sending one never does.
 */
#include <stdlib.h>

#include "user/client/internal.h"
#include "user/util/clock.h"
#include "user/util/log.h"

/* Timers are coarse: one that fires this near the deadline was set for it. */
#define REQUEST_SLACK_MS 10
#define REQUEST_DOUBLINGS_MAX 3

static bool request_is_mutation(const struct request *request)
{
	return request->type == RPC_WRITE || request->type == RPC_TRUNCATE ||
	       request->type == RPC_PUNCH || request->type == RPC_DELETE;
}

static const char *request_name(const struct request *request)
{
	switch (request->type) {
	case RPC_READ:
		return "read";
	case RPC_WRITE:
		return "write";
	case RPC_FLUSH:
		return "flush";
	case RPC_TRUNCATE:
		return "truncate";
	case RPC_PUNCH:
		return "punch";
	case RPC_DELETE:
		return "delete";
	default:
		return "query";
	}
}

static void request_log_failure(const struct request *request,
				const char *cause)
{
	u64 inode = le64_to_cpu(request->wire.file.chunk.inode);
	const struct addr *addr = &request->peer->store.addr;

	/* Those who give up early expect to, and report it themselves. */
	if (request->call->ops->timeout_ms)
		return;
	if (!request->by_chain)
		log_error_ratelimited("a query of %s failed: %s",
				      addr_str(addr), cause);
	else if (request->data)
		log_error_ratelimited(
			"%s of inode %llu, offset %llu, %u bytes, on %s failed: %s",
			request_name(request), inode, request->pos,
			le32_to_cpu(request->wire.read.range.len),
			addr_str(addr), cause);
	else
		log_error_ratelimited("%s of inode %llu on %s failed: %s",
				      request_name(request), inode,
				      addr_str(addr), cause);
}

int request_nonsense(const struct request *request)
{
	request_log_failure(request, "the answer makes no sense");
	return -EIO;
}

static void request_wait(struct request *request, u32 ms)
{
	rio_timer_start(request->call->client->loop, &request->timer,
			min_t(u32, ms, clock_ms_until(request->deadline_ms)));
}

/* Each try gets longer, so that a server slower than the timeout gets through. */
void request_send(struct request *request)
{
	u32 doublings = min_t(u32, request->timeouts, REQUEST_DOUBLINGS_MAX);

	if (request->peer->state != PEER_READY || !request->admitted)
		return;
	attempt_start(request);
	request_wait(request,
		     request->call->client->config.rpc_timeout_ms << doublings);
}

static void request_give_up(struct request *request)
{
	struct peer *peer = request->peer;

	if (peer->state != PEER_READY && peer->error)
		request_log_failure(request, peer->why.text);
	else if (request->refusals)
		request_log_failure(request,
				    rpc_status_text(request->last_refusal));
	else
		request_log_failure(request, "no answer within the timeout");
	if (!request->call->ops->timeout_ms)
		peer->client->count[CLIENT_REQUESTS_EXPIRED]++;
	call_request_done(request, -EIO);
}

static void request_timer(struct rio_timer *timer)
{
	struct request *request = container_of(timer, struct request, timer);

	if (clock_ms_until(request->deadline_ms) <= REQUEST_SLACK_MS) {
		request_give_up(request);
		return;
	}
	if (request->attempt) {
		request->call->client->count[CLIENT_RPC_TIMEOUTS]++;
		request->timeouts++;
		attempt_abandon(request);
	}
	request_wait(request, UINT_MAX);
	request_send(request);
}

static struct peer *request_route(const struct request *request)
{
	u32 chain = le32_to_cpu(request->wire.file.chunk.chain);

	if (!request->by_chain)
		return request->peer;
	return client_head(request->call->client, chain);
}

void request_start(struct request *request)
{
	struct call *call = request->call;
	u32 ms = call->ops->timeout_ms ?: call->client->config.timeout_ms;

	request->deadline_ms = clock_now_ms() + ms;
	request->timer.fire = request_timer;
	request_wait(request, UINT_MAX);
	peer_add(request_route(request), request);
}

void request_stop(struct request *request, int error)
{
	attempt_abandon(request);
	rio_timer_stop(&request->timer);
	/* A mutation that was given up must not land after a later one. */
	if (error && request->unanswered && request_is_mutation(request))
		request->call->client->id->epoch++;
	peer_remove(request);
}

void request_reroute(struct request *request)
{
	struct peer *peer = request_route(request);

	if (peer == request->peer)
		return;
	request_stop(request, -EAGAIN);
	request_wait(request, UINT_MAX);
	peer_add(peer, request);
}

static void request_retry_later(struct request *request, u32 status)
{
	bool at_once = status == RPC_E_STALE_EPOCH && !request->refusals;

	request->last_refusal = status;
	request_wait(request, rpc_backoff_ms(request->refusals++, random()));
	if (at_once)
		request_send(request);
}

void request_answered(struct request *request, const void *head,
		      const void *data)
{
	const struct rpc_response *response = head;
	const struct call_ops *ops = request->call->ops;
	u32 status = le32_to_cpu(response->status);
	int error = rpc_status_errno(status);

	switch (status) {
	case RPC_OK:
		if (ops->reply)
			error = ops->reply(request, head, data);
		break;
	case RPC_E_BUSY:
	case RPC_E_STALE_CHAIN:
	case RPC_E_STALE_EPOCH:
		request_retry_later(request, status);
		return;
	case RPC_E_STALE_GENERATION:
		error = CLIENT_STALE;
		break;
	case RPC_E_DELETED:
		break;
	case RPC_E_CHECKSUM:
	case RPC_E_CORRUPT:
		request->call->client->count[CLIENT_CHECKSUM_ERRORS]++;
		__attribute__((__fallthrough__));
	default:
		request_log_failure(request, rpc_status_text(status));
	}
	call_request_done(request, error);
}
