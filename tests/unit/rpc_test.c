// SPDX-License-Identifier: GPL-2.0
#include "proto/rpc/rpc.h"

#include <stdlib.h>

#include "tests/unit/property.h"

#define ORIGIN 0x1122334455667788

/* Big enough for the fixed part of any request, and of any response. */
struct exchange {
	struct rpc_read req;
	union {
		struct rpc_response rsp;
		struct rpc_read_response read;
		u8 bytes[2048];
	};
};

static struct exchange exchange_of(u32 type, u32 status)
{
	struct exchange x = {};

	rpc_hdr_encode(&x.req.hdr, type, sizeof(x.req), ORIGIN, 9);
	rpc_hdr_encode(&x.rsp.hdr, type | RPC_RESPONSE, 0, ORIGIN, 9);
	x.rsp.status = cpu_to_le32(status);
	x.rsp.loss_epoch = cpu_to_le32(1);
	return x;
}

/* The copy is exactly the inline part, so that ASan sees an overrun. */
static int check(const struct exchange *x, u32 head_len, u32 len)
{
	void *head = malloc(head_len);
	int ret;

	memcpy(head, x->bytes, head_len);
	ret = rpc_response_check(&x->req.hdr, head, head_len, len);
	free(head);
	return ret;
}

static void check_only_size(const struct exchange *x, int size)
{
	for (int len = 24; len < 100; len++) {
		assert_int_equal(check(x, len, len),
				 len == size ? size : -EPROTO);
		if (len < size)
			assert_int_equal(check(x, len, size), -EPROTO);
	}
}

static void each_response_has_exactly_its_size(void **state)
{
	static const u32 sizes[][2] = {
		{ RPC_HELLO, 56 },    { RPC_PING, 32 },
		{ RPC_READ, 40 },     { RPC_WRITE, 32 },
		{ RPC_FLUSH, 32 },    { RPC_TRUNCATE, 32 },
		{ RPC_DELETE, 32 },   { RPC_USAGE, 72 },
		{ RPC_FILE_END, 56 }, { RPC_PUNCH, 32 },
		{ RPC_SEEK, 56 },     { RPC_CHECK, 56 },
		{ RPC_ATOMIC, 40 },   { RPC_ATOMIC | RPC_RELAYED, 32 },
	};

	for (u32 i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct exchange ok = exchange_of(sizes[i][0], RPC_OK);
		struct exchange failed = exchange_of(sizes[i][0], RPC_E_IO);

		check_only_size(&ok, sizes[i][1]);
		check_only_size(&failed, 32);
	}
}

static void a_response_to_something_else_is_refused(void **state)
{
	struct exchange x = exchange_of(RPC_FLUSH, RPC_OK);

	x.rsp.hdr.type = cpu_to_le32(RPC_FLUSH);
	assert_int_equal(check(&x, 32, 32), -EPROTO);
	x.rsp.hdr.type = cpu_to_le32(RPC_WRITE | RPC_RESPONSE);
	assert_int_equal(check(&x, 32, 32), -EPROTO);
	x = exchange_of(RPC_FLUSH, RPC_OK);
	x.rsp.hdr.origin = cpu_to_le64(ORIGIN + 1);
	assert_int_equal(check(&x, 32, 32), -EPROTO);
}

static void a_write_needs_a_loss_epoch(void **state)
{
	struct exchange x = exchange_of(RPC_WRITE, RPC_OK);

	x.rsp.loss_epoch = 0;
	assert_int_equal(check(&x, 32, 32), -EPROTO);
}

static u32 count_pieces(u32 offset, u32 len)
{
	u32 pieces = 0;

	for (; len; pieces++) {
		u32 piece = rpc_piece_len(offset, len);

		assert_in_range(piece, 1, len);
		assert_int_equal(offset / 4096, (offset + piece - 1) / 4096);
		offset += piece;
		len -= piece;
		assert_true(!len || !(offset % 4096));
	}
	assert_true(pieces <= RPC_PIECES_MAX);
	return pieces;
}

static void check_read(u32 offset, u32 asked, u32 got, u32 flags)
{
	struct exchange x = exchange_of(RPC_READ, RPC_OK);
	u32 head = 40 + (flags ? 4 * count_pieces(offset, got) : 0);
	u32 len = head + got;

	x.req.range.offset = cpu_to_le32(offset);
	x.req.range.len = cpu_to_le32(asked);
	x.req.range.flags = cpu_to_le32(flags);
	x.read.len = cpu_to_le32(got);
	x.read.flags = cpu_to_le32(flags);
	if (got > asked) {
		assert_int_equal(check(&x, head, len), -EPROTO);
		return;
	}
	assert_int_equal(check(&x, head, len), head);
	assert_int_equal(check(&x, min_t(u32, len, sizeof(x.bytes)), len),
			 head);
	assert_int_equal(check(&x, head - 1, len), -EPROTO);
	assert_int_equal(check(&x, head, len + 1), -EPROTO);
	if (got)
		assert_int_equal(check(&x, head, len - 1), -EPROTO);

	/* Well formed in itself, but without the CRCs that were asked for. */
	x.req.range.flags = cpu_to_le32(flags ^ RPC_IO_CHECKSUM);
	assert_int_equal(check(&x, head, len), -EPROTO);
}

static void a_read_response_fits_its_request(void **state)
{
	for (int round = 0; round < 10000; round++) {
		u32 offset = random_in(0, 999) * 4096 + random_edgy(0, 4095);
		u32 asked = random_edgy(1, RPC_IO_MAX - 1);

		check_read(offset, asked, random_edgy(0, asked + 1),
			   random_in(0, 1) * RPC_IO_CHECKSUM);
	}
	check_read(1, RPC_IO_MAX, RPC_IO_MAX, RPC_IO_CHECKSUM);
}

static void every_status_has_a_text_and_an_errno(void **state)
{
	assert_int_equal(rpc_status_errno(RPC_OK), 0);
	assert_int_equal(rpc_status_errno(RPC_E_NO_SPACE), -ENOSPC);
	assert_int_equal(rpc_status_errno(RPC_E_DELETED), -ESTALE);
	assert_int_equal(rpc_status_errno(UINT32_MAX), -EIO);
	for (u32 status = 1; status < RPC_NR_STATUSES; status++) {
		assert_true(rpc_status_errno(status) < 0);
		assert_string_not_equal(rpc_status_text(status),
					rpc_status_text(RPC_NR_STATUSES));
	}
	assert_string_equal(rpc_status_text(UINT32_MAX), "unknown status");
}

static void backoff_doubles_to_its_limit_with_jitter(void **state)
{
	u32 limit = RPC_BACKOFF_MIN_MS;

	for (u32 failures = 0; failures < 70; failures++) {
		u32 low = UINT32_MAX, high = 0;

		for (int round = 0; round < 1000; round++) {
			u32 ms = rpc_backoff_ms(failures, random_u64());

			low = min_t(u32, low, ms);
			high = max_t(u32, high, ms);
		}
		assert_in_range(low, limit / 2, limit * 6 / 10);
		assert_in_range(high, limit * 9 / 10, limit);
		limit = min_t(u32, 2 * limit, RPC_BACKOFF_MAX_MS);
	}
	assert_int_equal(rpc_backoff_ms(UINT32_MAX, 0), RPC_BACKOFF_MAX_MS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_response_has_exactly_its_size),
		cmocka_unit_test(a_response_to_something_else_is_refused),
		cmocka_unit_test(a_write_needs_a_loss_epoch),
		property_test(a_read_response_fits_its_request),
		cmocka_unit_test(every_status_has_a_text_and_an_errno),
		property_test(backoff_doubles_to_its_limit_with_jitter),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
