/* SPDX-License-Identifier: GPL-2.0 */
/*
 * This process's ways to the chunk servers, as its config has them. The cluster
 * knows a server by one address; this adds its others, and shared memory.
 */
#ifndef USER_CLIENT_WAYS_H
#define USER_CLIENT_WAYS_H

#include "user/config/config.h"
#include "user/rio/rio.h"

/* Before any other thread runs. Until then there is only RDMA, to one address. */
int ways_setup(const struct config *config, struct error *err);

/* For rio_config.local. */
bool ways_include_local(void);
void ways_find(const struct addr *server, struct rio_target *target);
/*
 * For a channel that has closed: whether its server's socket on this host may be
 * another's, or broken, so that the next connect should use RDMA.
 */
bool ways_shun_local(const struct rio_chan *chan, bool greeted, int error);

#endif
