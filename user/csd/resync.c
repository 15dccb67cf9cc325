// SPDX-License-Identifier: GPL-2.0
/*
 * A round syncs one target, chain by chain, under the view that the round began
 * with. A chain whose version has changed since is left to a later round, as is one
 * that fails. docs/replication.md has the steps.
 *
 * All happens in advance(), which runs whenever something has ended.
 */
#include <stdlib.h>

#include "user/csd/chores.h"
#include "user/csd/copier.h"
#include "user/util/log.h"

#define RETRY_MS 250
#define DRAIN_POLL_MS 10

/* One flush serves the chains that end within this time. */
#define BATCH_MS 1000
#define BATCH_MAX RPC_REPORTS_MAX

/* After this, other targets get a turn. */
#define ROUND_MS 30000

enum resync_step {
	RESYNC_IDLE,
	RESYNC_NEXT_CHAIN,
	RESYNC_DRAIN,
	RESYNC_TOMBSTONES,
	RESYNC_CLIENTS,
	RESYNC_FENCE,
	RESYNC_COMPARE,
	RESYNC_FLUSH,
	RESYNC_REPORT,
};

/* One side's stamps, a page at a time. */
struct listing {
	struct rpc_stamps_response page;
	u32 at;
	bool is_last;
	u64 inode; /* where the next page starts */
	u64 item;
};

struct resync {
	struct neighbours *neighbours;
	struct copier copier;
	struct rio_timer timer;
	enum resync_step step;
	bool is_waiting; /* for the buffer, or for an answer */
	u32 failure;
	bool has_failed; /* in this round */

	struct csd_view *view;
	u32 target;
	u64 round_ends_ms;
	bool has_tombstones;
	u32 next_chain;
	u32 chain;

	struct rio_buf buf;
	size_t cursor;
	struct listing ours;
	struct listing theirs;

	u32 batch[BATCH_MAX];
	u32 nr_batched;
	u64 batch_ends_ms;

	struct hop hop;
	union {
		struct rpc_file file;
		struct rpc_merge merge;
		struct rpc_stamps stamps;
	} request;
	struct rpc_response response;
};

static void advance(struct resync *resync);

static u32 version_of(const struct resync *resync, u32 chain)
{
	return resync->view->table->chains[chain].version;
}

/* The store that we have yet to sync on @id, or LAYOUT_STORES_MAX. */
static u32 target_of(const struct resync *resync, const struct csd_view *view,
		     u32 id)
{
	struct csd_place place = view_place(view, id);

	if (!place.chain || !chain_is_source(place.chain, place.position) ||
	    view_admit(view, id, CHAIN_READ, place.chain->version) ||
	    member_has_synced(resync->neighbours->member, id,
			      place.chain->version))
		return LAYOUT_STORES_MAX;
	return place.chain->members[place.position + 1].store;
}

static bool is_current(const struct resync *resync, u32 chain)
{
	return !view_admit(resync->neighbours->view, chain, CHAIN_READ,
			   version_of(resync, chain));
}

/* Each step returns true if the next can follow at once. */
static bool pause_for(struct resync *resync, u32 ms)
{
	rio_timer_start(resync->neighbours->loop, &resync->timer, ms);
	return false;
}

static void buffer_granted(struct rio_buf *buf)
{
	struct resync *resync = container_of(buf, struct resync, buf);

	resync->is_waiting = false;
	advance(resync);
}

/* The targets take turns, by their indexes. */
static bool begin_round(struct resync *resync)
{
	struct neighbours *neighbours = resync->neighbours;
	const struct csd_view *view = neighbours->view;
	u32 nearest = LAYOUT_STORES_MAX;

	for (u32 id = 0; view->table && id < view->table->nr_chains; id++) {
		u32 target = target_of(resync, view, id);

		if (target < LAYOUT_STORES_MAX)
			nearest = min_t(u32, nearest,
					(target - resync->target - 1) %
						LAYOUT_STORES_MAX);
	}
	if (nearest == LAYOUT_STORES_MAX || neighbours->stopping)
		return false;
	resync->target = (resync->target + 1 + nearest) % LAYOUT_STORES_MAX;
	resync->view = view_get(neighbours->view);
	resync->round_ends_ms = rio_now_ms() + ROUND_MS;
	resync->has_tombstones = false;
	resync->has_failed = false;
	resync->next_chain = 0;
	resync->nr_batched = 0;
	resync->step = RESYNC_NEXT_CHAIN;
	neighbours->nr_busy++;
	resync->is_waiting =
		!rio_buf_get(neighbours->loop, &resync->buf,
			     RPC_MERGE_MAX * sizeof(struct rpc_fact),
			     buffer_granted);
	return true;
}

static bool is_passing(u32 failure)
{
	return failure == RPC_E_BUSY || failure == RPC_E_STALE_CHAIN;
}

static void note_failure(struct resync *resync)
{
	if (!is_passing(resync->failure))
		log_warn_ratelimited("cannot sync chain %u to %s: %s",
				     resync->chain,
				     addr_str(&resync->view->table
						       ->stores[resync->target]
						       .addr),
				     rpc_status_text(resync->failure));
	resync->failure = RPC_OK;
	resync->has_failed = true;
}

static bool end_round(struct resync *resync)
{
	rio_buf_put(resync->neighbours->loop, &resync->buf);
	view_put(resync->view);
	resync->view = NULL;
	resync->step = RESYNC_IDLE;
	resync->neighbours->nr_busy--;
	return pause_for(resync, resync->has_failed ? RETRY_MS : 0);
}

static void answered(struct hop *hop, u32 status)
{
	struct resync *resync = container_of(hop, struct resync, hop);

	resync->is_waiting = false;
	resync->failure = resync->failure ?: status;
	advance(resync);
}

static bool call(struct resync *resync, u32 body_len,
		 struct rpc_response *response,
		 void (*done)(struct hop *hop, u32 status))
{
	struct rpc_hdr *head = &resync->request.file.hdr;

	resync->hop = (struct hop){
		.call.head = head,
		.call.head_len = rpc_request_size(le32_to_cpu(head->type)),
		.call.body = resync->buf.data,
		.call.body_len = body_len,
		.call.buf = &resync->buf,
		.call.response = response,
		.chain = resync->chain,
		.store = resync->target,
		.done = done,
	};
	resync->is_waiting = hop_send(resync->neighbours, &resync->hop,
				      LANE_BACKGROUND);
	if (!resync->is_waiting)
		resync->failure = RPC_E_BUSY;
	return true;
}

static bool send_facts(struct resync *resync, u32 nr)
{
	hop_encode(resync->neighbours, &resync->request.file, RPC_MERGE,
		   resync->chain, version_of(resync, resync->chain));
	resync->request.merge.nr_facts = cpu_to_le32(nr);
	resync->request.merge.reserved = 0;
	return call(resync, nr * sizeof(struct rpc_fact), &resync->response,
		    answered);
}

static bool next_chain(struct resync *resync)
{
	u32 nr_chains = resync->view->table->nr_chains,
	    *id = &resync->next_chain;
	u64 now = rio_now_ms();

	while (*id < nr_chains &&
	       (target_of(resync, resync->view, *id) != resync->target ||
		!is_current(resync, *id)))
		++*id;
	if (now >= resync->round_ends_ms)
		*id = nr_chains;
	if (resync->nr_batched &&
	    (*id == nr_chains || now >= resync->batch_ends_ms ||
	     resync->nr_batched == BATCH_MAX)) {
		resync->step = RESYNC_FLUSH;
		return true;
	}
	if (*id == nr_chains)
		return end_round(resync);
	if (!resync->nr_batched)
		resync->batch_ends_ms = now + BATCH_MS;
	resync->chain = (*id)++;
	resync->step = RESYNC_DRAIN;
	return true;
}

/* An earlier member may have shown those to a reader, and the target lacks them. */
static bool drain(struct resync *resync)
{
	if (store_has_older_pending(resync->neighbours->member->store,
				    resync->chain,
				    version_of(resync, resync->chain)))
		return pause_for(resync, DRAIN_POLL_MS);
	resync->cursor = 0;
	resync->step = resync->has_tombstones ? RESYNC_CLIENTS :
						RESYNC_TOMBSTONES;
	return true;
}

static bool send_tombstones(struct resync *resync)
{
	u32 nr = store_list_facts(resync->neighbours->member->store,
				  STORE_TOMBSTONES, &resync->cursor,
				  resync->buf.data);

	if (!resync->cursor) {
		resync->has_tombstones = true;
		resync->step = RESYNC_CLIENTS;
	}
	return !nr || send_facts(resync, nr);
}

static bool send_clients(struct resync *resync)
{
	u32 nr = store_list_facts(resync->neighbours->member->store,
				  resync->chain, &resync->cursor,
				  resync->buf.data);

	if (!resync->cursor)
		resync->step = RESYNC_FENCE;
	return !nr || send_facts(resync, nr);
}

/* A copy that was given up must not land behind the comparison. */
static bool send_fence(struct resync *resync)
{
	struct rpc_fact *fact = resync->buf.data;

	memset(&resync->ours, 0, sizeof(resync->ours));
	memset(&resync->theirs, 0, sizeof(resync->theirs));
	resync->step = RESYNC_COMPARE;
	*fact = (struct rpc_fact){
		.origin = cpu_to_le64(resync->neighbours->member->incarnation),
		.epoch = cpu_to_le32(resync->copier.epoch),
	};
	return !fact->epoch || send_facts(resync, 1);
}

static const struct rpc_stamp *listing_peek(const struct listing *listing)
{
	if (listing->at >= le32_to_cpu(listing->page.nr_stamps))
		return NULL;
	return &listing->page.stamps[listing->at];
}

static bool listing_needs_page(const struct listing *listing)
{
	return !listing_peek(listing) && !listing->is_last;
}

/* Returns false unless the page goes on in order from the one before. */
static bool listing_turn(struct listing *listing)
{
	u32 nr = le32_to_cpu(listing->page.nr_stamps);

	listing->at = 0;
	listing->is_last = nr < RPC_STAMPS_MAX;
	for (u32 i = 0; i < min_t(u32, nr, RPC_STAMPS_MAX); i++) {
		u64 inode = le64_to_cpu(listing->page.stamps[i].inode);
		u64 item = le64_to_cpu(listing->page.stamps[i].item);

		if (inode > RPC_INODE_MAX || item > RPC_ITEM_MAX ||
		    inode < listing->inode ||
		    (inode == listing->inode && item < listing->item))
			return false;
		listing->inode = inode;
		listing->item = item + 1;
	}
	return nr <= RPC_STAMPS_MAX;
}

static void listed(struct hop *hop, u32 status)
{
	struct resync *resync = container_of(hop, struct resync, hop);

	if (!status && !listing_turn(&resync->theirs))
		status = RPC_E_INVALID;
	answered(hop, status);
}

static bool list_theirs(struct resync *resync)
{
	struct rpc_stamps *request = &resync->request.stamps;

	hop_encode(resync->neighbours, &resync->request.file, RPC_STAMPS,
		   resync->chain, version_of(resync, resync->chain));
	request->chunk.inode = cpu_to_le64(resync->theirs.inode);
	request->item = cpu_to_le64(resync->theirs.item);
	return call(resync, 0, &resync->theirs.page.rsp, listed);
}

static bool list_ours(struct resync *resync)
{
	struct listing *ours = &resync->ours;

	store_list_stamps(resync->neighbours->member->store, resync->chain,
			  ours->inode, ours->item, &ours->page);
	listing_turn(ours);
	return true;
}

/* One that is missing comes last. */
static int order(const struct rpc_stamp *a, const struct rpc_stamp *b)
{
	if (!a || !b)
		return a ? -1 : 1;
	if (a->inode != b->inode)
		return le64_to_cpu(a->inode) < le64_to_cpu(b->inode) ? -1 : 1;
	if (a->item != b->item)
		return le64_to_cpu(a->item) < le64_to_cpu(b->item) ? -1 : 1;
	return 0;
}

/* A file that the target lacks gets its generation, but no word, with a span. */
static bool follows_from_next(const struct listing *ours)
{
	const struct rpc_stamp *stamp = listing_peek(ours);

	return !stamp->item && !(le64_to_cpu(stamp->stamp) & RPC_STAMP_WORDS) &&
	       ours->at + 1 < le32_to_cpu(ours->page.nr_stamps) &&
	       stamp[1].inode == stamp->inode;
}

static bool compare(struct resync *resync)
{
	const struct rpc_stamp *ours = listing_peek(&resync->ours);
	const struct rpc_stamp *theirs = listing_peek(&resync->theirs);
	const struct rpc_stamp *first;
	int sign = order(ours, theirs);

	if (listing_needs_page(&resync->theirs))
		return list_theirs(resync);
	if (listing_needs_page(&resync->ours))
		return list_ours(resync);
	if (!ours && !theirs) {
		if (resync->copier.nr_busy)
			return false;
		resync->batch[resync->nr_batched++] = resync->chain;
		resync->step = RESYNC_NEXT_CHAIN;
		return true;
	}

	first = sign <= 0 ? ours : theirs;
	if (sign > 0 || (sign ? !follows_from_next(&resync->ours) :
				ours->stamp != theirs->stamp)) {
		u32 delay_ms = copier_delay_ms(&resync->copier);

		if (resync->copier.nr_busy == COPIES_MAX)
			return false;
		if (delay_ms)
			return pause_for(resync,
					 min_t(u32, delay_ms, RETRY_MS));
		copier_start(&resync->copier, resync->chain,
			     version_of(resync, resync->chain), resync->target,
			     le64_to_cpu(first->inode),
			     le64_to_cpu(first->item));
	}
	resync->ours.at += sign <= 0;
	resync->theirs.at += sign >= 0;
	return true;
}

/* Any chain that is still current will do, since the whole store is flushed. */
static bool flush(struct resync *resync)
{
	resync->step = RESYNC_REPORT;
	for (u32 i = 0; i < resync->nr_batched; i++) {
		resync->chain = resync->batch[i];
		if (is_current(resync, resync->chain))
			return send_facts(resync, 0);
	}
	resync->nr_batched = 0;
	return true;
}

static bool report(struct resync *resync)
{
	while (resync->nr_batched) {
		u32 chain = resync->batch[--resync->nr_batched];

		member_report(resync->neighbours->member, RPC_REPORT_SYNCED,
			      chain, version_of(resync, chain));
	}
	resync->step = RESYNC_NEXT_CHAIN;
	return true;
}

/* One chain's trouble must keep neither the others nor the batch waiting. */
static bool recover(struct resync *resync)
{
	bool ends_round = resync->neighbours->stopping ||
			  resync->step == RESYNC_REPORT;

	if (resync->step != RESYNC_COMPARE || resync->failure == RPC_E_BUSY)
		resync->round_ends_ms = 0;
	note_failure(resync);
	resync->step = RESYNC_NEXT_CHAIN;
	return !ends_round || end_round(resync);
}

static bool take_step(struct resync *resync)
{
	static bool (*const steps[])(struct resync *resync) = {
		[RESYNC_IDLE] = begin_round,
		[RESYNC_NEXT_CHAIN] = next_chain,
		[RESYNC_DRAIN] = drain,
		[RESYNC_TOMBSTONES] = send_tombstones,
		[RESYNC_CLIENTS] = send_clients,
		[RESYNC_FENCE] = send_fence,
		[RESYNC_COMPARE] = compare,
		[RESYNC_FLUSH] = flush,
		[RESYNC_REPORT] = report,
	};

	if (resync->step != RESYNC_IDLE && resync->neighbours->stopping)
		resync->failure = RPC_E_BUSY;
	if (resync->failure)
		return !resync->copier.nr_busy && recover(resync);
	return steps[resync->step](resync);
}

static void advance(struct resync *resync)
{
	neighbours_view(resync->neighbours);
	while (!resync->is_waiting && take_step(resync))
		;
}

static void copied(struct copier *copier, u32 status)
{
	struct resync *resync = container_of(copier, struct resync, copier);

	resync->failure = resync->failure ?: status;
	advance(resync);
}

static void tick(struct rio_timer *timer)
{
	advance(container_of(timer, struct resync, timer));
}

void resync_poke(struct resync *resync)
{
	if (!rio_timer_running(&resync->timer) || resync->neighbours->stopping)
		advance(resync);
}

struct resync *resync_create(struct neighbours *neighbours,
			     struct store_queue *queue)
{
	struct resync *resync = calloc(1, sizeof(*resync));

	if (!resync)
		return NULL;
	resync->neighbours = neighbours;
	resync->copier.neighbours = neighbours;
	resync->copier.queue = queue;
	resync->copier.copied = copied;
	resync->timer.fire = tick;
	return resync;
}
