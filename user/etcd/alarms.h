/* SPDX-License-Identifier: GPL-2.0 */
#ifndef USER_ETCD_ALARMS_H
#define USER_ETCD_ALARMS_H

#include "user/config/config.h"

/*
 * Returns 1 if a member of etcd has raised an alarm, which @err then describes, 0 if
 * none has, or a negative errno. It waits as the thread's kv_patience allows.
 */
int etcd_find_alarm(const struct config_etcd *config, struct error *err);

#endif
