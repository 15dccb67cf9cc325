// SPDX-License-Identifier: GPL-2.0
/* A connection's verbs resources. Each has its own CQ, so none outlives it. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "user/rio/conn.h"
#include "user/util/clock.h"
#include "user/rio/numa.h"

#define RIO_INLINE_STEP 32

static size_t rio_frames_size(const struct rio_conn *conn)
{
	return (size_t)(RIO_TX_FRAMES + conn->nr_recvs) * conn->room.frame_size;
}

static bool rio_create_pd(struct rio_conn *conn)
{
	conn->device = rio_device_get(conn->loop, conn->id->verbs,
				      rio_async_event);
	if (!conn->device)
		return false;
	conn->pd = conn->device->shared_pd ?: ibv_alloc_pd(conn->id->verbs);
	return conn->pd;
}

static bool rio_create_cq(struct rio_conn *conn)
{
	u32 size = rio_send_depth(conn) + conn->nr_recvs;

	conn->channel = ibv_create_comp_channel(conn->id->verbs);
	if (!conn->channel)
		return false;
	conn->channel_watch.fd = conn->channel->fd;
	conn->channel_watch.ready = rio_cq_event;
	if (fcntl(conn->channel->fd, F_SETFL, O_NONBLOCK) ||
	    rio_watch_add(conn->loop, &conn->channel_watch))
		return false;
	conn->cq = ibv_create_cq(conn->id->verbs, size, NULL, conn->channel,
				 conn->device->comp_vector);
	return conn->cq;
}

static bool rio_try_qp(struct rio_conn *conn, u32 max_inline)
{
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RC,
		.send_cq = conn->cq,
		.recv_cq = conn->cq,
		.cap.max_send_wr = rio_send_depth(conn),
		.cap.max_recv_wr = conn->nr_recvs,
		.cap.max_send_sge = 1,
		.cap.max_recv_sge = 1,
		.cap.max_inline_data = max_inline,
	};

	conn->max_inline = max_inline;
	return !rdma_create_qp(conn->id, conn->pd, &attr);
}

/* Devices do not tell their inline limit; they only refuse. */
static bool rio_create_qp(struct rio_conn *conn)
{
	u32 max_inline = conn->device->max_inline;

	while (!rio_try_qp(conn, max_inline)) {
		if (!max_inline)
			return false;
		max_inline -= RIO_INLINE_STEP;
	}
	conn->device->max_inline = max_inline;
	return true;
}

static size_t rio_saved_heads_size(const struct rio_conn *conn)
{
	return (size_t)rio_nr_reads(conn) * conn->room.frame_size;
}

/* They are seldom touched, so a huge page must not make them resident. */
static bool rio_create_saved_heads(struct rio_conn *conn)
{
	size_t size = rio_saved_heads_size(conn);
	void *heads = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (heads == MAP_FAILED)
		return false;
	madvise(heads, size, MADV_NOHUGEPAGE);
	conn->saved_heads = heads;
	return true;
}

bool rio_frames_create(struct rio_conn *conn)
{
	void *frames;

	conn->recvs = calloc(conn->nr_recvs, sizeof(*conn->recvs));
	conn->reads = calloc(rio_nr_reads(conn), sizeof(*conn->reads));
	conn->chain = calloc(rio_send_depth(conn), sizeof(*conn->chain));
	if (!conn->recvs || !conn->reads || !conn->chain ||
	    !rio_create_saved_heads(conn))
		return false;

	frames = mmap(NULL, rio_frames_size(conn), PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (frames == MAP_FAILED)
		return false;
	conn->frames = frames;
	madvise(frames, rio_frames_size(conn), MADV_DONTFORK);
	rio_numa_prefer(frames, rio_frames_size(conn), conn->device->numa_node);
	if (conn->local)
		return true;
	conn->frames_mr = ibv_reg_mr(conn->pd, frames, rio_frames_size(conn),
				     IBV_ACCESS_LOCAL_WRITE);
	return conn->frames_mr;
}

/* Returns what could not be done, or NULL. */
static const char *rio_create_resources(struct rio_conn *conn)
{
	if (!rio_create_pd(conn))
		return "open the RDMA device";
	if (!rio_create_cq(conn))
		return "create a completion queue";
	if (!rio_create_qp(conn))
		return "create a queue pair";
	if (!rio_frames_create(conn))
		return "register the frames";
	if (!rio_keys_create(conn))
		return "allocate memory windows";
	return NULL;
}

bool rio_qp_create(struct rio_conn *conn)
{
	const char *failed;

	conn->qp_created_ns = clock_now_ns();
	failed = rio_create_resources(conn);
	if (failed) {
		rio_conn_fail_to(conn, failed);
		return false;
	}
	conn->send_mtu.mtu = rio_path_mtu(conn->id);
	conn->read_mtu.mtu = conn->send_mtu.mtu;
	rio_sharing_join(conn);
	rio_rx_init(conn);
	rio_rx_repost(conn);
	rio_conn_mark_polled(conn);
	return !rio_conn_closing(conn);
}

void rio_qp_stop(struct rio_conn *conn)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };

	if (!conn->id->qp)
		return;
	rdma_disconnect(conn->id);
	ibv_modify_qp(conn->id->qp, &attr, IBV_QP_STATE);
	/* A queue pair cannot be destroyed while a window is bound to it. */
	rio_keys_revoke(conn);
	rdma_destroy_qp(conn->id);
}

void rio_qp_free(struct rio_conn *conn)
{
	free(conn->keys);
	if (conn->frames_mr)
		ibv_dereg_mr(conn->frames_mr);
	if (conn->frames)
		munmap(conn->frames, rio_frames_size(conn));
	if (conn->saved_heads)
		munmap(conn->saved_heads, rio_saved_heads_size(conn));
	free(conn->chain);
	free(conn->reads);
	free(conn->recvs);
	if (conn->cq)
		ibv_destroy_cq(conn->cq);
	if (conn->channel) {
		rio_watch_del(conn->loop, &conn->channel_watch);
		ibv_destroy_comp_channel(conn->channel);
	}
	if (conn->pd && !rio_conn_has_windows(conn))
		ibv_dealloc_pd(conn->pd);
	if (conn->device)
		rio_device_put(conn->device);
}
