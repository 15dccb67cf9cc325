/* SPDX-License-Identifier: GPL-2.0 */
/* In memory: where each file's blocks are, and which inodes are deleted. */
#ifndef USER_CSD_INDEX_H
#define USER_CSD_INDEX_H

#include "user/csd/space.h"
#include "user/csd/table.h"
#include "user/csd/tree.h"

#define SPAN_BLOCKS 256U
#define TOMBSTONE_INODES 64U

/* As struct disk_block. A hole is all zeros. */
struct block {
	u32 place;
	u32 crc;
	u16 len;
	u16 state;
};

/* Keyed by inode. */
struct index_file {
	struct table_node node;
	struct tree_node order;
	u64 generation;
	struct tree_node *spans;
	const struct index_span *last_span;
	u64 nr_stored; /* blocks that are no holes */
	u64 nr_lost; /* of those */
};

/* Keyed by inode and first address, a multiple of SPAN_BLOCKS. */
struct index_span {
	struct table_node node;
	struct tree_node order;
	struct block *blocks;
	u32 nr_blocks; /* the last of them is no hole */
	u16 capacity;
	u16 nr_stored;
};

/* Keyed by its first inode, a multiple of TOMBSTONE_INODES. */
struct index_tombstones {
	struct table_node node;
	u64 deleted; /* a bit for each */
};

struct index {
	struct table files;
	struct tree_node *files_in_order;
	struct table spans;
	struct table tombstones;
	u64 nr_blocks; /* in all spans, holes included */
	u64 inode_high_water;
	struct space *space; /* if set, places that are let go retire there */
};

static inline bool block_has_place(const struct block *block)
{
	return block->state == BLOCK_CHECKED || block->state == BLOCK_UNCHECKED;
}

int index_init(struct index *index);
void index_destroy(struct index *index);

/* Copies out the @count blocks from @address on. */
void index_get(const struct index *index, u64 inode, u64 address, u32 count,
	       struct block *blocks);

/* How many blocks follow @address without a hole, up to the end of its span. */
u32 index_run_length(const struct index *index, u64 inode, u64 address);

/* The bits of the group that has @inode. */
u64 index_tombstones(const struct index *index, u64 inode);
bool index_is_deleted(const struct index *index, u64 inode);
u64 index_generation(const struct index *index, u64 inode);

/* The file with @inode, and the first from @inode on; or NULL. */
struct index_file *index_find(const struct index *index, u64 inode);
struct index_file *index_next_file(const struct index *index, u64 inode);

/*
 * For these two, @file may be NULL. The first moves @address on to a block that
 * is no hole, if there is one. The second returns the length of the last block,
 * at @address; 0 without one.
 */
bool index_next_block(const struct index_file *file, u64 *address);
u32 index_last_block(const struct index_file *file, u64 *address);

/* Finds or adds a file, and raises it to @generation. NULL without memory. */
struct index_file *index_raise(struct index *index, u64 inode, u64 generation);

/* @block is no hole. */
int index_set(struct index *index, struct index_file *file, u64 address,
	      const struct block *block);

/* Drops the blocks from @start up to @end. */
void index_punch(struct index *index, struct index_file *file, u64 start,
		 u64 end);

/* Keeps what is before @address, and the first @keep bytes of that block. */
void index_truncate(struct index *index, struct index_file *file, u64 address,
		    u32 keep);

int index_delete(struct index *index, u64 inode);

#endif
