// SPDX-License-Identifier: GPL-2.0
#include "user/csd/index.h"

#include <stdlib.h>

static struct index_span *find_span(const struct index *index, u64 inode,
				    u64 address)
{
	return table_find(&index->spans, inode,
			  address - address % SPAN_BLOCKS);
}

static struct index_tombstones *find_tombstones(const struct index *index,
						u64 inode)
{
	return table_find(&index->tombstones, inode - inode % TOMBSTONE_INODES,
			  0);
}

static void clear_block(struct index *index, struct block *block)
{
	if (index->space && block_has_place(block))
		space_retire(index->space, block->place);
	*block = (struct block){};
}

/* Keeps at most @nr_blocks, and frees a span that is left with only holes. */
static void shrink_span(struct index *index, struct index_span *span,
			u32 nr_blocks)
{
	for (u32 i = nr_blocks; i < span->nr_blocks; i++)
		clear_block(index, &span->blocks[i]);
	while (span->nr_blocks &&
	       span->blocks[span->nr_blocks - 1].state == BLOCK_HOLE) {
		span->nr_blocks--;
		index->nr_blocks--;
	}
	if (span->nr_blocks)
		return;
	list_del_init(&span->link);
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

void index_get(const struct index *index, u64 inode, u64 address, u32 count,
	       struct block *blocks)
{
	const struct index_span *span = NULL;

	for (u32 i = 0; i < count; i++) {
		u32 at = (address + i) % SPAN_BLOCKS;

		if (!i || !at)
			span = find_span(index, inode, address + i);
		if (span && at < span->nr_blocks)
			blocks[i] = span->blocks[at];
		else
			blocks[i] = (struct block){};
	}
}

bool index_is_deleted(const struct index *index, u64 inode)
{
	const struct index_tombstones *group = find_tombstones(index, inode);

	return group && (group->deleted >> inode % TOMBSTONE_INODES & 1);
}

u64 index_generation(const struct index *index, u64 inode)
{
	const struct index_file *file = table_find(&index->files, inode, 0);

	return file ? file->generation : 0;
}

u32 index_last_block(const struct index *index, u64 inode, u64 *address)
{
	struct index_file *file = table_find(&index->files, inode, 0);
	struct index_span *span, *last = NULL;

	*address = 0;
	if (!file)
		return 0;
	list_for_each_entry(span, &file->spans, link)
		if (!last || span->node.subkey > last->node.subkey)
			last = span;
	if (!last)
		return 0;
	*address = last->node.subkey + last->nr_blocks - 1;
	return last->blocks[last->nr_blocks - 1].len;
}

struct index_file *index_raise(struct index *index, u64 inode, u64 generation)
{
	struct index_file *file = table_find(&index->files, inode, 0);

	if (!file) {
		file = table_add_new(&index->files, inode, 0, sizeof(*file));
		if (!file)
			return NULL;
		INIT_LIST_HEAD(&file->spans);
	}
	file->generation = max_t(u64, file->generation, generation);
	index->inode_high_water = max_t(u64, index->inode_high_water, inode);
	return file;
}

int index_set(struct index *index, struct index_file *file, u64 address,
	      const struct block *block)
{
	struct index_span *span = find_span(index, file->node.key, address);
	u32 at = address % SPAN_BLOCKS;

	if (!span) {
		span = table_add_new(&index->spans, file->node.key,
				     address - at, sizeof(*span));
		if (!span)
			return -ENOMEM;
		list_add_tail(&span->link, &file->spans);
	}
	if (extend_span(index, span, at + 1)) {
		shrink_span(index, span, span->nr_blocks);
		return -ENOMEM;
	}
	clear_block(index, &span->blocks[at]);
	span->blocks[at] = *block;
	return 0;
}

void index_truncate(struct index *index, struct index_file *file, u64 address,
		    u32 keep)
{
	struct index_span *span, *next;

	list_for_each_entry_safe(span, next, &file->spans, link) {
		u64 at = address - span->node.subkey;

		if (span->node.subkey > address) {
			shrink_span(index, span, 0);
		} else if (at < span->nr_blocks) {
			struct block *block = &span->blocks[at];

			block->len = min_t(u32, block->len, keep);
			shrink_span(index, span, keep ? at + 1 : at);
		}
	}
}

int index_delete(struct index *index, u64 inode)
{
	struct index_tombstones *group = find_tombstones(index, inode);
	struct index_file *file = table_find(&index->files, inode, 0);
	u32 bit = inode % TOMBSTONE_INODES;

	if (!group)
		group = table_add_new(&index->tombstones, inode - bit, 0,
				      sizeof(*group));
	if (!group)
		return -ENOMEM;
	group->deleted |= 1ULL << bit;
	index->inode_high_water = max_t(u64, index->inode_high_water, inode);
	if (file) {
		index_truncate(index, file, 0, 0);
		table_delete(&index->files, &file->node);
	}
	return 0;
}
