/* SPDX-License-Identifier: GPL-2.0 */
/* Where a mount or a server offers its metrics. */
#ifndef USER_CONFIG_METRICS_H
#define USER_CONFIG_METRICS_H

#include "user/util/addr.h"

/* Takes "PORT", on loopback; "IP:PORT"; or "off", which leaves no family. */
int metrics_addr_parse(struct addr *addr, const char *text, struct error *err);

#endif
