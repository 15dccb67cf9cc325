/* SPDX-License-Identifier: GPL-2.0 */
/* The addresses of this host that the options source and device allow. */
#ifndef USER_CLIENT_SOURCES_H
#define USER_CLIENT_SOURCES_H

#include "user/config/config.h"
#include "user/rio/fabric.h"

/* Warns of each address or device that is missing, and fails if all are. */
int sources_find(const struct config_fabric *wanted,
		 struct rio_sources *sources, struct error *err);

/* Fails if any is missing, and names the first. */
int sources_check(const struct config_fabric *wanted, struct error *err);

#endif
