/* SPDX-License-Identifier: GPL-2.0 */
/* Reaching a cluster's servers: the steps that mounts and tools share. */
#ifndef USER_SERVERS_GREET_H
#define USER_SERVERS_GREET_H

#include "user/client/client.h"
#include "user/config/config.h"
#include "user/servers/roster.h"

int greet_create_client(const struct config *config, struct meta *meta,
			struct client **client, struct error *err);

/*
 * Fills a contact for each server of @config, but for its store. Returns the
 * highest inode that any has seen.
 */
u64 greet_all(struct client *client, const struct config *config,
	      struct contact *contacts);

#endif
