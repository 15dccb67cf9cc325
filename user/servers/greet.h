/* SPDX-License-Identifier: GPL-2.0 */
/* Reaching a cluster's servers: the steps that mounts and tools share. */
#ifndef USER_SERVERS_GREET_H
#define USER_SERVERS_GREET_H

#include "user/client/client.h"
#include "user/config/config.h"
#include "user/servers/follower.h"
#include "user/servers/roster.h"

/* The client pokes @follower, unless that is NULL. */
int greet_create_client(const struct config *config, struct meta *meta,
			struct follower *follower, struct client **client,
			struct error *err);

/*
 * Fills a contact for each server of @config, but for its store. Returns the
 * highest inode that any has seen.
 */
u64 greet_all(struct client *client, const struct config *config,
	      struct contact *contacts);

/*
 * The same for a managed table, with @servers by store, as from roster_locate().
 * The config only helps to find a store that has moved.
 */
int greet_managed(struct client *client, const struct config *config,
		  const struct chain_table *table, struct contact *servers,
		  u64 *high_water);

#endif
