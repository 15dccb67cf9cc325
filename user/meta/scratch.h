/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Private to user/meta: the store for what ends with the mounts, namely locks.
 * With etcd that is etcd. With LMDB it is a second file, which is never flushed,
 * so that a lock does not wait for the disk.
 */
#ifndef USER_META_SCRATCH_H
#define USER_META_SCRATCH_H

#include "user/meta/records.h"

/* Every mount calls this once. The first removes what a crash may have torn. */
int scratch_join(struct meta *meta);

/* Opens it if need be. meta_close() closes it. */
int scratch_get(struct meta *meta, struct kv **kv);

#endif
