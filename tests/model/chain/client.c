// SPDX-License-Identifier: GPL-2.0
/* The clients. Each slot has a stream of reads, writes and flushes. */
#include "tests/model/chain/history.h"

#define REFRESH_MS 500
#define PAUSE_LIMIT_MS 5000
#define UNFLUSHED_MAX 16

/* The first client may fence the last. */
#define VICTIM (CLIENTS - 1)

/* Acknowledged writes, and the loss epochs that they were answered with. */
struct unflushed {
	u32 count;
	u16 tickets[UNFLUSHED_MAX];
	u32 loss_epochs[UNFLUSHED_MAX];
};

struct stream {
	struct message request;
	bool is_busy;
	bool may_have_landed;
	u32 call;
	u32 timer;
	u32 begun_at;
	u64 sequence;
	u32 hinted_chain;
	u32 hinted_blocks;
	struct unflushed flushing;
};

struct client {
	u32 node;
	u32 epoch;
	bool is_fenced;
	bool is_laggard; /* it only reads, and seldom gets a new table */
	const struct table *table;
	struct unflushed unflushed[CHAINS];
	struct stream streams[SLOTS];
};

static struct client clients[CLIENTS];
static u32 longest_rest;
static bool may_fence;

static void set_timer(struct client *self, struct stream *stream, u32 delay)
{
	stream->timer = net_timer(self->node, TIMER, stream - self->streams,
				  delay);
}

static void refresh(struct client *self)
{
	if (self->is_laggard && !is_calm() && roll(8))
		return;
	if (!is_cut(self->node, META) && !is_cut(META, self->node))
		self->table = world.table;
}

static void send(struct client *self, struct stream *stream)
{
	struct message *request = &stream->request;
	const struct chain *chain = &self->table->chains[request->chain];
	u32 position = request->kind == READ ? roll(chain_nr_serving(chain)) :
					       0;

	stream->may_have_landed |= stream->call;
	request->version = chain->version;
	request->io.id.epoch = self->epoch;
	stream->call = net_call(self->node, chain->members[position].store,
				request);
	set_timer(self, stream, REFRESH_MS);
}

static void choose_write(struct client *self, struct stream *stream)
{
	struct message *request = &stream->request;
	struct io *io = &request->io;

	io->write = history_write(io->origin);
	if (!io->write)
		return;
	request->kind = WRITE;
	if (!roll(4))
		io->blocks |= io->blocks << 1 & ((1U << BLOCKS) - 1);
	io->id.slot = request->handle;
	io->id.sequence = ++stream->sequence;
	io->id.chain = request->chain;
}

static void begin(struct client *self, struct stream *stream)
{
	struct message *request = &stream->request;
	u32 chain = stream->hinted_blocks ? stream->hinted_chain :
					    roll(world.nr_chains);
	struct unflushed *unflushed = &self->unflushed[chain];
	u32 choice = roll(16);

	*request = (struct message){
		.kind = READ,
		.chain = chain,
		.handle = stream - self->streams,
		.io.origin = self - clients,
		.io.blocks = stream->hinted_blocks & -stream->hinted_blocks ?:
				     1U << roll(world.nr_blocks),
	};
	if (unflushed->count >= UNFLUSHED_MAX - SLOTS ||
	    (unflushed->count && choice < 2)) {
		request->kind = FLUSH;
		request->io.blocks = 0;
		stream->flushing = *unflushed;
		unflushed->count = 0;
	} else if (may_fence && self == clients && choice == 2) {
		request->kind = FENCE;
		request->io = (struct io){ .origin = VICTIM };
	} else if (choice < 9 && !self->is_laggard) {
		choose_write(self, stream);
	}
	stream->is_busy = true;
	stream->may_have_landed = false;
	stream->hinted_blocks = 0;
	stream->call = 0;
	stream->begun_at = world.now;
	send(self, stream);
}

static void end(struct client *self, struct stream *stream)
{
	u32 pause = world.now - stream->begun_at;

	if (world.is_gentle) {
		require(pause < PAUSE_LIMIT_MS, who(self->node),
			"long pause: %u ms after a single failure", pause);
		if (pause >= LEASE_MS)
			report_event(who(self->node),
				     "a single failure pauses I/O, ms", pause);
	}
	stream->is_busy = false;
	stream->call = 0;
	set_timer(self, stream, roll(roll(4) ? longest_rest : 10));
}

static void give_up(struct client *self, struct stream *stream)
{
	report_event(who(self->node), "gives up write",
		     stream->request.io.write);
	history_give_up(stream->request.io.write);
	self->epoch += !has_flaw(FLAW_KEEPS_EPOCH);
	end(self, stream);
}

static void check_flush(struct client *self, const struct unflushed *flushed,
			u32 loss_epoch)
{
	for (u32 i = 0; i < flushed->count; i++)
		if (flushed->loss_epochs[i] == loss_epoch)
			history_fsynced(self->node, flushed->tickets[i]);
		else
			report_event(who(self->node), "fails fsync for ticket",
				     flushed->tickets[i]);
}

static void succeeded(struct client *self, struct stream *stream,
		      const struct message *answer)
{
	struct unflushed *unflushed = &self->unflushed[answer->chain];

	if (answer->kind == WRITE) {
		unflushed->tickets[unflushed->count] = answer->io.ticket;
		unflushed->loss_epochs[unflushed->count++] = answer->loss_epoch;
	} else if (answer->kind == FLUSH) {
		check_flush(self, &stream->flushing, answer->loss_epoch);
	}
	end(self, stream);
}

static void failed(struct client *self, struct stream *stream, u32 status)
{
	if (stream->request.kind != WRITE) {
		end(self, stream);
	} else if (stream->may_have_landed || status == RPC_E_FENCED) {
		give_up(self, stream);
	} else {
		history_refused(self->node, stream->request.io.write);
		end(self, stream);
	}
}

static void answered(struct client *self, struct stream *stream,
		     const struct message *answer)
{
	stream->call = 0;
	switch (answer->status) {
	case RPC_OK:
		succeeded(self, stream, answer);
		break;
	case RPC_E_FENCED:
		report_event(who(self->node), "is fenced on chain",
			     answer->chain);
		self->is_fenced = true;
		failed(self, stream, answer->status);
		break;
	case RPC_E_NO_SPACE:
	case RPC_E_IO:
		failed(self, stream, answer->status);
		break;
	case RPC_E_STALE_SEQUENCE:
		stream->request.io.id.sequence = ++stream->sequence;
		send(self, stream);
		break;
	case RPC_E_STALE_EPOCH:
		send(self, stream);
		break;
	default:
		stream->may_have_landed = true;
		set_timer(self, stream, roll(roll(2) ? REFRESH_MS : 10));
	}
}

static void timer_fired(struct client *self, struct stream *stream)
{
	const struct message *request = &stream->request;

	if (!stream->is_busy) {
		if (!self->is_fenced && !is_calm())
			begin(self, stream);
		return;
	}
	if (request->kind == WRITE && by_odds(world.give_up_odds)) {
		give_up(self, stream);
		return;
	}
	refresh(self);
	if (!stream->call || request->kind == READ ||
	    self->table->chains[request->chain].members[0].store != request->to)
		send(self, stream);
	else
		set_timer(self, stream, REFRESH_MS);
}

void client_receive(const struct message *message)
{
	struct client *self = &clients[message->to - FIRST_CLIENT];
	struct stream *stream = &self->streams[message->handle];

	if (message->token == stream->timer)
		timer_fired(self, stream);
	else if (message->token == stream->call)
		answered(self, stream, message);
}

/* Something is going on in @chain, so this is a good time for a request. */
void clients_nudge(u32 chain, u32 blocks)
{
	u32 choice = roll(CLIENTS * SLOTS * (blocks ? world.replicas + 1 : 1));
	struct client *self = &clients[choice % CLIENTS];
	struct stream *stream = &self->streams[choice / CLIENTS % SLOTS];

	if (choice >= CLIENTS * SLOTS || stream->is_busy)
		return;
	stream->hinted_chain = chain;
	stream->hinted_blocks = blocks ?: 1U << roll(world.nr_blocks);
	set_timer(self, stream, roll(8));
}

bool client_is_waiting_for(u32 chain)
{
	for (u32 i = 0; i < CLIENTS * SLOTS; i++) {
		const struct stream *stream =
			&clients[i / SLOTS].streams[i % SLOTS];

		if (stream->is_busy && stream->request.chain == chain)
			return true;
	}
	return false;
}

void clients_start(void)
{
	longest_rest = 2000 << roll(3);
	may_fence = !roll(4);
	for (u32 i = 0; i < CLIENTS; i++) {
		struct client *self = &clients[i];

		*self = (struct client){
			.node = FIRST_CLIENT + i,
			.is_laggard = i == 1 && !world.is_gentle && roll(2),
			.table = world.table,
		};
		world.nodes[self->node].is_up = true;
		for (u32 slot = 0; slot < SLOTS; slot++)
			set_timer(self, &self->streams[slot],
				  roll(longest_rest));
	}
}
