/* SPDX-License-Identifier: GPL-2.0 */
/* Writing config files. Each call replaces the file atomically. */
#ifndef USER_CONFIG_EDIT_H
#define USER_CONFIG_EDIT_H

#include "user/util/addr.h"

#define CONFIG_LOCAL_ETCD_NAME "local"

struct config_outline {
	const struct addr_list *servers;
	u32 nr_servers;
	u32 replicas;
	const struct addr
		*etcd; /* NULL for the file "meta" beside the config */
};

int config_create(const char *path, const struct config_outline *outline,
		  struct error *err);

/* Gives the file's @nr servers new addresses, and keeps every other byte. */
int config_move_servers(const char *path, const struct addr_list *servers,
			u32 nr, struct error *err);

/* The same for its one endpoint of etcd. */
int config_move_etcd(const char *path, const struct addr *etcd,
		     struct error *err);

#endif
