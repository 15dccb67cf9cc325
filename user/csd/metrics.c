// SPDX-License-Identifier: GPL-2.0
/* The names and labels here are kept for ever. */
#include "user/csd/metrics.h"

#include <stdlib.h>
#include <unistd.h>
#include <uuid/uuid.h>

#include "proto/kio/load.h"
#include "proto/meter/meter.h"
#include "user/csd/census.h"
#include "user/metrics/endpoint.h"
#include "user/metrics/prom.h"
#include "user/util/clock.h"

/* For all threads to have had their turn. */
#define SURVEY_TIMEOUT_MS 5000

struct totals {
	struct csd_census census;
	struct csd_answers answers;
	struct rio_load load;
};

struct csd_metrics {
	const struct csd_options *options;
	int port; /* until @endpoint has it */
	struct endpoint *endpoint;
	struct rio_loop *loop;
	struct store *store;

	pthread_mutex_t lock; /* for the next two */
	bool surveying; /* the server's threads have @survey and @totals */
	bool stopping;
	pthread_cond_t changed;
	struct rio_survey survey;
	struct totals totals;
};

static const char *const status_names[RPC_NR_STATUSES] = {
	[RPC_E_INVALID] = "invalid",
	[RPC_E_UNKNOWN_TYPE] = "unknown_type",
	[RPC_E_VERSION] = "version",
	[RPC_E_NO_HELLO] = "no_hello",
	[RPC_E_WRONG_CLUSTER] = "wrong_cluster",
	[RPC_E_WRONG_STORE] = "wrong_store",
	[RPC_E_STALE_CHAIN] = "stale_chain",
	[RPC_E_STALE_GENERATION] = "stale_generation",
	[RPC_E_STALE_EPOCH] = "stale_epoch",
	[RPC_E_STALE_SEQUENCE] = "stale_sequence",
	[RPC_E_DELETED] = "deleted",
	[RPC_E_CHECKSUM] = "checksum",
	[RPC_E_CORRUPT] = "corrupt",
	[RPC_E_NO_SPACE] = "no_space",
	[RPC_E_IO] = "io",
	[RPC_E_BUSY] = "busy",
	[RPC_E_DENIED] = "denied",
	[RPC_E_FENCED] = "fenced",
};

static_assert(RPC_NR_STATUSES - RPC_E_FENCED == 1, "name the new status");

static void visit(struct rio_survey *survey, struct rio_loop *loop,
		  void *context)
{
	struct totals *totals =
		&container_of(survey, struct csd_metrics, survey)->totals;
	const struct csd_service *service = context;

	csd_census_add(&totals->census, service);
	rio_loop_add_load(loop, &totals->load);
	for (u32 op = 0; op < KIO_METER_OPS; op++)
		meter_add(&totals->answers.meters[op],
			  &service->answers.meters[op]);
	for (u32 i = 0; i < RPC_NR_STATUSES; i++)
		totals->answers.refusals[i] += service->answers.refusals[i];
}

static void announce(struct csd_metrics *metrics, bool *flag, bool value)
{
	pthread_mutex_lock(&metrics->lock);
	*flag = value;
	pthread_cond_signal(&metrics->changed);
	pthread_mutex_unlock(&metrics->lock);
}

static void surveyed(struct rio_survey *survey)
{
	struct csd_metrics *metrics = container_of(survey, struct csd_metrics,
						   survey);

	announce(metrics, &metrics->surveying, false);
}

/* One that has timed out is still under way, and serves the next caller. */
static int take_survey(struct csd_metrics *metrics)
{
	struct timespec deadline =
		clock_timespec(clock_now_ms() + SURVEY_TIMEOUT_MS);
	int ret = 0;

	pthread_mutex_lock(&metrics->lock);
	if (!metrics->surveying) {
		metrics->surveying = true;
		memset(&metrics->totals, 0, sizeof(metrics->totals));
		rio_survey_start(metrics->loop, &metrics->survey);
	}
	while (!ret && metrics->surveying)
		ret = metrics->stopping ?
			      -ESHUTDOWN :
			      -pthread_cond_clockwait(&metrics->changed,
						      &metrics->lock,
						      CLOCK_MONOTONIC,
						      &deadline);
	pthread_mutex_unlock(&metrics->lock);
	return ret;
}

static void put_gauge(struct prom *prom, const char *name, const char *help,
		      u64 value)
{
	prom_family(prom, name, help);
	prom_count(prom, NULL, value);
}

static void put_store(struct prom *prom, const struct csd_metrics *metrics,
		      const struct store_usage *usage)
{
	char uuid[UUID_STR_LEN];

	uuid_unparse(store_uuid(metrics->store), uuid);
	prom_family(prom, "info", "The server's release, store and addresses.");
	prom_count(prom,
		   PROM_LABELS("version", RIOFS_VERSION, "store", uuid, "dir",
			       metrics->options->dir, "listen",
			       addr_list_str(&metrics->options->listen)),
		   1);
	put_gauge(prom, "size_bytes", "The size of the store's file system.",
		  usage->total_bytes);
	put_gauge(prom, "free_bytes", "Room for more data.", usage->free_bytes);
	put_gauge(prom, "used_bytes", "What the store's chunks take.",
		  usage->used_bytes);
}

static void put_answers(struct prom *prom, const struct csd_answers *answers)
{
	prom_latency(prom,
		     "Requests that succeeded, by the time until their answer.",
		     answers->meters);
	prom_family(prom, "io_bytes_total", "Data of those requests.");
	for (u32 op = 0; op <= KIO_METER_WRITE; op++)
		prom_count(prom, PROM_LABELS("op", meter_op_name(op)),
			   answers->meters[op].bytes);
	prom_family(prom, "refused_requests_total",
		    "Requests that were answered with an error.");
	for (u32 i = RPC_OK + 1; i < RPC_NR_STATUSES; i++)
		prom_count(prom, PROM_LABELS("status", status_names[i]),
			   answers->refusals[i]);
}

static void put_load(struct prom *prom, const struct totals *totals)
{
	struct kio_load load = kio_load_encode(&totals->load);

	put_gauge(prom, "requests", "Requests that are under way.",
		  totals->census.nr_calls);
	put_gauge(prom, "buffer_bytes", "Memory that reads hold or wait for.",
		  totals->census.buffer_bytes);
	for (u32 gauge = 0; gauge < PROM_NR_GAUGES; gauge++) {
		prom_load_family(prom, gauge);
		prom_load(prom, NULL, gauge, &load);
	}
	prom_transport(prom, &totals->census.stats);
}

static int write_metrics(void *arg, FILE *out)
{
	struct prom prom = { .out = out, .prefix = "riofs_server_" };
	struct csd_metrics *metrics = arg;
	struct store_usage usage;
	int ret = take_survey(metrics) ?: store_usage(metrics->store, &usage);

	if (ret)
		return ret;
	put_store(&prom, metrics, &usage);
	put_answers(&prom, &metrics->totals.answers);
	put_load(&prom, &metrics->totals);
	return 0;
}

int csd_metrics_open(const struct csd_options *options,
		     struct csd_metrics **out, struct error *err)
{
	struct csd_metrics *metrics;
	int port;

	*out = NULL;
	if (!options->metrics.sa.sa_family)
		return 0;
	port = endpoint_listen(&options->metrics, err);
	if (port < 0)
		return port;
	metrics = malloc(sizeof(*metrics));
	if (!metrics) {
		close(port);
		return error_sys(err, -ENOMEM, "cannot serve metrics");
	}
	*metrics = (struct csd_metrics){
		.options = options,
		.port = port,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
		.survey = { .visit = visit, .done = surveyed },
	};
	*out = metrics;
	return 0;
}

int csd_metrics_start(struct csd_metrics *metrics, struct csd_service *first)
{
	int port;

	if (!metrics)
		return 0;
	port = metrics->port;
	metrics->port = -1;
	metrics->loop = first->loop;
	metrics->store = first->store;
	return endpoint_start(port, ENDPOINT_HTTP, write_metrics, metrics,
			      &metrics->endpoint);
}

void csd_metrics_stop(struct csd_metrics *metrics)
{
	if (!metrics)
		return;
	announce(metrics, &metrics->stopping, true);
	endpoint_stop(metrics->endpoint);
}

void csd_metrics_free(struct csd_metrics *metrics)
{
	if (metrics && metrics->port >= 0)
		close(metrics->port);
	free(metrics);
}
