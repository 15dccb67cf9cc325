// SPDX-License-Identifier: GPL-2.0
#include "user/csd/census.h"

#include <stdio.h>
#include <stdlib.h>

#include "user/util/log.h"

void csd_census_add(struct csd_census *census,
		    const struct csd_service *service)
{
	struct rio_stats stats;

	rio_loop_stats(service->loop, &stats);
	rio_stats_add(&census->stats, &stats);
	census->nr_sessions[service->number] = service->nr_sessions;
	census->nr_calls += service->nr_calls;
	census->buffer_bytes += service->buffer_bytes;
}

static void visit(struct rio_survey *survey, struct rio_loop *loop,
		  void *service)
{
	csd_census_add(container_of(survey, struct csd_census, survey),
		       service);
}

static void surveyed(struct rio_survey *survey)
{
	struct csd_census *census = container_of(survey, struct csd_census,
						 survey);

	census->done(census);
}

void csd_census_take(struct csd_service *service, struct csd_census *census,
		     void (*done)(struct csd_census *census))
{
	*census = (struct csd_census){
		.survey = { .visit = visit, .done = surveyed },
		.done = done,
	};
	rio_survey_start(service->loop, &census->survey);
}

void csd_census_log(const struct csd_census *census, u32 nr_threads)
{
	u32 nr_sessions = 0;
	char *text = NULL;
	FILE *stream;
	size_t len;

	stream = open_memstream(&text, &len);
	if (!stream)
		return;
	for (int i = 0; i < RIO_NR_STATS; i++)
		fprintf(stream, "\"%s\":%llu,", rio_stat_name(i),
			census->stats.count[i]);
	fputs("\"sessions_by_thread\":[", stream);
	for (u32 i = 0; i < nr_threads; i++) {
		fprintf(stream, "%s%u", i ? "," : "", census->nr_sessions[i]);
		nr_sessions += census->nr_sessions[i];
	}
	fprintf(stream,
		"],\"sessions\":%u,\"requests\":%u,\"buffer_bytes\":%llu",
		nr_sessions, census->nr_calls, census->buffer_bytes);
	if (!fclose(stream))
		log_info("counters: {%s}", text);
	free(text);
}
