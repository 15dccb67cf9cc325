/* SPDX-License-Identifier: GPL-2.0 */
/* Private to user/meta: the changes that repairs make. They need META_SOLE. */
#ifndef USER_META_MEND_H
#define USER_META_MEND_H

#include "user/meta/inventory.h"
#include "user/meta/records.h"

int mend_put_key(struct meta *meta, const struct kv_key *key, const void *data,
		 size_t len);
int mend_drop_key(struct meta *meta, const struct kv_key *key);

int mend_put_inode(struct meta *meta, const struct meta_inode *inode);

/* Writes the link count, size, parent and next cookie that @item has now. */
int mend_put_counts(struct meta *meta, const struct item *item);

/* Writes entry and listing; with a new cookie, if another name has @link's. */
int mend_put_link(struct meta *meta, struct inventory *inventory,
		  const struct link *link);

/* Leaves the counts of both inodes as they are. */
int mend_drop_link(struct meta *meta, const struct inventory *inventory,
		   const struct link *link);

/* Gives a nameless inode a name in lost+found, which it makes if need be. */
int mend_adopt(struct meta *meta, const struct item *item);

#endif
