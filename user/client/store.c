// SPDX-License-Identifier: GPL-2.0
/* The calls that address servers rather than files. They give up early. */
#include "user/client/internal.h"

/* Longer than a connect and a greeting may take, whose errors say more. */
#define GREET_TIMEOUT_MS 12000
#define USAGE_TIMEOUT_MS 2000

struct greet_call {
	struct call call;
	struct client_store store;
	struct peer *peer;
	bool asked;
	struct client_greeting *greeting;
	struct error *err;
};

struct usage_call {
	struct call call;
	struct client_usage *usage;
	u32 nr_asked;
};

static int greet_begin(struct call *call)
{
	struct greet_call *greet = container_of(call, struct greet_call, call);

	greet->peer = peer_create(call->client, &greet->store);
	if (!greet->peer)
		return error_sys(greet->err, -ENOMEM, "%s",
				 addr_str(&greet->store.addr));
	return 0;
}

/* A peer greets its server before any request, so any request will do. */
static bool greet_next(struct call *call, struct request *request)
{
	struct greet_call *greet = container_of(call, struct greet_call, call);

	if (greet->asked)
		return false;
	greet->asked = true;
	request->type = RPC_PING;
	request->peer = greet->peer;
	return true;
}

static int greet_end(struct call *call, int error)
{
	struct greet_call *greet = container_of(call, struct greet_call, call);
	struct peer *peer = greet->peer;

	peer_retire(peer);
	if (peer->was_ready) {
		*greet->greeting = peer->greeting;
		return 0;
	}
	if (peer->error)
		return error_set(greet->err, peer->error, "%s", peer->why.text);
	return error_sys(greet->err, error, "%s", addr_str(&peer->store.addr));
}

int client_greet(struct client *client, const struct addr *addr,
		 const u8 *store, struct client_greeting *greeting,
		 struct error *err)
{
	static const struct call_ops ops = {
		.window = 1,
		.timeout_ms = GREET_TIMEOUT_MS,
		.begin = greet_begin,
		.next = greet_next,
		.end = greet_end,
	};
	struct greet_call greet = {
		.call.ops = &ops,
		.store.addr = *addr,
		.greeting = greeting,
		.err = err,
	};

	if (store)
		memcpy(greet.store.uuid, store, RPC_UUID_SIZE);
	return client_run(client, &greet.call);
}

static int usage_begin(struct call *call)
{
	struct usage_call *sum = container_of(call, struct usage_call, call);

	*sum->usage = (struct client_usage){};
	return 0;
}

/* The window covers every store, so all are asked under one table. */
static bool usage_next(struct call *call, struct request *request)
{
	struct usage_call *sum = container_of(call, struct usage_call, call);
	const struct client *client = call->client;

	while (sum->nr_asked < client->nr_stores) {
		u32 store = sum->nr_asked++;

		if (!client->stores[store] ||
		    client->table->stores[store].role == STORE_GONE)
			continue;
		request->type = RPC_USAGE;
		request->peer = client->stores[store];
		sum->usage->nr_stores++;
		return true;
	}
	/* A later table must not add to the round. */
	sum->nr_asked = LAYOUT_STORES_MAX;
	return false;
}

static int usage_reply(struct request *request, const void *head,
		       const void *data)
{
	struct client_usage *usage =
		container_of(request->call, struct usage_call, call)->usage;
	const struct rpc_usage_response *response = head;

	usage->nr_answered++;
	usage->total_bytes += le64_to_cpu(response->total_bytes);
	usage->free_bytes += le64_to_cpu(response->free_bytes);
	usage->used_bytes += le64_to_cpu(response->used_bytes);
	usage->acks_out_of_order += le64_to_cpu(response->acks_out_of_order);
	usage->frames_refused += le64_to_cpu(response->frames_refused);
	return 0;
}

int client_usage(struct client *client, struct client_usage *usage)
{
	static const struct call_ops ops = {
		.window = LAYOUT_STORES_MAX,
		.timeout_ms = USAGE_TIMEOUT_MS,
		.tolerant = true,
		.begin = usage_begin,
		.next = usage_next,
		.reply = usage_reply,
	};
	struct usage_call sum = { .call.ops = &ops, .usage = usage };
	int ret = client_run(client, &sum.call);

	return ret ?: usage->nr_answered ? 0 : -EIO;
}
