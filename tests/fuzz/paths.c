// SPDX-License-Identifier: GPL-2.0
/* Any envelopes, reports, vouches and joins, among a host's steps on a channel. */
#include "proto/rio/paths.h"

#include "tests/fuzz/fuzz.h"

#define NR_PARCELS 32
#define NR_OFFERS 256
#define CHANNEL_ID 7

static struct rio_paths paths;
static struct rio_flow flows[RIO_PATHS_MAX];
static struct rio_parcel parcels[NR_PARCELS];
static u64 room[RIO_EARLY_ROOM / sizeof(u64)];

static struct host {
	u64 now_ms;
	bool given[NR_PARCELS];
	bool vouched[RIO_PATHS_MAX]; /* over a path that was up, or the first */
	bool leapt; /* a floor so far that ids may come round again */
	u32 nr_taken;
	u32 taken[NR_OFFERS];
} host;

static enum rio_path_state state_of(u32 path)
{
	return paths.path[path].state;
}

static bool is_open(u32 path)
{
	return state_of(path) == RIO_PATH_JOINING ||
	       state_of(path) == RIO_PATH_UP;
}

static struct rio_flow *new_flow(u32 path)
{
	rio_flow_init(&flows[path], RIO_DEPTH_DEFAULT);
	flows[path].terms.features = RIO_FEATURE_PATHS;
	host.vouched[path] = !paths.founded;
	return &flows[path];
}

static void step_join(u32 path, struct input *in)
{
	struct rio_wire_ends ends = { .connector.ip[0] = take_u8(in) };
	struct rio_join join = { CHANNEL_ID, path, take_u8(in) };
	bool is_free = state_of(path) == RIO_PATH_DOWN;

	if (!paths.nr_routes) {
		require(rio_paths_accept(&paths, &join,
					 is_free ? new_flow(path) : NULL, &ends,
					 host.now_ms) == is_free);
		return;
	}
	path = rio_paths_next_connect(&paths, host.now_ms);
	if (path != RIO_NO_PATH) {
		require(state_of(path) == RIO_PATH_DOWN);
		rio_paths_connect(&paths, path, new_flow(path), host.now_ms);
	}
}

static void step_close(u32 path, struct input *in)
{
	if (state_of(path) != RIO_PATH_DOWN &&
	    state_of(path) != RIO_PATH_LEAVING)
		rio_paths_leave(&paths, path);
}

static void step_establish(u32 path, struct input *in)
{
	struct rio_wire_ends ends = { .connector.ip[0] = take_u8(in) };
	u8 wrong = take_u8(in);
	struct rio_join join = { CHANNEL_ID ^ (wrong & 7),
				 path ^ (wrong >> 3 & 3),
				 paths.path[path].generation ^ wrong >> 5 };

	if (state_of(path) != RIO_PATH_CONNECTING)
		return;
	if (rio_paths_established(&paths, path, &join, &ends))
		step_close(path, in);
	else
		require(wrong < 8 && paths.id && paths.id == join.channel);
}

static void step_down(u32 path, struct input *in)
{
	if (state_of(path) != RIO_PATH_LEAVING)
		return;
	for (u32 i = 0; i < NR_PARCELS; i++)
		if (parcels[i].state == RIO_PARCEL_POSTED &&
		    parcels[i].path == path)
			rio_outbox_settle(&paths, &parcels[i], RIO_FATE_LOST);
	rio_paths_down(&paths, path, host.now_ms);
}

static void step_tick(u32 path, struct input *in)
{
	host.now_ms += take_u8(in) * 16;
	require(rio_paths_tick(&paths, host.now_ms) - RIO_TICK_MS <=
		RIO_IDLE_TICK_MS - RIO_TICK_MS);
}

static void take_back(struct rio_parcel *parcel)
{
	require(host.given[parcel - parcels] &&
		parcel->state == RIO_PARCEL_IDLE);
	host.given[parcel - parcels] = false;
}

/* Sends it, or has its flow give it back, or gives it up. */
static void step_parcel(u32 path, struct input *in)
{
	u8 number = take_u8(in) % NR_PARCELS, how = take_u8(in);
	struct rio_parcel *parcel = &parcels[number];

	if (!host.given[number]) {
		parcel->len = RIO_MSG_HDR_SIZE << how / 16;
		parcel->ordered = how & 1;
		parcel->unhurried = how & 2;
		parcel->home = how & 4 ? &flows[path] : NULL;
		flows[path].lender.nr_loans = how & 8;
		host.given[number] = true;
		rio_outbox_add(&paths, parcel);
	} else if (parcel->state == RIO_PARCEL_POSTED) {
		rio_outbox_settle(&paths, parcel,
				  how & 1 ? RIO_FATE_TAKEN : RIO_FATE_SENT);
	} else if (rio_outbox_may_drop(parcel, how & 1)) {
		rio_outbox_drop(&paths, parcel);
		take_back(parcel);
	}
}

/* Mostly near @base, where it matters. */
static u32 take_id(struct input *in, u32 base)
{
	s32 offset = (short)take_u16(in);

	return offset == -1 ? take_u32(in) : base + offset;
}

static void take_report(struct input *in, struct rio_wire_report *report)
{
	u32 floor = take_id(in, paths.inbox.base);
	u8 gone = take_u8(in);

	host.leapt |= floor - paths.inbox.base + 0x10000 > 0x20000;
	report->floor = cpu_to_le32(floor);
	report->ack = cpu_to_le32(take_id(in, RIO_FIRST_ID));
	report->taken = cpu_to_le64((u64)take_u8(in) << gone % 64);
	memset(report->gone, 0, sizeof(report->gone));
	report->gone[gone % RIO_PATHS_MAX] = gone / RIO_PATHS_MAX;
}

static void step_probe(u32 path, struct input *in)
{
	struct rio_wire_probe probe = {};
	struct rio_wire_vouch *vouch = &probe.vouch;

	take_report(in, &probe.report);
	take(in, vouch, offsetof(struct rio_wire_vouch, ends) + 1);
	if (!is_open(path))
		return;
	if (host.vouched[path] && vouch->given && vouch->path < RIO_PATHS_MAX) {
		const struct rio_path *new = &paths.path[vouch->path];

		host.vouched[vouch->path] |=
			new->generation == vouch->generation &&
			!memcmp(&new->ends, &vouch->ends, sizeof(new->ends));
	}
	paths.path[path].heard = true;
	rio_paths_take_probe(&paths, path, &probe);
	rio_paths_fill_probe(&paths, path, &probe);
	require(vouch->path < RIO_PATHS_MAX);
}

static void take_letter(const struct rio_letter *letter)
{
	require(letter->head_len >= RIO_MSG_HDR_SIZE &&
		letter->head_len <= letter->len);
	require(le32_to_cpu(*(const __le32 *)letter->head) == letter->len);
	for (u32 i = 0; !host.leapt && i < host.nr_taken; i++)
		require(host.taken[i] != letter->id);
	if (host.nr_taken < NR_OFFERS)
		host.taken[host.nr_taken++] = letter->id;
	rio_inbox_done(&paths, letter->id);
}

static void step_message(u32 path, struct input *in)
{
	struct rio_frame frame = { .head_len = RIO_MSG_HDR_SIZE +
					       take_u16(in) % 10000,
				   .rest = take_u8(in) / 128 };
	u32 len = rio_frame_msg_len(&frame);
	struct rio_wire_envelope *copy;
	enum rio_admission admission;
	struct rio_letter letter;
	struct {
		struct rio_wire_envelope envelope;
		__le32 len;
	} start = {};

	start.envelope.len = cpu_to_le32(len);
	start.envelope.id = cpu_to_le32(take_id(in, paths.inbox.base));
	start.envelope.after = cpu_to_le16(take_u16(in));
	start.envelope.flags = cpu_to_le16(take_u8(in));
	start.len = cpu_to_le32(len - RIO_ENVELOPE_SIZE + take_u8(in) / 128);
	take_report(in, &start.envelope.report);
	if (!is_open(path))
		return;
	copy = take_copy(&(struct input){ (u8 *)&start, sizeof(start) },
			 frame.head_len);
	frame.head = copy;
	if (!rio_inbox_admit(&paths, path, &frame, &letter, &admission)) {
		require(host.vouched[path]);
		require(admission != RIO_ADMIT_WAIT || paths.path[path].fenced);
		if (admission == RIO_ADMIT_OFFER)
			take_letter(&letter);
	}
	free(copy);
}

static void step_early(u32 path, struct input *in)
{
	struct rio_letter letter;

	if (!rio_inbox_next_early(&paths, &letter))
		return;
	require(letter.head >= (void *)room &&
		letter.head + letter.len <= (void *)room + sizeof(room));
	/* As a client that never gets a buffer for it. */
	if (path & 1)
		rio_inbox_offered(&paths, letter.id);
	else
		take_letter(&letter);
}

static void serve(void)
{
	struct rio_parcel *parcel;
	u32 path;

	while ((path = rio_paths_take_condemned(&paths)) != RIO_NO_PATH) {
		require(state_of(path) != RIO_PATH_DOWN &&
			state_of(path) != RIO_PATH_LEAVING);
		rio_paths_leave(&paths, path);
	}
	while ((parcel = rio_outbox_next(&paths)))
		require(state_of(parcel->path) == RIO_PATH_UP);
	while ((parcel = rio_outbox_take_stalled(&paths)))
		require(parcel->state == RIO_PARCEL_WAITING);
	while ((parcel = rio_outbox_take_finished(&paths)))
		take_back(parcel);
}

static void check_books(void)
{
	u64 bytes[RIO_PATHS_MAX] = {};

	for (u32 i = 0; i < NR_PARCELS; i++)
		if (parcels[i].state == RIO_PARCEL_POSTED ||
		    parcels[i].state == RIO_PARCEL_KEPT)
			bytes[parcels[i].path] += parcels[i].len;
	for (u32 path = 0; path < RIO_PATHS_MAX; path++) {
		require(paths.path[path].bytes == bytes[path]);
		require(state_of(path) != RIO_PATH_UP || host.vouched[path]);
	}
	require(paths.outbox.nr_ordered <= RIO_EARLY_SLOTS);
	require(paths.inbox.nr_early <= RIO_EARLY_SLOTS);
}

static void end_channel(void)
{
	struct rio_parcel *parcel;

	for (u32 path = 0; path < RIO_PATHS_MAX; path++) {
		step_close(path, NULL);
		step_down(path, NULL);
	}
	serve();
	while ((parcel = rio_outbox_reclaim(&paths)))
		take_back(parcel);
	require(!memchr(host.given, true, sizeof(host.given)));
	require(rio_outbox_idle(&paths) && !paths.outbox.nr_homed);
}

enum step {
	JOIN,
	ESTABLISH,
	CLOSE,
	DOWN,
	TICK,
	PARCEL,
	PROBE,
	MESSAGE,
	EARLY
};

static void (*const steps[])(u32 path, struct input *in) = {
	[JOIN] = step_join,   [ESTABLISH] = step_establish,
	[CLOSE] = step_close, [DOWN] = step_down,
	[TICK] = step_tick,   [PARCEL] = step_parcel,
	[PROBE] = step_probe, [MESSAGE] = step_message,
	[EARLY] = step_early,
};

static void fuzz_channel(struct input *in)
{
	rio_paths_init(&paths, take_u8(in) % (RIO_PATHS_MAX + 1));
	paths.inbox.room = room;
	host = (struct host){ .now_ms = 1 };
	memset(parcels, 0, sizeof(parcels));
	while (in->len && !(paths.founded && rio_paths_exhausted(&paths))) {
		u8 byte = take_u8(in);

		steps[byte / RIO_PATHS_MAX %
		      ARRAY_SIZE(steps)](byte % RIO_PATHS_MAX, in);
		serve();
		check_books();
	}
	end_channel();
}

#define seed_step(step, path, len, ...)                   \
	do {                                              \
		const u8 operands[16] = { __VA_ARGS__ };  \
		seed_u8((step) * RIO_PATHS_MAX + (path)); \
		seed_put(operands, len);                  \
	} while (0)

/* Two paths come up, the early slots fill, and the first path is lost. */
static void seed_channel(void)
{
	for (u32 nr_routes = 0; nr_routes <= 2; nr_routes += 2) {
		seed_begin();
		seed_u8(nr_routes);
		for (u32 path = 0; path < 2; path++) {
			seed_step(JOIN, path, 2, 0, 1);
			seed_step(ESTABLISH, path, 2, 0);
		}
		seed_step(PROBE, 0, 11, [6] = 1, 1, 1);
		seed_step(PROBE, 1, 11, 0);
		for (u8 i = 1; i <= RIO_EARLY_SLOTS + 1; i++) {
			seed_step(PARCEL, 0, 2, i / 2, 1);
			seed_step(MESSAGE, i % 2, 15, 100, [3] = i, [5] = 1);
		}
		seed_step(MESSAGE, 0, 15, 100);
		seed_step(EARLY, 0, 0);
		seed_step(TICK, 0, 1, 100);
		seed_step(MESSAGE, 1, 15, 100, [7] = 1, [11] = RIO_PATHS_MAX);
		seed_step(DOWN, 0, 0);
	}
}

const struct fuzz_part fuzz_parts[] = {
	{ "channel", fuzz_channel, seed_channel },
	{},
};
