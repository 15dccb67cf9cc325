/* SPDX-License-Identifier: GPL-2.0 */
/* Writing config files. Each call replaces the file atomically. */
#ifndef USER_CONFIG_EDIT_H
#define USER_CONFIG_EDIT_H

#include "user/util/addr.h"

/* A new file, whose metadata store is "meta" beside it. */
int config_create(const char *path, const struct addr *servers, u32 nr,
		  struct error *err);

/* Gives the file's @nr servers new addresses, and keeps every other byte. */
int config_move_servers(const char *path, const struct addr *servers, u32 nr,
			struct error *err);

#endif
