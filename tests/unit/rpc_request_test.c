// SPDX-License-Identifier: GPL-2.0
/* A server's check of requests, and its rules against repeats. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "proto/rpc/request.h"

union message {
	struct rpc_hdr hdr;
	struct rpc_hello hello;
	struct rpc_read read;
	struct rpc_write write;
	struct rpc_cut cut;
	struct rpc_punch punch;
	struct rpc_atomic atomic;
	struct rpc_seek seek;
	struct rpc_list list;
	struct rpc_verify verify;
	struct rpc_fence fence;
	struct rpc_stamps stamps;
	struct rpc_copy copy;
	struct rpc_merge merge;
	u8 bytes[2048];
};

static const struct {
	u32 type;
	u32 len;
} kinds[] = {
	{ RPC_HELLO, 80 },	  { RPC_PING, 24 },    { RPC_READ, 72 },
	{ RPC_WRITE, 196 },	  { RPC_FLUSH, 56 },   { RPC_TRUNCATE, 80 },
	{ RPC_DELETE, 80 },	  { RPC_USAGE, 24 },   { RPC_FILE_END, 56 },
	{ RPC_PUNCH, 96 },	  { RPC_SEEK, 64 },    { RPC_LIST, 40 },
	{ RPC_LIST_DELETED, 40 }, { RPC_VERIFY, 56 },  { RPC_CHECK, 40 },
	{ RPC_FENCE, 64 },	  { RPC_REPAIR, 72 },  { RPC_HEARTBEAT, 64 },
	{ RPC_TABLE, 36 },	  { RPC_CONFIRM, 56 }, { RPC_STAMPS, 64 },
	{ RPC_COPY, 136 },	  { RPC_MERGE, 104 },  { RPC_SLICE, 32 },
	{ RPC_ATOMIC, 104 },
};

static union message msg;
static struct rpc_request req;

/* A valid request; a read or write has 100 bytes in two pieces. */
static u32 make(u32 type)
{
	struct rpc_mutation mutation = { cpu_to_le32(8), cpu_to_le32(9),
					 cpu_to_le64(10) };
	u32 len = 0;

	for (u32 i = 0; i < ARRAY_SIZE(kinds); i++)
		if (kinds[i].type == type)
			len = kinds[i].len;
	memset(&msg, 0, sizeof(msg));
	rpc_hdr_encode(&msg.hdr, type, len, 1, 2);
	msg.read.chunk = (struct rpc_chunk){ cpu_to_le64(3), cpu_to_le64(4),
					     cpu_to_le64(5), cpu_to_le32(6),
					     cpu_to_le32(7) };
	if (type == RPC_HELLO) {
		msg.hello.version = cpu_to_le32(RPC_VERSION);
	} else if (type == RPC_READ || type == RPC_WRITE ||
		   type == RPC_REPAIR) {
		msg.write.range.offset = cpu_to_le32(4090);
		msg.write.range.len = cpu_to_le32(100);
		msg.write.range.flags = cpu_to_le32(RPC_IO_CHECKSUM);
		msg.write.mutation = mutation;
	} else if (type == RPC_ATOMIC) {
		msg.atomic.mutation = mutation;
		msg.atomic.kind = cpu_to_le16(RPC_ATOMIC_ADD);
	} else if (type == RPC_SEEK) {
		msg.seek.chunk_shift = cpu_to_le16(LAYOUT_CHUNK_SHIFT_MIN);
	} else if (type == RPC_LIST_DELETED) {
		msg.list.first_inode = 0;
	} else if (type == RPC_TABLE) {
		msg.read.chunk.inode = cpu_to_le64(4); /* its length */
	} else if (type == RPC_MERGE) {
		msg.merge.nr_facts = cpu_to_le32(1);
	} else if (type == RPC_COPY) {
		msg.copy.mutation = mutation;
		msg.copy.item = cpu_to_le64(1);
		msg.copy.nr_blocks = cpu_to_le32(1);
	} else {
		msg.cut.mutation = mutation;
		msg.punch.end.index = cpu_to_le64(6);
	}
	return len;
}

/* From a copy of just that size, so that ASan sees any look beyond it. */
static enum rpc_status check_head(u32 head_len)
{
	void *head = malloc(head_len);
	enum rpc_status status;

	memcpy(head, &msg, head_len);
	status = rpc_request_check(&req, head, head_len,
				   le32_to_cpu(msg.hdr.len));
	free(head);
	return status;
}

static enum rpc_status check(void)
{
	return check_head(le32_to_cpu(msg.hdr.len));
}

static void a_write_is_decoded(void **state)
{
	make(RPC_WRITE);
	assert_int_equal(check_head(96), RPC_OK);
	assert_true(req.type == RPC_WRITE && req.size == 96);
	assert_true(req.origin == 1 && req.xid == 2 && req.inode == 3);
	assert_true(req.generation == 4 && req.index == 5);
	assert_true(req.chain == 6 && req.chain_version == 7);
	assert_true(req.offset == 4090 && req.len == 100);
	assert_true(req.mutation.epoch == 8 && req.mutation.slot == 9 &&
		    req.mutation.sequence == 10);
	assert_int_equal(check_head(95), RPC_E_INVALID);
}

static void only_the_exact_length_passes(void **state)
{
	for (u32 i = 0; i < ARRAY_SIZE(kinds); i++) {
		u32 right = make(kinds[i].type);

		for (u32 len = sizeof(msg.hdr); len < 300; len++) {
			msg.hdr.len = cpu_to_le32(len);
			assert_int_equal(check(),
					 len == right ? RPC_OK : RPC_E_INVALID);
			assert_int_equal(req.xid, 2);
		}
	}
	assert_int_equal(rpc_request_check(&req, &msg, 56, 56), RPC_E_INVALID);
}

static enum rpc_status check_measure(u32 sent, u32 wanted)
{
	struct rpc_measure measure = { .sent = cpu_to_le32(sent),
				       .wanted = cpu_to_le32(wanted) };
	u32 len = sizeof(measure) + sent;

	rpc_hdr_encode(&measure.hdr, RPC_MEASURE, len, 1, 2);
	return rpc_request_check(&req, &measure, sizeof(measure), len);
}

static void a_measure_has_one_direction_and_a_limit(void **state)
{
	assert_int_equal(check_measure(RPC_IO_MAX, 0), RPC_OK);
	assert_int_equal(check_measure(0, RPC_IO_MAX), RPC_OK);
	assert_int_equal(check_measure(RPC_IO_MAX + 1, 0), RPC_E_INVALID);
	assert_int_equal(check_measure(0, RPC_IO_MAX + 1), RPC_E_INVALID);
	assert_int_equal(check_measure(1, 1), RPC_E_INVALID);
}

static void unknown_types_and_versions_are_named(void **state)
{
	make(RPC_PING);
	msg.hdr.type = cpu_to_le32(RPC_ECHO);
	assert_int_equal(check(), RPC_E_UNKNOWN_TYPE);
	make(RPC_HELLO);
	msg.hello.version = cpu_to_le32(RPC_VERSION + 1);
	msg.hdr.len = cpu_to_le32(200);
	assert_int_equal(check(), RPC_E_VERSION);
}

#define assert_limit(type, field, bits, good, bad)        \
	do {                                              \
		make(type);                               \
		msg.field = cpu_to_le##bits(good);        \
		assert_int_equal(check(), RPC_OK);        \
		msg.field = cpu_to_le##bits(bad);         \
		assert_int_equal(check(), RPC_E_INVALID); \
	} while (0)

static void every_field_has_its_limit(void **state)
{
	const u32 end = RPC_CHUNK_SIZE_MAX;

	assert_limit(RPC_PING, hdr.origin, 64, 1, 0);
	assert_limit(RPC_READ, read.range.len, 32, 1, 0);
	assert_limit(RPC_READ, read.range.len, 32, RPC_IO_MAX, RPC_IO_MAX + 1);
	assert_limit(RPC_READ, read.range.offset, 32, end - 100, end - 99);
	assert_limit(RPC_READ, read.range.offset, 32, 0, ~0U);
	assert_limit(RPC_READ, read.range.flags, 32, 0, 2);
	assert_limit(RPC_READ, read.chunk.index, 64, RPC_CHUNKS_MAX,
		     RPC_CHUNKS_MAX + 1);
	assert_limit(RPC_FLUSH, read.chunk.chain, 32, DEDUP_FORGOTTEN - 1,
		     DEDUP_FORGOTTEN);
	assert_limit(RPC_WRITE, write.mutation.sequence, 64, RPC_SEQUENCE_MAX,
		     RPC_SEQUENCE_MAX + 1);
	assert_limit(RPC_LIST, list.first_chain, 32, LAYOUT_CHAINS_MAX - 1,
		     LAYOUT_CHAINS_MAX);
	assert_limit(RPC_VERIFY, verify.chain, 32, LAYOUT_CHAINS_MAX - 1,
		     LAYOUT_CHAINS_MAX);
	assert_limit(RPC_FENCE, fence.origin, 64, 1, 0);
	assert_limit(RPC_STAMPS, stamps.item, 64, RPC_ITEM_MAX + 1,
		     RPC_ITEM_MAX + 2);
	assert_limit(RPC_COPY, copy.item, 64, RPC_ITEM_MAX, RPC_ITEM_MAX + 1);
	assert_limit(RPC_COPY, copy.item, 64, 1, 0);
	assert_limit(RPC_COPY, copy.nr_blocks, 32, 1, (1U << 29) + 1);
	assert_limit(RPC_MERGE, merge.nr_facts, 32, 1, (1U << 27) + 1);
	assert_limit(RPC_WRITE, write.mutation.slot, 32, RPC_SLOTS - 1,
		     RPC_SLOTS);
	assert_limit(RPC_WRITE, write.mutation.sequence, 64, 1, 0);
	assert_limit(RPC_DELETE, cut.mutation.slot, 32, 0, RPC_SLOTS);
	assert_limit(RPC_TRUNCATE, cut.mutation.slot, 32, 0, RPC_SLOTS);
	assert_limit(RPC_TRUNCATE, cut.offset, 32, end, end + 1);
	assert_limit(RPC_PUNCH, cut.offset, 32, RPC_BLOCK_SIZE, 1);
	assert_limit(RPC_PUNCH, punch.end.offset, 32, RPC_BLOCK_SIZE, 1);
	assert_limit(RPC_PUNCH, punch.end.offset, 32, end, 2 * end);
	assert_limit(RPC_PUNCH, punch.end.index, 64, 5, 4);
	assert_limit(RPC_PUNCH, punch.end.index, 64, RPC_CHUNKS_MAX,
		     RPC_CHUNKS_MAX + 1);
	assert_limit(RPC_ATOMIC, atomic.kind, 16, RPC_ATOMIC_ADD, 0);
	assert_limit(RPC_ATOMIC, atomic.kind, 16, RPC_ATOMIC_CAS,
		     RPC_ATOMIC_CAS + 1);
	assert_limit(RPC_ATOMIC, atomic.word, 16, RPC_WORDS - 1, RPC_WORDS);
	assert_limit(RPC_ATOMIC, atomic.mutation.slot, 32, 0, RPC_SLOTS);
	assert_limit(RPC_SEEK, seek.offset, 32, 65535, 65536);
	assert_limit(RPC_SEEK, seek.chunk_shift, 16, 16, 15);
	assert_limit(RPC_SEEK, seek.chunk_shift, 16, 26, 27);
	assert_limit(RPC_SEEK, seek.nr_stripes, 16, 64, 65);
	assert_limit(RPC_LIST_DELETED, list.first_inode, 64, RPC_TOMBSTONES,
		     64);
	assert_limit(RPC_VERIFY, verify.from.offset, 32, end, end + 1);
	assert_limit(RPC_VERIFY, verify.from.index, 64, RPC_CHUNKS_MAX,
		     RPC_CHUNKS_MAX + 1);
}

static void no_request_names_a_huge_inode(void **state)
{
	static const u32 types[] = { RPC_READ,	   RPC_WRITE,  RPC_FLUSH,
				     RPC_TRUNCATE, RPC_DELETE, RPC_FILE_END,
				     RPC_PUNCH,	   RPC_SEEK,   RPC_LIST,
				     RPC_VERIFY,   RPC_ATOMIC };

	for (u32 i = 0; i < ARRAY_SIZE(types); i++)
		assert_limit(types[i], read.chunk.inode, 64, RPC_INODE_MAX,
			     RPC_INODE_MAX + 1);
}

static void what_passes_is_within_bounds(void **state)
{
	unsigned int seed = 1;
	u32 passed = 0;

	for (u32 i = 0; i < 100000; i++) {
		u32 len = make(kinds[i % ARRAY_SIZE(kinds)].type);

		for (u32 flips = 0; flips < 3; flips++)
			msg.bytes[4 + rand_r(&seed) % (len - 4)] =
				rand_r(&seed);
		if (check())
			continue;
		passed++;
		assert_true(req.size <= len && req.len <= RPC_IO_MAX);
		assert_true((u64)req.offset + req.len <= RPC_CHUNK_SIZE_MAX);
		assert_true(req.chain < LAYOUT_CHAINS_MAX);
		assert_true(req.mutation.slot < RPC_SLOTS);
	}
	assert_in_range(passed, 1000, 99000);
}

static enum dedup_verdict judge(const struct dedup_client *client, u32 epoch,
				u32 slot, u64 sequence)
{
	return dedup_check(client,
			   &(struct dedup_id){ epoch, slot, sequence, 0 });
}

static void a_mutation_is_new_only_once(void **state)
{
	struct dedup_client client = {};

	assert_int_equal(judge(&client, 0, 4, 1), DEDUP_NEW);
	dedup_commit(&client, &(struct dedup_id){ 0, 4, 7, 0 });
	assert_int_equal(judge(&client, 0, 4, 6), DEDUP_STALE_SEQUENCE);
	assert_int_equal(judge(&client, 0, 4, 7), DEDUP_REPEATED);
	assert_int_equal(judge(&client, 1, 4, 7), DEDUP_REPEATED);
	assert_int_equal(judge(&client, 0, 4, 9), DEDUP_NEW);
	assert_int_equal(judge(&client, 0, 5, 7), DEDUP_NEW);
}

static void an_epoch_fences_every_slot_for_good(void **state)
{
	struct dedup_client client = {};

	dedup_commit(&client, &(struct dedup_id){ 3, 0, 5, 0 });
	dedup_commit(&client, &(struct dedup_id){ 1, 0, 2, 0 });
	for (u32 slot = 0; slot < RPC_SLOTS; slot++)
		assert_int_equal(judge(&client, 2, slot, 9), DEDUP_STALE_EPOCH);
	assert_int_equal(judge(&client, 3, 0, 5), DEDUP_REPEATED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_write_is_decoded),
		cmocka_unit_test(only_the_exact_length_passes),
		cmocka_unit_test(a_measure_has_one_direction_and_a_limit),
		cmocka_unit_test(unknown_types_and_versions_are_named),
		cmocka_unit_test(every_field_has_its_limit),
		cmocka_unit_test(no_request_names_a_huge_inode),
		cmocka_unit_test(what_passes_is_within_bounds),
		cmocka_unit_test(a_mutation_is_new_only_once),
		cmocka_unit_test(an_epoch_fences_every_slot_for_good),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
