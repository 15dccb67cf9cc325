/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Private to user/config: the options that mount(8) knows for every file system.
 * Those that a config file may hold too, such as ro and noexec, are keys.
 */
#ifndef USER_CONFIG_GENERIC_H
#define USER_CONFIG_GENERIC_H

#include "user/config/keys.h"
#include "user/config/text.h"
#include "user/util/suggest.h"

bool config_is_generic(const char *name);

/* @setting must be generic. */
int config_apply_generic(struct parser *parser,
			 const struct config_setting *setting);

/* Offers those that are accepted. */
void config_offer_generic(struct suggestion *hint);

#endif
