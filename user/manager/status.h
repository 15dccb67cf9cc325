/* SPDX-License-Identifier: GPL-2.0 */
/* How a cluster is: by its table, its election record and its servers. */
#ifndef USER_MANAGER_STATUS_H
#define USER_MANAGER_STATUS_H

#include <stdio.h>

#include "user/config/config.h"

/* Fails only if the metadata cannot be read. */
int status_print(const struct config *config, FILE *out, bool json,
		 struct error *err);

#endif
