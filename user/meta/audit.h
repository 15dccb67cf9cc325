/* SPDX-License-Identifier: GPL-2.0 */
/* Finding faults in the metadata, and repairing them. */
#ifndef USER_META_AUDIT_H
#define USER_META_AUDIT_H

#include "user/meta/inventory.h"

struct byte_range {
	u64 start;
	u64 end;
};

/* All but @kind and @text may be absent. */
struct finding {
	const char *kind; /* docs/repair.md lists them */
	const char *text;
	u64 ino;
	const struct link *link; /* the name at fault */
	const char *path;
	const struct addr *server;
	const struct byte_range *ranges;
	size_t nr_ranges;
	bool repaired;
};

struct audit {
	struct meta *meta;
	struct inventory inventory;
	/* Then only what is repaired is reported. It needs META_SOLE. */
	bool repairing;
	u64 high_water; /* the servers', from before the inventory */
	void (*report)(void *arg, const struct finding *finding);
	/*
	 * Gives a file whose inode is lost the layout, size and generation of
	 * its chunks. -ENODATA if it has none; -ECANCELED if that cannot be done.
	 */
	int (*recover)(void *arg, struct meta_inode *inode);
	void *arg;

	int error; /* the first */
	u64 nr_repaired;
};

/*
 * Checks the metadata against itself, and leaves a current inventory. Returns an
 * error only if it could not go on.
 */
int audit_run(struct audit *audit);

/* @result is that of the repair, or -ECANCELED without one. */
__attribute__((format(printf, 4, 5))) void audit_note(struct audit *audit,
						      struct finding *finding,
						      int result,
						      const char *format, ...);

/* Evaluates @repair only while repairing. */
#define audit_fault(audit, finding, repair, ...)                       \
	audit_note(audit, finding,                                     \
		   (audit)->repairing && !(audit)->error ? (repair) :  \
							   -ECANCELED, \
		   __VA_ARGS__)

#define FINDING(kind_, ...) (&(struct finding){ .kind = kind_, __VA_ARGS__ })

/* A repair: audit_unlink_doomed() will take every name of @item. */
static inline int audit_doom(struct item *item)
{
	item->flags |= ITEM_DOOMED;
	return 0;
}

void audit_unlink_doomed(struct audit *audit);

/* Names a loaded orphan if it was an O_TMPFILE, and so may have been linked. */
void audit_keep_tmpfile(struct audit *audit, struct item *item);

#endif
