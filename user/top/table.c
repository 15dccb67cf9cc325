// SPDX-License-Identifier: GPL-2.0
/* A line for the whole mount, one for each server, and one for each of several paths. */
#include "proto/meter/meter.h"
#include "user/top/view.h"
#include "user/util/clock.h"

#define ROW_FORMAT "%-*s %-6.6s %6s %7s %5s %6s %6s %4s %6s %4s %5s %4s %s\n"
/* All of a line but its name, at most. */
#define ROW_WIDTH 83

struct cell {
	char text[24];
};

struct name {
	char text[2 * sizeof(struct addr_text) + 8];
};

struct table {
	FILE *out;
	double seconds;
	int name_width;
};

/* In at most four digits and a unit. @units ends with NULL. */
static struct cell scaled(double value, double step, const char *const *units)
{
	struct cell cell;

	for (; value >= 999.5 && units[1]; units++)
		value /= step;
	snprintf(cell.text, sizeof(cell.text), "%.*f%s",
		 value > 0 && value < 9.95, value, *units);
	return cell;
}

static struct cell bytes_cell(double bytes)
{
	static const char *const units[] = { "", "K", "M", "G", "T", NULL };

	return scaled(bytes, 1024, units);
}

static struct cell rate_cell(double rate)
{
	static const char *const units[] = { "", "k", "M", NULL };

	return scaled(rate, 1000, units);
}

static struct cell time_cell(u64 ns, bool known)
{
	static const char *const units[] = { "us", "ms", "s", NULL };

	if (!known)
		return (struct cell){ "-" };
	return ns ? scaled(ns / 1000.0, 1000, units) : (struct cell){ "0ms" };
}

static struct cell count_cell(u32 count, bool known)
{
	struct cell cell = { "-" };

	if (known)
		snprintf(cell.text, sizeof(cell.text), "%u", count);
	return cell;
}

static struct cell work_cell(const struct kio_load *load)
{
	struct cell age = time_cell(load->oldest_work_ms * NSEC_PER_MSEC, true);
	struct cell cell = { "-" };

	if (load->oldest_work)
		snprintf(cell.text, sizeof(cell.text), "%s %.12s",
			 view_work_name(load), age.text);
	return cell;
}

static void print_row(const struct table *table, const char *name,
		      const char *state, const struct kio_sample *sample,
		      bool has_requests)
{
	const struct kio_meter *meters = sample->meters;
	const struct kio_load *load = &sample->load;
	struct kio_meter all = view_meter(sample);
	u64 count = meter_count(&all);

	fprintf(table->out, ROW_FORMAT, table->name_width, name, state,
		bytes_cell(meters[KIO_METER_READ].bytes / table->seconds).text,
		bytes_cell(meters[KIO_METER_WRITE].bytes / table->seconds).text,
		rate_cell(count / table->seconds).text,
		time_cell(meter_quantile_ns(&all, 0.5), count).text,
		time_cell(meter_quantile_ns(&all, 0.99), count).text,
		count_cell(sample->requests, has_requests).text,
		time_cell(sample->oldest_request_ms * NSEC_PER_MSEC,
			  has_requests && sample->requests)
			.text,
		count_cell(load->credits, load->nr_conns).text,
		count_cell(load->queued, load->nr_conns).text,
		count_cell(load->acks_pending, load->nr_conns).text,
		work_cell(load).text);
}

static struct name server_name(const struct view_server *server)
{
	struct name name = { "(gone)" };

	if (server->sum.server.family)
		snprintf(name.text, sizeof(name.text), "%s",
			 address_str(&server->sum.server));
	return name;
}

static struct name path_name(const struct kio_sample *path)
{
	struct name name;

	snprintf(name.text, sizeof(name.text), "  %s>%s",
		 address_str(&path->local), address_str(&path->remote));
	return name;
}

static const char *state_name(const struct kio_sample *sample, bool of_server)
{
	if (of_server && sample->state == KIO_SERVER_CONNECTING)
		return "dial";
	if (of_server && sample->state != KIO_SERVER_UP)
		return view_state_name(sample);
	if (sample->load.nr_local)
		return "shm";
	return of_server || sample->load.nr_conns ? "up" : "closed";
}

static size_t nr_path_rows(const struct view_server *server)
{
	return server->nr_paths > 1 ? server->nr_paths : 0;
}

static void print_server(const struct table *table,
			 const struct view_server *server)
{
	print_row(table, server_name(server).text,
		  state_name(&server->sum, true), &server->sum, true);
	for (size_t i = 0; i < nr_path_rows(server); i++)
		print_row(table, path_name(&server->paths[i]).text,
			  state_name(&server->paths[i], false),
			  &server->paths[i], false);
}

static int widest_name(const struct view *view)
{
	size_t width = strlen("SERVER");

	vector_for_each(server, &view->servers) {
		width = max_t(size_t, width, strlen(server_name(server).text));
		for (size_t i = 0; i < nr_path_rows(server); i++)
			width = max_t(size_t, width,
				      strlen(path_name(&server->paths[i])
						     .text));
	}
	return width;
}

void view_print_table(const struct view *view, FILE *out, u32 lines,
		      u32 columns)
{
	const struct table table = { out, view->seconds, widest_name(view) };
	size_t room = lines /
		      DIV_ROUND_UP((u64)table.name_width + ROW_WIDTH, columns);
	/* The heading, the sum, and the line that tells of the rest. */
	size_t rows = 3, shown = 0;

	fprintf(out, ROW_FORMAT, table.name_width, "SERVER", "STATE", "READ/s",
		"WRITE/s", "IOPS", "P50", "P99", "REQS", "WAIT", "CRED",
		"QUEUE", "ACKS", "OLDEST-WR");
	print_row(&table, "all", "-", &view->sum, true);
	vector_for_each(server, &view->servers) {
		rows += 1 + nr_path_rows(server);
		if (rows > room && shown)
			break;
		print_server(&table, server);
		shown++;
	}
	if (shown < view->servers.nr)
		fprintf(out, "and %zu more\n", view->servers.nr - shown);
}
