// SPDX-License-Identifier: GPL-2.0
/* Written by hand: json-c would hold a tree for thousands of servers. */
#include "proto/meter/meter.h"
#include "user/check/report.h"
#include "user/top/view.h"
#include "user/util/clock.h"

/* "" and NULL both give null. */
static void put_text(FILE *out, const char *key, const char *text)
{
	if (text && *text)
		report_put_string(out, key, text);
	else
		fprintf(out, "\"%s\": null", key);
}

static void put_seconds(FILE *out, const char *key, u64 ns, bool known)
{
	if (known)
		fprintf(out, ", \"%s\": %.9g", key, (double)ns / NSEC_PER_SEC);
	else
		fprintf(out, ", \"%s\": null", key);
}

static void put_meter(FILE *out, const char *key, const struct kio_meter *meter,
		      double seconds)
{
	u64 count = meter_count(meter);

	fprintf(out, ", \"%s\": {\"iops\": %.9g, \"bytes_per_second\": %.0f",
		key, count / seconds, meter->bytes / seconds);
	put_seconds(out, "mean_seconds", count ? meter->total_ns / count : 0,
		    count);
	put_seconds(out, "p50_seconds", meter_quantile_ns(meter, 0.5), count);
	put_seconds(out, "p99_seconds", meter_quantile_ns(meter, 0.99), count);
	put_seconds(out, "p999_seconds", meter_quantile_ns(meter, 0.999),
		    count);
	putc('}', out);
}

static void put_figures(FILE *out, const struct kio_sample *sample,
			double seconds)
{
	const struct kio_load *load = &sample->load;

	for (u32 op = 0; op < KIO_METER_OPS; op++)
		put_meter(out, meter_op_name(op), &sample->meters[op], seconds);
	fprintf(out, ", \"connections\": %u, \"credits\": ", load->nr_conns);
	if (load->nr_conns)
		fprintf(out, "%u", load->credits);
	else
		fputs("null", out);
	fprintf(out,
		", \"queued_messages\": %u, \"pending_acks\": %u, \"awaited_acks\": %u, ",
		load->queued, load->acks_pending, load->acks_awaited);
	put_text(out, "oldest_work_request", view_work_name(load));
	put_seconds(out, "oldest_work_request_seconds",
		    load->oldest_work_ms * NSEC_PER_MSEC, load->oldest_work);
}

static void put_requests(FILE *out, const struct kio_sample *sum)
{
	fprintf(out, ", \"requests\": %u", sum->requests);
	put_seconds(out, "oldest_request_seconds",
		    sum->oldest_request_ms * NSEC_PER_MSEC, sum->requests);
}

static void put_path(FILE *out, const struct kio_sample *path, double seconds)
{
	fprintf(out, "{\"path\": %u, \"link\": \"%s\", ", path->path,
		path->load.nr_local ? "shm" : "rdma");
	put_text(out, "local", address_str(&path->local));
	fputs(", ", out);
	put_text(out, "remote", address_str(&path->remote));
	put_figures(out, path, seconds);
	putc('}', out);
}

static void put_server(FILE *out, const struct view_server *server,
		       double seconds)
{
	putc('{', out);
	put_text(out, "server", address_str(&server->sum.server));
	fprintf(out, ", \"state\": \"%s\"", view_state_name(&server->sum));
	put_requests(out, &server->sum);
	put_figures(out, &server->sum, seconds);
	fputs(", \"paths\": [", out);
	for (size_t i = 0; i < server->nr_paths; i++) {
		fputs(i ? ", " : "", out);
		put_path(out, &server->paths[i], seconds);
	}
	fputs("]}", out);
}

void view_print_json(const struct view *view, FILE *out)
{
	fprintf(out, ", \"fastpath\": %s, \"interval_seconds\": %.9g",
		view->fast ? "true" : "false", view->seconds);
	put_requests(out, &view->sum);
	put_figures(out, &view->sum, view->seconds);
	fputs(", \"servers\": [", out);
	vector_for_each(server, &view->servers) {
		fputs(server == view->servers.at ? "" : ", ", out);
		put_server(out, server, view->seconds);
	}
	putc(']', out);
}
