// SPDX-License-Identifier: GPL-2.0
/* The chain table, as it comes from the metadata, the wire or a server's disk. */
#include "user/chains/table.h"

#include "proto/chain/rules.h"
#include "tests/fuzz/fuzz.h"
#include "user/util/crc32c.h"

#define CRC_OFFSET 4
#define CRC_END 8

static void check_chain(const struct chain_table *table,
			const struct chain *chain)
{
	require(chain_valid(chain, table->nr_stores));
	for (u32 i = 0; i < chain->nr_members; i++)
		require(table->stores[chain->members[i].store].role !=
			STORE_FREE);
}

/* What is encoded is accepted, and gives the same bytes again. */
static void check_encoding(const struct chain_table *table, u32 store)
{
	struct chain_table *decoded;
	size_t len, len_again;
	void *data, *again;

	require(!chain_table_encode(table, store, &data, &len));
	require(!chain_table_decode(data, len, false, &decoded));
	require(!chain_table_encode(decoded, store, &again, &len_again));
	require(len == len_again && !memcmp(data, again, len));
	free(again);
	free(decoded);
	free(data);
}

static void fuzz_table(struct input *in)
{
	bool whole = take_u8(in) & 1;
	size_t len = in->len;
	void *data = take_copy(in, len);
	struct chain_table *table;
	int ret;

	if (len >= CRC_END) {
		__le32 crc = cpu_to_le32(crc32c(data + CRC_END, len - CRC_END));

		memcpy(data + CRC_OFFSET, &crc, sizeof(crc));
	}
	ret = chain_table_decode(data, len, whole, &table);
	free(data);
	require(!ret || ret == -EUCLEAN || ret == -EPROTONOSUPPORT);
	if (ret)
		return;
	for (u32 i = 0; i < table->nr_chains; i++)
		if (whole || table->chains[i].nr_members)
			check_chain(table, &table->chains[i]);
	check_encoding(table, CHAIN_TABLE_WHOLE);
	check_encoding(table, 0);
	free(table);
}

static void seed_table(void)
{
	static const char *const addresses[] = { "10.0.0.1", "[fd00::1]:9",
						 "[fe80::1%lo]:9" };
	struct chain_table *table = chain_table_alloc(ARRAY_SIZE(addresses), 2);
	struct error err;
	size_t len;
	void *data;

	table->version = 1;
	table->replicas = 2;
	for (u32 i = 0; i < table->nr_stores; i++) {
		table->stores[i].role = STORE_IN_USE + i;
		table->stores[i].loss_epoch = 1;
		require(!addr_parse(&table->stores[i].addr, addresses[i], 1,
				    &err));
		rules_add(&table->chains[i % 2], i);
		table->chains[i % 2].members[0].state = CHAIN_SERVING;
		table->chains[i % 2].loss_epoch = 1;
	}
	require(!chain_table_encode(table, CHAIN_TABLE_WHOLE, &data, &len));
	seed_begin();
	seed_u8(true);
	seed_put(data, len);
	free(data);
	free(table);
}

const struct fuzz_part fuzz_parts[] = {
	{ "table", fuzz_table, seed_table },
	{},
};
