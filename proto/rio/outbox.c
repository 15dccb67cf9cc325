// SPDX-License-Identifier: GPL-2.0
/*
 * A channel's outgoing messages. Each gets its id when it first goes to a path,
 * and stays here until the peer has taken it, over whichever path.
 */
#include "proto/rio/jobs.h"
#include "proto/rio/report.h"

/* However unhurried, so many are not kept on a path without asking. */
#define RIO_UNPROBED_MSGS_MAX 16U
#define RIO_UNPROBED_BYTES_MAX (512U << 10)

static struct rio_parcel *rio_first_parcel(const struct list_head *queue)
{
	if (list_empty(queue))
		return NULL;
	return list_entry(queue->next, struct rio_parcel, link);
}

static struct rio_parcel *rio_oldest_parcel(const struct rio_outbox *outbox)
{
	if (list_empty(&outbox->by_id))
		return NULL;
	return list_entry(outbox->by_id.next, struct rio_parcel, by_id);
}

void rio_outbox_init(struct rio_outbox *outbox)
{
	outbox->next_id = RIO_FIRST_ID;
	INIT_LIST_HEAD(&outbox->moved);
	INIT_LIST_HEAD(&outbox->unordered);
	INIT_LIST_HEAD(&outbox->ordered);
	INIT_LIST_HEAD(&outbox->by_id);
	INIT_LIST_HEAD(&outbox->finished);
}

u32 rio_outbox_floor(const struct rio_outbox *outbox)
{
	const struct rio_parcel *oldest = rio_oldest_parcel(outbox);

	return oldest ? oldest->id : outbox->next_id;
}

void rio_outbox_add(struct rio_paths *paths, struct rio_parcel *parcel)
{
	struct rio_outbox *outbox = &paths->outbox;

	parcel->state = RIO_PARCEL_WAITING;
	parcel->numbered = false;
	parcel->moved = false;
	parcel->taken = false;
	parcel->kept_ms = 0;
	outbox->nr_homed += !!parcel->home;
	INIT_LIST_HEAD(&parcel->by_id);
	list_add_tail(&parcel->link,
		      parcel->ordered ? &outbox->ordered : &outbox->unordered);
	rio_paths_hurry(paths);
}

static bool rio_parcel_may_lend(const struct rio_paths *paths,
				const struct rio_parcel *parcel)
{
	for (u32 i = 0; i < RIO_PATHS_MAX; i++)
		if (paths->path[i].state == RIO_PATH_UP &&
		    rio_flow_spares_copy(paths->path[i].flow, parcel->len))
			return true;
	return parcel->reply_len || parcel->len > RIO_EARLY_MAX;
}

/* The receiver copies an early arrival, so one that lends waits here instead. */
static bool rio_outbox_may_order(const struct rio_paths *paths,
				 const struct rio_parcel *parcel)
{
	return !paths->outbox.nr_ordered ||
	       (paths->outbox.nr_ordered < RIO_EARLY_SLOTS && !parcel->home &&
		!rio_parcel_may_lend(paths, parcel));
}

static struct rio_parcel *rio_outbox_peek(const struct rio_paths *paths)
{
	const struct rio_outbox *outbox = &paths->outbox;
	struct rio_parcel *parcel = rio_first_parcel(&outbox->moved);

	if (parcel ||
	    outbox->next_id - rio_outbox_floor(outbox) >= RIO_ID_WINDOW)
		return parcel;
	parcel = rio_first_parcel(&outbox->ordered);
	if (parcel && rio_outbox_may_order(paths, parcel))
		return parcel;
	return rio_first_parcel(&outbox->unordered);
}

/* Its loan's path, or else the one with the least in flight; equals take turns. */
static u32 rio_outbox_route(const struct rio_paths *paths,
			    const struct rio_parcel *parcel)
{
	u32 best = RIO_NO_PATH;

	for (u32 i = 1; i <= RIO_PATHS_MAX; i++) {
		u32 number = (paths->outbox.last_path + i) % RIO_PATHS_MAX;
		const struct rio_path *path = &paths->path[number];

		if (path->state != RIO_PATH_UP)
			continue;
		if (path->flow == parcel->home)
			return number;
		if (best == RIO_NO_PATH ||
		    path->bytes < paths->path[best].bytes)
			best = number;
	}
	return best;
}

static void rio_outbox_number(struct rio_outbox *outbox,
			      struct rio_parcel *parcel)
{
	parcel->numbered = true;
	parcel->id = outbox->next_id++;
	parcel->after = 0;
	list_add_tail(&parcel->by_id, &outbox->by_id);
	if (!parcel->ordered)
		return;
	if (outbox->nr_ordered++)
		parcel->after = parcel->id - outbox->last_ordered;
	outbox->last_ordered = parcel->id;
}

static u32 rio_parcel_weight(const struct rio_parcel *parcel)
{
	return parcel->len + parcel->reply_len;
}

static void rio_parcel_leave_home(struct rio_outbox *outbox,
				  struct rio_parcel *parcel)
{
	outbox->nr_homed -= !!parcel->home;
	parcel->home = NULL;
}

struct rio_parcel *rio_outbox_next(struct rio_paths *paths)
{
	struct rio_outbox *outbox = &paths->outbox;
	struct rio_parcel *parcel = rio_outbox_peek(paths);
	u32 number = parcel ? rio_outbox_route(paths, parcel) : RIO_NO_PATH;
	bool orphaned;

	if (number == RIO_NO_PATH)
		return NULL;
	if (!parcel->numbered)
		rio_outbox_number(outbox, parcel);
	list_del_init(&parcel->link);
	parcel->state = RIO_PARCEL_POSTED;
	parcel->path = number;
	paths->path[number].bytes += rio_parcel_weight(parcel);
	outbox->last_path = number;

	orphaned = parcel->home && parcel->home != paths->path[number].flow;
	rio_parcel_leave_home(outbox, parcel);
	parcel->envelope = (struct rio_wire_envelope){
		.len = cpu_to_le32(RIO_ENVELOPE_SIZE + parcel->len),
		.id = cpu_to_le32(parcel->id),
		.after = cpu_to_le16(parcel->after),
		.flags = cpu_to_le16(parcel->moved || orphaned ?
					     RIO_ENVELOPE_MOVED :
					     0),
	};
	rio_report_fill(paths, &parcel->envelope.report);
	return parcel;
}

static bool rio_paths_lend(const struct rio_paths *paths)
{
	for (u32 i = 0; i < RIO_PATHS_MAX; i++) {
		const struct rio_flow *flow = paths->path[i].flow;

		if (paths->path[i].state == RIO_PATH_UP &&
		    (flow->lender.nr_loans || !list_empty(&flow->loans)))
			return true;
	}
	return false;
}

static struct rio_parcel *rio_newest_homed(const struct list_head *queue)
{
	for (struct list_head *at = queue->prev; at != queue; at = at->prev)
		if (list_entry(at, struct rio_parcel, link)->home)
			return list_entry(at, struct rio_parcel, link);
	return NULL;
}

/*
 * A reply waits for an older message, which may wait for a slot that one of our
 * loans has. If the peer's replies wait likewise, no loan would ever go back.
 */
struct rio_parcel *rio_outbox_take_stalled(struct rio_paths *paths)
{
	struct rio_outbox *outbox = &paths->outbox;
	struct rio_parcel *parcel;

	if (!outbox->nr_homed || !rio_paths_lend(paths))
		return NULL;
	parcel = rio_newest_homed(&outbox->unordered) ?:
			 rio_newest_homed(&outbox->ordered);
	rio_parcel_leave_home(outbox, parcel);
	return parcel;
}

static void rio_parcel_strike(struct rio_outbox *outbox,
			      struct rio_parcel *parcel)
{
	if (list_empty(&parcel->by_id))
		return;
	list_del_init(&parcel->by_id);
	outbox->nr_ordered -= parcel->ordered;
}

static void rio_parcel_move(struct rio_paths *paths, struct rio_parcel *parcel,
			    enum rio_parcel_state state)
{
	if (parcel->state == RIO_PARCEL_POSTED ||
	    parcel->state == RIO_PARCEL_KEPT)
		paths->path[parcel->path].bytes -= rio_parcel_weight(parcel);
	list_del_init(&parcel->link);
	parcel->state = state;
}

static void rio_parcel_finish(struct rio_paths *paths,
			      struct rio_parcel *parcel)
{
	rio_parcel_strike(&paths->outbox, parcel);
	rio_parcel_move(paths, parcel, RIO_PARCEL_FINISHED);
	list_add_tail(&parcel->link, &paths->outbox.finished);
}

static void rio_parcel_requeue(struct rio_paths *paths,
			       struct rio_parcel *parcel)
{
	rio_parcel_move(paths, parcel, RIO_PARCEL_WAITING);
	list_add_tail(&parcel->link, &paths->outbox.moved);
	parcel->moved = true;
	if (!rio_paths_exhausted(paths))
		paths->stats.count[RIO_STAT_MESSAGES_MOVED]++;
}

static void rio_path_ask_for_acks(struct rio_path *path)
{
	path->flow->probe_due = true;
	path->unprobed_msgs = 0;
	path->unprobed_bytes = 0;
}

static void rio_parcel_keep(struct rio_path *path, struct rio_parcel *parcel)
{
	parcel->state = RIO_PARCEL_KEPT;
	path->unprobed_msgs++;
	path->unprobed_bytes += parcel->len;
	if (!parcel->unhurried ||
	    path->unprobed_msgs >= RIO_UNPROBED_MSGS_MAX ||
	    path->unprobed_bytes >= RIO_UNPROBED_BYTES_MAX)
		rio_path_ask_for_acks(path);
}

void rio_outbox_settle(struct rio_paths *paths, struct rio_parcel *parcel,
		       enum rio_fate fate)
{
	struct rio_path *path = &paths->path[parcel->path];

	if (parcel->taken || fate == RIO_FATE_TAKEN)
		rio_parcel_finish(paths, parcel);
	else if (fate == RIO_FATE_SENT && path->state == RIO_PATH_UP)
		rio_parcel_keep(path, parcel);
	else
		rio_parcel_requeue(paths, parcel);
}

void rio_outbox_evacuate(struct rio_paths *paths, u32 path)
{
	struct rio_parcel *parcel;

	list_for_each_entry(parcel, &paths->outbox.by_id, by_id)
		if (parcel->state == RIO_PARCEL_KEPT && parcel->path == path)
			rio_parcel_requeue(paths, parcel);
}

static void rio_parcel_taken(struct rio_paths *paths, struct rio_parcel *parcel)
{
	struct rio_path *path = &paths->path[parcel->path];

	if (parcel->state == RIO_PARCEL_KEPT) {
		path->unprobed_msgs -= !!path->unprobed_msgs;
		path->unprobed_bytes -= min_t(u32, path->unprobed_bytes,
					      parcel->len);
	}
	parcel->taken = true;
	if (parcel->state == RIO_PARCEL_POSTED)
		rio_parcel_strike(&paths->outbox, parcel);
	else
		rio_parcel_finish(paths, parcel);
}

void rio_outbox_take_ack(struct rio_paths *paths, u32 ack, u64 taken)
{
	struct rio_parcel *parcel, *next;

	list_for_each_entry_safe(parcel, next, &paths->outbox.by_id, by_id) {
		u32 beyond = parcel->id - ack - 1;

		if (rio_id_before(parcel->id, ack) ||
		    (beyond < 64 && taken >> beyond & 1))
			rio_parcel_taken(paths, parcel);
		else if (parcel->id != ack &&
			 (beyond >= 64 || !(taken >> beyond)))
			break;
	}
}

struct rio_parcel *rio_outbox_take_finished(struct rio_paths *paths)
{
	struct rio_parcel *parcel = rio_first_parcel(&paths->outbox.finished);

	if (parcel)
		rio_parcel_move(paths, parcel, RIO_PARCEL_IDLE);
	return parcel;
}

/* Others may have been sent to follow an ordered one. */
bool rio_outbox_may_drop(const struct rio_parcel *parcel, bool even_if_sent)
{
	if (parcel->state == RIO_PARCEL_IDLE ||
	    parcel->state == RIO_PARCEL_FINISHED ||
	    (parcel->ordered && parcel->numbered))
		return false;
	return even_if_sent ||
	       (!parcel->moved && parcel->state != RIO_PARCEL_KEPT);
}

void rio_outbox_drop(struct rio_paths *paths, struct rio_parcel *parcel)
{
	rio_parcel_leave_home(&paths->outbox, parcel);
	rio_parcel_strike(&paths->outbox, parcel);
	rio_parcel_move(paths, parcel, RIO_PARCEL_IDLE);
}

struct rio_parcel *rio_outbox_reclaim(struct rio_paths *paths)
{
	struct rio_outbox *outbox = &paths->outbox;
	struct rio_parcel *parcel = rio_oldest_parcel(outbox);

	parcel = parcel ?: rio_first_parcel(&outbox->unordered);
	parcel = parcel ?: rio_first_parcel(&outbox->ordered);
	if (parcel)
		rio_outbox_drop(paths, parcel);
	return parcel;
}

bool rio_outbox_idle(const struct rio_paths *paths)
{
	const struct rio_outbox *outbox = &paths->outbox;

	return list_empty(&outbox->by_id) && list_empty(&outbox->unordered) &&
	       list_empty(&outbox->ordered);
}

/* One that has only just left gets until the next tick. */
void rio_outbox_tick(struct rio_paths *paths, u64 now_ms)
{
	struct rio_parcel *parcel;

	list_for_each_entry(parcel, &paths->outbox.by_id, by_id) {
		struct rio_path *path = &paths->path[parcel->path];

		if (parcel->state != RIO_PARCEL_KEPT)
			continue;
		if (!parcel->kept_ms)
			parcel->kept_ms = now_ms;
		else if (path->state == RIO_PATH_UP)
			rio_path_ask_for_acks(path);
	}
}

u64 rio_outbox_wait_ms(const struct rio_paths *paths, u64 now_ms)
{
	const struct rio_parcel *parcel;

	list_for_each_entry(parcel, &paths->outbox.by_id, by_id)
		if (parcel->kept_ms)
			return now_ms - parcel->kept_ms;
	return 0;
}
