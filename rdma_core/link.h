/* SPDX-License-Identifier: GPL-2.0 */
/* The inside of a link. Private to rdma_core/. */
#ifndef RDMA_CORE_LINK_H
#define RDMA_CORE_LINK_H

#include <linux/mutex.h>
#include <linux/ratelimit.h>
#include <rdma/ib_verbs.h>
#include <rdma/rdma_cm.h>

#include "proto/rio/mtu.h"
#include "rdma_core/hold.h"
#include "rdma_core/rcore.h"

#define RCORE_NR_SENDS 32
#define RCORE_NR_SEGMENTS 64
#define RCORE_SEGMENT_SGES 16
#define RCORE_NR_SINKS 12 /* the segments, if each has a registration */
#define RCORE_DRAIN_SLOTS 1 /* what ib_drain_qp() posts to each queue */

/*
 * One in this many requests of a lane is signaled at least. The pools are larger,
 * so one that ran empty always has a completion on the way to refill it.
 */
#define RCORE_SIGNAL_INTERVAL 16

enum rcore_op_type {
	RCORE_OP_SEND,
	RCORE_OP_READ,
	RCORE_OP_WRITE,
	RCORE_OP_REGISTER,
	RCORE_OP_INVALIDATE,
	RCORE_OP_SINK_KEY, /* either of those two, ahead of a READ */
	RCORE_OP_MARK,
};

/* Work requests that complete in the order of their posting. */
struct rcore_lane {
	struct list_head posted; /* staged ones too, oldest first */
	u32 unsignaled;
};

/* A work request on the send queue. */
struct rcore_op {
	struct ib_cqe cqe;
	struct list_head node; /* in its pool, or in its lane */
	struct rcore_lane *lane;
	enum rcore_op_type type;
	bool posted;
	bool widest; /* no earlier one had packets as large */
	void *cookie;
	u64 number; /* in the order of staging, from 1 */
	unsigned long awaited_since; /* jiffies; 0 unless posted and signaled */
	struct rcore_op *sibling; /* in link->ops */
#ifdef CONFIG_RIOFS_FAULTS
	struct list_head held_node;
#endif
};

struct rcore_buffer {
	void *data; /* NULL until allocated and mapped */
	struct ib_sge sge;
};

struct rcore_recv {
	struct ib_cqe cqe;
	struct rcore_buffer buffer;
};

struct rcore_send {
	struct rcore_op op;
	struct ib_send_wr wr;
	struct rcore_buffer buffer;
};

struct rcore_region {
	struct rcore_op reg_op;
	struct rcore_op inv_op;
	struct ib_reg_wr reg_wr;
	struct ib_send_wr inv_wr;
	struct ib_mr *mr;
	struct scatterlist *sg;
	u32 max_pages;
	int nr_mapped;
};

/* One READ or WRITE of a transfer. Only the last has its cookie. */
struct rcore_segment {
	struct rcore_op op;
	struct rcore_region *sink; /* for a READ; or NULL */
	bool sink_valid;
	struct ib_rdma_wr wr; /* without a sink, num_sge counts the mappings */
	struct ib_sge sge[RCORE_SEGMENT_SGES];
};

struct rcore_window {
	struct list_head node;
	struct rcore_region region;
};

struct rcore_limits {
	u32 sq_depth;
	u32 rq_depth;
	u32 cq_depth;
	u32 max_sge;
	u32 max_piece; /* bytes in one DMA mapping */
	u32 nr_segments;
	u32 sink_pages; /* 0 if READs need no registration */
	u8 reads_out; /* RDMA READs in flight: ours */
	u8 reads_in; /* and the peer's */
	struct rcore_window_limits window;
};

struct rcore_slow {
	struct delayed_work work;
	struct ratelimit_state pending;
	struct ratelimit_state completed;
};

struct rcore_link {
	struct rcore_link_attr attr;
	struct ib_device *device;
	struct ib_pd *pd; /* our own, so no other peer can use our keys */
	struct ib_cq *cq;
	struct ib_qp *qp;
	struct rcore_limits limits;
	bool iwarp;
	bool accepted;
	bool muted; /* on iWARP the connector must send first */

	/* Serialised by the owner. */
	struct rcore_lane send_lane;
	struct rcore_lane read_lane;
	struct ib_send_wr *chain;
	struct ib_send_wr **chain_end;
	u64 nr_staged;
	struct list_head free_sends;
	struct list_head free_segments;
	struct list_head free_windows;
	u32 nr_free_windows;
	struct rio_mtu_watch send_mtu;
	struct rio_mtu_watch read_mtu;
	struct rcore_op mark_op;
	struct ib_rdma_wr mark_wr;

	struct rcore_recv *recvs;
	struct rcore_send *sends;
	struct rcore_segment *segments;
	struct rcore_window *windows;
	struct rcore_op *ops; /* all of them; fixed after the set-up */
	struct rcore_slow slow;
	struct rcore_hold hold;
	struct rcore_ledger *ledger; /* in strict mode */

	struct mutex cm_mutex; /* set-up steps against teardown */
	bool closing;
	bool established;
	struct rdma_cm_id *id;
	u32 timeout_ms;
	u8 private_len;
	u8 private_data[RCORE_PRIVATE_MAX];
};

struct rcore_request {
	struct rdma_cm_id *id;
	const struct rdma_conn_param *param;
	bool adopted;
};

extern struct workqueue_struct *rcore_wq;

static inline void rcore_link_fail(struct rcore_link *link, int err,
				   const char *why)
{
	link->attr.ops->failed(link->attr.owner, err, why);
}

/* The connector's choice, in bytes. iWARP has none. */
static inline u32 rcore_path_mtu(const struct rdma_cm_id *id)
{
	const struct sa_path_rec *path = id->route.path_rec;

	return path ? max(ib_mtu_enum_to_int(path->mtu), 0) : 0;
}

/* Returns NULL, or why the device will not do. */
const char *rcore_limits_derive(struct rcore_link *link);

/* Each destroy function also takes down what a failed create left. */
int rcore_qp_create(struct rcore_link *link);
void rcore_qp_destroy(struct rcore_link *link);
int rcore_buffers_create(struct rcore_link *link);
void rcore_buffers_destroy(struct rcore_link *link);
int rcore_segments_create(struct rcore_link *link);
void rcore_segments_destroy(struct rcore_link *link);
int rcore_windows_create(struct rcore_link *link);
void rcore_windows_destroy(struct rcore_link *link);

void rcore_sq_init(struct rcore_link *link);
void rcore_op_init(struct rcore_link *link, struct rcore_op *op,
		   enum rcore_op_type type);
void rcore_op_stage(struct rcore_link *link, struct rcore_op *op,
		    struct ib_send_wr *wr, bool signal);
/* For a request that is never signaled, and that no pool waits for. */
void rcore_op_stage_unwatched(struct rcore_link *link, struct rcore_op *op,
			      struct ib_send_wr *wr);
void rcore_op_complete(struct rcore_link *link, struct rcore_op *op);
/* If @wc failed, report that and return true. */
bool rcore_wc_failed(struct rcore_link *link, struct ib_wc *wc);

void rcore_segment_put(struct rcore_link *link, struct rcore_segment *segment);

int rcore_region_create(struct rcore_link *link, struct rcore_region *region,
			u32 max_pages, int access);
void rcore_region_destroy(struct rcore_link *link, struct rcore_region *region);
/*
 * Maps as much from the buffer's start as one key covers, and leaves that in
 * mr->length. -E2BIG if it is less than @least, which is not 0.
 */
int rcore_region_map(struct rcore_link *link, struct rcore_region *region,
		     const struct bio_vec *vec, struct bvec_iter iter,
		     u32 page_size, u32 least);
void rcore_region_unmap(struct rcore_link *link, struct rcore_region *region);
/* These stage a work request. A registration takes a new key. */
void rcore_region_register(struct rcore_link *link,
			   struct rcore_region *region);
void rcore_region_invalidate(struct rcore_link *link,
			     struct rcore_region *region, bool signal);

void rcore_slow_init(struct rcore_link *link);
void rcore_slow_start(struct rcore_link *link);
void rcore_slow_stop(struct rcore_link *link);
void rcore_slow_completed(struct rcore_link *link, struct rcore_op *op);

#endif
