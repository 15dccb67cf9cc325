// SPDX-License-Identifier: GPL-2.0
#include "user/csd/catalog.h"

/* Keyed by the client's id. */
struct catalog_client {
	struct table_node node;
	struct list_head link;
	struct dedup_client state;
};

/* Clients come first and at once, so that replay finds them in their order. */
enum catalog_part {
	PART_CLIENTS,
	PART_CHAINS,
	PART_TOMBSTONES,
	PART_FILES,
	PART_SPANS,
	NR_PARTS,
};

int catalog_init(struct catalog *catalog)
{
	INIT_LIST_HEAD(&catalog->clients_by_age);
	return table_init(&catalog->clients) ?: index_init(&catalog->index);
}

void catalog_destroy(struct catalog *catalog)
{
	table_destroy(&catalog->clients);
	index_destroy(&catalog->index);
}

const struct dedup_client *catalog_client(const struct catalog *catalog, u64 id)
{
	struct catalog_client *client = table_find(&catalog->clients, id, 0);
	static const struct dedup_client stranger;

	return client ? &client->state : &stranger;
}

static struct catalog_client *touch_client(struct catalog *catalog, u64 id)
{
	struct catalog_client *client = table_find(&catalog->clients, id, 0);

	if (client) {
		list_move_tail(&client->link, &catalog->clients_by_age);
		return client;
	}
	if (catalog->clients.nr_nodes == CATALOG_CLIENTS_MAX) {
		client = list_entry(catalog->clients_by_age.next,
				    struct catalog_client, link);
		list_del_init(&client->link);
		table_delete(&catalog->clients, &client->node);
	}
	client = table_add_new(&catalog->clients, id, 0, sizeof(*client));
	if (client)
		list_add_tail(&client->link, &catalog->clients_by_age);
	return client;
}

static u32 payload_size(const struct record *record)
{
	return record_size(record) - sizeof(record->head);
}

static int apply_client(struct catalog *catalog, const struct record *record,
			u32 nr_sequences)
{
	struct dedup_id id = {
		.epoch = le32_to_cpu(record->head.epoch),
		.slot = le16_to_cpu(record->head.slot),
		.sequence = le64_to_cpu(record->head.sequence),
	};
	struct catalog_client *client;

	if (!record->head.client)
		return 0;
	if (id.slot >= RPC_SLOTS || nr_sequences > RPC_SLOTS)
		return -EBADMSG;
	client = touch_client(catalog, le64_to_cpu(record->head.client));
	if (!client)
		return -ENOMEM;
	dedup_commit(&client->state, &id);
	for (id.slot = 0; id.slot < nr_sequences; id.slot++) {
		id.sequence = le64_to_cpu(record->sequences[id.slot]);
		dedup_commit(&client->state, &id);
	}
	return 0;
}

void catalog_encode_block(struct disk_block *out, const struct block *block)
{
	out->place = cpu_to_le32(block->place);
	out->crc = cpu_to_le32(block->crc);
	out->len = cpu_to_le16(block->len);
	out->state = cpu_to_le16(block->state);
}

static bool decode_block(struct block *block, const struct disk_block *in)
{
	block->place = le32_to_cpu(in->place);
	block->crc = le32_to_cpu(in->crc);
	block->len = le16_to_cpu(in->len);
	block->state = le16_to_cpu(in->state);
	return block->state <= BLOCK_LOST && block->len <= DISK_BLOCK &&
	       !block->len == (block->state == BLOCK_HOLE) &&
	       block->place < DISK_PLACES_MAX;
}

static struct index_file *raise_file(struct index *index,
				     const struct disk_record *head)
{
	return index_raise(index, le64_to_cpu(head->inode),
			   le64_to_cpu(head->generation));
}

static int apply_blocks(struct index *index, const struct record *record)
{
	u32 count = payload_size(record) / sizeof(struct disk_block);
	u64 address = le64_to_cpu(record->head.address);
	struct index_file *file;
	struct block block;

	if (payload_size(record) % sizeof(struct disk_block) ||
	    address > DISK_ADDRESS_MAX - count)
		return -EBADMSG;
	file = raise_file(index, &record->head);
	if (!file)
		return -ENOMEM;
	for (u32 i = 0; i < count; i++) {
		if (!decode_block(&block, &record->blocks[i]))
			return -EBADMSG;
		if (block.len && index_set(index, file, address + i, &block))
			return -ENOMEM;
	}
	return 0;
}

static int apply_truncate(struct index *index, const struct disk_record *head)
{
	u64 address = le64_to_cpu(head->address);
	u64 keep = le64_to_cpu(head->value);
	struct index_file *file;

	if (keep >= DISK_BLOCK || address > DISK_ADDRESS_MAX)
		return -EBADMSG;
	file = raise_file(index, head);
	if (!file)
		return -ENOMEM;
	index_truncate(index, file, address, keep);
	return 0;
}

static int apply_punch(struct index *index, const struct disk_record *head)
{
	u64 start = le64_to_cpu(head->address), end = le64_to_cpu(head->value);
	struct index_file *file;

	if (start > end || end > DISK_ADDRESS_MAX)
		return -EBADMSG;
	file = raise_file(index, head);
	if (!file)
		return -ENOMEM;
	index_punch(index, file, start, end);
	return 0;
}

static int apply_delete(struct index *index, const struct disk_record *head)
{
	u64 inode = le64_to_cpu(head->inode);

	for (u64 bits = le64_to_cpu(head->value); bits; bits >>= 1, inode++)
		if ((bits & 1) && index_delete(index, inode))
			return -ENOMEM;
	return 0;
}

static int apply_chain(struct catalog *catalog, const struct disk_record *head)
{
	u64 version = le64_to_cpu(head->value);
	u64 chain = le64_to_cpu(head->address);

	if (chain >= LAYOUT_CHAINS_MAX || version != (u32)version)
		return -EBADMSG;
	if (version > catalog->chain_versions[chain]) {
		catalog->nr_chains += !catalog->chain_versions[chain];
		catalog->chain_versions[chain] = version;
	}
	return 0;
}

int catalog_apply(struct catalog *catalog, const struct record *record)
{
	int ret;

	switch (le16_to_cpu(record->head.type)) {
	case RECORD_BLOCKS:
		ret = apply_blocks(&catalog->index, record);
		break;
	case RECORD_TRUNCATE:
		ret = apply_truncate(&catalog->index, &record->head);
		break;
	case RECORD_PUNCH:
		ret = apply_punch(&catalog->index, &record->head);
		break;
	case RECORD_DELETE:
		ret = apply_delete(&catalog->index, &record->head);
		break;
	case RECORD_CHAIN:
		return apply_chain(catalog, &record->head);
	case RECORD_CLIENT:
		return apply_client(catalog, record,
				    payload_size(record) / sizeof(__le64));
	default:
		return -EBADMSG;
	}
	return ret ?: apply_client(catalog, record, 0);
}

u64 catalog_size(const struct catalog *catalog)
{
	const struct index *index = &catalog->index;
	u64 nr_records = catalog->clients.nr_nodes + catalog->nr_chains +
			 index->tombstones.nr_nodes + index->files.nr_nodes +
			 index->spans.nr_nodes;

	return nr_records * sizeof(struct disk_record) +
	       catalog->clients.nr_nodes * RPC_SLOTS * sizeof(__le64) +
	       index->nr_blocks * sizeof(struct disk_block);
}

static int restate(struct journal *journal, struct record *record)
{
	int ret = journal_reserve(journal, record_size(record),
				  JOURNAL_SPARE_ALL);

	return ret ?: journal_append(journal, record);
}

static int restate_clients(struct catalog *catalog, struct journal *journal)
{
	struct catalog_client *client;
	struct record record;
	int ret;

	list_for_each_entry(client, &catalog->clients_by_age, link) {
		const u64 *sequences = client->state.sequences;

		record_init(&record, RECORD_CLIENT, sizeof(record.sequences));
		record.head.client = cpu_to_le64(client->node.key);
		record.head.epoch = cpu_to_le32(client->state.epoch);
		for (u32 slot = 0; slot < RPC_SLOTS; slot++)
			record.sequences[slot] = cpu_to_le64(sequences[slot]);
		ret = restate(journal, &record);
		if (ret)
			return ret;
	}
	return 0;
}

static int restate_chains(struct catalog *catalog, struct journal *journal)
{
	struct record record;
	int ret = 0;

	for (u32 chain = 0; chain < LAYOUT_CHAINS_MAX && !ret; chain++) {
		if (!catalog->chain_versions[chain])
			continue;
		record_init(&record, RECORD_CHAIN, 0);
		record.head.address = cpu_to_le64(chain);
		record.head.value = cpu_to_le64(catalog->chain_versions[chain]);
		ret = restate(journal, &record);
	}
	return ret;
}

static int restate_tombstones(const struct index_tombstones *group,
			      struct journal *journal)
{
	struct record record;

	record_init(&record, RECORD_DELETE, 0);
	record.head.inode = cpu_to_le64(group->node.key);
	record.head.value = cpu_to_le64(group->deleted);
	return restate(journal, &record);
}

static int restate_file(const struct index_file *file, struct journal *journal)
{
	struct record record;

	record_init(&record, RECORD_BLOCKS, 0);
	record.head.inode = cpu_to_le64(file->node.key);
	record.head.generation = cpu_to_le64(file->generation);
	return restate(journal, &record);
}

int catalog_restate_span(const struct index_span *span, struct journal *journal)
{
	struct record record;

	record_init(&record, RECORD_BLOCKS,
		    span->nr_blocks * sizeof(struct disk_block));
	record.head.inode = cpu_to_le64(span->node.key);
	record.head.address = cpu_to_le64(span->node.subkey);
	for (u32 i = 0; i < span->nr_blocks; i++)
		catalog_encode_block(&record.blocks[i], &span->blocks[i]);
	return restate(journal, &record);
}

static int restate_node(enum catalog_part part, const void *node,
			struct journal *journal)
{
	switch (part) {
	case PART_TOMBSTONES:
		return restate_tombstones(node, journal);
	case PART_FILES:
		return restate_file(node, journal);
	default:
		return catalog_restate_span(node, journal);
	}
}

/* Each step returns 1 if it ends its part, 0 if not, or an error. */
static int restate_bucket(const struct table *table,
			  struct catalog_cursor *cursor,
			  struct journal *journal)
{
	struct table_node *node;
	int ret;

	for (node = table->buckets[cursor->bucket]; node; node = node->next) {
		ret = restate_node(cursor->part, node, journal);
		if (ret)
			return ret;
	}
	return ++cursor->bucket == table->nr_buckets;
}

static int restate_step(struct catalog *catalog, struct catalog_cursor *cursor,
			struct journal *journal)
{
	const struct index *index = &catalog->index;

	switch (cursor->part) {
	case PART_CLIENTS:
		return restate_clients(catalog, journal) ?: 1;
	case PART_CHAINS:
		return restate_chains(catalog, journal) ?: 1;
	case PART_TOMBSTONES:
		return restate_bucket(&index->tombstones, cursor, journal);
	case PART_FILES:
		return restate_bucket(&index->files, cursor, journal);
	default:
		return restate_bucket(&index->spans, cursor, journal);
	}
}

int catalog_restate(struct catalog *catalog, struct catalog_cursor *cursor,
		    struct journal *journal, u64 bytes)
{
	u64 limit = journal->end + bytes;

	while (cursor->part < NR_PARTS && journal->end <= limit) {
		int ret = restate_step(catalog, cursor, journal);

		if (ret < 0)
			return ret;
		if (ret) {
			cursor->part++;
			cursor->bucket = 0;
		}
	}
	return cursor->part == NR_PARTS;
}
