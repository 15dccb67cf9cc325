// SPDX-License-Identifier: GPL-2.0
/* A message is its length, its id, and a stretch of noise that the id picks. */
#include "tests/model/v2/world.h"

struct label {
	__le32 len;
	u32 id;
};

static u8 noise[WORLD_MSGS_MAX + RIO_MEDIUM_MAX];

static void make_noise(void)
{
	u64 state = 1;

	for (u32 i = 0; i < sizeof(noise); i++) {
		state = state * 6364136223846793005ULL + 1;
		noise[i] = state >> 56;
	}
}

static struct label msg_label(const struct msg *msg)
{
	return (struct label){ cpu_to_le32(msg->shape.len), msg->id };
}

struct msg *msg_new(struct end *end, u32 head_len, u32 len)
{
	struct msg *msg = &world.msgs[world.nr_msgs];
	static bool have_noise;

	if (!have_noise)
		make_noise();
	have_noise = true;
	if (world.nr_msgs == WORLD_MSGS_MAX)
		return NULL;
	*msg = (struct msg){
		.id = ++world.nr_msgs,
		.shape = { .head_len = head_len, .len = len },
		.end = end,
	};
	end->nr_incomplete++;
	end->awake = true;
	return msg;
}

/* The client at once puts the memory to another use. */
void msg_complete(struct msg *msg)
{
	struct end *end = msg->end;

	require(!msg->completed, end->name, "message %u completes twice",
		msg->id);
	require(msg->job.state == RIO_JOB_IDLE, end->name,
		"message %u completes, and the flow keeps its job", msg->id);
	for (u32 i = 0; i < rio_ranges_count(&msg->ranges); i++)
		require(!link_key_is_live(&end->qp, msg->ranges.range[i].rkey),
			end->name, "released early: message %u has a live key",
			msg->id);
	report_event(end->name, "completes message", msg->id);
	memset(msg->memory, 0, sizeof(msg->memory));
	msg->completed = true;
	end->nr_incomplete--;
}

void msg_write(const struct msg *msg, u32 offset, void *to, u32 len)
{
	struct label label = msg_label(msg);

	memcpy(to, noise + msg->id + offset, len);
	if (!offset)
		memcpy(to, &label, sizeof(label));
}

bool msg_matches(const struct msg *msg, u32 offset, const void *at, u32 len)
{
	struct label label = msg_label(msg);
	u32 skip = offset ? 0 : sizeof(label);

	return !memcmp(at, &label, skip) &&
	       !memcmp(at + skip, noise + msg->id + offset + skip, len - skip);
}

struct msg *msg_of_head(const struct end *end, const void *head)
{
	u32 index = ((const struct label *)head)->id - 1;

	require(index < world.nr_msgs && world.msgs[index].end == end->peer,
		end->name, "wrong bytes: a message that its peer never sent");
	return &world.msgs[index];
}
