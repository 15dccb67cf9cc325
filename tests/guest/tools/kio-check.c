// SPDX-License-Identifier: GPL-2.0
/* Gives /dev/kio each wrong argument, and checks the error. Needs no server. */
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>
#include <uapi/kio.h>

#include "proto/layout/layout.h"
#include "tests/guest/tools/check.h"

#define INODE 7
#define NOBODY 65534

/* @cmd with @good, but for one field, fails with @error. */
#define REFUSED(cmd, good, field, value, error)        \
	do {                                           \
		typeof(good) __bad = (good);           \
		__bad.field = (value);                 \
		CHECK_EQ(call(cmd, &__bad), -(error)); \
	} while (0)

static struct kio_attach attach = {
	.version = KIO_API_VERSION,
	.rpc_timeout_ms = 1000,
	.timeout_ms = 1000,
	.origin = 1,
};

static const struct kio_store good_store = {
	.uuid = { 1 },
	.address = { .family = AF_INET, .port = 7470, .ip = { 127, 0, 0, 1 } },
};

static const struct kio_chain good_chain = { .version = 1, .nr_members = 1 };

static struct kio_open file = {
	.file = { .inode = INODE, .generation = 5, .size = 100 },
	.chunk_shift = LAYOUT_CHUNK_SHIFT_DEFAULT,
	.nr_stripes = 1,
};

static int dev;

static int call(unsigned long cmd, const void *arg)
{
	int ret = ioctl(dev, cmd, arg);

	return ret < 0 ? -errno : ret;
}

static void check_attach(void)
{
	CHECK_EQ(call(KIO_IOC_OPEN, &file), -ENOTCONN);
	CHECK_EQ(call(_IO(KIO_IOC_MAGIC, 0x40), &attach), -ENOTTY);
	CHECK_EQ(call(KIO_IOC_ATTACH, NULL), -EFAULT);
	REFUSED(KIO_IOC_ATTACH, attach, version, KIO_API_VERSION + 1,
		EPROTONOSUPPORT);
	REFUSED(KIO_IOC_ATTACH, attach, flags, KIO_ATTACH_ALL + 1, EINVAL);
	REFUSED(KIO_IOC_ATTACH, attach, ack_exponent, 32, EINVAL);
	REFUSED(KIO_IOC_ATTACH, attach, tries, 9, EINVAL);
	REFUSED(KIO_IOC_ATTACH, attach, rnr_tries, 9, EINVAL);
	REFUSED(KIO_IOC_ATTACH, attach, origin, 0, EINVAL);
	REFUSED(KIO_IOC_ATTACH, attach, idle_timeout_ms, 99, EINVAL);
	REFUSED(KIO_IOC_ATTACH, attach, timeout_ms, 0, EINVAL);
	REFUSED(KIO_IOC_ATTACH, attach, rpc_timeout_ms, ~0U, EINVAL);
	REFUSED(KIO_IOC_ATTACH, attach, peer_timeout_ms, 99, EINVAL);
	REFUSED(KIO_IOC_ATTACH, attach, peer_timeout_ms, ~0U, EINVAL);
	CHECK_EQ(call(KIO_IOC_ATTACH, &attach), 0);
	CHECK_EQ(call(KIO_IOC_ATTACH, &attach), -EBUSY);
}

static void check_keys(void)
{
	struct kio_keys keys = { .nr_keys = 1, .keys = { { 1, { 2 } } } };

	REFUSED(KIO_IOC_SET_KEYS, keys, nr_keys, KIO_KEYS_MAX + 1, EINVAL);
	REFUSED(KIO_IOC_SET_KEYS, keys, nr_keys, 0, EINVAL);
	REFUSED(KIO_IOC_SET_KEYS, keys, keys[0].id, 0, EINVAL);
	REFUSED(KIO_IOC_SET_KEYS, keys, reserved, 1, EINVAL);
	CHECK_EQ(call(KIO_IOC_SET_KEYS, &keys), 0);
	CHECK_EQ(call(KIO_IOC_SET_KEYS, &(struct kio_keys){}), 0);
}

static void check_table(void)
{
	struct kio_chain chains[2] = { good_chain, good_chain };
	struct kio_store store = good_store;
	struct kio_table table = {
		.nr_stores = 1,
		.nr_chains = 2,
		.stores = (size_t)&store,
		.chains = (size_t)chains,
	};

	CHECK_EQ(call(KIO_IOC_OPEN, &file), -EINVAL);
	REFUSED(KIO_IOC_SET_TABLE, table, nr_stores, 0, EINVAL);
	REFUSED(KIO_IOC_SET_TABLE, table, nr_stores, ~0U, E2BIG);
	REFUSED(KIO_IOC_SET_TABLE, table, nr_chains, ~0U, E2BIG);
	REFUSED(KIO_IOC_SET_TABLE, table, stores, 8, EFAULT);
	REFUSED(KIO_IOC_SET_TABLE, table, chains, 8, EFAULT);

	store.address.family = AF_UNIX;
	CHECK_EQ(call(KIO_IOC_SET_TABLE, &table), -EAFNOSUPPORT);
	store = good_store;
	store.uuid[0] = 0;
	CHECK_EQ(call(KIO_IOC_SET_TABLE, &table), -EINVAL);
	store = good_store;
	chains[1].members[0] = 1;
	CHECK_EQ(call(KIO_IOC_SET_TABLE, &table), -EINVAL);
	chains[1] = good_chain;
	chains[1].nr_members = 2;
	CHECK_EQ(call(KIO_IOC_SET_TABLE, &table), -EINVAL);
	chains[1].nr_members = KIO_MEMBERS_MAX + 1;
	CHECK_EQ(call(KIO_IOC_SET_TABLE, &table), -EINVAL);
	chains[1] = good_chain;

	store = (struct kio_store){};
	CHECK_EQ(call(KIO_IOC_SET_TABLE, &table), 0);
	store = good_store;

	CHECK_EQ(call(KIO_IOC_SET_TABLE, &table), 0);
	REFUSED(KIO_IOC_SET_TABLE, table, nr_chains, 1, EINVAL);
}

static u64 size_after_refresh(u64 generation, u64 size, u32 punches)
{
	struct kio_refresh refresh = { INODE, generation, size, 0, punches };
	struct kio_stat stat = { .inode = INODE };

	CHECK_EQ(call(KIO_IOC_REFRESH, &refresh), 0);
	CHECK_EQ(call(KIO_IOC_STAT, &stat), 0);
	return stat.size;
}

static void check_files(void)
{
	struct kio_stat stat = { .inode = INODE };
	struct kio_punch punch = { .inode = INODE, .end = 4096 };
	struct kio_cut cut = { .inode = INODE };

	REFUSED(KIO_IOC_OPEN, file, file.inode, 0, EINVAL);
	REFUSED(KIO_IOC_OPEN, file, file.flags, 4, EINVAL);
	REFUSED(KIO_IOC_OPEN, file, file.size, ~0ULL, EFBIG);
	REFUSED(KIO_IOC_OPEN, file, chunk_shift, 64, EINVAL);
	REFUSED(KIO_IOC_OPEN, file, nr_stripes, 0, EINVAL);
	REFUSED(KIO_IOC_OPEN, file, nr_stripes, ~0U, EINVAL);
	REFUSED(KIO_IOC_OPEN, file, chains[0], 2, EINVAL);
	CHECK(call(KIO_IOC_OPEN, &file) >= 0);
	REFUSED(KIO_IOC_OPEN, file, chains[0], 1, EINVAL);

	REFUSED(KIO_IOC_REFRESH, file.file, inode, INODE + 1, ENOENT);
	REFUSED(KIO_IOC_REFRESH, file.file, punches, 6, EINVAL);
	REFUSED(KIO_IOC_CUT, cut, inode, INODE + 1, ENOENT);
	REFUSED(KIO_IOC_CUT, cut, size, ~0ULL, EFBIG);
	REFUSED(KIO_IOC_PUNCH, punch, inode, INODE + 1, ENOENT);
	REFUSED(KIO_IOC_PUNCH, punch, start, 4096, EINVAL);
	REFUSED(KIO_IOC_PUNCH, punch, end, ~0ULL, EFBIG);
	REFUSED(KIO_IOC_STAT, stat, inode, INODE + 1, ENOENT);
	REFUSED(KIO_IOC_STAT, stat, flags, 4, EINVAL);

	CHECK_EQ(size_after_refresh(5, 50, 0), 100);
	CHECK_EQ(size_after_refresh(5, 200, 0), 200);
	CHECK_EQ(size_after_refresh(4, 300, 0), 200);
	CHECK_EQ(size_after_refresh(6, 10, 0), 10);
	CHECK_EQ(size_after_refresh(8, 5, 2), 10);
	CHECK_EQ(size_after_refresh(10, 5, 1), 5);
}

static void check_upcalls_and_counters(void)
{
	struct kio_counter room[2] = { [1].value = 42 };
	struct kio_counters counters = { .nr = 1, .counters = (size_t)room };
	struct pollfd readable = { .fd = dev, .events = POLLIN };
	struct kio_upcall upcall = {};

	CHECK_EQ(poll(&readable, 1, 0), 0);
	CHECK_EQ(call(KIO_IOC_UPCALL_NEXT, &upcall), -EAGAIN);
	REFUSED(KIO_IOC_UPCALL_DONE, upcall, id, 1, ENOENT);
	REFUSED(KIO_IOC_UPCALL_DONE, upcall, error, 1, EINVAL);
	REFUSED(KIO_IOC_UPCALL_DONE, upcall, error, -529, EINVAL);

	REFUSED(KIO_IOC_COUNTERS, counters, reserved, 1, EINVAL);
	REFUSED(KIO_IOC_COUNTERS, counters, counters, 8, EFAULT);
	CHECK_EQ(call(KIO_IOC_COUNTERS, &counters), 0);
	CHECK(counters.nr > 1);
	CHECK(!strcmp(room[0].name, "fastpath_read_bytes"));
	CHECK_EQ(room[1].value, 42);
}

/* Each table is as large as can be, and names only new stores. */
static void check_many_stores(void)
{
	static struct kio_store stores[LAYOUT_STORES_MAX];
	static struct kio_chain chains[LAYOUT_CHAINS_MAX];
	struct kio_table table = {
		.nr_stores = LAYOUT_STORES_MAX,
		.nr_chains = LAYOUT_CHAINS_MAX,
		.stores = (size_t)stores,
		.chains = (size_t)chains,
	};
	u32 seen = 2; /* by check_table() */

	for (u32 i = 0; i < LAYOUT_CHAINS_MAX; i++) {
		chains[i] = good_chain;
		chains[i].nr_members = KIO_MEMBERS_MAX;
		for (u32 j = 0; j < KIO_MEMBERS_MAX; j++)
			chains[i].members[j] = (i + j) % LAYOUT_STORES_MAX;
	}
	while (seen <= KIO_STORES_SEEN_MAX) {
		for (u32 i = 0; i < LAYOUT_STORES_MAX; i++, seen++) {
			stores[i] = good_store;
			memcpy(stores[i].uuid + 1, &seen, sizeof(seen));
		}
		CHECK_EQ(call(KIO_IOC_SET_TABLE, &table),
			 seen <= KIO_STORES_SEEN_MAX ? 0 : -E2BIG);
	}
}

/* Neither a descriptor that is already open nor the device's mode is enough. */
static void check_privilege(void)
{
	CHECK_EQ(setuid(NOBODY), 0);
	CHECK_EQ(call(KIO_IOC_OPEN, &file), -EPERM);
	CHECK_EQ(open(KIO_DEVICE, O_RDWR), -1);
	CHECK_EQ(errno, EPERM);
}

int main(void)
{
	dev = open(KIO_DEVICE, O_RDWR);
	CHECK(dev >= 0);
	check_attach();
	check_keys();
	check_table();
	check_files();
	check_upcalls_and_counters();
	check_many_stores();
	check_privilege();
	return 0;
}
