/* SPDX-License-Identifier: GPL-2.0 */
/* Reading a key-value store past its damaged records. */
#ifndef USER_META_SALVAGE_H
#define USER_META_SALVAGE_H

#include "user/meta/kv.h"

/*
 * As the engine's range(), but a damaged record is visited with a NULL value,
 * and a new snapshot begins behind it. @visit returns 0 or an error other than
 * -EUCLEAN, which says that the damage is not confined to records.
 */
int kv_salvage(struct kv *kv, const struct kv_key *from,
	       const struct kv_key *to, kv_visit_fn visit, void *arg);

int kv_key_compare(const struct kv_key *a, const struct kv_key *b);

#endif
