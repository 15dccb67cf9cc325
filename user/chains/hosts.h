/* SPDX-License-Identifier: GPL-2.0 */
/* A table's stores as placement sees them. */
#ifndef USER_CHAINS_HOSTS_H
#define USER_CHAINS_HOSTS_H

#include "proto/chain/place.h"
#include "user/chains/table.h"

/*
 * Sets @place to work on the chains of @table, with zeroed stores that have their
 * hosts: one for each IP address. The caller frees @place->stores.
 */
int hosts_prepare_place(struct place *place, struct chain_table *table);

#endif
