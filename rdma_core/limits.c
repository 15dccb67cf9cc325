// SPDX-License-Identifier: GPL-2.0
/*
 * What a link may ask of its device, and the one place where the sizes of its
 * queues are derived. The parameters make a generous device act as a poor one.
 */
#include <linux/moduleparam.h>
#include <linux/sizes.h>
#include <rdma/rw.h>

#include "proto/rio/span.h"
#include "rdma_core/link.h"

/* irdma may give a longer list two levels, which it cannot register. */
#define RCORE_WINDOW_PAGES 512U
/* Enough for 1 MiB that starts mid-page. */
#define RCORE_SINK_PAGES (SZ_1M / PAGE_SIZE + 1)
#define RCORE_READ_DEPTH 32U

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

static unsigned int max_reads;
module_param(max_reads, uint, 0644);
MODULE_PARM_DESC(
	max_reads,
	"RDMA READs in flight on new connections (0: the device's limit)");

static bool register_reads;
module_param(register_reads, bool, 0644);
MODULE_PARM_DESC(register_reads,
		 "Register the pages of each RDMA READ, as iWARP needs");

/*
 * The RDMA core registers for a READ on iWARP, on a device that says it is
 * faster so, and with ib_core.force_mr. It tells that only through its count of
 * the registrations for a large transfer, which otherwise goes by max_sge_rd.
 */
static bool rcore_wants_sinks(struct rcore_link *link)
{
	const u32 pages = SZ_1M;

	return link->iwarp || READ_ONCE(register_reads) ||
	       rdma_rw_mr_factor(link->device, link->id->port_num, pages) !=
		       DIV_ROUND_UP(pages, link->device->attrs.max_sge_rd);
}

static u32 rcore_max_piece(struct ib_device *device)
{
	size_t max = ib_dma_max_seg_size(device);

	if (!ib_uses_virt_dma(device))
		max = min(max, dma_max_mapping_size(device->dma_device));
	return rounddown_pow_of_two(clamp_t(size_t, max, PAGE_SIZE, SZ_1G));
}

static void rcore_derive_window(struct rcore_link *link)
{
	struct rcore_window_limits *window = &link->limits.window;
	const struct ib_device_attr *attrs = &link->device->attrs;
	u32 largest;

	window->max_pages = min(attrs->max_fast_reg_page_list_len,
				RCORE_WINDOW_PAGES);
	window->max_pages =
		min_t(u32, window->max_pages,
		      DIV_ROUND_UP(link->attr.max_window_len, PAGE_SIZE) + 1);
	window->max_pages = min_not_zero(window->max_pages,
					 READ_ONCE(max_reg_pages));

	/* siw names one size, but its list holds ranges of any length. */
	window->page_sizes = attrs->page_size_cap;
	if (link->device->ops.driver_id == RDMA_DRIVER_SIW)
		window->page_sizes = U64_MAX;
	window->page_sizes &= GENMASK_ULL(ilog2(link->limits.max_piece),
					  PAGE_SHIFT);
	largest = rio_span_page_size(link->attr.max_window_len,
				     window->max_pages, window->page_sizes);
	if (largest)
		window->page_sizes &= GENMASK_ULL(ilog2(largest), 0);
}

static void rcore_derive_reads(struct rcore_link *link)
{
	const struct ib_device_attr *attrs = &link->device->attrs;
	u32 depth = min_not_zero(READ_ONCE(max_reads), RCORE_READ_DEPTH);
	struct rcore_limits *limits = &link->limits;

	limits->reads_out = min_t(u32, attrs->max_qp_init_rd_atom, depth);
	limits->reads_in = min_t(u32, attrs->max_qp_rd_atom, depth);

	if (rcore_wants_sinks(link)) {
		limits->nr_segments = RCORE_NR_SINKS;
		limits->sink_pages = min_t(u32, limits->window.max_pages,
					   RCORE_SINK_PAGES);
		limits->max_sge = 1;
		return;
	}
	limits->nr_segments = RCORE_NR_SEGMENTS;
	limits->max_sge = min3(attrs->max_send_sge, attrs->max_sge_rd,
			       RCORE_SEGMENT_SGES);
	limits->max_sge = min_not_zero(limits->max_sge, READ_ONCE(max_sge));
}

static void rcore_derive_depths(struct rcore_link *link)
{
	struct rcore_limits *limits = &link->limits;
	const u32 per_key = 2; /* registration and invalidation */
	const u32 per_segment = 1 + (limits->sink_pages ? per_key : 0);
	const u32 mark = 1;

	limits->sq_depth = RCORE_NR_SENDS + per_segment * limits->nr_segments +
			   RCORE_NR_SENDS * link->attr.windows_per_send +
			   link->attr.nr_windows + mark + RCORE_DRAIN_SLOTS;
	limits->rq_depth = link->attr.nr_recvs + RCORE_DRAIN_SLOTS;
	/* A flush completes every request, signaled or not. */
	limits->cq_depth = limits->sq_depth + limits->rq_depth;
}

const char *rcore_limits_derive(struct rcore_link *link)
{
	const struct ib_device_attr *attrs = &link->device->attrs;
	struct rcore_limits *limits = &link->limits;

	if (!(attrs->device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS) ||
	    !attrs->max_fast_reg_page_list_len)
		return "the device has no fast registration";
	/* irdma would take any other size for 4 KiB, and expose wrong bytes. */
	if (!(attrs->page_size_cap & PAGE_SIZE))
		return "the device cannot register pages of this host's size";
	if (attrs->max_sge_rd < 1 || attrs->max_qp_init_rd_atom < 1 ||
	    attrs->max_qp_rd_atom < 1)
		return "the device has no RDMA READ";

	limits->max_piece = rcore_max_piece(link->device);
	rcore_derive_window(link);
	rcore_derive_reads(link);
	rcore_derive_depths(link);

	if (max(limits->sq_depth, limits->rq_depth) > attrs->max_qp_wr ||
	    limits->cq_depth > attrs->max_cqe)
		return "the device's queues are too short";
	return NULL;
}
