// SPDX-License-Identifier: GPL-2.0
/* A mount's metrics. Their names and labels are kept for ever. */
#include "proto/meter/meter.h"
#include "user/metrics/prom.h"
#include "user/metrics/snapshot.h"
#include "user/util/clock.h"

#define PREFIX "riofs_mount_"

static const struct {
	const char *name;
	const char *counter;
	const char *help;
} plain[] = {
	{ "fastpath", "fastpath", "1 if data takes the fast path." },
	{ "cached_inodes", "nodes", "Inodes that the daemon has in memory." },
	{ "reconnects_total", "reconnects",
	  "Connections made again after a loss." },
	{ "failed_connects_total", "connects_failed",
	  "Connects and greetings that failed." },
	{ "failed_proofs_total", "proofs_failed",
	  "Connections on which the secret was not proved." },
	{ "dead_peers_total", "peers_declared_dead",
	  "Connections closed because peer_timeout passed." },
	{ "rpc_timeouts_total", "rpc_timeouts",
	  "Requests that passed rpc_timeout." },
	{ "expired_requests_total", "requests_expired",
	  "Requests that passed timeout, and failed." },
	{ "checksum_errors_total", "checksum_errors",
	  "Data that arrived with a wrong CRC." },
	{ "repairs_asked_total", "repairs_asked",
	  "Damaged reads that were reported to their server." },
	{ "failovers_total", "failovers",
	  "Requests that moved to another server." },
	{ "hedges_sent_total", "hedges_sent",
	  "Slow reads that went to another replica too." },
	{ "hedges_won_total", "hedges_won",
	  "Hedges that were answered first." },
};

static void put_counters(struct prom *prom, const struct snapshot *snapshot)
{
	struct rio_stats stats;

	prom_family(prom, "info", "The daemon's release.");
	prom_count(prom, PROM_LABELS("version", snapshot->head.release), 1);
	for (size_t i = 0; i < ARRAY_SIZE(plain); i++) {
		prom_family(prom, plain[i].name, plain[i].help);
		prom_count(prom, NULL,
			   snapshot_counter(snapshot, plain[i].counter));
	}
	for (int i = 0; i < RIO_NR_STATS; i++)
		stats.count[i] = snapshot_counter(snapshot, rio_stat_name(i));
	prom_transport(prom, &stats);
}

static void put_totals(struct prom *prom, const struct samples *samples)
{
	struct kio_sample sum = {};

	vector_for_each(sample, &samples->list)
		sample_add(&sum, sample);
	prom_latency(prom, "Requests to servers that succeeded, by their time.",
		     sum.meters);
	prom_family(prom, "io_bytes_total", "Data of those requests.");
	for (u32 op = 0; op <= KIO_METER_WRITE; op++)
		prom_count(prom, PROM_LABELS("op", meter_op_name(op)),
			   sum.meters[op].bytes);
}

/* The values of a sample's labels. */
struct place {
	const struct kio_sample *sample;
	struct addr_text server;
	char path[12];
};

struct places {
	DECLARE_VECTOR(struct place) list;
};

#define SERVER_LABELS(place) PROM_LABELS("server", (place)->server.text)
#define PATH_LABELS(place, ...)                                            \
	PROM_LABELS("server", (place)->server.text, "path", (place)->path, \
		    ##__VA_ARGS__)
#define OP_LABELS(place, op) PATH_LABELS(place, "op", meter_op_name(op))

/* A server that has no address is only in the totals. */
static int find_places(struct places *places, const struct samples *samples)
{
	vector_for_each(sample, &samples->list) {
		struct place place = { .sample = sample };

		if (!*address_format(&sample->server, &place.server))
			continue;
		snprintf(place.path, sizeof(place.path), "%u", sample->path);
		if (vector_push(&places->list, &place))
			return -ENOMEM;
	}
	return 0;
}

static void put_servers(struct prom *prom, const struct places *places)
{
	prom_family(prom, "server_down",
		    "1 if the last connection failed, and none is open.");
	vector_for_each(place, &places->list)
		if (!place->sample->path)
			prom_count(prom, SERVER_LABELS(place),
				   place->sample->state == KIO_SERVER_DOWN);
	prom_family(prom, "server_requests",
		    "Requests that are under way, or in line.");
	vector_for_each(place, &places->list)
		if (!place->sample->path)
			prom_count(prom, SERVER_LABELS(place),
				   place->sample->requests);
	prom_family(prom, "server_oldest_request_age_seconds",
		    "How long the oldest of those has waited.");
	vector_for_each(place, &places->list)
		if (!place->sample->path)
			prom_seconds(prom, SERVER_LABELS(place),
				     place->sample->oldest_request_ms *
					     NSEC_PER_MSEC);
}

static void put_path_meters(struct prom *prom, const struct places *places)
{
	prom_family(prom, "requests_total", "Requests that succeeded.");
	vector_for_each(place, &places->list)
		for (u32 op = 0; op < KIO_METER_OPS; op++)
			prom_count(prom, OP_LABELS(place, op),
				   meter_count(&place->sample->meters[op]));
	prom_family(prom, "request_seconds_total", "The time that they took.");
	vector_for_each(place, &places->list)
		for (u32 op = 0; op < KIO_METER_OPS; op++)
			prom_seconds(prom, OP_LABELS(place, op),
				     place->sample->meters[op].total_ns);
	prom_family(prom, "io_bytes_total", "Their data.");
	vector_for_each(place, &places->list)
		for (u32 op = 0; op <= KIO_METER_WRITE; op++)
			prom_count(prom, OP_LABELS(place, op),
				   place->sample->meters[op].bytes);
}

static void put_path_info(struct prom *prom, const struct place *place)
{
	const struct kio_sample *sample = place->sample;

	prom_count(prom,
		   PATH_LABELS(place, "local", address_str(&sample->local),
			       "remote", address_str(&sample->remote), "link",
			       sample->load.nr_local ? "shm" : "rdma"),
		   1);
}

static void put_path_gauges(struct prom *prom, const struct places *places)
{
	prom_family(prom, "info", "The ends of a path.");
	vector_for_each(place, &places->list)
		put_path_info(prom, place);
	prom_family(prom, "credits",
		    "Send credits of the connection that has the fewest.");
	vector_for_each(place, &places->list)
		if (place->sample->load.nr_conns)
			prom_count(prom, PATH_LABELS(place),
				   place->sample->load.credits);
	for (u32 gauge = 0; gauge < PROM_NR_GAUGES; gauge++) {
		prom_load_family(prom, gauge);
		vector_for_each(place, &places->list)
			prom_load(prom, PATH_LABELS(place), gauge,
				  &place->sample->load);
	}
}

int snapshot_write_metrics(const struct snapshot *snapshot, FILE *out)
{
	struct prom prom = {
		.out = out,
		.prefix = PREFIX,
		.label = "mountpoint",
		.value = snapshot->head.mountpoint,
	};
	struct places places = {};
	int ret = find_places(&places, &snapshot->samples);

	if (!ret) {
		put_counters(&prom, snapshot);
		put_totals(&prom, &snapshot->samples);
		put_servers(&prom, &places);
		prom.prefix = PREFIX "path_";
		put_path_meters(&prom, &places);
		put_path_gauges(&prom, &places);
	}
	free(places.list.at);
	return ret;
}
