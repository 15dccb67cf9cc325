// SPDX-License-Identifier: GPL-2.0
/*
 * What becomes of an I/O whose call has not succeeded: another member, a pause,
 * or an error. docs/replication.md has the rules.
 *
 * Every way leads back to kio_io_dispatch(), and keeps the first deadline. A write
 * that some server may have applied keeps its slot and sequence too.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/random.h>

#include "kio/rpc/errand.h"

/* One with the caller's pages, and the others through a copy. */
#define KIO_CHECKSUM_TRIES 3

/* For a write to a damaged block, which the server mends meanwhile. */
#define KIO_MEND_PAUSES 5

/* A killed caller waits a retry's pause out. */
#define KIO_RETRY_PAUSE_MAX_MS 500U

/* A server that stays busy for so many pauses may have been evicted. */
#define KIO_BUSY_PAUSES 3

static void kio_io_fail(struct kio_io *io, int err, const char *why)
{
	const struct kio_peer *peer = io->call.peer;
	const char *what = io->type == RPC_READ	 ? "read" :
			   io->type == RPC_WRITE ? "write" :
			   io->type == RPC_FLUSH ? "flush" :
						   "append";

	if (peer->addr.sa.sa_family)
		pr_warn_ratelimited(
			"%s of inode %llu at offset %llu failed on server %pISpc: %s\n",
			what, io->object->inode, io->pos, &peer->addr, why);
	else
		pr_warn_ratelimited(
			"%s of inode %llu at offset %llu failed: chain %u has no server; see \"riofs status\"\n",
			what, io->object->inode, io->pos,
			io->call.target.chain);
	kio_io_end(io, err);
}

static void kio_io_refused(struct kio_io *io, u32 status)
{
	kio_io_fail(io, rpc_status_errno(status), rpc_status_text(status));
}

/* Ends @io if it may not go on. */
static bool kio_io_ended(struct kio_io *io, int err, const char *why)
{
	if (err == -ETIMEDOUT) {
		kio_count(io->object->cluster, KIO_COUNT_REQUESTS_EXPIRED, 1);
		kio_io_fail(io, -EIO, why);
	} else if (err) {
		kio_io_end(io, err);
	}
	return err;
}

static void kio_io_resend(struct kio_io *io)
{
	if (io->bad_checksums && !io->copy && io->len)
		kio_copy_create(io);
	kio_io_send(io);
}

static void kio_io_resume(struct kio_io *io)
{
	struct kio_cluster *cluster = io->object->cluster;

	spin_lock_bh(&cluster->pause_lock);
	list_del(&io->node);
	spin_unlock_bh(&cluster->pause_lock);
	kio_io_resend(io);
}

void kio_io_wake_stale(struct kio_cluster *cluster)
{
	struct kio_io *io;

	spin_lock_bh(&cluster->pause_lock);
	list_for_each_entry(io, &cluster->paused, node)
		if (kio_route_is_stale(cluster, &io->call.target) &&
		    cancel_delayed_work(&io->work))
			queue_delayed_work(kio_wq, &io->work, 0);
	spin_unlock_bh(&cluster->pause_lock);
}

/* A change of the chain cuts the pause short. */
static void kio_io_pause(struct kio_io *io, const char *why)
{
	struct kio_cluster *cluster = io->object->cluster;
	struct kio_call *call = &io->call;
	u32 ms;

	if (kio_io_ended(io, kio_call_deadline(call), why))
		return;
	if (!call->in_doubt)
		kio_slot_put(io, false);
	call->target.tried = 0;

	spin_lock_bh(&cluster->pause_lock);
	ms = kio_route_is_stale(cluster, &call->target) ?
		     0 :
		     min(rpc_backoff_ms(io->pauses++, get_random_u32()),
			 KIO_RETRY_PAUSE_MAX_MS);
	list_add_tail(&io->node, &cluster->paused);
	kio_io_defer(io, kio_io_resume, msecs_to_jiffies(ms));
	spin_unlock_bh(&cluster->pause_lock);
}

/* To another member at once, if there is one that has not been tried. */
static void kio_io_fail_over(struct kio_io *io, const char *why)
{
	struct kio_call *call = &io->call;

	call->target.tried |= BIT(call->target.member);
	if (!kio_route_has_other(call->peer, &call->target, call->target.tried))
		kio_io_pause(io, why);
	else if (!kio_io_ended(io, kio_call_deadline(call), why))
		kio_io_defer(io, kio_io_resend, 0);
}

/* With @certain, the member's copy is bad, and is not asked for again. */
static void kio_io_bad_replica(struct kio_io *io, bool certain, const char *why)
{
	struct kio_target *target = &io->call.target;

	kio_repair_ask(io);
	if (certain)
		target->failed |= BIT(target->member);
	if (hweight8(target->failed) < target->nr_members)
		kio_io_fail_over(io, why);
	else
		kio_io_fail(io, -EIO, why);
}

static bool kio_io_has_replicas(const struct kio_io *io)
{
	return io->type == RPC_READ && io->call.target.nr_members > 1;
}

void kio_io_bad_checksum(struct kio_io *io)
{
	static const char why[] = "the data fails its checksum";

	kio_count(io->object->cluster, KIO_COUNT_CHECKSUM_ERRORS, 1);
	io->bad_checksums++;
	if (kio_io_has_replicas(io))
		kio_io_bad_replica(io, io->bad_checksums > 1, why);
	else if (io->bad_checksums < KIO_CHECKSUM_TRIES)
		kio_io_pause(io, rpc_status_text(RPC_E_CHECKSUM));
	else
		kio_io_fail(io, -EIO, why);
}

static void kio_io_damaged(struct kio_io *io, u32 status)
{
	if (kio_io_has_replicas(io))
		kio_io_bad_replica(io, true, rpc_status_text(status));
	else if (io->type == RPC_WRITE && status == RPC_E_CORRUPT &&
		 io->call.target.nr_members > 1 &&
		 io->mend_pauses++ < KIO_MEND_PAUSES)
		kio_io_pause(io, rpc_status_text(status));
	else
		kio_io_refused(io, status);
}

void kio_io_await_generation(struct kio_io *io)
{
	kio_upcall_hint(&io->object->cluster->upcalls, KIO_UPCALL_REFRESH_FILE,
			io->object->inode);
	kio_io_pause(io, rpc_status_text(RPC_E_STALE_GENERATION));
}

void kio_io_answered(struct kio_io *io, u32 status)
{
	struct kio_cluster *cluster = io->object->cluster;
	const char *why = rpc_status_text(status);

	switch (status) {
	case RPC_E_CHECKSUM:
		kio_io_bad_checksum(io);
		break;
	case RPC_E_CORRUPT:
	case RPC_E_IO:
		kio_io_damaged(io, status);
		break;
	case RPC_E_STALE_GENERATION:
		/* It was not applied, and in that generation never will be. */
		kio_slot_put(io, false);
		kio_io_await_generation(io);
		break;
	case RPC_E_STALE_SEQUENCE:
		kio_slot_put(io, false);
		kio_io_pause(io, why);
		break;
	case RPC_E_STALE_CHAIN:
		io->call.in_doubt = true;
		if (!kio_route_is_stale(cluster, &io->call.target))
			kio_cluster_want_table(cluster, io->pauses ?
								2 * KIO_TICK :
								KIO_TICK / 2);
		kio_io_pause(io, why);
		break;
	case RPC_E_BUSY:
		io->call.in_doubt = true;
		if (io->pauses >= KIO_BUSY_PAUSES)
			kio_cluster_want_table(cluster, KIO_PATIENCE);
		kio_io_fail_over(io, why);
		break;
	default:
		kio_io_refused(io, status);
		break;
	}
}

void kio_io_unanswered(struct kio_io *io, int err)
{
	static const char why[] = "no answer within the timeout";

	if (err == KIO_CALL_RECALLED)
		kio_io_fail_over(io, why);
	else
		kio_io_ended(io, err, why);
}
