/* SPDX-License-Identifier: GPL-2.0 */
/* What a loop's connections on one RDMA device share, and what a host needs. */
#ifndef USER_RIO_DEVICE_H
#define USER_RIO_DEVICE_H

#include <rdma/rdma_cma.h>

#include "user/rio/loop.h"
#include "user/rio/sharing.h"

struct rio_device {
	struct list_head link;
	struct rio_loop *loop;
	struct ibv_context *verbs;
	struct rio_watch async_watch;
	u32 users;
	bool iwarp;
	bool sends_invalidations;
	u32 invalidated_flags; /* of a receive whose SEND has invalidated a key */
	struct rio_sharing sharing;
	int comp_vector; /* each loop of a team has the next */
	int numa_node; /* negative if unknown */
	u32 max_inline; /* lowered until the device takes it */
	u8 max_reads_out;
	u8 max_reads_in;
	struct ibv_cq *spacer; /* only on siw */
	/*
	 * Only with memory windows. Its registrations allow no remote access,
	 * and a window serves the one queue pair that bound it.
	 */
	struct ibv_pd *shared_pd;
	u32 nr_slabs;
	struct ibv_mr *slab_mrs[];
};

#define RIO_NO_DEVICE \
	"this host has no RDMA device; load the adapter's driver and install ibverbs-providers, or add Soft-RoCE with \"rdma link add rxe0 type rxe netdev INTERFACE\""

/* Is there an RDMA device, if one is needed, and may this process lock enough memory? */
int rio_host_check(const struct rio_config *config, struct error *err);
/* As rio_host_has_device(), but it leaves the environment alone. */
bool rio_host_lists_device(void);

/* For how many loops this process may lock memory; 0 if not for one. */
u32 rio_memlock_nr_loops(const struct rio_config *config);

/* Explains a failure to get a verbs resource, and returns @code. */
int rio_resource_error(const struct rio_config *config, int code,
		       const char *what, struct error *err);

/*
 * These two return NULL, with errno set, on failure. @on_event handles the
 * device's asynchronous events. Local links share one that has no @verbs.
 */
struct rio_device *rio_device_get(struct rio_loop *loop,
				  struct ibv_context *verbs,
				  void (*on_event)(struct rio_watch *watch));
struct ibv_mr *rio_device_slab_mr(struct rio_device *device,
				  const struct rio_slab *slab);

void rio_device_put(struct rio_device *device);

/*
 * Keeps @id's device, if it has one by now, open until rio_id_destroy(), which
 * lets go of one that is being removed. *@held is theirs, and false at first.
 */
void rio_id_hold(struct rdma_cm_id *id, bool *held);
void rio_id_destroy(struct rdma_cm_id *id, bool *held);

#endif
