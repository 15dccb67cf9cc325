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

/* Keyed by part. */
struct index_file {
	struct table_node node;
	struct tree_node order; /* by inode, then chain */
	struct tree_node chain_order; /* by part */
	u64 generation;
	u64 words[RPC_WORDS];
	struct tree_node *spans;
	const struct index_span *last_span;
	u64 nr_stored; /* blocks that are no holes */
	u64 nr_lost; /* of those */
};

/* Keyed by part and first address, a multiple of SPAN_BLOCKS. */
struct index_span {
	struct table_node node;
	struct tree_node order;
	struct block *blocks;
	u64 stamp; /* equal on the replicas that have the same bytes */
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
	struct tree_node *files_by_chain;
	struct table spans;
	struct table tombstones;
	u64 nr_blocks; /* in all spans, holes included */
	u64 inode_high_water;
	struct space *space; /* if set, places that are let go retire there */
};

/* Where an item of a listing of stamps begins. */
static inline u64 item_address(u64 item)
{
	return item ? (item - 1) * SPAN_BLOCKS : 0;
}

static inline bool index_has_words(const struct index_file *file)
{
	for (u32 i = 0; i < RPC_WORDS; i++)
		if (file->words[i])
			return true;
	return false;
}

static inline bool block_has_place(const struct block *block)
{
	return block->state == BLOCK_CHECKED || block->state == BLOCK_UNCHECKED;
}

/* How many of the first @count lie in a row in the data file. */
static inline u32 blocks_in_a_row(const struct block *blocks, u32 count)
{
	u32 nr = 0;

	while (nr < count && block_has_place(&blocks[nr]) &&
	       blocks[nr].place == blocks[0].place + nr)
		nr++;
	return nr;
}

int index_init(struct index *index);
void index_destroy(struct index *index);

/* Copies out the @count blocks from @address on. */
void index_get(const struct index *index, u64 part, u64 address, u32 count,
	       struct block *blocks);

/* How many blocks follow @address without a hole, up to the end of its span. */
u32 index_run_length(const struct index *index, u64 part, u64 address);

/* The bits of the group that has @inode. */
u64 index_tombstones(const struct index *index, u64 inode);
bool index_is_deleted(const struct index *index, u64 inode);
u64 index_generation(const struct index *index, u64 part);

/* Copies out all RPC_WORDS of them. */
void index_get_words(const struct index *index, u64 part, u64 *words);

/* These return NULL if there is none. */
struct index_file *index_find(const struct index *index, u64 part);

/* The first from @part on, and the one behind @file, by inode and then chain. */
struct index_file *index_next_file(const struct index *index, u64 part);
struct index_file *index_file_after(const struct index *index,
				    const struct index_file *file);

/* The first from @part on, by chain and then inode. */
struct index_file *index_next_by_chain(const struct index *index, u64 part);

/* The span that has @address, and the first that has it or lies behind it. */
struct index_span *index_find_span(const struct index *index, u64 part,
				   u64 address);
struct index_span *index_next_span(const struct index_file *file, u64 address);

/* Of the span that has @address; 0 without one. */
u64 index_stamp(const struct index *index, u64 part, u64 address);

/*
 * For these two, @file may be NULL. The first moves @address on to a block that
 * is no hole, if there is one. The second returns the length of the last block,
 * at @address; 0 without one.
 */
bool index_next_block(const struct index_file *file, u64 *address);
u32 index_last_block(const struct index_file *file, u64 *address);

/* Finds or adds a file, and raises it to @generation. NULL without memory. */
struct index_file *index_raise(struct index *index, u64 part, u64 generation);

/* @block is no hole. */
int index_set(struct index *index, struct index_file *file, u64 address,
	      const struct block *block);

/* Drops the blocks from @start up to @end. */
void index_punch(struct index *index, struct index_file *file, u64 start,
		 u64 end);

/* Keeps what is before @address, and the first @keep bytes of that block. */
void index_truncate(struct index *index, struct index_file *file, u64 address,
		    u32 keep);

/* Frees @file. */
void index_drop(struct index *index, struct index_file *file);

/* Drops its parts on all chains. */
int index_delete(struct index *index, u64 inode);

#endif
