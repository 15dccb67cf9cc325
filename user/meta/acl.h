/* SPDX-License-Identifier: GPL-2.0 */
/* POSIX ACLs, in the form that they have as extended attributes. */
#ifndef USER_META_ACL_H
#define USER_META_ACL_H

#include "proto/base.h"

#define ACL_ACCESS_NAME "system.posix_acl_access"
#define ACL_DEFAULT_NAME "system.posix_acl_default"

/* FUSE reads an ACL into one page. */
#define ACL_ENTRIES_MAX 511

struct acl_entry {
	__le16 tag;
	__le16 rights;
	__le32 id;
};

struct acl {
	u32 nr; /* 0 if there is no ACL */
	struct {
		__le32 version;
		struct acl_entry entries[ACL_ENTRIES_MAX];
	} value;
};

/* -EINVAL or -E2BIG for what the kernel would refuse. */
int acl_parse(struct acl *acl, const void *value, size_t size);

/* Of @acl->value. */
size_t acl_size(const struct acl *acl);

/* Whether it says more than a mode can. */
bool acl_is_extended(const struct acl *acl);

/* Three of the entries mirror the nine permission bits of a mode. */
u32 acl_mode(const struct acl *acl);
void acl_set_mode(struct acl *acl, u32 mode);

#endif
