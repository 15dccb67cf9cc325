// SPDX-License-Identifier: GPL-2.0
/* A manager: the election, heartbeats, and changes to the table. */
#include "tests/model/chain/world.h"

#define RENEW_MS 2000
#define LOOK_MS 1000
#define PATIENCE_MS 1000
#define BAR_MS 1000

struct peer {
	struct lessor lessor;
	struct heartbeat last;
	u32 loss_epoch;
	u32 token; /* of the heartbeat under way */
	u64 sent_at;
	u64 barred_until; /* after it asked to be evicted */
	bool is_gone;
};

struct manager {
	u32 node;
	u32 tick;
	bool is_elected;
	struct election election;
	u64 seen_at; /* a candidate: since when the record is the same */
	u64 renewed_at;
	u32 record_token;
	u64 record_sent_at;
	const struct table *table;
	const struct table *draft; /* until it is known what became of it */
	u32 commit_token;
	u32 revoking; /* a bit for each store */
	struct peer peers[STORES];
};

static struct manager managers[MANAGERS];

static void send_heartbeat(struct manager *self, u32 store, u64 now)
{
	struct peer *peer = &self->peers[store];
	struct message request = {
		.kind = HEARTBEAT,
		.version = self->table->version,
		.beat.incarnation = peer->last.incarnation,
		.beat.revoke = self->revoking >> store & 1,
	};

	if (peer->is_gone || (peer->token && now < peer->sent_at + PATIENCE_MS))
		return;
	if (!request.beat.revoke &&
	    (!self->draft || has_flaw(FLAW_GRANTS_DURING_COMMIT)) &&
	    (now < self->renewed_at + LEASE_TERM_MS ||
	     has_flaw(FLAW_GRANTS_PAST_TERM)))
		request.beat.stamp = lessor_grant(&peer->lessor);
	peer->sent_at = now;
	peer->token = net_call(self->node, store, &request);
}

/* Its answer tells nothing that the next heartbeat's does not. */
static void send_table(struct manager *self, u32 store)
{
	net_call(self->node, store,
		 &(struct message){ .kind = TABLE, .table = self->table });
}

static void send_draft(struct manager *self)
{
	struct message request = {
		.kind = META_COMMIT,
		.table = self->draft,
		.election = self->election,
	};

	self->commit_token = net_call(self->node, META, &request);
}

static bool is_heard(const struct manager *self, u32 store)
{
	const struct peer *peer = &self->peers[store];

	return peer->last.incarnation &&
	       peer->last.incarnation == self->table->incarnations[store];
}

static bool cannot_reach(const struct manager *self, u32 from, u32 to, u64 now)
{
	const struct peer *peer = &self->peers[from];

	return peer->last.unreachable >> to & 1 &&
	       now < peer->lessor.heard_at + RULES_FRESH_MS;
}

static void gather_facts(struct manager *self, u32 index, u64 now,
			 struct member_facts *facts)
{
	const struct chain *chain = &self->table->chains[index];
	u32 source = chain->members[chain_nr_serving(chain) - 1].store;
	u32 nr_active = chain_nr_active(chain);

	for (u32 i = 0; i < chain->nr_members; i++) {
		u32 store = chain->members[i].store;
		struct peer *peer = &self->peers[store];
		u32 before = i ? min_t(u32, i, nr_active) - 1 : 0;
		bool cut_off = cannot_reach(self, chain->members[before].store,
					    store, now);

		facts[i] = (struct member_facts){
			.silent_ms = now - peer->lessor.heard_at,
			.heard = is_heard(self, store),
			.leased = lessor_is_leased(&peer->lessor, now) &&
				  !has_flaw(FLAW_EVICTS_LEASED),
			.gone = peer->is_gone,
			.faulty = peer->last.faulty[index] == chain->version,
			.cut_off = cut_off,
			.synced = self->peers[source].last.synced[index] ==
					  chain->version ||
				  has_flaw(FLAW_SERVES_UNSYNCED),
			.may_join = !cut_off && now >= peer->barred_until &&
				    !has_flaw(FLAW_NEVER_READMITS),
		};
		if (has_flaw(FLAW_EVICTS_LATE))
			facts[i].silent_ms /= 2;
		if (facts[i].faulty)
			peer->barred_until = now + BAR_MS;
	}
}

static bool add_spare(const struct manager *self, struct chain *chain)
{
	u32 first = roll(world.nr_stores);

	for (u32 i = 0; i < world.nr_stores; i++) {
		u32 store = (first + i) % world.nr_stores;

		if (!self->peers[store].is_gone && rules_add(chain, store))
			return true;
	}
	return false;
}

/* Stands for proto/chain/place.c: replaces what is gone, and moves at random. */
static void place(const struct manager *self, u32 index, struct chain *chain)
{
	u32 nr_staying = 0, leaver = CHAIN_MEMBERS_MAX;

	for (u32 i = 0; i < chain->nr_members; i++) {
		if (self->peers[chain->members[i].store].is_gone) {
			if (rules_drop(chain, i))
				return;
		} else if (chain->members[i].leaving) {
			leaver = i;
		} else {
			nr_staying++;
		}
	}
	if (nr_staying < world.replicas) {
		if (!add_spare(self, chain) && leaver != CHAIN_MEMBERS_MAX)
			rules_set_leaving(chain, leaver, false);
	} else if (world.moves_wanted >> index & 1) {
		world.moves_wanted &= ~(1U << index);
		rules_set_leaving(chain, roll(chain->nr_members), true);
	}
}

static void review_chain(struct manager *self, u32 index, struct chain *chain,
			 u64 now)
{
	struct member_facts facts[CHAIN_MEMBERS_MAX];
	u32 version = chain->version, nr_members = chain->nr_members;

	gather_facts(self, index, now, facts);
	for_each_set_bit(i, rules_review(chain, facts, world.replicas))
		self->revoking |= 1U << chain->members[i].store;
	if (chain->nr_members < nr_members)
		report_event(who(self->node), "ends a move in chain", index);
	if (chain->version == version)
		place(self, index, chain);
}

static bool take_in_restarts(const struct manager *self, struct table *table)
{
	bool found = false;

	for (u32 store = 0; store < world.nr_stores; store++) {
		const struct peer *peer = &self->peers[store];

		if (!peer->last.incarnation || is_heard(self, store))
			continue;
		for (u32 i = 0; i < world.nr_chains; i++) {
			u32 position = chain_find(&table->chains[i], store);

			if (position != CHAIN_MEMBERS_MAX)
				rules_restart(&table->chains[i], position,
					      peer->loss_epoch -
						      table->loss_epochs
							      [store]);
		}
		table->incarnations[store] = peer->last.incarnation;
		table->loss_epochs[store] = peer->loss_epoch;
		found = true;
	}
	return found;
}

static void review(struct manager *self, u64 now)
{
	struct table table = *self->table;
	bool changed;

	if (self->draft)
		return;
	self->revoking = 0;
	changed = take_in_restarts(self, &table);
	for (u32 i = 0; !changed && i < world.nr_chains; i++)
		review_chain(self, i, &table.chains[i], now);
	for (u32 i = 0; i < world.nr_chains; i++)
		changed |= table.chains[i].version !=
			   self->table->chains[i].version;
	if (changed) {
		table.version++;
		self->draft = meta_draft(&table);
		send_draft(self);
	}
}

static void heartbeat_answered(struct manager *self,
			       const struct message *answer, u64 now)
{
	struct peer *peer = &self->peers[answer->from];
	bool is_news = answer->beat.revoke ||
		       answer->beat.incarnation != peer->last.incarnation;

	if (answer->token != peer->token)
		return;
	peer->token = 0;
	peer->is_gone = answer->status == RPC_E_WRONG_STORE;
	if (answer->status)
		return;
	if (answer->beat.revoke)
		report_event(who(self->node), "has revoked the lease of store",
			     answer->from);
	lessor_heard(&peer->lessor, now, answer->beat.stamp,
		     answer->beat.revoke);
	peer->last = answer->beat;
	peer->loss_epoch = answer->loss_epoch;
	if (answer->version < self->table->version)
		send_table(self, answer->from);
	if (is_news)
		review(self, now);
}

static void take_office(struct manager *self, const struct table *table,
			u64 now)
{
	self->is_elected = true;
	self->table = table;
	self->draft = NULL;
	self->commit_token = 0;
	self->revoking = 0;
	memset(self->peers, 0, sizeof(self->peers));
	for (u32 i = 0; i < STORES; i++)
		lessor_init(&self->peers[i].lessor, now);
}

static void step_down(struct manager *self, u64 now)
{
	report_event(who(self->node), "is deposed from term",
		     self->election.term);
	self->is_elected = false;
	self->record_token = 0;
	self->seen_at = 0;
}

static void commit_answered(struct manager *self, const struct message *answer,
			    u64 now)
{
	if (answer->token != self->commit_token)
		return;
	self->commit_token = 0;
	if (answer->status == RPC_E_DENIED) {
		step_down(self, now);
	} else if (!answer->status) {
		self->table = answer->table;
		self->draft = NULL;
		self->revoking = 0;
		for (u32 i = 0; i < world.nr_stores; i++)
			if (!self->peers[i].is_gone)
				send_table(self, i);
	}
}

static void record_answered(struct manager *self, const struct message *answer,
			    u64 now)
{
	if (answer->token != self->record_token)
		return;
	self->record_token = 0;
	if (answer->status == BROKEN)
		return;
	if (answer->kind == META_RENEW && answer->status) {
		step_down(self, now);
		return;
	}
	if (!self->seen_at ||
	    answer->election.revision != self->election.revision)
		self->seen_at = now;
	self->election = answer->election;
	if (answer->kind == META_LOOK || answer->status)
		return;
	self->renewed_at = self->record_sent_at;
	if (answer->kind == META_CLAIM) {
		report_event(who(self->node), "is elected for term",
			     self->election.term);
		take_office(self, answer->table, now);
	}
}

static void tend_record(struct manager *self, u64 now)
{
	struct message request = { .election = self->election };

	if (now <
	    self->record_sent_at + (self->is_elected ? RENEW_MS : LOOK_MS))
		return;
	if (self->is_elected)
		request.kind = META_RENEW;
	else if (self->seen_at && now >= self->seen_at + LEASE_FAILOVER_MS)
		request.kind = META_CLAIM;
	else
		request.kind = META_LOOK;
	self->record_sent_at = now;
	self->record_token = net_call(self->node, META, &request);
}

static void tick(struct manager *self, u64 now)
{
	u32 period = self->is_elected ? LEASE_HEARTBEAT_MS : LOOK_MS;

	self->tick =
		net_timer(self->node, TICK, 0,
			  DIV_ROUND_UP(period << 10,
				       world.nodes[self->node].clock_rate));
	tend_record(self, now);
	if (!self->is_elected)
		return;
	if (self->draft && !self->commit_token)
		send_draft(self);
	review(self, now);
	for (u32 i = 0; i < world.nr_stores; i++)
		send_heartbeat(self, i, now);
}

void manager_receive(const struct message *message)
{
	struct manager *self = &managers[message->to - FIRST_MANAGER];
	u64 now = clock_of(self->node);

	switch (message->kind) {
	case TICK:
		if (message->token == self->tick)
			tick(self, now);
		break;
	case HEARTBEAT:
		if (self->is_elected)
			heartbeat_answered(self, message, now);
		break;
	case META_COMMIT:
		if (self->is_elected)
			commit_answered(self, message, now);
		break;
	case TABLE:
		break;
	default:
		record_answered(self, message, now);
	}
}

void manager_start(u32 node, bool is_elected)
{
	struct manager *self = &managers[node - FIRST_MANAGER];

	*self = (struct manager){
		.node = node,
		.tick = net_timer(node, TICK, 0, roll(LEASE_HEARTBEAT_MS)),
	};
	world.nodes[node].is_up = true;
	if (is_elected) {
		self->election.term = 1;
		self->renewed_at = clock_of(node);
		take_office(self, world.table, self->renewed_at);
	}
}
