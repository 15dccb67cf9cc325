/* SPDX-License-Identifier: GPL-2.0 */
/* What file.c shares with attr.c and extent.c. */
#ifndef USER_MOUNT_FILE_PARTS_H
#define USER_MOUNT_FILE_PARTS_H

#include "user/mount/file.h"

/* Reads the inode's record as it is. */
int file_read_record(struct fs *fs, struct node *node,
		     struct meta_inode *inode);

/* Whether the data path, in @state, is ahead. The caller holds the node's lock. */
bool file_has_uncommitted(const struct node *node,
			  const struct data_state *state);
struct timespec file_write_time(const struct node *node,
				const struct data_state *state);

/* Keeps @inode for file_peek(). The caller holds the node's lock. */
void file_remember(struct node *node, const struct meta_inode *inode);

/* Reads the inode once no other mount's cut is pending. */
int file_load(struct fs *fs, struct node *node, struct meta_inode *inode);

/* Tells the data path of @inode, if the node is attached. */
int file_refresh_to(struct fs *fs, struct node *node,
		    const struct meta_inode *inode);

/* What was acknowledged is committed, also if the rest has failed. */
int file_write_back(struct fs *fs, struct node *node, enum data_sync how);

/* Keeps a lost write's @error, if any, for the next close or fsync. */
void file_defer_error(struct node *node, int error);

/*
 * The data path has seen our own change, but not one made just before it. The
 * caller holds the node's lock.
 */
void file_note_own_change(struct node *node, const struct meta_inode *inode);

#endif
