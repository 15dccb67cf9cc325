/* SPDX-License-Identifier: GPL-2.0 */
/* Keeps kio.ko's keys the same as the process's secret. */
#ifndef USER_MOUNT_FAST_KEYS_H
#define USER_MOUNT_FAST_KEYS_H

#include "user/util/error.h"

struct fast_keys;

/* Sets them now, and then from a thread. @kio stays open until the stop. */
int fast_keys_start(int kio, struct fast_keys **keys, struct error *err);
void fast_keys_stop(struct fast_keys *keys);

#endif
