/* SPDX-License-Identifier: GPL-2.0 */
/* Restored metadata has an old chain table. The servers have the new one. */
#ifndef USER_SERVERS_RECOVER_H
#define USER_SERVERS_RECOVER_H

#include "user/config/config.h"
#include "user/servers/survey.h"

/*
 * Brings the stored table up to the servers' slices, if it is behind any.
 * -EHOSTDOWN while a server that may know better does not answer: with
 * @suspected, even if none that answers is ahead.
 */
int recover_table(const struct config *config, struct meta *meta,
		  bool suspected, struct error *err);

/*
 * The same with no I/O, from one sounding for each address. *@merged is NULL if
 * @table is current, and otherwise has a version above all.
 */
int recover_merge(const struct chain_table *table,
		  const struct sounding *soundings, u32 nr,
		  struct chain_table **merged, struct error *err);

#endif
