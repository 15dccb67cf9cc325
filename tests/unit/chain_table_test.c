// SPDX-License-Identifier: GPL-2.0
/* The encoding of the chain table. */
#include <stdio.h>
#include <stdlib.h>

#include "proto/chain/rules.h"
#include "tests/unit/property.h"
#include "user/chains/table.h"
#include "user/util/crc32c.h"

/* The format's offsets, which must not move while its number stays. */
enum {
	HEAD_FORMAT = 0,
	HEAD_CRC = 4,
	HEAD_VERSION = 8,
	HEAD_REPLICAS = 16,
	HEAD_STORES = 20,
	HEAD_CHAINS = 24,
	HEAD_RECORDS = 28,
	HEAD_SIZE = 32,
	RECORD_INDEX = 0,
	RECORD_NR_MEMBERS = 2,
	RECORD_VERSION = 4,
	RECORD_MEMBERS = 12,
	RECORD_SIZE = 24,
	ENTRY_LOSS_EPOCH = 24,
	ENTRY_INDEX = 28,
	ENTRY_ROLE = 30,
	ENTRY_ADDRESS_LEN = 31,
	ENTRY_SIZE = 32,
};

struct encoded {
	void *data;
	size_t len;
};

static void set_address(struct chain_store *store, const char *text)
{
	struct error err;

	assert_int_equal(addr_parse(&store->addr, text, 1, &err), 0);
}

static void invent_store(struct chain_store *store)
{
	char text[64];

	for (u32 i = 0; i < RPC_UUID_SIZE; i++)
		store->uuid[i] = random_u64();
	store->role = random_in(STORE_IN_USE, STORE_GONE);
	store->incarnation = random_edgy(0, ~0ULL);
	store->loss_epoch = random_edgy(1, ~0U);
	snprintf(text, sizeof(text),
		 one_in(2) ? "10.0.0.%llu:%llu" : "[fd00::%llu]:%llu",
		 random_in(1, 254), random_edgy(1, 65535));
	if (!one_in(4))
		set_address(store, text);
}

static void invent_chain(struct chain *chain, const struct chain_table *table)
{
	u8 state = CHAIN_SERVING;

	for (u32 i = random_in(1, 2 * CHAIN_MEMBERS_MAX); i; i--) {
		u32 store = random_edgy(0, table->nr_stores - 1);

		rules_add(chain, table->stores[store].role ? store : 0);
	}
	for (u32 i = 0; i < chain->nr_members; i++) {
		chain->members[i].state = state;
		chain->members[i].leaving = one_in(4);
		if (state == CHAIN_SERVING)
			chain->members[i].doubt = random_in(0, CHAIN_CRASHED);
		if (one_in(2))
			state = random_in(state, CHAIN_OFFLINE);
	}
	chain->version = random_edgy(2, ~0U);
	chain->loss_epoch = random_edgy(1, ~0U);
}

static struct chain_table *invent_table(u32 nr_stores, u32 nr_chains)
{
	struct chain_table *table = chain_table_alloc(nr_stores, nr_chains);

	table->version = random_edgy(1, ~0ULL);
	table->replicas = random_in(1, LAYOUT_REPLICAS_MAX);
	for (u32 i = 0; i < nr_stores; i++)
		if (!i || !one_in(8))
			invent_store(&table->stores[i]);
	for (u32 i = 0; i < nr_chains; i++)
		invent_chain(&table->chains[i], table);
	return table;
}

/* Each chain has the one store of its own number, modulo the stores. */
static struct chain_table *plain_table(u32 nr_stores, u32 nr_chains)
{
	struct chain_table *table = chain_table_alloc(nr_stores, nr_chains);

	table->version = 1;
	table->replicas = 1;
	for (u32 i = 0; i < nr_stores; i++) {
		table->stores[i].uuid[0] = i + 1;
		table->stores[i].role = STORE_IN_USE;
		table->stores[i].loss_epoch = 1;
	}
	for (u32 i = 0; i < nr_chains; i++)
		table->chains[i] = (struct chain){
			.version = 1,
			.loss_epoch = 1,
			.nr_members = 1,
			.members[0].store = i % nr_stores,
		};
	return table;
}

static struct encoded encode(const struct chain_table *table, u32 store)
{
	struct encoded result;

	assert_int_equal(chain_table_encode(table, store, &result.data,
					    &result.len),
			 0);
	return result;
}

static struct chain_table *recode(const struct chain_table *table, u32 store)
{
	struct encoded encoded = encode(table, store);
	struct chain_table *result;

	assert_int_equal(chain_table_decode(encoded.data, encoded.len,
					    store == CHAIN_TABLE_WHOLE,
					    &result),
			 0);
	free(encoded.data);
	assert_int_equal(result->version, table->version);
	assert_int_equal(result->replicas, table->replicas);
	assert_int_equal(result->nr_stores, table->nr_stores);
	assert_int_equal(result->nr_chains, table->nr_chains);
	return result;
}

/* From a copy of just that length, so that an overrun shows. */
static int decode(const void *data, size_t len, bool whole)
{
	void *copy = memcpy(malloc(len), data, len);
	struct chain_table *table = NULL;
	int ret = chain_table_decode(copy, len, whole, &table);

	assert_int_equal(!table, !!ret);
	free(table);
	free(copy);
	return ret;
}

static void seal(void *data, size_t len)
{
	__le32 crc =
		cpu_to_le32(crc32c(data + HEAD_VERSION, len - HEAD_VERSION));

	memcpy(data + HEAD_CRC, &crc, sizeof(crc));
}

static void assert_same_chain(const struct chain *one,
			      const struct chain *other)
{
	assert_int_equal(one->version, other->version);
	assert_int_equal(one->loss_epoch, other->loss_epoch);
	assert_int_equal(one->nr_members, other->nr_members);
	for (u32 i = 0; i < one->nr_members; i++) {
		assert_int_equal(one->members[i].store,
				 other->members[i].store);
		assert_int_equal(one->members[i].state,
				 other->members[i].state);
		assert_int_equal(one->members[i].doubt,
				 other->members[i].doubt);
		assert_int_equal(one->members[i].leaving,
				 other->members[i].leaving);
	}
}

static void assert_same_store(const struct chain_store *one,
			      const struct chain_store *other)
{
	assert_memory_equal(one->uuid, other->uuid, sizeof(one->uuid));
	assert_memory_equal(&one->addr, &other->addr, sizeof(one->addr));
	assert_int_equal(one->role, other->role);
	assert_int_equal(one->incarnation, other->incarnation);
	assert_int_equal(one->loss_epoch, other->loss_epoch);
}

static void a_table_comes_back_the_same(void **state)
{
	for (u32 round = 0; round < 100; round++) {
		struct chain_table *table =
			invent_table(round ? random_in(1, 20) :
					     LAYOUT_STORES_MAX,
				     random_in(1, 200));
		struct chain_table *result = recode(table, CHAIN_TABLE_WHOLE);

		for (u32 i = 0; i < table->nr_stores; i++)
			assert_same_store(&result->stores[i],
					  &table->stores[i]);
		for (u32 i = 0; i < table->nr_chains; i++)
			assert_same_chain(&result->chains[i],
					  &table->chains[i]);
		free(result);
		free(table);
	}
}

static void assert_slice(const struct chain_table *table, u32 store)
{
	struct chain_table *slice = recode(table, store);
	bool is_needed[LAYOUT_STORES_MAX] = {};

	is_needed[store] = true;
	for (u32 i = 0; i < table->nr_chains; i++) {
		const struct chain *chain = &table->chains[i];

		if (chain_find(chain, store) == CHAIN_MEMBERS_MAX) {
			assert_int_equal(slice->chains[i].nr_members, 0);
			continue;
		}
		assert_same_chain(&slice->chains[i], chain);
		for (u32 j = 0; j < chain->nr_members; j++)
			is_needed[chain->members[j].store] = true;
	}
	for (u32 i = 0; i < table->nr_stores; i++)
		assert_same_store(&slice->stores[i],
				  is_needed[i] ? &table->stores[i] :
						 &(struct chain_store){});
	free(slice);
}

static void a_slice_has_a_stores_chains_and_partners(void **state)
{
	struct chain_table *table = invent_table(60, 40);

	for (u32 store = 0; store < table->nr_stores; store++)
		assert_slice(table, store);
	free(table);
}

static void a_slice_is_no_whole_table(void **state)
{
	struct chain_table *table = plain_table(2, 4);
	struct encoded slice = encode(table, 1);

	assert_int_equal(slice.len, HEAD_SIZE + 2 * RECORD_SIZE + ENTRY_SIZE);
	assert_int_equal(decode(slice.data, slice.len, false), 0);
	assert_int_equal(decode(slice.data, slice.len, true), -EUCLEAN);
	free(slice.data);
	free(table);
}

static void the_size_is_limited(void **state)
{
	u32 most = (CHAIN_TABLE_SIZE_MAX - HEAD_SIZE - ENTRY_SIZE) /
		   RECORD_SIZE;
	struct chain_table *table = plain_table(1, most + 1);
	struct encoded encoded;

	assert_true(most <= DEDUP_FORGOTTEN);
	assert_int_equal(chain_table_encode(table, CHAIN_TABLE_WHOLE,
					    &encoded.data, &encoded.len),
			 -E2BIG);
	table->nr_chains = most;
	free(recode(table, CHAIN_TABLE_WHOLE));
	free(table);
}

static void a_newer_format_is_told_from_damage(void **state)
{
	struct chain_table *table = plain_table(1, 1);
	struct encoded encoded = encode(table, CHAIN_TABLE_WHOLE);
	u8 *bytes = encoded.data;

	bytes[HEAD_FORMAT] = CHAIN_TABLE_FORMAT + 1;
	bytes[HEAD_CRC] ^= 1;
	assert_int_equal(decode(bytes, encoded.len, true), -EPROTONOSUPPORT);
	free(bytes);
	free(table);
}

static void any_flipped_bit_or_missing_end_is_refused(void **state)
{
	struct chain_table *table = invent_table(5, 6);
	struct encoded encoded = encode(table, CHAIN_TABLE_WHOLE);
	u8 *bytes = encoded.data;

	for (size_t bit = 0; bit < 8 * encoded.len; bit++) {
		bytes[bit / 8] ^= 1 << bit % 8;
		assert_int_equal(decode(bytes, encoded.len, false),
				 bit && bit < 8 * HEAD_CRC ? -EPROTONOSUPPORT :
							     -EUCLEAN);
		bytes[bit / 8] ^= 1 << bit % 8;
	}
	for (size_t len = 0; len < encoded.len; len++)
		assert_int_equal(decode(bytes, len, false), -EUCLEAN);
	free(bytes);
	free(table);
}

static void nonsense_under_a_good_checksum_is_refused(void **state)
{
	enum {
		CHAIN_1 = HEAD_SIZE + RECORD_SIZE,
		STORE_1 = CHAIN_1 + RECORD_SIZE + ENTRY_SIZE,
		ADDRESS = STORE_1 + ENTRY_SIZE,
	};
	static const struct {
		u32 offset;
		u8 value;
	} changes[] = {
		{ HEAD_VERSION, 0 },
		{ HEAD_REPLICAS, 0 },
		{ HEAD_REPLICAS, LAYOUT_REPLICAS_MAX + 1 },
		{ HEAD_STORES, 0 },
		{ HEAD_STORES, 1 },
		{ HEAD_STORES + 1, LAYOUT_STORES_MAX >> 8 },
		{ HEAD_CHAINS, 0 },
		{ HEAD_CHAINS, 1 },
		{ HEAD_CHAINS + 2, LAYOUT_CHAINS_MAX >> 16 },
		{ HEAD_RECORDS + 3, 0xff },
		{ CHAIN_1 + RECORD_INDEX, 0 },
		{ CHAIN_1 + RECORD_NR_MEMBERS, 0 },
		{ CHAIN_1 + RECORD_NR_MEMBERS, CHAIN_MEMBERS_MAX + 1 },
		{ CHAIN_1 + RECORD_VERSION, 0 },
		{ CHAIN_1 + RECORD_MEMBERS, 2 },
		{ CHAIN_1 + RECORD_MEMBERS + 1, CHAIN_OFFLINE << 4 },
		{ CHAIN_1 + RECORD_MEMBERS + 1, 7 << 4 },
		{ STORE_1 + ENTRY_LOSS_EPOCH, 0 },
		{ STORE_1 + ENTRY_INDEX, 0 },
		{ STORE_1 + ENTRY_INDEX, 2 },
		{ STORE_1 + ENTRY_ROLE, STORE_FREE },
		{ STORE_1 + ENTRY_ROLE, STORE_GONE + 1 },
		{ STORE_1 + ENTRY_ADDRESS_LEN, 0xff },
		{ ADDRESS, 'x' },
	};
	struct chain_table *table = plain_table(2, 2);
	struct encoded encoded;
	u8 *bytes;

	set_address(&table->stores[1], "10.0.0.1:7");
	encoded = encode(table, CHAIN_TABLE_WHOLE);
	bytes = encoded.data;
	for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
		u8 old = bytes[changes[i].offset];

		bytes[changes[i].offset] = changes[i].value;
		seal(bytes, encoded.len);
		if (decode(bytes, encoded.len, false) != -EUCLEAN)
			fail_msg("change %zu is not refused", i);
		bytes[changes[i].offset] = old;
	}
	seal(bytes, encoded.len);
	assert_int_equal(decode(bytes, encoded.len, true), 0);

	/* A member without its store. */
	seal(bytes, STORE_1);
	assert_int_equal(decode(bytes, STORE_1, false), -EUCLEAN);
	free(bytes);
	free(table);
}

static void a_copy_can_have_more_stores(void **state)
{
	struct chain_table *table = plain_table(2, 3);
	struct chain_table *copy = chain_table_copy(table, 4);

	assert_same_store(&copy->stores[1], &table->stores[1]);
	assert_same_store(&copy->stores[3], &(struct chain_store){});
	assert_same_chain(&copy->chains[2], &table->chains[2]);
	assert_int_equal(chain_table_find(copy, table->stores[1].uuid), 1);
	assert_int_equal(chain_table_find(copy, copy->stores[3].uuid),
			 LAYOUT_STORES_MAX);

	assert_false(chain_table_is_managed(table));
	assert_true(chain_table_is_managed(copy));
	table->stores[1].incarnation = 1;
	assert_true(chain_table_is_managed(table));
	table->stores[1].incarnation = 0;
	table->replicas = 2;
	assert_true(chain_table_is_managed(table));
	free(copy);
	free(table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		property_test(a_table_comes_back_the_same),
		property_test(a_slice_has_a_stores_chains_and_partners),
		cmocka_unit_test(a_slice_is_no_whole_table),
		cmocka_unit_test(the_size_is_limited),
		cmocka_unit_test(a_newer_format_is_told_from_damage),
		property_test(any_flipped_bit_or_missing_end_is_refused),
		cmocka_unit_test(nonsense_under_a_good_checksum_is_refused),
		cmocka_unit_test(a_copy_can_have_more_stores),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
