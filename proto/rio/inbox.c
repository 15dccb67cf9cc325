// SPDX-License-Identifier: GPL-2.0
/*
 * A channel's receive window. A message counts as taken only when all of it has
 * arrived, so one whose path fails halfway is offered again. Its two copies are
 * never under way at once: the second waits until the first one's path is down.
 */
#include "proto/rio/report.h"

static u64 rio_id_bit(u32 id)
{
	return 1ULL << id % 64;
}

static u32 rio_id_word(u32 id)
{
	return id % RIO_ID_WINDOW / 64;
}

/* @id is not beyond the window. */
static bool rio_inbox_has_taken(const struct rio_inbox *inbox, u32 id)
{
	return rio_id_before(id, inbox->base) ||
	       inbox->taken[rio_id_word(id)] & rio_id_bit(id);
}

u64 rio_inbox_taken_beyond(const struct rio_inbox *inbox)
{
	u32 first = inbox->base + 1, shift = first % 64;
	u64 taken = inbox->taken[rio_id_word(first)] >> shift;

	if (shift)
		taken |= inbox->taken[rio_id_word(first + 64)] << (64 - shift);
	return taken;
}

void rio_inbox_take_floor(struct rio_inbox *inbox, u32 floor)
{
	if (rio_id_before(inbox->base + RIO_ID_WINDOW, floor)) {
		memset(inbox->taken, 0, sizeof(inbox->taken));
		inbox->base = floor;
	}
	while (rio_id_before(inbox->base, floor) ||
	       rio_inbox_has_taken(inbox, inbox->base)) {
		inbox->taken[rio_id_word(inbox->base)] &=
			~rio_id_bit(inbox->base);
		inbox->base++;
	}
}

static struct rio_early *rio_inbox_find_early(struct rio_inbox *inbox, u32 id)
{
	for (u32 i = 0; inbox->nr_early && i < RIO_EARLY_SLOTS; i++)
		if (inbox->early[i].len && inbox->early[i].id == id)
			return &inbox->early[i];
	return NULL;
}

static enum rio_refusal rio_inbox_hold(struct rio_inbox *inbox,
				       const struct rio_letter *letter,
				       u32 after)
{
	u32 i = 0;

	if (letter->head_len != letter->len || letter->len > RIO_EARLY_MAX ||
	    inbox->nr_early == RIO_EARLY_SLOTS)
		return RIO_BAD_EARLY;
	while (inbox->early[i].len)
		i++;
	inbox->early[i] = (struct rio_early){
		.len = letter->len,
		.id = letter->id,
		.after = after,
	};
	inbox->nr_early++;
	memcpy(inbox->room + i * RIO_EARLY_MAX, letter->head, letter->len);
	return RIO_ACCEPTED;
}

static bool rio_letter_open(struct rio_letter *letter,
			    const struct rio_frame *frame)
{
	const struct rio_wire_envelope *envelope = frame->head;

	if (frame->head_len < RIO_ENVELOPE_SIZE + RIO_MSG_HDR_SIZE)
		return false;
	*letter = (struct rio_letter){
		.head = envelope + 1,
		.head_len = frame->head_len - RIO_ENVELOPE_SIZE,
		.len = rio_frame_msg_len(frame) - RIO_ENVELOPE_SIZE,
		.id = le32_to_cpu(envelope->id),
	};
	return le32_to_cpu(*(const __le32 *)letter->head) == letter->len;
}

enum rio_refusal rio_inbox_admit(struct rio_paths *paths, u32 path,
				 const struct rio_frame *frame,
				 struct rio_letter *letter,
				 enum rio_admission *admission)
{
	const struct rio_wire_envelope *envelope = frame->head;
	struct rio_inbox *inbox = &paths->inbox;
	u32 after;

	rio_paths_confirm(paths, path);
	if (paths->path[path].state != RIO_PATH_UP)
		return RIO_BAD_JOIN;
	if (!rio_letter_open(letter, frame))
		return RIO_BAD_ENVELOPE;
	if (rio_report_take(paths, &envelope->report) &&
	    le16_to_cpu(envelope->flags) & RIO_ENVELOPE_MOVED) {
		paths->path[path].fenced = true;
		*admission = RIO_ADMIT_WAIT;
		return RIO_ACCEPTED;
	}
	if (!rio_id_before(letter->id, inbox->base + RIO_ID_WINDOW))
		return RIO_BAD_ID;

	*admission = RIO_ADMIT_DROP;
	if (rio_inbox_has_taken(inbox, letter->id) ||
	    rio_inbox_find_early(inbox, letter->id)) {
		paths->stats.count[RIO_STAT_DUPLICATES_DROPPED]++;
		return RIO_ACCEPTED;
	}
	after = letter->id - le16_to_cpu(envelope->after);
	if (after != letter->id && !rio_inbox_has_taken(inbox, after)) {
		paths->stats.count[RIO_STAT_EARLY_ARRIVALS]++;
		return rio_inbox_hold(inbox, letter, after);
	}
	*admission = RIO_ADMIT_OFFER;
	return RIO_ACCEPTED;
}

bool rio_inbox_next_early(const struct rio_paths *paths,
			  struct rio_letter *letter)
{
	const struct rio_inbox *inbox = &paths->inbox;

	for (u32 i = 0; inbox->nr_early && i < RIO_EARLY_SLOTS; i++) {
		const struct rio_early *early = &inbox->early[i];

		if (!early->len || early->offered ||
		    !rio_inbox_has_taken(inbox, early->after))
			continue;
		*letter = (struct rio_letter){
			.head = inbox->room + i * RIO_EARLY_MAX,
			.head_len = early->len,
			.len = early->len,
			.id = early->id,
		};
		return true;
	}
	return false;
}

void rio_inbox_offered(struct rio_paths *paths, u32 id)
{
	struct rio_early *early = rio_inbox_find_early(&paths->inbox, id);

	if (early)
		early->offered = true;
}

void rio_inbox_done(struct rio_paths *paths, u32 id)
{
	struct rio_inbox *inbox = &paths->inbox;
	struct rio_early *early = rio_inbox_find_early(inbox, id);

	if (early) {
		early->len = 0;
		inbox->nr_early--;
		/* The sender's last probe came too soon to learn of this. */
		rio_paths_probe_all(paths);
	}
	if (id - inbox->base >= RIO_ID_WINDOW)
		return;
	inbox->taken[rio_id_word(id)] |= rio_id_bit(id);
	rio_inbox_take_floor(inbox, inbox->base);
}
