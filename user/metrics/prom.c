// SPDX-License-Identifier: GPL-2.0
#include "user/metrics/prom.h"

#include "proto/meter/meter.h"
#include "user/util/clock.h"
#include "user/util/utf8.h"

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

static void put_header(struct prom *prom, const char *name, const char *type,
		       const char *help)
{
	prom->family = name;
	fprintf(prom->out, "# HELP %s%s %s\n# TYPE %s%s %s\n", prom->prefix,
		name, help, prom->prefix, name, type);
}

void prom_family(struct prom *prom, const char *name, const char *help)
{
	const char *last = strrchr(name, '_');

	put_header(prom, name,
		   last && !strcmp(last, "_total") ? "counter" : "gauge", help);
}

/* The format escapes no control but the newline, and the text goes to terminals. */
static void put_label(FILE *out, char lead, const char *name, const char *value)
{
	fprintf(out, "%c%s=\"", lead, name);
	for (const u8 *next = (const u8 *)value; *next;) {
		const u8 *at = next;
		u32 code = utf8_take(&next);

		if (code == '\n')
			fputs("\\n", out);
		else if (code == '"' || code == '\\')
			fprintf(out, "\\%c", code);
		else if (code == NOT_UTF8 || utf8_is_control(code))
			fputs(REPLACEMENT_CHARACTER, out);
		else
			while (at < next)
				putc_unlocked(*at++, out);
	}
	putc('"', out);
}

static void put_series(struct prom *prom, const char *suffix,
		       const char *const *labels)
{
	char lead = '{';

	fprintf(prom->out, "%s%s%s", prom->prefix, prom->family, suffix);
	if (prom->label) {
		put_label(prom->out, lead, prom->label, prom->value);
		lead = ',';
	}
	for (; labels && *labels; labels += 2, lead = ',')
		put_label(prom->out, lead, labels[0], labels[1]);
	fputs(lead == ',' ? "} " : " ", prom->out);
}

struct seconds_text {
	char text[32];
};

/* Exact, and with no zeros at its end. */
static const char *format_seconds(u64 ns, struct seconds_text *out)
{
	int len = snprintf(out->text, sizeof(out->text), "%llu.%09llu",
			   ns / NSEC_PER_SEC, ns % NSEC_PER_SEC);

	while (out->text[len - 1] == '0')
		len--;
	out->text[len - (out->text[len - 1] == '.')] = '\0';
	return out->text;
}

#define seconds_str(ns) format_seconds(ns, &(struct seconds_text){})

void prom_count(struct prom *prom, const char *const *labels, u64 count)
{
	put_series(prom, "", labels);
	fprintf(prom->out, "%llu\n", count);
}

void prom_seconds(struct prom *prom, const char *const *labels, u64 ns)
{
	put_series(prom, "", labels);
	fprintf(prom->out, "%s\n", seconds_str(ns));
}

/* 1, 2 and 5 in each decade: every other bound. */
static bool is_exported(u32 bucket)
{
	return bucket % 2 == 0;
}

static void put_histogram(struct prom *prom, const char *op,
			  const struct kio_meter *meter)
{
	u64 count = 0;

	for (u32 i = 0; i < KIO_METER_BUCKETS; i++) {
		const char *bound = i < METER_BOUNDS ?
					    seconds_str(meter_bound_ns(i)) :
					    "+Inf";

		count += meter->buckets[i];
		if (i < METER_BOUNDS && !is_exported(i))
			continue;
		put_series(prom, "_bucket", PROM_LABELS("op", op, "le", bound));
		fprintf(prom->out, "%llu\n", count);
	}
	put_series(prom, "_sum", PROM_LABELS("op", op));
	fprintf(prom->out, "%s\n", seconds_str(meter->total_ns));
	put_series(prom, "_count", PROM_LABELS("op", op));
	fprintf(prom->out, "%llu\n", count);
}

void prom_latency(struct prom *prom, const char *help,
		  const struct kio_meter meters[KIO_METER_OPS])
{
	put_header(prom, "request_duration_seconds", "histogram", help);
	for (u32 op = 0; op < KIO_METER_OPS; op++)
		put_histogram(prom, meter_op_name(op), &meters[op]);
}

void prom_transport(struct prom *prom, const struct rio_stats *stats)
{
	prom_family(prom, "transport_events_total",
		    "The transport's counters, named as in riofs stats.");
	for (int i = 0; i < RIO_NR_STATS; i++)
		if (i != RIO_STAT_LOCAL_BYTES)
			prom_count(prom, PROM_LABELS("event", rio_stat_name(i)),
				   stats->count[i]);
}

static const struct {
	const char *name;
	const char *help;
	size_t offset;
} gauges[PROM_NR_GAUGES] = {
	[PROM_CONNECTIONS] = { "connections", "Connections that are open.",
			       offsetof(struct kio_load, nr_conns) },
	[PROM_QUEUED] = { "queued_messages",
			  "Messages that wait for a credit, a slot or a key.",
			  offsetof(struct kio_load, queued) },
	[PROM_ACKS_PENDING] = { "pending_acks",
				"Acks and loans that this side owes its peers.",
				offsetof(struct kio_load, acks_pending) },
	[PROM_ACKS_AWAITED] = { "awaited_acks",
				"Acks and loans that its peers owe this side.",
				offsetof(struct kio_load, acks_awaited) },
	[PROM_OLDEST_WORK] = { "oldest_work_request_age_seconds",
			       "The longest wait for a completion that is under way.",
			       offsetof(struct kio_load, oldest_work_ms) },
};

void prom_load_family(struct prom *prom, enum prom_gauge gauge)
{
	prom_family(prom, gauges[gauge].name, gauges[gauge].help);
}

void prom_load(struct prom *prom, const char *const *labels,
	       enum prom_gauge gauge, const struct kio_load *load)
{
	const u32 *value = (const void *)load + gauges[gauge].offset;

	if (gauge == PROM_OLDEST_WORK)
		prom_seconds(prom, labels, *value * NSEC_PER_MSEC);
	else
		prom_count(prom, labels, *value);
}
