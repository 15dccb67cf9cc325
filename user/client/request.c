// SPDX-License-Identifier: GPL-2.0
/*
 * An RPC. Its one timer runs to whatever is next: the end of an attempt, the
 * end of a pause, the time at which it counts as slow, or the deadline.
 * Only that timer, an answer or a lost
 * connection completes it, so starting or sending one never does.
 */
#include <stdlib.h>

#include "user/client/internal.h"
#include "user/util/clock.h"
#include "user/util/log.h"

/* Timers are coarse: one that fires this near the deadline was set for it. */
#define REQUEST_SLACK_MS 10
#define REQUEST_DOUBLINGS_MAX 3
#define REQUEST_PAUSE_MAX_MS 500

#define REQUEST_SLOW_MS 500

/* So often a write to part of a damaged block waits for that to be mended. */
#define REQUEST_MENDS_MAX 5

static bool request_is_mutation(const struct request *request)
{
	return rpc_is_ordered(request->type) || request->type == RPC_DELETE;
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
	case RPC_ATOMIC:
		return "atomic";
	case RPC_DELETE:
		return "delete";
	case RPC_FENCE:
		return "fence";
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

static void request_arm(struct request *request)
{
	rio_timer_start(request->call->client->loop, &request->timer,
			clock_ms_until(min_t(u64, request->due_ms,
					     request->slow_ms)));
}

static void request_wait(struct request *request, u32 ms)
{
	request->due_ms = min_t(u64, clock_now_ms() + ms, request->deadline_ms);
	request_arm(request);
}

/* Replicas share a client's slots, so a mutation keeps its own wherever it goes. */
static bool request_take_slot(struct request *request)
{
	struct client *client = request->call->client;

	for (u32 i = 0; i < ARRAY_SIZE(client->mutation_slots); i++) {
		u64 *word = &client->mutation_slots[i];
		u32 bit;

		if (!~*word)
			continue;
		bit = __builtin_ctzll(~*word);
		*word |= 1ULL << bit;
		request->mutation_slot = i * 64 + bit;
		request->sequence = ++client->id->last_sequence;
		return true;
	}
	return false;
}

/* Each try gets longer, so that a server slower than the timeout gets through. */
void request_send(struct request *request)
{
	u32 doublings = min_t(u32, request->timeouts, REQUEST_DOUBLINGS_MAX);

	if (request->peer->state != PEER_READY || !request->admitted)
		return;
	if (request_is_mutation(request) && !request->sequence &&
	    !request_take_slot(request)) {
		request_wait(request, RPC_BACKOFF_MIN_MS);
		return;
	}
	attempt_start(request);
	request_wait(request,
		     request->call->client->config.rpc_timeout_ms << doublings);
}

static void request_ask_for_table(const struct request *request)
{
	const struct client_config *config = &request->call->client->config;

	if (config->table_is_stale && request->by_chain)
		config->table_is_stale(config->arg);
}

static void request_join(struct request *request, struct peer *peer)
{
	request->joined_ns = clock_now_ns();
	request->slow_ms = request->joined_ns / NSEC_PER_MSEC + REQUEST_SLOW_MS;
	request_wait(request, UINT_MAX);
	peer_add(peer, request);
}

/* Returns false if @peer is NULL. */
static bool request_move(struct request *request, struct peer *peer)
{
	if (!peer)
		return false;
	request->call->client->count[CLIENT_FAILOVERS]++;
	attempt_abandon(request);
	peer_remove(request);
	request_join(request, peer);
	return true;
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

/* An attempt owns its memory, so a slow read can simply be left behind. */
static void request_is_slow(struct request *request)
{
	struct peer *peer = request->peer;
	u64 now = clock_now_ms();

	request_ask_for_table(request);
	request->slow_ms = now + REQUEST_SLOW_MS / 2;
	request_arm(request);
	if (peer->state == PEER_READY &&
	    rio_now_ms() - rio_chan_heard_ms(peer->chan) < REQUEST_SLOW_MS)
		return;
	peer->shunned_until_ms = rio_now_ms() + PEER_SHUN_MS;
	request_move(request, route_elsewhere(request, false));
}

static void request_timer(struct rio_timer *timer)
{
	struct request *request = container_of(timer, struct request, timer);

	if (clock_ms_until(request->deadline_ms) <= REQUEST_SLACK_MS) {
		request_give_up(request);
		return;
	}
	if (clock_ms_until(request->due_ms) > REQUEST_SLACK_MS) {
		request_is_slow(request);
		return;
	}
	if (request->attempt) {
		request->call->client->count[CLIENT_RPC_TIMEOUTS]++;
		request->timeouts++;
		attempt_abandon(request);
		if (request_move(request, route_elsewhere(request, false)))
			return;
	}
	request_wait(request, UINT_MAX);
	request_send(request);
}

void request_start(struct request *request)
{
	struct call *call = request->call;
	u32 ms = call->ops->timeout_ms ?: call->client->config.timeout_ms;

	request->deadline_ms = clock_now_ms() + ms;
	request->timer.fire = request_timer;
	request_join(request, route_choose(request));
}

void request_stop(struct request *request, int error)
{
	struct client *client = request->call->client;

	attempt_abandon(request);
	rio_timer_stop(&request->timer);
	/* A mutation that was given up must not land after a later one. */
	if (error && request->unanswered && request_is_mutation(request))
		client->id->epoch++;
	if (request->sequence)
		client->mutation_slots[request->mutation_slot / 64] &=
			~(1ULL << request->mutation_slot % 64);
	peer_remove(request);
}

void request_lose_peer(struct request *request)
{
	attempt_abandon(request);
	request->slow_ms = clock_now_ms();
	request_arm(request);
}

void request_reroute(struct request *request)
{
	u32 version = request->version;
	struct peer *peer = route_choose(request);

	if (peer != request->peer)
		request_move(request, peer);
	else if (version != request->version && !request->attempt)
		request_send(request);
}

static void request_retry_later(struct request *request, u32 status)
{
	bool at_once = status == RPC_E_STALE_EPOCH && !request->refusals;
	u32 pause = rpc_backoff_ms(request->refusals++, random());

	request->last_refusal = status;
	request_wait(request, min_t(u32, pause, REQUEST_PAUSE_MAX_MS));
	if (at_once)
		request_send(request);
}

/* Returns true if it goes on, with another member or after a mend. */
static bool request_survives_damage(struct request *request, u32 status)
{
	if (request_move(request, route_elsewhere(request, true)))
		return true;
	if (request->type != RPC_WRITE || status != RPC_E_CORRUPT ||
	    !route_has_replicas(request) ||
	    request->nr_corrupt++ == REQUEST_MENDS_MAX)
		return false;
	request_retry_later(request, status);
	return true;
}

void request_answered(struct request *request, const void *head,
		      const void *data)
{
	const struct rpc_response *response = head;
	const struct call_ops *ops = request->call->ops;
	struct client *client = request->call->client;
	u32 status = le32_to_cpu(response->status);
	int error = rpc_status_errno(status);

	switch (status) {
	case RPC_OK:
		sample_note(request);
		if (ops->reply)
			error = ops->reply(request, head, data);
		if (error != -EBADMSG)
			break;
		route_ask_for_repair(request);
		if (request_survives_damage(request, RPC_E_CHECKSUM))
			return;
		error = -EIO;
		break;
	case RPC_E_BUSY:
		/* Some member of its chain may have applied it. */
		request->unanswered = true;
		if (!request_move(request, route_elsewhere(request, false)))
			request_retry_later(request, status);
		return;
	case RPC_E_STALE_CHAIN:
		if (request->pinned) {
			error = CLIENT_STALE;
			break;
		}
		request_ask_for_table(request);
		request_retry_later(request, status);
		return;
	case RPC_E_STALE_SEQUENCE:
		if (request->sequence)
			request->sequence = ++client->id->last_sequence;
		__attribute__((__fallthrough__));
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
		client->count[CLIENT_CHECKSUM_ERRORS]++;
		__attribute__((__fallthrough__));
	case RPC_E_IO:
		if (request_survives_damage(request, status))
			return;
		__attribute__((__fallthrough__));
	default:
		request_log_failure(request, rpc_status_text(status));
	}
	call_request_done(request, error);
}
