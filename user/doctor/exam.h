/* SPDX-License-Identifier: GPL-2.0 */
/* One examination: what its steps share. They run in turn, in one thread. */
#ifndef USER_DOCTOR_EXAM_H
#define USER_DOCTOR_EXAM_H

#include <semaphore.h>
#include <stdatomic.h>

#include "user/doctor/doctor.h"
#include "user/doctor/findings.h"
#include "user/meta/election.h"
#include "user/servers/survey.h"
#include "user/util/vector.h"

/* One of an adapter's error counters, before the servers were tried. */
struct error_count {
	char *path;
	u64 value;
};

struct exam {
	struct doctor_request request;
	struct findings findings;
	atomic_uint step;
	atomic_ullong deadline_ms;
	sem_t ended;

	struct config config; /* the defaults, unless @has_config */
	bool has_config;
	bool needs_rdma;
	bool only_serves; /* the metadata file, and so every mount, is elsewhere */
	DECLARE_VECTOR(struct error_count) error_counts;

	/* From the metadata. Without @table, that could not be read. */
	struct chain_table *table;
	struct meta_cluster cluster;
	struct meta_manager manager;
};

#define exam_ok(exam, ...) \
	findings_add(&(exam)->findings, FINDING_OK, __VA_ARGS__)
#define exam_warn(exam, ...) \
	findings_add(&(exam)->findings, FINDING_WARNING, __VA_ARGS__)
#define exam_fail(exam, ...) \
	findings_add(&(exam)->findings, FINDING_FAILURE, __VA_ARGS__)

/* A step that may take long says that it does not hang. */
void exam_progress(struct exam *exam);

void examine_kernel(struct exam *exam);
void examine_adapters(struct exam *exam);
void examine_memlock(struct exam *exam);
void mark_error_counts(struct exam *exam);
void examine_metadata(struct exam *exam);
void examine_servers(struct exam *exam);
void examine_error_counts(struct exam *exam);

/* Of the disk that holds a store or the metadata. */
void examine_space(struct exam *exam, const char *thing, u64 free_bytes,
		   u64 total_bytes, const char *remedy);

#endif
