/* SPDX-License-Identifier: GPL-2.0 */
/* A store in a temporary directory, and a client that waits for each answer. */
#ifndef TESTS_UNIT_STORE_FIXTURE_H
#define TESTS_UNIT_STORE_FIXTURE_H

#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "user/csd/store_parts.h"

#define KIB 1024U
#define MIB (1024U * KIB)

#define assert_ok(status) assert_int_equal(status, RPC_OK)

#define store_test(test) \
	cmocka_unit_test_setup_teardown(test, fixture_setup, fixture_teardown)

struct fixture {
	char dir[256];
	struct store_config config;
	struct store *store;
	struct store_queue *queue;
	struct error err;
	/* What the next request is made of. Mutations count the sequence up. */
	struct rpc_request next;
};

struct test_op {
	struct store_op op;
	bool done;
	__le32 crcs[RPC_PIECES_MAX];
	u8 data[];
};

extern struct fixture fx;

int fixture_setup(void **state);
int fixture_teardown(void **state);

int fx_try_open(void);
void fx_open(void);
void fx_stop(void);
void fx_kill(void);

/* The next open is under another boot id. */
void fx_reboot(void);

void fx_checksum(const u8 *data, u32 offset, u32 len, __le32 *crcs);

/* The caller frees it. A write's bytes come from @data. */
struct test_op *fx_op(u32 type, u32 offset, u32 len, const void *data);
void fx_submit(struct test_op *t);
enum rpc_status fx_wait(struct test_op *t);

/* Submits, waits and frees. */
enum rpc_status fx_run(struct test_op *t);

/* Copies a finished read's range to @out, and checks its CRCs on the way. */
enum rpc_status fx_read_result(struct test_op *t, u8 *out);

enum rpc_status fx_read(u32 offset, u32 len, u8 *out);
enum rpc_status fx_fill(u32 offset, u32 len, u8 byte);
enum rpc_status fx_call(u32 type, u32 offset);

/* As fx_call(), and copies the finished operation to @op. */
enum rpc_status fx_ask(u32 type, u32 offset, struct store_op *op);

/* Both must succeed, and return what the word held. The second keeps that. */
u64 fx_atomic(u16 kind, u16 word, u64 operand, u64 bound);
u64 fx_word(u16 word);

bool fx_holds(u32 offset, u32 len, u8 byte);

/* Files in the store's directory. The text lasts until the next call. */
const char *fx_path(const char *name);
const char *fx_journal_path(void);
u64 fx_file_size(const char *path);
u64 fx_disk_bytes(const char *path);
void fx_flip(const char *path, u64 offset);

#endif
