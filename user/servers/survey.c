// SPDX-License-Identifier: GPL-2.0
#include "user/servers/survey.h"

#include <stdlib.h>
#include <uuid/uuid.h>

#include "proto/rpc/cluster.h"
#include "user/client/ways.h"
#include "user/link/link.h"

struct survey {
	struct rio_loop *loop;
	bool slices;
	u32 nr_waiting;
};

struct probe {
	struct survey *survey;
	struct sounding *sounding;
	struct link *link;
	struct link_call call;
	struct rpc_heartbeat heartbeat;
	struct rpc_heartbeat_response answer;
	struct rpc_slice request;
	struct rpc_slice_response page;
	u8 *slice;
	u32 slice_len;
};

int survey_create_loop(struct rio_loop **loop, struct error *err)
{
	struct rio_config config = RIO_CONFIG_V1;

	config.offer = link_terms();
	config.spin_us = 0;
	config.max_conns = 3 * LAYOUT_STORES_MAX;
	config.local = ways_include_local();
	return rio_loop_create(&config, loop, err);
}

u64 survey_draw_origin(void)
{
	u64 origin;

	arc4random_buf(&origin, sizeof(origin));
	return origin | 1;
}

static void probe_end(struct probe *probe)
{
	if (!--probe->survey->nr_waiting)
		rio_loop_stop(probe->survey->loop);
}

/* Ends @probe if the call has failed. */
static bool probe_failed(struct probe *probe, int error)
{
	struct sounding *sounding = probe->sounding;
	u32 status = error ? 0 : le32_to_cpu(probe->call.response->status);

	sounding->refusal = link_refusal(probe->link);
	if (error)
		sounding->error = error_set(&sounding->why, error, "%s",
					    link_why(probe->link));
	else if (status)
		sounding->error = error_set(&sounding->why, -EREMOTEIO,
					    "%s: %s", addr_str(&sounding->addr),
					    rpc_status_text(status));
	if (sounding->error)
		probe_end(probe);
	return sounding->error;
}

static void ask_for_page(struct probe *probe, u32 offset);

/* Returns 1 if there is more. */
static int take_page(struct probe *probe)
{
	u32 offset = le32_to_cpu(probe->request.offset);
	u32 len = le32_to_cpu(probe->page.len);

	if (!offset && len && len <= CHAIN_TABLE_SIZE_MAX) {
		probe->slice_len = len;
		probe->slice = malloc(len);
		if (!probe->slice)
			return -ENOMEM;
	}
	if (!len || len != probe->slice_len)
		return -EUCLEAN;
	memcpy(probe->slice + offset, probe->page.bytes,
	       min_t(u32, len - offset, RPC_SLICE_PAGE));
	if (len - offset > RPC_SLICE_PAGE)
		return 1;
	return chain_table_decode(probe->slice, len, false,
				  &probe->sounding->slice);
}

static void page_done(struct link_call *call, int error)
{
	struct probe *probe = container_of(call, struct probe, call);
	struct sounding *sounding = probe->sounding;
	int ret;

	if (error == -ESHUTDOWN || probe_failed(probe, error))
		return;
	ret = take_page(probe);
	if (ret > 0) {
		ask_for_page(probe, le32_to_cpu(probe->request.offset) +
					    RPC_SLICE_PAGE);
		return;
	}
	if (ret)
		sounding->error = error_sys(&sounding->why, ret,
					    "%s: reading its chain table",
					    addr_str(&sounding->addr));
	probe_end(probe);
}

static void ask_for_page(struct probe *probe, u32 offset)
{
	probe->request.hdr = probe->heartbeat.hdr;
	probe->request.hdr.type = cpu_to_le32(RPC_SLICE);
	probe->request.offset = cpu_to_le32(offset);
	probe->call = (struct link_call){
		.head = &probe->request.hdr,
		.head_len = sizeof(probe->request),
		.response = &probe->page.rsp,
		.done = page_done,
	};
	link_call(probe->link, &probe->call);
}

static void heartbeat_done(struct link_call *call, int error)
{
	struct probe *probe = container_of(call, struct probe, call);
	const struct rpc_heartbeat_response *answer = &probe->answer;
	struct sounding *sounding = probe->sounding;

	if (error == -ESHUTDOWN || probe_failed(probe, error))
		return;
	uuid_copy(sounding->uuid, link_greeting(probe->link)->store);
	sounding->incarnation = le64_to_cpu(answer->incarnation);
	sounding->loss_epoch = le32_to_cpu(answer->rsp.loss_epoch) ?: 1;
	sounding->table_version = le64_to_cpu(answer->table_version);
	sounding->total_bytes = le64_to_cpu(answer->total_bytes);
	sounding->free_bytes = le64_to_cpu(answer->free_bytes);
	sounding->used_bytes = le64_to_cpu(answer->used_bytes);
	sounding->copied_bytes = le64_to_cpu(answer->copied_bytes);
	sounding->mended_blocks = le64_to_cpu(answer->mended_blocks);
	sounding->dropping = answer->dropping;
	if (probe->survey->slices && sounding->table_version)
		ask_for_page(probe, 0);
	else
		probe_end(probe);
}

static void probe_start(struct probe *probe, struct link_config *to)
{
	struct sounding *sounding = probe->sounding;

	to->addr = sounding->addr;
	uuid_copy(to->store, sounding->expected);
	if (!to->addr.sa.sa_family) {
		sounding->error = error_set(&sounding->why, -EDESTADDRREQ,
					    "it has no address");
		return;
	}
	probe->link = link_create(probe->survey->loop, to);
	if (!probe->link) {
		sounding->error = error_sys(&sounding->why, -ENOMEM, "%s",
					    addr_str(&to->addr));
		return;
	}
	rpc_hdr_encode(&probe->heartbeat.hdr, RPC_HEARTBEAT, 0, to->origin, 0);
	probe->call = (struct link_call){
		.head = &probe->heartbeat.hdr,
		.head_len = sizeof(probe->heartbeat),
		.response = &probe->answer.rsp,
		.done = heartbeat_done,
	};
	probe->survey->nr_waiting++;
	link_call(probe->link, &probe->call);
}

static int probe_all(struct survey *survey, const struct meta_cluster *cluster,
		     struct sounding *soundings, u32 nr)
{
	struct link_config to = { .origin = survey_draw_origin() };
	struct probe *probes = calloc(nr, sizeof(*probes));
	int ret = probes ? 0 : -ENOMEM;

	uuid_copy(to.cluster, cluster->uuid);
	uuid_copy(to.meta, cluster->meta_uuid);
	for (u32 i = 0; probes && i < nr; i++) {
		probes[i].survey = survey;
		probes[i].sounding = &soundings[i];
		probe_start(&probes[i], &to);
	}
	if (survey->nr_waiting)
		ret = rio_loop_run(survey->loop);
	for (u32 i = 0; probes && i < nr; i++) {
		if (probes[i].link)
			link_destroy(probes[i].link);
		free(probes[i].slice);
	}
	rio_loop_destroy(survey->loop);
	free(probes);
	return ret;
}

void survey_run(const struct meta_cluster *cluster, struct sounding *soundings,
		u32 nr, bool slices)
{
	struct survey survey = { .slices = slices };
	struct error why;
	int ret;

	for (u32 i = 0; i < nr; i++) {
		struct sounding fresh = { .addr = soundings[i].addr };

		uuid_copy(fresh.expected, soundings[i].expected);
		soundings[i] = fresh;
	}
	ret = survey_create_loop(&survey.loop, &why);
	if (!ret) {
		ret = probe_all(&survey, cluster, soundings, nr);
		error_sys(&why, ret, "asking the servers");
	}
	for (u32 i = 0; ret && i < nr; i++) {
		soundings[i].error = ret;
		soundings[i].why = why;
	}
}
