// SPDX-License-Identifier: GPL-2.0
/* The client's requests by server and path, in the form that kio.ko gives its own. */
#include <stdlib.h>

#include "proto/kio/load.h"
#include "proto/kio/state.h"
#include "proto/meter/meter.h"
#include "user/client/internal.h"
#include "user/util/clock.h"
#include "user/util/kio_address.h"

struct sample_call {
	struct call call;
	struct samples *samples;
};

void sample_prepare(struct peer *peer, const struct rio_target *target)
{
	u32 nr = max_t(u32, target->nr_routes, 1);

	peer->nr_paths = nr;
	if (nr > peer->nr_tallies) {
		struct tally *tallies = reallocarray(peer->tallies, nr,
						     sizeof(*tallies));

		if (!tallies)
			return;
		peer->tallies = tallies;
		while (peer->nr_tallies < nr)
			tallies[peer->nr_tallies++] = (struct tally){};
	}
	peer->tallies->route = (struct rio_route){ .remote = target->peer };
	for (u32 i = 0; i < target->nr_routes; i++)
		peer->tallies[i].route = target->routes[i];
}

void sample_note(const struct request *request)
{
	enum kio_meter_op op = meter_op_of(request->type);
	const struct peer *peer = request->peer;
	u32 bytes = request_write_len(request);

	if (request->path >= peer->nr_tallies)
		return;
	if (op == KIO_METER_READ)
		bytes = le32_to_cpu(request->wire.read.range.len);
	meter_note(&peer->tallies[request->path].meters[op],
		   clock_now_ns() - request->joined_ns, bytes);
}

void sample_retire(struct peer *peer)
{
	for (u32 i = 0; i < peer->nr_tallies; i++)
		for (u32 op = 0; op < KIO_METER_OPS; op++)
			meter_add(&peer->client->past_meters[op],
				  &peer->tallies[i].meters[op]);
	free(peer->tallies);
}

static void add_requests(struct kio_sample *sample, struct list_head *requests)
{
	u64 now_ns = list_empty(requests) ? 0 : clock_now_ns();
	struct request *request;

	list_for_each_entry(request, requests, peer_link) {
		u64 age_ms = (now_ns - request->joined_ns) / NSEC_PER_MSEC;

		sample->requests++;
		sample->oldest_request_ms = max_t(u32, age_ms,
						  sample->oldest_request_ms);
	}
}

static enum kio_server_state state_of(const struct peer *peer,
				      const struct kio_sample *sample)
{
	if (peer->state != PEER_READY)
		return kio_state_unready(peer->error, sample->requests);
	return kio_state_ready(sample->oldest_request_ms,
			       rio_now_ms() - rio_chan_heard_ms(peer->chan));
}

static int add_path(struct samples *samples, struct peer *peer, u32 path)
{
	const struct tally *tally = &peer->tallies[path];
	struct kio_sample sample = { .path = path };
	struct rio_load load = {};

	if (!peer->retired && path < peer->nr_paths)
		address_encode(&peer->store.addr, &sample.server);
	address_encode(&tally->route.local, &sample.local);
	address_encode(&tally->route.remote, &sample.remote);
	if (!path) {
		add_requests(&sample, &peer->admitted);
		add_requests(&sample, &peer->waiting);
		sample.state = state_of(peer, &sample);
		sample.outcome_ns = peer->outcome_ns;
	}
	if (peer->chan)
		rio_chan_add_load(peer->chan, path, &load);
	sample.load = kio_load_encode(&load);
	memcpy(sample.meters, tally->meters, sizeof(sample.meters));
	return vector_push(&samples->list, &sample);
}

static int sample_begin(struct call *call)
{
	struct samples *samples =
		container_of(call, struct sample_call, call)->samples;
	struct kio_sample past = {};
	struct peer *peer;

	list_for_each_entry(peer, &call->client->peers, link)
		for (u32 i = 0; i < peer->nr_tallies; i++)
			if (add_path(samples, peer, i))
				return -ENOMEM;
	memcpy(past.meters, call->client->past_meters, sizeof(past.meters));
	return vector_push(&samples->list, &past);
}

int client_sample(struct client *client, struct samples *samples)
{
	static const struct call_ops ops = { .begin = sample_begin };
	struct sample_call sample = { .call.ops = &ops, .samples = samples };

	return client_run(client, &sample.call);
}
