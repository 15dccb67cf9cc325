// SPDX-License-Identifier: GPL-2.0
/* Choosing the engine. */
#include "user/etcd/engine.h"

int kv_open(const struct config *config, bool create, struct kv **kv,
	    struct error *err)
{
	if (config->etcd.name)
		return kv_etcd_open(config, kv, err);
	return kv_lmdb_open(config->meta, create, kv, err);
}

/* The holds on a file are locks of the descriptor, and need no care. */
int kv_keep_holds(const struct config *config, int fd)
{
	return config->etcd.name ? kv_etcd_keep_holds(config, fd) : 0;
}

void kv_end_holds(const struct config *config, int fd)
{
	if (config->etcd.name)
		kv_etcd_end_holds(config, fd);
}

int kv_end_commits(const struct config *config, int fd)
{
	return config->etcd.name ? kv_etcd_end_commits(config, fd) : 0;
}
