/* SPDX-License-Identifier: GPL-2.0 */
/* All that is known of a mount at one moment, and how its daemon hands that over. */
#ifndef USER_METRICS_SNAPSHOT_H
#define USER_METRICS_SNAPSHOT_H

#include <limits.h>
#include <stdio.h>

#include "user/metrics/samples.h"
#include "user/mount/mount.h"

/* It changes with any structure in a snapshot. */
#define SNAPSHOT_FORMAT 0x72696f02U

struct snapshot_head {
	u32 format;
	u32 nr_samples;
	u64 taken_ns; /* on the daemon's monotonic clock */
	char release[64];
	char mountpoint[PATH_MAX];
	struct mount_counters counters;
	struct mount_counters inherited; /* kio.ko's, when the daemon began */
};

struct snapshot {
	struct snapshot_head head;
	struct samples samples; /* merged */
};

/*
 * A counter of riofs stats, or 0. It counts from the daemon's start: Prometheus
 * would take all that is left after a partial fall for new.
 */
u64 snapshot_counter(const struct snapshot *snapshot, const char *name);

void snapshot_write(const struct snapshot *snapshot, FILE *out);

/*
 * @snapshot starts as zeros, and needs snapshot_free() in any case. -EPROTO: it
 * has another format. -EPIPE: it is cut short.
 */
int snapshot_read(struct snapshot *snapshot, FILE *in);

/* Leaves zeros. */
void snapshot_free(struct snapshot *snapshot);

/* mount_metrics.c. Returns 0 or -ENOMEM. */
int snapshot_write_metrics(const struct snapshot *snapshot, FILE *out);

#endif
