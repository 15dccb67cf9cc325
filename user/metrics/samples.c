// SPDX-License-Identifier: GPL-2.0
#include "user/metrics/samples.h"

#include "proto/kio/load.h"
#include "proto/kio/state.h"
#include "proto/meter/meter.h"

void sample_add(struct kio_sample *sum, const struct kio_sample *sample)
{
	struct rio_load load = kio_load_decode(&sum->load);
	struct rio_load more = kio_load_decode(&sample->load);

	rio_load_add(&load, &more);
	sum->load = kio_load_encode(&load);
	kio_state_add(sum, sample->state, sample->outcome_ns);
	sum->requests += sample->requests;
	sum->oldest_request_ms = max_t(u32, sum->oldest_request_ms,
				       sample->oldest_request_ms);
	for (u32 op = 0; op < KIO_METER_OPS; op++)
		meter_add(&sum->meters[op], &sample->meters[op]);
}

static int compare_numbers(u32 a, u32 b)
{
	return (a > b) - (a < b);
}

static int compare_servers(const struct kio_address *a,
			   const struct kio_address *b)
{
	int order = compare_numbers(a->family, b->family);

	order = order ?: memcmp(a->ip, b->ip, sizeof(a->ip));
	order = order ?: compare_numbers(a->scope_id, b->scope_id);
	return order ?: compare_numbers(a->port, b->port);
}

static int compare_samples(const void *first, const void *second)
{
	const struct kio_sample *a = first, *b = second;

	return compare_servers(&a->server, &b->server) ?:
		       compare_numbers(a->path, b->path);
}

void samples_merge(struct samples *samples)
{
	struct kio_sample *last = samples->list.at;

	if (!samples->list.nr)
		return;
	qsort(last, samples->list.nr, sizeof(*last), compare_samples);
	for (size_t i = 1; i < samples->list.nr; i++) {
		const struct kio_sample *sample = &samples->list.at[i];

		if (compare_samples(last, sample))
			*++last = *sample;
		else
			sample_add(last, sample);
	}
	samples->list.nr = last + 1 - samples->list.at;
}

const struct kio_sample *samples_find(const struct samples *samples,
				      const struct kio_sample *like)
{
	if (!samples->list.nr)
		return NULL;
	return bsearch(like, samples->list.at, samples->list.nr, sizeof(*like),
		       compare_samples);
}

size_t samples_of_server(const struct samples *samples,
			 const struct kio_sample *first)
{
	const struct kio_sample *end = samples->list.at + samples->list.nr;
	size_t nr = 1;

	while (first + nr < end &&
	       !compare_servers(&first->server, &first[nr].server))
		nr++;
	return nr;
}
