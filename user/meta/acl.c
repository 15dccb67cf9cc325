// SPDX-License-Identifier: GPL-2.0
#include "user/meta/acl.h"

#include <linux/posix_acl.h>

#define ACL_VERSION 2
#define TAGS_NEEDED (ACL_USER_OBJ | ACL_GROUP_OBJ | ACL_OTHER)
#define TAGS_WITH_ID (ACL_USER | ACL_GROUP)

static_assert(sizeof(struct acl_entry) == 8);

/* Each tag is a bit, and they come in rising order. */
static bool entries_valid(const struct acl *acl)
{
	u32 seen = 0, last = 0;

	for (u32 i = 0; i < acl->nr; i++) {
		const struct acl_entry *entry = &acl->value.entries[i];
		u32 tag = le16_to_cpu(entry->tag);

		if (tag < last || tag > ACL_OTHER || tag & (tag - 1) ||
		    le16_to_cpu(entry->rights) > 7)
			return false;
		if (tag & TAGS_WITH_ID ? le32_to_cpu(entry->id) == ~0U :
					 tag == last)
			return false;
		seen |= tag;
		last = tag;
	}
	return (seen & TAGS_NEEDED) == TAGS_NEEDED &&
	       (seen & ACL_MASK || !(seen & TAGS_WITH_ID));
}

int acl_parse(struct acl *acl, const void *value, size_t size)
{
	if (size > sizeof(acl->value))
		return -E2BIG;
	acl->nr = size / sizeof(struct acl_entry);
	if (size != acl_size(acl))
		return -EINVAL;
	memcpy(&acl->value, value, size);
	if (le32_to_cpu(acl->value.version) != ACL_VERSION)
		return -EINVAL;
	return entries_valid(acl) ? 0 : -EINVAL;
}

size_t acl_size(const struct acl *acl)
{
	return sizeof(acl->value.version) + acl->nr * sizeof(struct acl_entry);
}

bool acl_is_extended(const struct acl *acl)
{
	return acl->nr > 3;
}

/* The owner comes first, and others last. Before them is the mask, or group. */
u32 acl_mode(const struct acl *acl)
{
	const struct acl_entry *entries = acl->value.entries;

	return le16_to_cpu(entries[0].rights) << 6 |
	       le16_to_cpu(entries[acl->nr - 2].rights) << 3 |
	       le16_to_cpu(entries[acl->nr - 1].rights);
}

void acl_set_mode(struct acl *acl, u32 mode)
{
	struct acl_entry *entries = acl->value.entries;

	entries[0].rights = cpu_to_le16(mode >> 6 & 7);
	entries[acl->nr - 2].rights = cpu_to_le16(mode >> 3 & 7);
	entries[acl->nr - 1].rights = cpu_to_le16(mode & 7);
}
