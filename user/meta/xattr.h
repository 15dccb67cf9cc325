/* SPDX-License-Identifier: GPL-2.0 */
/* Private to user/meta: what other changes do to extended attributes. */
#ifndef USER_META_XATTR_H
#define USER_META_XATTR_H

#include "user/meta/records.h"

/* -EUCLEAN unless @record is a well-formed RECORD_XATTRS. */
int xattrs_check(const struct kv_value *record);

/* Both may change @inode, which is left for the caller to put. */

/* Gives a new inode the default ACL of @dir or, without one, applies @umask. */
int xattrs_inherit(struct kv_txn *txn, struct meta_inode *inode,
		   const struct meta_inode *dir, u32 umask);

/* Carries a new mode into the ACL. */
int xattrs_follow_mode(struct kv_txn *txn, struct meta_inode *inode);

#endif
