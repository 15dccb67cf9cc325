// SPDX-License-Identifier: GPL-2.0
#include "user/mount/fast.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/kio/args.h"
#include "user/client/client.h"
#include "user/client/ways.h"
#include "user/mount/fast_keys.h"
#include "user/mount/fuse_abi.h"
#include "user/mount/passthrough.h"
#include "user/util/kio_address.h"
#include "user/util/log.h"

#define COUNTERS_MAX 128

struct fast {
	struct datapath path;
	int kio;
	int fuse;
	struct fast_keys *keys;
};

static struct fast *to_fast(struct datapath *path)
{
	return container_of(path, struct fast, path);
}

static int call(int fd, unsigned long request, void *arg)
{
	int ret;

	do {
		ret = ioctl(fd, request, arg);
	} while (ret < 0 && errno == EINTR);
	return ret < 0 ? -errno : ret;
}

static int kio_call(struct datapath *path, unsigned long request, void *arg)
{
	return call(to_fast(path)->kio, request, arg);
}

static struct kio_refresh describe(const struct meta_inode *inode,
				   enum data_refresh how)
{
	static const u32 flags[] = {
		[DATA_DROP_PAGES] = KIO_REFRESH_INVALIDATE,
		[DATA_NOWAIT] = KIO_REFRESH_NOWAIT,
	};

	return (struct kio_refresh){
		.inode = inode->ino,
		.generation = inode->generation,
		.size = inode->size,
		.flags = flags[how],
		.punches = inode->punches,
	};
}

/* Returns a descriptor of the backing file. */
static int open_file(struct datapath *path, const struct meta_inode *inode,
		     enum data_refresh how)
{
	struct kio_open request = {
		.file = describe(inode, how),
		.chunk_shift = inode->layout.chunk_shift,
		.nr_stripes = inode->layout.nr_stripes,
	};

	memcpy(request.chains, inode->layout.chains,
	       request.nr_stripes * sizeof(*request.chains));
	return kio_call(path, KIO_IOC_OPEN, &request);
}

/* Returns the backing id. libfuse's wrapper would hide the errno. */
static int open_backing(struct datapath *path, const struct meta_inode *inode)
{
	struct fuse_backing_map map = {
		.fd = open_file(path, inode, DATA_DROP_PAGES),
	};
	int id;

	if (map.fd < 0)
		return map.fd;
	id = call(to_fast(path)->fuse, FUSE_DEV_IOC_BACKING_OPEN, &map);
	close(map.fd);
	return id;
}

static int fast_attach(struct datapath *path, struct node *node,
		       const struct meta_inode *inode)
{
	int id = open_backing(path, inode);

	if (id < 0) {
		log_error_ratelimited(
			"inode %llu: the open fails for want of a backing file: %s; see dmesg, or mount with -o fastpath=off",
			inode->ino, strerror(-id));
		return id == -ENOMEM ? id : -EIO;
	}
	node->backing_id = id;
	return 0;
}

static void fast_detach(struct datapath *path, struct node *node)
{
	u32 id = node->backing_id;

	call(to_fast(path)->fuse, FUSE_DEV_IOC_BACKING_CLOSE, &id);
	node->backing_id = 0;
}

static int fast_refresh(struct datapath *path, struct node *node,
			const struct meta_inode *inode, enum data_refresh how)
{
	struct kio_refresh request = describe(inode, how);

	return kio_call(path, KIO_IOC_REFRESH, &request);
}

static int fast_cut(struct datapath *path, struct node *node, u64 size)
{
	struct kio_cut request = { .inode = node->ino, .size = size };

	return kio_call(path, KIO_IOC_CUT, &request);
}

static int fast_punch(struct datapath *path, struct node *node,
		      const struct meta_inode *inode)
{
	struct kio_punch request = {
		.inode = node->ino,
		.generation = inode->generation,
		.start = inode->hole_start,
		.end = inode->hole_end,
	};

	return kio_call(path, KIO_IOC_PUNCH, &request);
}

/* Through the page cache, where a mapping may be storing to the same page. */
static int fast_zero(struct datapath *path, struct node *node,
		     const struct meta_inode *inode, u64 pos, u32 len)
{
	static const u8 zeros[META_BLOCK];
	int fd = open_file(path, inode, DATA_KEEP_PAGES);
	ssize_t done;

	if (fd < 0)
		return fd;
	done = lseek(fd, pos, SEEK_SET) < 0 ? -1 : write(fd, zeros, len);
	if (done < 0)
		done = -errno;
	close(fd);
	return done < 0 ? done : done == len ? 0 : -EIO;
}

static int fast_sync(struct datapath *path, struct node *node,
		     enum data_sync how)
{
	struct kio_stat request = {
		.inode = node->ino,
		.flags = how == DATA_STABLE ? KIO_STAT_FLUSH :
					      KIO_STAT_WRITEBACK,
	};

	return kio_call(path, KIO_IOC_STAT, &request) ?: request.error;
}

static int fast_state(struct datapath *path, struct node *node,
		      struct data_state *state)
{
	struct kio_stat request = { .inode = node->ino };
	int ret = kio_call(path, KIO_IOC_STAT, &request);

	*state = (struct data_state){
		.generation = request.generation,
		.size = request.size,
		.written_end = request.written_end,
		.writes = request.writes,
		.written_blocks = request.written_blocks,
		.dirty_blocks = request.dirty_blocks,
		.mtime_ns = request.mtime_ns,
		.mapped = request.mapped,
	};
	return ret;
}

static void convert_store(const struct chain_store *from, struct kio_store *to)
{
	static const u8 unknown[RPC_UUID_SIZE];
	const struct addr *addr = &from->addr;

	if (from->role == STORE_FREE)
		return;
	memcpy(to->uuid, from->uuid, sizeof(to->uuid));
	/* Another store may answer at the address of one that is gone. */
	if (from->role == STORE_GONE || !addr->sa.sa_family ||
	    !memcmp(from->uuid, unknown, sizeof(unknown)))
		return;
	address_encode(addr, &to->address);
}

/* Returns how many. A store that routing alone reaches needs none. */
static u32 list_paths(const struct addr *addr, u32 store, struct kio_path *to)
{
	struct rio_target target;

	static_assert(RIO_PATHS_MAX <= KIO_PATHS_MAX);
	ways_find(addr, &target);
	if (target.nr_routes == 1 && !target.routes[0].local.sa.sa_family)
		return 0;
	for (u32 i = 0; i < target.nr_routes; i++) {
		to[i].store = store;
		address_encode(&target.routes[i].local, &to[i].local);
		address_encode(&target.routes[i].remote, &to[i].remote);
	}
	return target.nr_routes;
}

static void convert_chain(const struct chain *from, struct kio_chain *to)
{
	to->version = from->version;
	to->nr_members = chain_nr_serving(from);
	for (u32 i = 0; i < to->nr_members; i++)
		to->members[i] = from->members[i].store;
}

static int fast_set_table(struct datapath *path,
			  const struct chain_table *table)
{
	struct kio_store *stores = calloc(table->nr_stores, sizeof(*stores));
	struct kio_chain *chains = calloc(table->nr_chains, sizeof(*chains));
	struct kio_path *paths = calloc(table->nr_stores * KIO_PATHS_MAX,
					sizeof(*paths));
	struct kio_table request = {
		.nr_stores = table->nr_stores,
		.nr_chains = table->nr_chains,
		.stores = (uintptr_t)stores,
		.chains = (uintptr_t)chains,
		.paths = (uintptr_t)paths,
	};
	int ret = -ENOMEM;

	if (stores && chains && paths) {
		for (u32 i = 0; i < table->nr_stores; i++) {
			convert_store(&table->stores[i], &stores[i]);
			if (stores[i].address.family)
				request.nr_paths +=
					list_paths(&table->stores[i].addr, i,
						   paths + request.nr_paths);
		}
		for (u32 i = 0; i < table->nr_chains; i++)
			convert_chain(&table->chains[i], &chains[i]);
		ret = kio_call(path, KIO_IOC_SET_TABLE, &request);
	}
	free(paths);
	free(chains);
	free(stores);
	return ret;
}

static int fast_counters(struct datapath *path, counter_fn *each, void *arg)
{
	struct kio_counter counters[COUNTERS_MAX] = {};
	struct kio_counters request = {
		.nr = COUNTERS_MAX,
		.counters = (uintptr_t)counters,
	};
	int ret = kio_call(path, KIO_IOC_COUNTERS, &request);

	for (u32 i = 0; !ret && i < min_t(u32, request.nr, COUNTERS_MAX); i++) {
		counters[i].name[sizeof(counters[i].name) - 1] = '\0';
		each(arg, counters[i].name, counters[i].value);
	}
	return ret;
}

/* The first call only counts, and more servers may come into use meanwhile. */
static int fast_sample(struct datapath *path, struct samples *samples)
{
	typeof(samples->list) *list = &samples->list;

	for (;;) {
		struct kio_samples request = {
			.nr = list->room,
			.samples = (uintptr_t)list->at,
		};
		int ret = kio_call(path, KIO_IOC_SAMPLE, &request);

		if (ret == -ENOTTY)
			log_warn_ratelimited(
				"the loaded kio.ko is too old for riofs top and metrics; reload the modules");
		if (ret)
			return ret;
		if (request.nr <= list->room) {
			list->nr = request.nr;
			return 0;
		}
		list->at = vector_grow(list->at, &list->room, request.nr,
				       sizeof(*list->at));
		if (request.nr > list->room)
			return -ENOMEM;
	}
}

int fast_reset_meters(struct datapath *path)
{
	return kio_call(path, KIO_IOC_SAMPLE_RESET, NULL);
}

static void fast_destroy(struct datapath *path)
{
	fast_keys_stop(to_fast(path)->keys);
	close(to_fast(path)->kio);
	free(to_fast(path));
}

static const struct datapath_ops fast_ops = {
	.attach = fast_attach,
	.detach = fast_detach,
	.refresh = fast_refresh,
	.cut = fast_cut,
	.punch = fast_punch,
	.zero = fast_zero,
	.sync = fast_sync,
	.state = fast_state,
	.destroy = fast_destroy,
	.set_table = fast_set_table,
	.counters = fast_counters,
	.sample = fast_sample,
};

void fast_load_module(void)
{
	static char *const argv[] = { "modprobe", "-q", "kio", NULL };
	pid_t pid;

	if (posix_spawnp(&pid, argv[0], NULL, NULL, argv, environ) &&
	    posix_spawn(&pid, "/sbin/modprobe", NULL, NULL, argv, environ))
		return;
	while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
		;
}

static bool is_absent(int code)
{
	return code == ENOENT || code == ENODEV || code == ENXIO;
}

static int explain_absence(struct error *err)
{
	int ret = passthrough_check_release(err);

	if (ret)
		return ret;
	return error_set(
		err, -ENODEV,
		"%s is missing, since the module kio.ko is not loaded; as root, run \"make install\" and \"modprobe kio\", or insmod rio.ko and kio.ko",
		KIO_DEVICE);
}

static int open_device(struct error *err)
{
	int fd = open(KIO_DEVICE, O_RDWR | O_CLOEXEC);

	if (fd < 0 && is_absent(errno) && !geteuid()) {
		fast_load_module();
		fd = open(KIO_DEVICE, O_RDWR | O_CLOEXEC);
	}
	if (fd >= 0)
		return fd;
	if (is_absent(errno))
		return explain_absence(err);
	if (errno == EACCES || errno == EPERM)
		return error_set(err, -EPERM,
				 "%s needs CAP_SYS_ADMIN; mount as root",
				 KIO_DEVICE);
	return error_sys(err, -errno, "%s", KIO_DEVICE);
}

static int attach_device(int fd, const struct meta_cluster *cluster,
			 const struct mount_options *options, u64 origin,
			 struct error *err)
{
	struct rio_terms terms = config_terms(options);
	struct kio_attach request = {
		.version = KIO_API_VERSION,
		.flags = (options->checksum ? KIO_ATTACH_CHECKSUM : 0) |
			 (options->hedge ? KIO_ATTACH_HEDGE : 0) |
			 (options->local == CONFIG_LOCAL_AUTO ?
				  KIO_ATTACH_LOCAL :
				  0) |
			 (options->local_append ? KIO_ATTACH_LOCAL_APPEND : 0),
		.rpc_timeout_ms = options->rpc_timeout_ms,
		.peer_timeout_ms = options->peer_timeout_ms,
		.timeout_ms = options->timeout_ms,
		.connections = options->connections,
		.idle_timeout_ms = options->idle_timeout_ms,
		.origin = fast_origin(origin),
	};
	int ret;

	kio_attach_set_terms(&request, &terms);
	kio_attach_set_fabric(&request, &options->fabric.packets);
	memcpy(request.cluster, cluster->uuid, sizeof(request.cluster));
	memcpy(request.meta, cluster->meta_uuid, sizeof(request.meta));
	ret = call(fd, KIO_IOC_ATTACH, &request);
	if (ret == -EPROTONOSUPPORT || ret == -ENOTTY)
		return error_set(
			err, ret,
			"the loaded kio.ko is from another release of riofs; install the matching modules and reload them");
	return ret ? error_sys(err, ret, "%s: attaching", KIO_DEVICE) : 0;
}

int fast_inherit(int fd, struct datapath **path, struct error *err)
{
	struct fast *fast = malloc(sizeof(*fast));
	struct fast_keys *keys;
	int ret;

	ret = fast ? fast_keys_start(fd, &keys, err) :
		     error_sys(err, -ENOMEM, "%s", KIO_DEVICE);
	if (ret) {
		free(fast);
		close(fd);
		return ret;
	}
	*fast = (struct fast){ { &fast_ops, true }, fd, -1, keys };
	*path = &fast->path;
	return 0;
}

int fast_create(const struct meta_cluster *cluster,
		const struct mount_options *options, u64 origin,
		struct datapath **path, struct error *err)
{
	int fd = passthrough_check(err) ?: open_device(err), ret;

	if (fd < 0)
		return fd;
	ret = attach_device(fd, cluster, options, origin, err);
	if (!ret)
		return fast_inherit(fd, path, err);
	close(fd);
	return ret;
}

void fast_resend_upcalls(struct datapath *path)
{
	kio_call(path, KIO_IOC_UPCALL_RESEND, NULL);
}

void fast_bind(struct datapath *path, int fuse_fd)
{
	to_fast(path)->fuse = fuse_fd;
}

int fast_device(struct datapath *path)
{
	return to_fast(path)->kio;
}
