/* SPDX-License-Identifier: GPL-2.0 */
/* What a mount has to know of the servers, and to record, before it starts. */
#ifndef USER_SERVERS_MUSTER_H
#define USER_SERVERS_MUSTER_H

#include "user/client/client.h"
#include "user/config/config.h"
#include "user/meta/meta.h"

typedef void muster_warn_fn(void *arg, const struct error *warning);

/*
 * Greets them all, records where they are, and keeps new inodes above theirs.
 * @warn, or NULL, hears of those that cannot be used. New replicas first need a
 * manager to meet their servers, and this waits some seconds for that.
 */
int muster_servers(struct client *client, const struct config *config,
		   struct meta *meta, muster_warn_fn *warn, void *arg,
		   struct error *err);

#endif
