// SPDX-License-Identifier: GPL-2.0
/* A link's verbs objects. */
#include <linux/moduleparam.h>

#include "rdma_core/strict.h"

static bool poll_softirq = true;
module_param(poll_softirq, bool, 0644);
MODULE_PARM_DESC(poll_softirq,
		 "Handle completions in softirq context, not in a worker");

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
		.cap.max_send_wr = link->limits.sq_depth,
		.cap.max_recv_wr = link->limits.rq_depth,
		.cap.max_send_sge = link->limits.max_sge,
		.cap.max_recv_sge = 1,
	};
	enum ib_poll_context context = READ_ONCE(poll_softirq) ?
					       IB_POLL_SOFTIRQ :
					       IB_POLL_WORKQUEUE;
	struct ib_pd *pd;
	struct ib_cq *cq;
	int err;

	pd = rcore_or_err_ptr(ib_alloc_pd(link->device, 0));
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	link->pd = pd;

	cq = rcore_or_err_ptr(ib_alloc_cq_any(link->device, link,
					      link->limits.cq_depth, context));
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
	int err = 0;

	link->send_mtu.mtu = rcore_path_mtu(link->id);
	link->read_mtu.mtu = link->send_mtu.mtu;
	if (IS_ENABLED(CONFIG_RIOFS_STRICT))
		err = rcore_strict_create(link);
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
	if (!err)
		rcore_slow_start(link);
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
	rcore_slow_stop(link);
	if (rcore_strict(link))
		rcore_strict_fenced(link);

	rcore_windows_destroy(link);
	rcore_segments_destroy(link);
	rcore_buffers_destroy(link);
	if (rcore_strict(link))
		rcore_strict_destroy(link);
	if (link->pd)
		ib_dealloc_pd(link->pd);
}
