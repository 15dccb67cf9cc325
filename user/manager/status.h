/* SPDX-License-Identifier: GPL-2.0 */
/* How a cluster is: by its table, its election record and its servers. */
#ifndef USER_MANAGER_STATUS_H
#define USER_MANAGER_STATUS_H

#include <stdio.h>

#include "user/config/config.h"
#include "user/servers/survey.h"

/* Numbers of chains. Those that are unavailable are also degraded. */
struct status_chains {
	u32 nr_degraded;
	u32 nr_unavailable;
	u32 nr_moving;
};

/* @soundings are by store. */
struct status_chains status_count_chains(const struct chain_table *table,
					 const struct sounding *soundings);

/* Fails only if the metadata cannot be read. */
int status_print(const struct config *config, FILE *out, bool json,
		 struct error *err);

#endif
