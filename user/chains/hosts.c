// SPDX-License-Identifier: GPL-2.0
#include "user/chains/hosts.h"

#include <stdlib.h>

static int compare_hosts(const void *left, const void *right, void *arg)
{
	const struct chain_store *stores = arg;
	const struct addr *a = &stores[*(const u16 *)left].addr;
	const struct addr *b = &stores[*(const u16 *)right].addr;

	if (a->sa.sa_family != b->sa.sa_family)
		return a->sa.sa_family - b->sa.sa_family;
	if (a->sa.sa_family == AF_INET6)
		return memcmp(&a->in6.sin6_addr, &b->in6.sin6_addr,
			      sizeof(a->in6.sin6_addr));
	return memcmp(&a->in.sin_addr, &b->in.sin_addr, sizeof(a->in.sin_addr));
}

int hosts_prepare_place(struct place *place, struct chain_table *table)
{
	u16 order[LAYOUT_STORES_MAX], host = 0;

	*place = (struct place){
		.replicas = table->replicas,
		.nr_stores = table->nr_stores,
		.nr_chains = table->nr_chains,
		.stores = calloc(table->nr_stores, sizeof(*place->stores)),
		.chains = table->chains,
	};
	if (!place->stores)
		return -ENOMEM;
	for (u32 i = 0; i < table->nr_stores; i++)
		order[i] = i;
	qsort_r(order, table->nr_stores, sizeof(*order), compare_hosts,
		table->stores);
	for (u32 i = 1; i < table->nr_stores; i++) {
		host += !!compare_hosts(&order[i - 1], &order[i],
					table->stores);
		place->stores[order[i]].host = host;
	}
	return 0;
}
