/* SPDX-License-Identifier: GPL-2.0 */
/* The samples of a mount's paths, from kio.ko and from the daemon's client. */
#ifndef USER_METRICS_SAMPLES_H
#define USER_METRICS_SAMPLES_H

#include <uapi/kio.h>

#include "user/util/kio_address.h"
#include "user/util/vector.h"

#define SAMPLES_MAX (2 * KIO_STORES_SEEN_MAX * KIO_PATHS_MAX)

struct samples {
	DECLARE_VECTOR(struct kio_sample) list;
};

void sample_add(struct kio_sample *sum, const struct kio_sample *sample);

/* Sorts by server and path, and adds up those that are the same in both. */
void samples_merge(struct samples *samples);

/* These two need merged samples. The first returns NULL if none matches. */
const struct kio_sample *samples_find(const struct samples *samples,
				      const struct kio_sample *like);
/* How many from @first on are of its server. */
size_t samples_of_server(const struct samples *samples,
			 const struct kio_sample *first);

#endif
