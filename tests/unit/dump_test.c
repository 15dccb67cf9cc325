// SPDX-License-Identifier: GPL-2.0
/* Dumps, loads, and who is kept out meanwhile. */
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/meta_fixture.h"
#include "user/meta/dump.h"
#include "user/meta/format.h"
#include "user/util/crc32c.h"

/* More records than a pipe holds, and than one commit takes. */
#define MANY 600

struct dump {
	char *data;
	size_t len;
};

static struct error err;
static int pipe_fds[2];

static struct dump take_dump(struct meta_fixture *fixture)
{
	struct dump dump;
	FILE *out = open_memstream(&dump.data, &dump.len);
	u64 nr;

	assert_ok(meta_dump(fixture->meta, out, "out", &nr, NULL));
	fclose(out);
	return dump;
}

/* Leaves no store behind. */
static struct dump dump_of_files(struct meta_fixture *fixture, int nr)
{
	struct meta_new spec = { .mode = S_IFREG | 0644 };
	struct meta_inode inode;
	struct dump dump;
	char name[16];

	for (int i = 0; i < nr; i++) {
		snprintf(name, sizeof(name), "%d", i);
		assert_ok(meta_create(fixture->meta, META_ROOT, name, &spec,
				      &inode));
	}
	dump = take_dump(fixture);
	meta_fixture_wipe(fixture);
	return dump;
}

static int load(struct meta_fixture *fixture, void *data, size_t len)
{
	FILE *in = fmemopen(data, len, "r");
	u64 nr;
	int ret = meta_load(&fixture->config, in, "in", &nr, &err);

	fclose(in);
	return ret;
}

static int try_open(struct meta_fixture *fixture, enum meta_access access)
{
	meta_fixture_close(fixture);
	return meta_open_as(&fixture->config, access, &fixture->meta, &err);
}

/* Frees @dump. */
static void assert_loads(struct meta_fixture *fixture, struct dump dump)
{
	struct dump again;

	assert_ok(load(fixture, dump.data, dump.len));
	meta_fixture_reopen(fixture);
	assert_int_equal(meta_is_unsettled(fixture->meta), 1);
	again = take_dump(fixture);
	assert_int_equal(again.len, dump.len);
	assert_memory_equal(again.data, dump.data, dump.len);
	free(again.data);
	free(dump.data);
}

static void load_gives_back_every_record(void **state)
{
	assert_loads(*state, dump_of_files(*state, MANY));
}

static void load_never_overwrites(void **state)
{
	struct meta_fixture *fixture = *state;
	struct dump dump = dump_of_files(fixture, 1);
	struct meta_inode inode;

	assert_ok(meta_format(&fixture->config, NULL));
	assert_int_equal(load(fixture, dump.data, dump.len), -EEXIST);
	meta_fixture_reopen(fixture);
	assert_int_equal(meta_lookup(fixture->meta, META_ROOT, "0", &inode),
			 -ENOENT);
	free(dump.data);
}

static void any_flip_or_cut_is_refused(void **state)
{
	struct meta_fixture *fixture = *state;
	struct dump dump = dump_of_files(fixture, 1);

	for (size_t i = 0; i < dump.len; i += random_in(1, 15)) {
		dump.data[i] ^= 1 << i % 8;
		assert_int_equal(load(fixture, dump.data, dump.len), -EBADMSG);
		dump.data[i] ^= 1 << i % 8;
		assert_int_equal(load(fixture, dump.data, i), -EBADMSG);
	}
	assert_int_equal(load(fixture, dump.data, dump.len - 1), -EBADMSG);
	assert_contains(err.text, "cut short");
	/* The stream has put a NUL behind it. */
	assert_int_equal(load(fixture, dump.data, dump.len + 1), -EBADMSG);
	assert_int_equal(try_open(fixture, META_SHARED), -ENOENT);
	assert_loads(fixture, dump);
}

static void unfit_dumps_make_no_store(void **state)
{
	struct meta_fixture *fixture = *state;
	struct dump dump = dump_of_files(fixture, 1);
	struct dump_header *header = (void *)dump.data;

	fixture->config.nr_servers++;
	assert_int_equal(load(fixture, dump.data, dump.len), -EINVAL);
	assert_contains(err.text, "number of servers");
	header->version = cpu_to_le32(DUMP_VERSION + 1);
	*(__le32 *)(header + 1) = cpu_to_le32(crc32c(header, sizeof(*header)));
	assert_int_equal(load(fixture, dump.data, dump.len), -EPROTONOSUPPORT);
	assert_contains(err.text, "upgrade");
	assert_int_equal(access(fixture->config.meta, F_OK), -1);
	free(dump.data);
}

static bool load_from_pipe(struct meta_fixture *fixture)
{
	u64 nr;

	close(pipe_fds[1]);
	return !meta_load(&fixture->config, fdopen(pipe_fds[0], "r"), "pipe",
			  &nr, NULL);
}

static void kill_child(pid_t child)
{
	assert_ok(kill(child, SIGKILL));
	assert_int_equal(waitpid(child, NULL, 0), child);
	close(pipe_fds[0]);
	close(pipe_fds[1]);
}

static void killed_load_is_replaced(void **state)
{
	struct meta_fixture *fixture = *state;
	struct dump large = dump_of_files(fixture, MANY), small;
	pid_t child;

	assert_ok(meta_format(&fixture->config, NULL));
	meta_fixture_reopen(fixture);
	small = dump_of_files(fixture, 1);
	assert_ok(pipe(pipe_fds));
	child = in_child(load_from_pipe, fixture);
	assert_int_equal(write(pipe_fds[1], large.data, large.len - 1),
			 large.len - 1);
	assert_int_equal(try_open(fixture, META_SHARED), -EBUSY);
	assert_int_equal(load(fixture, small.data, small.len), -EBUSY);
	kill_child(child);
	assert_soon(try_open(fixture, META_SHARED) == -EINPROGRESS);
	assert_contains(err.text, "run riofs load again");
	assert_int_equal(meta_format(&fixture->config, NULL), -EINPROGRESS);
	assert_loads(fixture, small);
	free(large.data);
}

static enum meta_access childs_access;

static bool stay_open(struct meta_fixture *fixture)
{
	char result = try_open(fixture, childs_access);

	return write(pipe_fds[1], &result, 1) == 1 && pause();
}

static pid_t open_in_child(struct meta_fixture *fixture,
			   enum meta_access access)
{
	char result;
	pid_t child;

	meta_fixture_close(fixture);
	childs_access = access;
	assert_ok(pipe(pipe_fds));
	child = in_child(stay_open, fixture);
	assert_int_equal(read(pipe_fds[0], &result, 1), 1);
	assert_ok(result);
	return child;
}

static void repairs_and_mounts_exclude_each_other(void **state)
{
	struct meta_fixture *fixture = *state;
	pid_t child = open_in_child(fixture, META_SHARED);

	assert_int_equal(try_open(fixture, META_SOLE), -EBUSY);
	assert_contains(err.text, "unmount");
	assert_ok(try_open(fixture, META_READER));
	assert_true(meta_is_mounted(fixture->meta));
	kill_child(child);
	assert_soon(!meta_is_mounted(fixture->meta));

	child = open_in_child(fixture, META_SOLE);
	assert_int_equal(try_open(fixture, META_SHARED), -EBUSY);
	assert_int_equal(try_open(fixture, META_SOLE), -EBUSY);
	kill_child(child);
	assert_soon(!try_open(fixture, META_SHARED));
	assert_ok(try_open(fixture, META_SOLE));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		meta_test(load_gives_back_every_record),
		meta_test(load_never_overwrites),
		meta_test(any_flip_or_cut_is_refused),
		meta_test(unfit_dumps_make_no_store),
		meta_test(killed_load_is_replaced),
		meta_test(repairs_and_mounts_exclude_each_other),
	};

	return run_on_engines(tests, ARRAY_SIZE(tests));
}
