// SPDX-License-Identifier: GPL-2.0
/*
 * Both ends of the ioctls: kio.ko's checks of their arguments, and what the
 * daemon and "riofs stats" make of their answers, which a mock device gives.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>

#include "proto/kio/args.h"
#include "tests/fuzz/fuzz.h"
#include "user/mount/counters.h"
#include "user/mount/fast.h"
#include "user/client/ways.h"
#include "user/mount/fast_keys.h"
#include "user/mount/passthrough.h"

#define SEED_CHAINS 2

static const struct {
	unsigned int cmd;
	union kio_args seed;
} ioctls[] = {
	{ KIO_IOC_ATTACH,
	  { .attach = { .version = KIO_API_VERSION,
			.rpc_timeout_ms = KIO_TIMEOUT_MIN_MS,
			.timeout_ms = KIO_TIMEOUT_MAX_MS,
			.origin = 1 } } },
	{ KIO_IOC_ATTACH,
	  { .attach = { .version = KIO_API_VERSION,
			.rpc_timeout_ms = KIO_TIMEOUT_MAX_MS,
			.timeout_ms = KIO_TIMEOUT_MIN_MS,
			.wire_version = RIO_VERSION_MAX,
			.wire_slots = RIO_SLOTS_MAX,
			.wire_depth = RIO_DEPTH_MAX,
			.wire_features = RIO_FEATURES_ALL,
			.wire_frame = RIO_FRAME_SIZE_MAX,
			.wire_medium_max = RIO_MEDIUM_MAX,
			.connections = KIO_CONNECTIONS_MAX,
			.idle_timeout_ms = KIO_TIMEOUT_MIN_MS,
			.origin = 1 } } },
	{ KIO_IOC_SET_KEYS,
	  { .keys = { .nr_keys = 1, .keys = { { .id = 1 } } } } },
	{ KIO_IOC_SET_TABLE,
	  { .table = { .nr_stores = LAYOUT_STORES_MAX,
		       .nr_chains = LAYOUT_CHAINS_MAX } } },
	{ KIO_IOC_OPEN,
	  { .open = { .file = { .inode = 1, .size = LAYOUT_FILE_SIZE_MAX },
		      .chunk_shift = LAYOUT_CHUNK_SHIFT_DEFAULT,
		      .nr_stripes = 2,
		      .chains = { 1 } } } },
	{ KIO_IOC_REFRESH, { .refresh = { .inode = 1 } } },
	{ KIO_IOC_CUT, { .cut = { .size = LAYOUT_FILE_SIZE_MAX } } },
	{ KIO_IOC_STAT, {} },
	{ KIO_IOC_UPCALL_NEXT, {} },
	{ KIO_IOC_UPCALL_DONE, { .upcall = { .error = -EIO } } },
	{ KIO_IOC_COUNTERS, {} },
	{ KIO_IOC_SAMPLE, {} },
	{ KIO_IOC_PUNCH, { .punch = { .end = LAYOUT_FILE_SIZE_MAX } } },
	{ KIO_IOC_UPCALL_RESEND, {} },
	{ KIO_IOC_SAMPLE_RESET, {} },
	{ _IO(KIO_IOC_MAGIC, 0), {} },
};

static void check_timeout(u32 ms)
{
	require(ms >= KIO_TIMEOUT_MIN_MS && ms <= KIO_TIMEOUT_MAX_MS);
}

static void check_wire(const struct kio_attach *attach)
{
	bool v2 = attach->wire_version == 2;

	require(attach->connections <= KIO_CONNECTIONS_MAX);
	require(attach->wire_version <= 2);
	require(attach->wire_features <= (v2 ? RIO_FEATURES_ALL : 0));
	require(attach->wire_medium_max <= (v2 ? RIO_MEDIUM_MAX : 0));
	if (!attach->wire_version) {
		require(!attach->wire_depth && !attach->wire_slots &&
			!attach->wire_frame);
		return;
	}
	require(attach->wire_depth >= 2 && attach->wire_depth <= 128);
	require(attach->wire_frame >= 8192 && !(attach->wire_frame % 4096));
	require(attach->wire_frame <= (v2 ? 65536 : 8192));
	require(v2 ? attach->wire_slots - 1U < 64 :
		     attach->wire_slots == attach->wire_depth);
}

static void check_attach(const struct kio_attach *attach)
{
	check_wire(attach);
	require(attach->version == KIO_API_VERSION);
	require(attach->flags <= KIO_ATTACH_ALL);
	check_timeout(attach->rpc_timeout_ms);
	check_timeout(attach->timeout_ms);
	check_timeout(attach->peer_timeout_ms ?: KIO_TIMEOUT_MIN_MS);
	check_timeout(attach->idle_timeout_ms ?: KIO_TIMEOUT_MIN_MS);
	require(attach->origin && attach->ack_exponent < 32);
	require(attach->tries <= 8 && attach->rnr_tries <= 8);
}

static void check_keys(const struct kio_keys *keys)
{
	require(keys->nr_keys <= KIO_KEYS_MAX && !keys->reserved);
	for (u32 i = 0; i < KIO_KEYS_MAX; i++)
		require(!!keys->keys[i].id == (i < keys->nr_keys));
}

static void check_refresh(const struct kio_refresh *file)
{
	require(file->inode && file->size <= LAYOUT_FILE_SIZE_MAX);
	require(file->flags <= (KIO_REFRESH_INVALIDATE | KIO_REFRESH_NOWAIT));
	require(file->punches <= file->generation);
}

/* Any range of the file maps into one of its chunks, on a known chain. */
static void check_layout(const struct kio_open *open, u32 nr_chains)
{
	u64 pos = open->file.size, len = open->file.generation ?: 1;
	struct layout_extent extent;
	struct layout layout;

	memset(&layout, 0xff, sizeof(layout));
	if (kio_open_layout(open, nr_chains, &layout))
		return;
	for (u32 i = 0; i < LAYOUT_STRIPES_MAX; i++)
		require(layout.chains[i] ==
			(i < open->nr_stripes ? open->chains[i] : 0));

	layout_map(&layout, pos, len, &extent);
	require(extent.chain < nr_chains && extent.len && extent.len <= len);
	require((extent.index << layout.chunk_shift) + extent.offset == pos);
	require(extent.index <= LAYOUT_FILE_SIZE_MAX >> LAYOUT_CHUNK_SHIFT_MIN);
	require(extent.offset + extent.len <= 1U << LAYOUT_CHUNK_SHIFT_MAX);
	require(layout_stripes_used(&layout, pos) <= layout.nr_stripes);
}

static void check_args(unsigned int cmd, const union kio_args *args,
		       u32 nr_chains)
{
	switch (cmd) {
	case KIO_IOC_ATTACH:
		check_attach(&args->attach);
		break;
	case KIO_IOC_SET_KEYS:
		check_keys(&args->keys);
		break;
	case KIO_IOC_SET_TABLE:
		require(args->table.nr_stores - 1 < LAYOUT_STORES_MAX);
		require(args->table.nr_chains - 1 < LAYOUT_CHAINS_MAX);
		break;
	case KIO_IOC_OPEN:
		check_refresh(&args->open.file);
		check_layout(&args->open, nr_chains);
		break;
	case KIO_IOC_REFRESH:
		check_refresh(&args->refresh);
		break;
	case KIO_IOC_CUT:
		require(args->cut.size <= LAYOUT_FILE_SIZE_MAX);
		break;
	case KIO_IOC_PUNCH:
		require(args->punch.start < args->punch.end);
		require(args->punch.end <= LAYOUT_FILE_SIZE_MAX);
		break;
	case KIO_IOC_STAT:
		require(args->stat.flags <=
			(KIO_STAT_WRITEBACK | KIO_STAT_FLUSH));
		break;
	case KIO_IOC_UPCALL_DONE:
		require(-(u32)args->upcall.error < KIO_ERESTARTSYS);
		break;
	case KIO_IOC_COUNTERS:
		require(!args->counters.reserved);
		break;
	case KIO_IOC_SAMPLE:
		require(!args->samples.reserved);
		break;
	default:
		require(cmd == KIO_IOC_UPCALL_NEXT ||
			cmd == KIO_IOC_UPCALL_RESEND ||
			cmd == KIO_IOC_SAMPLE_RESET);
	}
}

static void fuzz_args(struct input *in)
{
	unsigned int cmd = ioctls[take_u8(in) % ARRAY_SIZE(ioctls)].cmd;
	u32 nr_chains = take_u16(in);
	union kio_args args = {};
	int ret;

	take(in, &args, _IOC_SIZE(cmd));
	ret = kio_args_check(cmd, &args);
	require(ret <= 0);
	if (!ret)
		check_args(cmd, &args, nr_chains);
}

static void seed_args(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(ioctls); i++) {
		unsigned int cmd = ioctls[i].cmd;

		require(!_IOC_SIZE(cmd) ||
			!kio_args_check(cmd, &ioctls[i].seed));
		seed_begin();
		seed_u8(i);
		seed_u16(SEED_CHAINS);
		seed_put(&ioctls[i].seed, _IOC_SIZE(cmd));
	}
}

static void fuzz_table(struct input *in)
{
	static const u8 no_uuid[KIO_UUID_SIZE];
	u32 nr_stores = take_u8(in), nr_chains = take_u8(in);
	struct kio_store *stores = take_copy(in, nr_stores * sizeof(*stores));
	struct kio_chain *chains = take_copy(in, nr_chains * sizeof(*chains));
	u32 nr_paths = take_u8(in);
	struct kio_path *paths = take_copy(in, nr_paths * sizeof(*paths));
	int ret = kio_table_check(stores, nr_stores, chains, nr_chains) ?:
			  kio_paths_check(paths, nr_paths, nr_stores);

	for (u32 i = 0, run = 0; !ret && i < nr_paths; i++) {
		run = i && paths[i].store == paths[i - 1].store ? run + 1 : 1;
		require(paths[i].store < nr_stores && run <= KIO_PATHS_MAX);
		require(!i || paths[i].store >= paths[i - 1].store);
		require(paths[i].remote.family && paths[i].remote.port);
	}
	for (u32 i = 0; !ret && i < nr_stores; i++) {
		if (!stores[i].address.family)
			continue;
		require(memcmp(stores[i].uuid, no_uuid, sizeof(no_uuid)));
		require(stores[i].address.family == AF_INET ||
			stores[i].address.family == AF_INET6);
		require(stores[i].address.port);
	}
	for (u32 i = 0; !ret && i < nr_chains; i++) {
		require(chains[i].nr_members - 1 < KIO_MEMBERS_MAX);
		for (u32 j = 0; j < chains[i].nr_members; j++)
			require(chains[i].members[j] < nr_stores);
	}
	free(paths);
	free(chains);
	free(stores);
}

static void seed_table(void)
{
	static const struct kio_store stores[] = {
		{ .uuid = { 1 }, .address = { .family = AF_INET, .port = 1 } },
		{ .uuid = { 2 }, .address = { .family = AF_INET6, .port = 1 } },
		{},
	};
	static const struct kio_chain chains[SEED_CHAINS] = {
		{ .nr_members = 1 },
		{ .nr_members = 2, .members = { 1, 0 } },
	};

	seed_begin();
	seed_u8(ARRAY_SIZE(stores));
	seed_u8(ARRAY_SIZE(chains));
	seed_put(stores, sizeof(stores));
	seed_put(chains, sizeof(chains));
	seed_u8(KIO_PATHS_MAX + 1);
	for (u32 i = 0; i <= KIO_PATHS_MAX; i++)
		seed_put(&(struct kio_path){ .store = i / KIO_PATHS_MAX,
					     .remote = stores[0].address },
			 sizeof(struct kio_path));
}

/* The mock: an errno, and then the bytes of the answer. */
static struct input *answer;

int __wrap_open(const char *path, int flags, mode_t mode)
{
	if (!strcmp(path, KIO_DEVICE))
		path = "/dev/null";
	return openat(AT_FDCWD, path, flags, mode);
}

int __wrap_ioctl(int fd, unsigned long cmd, void *arg)
{
	struct kio_counters *request = arg;
	u32 nr;

	if (cmd == KIO_IOC_ATTACH)
		return 0;
	errno = take_u8(answer);
	if (errno)
		return -1;
	if (cmd != KIO_IOC_COUNTERS) {
		take(answer, arg, _IOC_SIZE(cmd));
		return 0;
	}
	nr = take_u32(answer);
	take(answer, (void *)(size_t)request->counters,
	     min_t(u32, nr, request->nr) * sizeof(struct kio_counter));
	request->nr = nr;
	return 0;
}

/* A full table is slow, so only one value of the byte asks for it. */
void client_counters(struct client *client, bool terms, counter_fn *each,
		     void *arg)
{
	u32 nr = take_u8(answer) == MOUNT_COUNTERS_MAX ? MOUNT_COUNTERS_MAX : 1;
	char name[8];

	for (u32 i = 1; i <= nr; i++) {
		snprintf(name, sizeof(name), "c%u", i);
		each(arg, name, i);
	}
}

int fast_keys_start(int kio, struct fast_keys **keys, struct error *err)
{
	*keys = NULL;
	return 0;
}

void fast_keys_stop(struct fast_keys *keys)
{
}

int passthrough_check(struct error *err)
{
	return 0;
}

int passthrough_check_release(struct error *err)
{
	return 0;
}

void ways_find(const struct addr *server, struct rio_target *target)
{
	target->nr_routes = 1;
}

size_t node_count(struct node_table *table)
{
	return 0;
}

int meta_list_intents(struct meta *meta, enum meta_intent intent, u64 after,
		      u64 inos[META_INTENT_BATCH])
{
	return 0;
}

pid_t mount_waiting_keeper(const char *path)
{
	return 0;
}

static void check_names(const struct mount_counters *counters)
{
	require(counters->nr && counters->nr <= MOUNT_COUNTERS_MAX);
	for (u32 i = 0; i < counters->nr; i++)
		require(memchr(counters->counter[i].name, 0,
			       sizeof(counters->counter[i].name)));
}

static void fuzz_daemon(struct input *in)
{
	static struct mount_counters counters;
	static struct fs fs;

	if (!fs.path)
		require(!fast_create(&(struct meta_cluster){},
				     &(struct mount_options){}, 2, &fs.path,
				     NULL));
	answer = in;
	require(counters_gather(&fs, &counters) <= 0);
	check_names(&counters);
}

static void seed_daemon(void)
{
	static const struct kio_counter counters[] = { { "c1", 1 },
						       { "reconnects", 2 } };

	seed_begin();
	seed_u8(1);
	seed_u8(0);
	seed_u32(ARRAY_SIZE(counters));
	seed_put(counters, sizeof(counters));
}

/* Any FUSE file system can answer, and the names go to a terminal. */
static void fuzz_stats(struct input *in)
{
	static struct mount_counters counters;
	struct error err = {};

	answer = in;
	if (explained(mount_counters_fetch(scratch_dir(), &counters, &err),
		      &err))
		return;
	check_names(&counters);
	for (u32 i = 0; i < counters.nr; i++)
		for (const char *c = counters.counter[i].name; *c; c++)
			require(*c > ' ' && *c <= '~');
}

static void seed_stats(void)
{
	static const struct mount_counters counters = {
		.nr = 2,
		.counter = { { "fastpath", 1 }, { "reconnects", 2 } },
	};

	seed_begin();
	seed_u8(0);
	seed_put(&counters, offsetof(struct mount_counters, counter[2]));
}

const struct fuzz_part fuzz_parts[] = {
	{ "args", fuzz_args, seed_args },
	{ "table", fuzz_table, seed_table },
	{ "daemon", fuzz_daemon, seed_daemon },
	{ "stats", fuzz_stats, seed_stats },
	{},
};
