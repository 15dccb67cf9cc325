/* SPDX-License-Identifier: GPL-2.0 */
/* The etcd of "riofs local up --etcd": one member, on the loopback address. */
#ifndef USER_CLI_LOCAL_ETCD_H
#define USER_CLI_LOCAL_ETCD_H

#include "user/cli/local.h"
#include "user/config/config.h"

/* Finds an address for a new one. */
int local_etcd_choose(struct addr *addr, struct error *err);

/* False if @config names a file, or an etcd that somebody else runs. */
bool local_etcd_is_ours(const struct config *config);

/* Returns when it answers. After a failure, it may still have to be stopped. */
int local_etcd_start(struct local *local, struct error *err);

#endif
