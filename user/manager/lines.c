// SPDX-License-Identifier: GPL-2.0
/*
 * A line has one heartbeat and one slice under way at most. A closed line frees
 * itself when both have ended.
 */
#include "user/manager/lines.h"

#include <uuid/uuid.h>

#include "user/manager/clerk.h"
#include "user/util/log.h"

struct line {
	struct lines *lines; /* NULL once it is closed */
	u32 store; /* NO_STORE for a scout */
	struct link_config to;
	struct link *link;

	bool displaced; /* another store has answered in its place */
	bool beating;
	u32 prompt_beats; /* so many follow each other with no pause */
	struct link_call beat;
	struct rpc_heartbeat heartbeat;
	struct rpc_heartbeat_response answer;

	bool pushing;
	bool push_failed; /* in this round */
	u64 slice_version;
	void *slice;
	struct rio_buf buf;
	struct rio_loop *loop;
	struct link_call push;
	struct rpc_table request;
	struct rpc_response receipt;
};

static void line_beat(struct line *line);
static void line_push(struct line *line);

/* Returns true if @line is closed, and so must not be used. */
static bool line_reap(struct line *line)
{
	if (line->lines)
		return false;
	if (!line->beating && !line->pushing)
		free(line);
	return true;
}

static void line_end_push(struct line *line)
{
	rio_buf_put(line->loop, &line->buf);
	free(line->slice);
	line->slice = NULL;
	line->pushing = false;
}

static void line_close(struct line **slot)
{
	struct line *line = *slot;

	if (!line)
		return;
	*slot = NULL;
	line->lines = NULL;
	if (line->pushing && !line->buf.data)
		line_end_push(line);
	link_destroy(line->link);
	line_reap(line);
}

static struct line *line_open(struct lines *lines, u32 store,
			      const struct addr *addr)
{
	struct line *line = calloc(1, sizeof(*line));

	if (!line)
		return NULL;
	line->lines = lines;
	line->loop = lines->loop;
	line->store = store;
	line->to.origin = lines->origin;
	line->to.addr = *addr;
	uuid_copy(line->to.cluster, lines->cluster->uuid);
	uuid_copy(line->to.meta, lines->cluster->meta_uuid);
	if (store != NO_STORE)
		uuid_copy(line->to.store,
			  lines->steward->table->stores[store].uuid);
	line->link = link_create(lines->loop, &line->to);
	if (line->link)
		return line;
	free(line);
	return NULL;
}

static void scout_answered(struct line *line)
{
	struct sighting sighting = {
		.addr = line->to.addr,
		.table_version = le64_to_cpu(line->answer.table_version),
		.at = manager_now_ms(),
	};

	uuid_copy(sighting.uuid, link_greeting(line->link)->store);
	steward_sight(line->lines->steward, &sighting);
	line->lines->news(line->lines);
}

static void store_answered(struct line *line)
{
	struct lines *lines = line->lines;

	if (steward_hear(lines->steward, line->store, manager_now_ms(),
			 &line->heartbeat, &line->answer))
		lines->news(lines);
	line_push(line);
	if (line->prompt_beats)
		line_beat(line);
}

static void beat_done(struct link_call *call, int error)
{
	struct line *line = container_of(call, struct line, beat);

	line->beating = false;
	if (line_reap(line))
		return;
	line->displaced = error &&
			  link_refusal(line->link) == RPC_E_WRONG_STORE;
	if (error || line->answer.rsp.status)
		return;
	if (line->store == NO_STORE)
		scout_answered(line);
	else
		store_answered(line);
}

static void line_beat(struct line *line)
{
	if (!line || line->beating)
		return;
	if (line->store != NO_STORE)
		steward_heartbeat(line->lines->steward, line->store,
				  manager_now_ms(), &line->heartbeat);
	rpc_hdr_encode(&line->heartbeat.hdr, RPC_HEARTBEAT, 0, line->to.origin,
		       0);
	line->beat = (struct link_call){
		.head = &line->heartbeat.hdr,
		.head_len = sizeof(line->heartbeat),
		.response = &line->answer.rsp,
		.done = beat_done,
	};
	line->prompt_beats -= !!line->prompt_beats;
	line->beating = true;
	link_call(line->link, &line->beat);
}

static void push_done(struct link_call *call, int error)
{
	struct line *line = container_of(call, struct line, push);
	u32 status = le32_to_cpu(line->receipt.status);

	line_end_push(line);
	if (line_reap(line))
		return;
	line->push_failed = error || status;
	if (!error)
		steward_slice_answered(line->lines->steward, line->store,
				       line->slice_version, status,
				       manager_now_ms());
	if (line->push_failed)
		return;
	/* After a revocation, the first only fetches a stamp that counts. */
	line->prompt_beats = 2;
	line_beat(line);
	line_push(line);
	line->lines->news(line->lines);
}

static void push_granted(struct rio_buf *buf)
{
	struct line *line = container_of(buf, struct line, buf);
	u32 len = le32_to_cpu(line->request.len);

	memcpy(buf->data, line->slice, len);
	line->push = (struct link_call){
		.head = &line->request.hdr,
		.head_len = sizeof(line->request),
		.body = buf->data,
		.body_len = len,
		.buf = buf,
		.response = &line->receipt,
		.done = push_done,
	};
	link_call(line->link, &line->push);
}

static void line_push(struct line *line)
{
	const struct steward *steward = line->lines->steward;
	size_t len;

	if (line->pushing || line->push_failed ||
	    !steward_owes_slice(steward, line->store) ||
	    chain_table_encode(steward->table, line->store, &line->slice, &len))
		return;
	line->pushing = true;
	line->slice_version = steward->table->version;
	line->request = (struct rpc_table){ .len = cpu_to_le32(len) };
	rpc_hdr_encode(&line->request.hdr, RPC_TABLE, 0, line->to.origin, 0);
	line->buf = (struct rio_buf){};
	if (rio_buf_get(line->loop, &line->buf, len, push_granted))
		push_granted(&line->buf);
}

static void follow_store(struct lines *lines, u32 index)
{
	const struct chain_store *store = &lines->steward->table->stores[index];
	bool wanted = store_is_present(store) && store_has_address(store) &&
		      !uuid_is_null(store->uuid);
	struct line **line = &lines->stores[index];
	struct line **scout = &lines->scouts[index];

	if (*line && (!wanted || uuid_compare((*line)->to.store, store->uuid) ||
		      !addr_equal(&(*line)->to.addr, &store->addr))) {
		line_close(line);
		lines->strays_are_current = false;
	}
	if (*scout && !addr_equal(&(*scout)->to.addr, &store->addr))
		line_close(scout);
	if (wanted && !*line) {
		*line = line_open(lines, index, &store->addr);
		line_beat(*line);
		lines->strays_are_current = false;
	}
}

void lines_hurry(struct lines *lines)
{
	for (u32 i = 0; i < lines->steward->table->nr_stores; i++) {
		const struct view *view = &lines->steward->views[i];
		struct line *line;

		follow_store(lines, i);
		line = lines->stores[i];
		if (!line)
			continue;
		line_push(line);
		if (view->revoke && !line->heartbeat.flags) {
			line->prompt_beats = 1;
			line_beat(line);
		}
	}
}

static void close_strays(struct lines *lines)
{
	vector_for_each(stray, &lines->strays)
		line_close(stray);
	lines->strays.nr = 0;
}

static void beat_strays(struct lines *lines)
{
	const struct steward_policy *policy = lines->steward->policy;

	if (!lines->strays_are_current) {
		close_strays(lines);
		for (u32 i = 0; i < policy->nr_listed; i++) {
			const struct addr *addr = &policy->listed[i];
			struct line *line = NULL;

			if (chain_table_find_at(lines->steward->table, addr) ==
			    NO_STORE)
				line = line_open(lines, NO_STORE, addr);
			if (line && vector_push(&lines->strays, &line))
				line_close(&line);
		}
		lines->strays_are_current = true;
	}
	vector_for_each(stray, &lines->strays)
		line_beat(*stray);
}

static void log_silence(struct lines *lines, u32 index, u64 now)
{
	const struct chain_store *store = &lines->steward->table->stores[index];
	struct line *line = lines->stores[index] ?: lines->scouts[index];
	struct view *view = &lines->steward->views[index];

	if (!line || !store_is_present(store) || view->said_silent ||
	    view_silent_ms(view, now) < LEASE_EVICTION_MS)
		return;
	view->said_silent = true;
	if (link_failing_ms(line->link) && *link_why(line->link))
		log_warn("%s", link_why(line->link));
	else
		log_warn("%s: does not answer", addr_str(&store->addr));
}

/*
 * Returns whether the store is missing. One that is only slow gets no scout, as
 * every connect would add to its load.
 */
static bool scout_for(struct lines *lines, u32 index, u64 now)
{
	const struct chain_store *store = &lines->steward->table->stores[index];
	const struct view *view = &lines->steward->views[index];
	const struct line *line = lines->stores[index];
	struct line **scout = &lines->scouts[index];

	if (!store->role || (line && !line->displaced))
		line_close(scout);
	else if (!*scout && store_has_address(store))
		*scout = line_open(lines, NO_STORE, &store->addr);
	line_beat(*scout);
	log_silence(lines, index, now);
	return store->role &&
	       (!line || view_silent_ms(view, now) >= LEASE_EVICTION_MS);
}

void lines_beat(struct lines *lines)
{
	u64 now = manager_now_ms();
	bool missing = false;

	for (u32 i = 0; i < lines->steward->table->nr_stores; i++) {
		follow_store(lines, i);
		if (lines->stores[i])
			lines->stores[i]->push_failed = false;
		line_beat(lines->stores[i]);
		missing |= scout_for(lines, i, now);
	}
	if (missing)
		beat_strays(lines);
}

void lines_close(struct lines *lines)
{
	for (u32 i = 0; i < LAYOUT_STORES_MAX; i++) {
		line_close(&lines->stores[i]);
		line_close(&lines->scouts[i]);
	}
	close_strays(lines);
	free(lines->strays.at);
	memset(&lines->strays, 0, sizeof(lines->strays));
	lines->strays_are_current = false;
}
