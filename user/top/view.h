/* SPDX-License-Identifier: GPL-2.0 */
/* What one mount did between two snapshots, and the two ways to print that. */
#ifndef USER_TOP_VIEW_H
#define USER_TOP_VIEW_H

#include "user/metrics/snapshot.h"

struct view_server {
	struct kio_sample sum;
	const struct kio_sample *paths;
	size_t nr_paths;
};

/* Its meters have only what was noted in between. */
struct view {
	bool fast;
	double seconds;
	struct kio_sample sum;
	/* Those in trouble come first, and then the busiest. */
	DECLARE_VECTOR(struct view_server) servers;
	struct samples paths;
};

/* @view starts as zeros, and needs view_free() in any case. */
int view_make(struct view *view, const struct snapshot *before,
	      const struct snapshot *now);
void view_free(struct view *view);

const char *view_state_name(const struct kio_sample *server);
/* NULL if no work request is under way. */
const char *view_work_name(const struct kio_load *load);
/* All kinds of request together. */
struct kio_meter view_meter(const struct kio_sample *sample);

/* table.c. It leaves out the servers that do not fit in @lines of @columns. */
void view_print_table(const struct view *view, FILE *out, u32 lines,
		      u32 columns);

/* json.c: members of an object, each behind a comma. */
void view_print_json(const struct view *view, FILE *out);

#endif
