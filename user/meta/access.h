/* SPDX-License-Identifier: GPL-2.0 */
/* Private to user/meta: who may use a store, and whether it has a cluster. */
#ifndef USER_META_ACCESS_H
#define USER_META_ACCESS_H

#include "user/meta/admin.h"
#include "user/meta/records.h"

/* The range of all records. */
#define FIRST_KEY SOLE_KEY(0)
#define END_KEY SOLE_KEY(0xff)

/* -EBUSY if a repair or a load runs, and -EUSERS if a mount is in the way. */
int access_take(struct kv *kv, enum meta_access access);

/* -EBUSY if a repair or a load runs. */
int access_check_after_lapse(struct kv *kv);

/* Returns 0 if @kv is empty, -EINPROGRESS if a load has begun, or -EUCLEAN. */
int access_check_vacant(struct kv *kv);

/* Puts @code, from these or from a cluster record, into words. */
int cluster_explain(const char *path, int code, struct error *err);

int cluster_decode(const struct kv_value *value, struct meta_cluster *cluster);

#endif
