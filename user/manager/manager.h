/* SPDX-License-Identifier: GPL-2.0 */
/* The manager: a candidate, which manages the chains while it is elected. */
#ifndef USER_MANAGER_MANAGER_H
#define USER_MANAGER_MANAGER_H

#include "user/config/config.h"
#include "user/meta/meta.h"

struct manager;

/* @config and @meta have to last. It ends when @stop_fd is readable. */
int manager_create(const struct config *config, struct meta *meta, int stop_fd,
		   struct manager **manager, struct error *err);

/* In any one thread. Resigns before it returns, and frees @manager. */
int manager_run(struct manager *manager, struct error *err);

#endif
