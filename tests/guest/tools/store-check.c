// SPDX-License-Identifier: GPL-2.0
/*
 * The client's calls for holes and for a store's contents, against two real
 * servers, at the address and at the next port. The first has two of the three
 * stripes, and its directory is "store0".
 */
#include <fcntl.h>

#include "check.h"
#include "user/client/client.h"

#define BLOCK RPC_BLOCK_SIZE
#define CHUNK (1U << LAYOUT_CHUNK_SHIFT_MIN)
#define NR_BLOCKS (7 * CHUNK / BLOCK)
#define PIB (1ULL << 50)

static const struct layout layout = { LAYOUT_CHUNK_SHIFT_MIN, 3, { 0, 1, 2 } };
static struct client_file file = { 5, 1, &layout, NULL };
static struct client *client;
static u8 data[NR_BLOCKS * BLOCK];

static void connect_to(const struct addr *addr)
{
	static const struct client_config config = {
		.cluster = { 1 },
		.rpc_timeout_ms = 60000,
		.timeout_ms = 60000,
		.checksum = true,
	};
	static struct chain chains[] = {
		{ CHAIN_VERSION_SOLE, 1, 1, { { .store = 0 } } },
		{ CHAIN_VERSION_SOLE, 1, 1, { { .store = 1 } } },
		{ CHAIN_VERSION_SOLE, 1, 1, { { .store = 0 } } },
	};
	struct chain_store stores[2];
	struct chain_table table = { 1, 1, 2, 3, stores, chains };
	struct client_greeting greeting;

	CHECK_EQ(client_create(&config, &client, NULL), 0);
	for (u32 i = 0; i < 2; i++) {
		stores[i].role = STORE_IN_USE;
		stores[i].addr = *addr;
		addr_set_port(&stores[i].addr, addr_port(addr) + i);
		CHECK_EQ(client_greet(client, &stores[i].addr, NULL, &greeting,
				      NULL),
			 0);
		memcpy(stores[i].uuid, greeting.store, RPC_UUID_SIZE);
	}
	CHECK_EQ(client_set_table(client, &table), 0);
	memset(data, 'a', sizeof(data));
}

static void delete_on_first_chain(u64 inode)
{
	struct layout first = { LAYOUT_CHUNK_SHIFT_DEFAULT, 1, { 0 } };
	struct client_file part = { inode, 1, &first, NULL };

	CHECK_EQ(client_delete(client, &part, 1, NULL), 0);
}

static void put(u64 pos, u32 len)
{
	CHECK_EQ(client_write(client, &file, data, len, pos, NULL), 0);
}

static void punch(u64 start, u64 end)
{
	file.generation++;
	CHECK_EQ(client_punch(client, &file, start, end, NULL), 0);
}

static u64 seek(u64 pos, bool hole)
{
	u64 found;

	CHECK_EQ(client_seek(client, &file, pos, hole, &found, NULL), 0);
	return found;
}

static u64 count_blocks(u64 size)
{
	u64 blocks;

	CHECK_EQ(client_file_blocks(client, &file, size, &blocks), 0);
	return blocks;
}

static void check_seeks(const bool *stored, u32 pos)
{
	u32 at = pos / BLOCK;

	CHECK_EQ(seek(pos, !stored[at]), pos);
	while (at < NR_BLOCKS && stored[at] == stored[pos / BLOCK])
		at++;
	CHECK_EQ(seek(pos, stored[pos / BLOCK]),
		 at == NR_BLOCKS && !stored[pos / BLOCK] ?
			 LAYOUT_FILE_SIZE_MAX :
			 at * BLOCK);
}

static void random_holes(void)
{
	bool stored[NR_BLOCKS] = {};
	unsigned int seed = 1;

	for (u32 i = 0; i < 30; i++) {
		u32 start = rand_r(&seed) % NR_BLOCKS, nr_stored = 0;
		u32 count = rand_r(&seed) % (NR_BLOCKS - start + 1);

		if (i % 2)
			punch(start * BLOCK, (start + count) * BLOCK);
		else
			put(start * BLOCK, count * BLOCK);
		memset(stored + start, !(i % 2), count);
		for (u32 j = 0; j < NR_BLOCKS; j++)
			nr_stored += stored[j];
		CHECK_EQ(count_blocks(sizeof(data)), nr_stored);
		for (u32 j = 0; j < 3; j++)
			check_seeks(stored, rand_r(&seed) % sizeof(data));
	}
}

static void holes(const struct addr *addr)
{
	const u64 max = LAYOUT_FILE_SIZE_MAX;

	connect_to(addr);
	random_holes();
	punch(0, max);
	CHECK_EQ(seek(0, false), max);

	put(PIB - 1, 2);
	put(max - 1, 1);
	CHECK_EQ(count_blocks(max), 3);
	CHECK_EQ(count_blocks(0), 0);
	CHECK_EQ(seek(0, false), PIB - BLOCK);
	CHECK_EQ(seek(PIB - 1, true), PIB + BLOCK);
	CHECK_EQ(seek(PIB + BLOCK, false), max - BLOCK);
	CHECK_EQ(seek(max - 1, true), max);
	CHECK_EQ(seek(max, false), max);
	punch(0, PIB);
	CHECK_EQ(seek(0, false), PIB);
	CHECK_EQ(client_punch(client, &file, 1, BLOCK, NULL), -EINVAL);
	CHECK_EQ(client_punch(client, &file, BLOCK, 0, NULL), -EINVAL);
	CHECK_EQ(client_punch(client, &file, 0, max + BLOCK, NULL), -EFBIG);
	client_destroy(client);
}

static void damage(const char *path, off_t offset)
{
	int fd = open(path, O_WRONLY);

	CHECK_EQ(pwrite(fd, "?", 1, offset), 1);
	close(fd);
}

static void check_damage_is_found(void)
{
	struct client_verification piece = {};
	struct client_health health;
	u32 nr_checked = 0;

	damage("store0/data", 2 * BLOCK);
	damage("store0/data", 3 * BLOCK);
	CHECK_EQ(client_store_verify(client, 0, 5, &piece, NULL), 0);
	CHECK(piece.nr_damaged == 2 && piece.nr_ranges == 1);
	CHECK_EQ(piece.ranges[0].start.offset, 2 * BLOCK);
	CHECK_EQ(piece.ranges[0].len, 2 * BLOCK);
	for (u32 chain = 0; chain < 3; chain += 2) {
		if (chain)
			piece = (struct client_verification){ .chain = chain };
		while (!piece.done) {
			CHECK_EQ(client_store_verify(client, 0, 5, &piece,
						     NULL),
				 0);
			CHECK_EQ(piece.nr_damaged, 0);
			nr_checked += piece.nr_checked;
		}
	}
	CHECK_EQ(nr_checked, 4 * CHUNK / BLOCK);

	CHECK_EQ(client_store_check(client, 0, &health, NULL), 0);
	CHECK_EQ(health.damaged, 0);
	damage("store0/journal.0000000000000000", 30);
	CHECK_EQ(client_store_check(client, 0, &health, NULL), 0);
	CHECK_EQ(health.damaged, RPC_DAMAGE_JOURNAL);
	CHECK_EQ(health.mended, RPC_DAMAGE_JOURNAL);
}

static void contents(const struct addr *addr)
{
	struct client_listing listing = {};
	u64 deleted[RPC_TOMBSTONES / 64];
	u32 nr_files = 0;

	connect_to(addr);
	put(0, CHUNK);
	put(CHUNK, sizeof(data) - CHUNK);
	for (file.inode = 100; file.inode < 200; file.inode++)
		put(0, 1);
	while (!listing.done) {
		CHECK_EQ(client_store_list(client, 0, &listing, NULL), 0);
		nr_files += listing.nr_files;
	}
	CHECK_EQ(nr_files, 102);
	check_damage_is_found();

	delete_on_first_chain(5);
	for (u32 store = 0; store < 2; store++) {
		CHECK_EQ(client_store_tombstones(client, store, 0, deleted,
						 NULL),
			 0);
		CHECK_EQ(deleted[0], store ? 0 : 1 << 5);
	}
	listing = (struct client_listing){};
	CHECK_EQ(client_store_list(client, 1, &listing, NULL), 0);
	CHECK(listing.done && listing.nr_files == 1);
	CHECK_EQ(listing.files[0].generation, 1);
	CHECK_EQ(listing.files[0].nr_blocks, 2 * CHUNK / BLOCK);
	CHECK_EQ(listing.files[0].end.index, 4);
	CHECK_EQ(listing.files[0].end.offset, CHUNK);
	CHECK_EQ(client_store_list(client, 2, &listing, NULL), -ENXIO);
	client_destroy(client);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "holes", holes },
		{ "contents", contents },
	};

	return run_scenarios(scenarios, ARRAY_SIZE(scenarios), argc, argv);
}
