// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <poll.h>
#include <stdlib.h>

#include "link.h"
#include "report.h"

/* A receive's work request is known by the index of its buffer. */
enum {
	ID_SEND = RECEIVES,
	ID_READ
};

struct ibv_mr *link_register(struct link *link, void *start, size_t bytes,
			     int access)
{
	struct ibv_mr *mr = ibv_reg_mr(link->pd, start, bytes, access);

	must(mr, "ibv_reg_mr");
	return mr;
}

void link_repost(struct link *link, uint8_t *frame)
{
	struct ibv_sge sge = { (uintptr_t)frame, FRAME_MAX, link->mr->lkey };
	struct ibv_recv_wr *refused, wr = {
		.wr_id = (frame - (uint8_t *)link->buffers.receive) / FRAME_MAX,
		.sg_list = &sge,
		.num_sge = 1,
	};

	if (!link->error && ibv_post_recv(link->id->qp, &wr, &refused))
		link->error = "a receive could not be posted";
}

struct link *link_create(struct rdma_cm_id *id)
{
	struct link *link = allocate(sizeof(*link));
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
		.cap.max_send_wr = LINK_SENDS + LINK_READS,
		.cap.max_recv_wr = RECEIVES,
		.cap.max_send_sge = 1,
		.cap.max_recv_sge = 1,
	};

	link->id = id;
	link->pd = ibv_alloc_pd(id->verbs);
	must(link->pd, "ibv_alloc_pd");
	link->channel = ibv_create_comp_channel(id->verbs);
	must(link->channel, "ibv_create_comp_channel");
	link->cq = ibv_create_cq(id->verbs, attr.cap.max_send_wr + RECEIVES,
				 NULL, link->channel, 0);
	must(link->cq, "ibv_create_cq");
	must(!ibv_req_notify_cq(link->cq, 0), "ibv_req_notify_cq");
	attr.send_cq = link->cq;
	attr.recv_cq = link->cq;
	must(!rdma_create_qp(id, link->pd, &attr), "rdma_create_qp");
	link->mr = link_register(link, &link->buffers, sizeof(link->buffers),
				 IBV_ACCESS_LOCAL_WRITE);
	for (int i = 0; i < RECEIVES; i++)
		link_repost(link, link->buffers.receive[i]);
	return link;
}

void link_stop(struct link *link)
{
	rdma_disconnect(link->id);
	rdma_destroy_qp(link->id);
}

void link_destroy(struct link *link)
{
	struct rdma_event_channel *events = link->id->channel;

	ibv_dereg_mr(link->mr);
	ibv_destroy_cq(link->cq);
	ibv_destroy_comp_channel(link->channel);
	ibv_dealloc_pd(link->pd);
	rdma_destroy_id(link->id);
	rdma_destroy_event_channel(events);
	free(link);
}

static void post(struct link *link, struct ibv_send_wr *wr, struct ibv_sge sge)
{
	struct ibv_send_wr *refused;

	wr->sg_list = &sge;
	wr->num_sge = !!sge.length;
	if (!link->error && ibv_post_send(link->id->qp, wr, &refused))
		link->error = "a work request could not be posted";
}

uint8_t *link_next_frame(struct link *link)
{
	if (link->error || link->sends_posted - link->sends_done == LINK_SENDS)
		return NULL;
	return link->buffers.send[link->sends_posted % LINK_SENDS];
}

void link_send(struct link *link, uint32_t bytes)
{
	uint8_t *frame = link->buffers.send[link->sends_posted++ % LINK_SENDS];
	struct ibv_send_wr wr = { .wr_id = ID_SEND, .opcode = IBV_WR_SEND };
	struct ibv_sge sge = { (uintptr_t)frame, bytes, link->mr->lkey };

	post(link, &wr, sge);
}

void link_read(struct link *link, struct ibv_mr *sink, uint64_t address,
	       uint32_t rkey)
{
	struct ibv_sge sge = { (uintptr_t)sink->addr, sink->length,
			       sink->lkey };
	struct ibv_send_wr wr = {
		.wr_id = ID_READ,
		.opcode = IBV_WR_RDMA_READ,
		.wr.rdma = { .remote_addr = address, .rkey = rkey },
	};

	post(link, &wr, sge);
}

static bool take_completion(struct link *link, struct link_event *event)
{
	struct ibv_wc wc;

	for (;;) {
		int count = ibv_poll_cq(link->cq, 1, &wc);

		must(count >= 0, "ibv_poll_cq");
		if (!count)
			return false;
		if (wc.status == IBV_WC_SUCCESS)
			break;
		if (!link->error || wc.status != IBV_WC_WR_FLUSH_ERR)
			link->error = ibv_wc_status_str(wc.status);
		if (wc.status == IBV_WC_LOC_LEN_ERR && wc.wr_id < RECEIVES)
			conclude(CLOSED, "a SEND longer than a frame");
		if (wc.status == IBV_WC_RNR_RETRY_EXC_ERR)
			conclude(BREACH,
				 "the other side had no receive posted");
		if (wc.status == IBV_WC_REM_ACCESS_ERR && wc.wr_id == ID_READ)
			conclude(CLOSED, "a range that cannot be read");
	}
	if (wc.wr_id == ID_SEND) {
		link->sends_done++;
		event->kind = LINK_SENT;
	} else if (wc.wr_id == ID_READ) {
		event->kind = LINK_READ;
	} else {
		event->kind = LINK_FRAME;
		event->frame = link->buffers.receive[wc.wr_id];
		event->bytes = wc.byte_len;
		event->plain = !(wc.wc_flags &
				 (IBV_WC_WITH_IMM | IBV_WC_WITH_INV));
	}
	return true;
}

static void rearm(struct link *link)
{
	struct ibv_cq *cq;
	void *context;

	must(!ibv_get_cq_event(link->channel, &cq, &context),
	     "ibv_get_cq_event");
	ibv_ack_cq_events(cq, 1);
	must(!ibv_req_notify_cq(cq, 0), "ibv_req_notify_cq");
}

static void take_cm_event(struct link *link)
{
	struct rdma_cm_event *event;

	must(!rdma_get_cm_event(link->id->channel, &event),
	     "rdma_get_cm_event");
	if (event->event != RDMA_CM_EVENT_ESTABLISHED) {
		link->disconnected = true;
		if (!link->error)
			link->error = rdma_event_str(event->event);
	}
	rdma_ack_cm_event(event);
}

struct link_event link_wait(struct link *link, int ms)
{
	struct link_event event = { .kind = LINK_QUIET };

	while (!take_completion(link, &event) && !concluded()) {
		struct pollfd fds[] = {
			{ .fd = link->channel->fd, .events = POLLIN },
			{ .fd = link->id->channel->fd, .events = POLLIN },
		};
		int ready;

		if (link->disconnected) {
			event.kind = LINK_DOWN;
			break;
		}
		ready = poll(fds, ARRAY_SIZE(fds), ms);
		must(ready >= 0 || errno == EINTR, "poll");
		if (ready <= 0)
			break;
		if (fds[0].revents)
			rearm(link);
		if (fds[1].revents)
			take_cm_event(link);
	}
	return event;
}
