/* SPDX-License-Identifier: GPL-2.0 */
/* The metadata for tools: access to all of it, and backups. */
#ifndef USER_META_ADMIN_H
#define USER_META_ADMIN_H

#include <stdio.h>

#include "user/meta/meta.h"

enum meta_access {
	META_SHARED, /* a mount's, which meta_open() gives */
	META_READER, /* keeps nobody out */
	META_SOLE, /* keeps everybody out, until meta_unlock() or its death */
};

/* -EBUSY if another's access stands against it. */
int meta_open_as(const struct config *config, enum meta_access access,
		 struct meta **meta, struct error *err);

/* Also makes every change stable. */
int meta_unlock(struct meta *meta);

bool meta_is_mounted(struct meta *meta);

/* Writes one snapshot to @out, which messages call @name, and flushes it. */
int meta_dump(struct meta *meta, FILE *out, const char *name, u64 *nr_records,
	      struct error *err);

/*
 * Fills the store that @config names, which must hold no cluster. It holds none
 * until the last step, and what an interrupted load has left is replaced.
 */
int meta_load(const struct config *config, FILE *in, const char *name,
	      u64 *nr_records, struct error *err);

/*
 * Loaded metadata is older than the chunks, and unfit to mount until it has been
 * settled with them. Returns 1 if that has yet to happen, 0, or an error.
 */
int meta_is_unsettled(struct meta *meta);
int meta_set_settled(struct meta *meta);

static inline bool meta_same_content(const struct meta_inode *a,
				     const struct meta_inode *b)
{
	return a->data_version == b->data_version &&
	       a->generation == b->generation;
}

struct meta_chunks {
	u64 generation;
	u64 size;
	u64 nr_blocks;
};

/*
 * Gives a file the generation and size that its chunks have, and ends its cut.
 * -ECANCELED if it has changed since @seen.
 */
int meta_follow_chunks(struct meta *meta, const struct meta_inode *seen,
		       const struct meta_chunks *chunks);

/* Returns 1 if any mount, dead or alive, has a claim on @ino; 0; or an error. */
int meta_is_claimed(struct meta *meta, u64 ino);

#endif
