// SPDX-License-Identifier: GPL-2.0
/* The requests that concern the server, and not a chunk. */
#include <uuid/uuid.h>

#include "user/csd/call.h"
#include "user/util/log.h"

void control_hello(struct call *call, const struct rpc_hello *hello)
{
	struct store *store = call->session->service->store;
	enum rpc_status status;

	call->session->visiting = uuid_is_null(hello->cluster);
	if (call->session->visiting) {
		call->session->greeted = false;
		call->hello = (struct rpc_hello_response){};
		call->msg.head_len = sizeof(call->hello);
		call_answer(call, RPC_OK);
		return;
	}
	status = store_greet(store, hello);
	call->session->greeted = !status;
	call->session->origin = call->op.req.origin;
	if (status) {
		call_refuse(call, status);
		return;
	}
	memcpy(call->hello.store, store_uuid(store), RPC_UUID_SIZE);
	call->hello.inode_high_water =
		cpu_to_le64(store_inode_high_water(store));
	call->msg.head_len = sizeof(call->hello);
	call_answer(call, RPC_OK);
}

static void usage_counted(struct csd_census *census)
{
	struct call *call = container_of(census, struct call, census);
	struct csd_service *service = call->session->service;
	struct rpc_usage_response *rsp = &call->usage;
	const u64 *count = census->stats.count;
	struct store_usage usage;

	if (store_usage(service->store, &usage)) {
		call_answer(call, RPC_E_IO);
		return;
	}
	rsp->total_bytes = cpu_to_le64(usage.total_bytes);
	rsp->free_bytes = cpu_to_le64(usage.free_bytes);
	rsp->used_bytes = cpu_to_le64(usage.used_bytes);
	rsp->acks_out_of_order =
		cpu_to_le64(count[RIO_STAT_READ_ACKS_OUT_OF_ORDER]);
	rsp->frames_refused = cpu_to_le64(count[RIO_STAT_FRAMES_REFUSED]);
	call->msg.head_len = sizeof(*rsp);
	call_answer(call, RPC_OK);
}

void control_usage(struct call *call)
{
	csd_census_take(call->session->service, &call->census, usage_counted);
}

/* @response is in @call->small, and has all but its header. */
static void answer_with(struct call *call, const struct rpc_response *response)
{
	call->msg.body = response + 1;
	call->msg.body_len = rpc_response_size(call->op.req.type) -
			     sizeof(*response);
	call_answer(call, RPC_OK);
}

void control_heartbeat(struct call *call, const struct rpc_heartbeat *heartbeat)
{
	struct rpc_heartbeat_response *response = (void *)call->small;
	struct csd_service *service = call->session->service;

	if (service->stopping) {
		call_answer(call, RPC_E_BUSY);
		return;
	}
	member_heartbeat(service->neighbours.member, heartbeat, response);
	answer_with(call, &response->rsp);
}

void control_slice(struct call *call, const struct rpc_slice *slice)
{
	struct rpc_slice_response *response = (void *)call->small;
	u32 offset = le32_to_cpu(slice->offset);
	const struct csd_view *view;

	view = neighbours_view(&call->session->service->neighbours);
	*response =
		(struct rpc_slice_response){ .len = cpu_to_le32(view->len) };
	if (offset < view->len)
		memcpy(response->bytes, view->encoded + offset,
		       min_t(size_t, view->len - offset, RPC_SLICE_PAGE));
	answer_with(call, &response->rsp);
}

void control_measure(struct call *call, u8 *room)
{
	call->msg.body = memset(room, 0, call->op.req.len);
	call->msg.body_len = call->op.req.len;
	call->msg.buf = call->buf.data ? &call->buf : NULL;
	rio_buf_put(call->session->service->loop, &call->fetch.buf);
	call_answer(call, RPC_OK);
}

void control_table(struct call *call)
{
	struct csd_service *service = call->session->service;
	int ret = -ESHUTDOWN;

	if (!service->stopping)
		ret = view_create(service->neighbours.member,
				  call->fetch.buf.data, call->op.req.data_len,
				  &call->installation.view);
	rio_buf_put(service->loop, &call->fetch.buf);
	if (ret == -ESHUTDOWN || ret == -ENOMEM) {
		call_answer(call, RPC_E_BUSY);
	} else if (ret) {
		log_warn_ratelimited(
			"refused a table that is %s",
			ret == -EUCLEAN ?
				"damaged, or for another store" :
				"of a newer format; upgrade riofs on this host");
		call_answer(call,
			    ret == -EUCLEAN ? RPC_E_INVALID : RPC_E_VERSION);
	} else {
		list_add_tail(&call->installing, &service->installing);
		service->neighbours.nr_busy++;
		installer_submit(service->installer, &call->installation);
	}
}

void csd_service_answer_installed(struct csd_service *service)
{
	struct call *call;

	while ((call = list_first_entry_or_null(&service->installing,
						struct call, installing)) &&
	       call->installation.status >= 0) {
		list_del_init(&call->installing);
		service->neighbours.nr_busy--;
		call_answer(call, call->installation.status);
	}
}
