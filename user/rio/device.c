// SPDX-License-Identifier: GPL-2.0
#include "user/rio/device.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "user/rio/member.h"
#include "user/rio/numa.h"
#include "user/rio/unplug.h"

/* Enough for an ack, a small request, or the headers of a large message. */
#define RIO_INLINE_WANTED 128

/* rxe passes the kernel's flag on, which is another bit than the library's. */
#define RIO_RXE_VENDOR 0xffffff
#define RIO_RXE_WC_WITH_INV (1U << 2)

#define RIO_SIW_VENDOR 0x626d74
/* At 32 bytes each, these reach beyond SIW_INVAL_UOBJ_KEY. */
#define RIO_SIW_SPACER_ENTRIES 32768

/* Beside the pools: the frames and queues of some thirty connections. */
#define RIO_FRAMES_MEMLOCK_MIB 64U

static u64 rio_memlock_needed_kib(const struct rio_config *config)
{
	return (2ULL * config->pool_mib + RIO_FRAMES_MEMLOCK_MIB) << 10;
}

static bool rio_may_lock_any_amount(void)
{
	struct __user_cap_header_struct header = {
		.version = _LINUX_CAPABILITY_VERSION_3,
	};
	struct __user_cap_data_struct caps[_LINUX_CAPABILITY_U32S_3];

	return !syscall(SYS_capget, &header, caps) &&
	       (caps[0].effective & CAP_TO_MASK(CAP_IPC_LOCK));
}

static int rio_memlock_error(u64 limit_kib, u64 needed_kib, struct error *err)
{
	return error_set(
		err, -ENOMEM,
		"the memlock limit is %llu KiB, and RDMA needs %llu KiB; raise it with \"ulimit -l %llu\", in /etc/security/limits.conf, or with LimitMEMLOCK= in a systemd unit",
		limit_kib, needed_kib, needed_kib);
}

static int rio_memlock_check(const struct rio_config *config, struct error *err)
{
	u64 needed_kib = rio_memlock_needed_kib(config);
	struct rlimit limit;

	if (rio_may_lock_any_amount() || getrlimit(RLIMIT_MEMLOCK, &limit))
		return 0;
	if (!config->embedded)
		limit.rlim_cur = limit.rlim_max;
	if (limit.rlim_cur >> 10 < needed_kib)
		return rio_memlock_error(limit.rlim_cur >> 10, needed_kib, err);
	if (!config->embedded && setrlimit(RLIMIT_MEMLOCK, &limit))
		return error_sys(err, -errno, "cannot raise the memlock limit");
	return 0;
}

u32 rio_memlock_nr_loops(const struct rio_config *config)
{
	struct rlimit limit;
	u64 mib;

	if (rio_may_lock_any_amount() || getrlimit(RLIMIT_MEMLOCK, &limit))
		return UINT32_MAX;
	mib = max_t(u64, limit.rlim_max >> 20, RIO_FRAMES_MEMLOCK_MIB);
	return min_t(u64, UINT32_MAX,
		     (mib - RIO_FRAMES_MEMLOCK_MIB) / (2 * config->pool_mib));
}

bool rio_host_lists_device(void)
{
	int nr_devices = 0;
	struct ibv_device **devices = ibv_get_device_list(&nr_devices);

	if (devices)
		ibv_free_device_list(devices);
	return nr_devices;
}

bool rio_host_has_device(void)
{
	/*
	 * Or libibverbs frees nothing that belonged to a removed adapter. It
	 * reads this once, at its first call.
	 */
	setenv("RDMAV_ALLOW_DISASSOC_DESTROY", "1", false);
	return rio_host_lists_device();
}

int rio_host_check(const struct rio_config *config, struct error *err)
{
	if (config->embedded ? rio_host_lists_device() : rio_host_has_device())
		return rio_memlock_check(config, err);
	if (!config->local)
		return error_set(err, -ENODEV, RIO_NO_DEVICE);
	/* For a device that comes later. */
	rio_memlock_check(config, NULL);
	return 0;
}

/* The limit passed rio_host_check(), but many connections can outgrow it. */
int rio_resource_error(const struct rio_config *config, int code,
		       const char *what, struct error *err)
{
	struct rlimit limit;

	if (code != -ENOMEM || getrlimit(RLIMIT_MEMLOCK, &limit) ||
	    limit.rlim_cur == RLIM_INFINITY || rio_may_lock_any_amount())
		return error_sys(err, code, "cannot %s", what);
	rio_memlock_error(limit.rlim_cur >> 10,
			  (limit.rlim_cur >> 10) +
				  rio_memlock_needed_kib(config),
			  err);
	return error_prefix(err, code, "cannot %s", what);
}

/*
 * A kernel driver may announce windows that its library lacks, as bnxt_re does.
 * On iWARP the sink of a READ needs remote access, which the pool never has.
 */
static bool rio_device_open_pd(struct rio_device *device, u32 capabilities)
{
	struct ibv_mw *trial;

	if (device->loop->config.no_windows || device->iwarp ||
	    !(capabilities &
	      (IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B)))
		return true;
	device->shared_pd = ibv_alloc_pd(device->verbs);
	if (!device->shared_pd)
		return false;
	trial = ibv_alloc_mw(device->shared_pd, IBV_MW_TYPE_2);
	if (trial) {
		ibv_dealloc_mw(trial);
	} else {
		ibv_dealloc_pd(device->shared_pd);
		device->shared_pd = NULL;
	}
	return true;
}

/*
 * siw's library takes one offset in the device file for an error, and so fails
 * for good once a queue would begin there. An unused queue covers that offset.
 */
static bool rio_device_add_spacer(struct rio_device *device, u32 vendor)
{
	if (vendor != RIO_SIW_VENDOR)
		return true;
	device->spacer = ibv_create_cq(device->verbs, RIO_SIW_SPACER_ENTRIES,
				       NULL, NULL, 0);
	return device->spacer;
}

static void rio_device_attract(struct rio_device *device, struct rio_pool *pool)
{
	rio_numa_prefer(pool->slabs[0].base,
			(size_t)pool->nr_slabs * RIO_SLAB_SIZE,
			device->numa_node);
}

/* The pools serve all of a loop's devices, and lie near the first. */
static void rio_device_place(struct rio_device *device)
{
	struct ibv_context *verbs = device->verbs;
	struct rio_loop *loop = device->loop;

	if (loop->member && verbs->num_comp_vectors > 0)
		device->comp_vector = loop->member->number %
				      verbs->num_comp_vectors;
	device->numa_node = rio_numa_node(verbs->device->ibdev_path);
	if (!loop->pools_placed) {
		loop->pools_placed = true;
		rio_device_attract(device, &loop->sinks);
		rio_device_attract(device, &loop->sources);
	}
}

static bool rio_device_open(struct rio_device *device)
{
	struct ibv_context *verbs = device->verbs;
	struct ibv_device_attr attr;

	errno = ibv_query_device(verbs, &attr);
	if (errno)
		return false;
	rio_device_place(device);
	device->iwarp = verbs->device->transport_type == IBV_TRANSPORT_IWARP;
	device->invalidated_flags = IBV_WC_WITH_INV;
	if (attr.vendor_id == RIO_RXE_VENDOR)
		device->invalidated_flags |= RIO_RXE_WC_WITH_INV;
	device->max_inline = RIO_INLINE_WANTED;
	device->max_reads_out = min_t(int, attr.max_qp_init_rd_atom,
				      RIO_DEPTH_MAX);
	device->max_reads_in = min_t(int, attr.max_qp_rd_atom, RIO_DEPTH_MAX);
	if (fcntl(verbs->async_fd, F_SETFL, O_NONBLOCK) ||
	    rio_watch_add(device->loop, &device->async_watch) ||
	    !rio_device_add_spacer(device, attr.vendor_id) ||
	    !rio_device_open_pd(device, attr.device_cap_flags))
		return false;
	/*
	 * The flag is the kernel driver's. A library without windows may lack the
	 * opcode too, and bnxt_re's then posts garbage. iWARP always has it.
	 */
	device->sends_invalidations = attr.device_cap_flags &
					      IBV_DEVICE_MEM_MGT_EXTENSIONS &&
				      (device->shared_pd || device->iwarp);
	return true;
}

static struct rio_device *
rio_device_create(struct rio_loop *loop, struct ibv_context *verbs,
		  void (*on_event)(struct rio_watch *watch))
{
	u32 nr_slabs = loop->sinks.nr_slabs + loop->sources.nr_slabs;
	struct rio_device *device;
	int error;

	device = calloc(1, sizeof(*device) + nr_slabs * sizeof(void *));
	if (!device || (verbs && !rio_unplug_hold(verbs))) {
		free(device);
		return NULL;
	}
	device->loop = loop;
	device->verbs = verbs;
	device->users = 1;
	device->nr_slabs = nr_slabs;
	rio_sharing_init(&device->sharing, loop);
	list_add(&device->link, &loop->devices);
	if (!verbs) {
		device->numa_node = -1;
		return device;
	}
	device->async_watch = (struct rio_watch){ verbs->async_fd, on_event };
	if (rio_device_open(device))
		return device;

	error = errno;
	rio_device_put(device);
	errno = error;
	return NULL;
}

struct rio_device *rio_device_get(struct rio_loop *loop,
				  struct ibv_context *verbs,
				  void (*on_event)(struct rio_watch *watch))
{
	struct rio_device *device;

	list_for_each_entry(device, &loop->devices, link) {
		if (device->verbs == verbs) {
			device->users++;
			return device;
		}
	}
	return rio_device_create(loop, verbs, on_event);
}

/* Only its connections' ids keep @verbs open, so it must not outlive them. */
void rio_device_put(struct rio_device *device)
{
	if (--device->users)
		return;
	for (u32 i = 0; i < device->nr_slabs; i++)
		if (device->slab_mrs[i])
			ibv_dereg_mr(device->slab_mrs[i]);
	if (device->shared_pd)
		ibv_dealloc_pd(device->shared_pd);
	if (device->spacer)
		ibv_destroy_cq(device->spacer);
	rio_sharing_destroy(&device->sharing);
	if (device->verbs) {
		rio_watch_del(device->loop, &device->async_watch);
		rio_unplug_put(device->verbs);
	}
	list_del_init(&device->link);
	free(device);
}

void rio_id_hold(struct rdma_cm_id *id, bool *held)
{
	if (!*held && id->verbs)
		*held = rio_unplug_hold(id->verbs);
}

void rio_id_destroy(struct rdma_cm_id *id, bool *held)
{
	struct ibv_context *verbs = id->verbs;

	rio_id_hold(id, held);
	rdma_destroy_id(id);
	if (*held)
		rio_unplug_put(verbs);
	*held = false;
}

struct ibv_mr *rio_device_slab_mr(struct rio_device *device,
				  const struct rio_slab *slab)
{
	struct ibv_mr **mr = &device->slab_mrs[slab->id];

	if (!*mr)
		*mr = ibv_reg_mr(device->shared_pd, slab->base, RIO_SLAB_SIZE,
				 IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
	return *mr;
}
