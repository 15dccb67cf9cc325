// SPDX-License-Identifier: GPL-2.0
#include "user/csd/catalog.h"

#include "proto/chain/chain.h"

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

u64 catalog_result(const struct catalog *catalog, u64 id, u32 slot)
{
	struct catalog_client *client = table_find(&catalog->clients, id, 0);

	return client ? client->results[slot] : 0;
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
		catalog->nr_slots -= client->nr_slots;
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

static struct dedup_id mutation_of(const struct disk_record *head)
{
	return (struct dedup_id){
		.epoch = le32_to_cpu(head->epoch),
		.slot = le16_to_cpu(head->slot),
		.sequence = le64_to_cpu(head->sequence),
		.chain = part_chain(le64_to_cpu(head->inode)),
	};
}

static u64 result_of(const struct disk_record *head)
{
	u32 type = le16_to_cpu(head->type);

	if (type != RECORD_WORDS && type != RECORD_CLIENT)
		return 0;
	return le64_to_cpu(head->value);
}

static void note_mutation(struct catalog *catalog,
			  struct catalog_client *client,
			  const struct dedup_id *id, u64 result)
{
	if (id->sequence &&
	    dedup_check_sequence(&client->state, id) == DEDUP_NEW)
		client->results[id->slot] = result;
	if (id->sequence && id->slot >= client->nr_slots) {
		catalog->nr_slots += id->slot + 1 - client->nr_slots;
		client->nr_slots = id->slot + 1;
	}
	dedup_commit(&client->state, id);
}

static int apply_client(struct catalog *catalog, const struct record *record,
			u32 nr_sequences)
{
	struct dedup_id id = mutation_of(&record->head);
	struct catalog_client *client;

	if (!record->head.client)
		return 0;
	if (id.slot >= RPC_SLOTS || id.sequence > RPC_SEQUENCE_MAX ||
	    nr_sequences > RPC_SLOTS)
		return -EBADMSG;
	client = touch_client(catalog, le64_to_cpu(record->head.client));
	if (!client)
		return -ENOMEM;
	note_mutation(catalog, client, &id, result_of(&record->head));
	for (id.slot = 0; id.slot < nr_sequences; id.slot++) {
		u64 packed = le64_to_cpu(record->sequences[id.slot]);

		id.sequence = packed & RPC_SEQUENCE_MAX;
		id.chain = packed >> DISK_CHAIN_SHIFT;
		note_mutation(catalog, client, &id, 0);
	}
	return 0;
}

static int apply_results(struct catalog *catalog, const struct record *record)
{
	u32 count = payload_size(record) / sizeof(__le64);
	struct catalog_client *client;

	client = table_find(&catalog->clients, le64_to_cpu(record->head.client),
			    0);
	if (count > RPC_SLOTS)
		return -EBADMSG;
	count = client ? min_t(u32, count, client->nr_slots) : 0;
	for (u32 slot = 0; slot < count; slot++)
		client->results[slot] = le64_to_cpu(record->results[slot]);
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

static void set_stamp(struct index *index, const struct disk_record *head)
{
	struct index_span *span = index_find_span(index,
						  le64_to_cpu(head->inode),
						  le64_to_cpu(head->address));

	if (span)
		span->stamp = le64_to_cpu(head->value);
}

/* Marks the spans at both ends of what a mutation has changed. */
static void add_stamp(struct index *index, const struct disk_record *head,
		      u64 last)
{
	u64 part = le64_to_cpu(head->inode);
	struct dedup_id id = mutation_of(head);
	u64 stamp = chain_stamp(le64_to_cpu(head->client), &id,
				le32_to_cpu(head->admitted));
	struct index_span *a, *b;

	a = index_find_span(index, part, le64_to_cpu(head->address));
	b = index_find_span(index, part, last);
	if (a)
		a->stamp += stamp;
	if (b && b != a)
		b->stamp += stamp;
}

static u32 nr_blocks_of(const struct record *record)
{
	return payload_size(record) / sizeof(struct disk_block);
}

static bool blocks_fit(const struct record *record)
{
	u32 count = nr_blocks_of(record);

	return !(payload_size(record) % sizeof(struct disk_block)) &&
	       count <= RPC_PIECES_MAX &&
	       le64_to_cpu(record->head.address) <= DISK_ADDRESS_MAX - count;
}

static int set_blocks(struct index *index, struct index_file *file,
		      const struct record *record)
{
	u64 address = le64_to_cpu(record->head.address);
	struct block block;

	for (u32 i = 0; i < nr_blocks_of(record); i++) {
		if (!decode_block(&block, &record->blocks[i]))
			return -EBADMSG;
		if (block.len && index_set(index, file, address + i, &block))
			return -ENOMEM;
	}
	return 0;
}

static int apply_blocks(struct index *index, const struct record *record)
{
	const struct disk_record *head = &record->head;
	u32 count = nr_blocks_of(record);
	struct index_file *file;
	int ret;

	if (!blocks_fit(record))
		return -EBADMSG;
	file = raise_file(index, head);
	ret = file ? set_blocks(index, file, record) : -ENOMEM;
	if (ret || !count)
		return ret;
	if (head->client)
		add_stamp(index, head, le64_to_cpu(head->address) + count - 1);
	else
		set_stamp(index, head);
	return 0;
}

static void drop_if_blank(struct index *index, struct index_file *file)
{
	if (!file->generation && !file->spans && !index_has_words(file))
		index_drop(index, file);
}

static int apply_span(struct index *index, const struct record *record)
{
	u64 address = le64_to_cpu(record->head.address);
	struct index_file *file;
	int ret;

	if (!blocks_fit(record) || nr_blocks_of(record) > SPAN_BLOCKS ||
	    address % SPAN_BLOCKS)
		return -EBADMSG;
	file = raise_file(index, &record->head);
	if (!file)
		return -ENOMEM;
	index_punch(index, file, address, address + SPAN_BLOCKS);
	ret = set_blocks(index, file, record);
	set_stamp(index, &record->head);
	drop_if_blank(index, file);
	return ret;
}

static int apply_words(struct index *index, const struct record *record)
{
	const struct disk_record *head = &record->head;
	struct index_file *file;

	if (payload_size(record) != sizeof(record->words))
		return -EBADMSG;
	file = raise_file(index, head);
	if (!file)
		return -ENOMEM;
	for (u32 i = 0; i < RPC_WORDS; i++)
		file->words[i] = le64_to_cpu(record->words[i]);
	if (le16_to_cpu(head->type) == RECORD_GENERATION)
		file->generation = le64_to_cpu(head->generation);
	drop_if_blank(index, file);
	return 0;
}

static int apply_drop(struct index *index, const struct disk_record *head)
{
	struct index_file *file = index_find(index, le64_to_cpu(head->inode));

	if (file)
		index_drop(index, file);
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
	file->words[RPC_WORD_END] = 0;
	add_stamp(index, head, address);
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
	if (start < end)
		add_stamp(index, head, end - 1);
	return 0;
}

static int apply_delete(struct index *index, const struct disk_record *head)
{
	u64 inode = part_inode(le64_to_cpu(head->inode));

	for (u64 bits = le64_to_cpu(head->value); bits; bits >>= 1, inode++) {
		if (inode > RPC_INODE_MAX)
			return -EBADMSG;
		if ((bits & 1) && index_delete(index, inode))
			return -ENOMEM;
	}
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

static int apply_forget(struct catalog *catalog, const struct disk_record *head)
{
	u64 chain = le64_to_cpu(head->address);
	struct catalog_client *client;

	if (chain >= LAYOUT_CHAINS_MAX)
		return -EBADMSG;
	list_for_each_entry(client, &catalog->clients_by_age, link)
		dedup_forget(&client->state, chain);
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
	case RECORD_SPAN:
		ret = apply_span(&catalog->index, record);
		break;
	case RECORD_GENERATION:
	case RECORD_WORDS:
		ret = apply_words(&catalog->index, record);
		break;
	case RECORD_DROP:
		ret = apply_drop(&catalog->index, &record->head);
		break;
	case RECORD_FORGET:
		return apply_forget(catalog, &record->head);
	case RECORD_CHAIN:
		return apply_chain(catalog, &record->head);
	case RECORD_RESULTS:
		return apply_results(catalog, record);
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
	u64 nr_records = 2 * catalog->clients.nr_nodes + catalog->nr_chains +
			 index->tombstones.nr_nodes + index->files.nr_nodes +
			 index->spans.nr_nodes;

	return nr_records * sizeof(struct disk_record) +
	       (2 * catalog->nr_slots + index->files.nr_nodes * RPC_WORDS) *
		       sizeof(__le64) +
	       index->nr_blocks * sizeof(struct disk_block);
}

static int restate(struct journal *journal, struct record *record)
{
	int ret = journal_reserve(journal, record_size(record),
				  JOURNAL_SPARE_ALL);

	return ret ?: journal_append(journal, record);
}

static int restate_results(const struct catalog_client *client,
			   struct journal *journal)
{
	u32 count = client->nr_slots;
	struct record record;

	record_init(&record, RECORD_RESULTS, count * sizeof(__le64));
	record.head.client = cpu_to_le64(client->node.key);
	for (u32 slot = 0; slot < count; slot++)
		record.results[slot] = cpu_to_le64(client->results[slot]);
	return restate(journal, &record);
}

static int restate_clients(struct catalog *catalog, struct journal *journal)
{
	struct catalog_client *client;
	struct record record;
	int ret;

	list_for_each_entry(client, &catalog->clients_by_age, link) {
		const u64 *sequences = client->state.sequences;

		record_init(&record, RECORD_CLIENT,
			    client->nr_slots * sizeof(__le64));
		record.head.client = cpu_to_le64(client->node.key);
		record.head.epoch = cpu_to_le32(client->state.epoch);
		for (u32 slot = 0; slot < client->nr_slots; slot++)
			record.sequences[slot] =
				cpu_to_le64((u64)client->state.chains[slot]
						    << DISK_CHAIN_SHIFT |
					    sequences[slot]);
		ret = restate(journal, &record) ?:
			      restate_results(client, journal);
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

	if (index_has_words(file))
		record_init_words(&record, RECORD_WORDS, file->words);
	else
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
	record.head.value = cpu_to_le64(span->stamp);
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
