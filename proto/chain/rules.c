// SPDX-License-Identifier: GPL-2.0
#include "proto/chain/rules.h"

#define NOBODY CHAIN_MEMBERS_MAX

/* Active members keep their order: those further down commit first. */
static void rules_sort(struct chain *chain, u32 joined)
{
	struct chain old = *chain;
	u32 nr = 0;

	for (u32 rank = 0; rank <= 2 * CHAIN_OFFLINE; rank++)
		for (u32 i = 0; i < old.nr_members; i++)
			if (2 * old.members[i].state + (joined >> i & 1) ==
			    rank)
				chain->members[nr++] = old.members[i];
}

static void rules_remove(struct chain *chain, u32 position)
{
	for (u32 i = position + 1; i < chain->nr_members; i++)
		chain->members[i - 1] = chain->members[i];
	chain->members[--chain->nr_members] = (struct chain_member){};
}

void rules_restart(struct chain *chain, u32 position, u32 losses)
{
	struct chain_member *member = &chain->members[position];

	if (member->state == CHAIN_OFFLINE)
		return;
	/* A server that was alone has told its clients this very epoch. */
	if (!position && chain_nr_serving(chain) == 1)
		chain->loss_epoch = chain->loss_epoch + losses ?: 1;
	else if (member->state == CHAIN_SERVING)
		member->doubt = max_t(u8, member->doubt,
				      losses ? CHAIN_CRASHED : CHAIN_RESTARTED);
	chain->version++;
}

static bool rules_is_fresh(const struct member_facts *facts)
{
	return facts->heard && !facts->gone &&
	       facts->silent_ms < RULES_FRESH_MS;
}

static bool rules_is_failing(const struct chain_member *member,
			     const struct member_facts *facts)
{
	return member->doubt || facts->gone || facts->faulty ||
	       facts->cut_off || facts->silent_ms >= LEASE_EVICTION_MS;
}

/* A serving member that has run throughout, and has just answered. */
static u32 rules_find_sound(const struct chain *chain,
			    const struct member_facts *facts)
{
	for (u32 i = 0; i < chain_nr_serving(chain); i++)
		if (rules_is_fresh(&facts[i]) &&
		    !rules_is_failing(&chain->members[i], &facts[i]))
			return i;
	return NOBODY;
}

/* The last member has committed the most, unless its host has crashed. */
static u32 rules_find_heir(const struct chain *chain,
			   const struct member_facts *facts)
{
	for (u32 crashed = 0; crashed <= 1; crashed++) {
		for (u32 i = chain_nr_serving(chain); i--;) {
			if ((chain->members[i].doubt == CHAIN_CRASHED) !=
			    crashed)
				continue;
			if (rules_is_fresh(&facts[i]))
				return i;
			if (!facts[i].gone &&
			    facts[i].silent_ms < RULES_SUCCESSION_MS)
				return NOBODY;
		}
	}
	return NOBODY;
}

/* An heir that is in doubt can vouch for nobody else. */
static u32 rules_find_victims(const struct chain *chain,
			      const struct member_facts *facts, u32 survivor)
{
	u32 victims = 0;

	for (u32 i = 0; i < chain_nr_active(chain); i++)
		if (i != survivor &&
		    (chain->members[survivor].doubt ||
		     rules_is_failing(&chain->members[i], &facts[i])))
			victims |= 1U << i;
	return victims;
}

/* Those that are leaving, as far as enough sound members stay. */
static u32 rules_find_leavers(const struct chain *chain,
			      const struct member_facts *facts, u32 replicas)
{
	u32 nr_staying = 0, leavers = 0;

	for (u32 i = 0; i < chain->nr_members; i++) {
		const struct chain_member *member = &chain->members[i];

		if (member->leaving)
			leavers |= 1U << i;
		else if (member->state == CHAIN_SERVING &&
			 rules_is_fresh(&facts[i]) &&
			 !rules_is_failing(member, &facts[i]))
			nr_staying++;
	}
	return nr_staying >= replicas ? leavers : 0;
}

static u32 rules_find_leased(const struct chain *chain,
			     const struct member_facts *facts)
{
	u32 leased = 0;

	for (u32 i = 0; i < chain_nr_serving(chain); i++)
		leased |= facts[i].leased << i;
	return leased;
}

static void rules_evict(struct chain *chain, u32 victims, u32 survivor)
{
	struct chain_member *member = &chain->members[survivor];

	if (member->doubt == CHAIN_CRASHED)
		chain->loss_epoch = chain->loss_epoch + 1 ?: 1;
	member->doubt = CHAIN_SURE;
	for (u32 i = 0; i < chain->nr_members; i++) {
		if (victims >> i & 1) {
			chain->members[i].state = CHAIN_OFFLINE;
			chain->members[i].doubt = CHAIN_SURE;
		}
	}
	rules_sort(chain, 0);
}

static bool rules_promote(struct chain *chain, const struct member_facts *facts)
{
	u32 first = chain_nr_serving(chain);

	if (first == chain_nr_active(chain) || !facts[first].synced)
		return false;
	chain->members[first].state = CHAIN_SERVING;
	return true;
}

static bool rules_readmit(struct chain *chain, const struct member_facts *facts)
{
	u32 joined = 0;

	for (u32 i = chain_nr_active(chain); i < chain->nr_members; i++) {
		if (facts[i].may_join && rules_is_fresh(&facts[i])) {
			chain->members[i].state = CHAIN_SYNCING;
			joined |= 1U << i;
		}
	}
	rules_sort(chain, joined);
	return joined;
}

/* One kind of change at a time, since the facts go by position and version. */
u32 rules_review(struct chain *chain, const struct member_facts *facts,
		 u32 replicas)
{
	u32 leased = rules_find_leased(chain, facts);
	u32 survivor = rules_find_sound(chain, facts);
	u32 victims, leavers;

	if (survivor == NOBODY)
		survivor = rules_find_heir(chain, facts);
	if (survivor == NOBODY)
		return 0;

	victims = rules_find_victims(chain, facts, survivor);
	leavers = rules_find_leavers(chain, facts, replicas);
	if ((victims ?: leavers) & leased)
		return (victims ?: leavers) &
		       ((1U << chain_nr_serving(chain)) - 1);

	if (victims || chain->members[survivor].doubt) {
		rules_evict(chain, victims, survivor);
	} else if (leavers) {
		for (u32 i = chain->nr_members; i--;)
			if (leavers >> i & 1)
				rules_remove(chain, i);
	} else if (!rules_promote(chain, facts) &&
		   !rules_readmit(chain, facts)) {
		return 0;
	}
	chain->version++;
	return 0;
}

bool rules_add(struct chain *chain, u32 store)
{
	if (chain->nr_members == CHAIN_MEMBERS_MAX ||
	    chain_find(chain, store) != NOBODY)
		return false;
	chain->members[chain->nr_members++] = (struct chain_member){
		.store = store,
		.state = CHAIN_OFFLINE,
	};
	chain->version++;
	return true;
}

bool rules_drop(struct chain *chain, u32 position)
{
	if (chain->members[position].state != CHAIN_OFFLINE)
		return false;
	rules_remove(chain, position);
	chain->version++;
	return true;
}

void rules_set_leaving(struct chain *chain, u32 position, bool leaving)
{
	chain->version += chain->members[position].leaving != leaving;
	chain->members[position].leaving = leaving;
}
