// SPDX-License-Identifier: GPL-2.0
/* A link's verbs objects, and the one place where their sizes are derived. */
#include <linux/moduleparam.h>
#include <linux/sizes.h>

#include "proto/rio/span.h"
#include "rdma_core/link.h"

/* Enough for 4 MiB that start mid-page. */
#define RCORE_WINDOW_PAGES (SZ_4M / PAGE_SIZE + 1)

static unsigned int max_reg_pages;
module_param(max_reg_pages, uint, 0644);
MODULE_PARM_DESC(
	max_reg_pages,
	"Pages per registration on new connections (0: the device's limit)");

static unsigned int max_sge;
module_param(max_sge, uint, 0644);
MODULE_PARM_DESC(
	max_sge,
	"Pieces per RDMA READ on new connections (0: the device's limit)");

static bool poll_softirq;
module_param(poll_softirq, bool, 0644);
MODULE_PARM_DESC(poll_softirq,
		 "Handle completions in softirq context, not in a worker");

static u32 rcore_sq_depth(const struct rcore_link *link)
{
	const u32 per_window = 2; /* registration and invalidation */
	const u32 mark = 1;
	const u32 drain = 1;

	return RCORE_NR_SENDS + RCORE_NR_SEGMENTS +
	       per_window * link->attr.nr_windows + mark + drain;
}

static u32 rcore_rq_depth(const struct rcore_link *link)
{
	const u32 drain = 1;

	return link->attr.nr_recvs + drain;
}

static int rcore_derive_limits(struct rcore_link *link)
{
	const struct ib_device_attr *attrs = &link->device->attrs;
	struct rcore_window_limits *window = &link->window_limits;
	size_t max_piece = ib_dma_max_seg_size(link->device);
	u32 largest;

	/* iWARP needs a registered sink for RDMA READ. */
	if (rdma_protocol_iwarp(link->device, link->id->port_num) ||
	    !(attrs->device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS))
		return -EOPNOTSUPP;

	if (!ib_uses_virt_dma(link->device))
		max_piece = min(max_piece,
				dma_max_mapping_size(link->device->dma_device));
	link->max_piece = rounddown_pow_of_two(clamp_t(size_t, max_piece,
						       PAGE_SIZE, SZ_1G));

	link->max_sge = min3(attrs->max_send_sge, attrs->max_sge_rd,
			     RCORE_SEGMENT_SGES);
	link->max_sge = min_not_zero(link->max_sge, READ_ONCE(max_sge));

	window->max_pages = min_t(u32, attrs->max_fast_reg_page_list_len,
				  RCORE_WINDOW_PAGES);
	window->max_pages = min_not_zero(window->max_pages,
					 READ_ONCE(max_reg_pages));
	window->page_sizes = (attrs->page_size_cap | PAGE_SIZE) &
			     GENMASK_ULL(ilog2(link->max_piece), PAGE_SHIFT);
	largest = rio_span_page_size(link->attr.max_window_len,
				     window->max_pages, window->page_sizes);
	if (largest)
		window->page_sizes &= GENMASK_ULL(ilog2(largest), 0);

	return link->max_sge && window->max_pages ? 0 : -EOPNOTSUPP;
}

static void rcore_qp_event(struct ib_event *event, void *context)
{
	struct rcore_link *link = context;

	switch (event->event) {
	case IB_EVENT_COMM_EST:
		rdma_notify(link->id, event->event);
		break;
	case IB_EVENT_QP_FATAL:
	case IB_EVENT_QP_REQ_ERR:
	case IB_EVENT_QP_ACCESS_ERR:
		rcore_link_fail(link, -EIO, ib_event_msg(event->event));
		break;
	default:
		break;
	}
}

static int rcore_queues_create(struct rcore_link *link)
{
	struct ib_qp_init_attr attr = {
		.event_handler = rcore_qp_event,
		.qp_context = link,
		.qp_type = IB_QPT_RC,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.cap.max_send_wr = rcore_sq_depth(link),
		.cap.max_recv_wr = rcore_rq_depth(link),
		.cap.max_send_sge = link->max_sge,
		.cap.max_recv_sge = 1,
	};
	struct ib_pd *pd;
	struct ib_cq *cq;
	int err;

	pd = rcore_or_err_ptr(ib_alloc_pd(link->device, 0));
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	link->pd = pd;

	/* A flush completes every request, signaled or not. */
	cq = rcore_or_err_ptr(ib_alloc_cq_any(link->device, link,
					      attr.cap.max_send_wr +
						      attr.cap.max_recv_wr,
					      READ_ONCE(poll_softirq) ?
						      IB_POLL_SOFTIRQ :
						      IB_POLL_WORKQUEUE));
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	link->cq = cq;

	attr.send_cq = cq;
	attr.recv_cq = cq;
	err = rcore_or_errno(rdma_create_qp(link->id, pd, &attr));
	if (err)
		return err;
	link->qp = link->id->qp;
	return 0;
}

int rcore_qp_create(struct rcore_link *link)
{
	int err;

	link->device = link->id->device;
	link->send_mtu.mtu = rcore_path_mtu(link->id);
	link->read_mtu.mtu = link->send_mtu.mtu;
	err = rcore_derive_limits(link);
	if (!err)
		err = rcore_queues_create(link);
	if (!err)
		err = rcore_buffers_create(link);
	if (!err)
		err = rcore_segments_create(link);
	if (!err)
		err = rcore_windows_create(link);
	for (u32 i = 0; !err && i < link->attr.nr_recvs; i++)
		err = rcore_recv_post(link, i);
	return err;
}

void rcore_qp_destroy(struct rcore_link *link)
{
	if (link->qp) {
		ib_drain_qp(link->qp);
		rdma_destroy_qp(link->id);
	}
	if (link->cq)
		ib_free_cq(link->cq);
	rcore_hold_stop(link);
	rcore_windows_destroy(link);
	rcore_segments_destroy(link);
	rcore_buffers_destroy(link);
	if (link->pd)
		ib_dealloc_pd(link->pd);
}
