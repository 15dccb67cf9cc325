// SPDX-License-Identifier: GPL-2.0
#include <linux/slab.h>
#include <linux/wait_bit.h>

#include "kio/rpc/errand.h"

#define KIO_ERRANDS_MAX 64

struct kio_repair {
	struct kio_errand errand;
	struct rpc_response response;
};

static void kio_errands_put(struct kio_cluster *cluster)
{
	if (atomic_dec_and_test(&cluster->nr_errands))
		wake_up_var(&cluster->nr_errands);
}

struct kio_errand *kio_errand_create(const struct kio_io *io, size_t size)
{
	struct kio_cluster *cluster = io->object->cluster;
	struct kio_errand *errand;

	if (!atomic_add_unless(&cluster->nr_errands, 1, KIO_ERRANDS_MAX))
		return NULL;
	errand = kzalloc(size, GFP_NOWAIT);
	if (!errand) {
		kio_errands_put(cluster);
		return NULL;
	}
	errand->cluster = cluster;
	errand->request = io->request.read;
	errand->call.request = &errand->request.hdr;
	errand->call.request_len = sizeof(errand->request);
	errand->call.target = io->call.target;
	errand->call.expires = io->call.expires;
	errand->call.repeated = true;
	errand->call.abandoned = &cluster->closed_at;
	return errand;
}

void kio_errand_free(struct kio_errand *errand)
{
	struct kio_cluster *cluster = errand->cluster;

	kfree(errand);
	kio_errands_put(cluster);
}

void kio_errands_stop(struct kio_cluster *cluster)
{
	WRITE_ONCE(cluster->closed_at, jiffies ?: 1);
	wait_var_event(&cluster->nr_errands,
		       !atomic_read_acquire(&cluster->nr_errands));
}

static void kio_repair_done(struct kio_call *call, int err)
{
	kio_errand_free(container_of(call, struct kio_errand, call));
}

void kio_repair_ask(const struct kio_io *io)
{
	struct kio_errand *errand;
	struct kio_repair *repair;

	errand = kio_errand_create(io, sizeof(*repair));
	if (!errand)
		return;
	repair = container_of(errand, struct kio_repair, errand);
	errand->request.hdr.type = cpu_to_le32(RPC_REPAIR);
	errand->call.target.any_member = false;
	errand->call.response = &repair->response;
	errand->call.done = kio_repair_done;
	kio_count(errand->cluster, KIO_COUNT_REPAIRS_ASKED, 1);
	kio_call_submit(io->call.peer, &errand->call);
}
