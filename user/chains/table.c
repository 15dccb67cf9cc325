// SPDX-License-Identifier: GPL-2.0
/* Encoded, a table is its head, its chains and then its stores, by rising index. */
#include "user/chains/table.h"

#include <stdlib.h>
#include <uuid/uuid.h>

#include "user/util/crc32c.h"

/* A member is its store's index, and these. */
#define MEMBER_STORE_MASK 0x0fffU
#define MEMBER_KIND_SHIFT 12
#define MEMBER_KIND_MASK 7U /* its state, or CHAIN_OFFLINE plus its doubt */
#define MEMBER_LEAVING 0x8000U

struct head_record {
	__le32 format;
	__le32 crc; /* of all that follows */
	__le64 version;
	__le32 replicas;
	__le32 nr_stores;
	__le32 nr_chains;
	__le32 nr_chain_records;
};

struct chain_record {
	__le16 index;
	__le16 nr_members;
	__le32 version;
	__le32 loss_epoch;
	__le16 members[CHAIN_MEMBERS_MAX];
};

/* Then its address, as text. */
struct store_record {
	u8 uuid[RPC_UUID_SIZE];
	__le64 incarnation;
	__le32 loss_epoch;
	__le16 index;
	u8 role;
	u8 address_len;
};

struct cursor {
	u8 *at;
	size_t left;
};

static_assert(MEMBER_STORE_MASK + 1 == LAYOUT_STORES_MAX);
static_assert(sizeof(struct head_record) == 32);
static_assert(sizeof(struct chain_record) == 24);
static_assert(sizeof(struct store_record) == 32);

struct chain_table *chain_table_alloc(u32 nr_stores, u32 nr_chains)
{
	struct chain_table *table;

	table = calloc(1, sizeof(*table) + nr_stores * sizeof(*table->stores) +
				  nr_chains * sizeof(*table->chains));
	if (!table)
		return NULL;
	table->nr_stores = nr_stores;
	table->nr_chains = nr_chains;
	table->stores = (void *)(table + 1);
	table->chains = (void *)(table->stores + nr_stores);
	return table;
}

struct chain_table *chain_table_copy(const struct chain_table *table,
				     u32 nr_stores)
{
	struct chain_table *copy = chain_table_alloc(nr_stores,
						     table->nr_chains);

	if (!copy)
		return NULL;
	copy->version = table->version;
	copy->replicas = table->replicas;
	memcpy(copy->stores, table->stores,
	       table->nr_stores * sizeof(*table->stores));
	memcpy(copy->chains, table->chains,
	       table->nr_chains * sizeof(*table->chains));
	return copy;
}

u32 chain_table_find(const struct chain_table *table, const u8 *uuid)
{
	for (u32 i = 0; i < table->nr_stores; i++)
		if (table->stores[i].role != STORE_FREE &&
		    !uuid_compare(table->stores[i].uuid, uuid))
			return i;
	return LAYOUT_STORES_MAX;
}

bool chain_table_is_managed(const struct chain_table *table)
{
	for (u32 i = 0; i < table->nr_stores; i++)
		if (table->stores[i].incarnation ||
		    table->stores[i].role != STORE_IN_USE)
			return true;
	return table->replicas > 1;
}

static bool put_bytes(struct cursor *cursor, const void *bytes, size_t len)
{
	if (len > cursor->left)
		return false;
	cursor->at = mempcpy(cursor->at, bytes, len);
	cursor->left -= len;
	return true;
}

static bool take_bytes(struct cursor *cursor, void *bytes, size_t len)
{
	if (len > cursor->left)
		return false;
	memcpy(bytes, cursor->at, len);
	cursor->at += len;
	cursor->left -= len;
	return true;
}

static bool put_chain(struct cursor *cursor, u32 index,
		      const struct chain *chain)
{
	struct chain_record record = {
		.index = cpu_to_le16(index),
		.nr_members = cpu_to_le16(chain->nr_members),
		.version = cpu_to_le32(chain->version),
		.loss_epoch = cpu_to_le32(chain->loss_epoch),
	};

	for (u32 i = 0; i < chain->nr_members; i++) {
		const struct chain_member *member = &chain->members[i];
		u32 kind = member->doubt ? CHAIN_OFFLINE + member->doubt :
					   member->state;

		record.members[i] =
			cpu_to_le16(member->store | kind << MEMBER_KIND_SHIFT |
				    (member->leaving ? MEMBER_LEAVING : 0));
	}
	return put_bytes(cursor, &record, sizeof(record));
}

static bool put_store(struct cursor *cursor, u32 index,
		      const struct chain_store *store)
{
	struct store_record record = {
		.incarnation = cpu_to_le64(store->incarnation),
		.loss_epoch = cpu_to_le32(store->loss_epoch),
		.index = cpu_to_le16(index),
		.role = store->role,
	};
	struct addr_text address = {};

	uuid_copy(record.uuid, store->uuid);
	if (store->addr.sa.sa_family)
		record.address_len =
			strlen(addr_format(&store->addr, &address));
	return put_bytes(cursor, &record, sizeof(record)) &&
	       put_bytes(cursor, address.text, record.address_len);
}

/* Returns how many chains it has put, or -E2BIG. */
static int put_entries(struct cursor *cursor, const struct chain_table *table,
		       u32 store)
{
	bool whole = store == CHAIN_TABLE_WHOLE;
	bool is_named[LAYOUT_STORES_MAX] = {};
	int nr_chains = 0;

	for (u32 i = 0; i < table->nr_chains; i++) {
		const struct chain *chain = &table->chains[i];

		if (whole ? !chain->nr_members :
			    chain_find(chain, store) == CHAIN_MEMBERS_MAX)
			continue;
		if (!put_chain(cursor, i, chain))
			return -E2BIG;
		for (u32 j = 0; j < chain->nr_members; j++)
			is_named[chain->members[j].store] = true;
		nr_chains++;
	}
	for (u32 i = 0; i < table->nr_stores; i++)
		if ((whole || i == store || is_named[i]) &&
		    table->stores[i].role != STORE_FREE &&
		    !put_store(cursor, i, &table->stores[i]))
			return -E2BIG;
	return nr_chains;
}

static u32 encoded_crc(const void *data, size_t len)
{
	size_t start = offsetof(struct head_record, version);

	return crc32c(data + start, len - start);
}

int chain_table_encode(const struct chain_table *table, u32 store, void **data,
		       size_t *len)
{
	size_t most = sizeof(struct head_record) +
		      table->nr_chains * sizeof(struct chain_record) +
		      table->nr_stores * (sizeof(struct store_record) +
					  sizeof(struct addr_text));
	size_t size = min_t(size_t, most, CHAIN_TABLE_SIZE_MAX);
	struct head_record *head = malloc(size);
	struct cursor cursor;
	int nr_chains;

	if (!head)
		return -ENOMEM;
	cursor = (struct cursor){ (u8 *)(head + 1), size - sizeof(*head) };
	nr_chains = put_entries(&cursor, table, store);
	if (nr_chains < 0) {
		free(head);
		return nr_chains;
	}
	*head = (struct head_record){
		.format = cpu_to_le32(CHAIN_TABLE_FORMAT),
		.version = cpu_to_le64(table->version),
		.replicas = cpu_to_le32(table->replicas),
		.nr_stores = cpu_to_le32(table->nr_stores),
		.nr_chains = cpu_to_le32(table->nr_chains),
		.nr_chain_records = cpu_to_le32(nr_chains),
	};
	*len = size - cursor.left;
	head->crc = cpu_to_le32(encoded_crc(head, *len));
	*data = head;
	return 0;
}

static bool take_chain(struct cursor *cursor, struct chain_table *table)
{
	struct chain_record record;
	struct chain *chain;

	if (!take_bytes(cursor, &record, sizeof(record)) ||
	    le16_to_cpu(record.index) >= table->nr_chains)
		return false;
	chain = &table->chains[le16_to_cpu(record.index)];
	if (chain->nr_members ||
	    le16_to_cpu(record.nr_members) > CHAIN_MEMBERS_MAX)
		return false;
	chain->version = le32_to_cpu(record.version);
	chain->loss_epoch = le32_to_cpu(record.loss_epoch);
	chain->nr_members = le16_to_cpu(record.nr_members);
	for (u32 i = 0; i < chain->nr_members; i++) {
		u32 bits = le16_to_cpu(record.members[i]);
		u32 kind = bits >> MEMBER_KIND_SHIFT & MEMBER_KIND_MASK;

		chain->members[i] = (struct chain_member){
			.store = bits & MEMBER_STORE_MASK,
			.state = kind > CHAIN_OFFLINE ? CHAIN_SERVING : kind,
			.doubt = kind > CHAIN_OFFLINE ? kind - CHAIN_OFFLINE :
							0,
			.leaving = bits & MEMBER_LEAVING,
		};
	}
	return chain_valid(chain, table->nr_stores);
}

/* No name is looked up. An interface that this host lacks leaves no address. */
static bool decode_address(struct addr *addr, const char *text)
{
	struct error err;

	if (!*text)
		return true;
	if (*text != '[' && text[strspn(text, "0123456789.:")])
		return false;
	if (addr_parse(addr, text, RPC_DEFAULT_PORT, &err)) {
		*addr = (struct addr){};
		return strchr(text, '%');
	}
	return true;
}

static bool take_store(struct cursor *cursor, struct chain_table *table)
{
	struct addr_text address = {};
	struct store_record record;
	struct chain_store *store;

	if (!take_bytes(cursor, &record, sizeof(record)) ||
	    le16_to_cpu(record.index) >= table->nr_stores ||
	    record.role == STORE_FREE || record.role > STORE_GONE ||
	    !record.loss_epoch || record.address_len >= sizeof(address) ||
	    !take_bytes(cursor, address.text, record.address_len))
		return false;
	store = &table->stores[le16_to_cpu(record.index)];
	if (store->role != STORE_FREE)
		return false;
	uuid_copy(store->uuid, record.uuid);
	store->role = record.role;
	store->incarnation = le64_to_cpu(record.incarnation);
	store->loss_epoch = le32_to_cpu(record.loss_epoch);
	return decode_address(&store->addr, address.text);
}

static bool take_entries(struct cursor *cursor, struct chain_table *table,
			 u32 nr_chains)
{
	while (nr_chains--)
		if (!take_chain(cursor, table))
			return false;
	while (cursor->left)
		if (!take_store(cursor, table))
			return false;
	for (u32 i = 0; i < table->nr_chains; i++) {
		const struct chain *chain = &table->chains[i];

		for (u32 j = 0; j < chain->nr_members; j++)
			if (table->stores[chain->members[j].store].role ==
			    STORE_FREE)
				return false;
	}
	return true;
}

int chain_table_decode(const void *data, size_t len, bool whole,
		       struct chain_table **result)
{
	struct cursor cursor = { (u8 *)data, len };
	u32 nr_stores, nr_chains, replicas;
	struct chain_table *table;
	struct head_record head;

	if (!take_bytes(&cursor, &head, sizeof(head)))
		return -EUCLEAN;
	if (le32_to_cpu(head.format) > CHAIN_TABLE_FORMAT)
		return -EPROTONOSUPPORT;
	nr_stores = le32_to_cpu(head.nr_stores);
	nr_chains = le32_to_cpu(head.nr_chains);
	replicas = le32_to_cpu(head.replicas);
	if (!head.format || le32_to_cpu(head.crc) != encoded_crc(data, len) ||
	    !head.version || !replicas || replicas > LAYOUT_REPLICAS_MAX ||
	    !nr_stores || nr_stores > LAYOUT_STORES_MAX || !nr_chains ||
	    nr_chains > LAYOUT_CHAINS_MAX ||
	    (whole && head.nr_chain_records != head.nr_chains))
		return -EUCLEAN;

	table = chain_table_alloc(nr_stores, nr_chains);
	if (!table)
		return -ENOMEM;
	table->version = le64_to_cpu(head.version);
	table->replicas = replicas;
	if (!take_entries(&cursor, table, le32_to_cpu(head.nr_chain_records))) {
		free(table);
		return -EUCLEAN;
	}
	*result = table;
	return 0;
}
