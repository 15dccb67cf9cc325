// SPDX-License-Identifier: GPL-2.0
#include "user/csd/index.h"

#include <stdlib.h>

struct index_span *index_find_span(const struct index *index, u64 part,
				   u64 address)
{
	return table_find(&index->spans, part, address - address % SPAN_BLOCKS);
}

static struct index_tombstones *find_tombstones(const struct index *index,
						u64 inode)
{
	return table_find(&index->tombstones, inode - inode % TOMBSTONE_INODES,
			  0);
}

static struct index_span *span_of(struct tree_node *node)
{
	return node ? container_of(node, struct index_span, order) : NULL;
}

struct index_span *index_next_span(const struct index_file *file, u64 address)
{
	return span_of(tree_first_from(file->spans,
				       address - address % SPAN_BLOCKS));
}

static void clear_block(struct index *index, struct index_file *file,
			struct index_span *span, u32 at)
{
	struct block *block = &span->blocks[at];

	if (block->state == BLOCK_HOLE)
		return;
	if (index->space && block_has_place(block))
		space_retire(index->space, block->place);
	span->nr_stored--;
	file->nr_stored--;
	file->nr_lost -= block->state == BLOCK_LOST;
	*block = (struct block){};
}

/* Drops the holes at its end, and frees a span that has nothing else. */
static void shrink_span(struct index *index, struct index_file *file,
			struct index_span *span)
{
	while (span->nr_blocks &&
	       span->blocks[span->nr_blocks - 1].state == BLOCK_HOLE) {
		span->nr_blocks--;
		index->nr_blocks--;
	}
	if (span->nr_blocks)
		return;
	tree_remove(&file->spans, &span->order);
	if (span == file->last_span)
		file->last_span = span_of(tree_last(file->spans));
	free(span->blocks);
	table_delete(&index->spans, &span->node);
}

static int extend_span(struct index *index, struct index_span *span,
		       u32 nr_blocks)
{
	u32 capacity = span->capacity ?: 1;

	while (capacity < nr_blocks)
		capacity *= 2;
	if (capacity > span->capacity) {
		struct block *blocks;

		blocks = reallocarray(span->blocks, capacity, sizeof(*blocks));
		if (!blocks)
			return -ENOMEM;
		span->blocks = blocks;
		span->capacity = capacity;
	}
	while (span->nr_blocks < nr_blocks) {
		span->blocks[span->nr_blocks++] = (struct block){};
		index->nr_blocks++;
	}
	return 0;
}

int index_init(struct index *index)
{
	if (table_init(&index->files) || table_init(&index->spans))
		return -ENOMEM;
	return table_init(&index->tombstones);
}

void index_destroy(struct index *index)
{
	struct table_node *node;

	for (size_t i = 0; i < index->spans.nr_buckets; i++)
		for (node = index->spans.buckets[i]; node; node = node->next)
			free(((struct index_span *)node)->blocks);
	table_destroy(&index->spans);
	table_destroy(&index->files);
	table_destroy(&index->tombstones);
}

void index_get(const struct index *index, u64 part, u64 address, u32 count,
	       struct block *blocks)
{
	const struct index_span *span = NULL;

	for (u32 i = 0; i < count; i++) {
		u32 at = (address + i) % SPAN_BLOCKS;

		if (!i || !at)
			span = index_find_span(index, part, address + i);
		if (span && at < span->nr_blocks)
			blocks[i] = span->blocks[at];
		else
			blocks[i] = (struct block){};
	}
}

u32 index_run_length(const struct index *index, u64 part, u64 address)
{
	const struct index_span *span = index_find_span(index, part, address);
	u32 start = address % SPAN_BLOCKS, at = start;

	if (!span || start >= span->nr_blocks)
		return 0;
	if (span->nr_stored == span->nr_blocks)
		return span->nr_blocks - start;
	while (at < span->nr_blocks && span->blocks[at].state != BLOCK_HOLE)
		at++;
	return at - start;
}

u64 index_tombstones(const struct index *index, u64 inode)
{
	const struct index_tombstones *group = find_tombstones(index, inode);

	return group ? group->deleted : 0;
}

bool index_is_deleted(const struct index *index, u64 inode)
{
	return index_tombstones(index, inode) >> inode % TOMBSTONE_INODES & 1;
}

struct index_file *index_find(const struct index *index, u64 part)
{
	return table_find(&index->files, part, 0);
}

static u64 inode_order(u64 part)
{
	return part_inode(part) * LAYOUT_CHAINS_MAX + part_chain(part);
}

static struct index_file *first_in_order(const struct index *index, u64 key)
{
	struct tree_node *node = tree_first_from(index->files_in_order, key);

	return node ? container_of(node, struct index_file, order) : NULL;
}

struct index_file *index_next_file(const struct index *index, u64 part)
{
	return first_in_order(index, inode_order(part));
}

struct index_file *index_file_after(const struct index *index,
				    const struct index_file *file)
{
	u64 key = file->order.key + 1;

	return key ? first_in_order(index, key) : NULL;
}

struct index_file *index_next_by_chain(const struct index *index, u64 part)
{
	struct tree_node *node = tree_first_from(index->files_by_chain, part);

	return node ? container_of(node, struct index_file, chain_order) : NULL;
}

u64 index_generation(const struct index *index, u64 part)
{
	const struct index_file *file = index_find(index, part);

	return file ? file->generation : 0;
}

void index_get_words(const struct index *index, u64 part, u64 *words)
{
	const struct index_file *file = index_find(index, part);

	for (u32 i = 0; i < RPC_WORDS; i++)
		words[i] = file ? file->words[i] : 0;
}

u64 index_stamp(const struct index *index, u64 part, u64 address)
{
	const struct index_span *span = index_find_span(index, part, address);

	return span ? span->stamp : 0;
}

bool index_next_block(const struct index_file *file, u64 *address)
{
	const struct index_span *span = file ? index_next_span(file, *address) :
					       NULL;

	if (span && span->node.subkey + span->nr_blocks <= *address)
		span = index_next_span(file, *address + SPAN_BLOCKS);
	if (!span)
		return false;
	*address = max_t(u64, *address, span->node.subkey);
	while (span->blocks[*address % SPAN_BLOCKS].state == BLOCK_HOLE)
		++*address;
	return true;
}

u32 index_last_block(const struct index_file *file, u64 *address)
{
	const struct index_span *last = file ? file->last_span : NULL;

	*address = 0;
	if (!last)
		return 0;
	*address = last->node.subkey + last->nr_blocks - 1;
	return last->blocks[last->nr_blocks - 1].len;
}

struct index_file *index_raise(struct index *index, u64 part, u64 generation)
{
	struct index_file *file = index_find(index, part);

	if (!file) {
		file = table_add_new(&index->files, part, 0, sizeof(*file));
		if (!file)
			return NULL;
		tree_add(&index->files_in_order, &file->order,
			 inode_order(part));
		tree_add(&index->files_by_chain, &file->chain_order, part);
	}
	file->generation = max_t(u64, file->generation, generation);
	index->inode_high_water = max_t(u64, index->inode_high_water,
					part_inode(part));
	return file;
}

int index_set(struct index *index, struct index_file *file, u64 address,
	      const struct block *block)
{
	struct index_span *span = index_find_span(index, file->node.key,
						  address);
	u32 at = address % SPAN_BLOCKS;

	if (!span) {
		span = table_add_new(&index->spans, file->node.key,
				     address - at, sizeof(*span));
		if (!span)
			return -ENOMEM;
		tree_add(&file->spans, &span->order, address - at);
		if (!file->last_span || file->last_span->node.subkey < address)
			file->last_span = span;
	}
	if (extend_span(index, span, at + 1)) {
		shrink_span(index, file, span);
		return -ENOMEM;
	}
	clear_block(index, file, span, at);
	span->blocks[at] = *block;
	span->nr_stored++;
	file->nr_stored++;
	file->nr_lost += block->state == BLOCK_LOST;
	return 0;
}

void index_punch(struct index *index, struct index_file *file, u64 start,
		 u64 end)
{
	struct index_span *span;

	while ((span = index_next_span(file, start)) &&
	       span->node.subkey < end) {
		u64 first = span->node.subkey;
		u32 stop = min_t(u64, end - first, span->nr_blocks);

		for (u32 at = max_t(u64, start, first) - first; at < stop; at++)
			clear_block(index, file, span, at);
		shrink_span(index, file, span);
		start = first + SPAN_BLOCKS;
	}
}

void index_truncate(struct index *index, struct index_file *file, u64 address,
		    u32 keep)
{
	struct index_span *span = index_find_span(index, file->node.key,
						  address);
	u32 at = address % SPAN_BLOCKS;

	if (keep && span && at < span->nr_blocks)
		span->blocks[at].len = min_t(u32, span->blocks[at].len, keep);
	index_punch(index, file, address + !!keep, DISK_ADDRESS_MAX);
}

void index_drop(struct index *index, struct index_file *file)
{
	index_punch(index, file, 0, DISK_ADDRESS_MAX);
	tree_remove(&index->files_in_order, &file->order);
	tree_remove(&index->files_by_chain, &file->chain_order);
	table_delete(&index->files, &file->node);
}

int index_delete(struct index *index, u64 inode)
{
	struct index_tombstones *group = find_tombstones(index, inode);
	u32 bit = inode % TOMBSTONE_INODES;
	struct index_file *file;

	if (!group)
		group = table_add_new(&index->tombstones, inode - bit, 0,
				      sizeof(*group));
	if (!group)
		return -ENOMEM;
	group->deleted |= 1ULL << bit;
	index->inode_high_water = max_t(u64, index->inode_high_water, inode);
	while ((file = index_next_file(index, disk_part(0, inode))) &&
	       part_inode(file->node.key) == inode)
		index_drop(index, file);
	return 0;
}
