/* SPDX-License-Identifier: GPL-2.0 */
/* In memory: where each file's blocks are, and which inodes are deleted. */
#ifndef USER_CSD_INDEX_H
#define USER_CSD_INDEX_H

#include "user/csd/space.h"
#include "user/csd/table.h"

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
	u64 generation;
	struct list_head spans; /* in no order */
};

/* Keyed by inode and first address, a multiple of SPAN_BLOCKS. */
struct index_span {
	struct table_node node;
	struct list_head link;
	struct block *blocks;
	u32 nr_blocks; /* the last of them is no hole */
	u32 capacity;
};

/* Keyed by its first inode, a multiple of TOMBSTONE_INODES. */
struct index_tombstones {
	struct table_node node;
	u64 deleted; /* a bit for each */
};

struct index {
	struct table files;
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

bool index_is_deleted(const struct index *index, u64 inode);
u64 index_generation(const struct index *index, u64 inode);

/* Returns the length of the file's last block, at @address; 0 without one. */
u32 index_last_block(const struct index *index, u64 inode, u64 *address);

/* Finds or adds a file, and raises it to @generation. NULL without memory. */
struct index_file *index_raise(struct index *index, u64 inode, u64 generation);

/* @block is no hole. */
int index_set(struct index *index, struct index_file *file, u64 address,
	      const struct block *block);

/* Keeps what is before @address, and the first @keep bytes of that block. */
void index_truncate(struct index *index, struct index_file *file, u64 address,
		    u32 keep);

int index_delete(struct index *index, u64 inode);

#endif
