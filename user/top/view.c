// SPDX-License-Identifier: GPL-2.0
#include "user/top/view.h"

#include "proto/meter/meter.h"
#include "user/util/clock.h"

/* A wait that is this long moves its server to the top. */
#define TROUBLE_MS 1000

const char *view_state_name(const struct kio_sample *server)
{
	static const char *const names[] = {
		[KIO_SERVER_IDLE] = "idle",
		[KIO_SERVER_DOWN] = "down",
		[KIO_SERVER_CONNECTING] = "connecting",
		[KIO_SERVER_UP] = "up",
		[KIO_SERVER_SILENT] = "silent",
	};

	return names[server->state];
}

const char *view_work_name(const struct kio_load *load)
{
	static const char *const names[] = {
		[KIO_WORK_SEND] = "SEND",
		[KIO_WORK_READ] = "READ",
		[KIO_WORK_WRITE] = "WRITE",
		[KIO_WORK_KEY] = "KEY",
	};

	return names[load->oldest_work];
}

struct kio_meter view_meter(const struct kio_sample *sample)
{
	struct kio_meter sum = {};

	for (u32 op = 0; op < KIO_METER_OPS; op++)
		meter_add(&sum, &sample->meters[op]);
	return sum;
}

static u64 trouble(const struct kio_sample *sum)
{
	u32 ms = max_t(u32, sum->oldest_request_ms, sum->load.oldest_work_ms);

	if (ms >= TROUBLE_MS)
		return ms;
	return sum->state == KIO_SERVER_DOWN || sum->state == KIO_SERVER_SILENT;
}

static u64 traffic(const struct kio_sample *sum)
{
	return sum->meters[KIO_METER_READ].bytes +
	       sum->meters[KIO_METER_WRITE].bytes;
}

static int compare_servers(const void *first, const void *second)
{
	const struct view_server *a = first, *b = second;

	if (trouble(&a->sum) != trouble(&b->sum))
		return trouble(&a->sum) > trouble(&b->sum) ? -1 : 1;
	if (traffic(&a->sum) != traffic(&b->sum))
		return traffic(&a->sum) > traffic(&b->sum) ? -1 : 1;
	return (a->paths > b->paths) - (a->paths < b->paths);
}

static u64 count_of(const struct kio_sample *sample)
{
	struct kio_meter all = view_meter(sample);

	return meter_count(&all);
}

/* A server takes its meters along when it gains, changes or loses its address. */
static bool meters_have_moved(const struct samples *before,
			      const struct samples *now)
{
	vector_for_each(old, &before->list) {
		const struct kio_sample *new = samples_find(now, old);

		if (count_of(old) > (new ? count_of(new) : 0))
			return true;
	}
	return false;
}

/* Meters that may have come from elsewhere give no rate. */
static int add_path(struct view *view, const struct kio_sample *now,
		    const struct kio_sample *before, bool moved)
{
	struct kio_sample path = *now;

	if (!path.server.family && !path.requests)
		return 0;
	if (!path.server.family || (!before && moved))
		before = now;
	for (u32 op = 0; before && op < KIO_METER_OPS; op++)
		meter_subtract(&path.meters[op], &before->meters[op]);
	return vector_push(&view->paths.list, &path);
}

static int add_servers(struct view *view)
{
	for (size_t i = 0; i < view->paths.list.nr;) {
		const struct kio_sample *first = &view->paths.list.at[i];
		struct view_server server = {
			.sum.server = first->server,
			.paths = first,
			.nr_paths = samples_of_server(&view->paths, first),
		};

		for (size_t j = 0; j < server.nr_paths; j++)
			sample_add(&server.sum, &first[j]);
		sample_add(&view->sum, &server.sum);
		if (vector_push(&view->servers, &server))
			return -ENOMEM;
		i += server.nr_paths;
	}
	if (view->servers.nr)
		qsort(view->servers.at, view->servers.nr,
		      sizeof(*view->servers.at), compare_servers);
	return 0;
}

int view_make(struct view *view, const struct snapshot *before,
	      const struct snapshot *now)
{
	bool moved = meters_have_moved(&before->samples, &now->samples);
	s64 ns = now->head.taken_ns - before->head.taken_ns;

	view->fast = snapshot_counter(now, "fastpath");
	view->seconds = (double)max_t(s64, ns, NSEC_PER_MSEC) / NSEC_PER_SEC;
	vector_for_each(path, &now->samples.list)
		if (add_path(view, path, samples_find(&before->samples, path),
			     moved))
			return -ENOMEM;
	return add_servers(view);
}

void view_free(struct view *view)
{
	free(view->servers.at);
	free(view->paths.list.at);
}
