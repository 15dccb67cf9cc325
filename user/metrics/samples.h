/* SPDX-License-Identifier: GPL-2.0 */
/* The samples of a mount's paths, from kio.ko and from the daemon's client. */
#ifndef USER_METRICS_SAMPLES_H
#define USER_METRICS_SAMPLES_H

#include <uapi/kio.h>

#include "user/util/addr.h"
#include "user/util/vector.h"

#define SAMPLES_MAX (2 * KIO_STORES_SEEN_MAX * KIO_PATHS_MAX)

struct samples {
	DECLARE_VECTOR(struct kio_sample) list;
};

static inline void address_encode(const struct addr *from,
				  struct kio_address *to)
{
	size_t len;
	const u8 *ip = addr_ip(from, &len);

	if (!from->sa.sa_family)
		return;
	to->family = from->sa.sa_family;
	to->port = addr_port(from);
	memcpy(to->ip, ip, len);
	if (to->family == AF_INET6)
		to->scope_id = from->in6.sin6_scope_id;
}

/* Without a port it is only the IP, and without a family "". */
const char *address_format(const struct kio_address *address,
			   struct addr_text *out);
#define address_str(address) address_format(address, &(struct addr_text){})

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
