// SPDX-License-Identifier: GPL-2.0
#include "tests/unit/store_fixture.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/util/crc32c.h"

#define TEST_DEADLINE_S 120

struct fixture fx;

int fixture_setup(void **state)
{
	fx = (struct fixture){
		.config = STORE_CONFIG_DEFAULT,
		.next = { .origin = 1, .inode = 7, .flags = RPC_IO_CHECKSUM },
	};
	snprintf(fx.dir, sizeof(fx.dir), "%s/riofs-store-XXXXXX",
		 getenv("TMPDIR") ?: "/tmp");
	alarm(TEST_DEADLINE_S);
	return mkdtemp(fx.dir) ? fx_try_open() : -1;
}

static int remove_entry(const char *path, const struct stat *st, int type,
			struct FTW *ftw)
{
	return remove(path);
}

int fixture_teardown(void **state)
{
	if (fx.store)
		fx_kill();
	return nftw(fx.dir, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

int fx_try_open(void)
{
	int ret = store_open(fx.dir, &fx.config, &fx.store, &fx.err);

	return ret ?: store_add_queue(fx.store, &fx.queue, &fx.err);
}

void fx_open(void)
{
	if (fx_try_open())
		fail_msg("%s", fx.err.text);
}

/* The kernel ends a dead process's I/O before its lock is gone. */
void fx_kill(void)
{
	struct io_uring *uring = &fx.queue->ring.uring;
	u32 pending = fx.queue->ring.pending - io_uring_sq_ready(uring);
	struct io_uring_cqe *cqe;

	while (pending) {
		if (io_uring_wait_cqe(uring, &cqe))
			continue;
		io_uring_cqe_seen(uring, cqe);
		pending--;
	}
	store_close(fx.store);
	fx.store = NULL;
}

void fx_stop(void)
{
	assert_int_equal(store_stop(fx.store, &fx.err), 0);
	fx_kill();
}

void fx_reboot(void)
{
	fx.config.boot_id[0]++;
}

static void note_done(struct store_op *op)
{
	struct test_op *t = container_of(op, struct test_op, op);

	assert_false(t->done);
	t->done = true;
}

void fx_checksum(const u8 *data, u32 offset, u32 len, __le32 *crcs)
{
	for (u32 done = 0, piece; done < len; done += piece) {
		piece = rpc_piece_len(offset + done, len - done);
		*crcs++ = cpu_to_le32(crc32c(data + done, piece));
	}
}

struct test_op *fx_op(u32 type, u32 offset, u32 len, const void *data)
{
	struct rpc_request req;
	struct test_op *t;
	size_t size;

	if (rpc_is_ordered(type) || type == RPC_DELETE || type == RPC_COPY)
		fx.next.mutation.sequence++;
	req = fx.next;
	req.type = type;
	req.offset = offset;
	req.len = len;
	if (type == RPC_DELETE)
		req.index = 0;
	size = type == RPC_READ ? store_read_room(&req) : len;
	if (type == RPC_VERIFY || type == RPC_CHECK)
		size = STORE_SCRATCH_SIZE + DISK_BLOCK;
	if (type == RPC_COPY || type == RPC_MERGE || type == STORE_OFFER ||
	    type == STORE_MEND)
		size = STORE_COPY_SIZE_MAX;
	size += offsetof(struct test_op, data);

	t = malloc(max_t(size_t, size, sizeof(*t)));
	assert_non_null(t);
	memset(t, 0xdb, size);
	t->op.req = req;
	t->op.data = t->data;
	if (type == RPC_VERIFY || type == RPC_CHECK)
		t->op.data += -(uintptr_t)t->data % DISK_BLOCK;
	t->op.crcs = t->crcs;
	t->op.done = note_done;
	t->op.relay = NULL;
	if (type == RPC_WRITE) {
		memcpy(t->data, data, len);
		fx_checksum(data, offset, len, t->crcs);
	}
	return t;
}

void fx_submit(struct test_op *t)
{
	t->done = false;
	store_submit(fx.queue, &t->op);
	assert_false(t->done);
}

enum rpc_status fx_wait(struct test_op *t)
{
	while (!t->done) {
		if (store_poll(fx.queue))
			continue;
		assert_int_not_equal(fx.queue->ring.pending, 0);
		store_wait(fx.queue);
	}
	return t->op.status;
}

enum rpc_status fx_run(struct test_op *t)
{
	enum rpc_status status;

	fx_submit(t);
	status = fx_wait(t);
	free(t);
	return status;
}

enum rpc_status fx_read_result(struct test_op *t, u8 *out)
{
	const struct rpc_request *req = &t->op.req;
	const u8 *data = t->data + req->offset % DISK_BLOCK;
	__le32 crcs[RPC_PIECES_MAX];
	u32 len = t->op.len;

	if (t->op.status)
		return t->op.status;
	assert_in_range(len, 0, req->len);
	fx_checksum(data, req->offset, len, crcs);
	if (memcmp(crcs, t->crcs, rpc_crcs_size(req->offset, len, req->flags)))
		return RPC_E_CHECKSUM;
	memcpy(out, data, len);
	memset(out + len, 0, req->len - len);
	return RPC_OK;
}

enum rpc_status fx_read(u32 offset, u32 len, u8 *out)
{
	struct test_op *t = fx_op(RPC_READ, offset, len, NULL);
	enum rpc_status status;

	fx_submit(t);
	fx_wait(t);
	status = fx_read_result(t, out);
	free(t);
	return status;
}

enum rpc_status fx_fill(u32 offset, u32 len, u8 byte)
{
	static u8 data[RPC_IO_MAX];

	memset(data, byte, len);
	return fx_run(fx_op(RPC_WRITE, offset, len, data));
}

enum rpc_status fx_call(u32 type, u32 offset)
{
	return fx_run(fx_op(type, offset, 0, NULL));
}

enum rpc_status fx_ask(u32 type, u32 offset, struct store_op *op)
{
	struct test_op *t = fx_op(type, offset, 0, NULL);

	fx_submit(t);
	fx_wait(t);
	*op = t->op;
	free(t);
	return op->status;
}

u64 fx_atomic(u16 kind, u16 word, u64 operand, u64 bound)
{
	static struct store_op op;

	fx.next.atomic = (struct word_op){ kind, word, operand, bound };
	assert_ok(fx_ask(RPC_ATOMIC, 0, &op));
	return le64_to_cpu(op.result.atomic.old);
}

u64 fx_word(u16 word)
{
	return fx_atomic(RPC_ATOMIC_ADD, word, 0, 0);
}

bool fx_holds(u32 offset, u32 len, u8 byte)
{
	static u8 data[RPC_IO_MAX];

	return !fx_read(offset, len, data) && data[0] == byte &&
	       !memcmp(data, data + 1, len - 1);
}

const char *fx_path(const char *name)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", fx.dir, name);
	return path;
}

const char *fx_journal_path(void)
{
	const char *path;
	glob_t found;

	assert_int_equal(glob(fx_path(DISK_JOURNAL_PREFIX "*"), 0, NULL,
			      &found),
			 0);
	path = fx_path(basename(found.gl_pathv[found.gl_pathc - 1]));
	globfree(&found);
	return path;
}

u64 fx_file_size(const char *path)
{
	struct stat st;

	assert_int_equal(stat(path, &st), 0);
	return st.st_size;
}

u64 fx_disk_bytes(const char *path)
{
	struct stat st;

	assert_int_equal(stat(path, &st), 0);
	return st.st_blocks * 512;
}

void fx_flip(const char *path, u64 offset)
{
	int fd = open(path, O_RDWR);
	u8 byte;

	assert_int_equal(pread(fd, &byte, 1, offset), 1);
	byte ^= 0x10;
	assert_int_equal(pwrite(fd, &byte, 1, offset), 1);
	close(fd);
}
