/* SPDX-License-Identifier: GPL-2.0 */
/* Prometheus's text format. A family is begun, and then its series follow. */
#ifndef USER_METRICS_PROM_H
#define USER_METRICS_PROM_H

#include <stdio.h>
#include <uapi/kio.h>

#include "proto/rio/stats.h"

struct prom {
	FILE *out;
	const char *prefix; /* of every name */
	const char *label; /* that every series has, with @value; or NULL */
	const char *value;
	const char *family;
};

/* Names and values in turn. A value may be any text. */
#define PROM_LABELS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* It is a counter if its name ends in "_total", and otherwise a gauge. */
void prom_family(struct prom *prom, const char *name, const char *help);

/* @labels may be NULL. */
void prom_count(struct prom *prom, const char *const *labels, u64 count);
void prom_seconds(struct prom *prom, const char *const *labels, u64 ns);

/* These are whole families, which mounts and servers both have. */
void prom_latency(struct prom *prom, const char *help,
		  const struct kio_meter meters[KIO_METER_OPS]);
void prom_transport(struct prom *prom, const struct rio_stats *stats);

/* Families of what a struct kio_load shows; @credits is not among them. */
enum prom_gauge {
	PROM_CONNECTIONS,
	PROM_QUEUED,
	PROM_ACKS_PENDING,
	PROM_ACKS_AWAITED,
	PROM_OLDEST_WORK,
	PROM_NR_GAUGES,
};

void prom_load_family(struct prom *prom, enum prom_gauge gauge);
void prom_load(struct prom *prom, const char *const *labels,
	       enum prom_gauge gauge, const struct kio_load *load);

#endif
