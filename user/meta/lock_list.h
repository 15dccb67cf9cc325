/* SPDX-License-Identifier: GPL-2.0 */
/* The locks on one file, by the rules of Linux. No I/O. */
#ifndef USER_META_LOCK_LIST_H
#define USER_META_LOCK_LIST_H

#include <fcntl.h>

#include "user/util/vector.h"

#define LOCK_END ((1ULL << 63) - 1)

struct meta_lock {
	u64 mount;
	u64 owner; /* a process or an open file, as that mount's kernel names it */
	u64 handle; /* the open file that it was taken through */
	u64 start;
	u64 end; /* its last byte */
	u32 pid;
	u8 type; /* F_RDLCK, F_WRLCK or, in a request, F_UNLCK */
	bool flock; /* those of flock(2) and of fcntl(2) do not meet */
	bool closing; /* a descriptor of @handle was closed, perhaps the last */
};

/* An owner's locks are disjoint, and stand together in the order of their bytes. */
struct lock_list {
	DECLARE_VECTOR(struct meta_lock) locks;
};

static inline bool lock_same_owner(const struct meta_lock *a,
				   const struct meta_lock *b)
{
	return a->mount == b->mount && a->owner == b->owner &&
	       a->flock == b->flock;
}

/* What stands against @want; for F_UNLCK, its owner's own there. Or NULL. */
const struct meta_lock *lock_list_find(const struct lock_list *list,
				       const struct meta_lock *want);

/* Gives @want's bytes its type, whatever others have. Returns 0 or -ENOMEM. */
int lock_list_set(struct lock_list *list, const struct meta_lock *want);

#endif
