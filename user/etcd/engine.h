/* SPDX-License-Identifier: GPL-2.0 */
/* The key-value store in etcd, shared by the mounts of many hosts. */
#ifndef USER_ETCD_ENGINE_H
#define USER_ETCD_ENGINE_H

#include "user/config/config.h"
#include "user/meta/kv.h"

/*
 * Gives up with -ETIMEDOUT after 10 s, or sooner if the thread's patience does.
 * The store has threads, so it does not survive a fork.
 */
int kv_etcd_open(const struct config *config, struct kv **kv,
		 struct error *err);

/* See kv_keep_holds(), kv_end_holds() and kv_end_commits(). */
int kv_etcd_keep_holds(const struct config *config, int fd);
void kv_etcd_end_holds(const struct config *config, int fd);
int kv_etcd_end_commits(const struct config *config, int fd);

#endif
