// SPDX-License-Identifier: GPL-2.0
/* The next table: who is where, who has restarted, the rules, and placement. */
#include <uuid/uuid.h>

#include "user/chains/hosts.h"
#include "user/manager/steward.h"
#include "user/util/log.h"

/* A server that answers, and takes no slice for so long, holds its chains up. */
#define SLICE_PATIENCE_MS 10000U

struct draft {
	struct steward *steward;
	struct chain_table *table; /* with room for a store per sighting */
	u32 room;
	u64 now;
	bool changed;
};

static struct view *view_of(const struct draft *draft, u32 store)
{
	return &draft->steward->views[store];
}

/* An entry that this draft has made has no view yet. */
static bool has_view(const struct draft *draft, u32 store)
{
	const struct chain_table *stable = draft->steward->table;

	return store < stable->nr_stores && stable->stores[store].role;
}

static bool is_fresh(const struct draft *draft, u32 store)
{
	return has_view(draft, store) &&
	       store_is_present(&draft->table->stores[store]) &&
	       view_is_fresh(view_of(draft, store), draft->now);
}

static bool is_listed(const struct draft *draft, const struct addr *addr)
{
	const struct steward_policy *policy = draft->steward->policy;

	for (u32 i = 0; i < policy->nr_listed; i++)
		if (addr_equal(&policy->listed[i], addr))
			return true;
	return false;
}

/* One that was never met, and whose address the config no longer has. */
static u32 find_misplaced(const struct draft *draft)
{
	for (u32 i = 0; i < draft->table->nr_stores; i++) {
		const struct chain_store *store = &draft->table->stores[i];

		if (store_is_present(store) && uuid_is_null(store->uuid) &&
		    !is_listed(draft, &store->addr))
			return i;
	}
	return NO_STORE;
}

static void replace_wiped(struct draft *draft, u32 wiped,
			  const struct sighting *sighting)
{
	struct chain_table *table = draft->table;
	u32 index = chain_table_find_free(table);

	if (index >= draft->room) {
		log_error_ratelimited(
			"%s: a new store answers, but a cluster has at most %u; remove a server",
			addr_str(&sighting->addr), LAYOUT_STORES_MAX);
		return;
	}
	table->nr_stores = max_t(u32, table->nr_stores, index + 1);
	table->stores[index] = (struct chain_store){
		.addr = sighting->addr,
		.role = table->stores[wiped].role,
		.loss_epoch = 1,
	};
	uuid_copy(table->stores[index].uuid, sighting->uuid);
	table->stores[wiped].role = STORE_GONE;
	draft->changed = true;
}

static void meet_stranger(struct draft *draft, const struct sighting *sighting)
{
	u32 tenant = chain_table_find_at(draft->table, &sighting->addr);
	struct chain_store *store;

	if (tenant == NO_STORE)
		tenant = find_misplaced(draft);
	if (tenant == NO_STORE)
		return;
	store = &draft->table->stores[tenant];
	if (uuid_is_null(store->uuid)) {
		uuid_copy(store->uuid, sighting->uuid);
		store->addr = sighting->addr;
		draft->changed = true;
	} else if (!is_fresh(draft, tenant) ||
		   view_of(draft, tenant)->quiet_since < sighting->at) {
		replace_wiped(draft, tenant, sighting);
	}
}

/* A gone store without an address was removed on purpose. */
static void meet_known(struct draft *draft, u32 index,
		       const struct sighting *sighting)
{
	u32 tenant = chain_table_find_at(draft->table, &sighting->addr);
	struct chain_store *store = &draft->table->stores[index];
	bool at_home = addr_equal(&store->addr, &sighting->addr);

	if (store->role == STORE_GONE) {
		if (!store_has_address(store))
			return;
		if (at_home && tenant != NO_STORE)
			draft->table->stores[tenant].role = STORE_GONE;
		store->role = STORE_IN_USE;
	} else if (at_home || !has_view(draft, index)) {
		return;
	} else if (view_silent_ms(view_of(draft, index), draft->now) <
		   LEASE_EVICTION_MS) {
		if (view_of(draft, index)->quiet_since >= sighting->at &&
		    !view_of(draft, index)->said_twin) {
			view_of(draft, index)->said_twin = true;
			log_warn(
				"%s and %s serve the same store, or copies of it; list each server once, and give each its own directory",
				addr_str(&store->addr),
				addr_str(&sighting->addr));
		}
		return;
	}
	store->addr = sighting->addr;
	draft->changed = true;
}

static void take_sightings(struct draft *draft)
{
	vector_for_each(sighting, &draft->steward->sightings) {
		u32 known = chain_table_find(draft->table, sighting->uuid);

		if (draft->now - sighting->at >= RULES_FRESH_MS ||
		    uuid_is_null(sighting->uuid))
			continue;
		if (known == NO_STORE)
			meet_stranger(draft, sighting);
		else
			meet_known(draft, known, sighting);
	}
	draft->steward->sightings.nr = 0;
}

static bool has_restarted(const struct draft *draft, u32 store)
{
	return is_fresh(draft, store) &&
	       view_of(draft, store)->incarnation !=
		       draft->table->stores[store].incarnation;
}

/*
 * Before its first known run, a store has served only chains of its own, and
 * there its losses count. An epoch that has fallen is that of an old copy.
 */
static void restart_member(struct draft *draft, struct chain *chain,
			   u32 position)
{
	u32 index = chain->members[position].store;
	const struct chain_store *store = &draft->table->stores[index];
	u32 epoch = view_of(draft, index)->loss_epoch;
	u32 losses = epoch >= store->loss_epoch ? epoch - store->loss_epoch : 1;

	if (store->incarnation ||
	    (losses && !position && chain_nr_serving(chain) == 1))
		rules_restart(chain, position, losses);
}

static void take_restarts(struct draft *draft)
{
	struct chain_table *table = draft->table;

	for (u32 i = 0; i < table->nr_chains; i++)
		for (u32 j = 0; j < table->chains[i].nr_members; j++)
			if (has_restarted(draft,
					  table->chains[i].members[j].store))
				restart_member(draft, &table->chains[i], j);
	for (u32 i = 0; i < table->nr_stores; i++) {
		if (!has_restarted(draft, i))
			continue;
		table->stores[i].incarnation = view_of(draft, i)->incarnation;
		table->stores[i].loss_epoch = view_of(draft, i)->loss_epoch;
		draft->changed = true;
	}
}

/* A report of a store that cannot be reached has no version. */
static bool reports(const struct draft *draft, u32 store,
		    enum rpc_report_kind kind, u32 subject, u32 version)
{
	const struct view *view = view_of(draft, store);

	for (u32 i = 0; i < view->nr_reports; i++)
		if (le16_to_cpu(view->reports[i].kind) == kind &&
		    le16_to_cpu(view->reports[i].subject) == subject &&
		    (!version ||
		     le32_to_cpu(view->reports[i].version) == version))
			return is_fresh(draft, store);
	return false;
}

static bool takes_no_slice(const struct draft *draft, u32 store)
{
	const struct view *view = view_of(draft, store);

	return steward_owes_slice(draft->steward, store) &&
	       (view->slice_refused ||
		draft->now - view->slice_taken_at >= SLICE_PATIENCE_MS);
}

static bool is_fit(const struct draft *draft, u32 store)
{
	return is_fresh(draft, store) && !takes_no_slice(draft, store) &&
	       draft->now >= view_of(draft, store)->join_after;
}

static struct member_facts gather_facts(const struct draft *draft, u32 id,
					u32 position)
{
	const struct chain *chain = &draft->table->chains[id];
	u32 nr_active = chain_nr_active(chain);
	u32 store = chain->members[position].store;
	u32 before =
		chain->members[min_t(u32, position ?: 1, nr_active) - 1].store;
	struct view *view = view_of(draft, store);
	bool cut_off = position &&
		       reports(draft, before, RPC_REPORT_UNREACHABLE, store, 0);
	struct member_facts facts = {
		.silent_ms = view_absent_ms(view, draft->now),
		.heard = view->heard &&
			 view->incarnation ==
				 draft->table->stores[store].incarnation,
		.leased = lessor_is_leased(&view->lessor, draft->now),
		.gone = draft->table->stores[store].role == STORE_GONE,
		.faulty = takes_no_slice(draft, store) ||
			  reports(draft, store, RPC_REPORT_FAULTY, id,
				  chain->version),
		.cut_off = cut_off && position < nr_active,
		.synced = position == chain_nr_serving(chain) &&
			  reports(draft, before, RPC_REPORT_SYNCED, id,
				  chain->version),
		.may_join = !cut_off && is_fit(draft, store),
	};

	view->blamed |= facts.faulty || facts.cut_off;
	view->barred |= cut_off && position >= nr_active;
	return facts;
}

static void review_chain(struct draft *draft, u32 id)
{
	struct chain *chain = &draft->table->chains[id];
	struct member_facts facts[CHAIN_MEMBERS_MAX];
	u32 leased;

	for (u32 i = 0; i < chain->nr_members; i++)
		facts[i] = gather_facts(draft, id, i);
	leased = rules_review(chain, facts, draft->table->replicas);
	for (u32 i = 0; i < chain->nr_members; i++)
		if (leased >> i & 1)
			view_of(draft, chain->members[i].store)->revoke = true;
}

static void review_chains(struct draft *draft)
{
	for (u32 i = 0; i < draft->table->nr_stores; i++) {
		view_of(draft, i)->blamed = false;
		view_of(draft, i)->barred = false;
	}
	for (u32 i = 0; i < draft->table->nr_chains; i++)
		review_chain(draft, i);
}

/* For so long silent, or evicted again and again. */
static bool is_lost(const struct draft *draft, u32 store)
{
	u32 patience = draft->steward->policy->replace_after_ms;
	const struct view *view = view_of(draft, store);

	if (!is_fresh(draft, store))
		return view_absent_ms(view, draft->now) >= patience;
	return view->failures > 1 && draft->now < view->join_after &&
	       draft->now - view->first_failed_at >= patience;
}

static void describe_store(const struct draft *draft, u32 index,
			   struct place_store *out)
{
	const struct chain_store *store = &draft->table->stores[index];
	const struct view *view = view_of(draft, index);

	if (!store_is_present(store) ||
	    (has_view(draft, index) && is_lost(draft, index)))
		return;
	out->role = store->role == STORE_DRAINING ? PLACE_DRAINING :
						    PLACE_IN_USE;
	out->up = is_fit(draft, index) && !view->barred;
	out->full = view->full || view->failures > 1;
}

/*
 * A server that was started on the wrong directory must get no data, if the right
 * one has a last copy: only one of the two can come back.
 */
static void spare_usurpers(const struct draft *draft, struct place *place)
{
	const struct chain_table *table = draft->table;
	bool is_needed[LAYOUT_STORES_MAX] = {};

	for (u32 i = 0; i < table->nr_chains; i++) {
		const struct chain_member *members = table->chains[i].members;
		u32 nr = chain_nr_serving(&table->chains[i]), nr_gone = 0;

		for (u32 j = 0; j < nr; j++)
			nr_gone += table->stores[members[j].store].role ==
				   STORE_GONE;
		for (u32 j = 0; nr_gone == nr && j < nr; j++)
			is_needed[members[j].store] = true;
	}
	for (u32 i = 0; i < table->nr_stores; i++) {
		u32 tenant =
			is_needed[i] ?
				chain_table_find_at(table,
						    &table->stores[i].addr) :
				NO_STORE;

		if (tenant != NO_STORE)
			place->stores[tenant].full = true;
	}
}

/* A store that is about to answer may well be the best target. */
static bool awaits_newcomer(const struct draft *draft)
{
	for (u32 i = 0; i < draft->table->nr_stores; i++)
		if (store_is_present(&draft->table->stores[i]) &&
		    (!has_view(draft, i) ||
		     (!view_of(draft, i)->heard &&
		      view_silent_ms(view_of(draft, i), draft->now) <
			      LEASE_EVICTION_MS)))
			return true;
	return false;
}

static void place_copies(struct draft *draft)
{
	struct place place;

	if (awaits_newcomer(draft) || hosts_prepare_place(&place, draft->table))
		return;
	for (u32 i = 0; i < place.nr_stores; i++)
		describe_store(draft, i, &place.stores[i]);
	spare_usurpers(draft, &place);
	place_next(&place);
	free(place.stores);
}

static void free_gone_entries(struct draft *draft)
{
	struct chain_table *table = draft->table;
	bool is_member[LAYOUT_STORES_MAX] = {};

	for (u32 i = 0; i < table->nr_chains; i++)
		for (u32 j = 0; j < table->chains[i].nr_members; j++)
			is_member[table->chains[i].members[j].store] = true;
	for (u32 i = 0; i < table->nr_stores; i++) {
		if (table->stores[i].role == STORE_GONE && !is_member[i]) {
			table->stores[i] = (struct chain_store){};
			draft->changed = true;
		}
	}
}

/* The rules have found these without a lease, and so they must stay. */
static void withhold_leases(struct draft *draft)
{
	for (u32 i = 0; i < draft->table->nr_chains; i++) {
		const struct chain *old = &draft->steward->table->chains[i];
		const struct chain *new = &draft->table->chains[i];

		if (old->version == new->version)
			continue;
		draft->changed = true;
		for (u32 j = 0; j < chain_nr_serving(old); j++) {
			u32 store = old->members[j].store;

			if (chain_find(new, store) >= chain_nr_serving(new))
				view_of(draft, store)->withheld = true;
		}
	}
}

static bool is_idle(const struct draft *draft)
{
	const struct chain_table *table = draft->table;

	for (u32 i = 0; i < table->nr_stores; i++) {
		const struct view *view = view_of(draft, i);

		if (view->revoke)
			return false;
		if (!store_is_present(&table->stores[i]))
			continue;
		if (is_fresh(draft, i) ?
			    view->table_version < view->slice_version ||
				    !is_fit(draft, i) :
			    view_silent_ms(view, draft->now) <
				    LEASE_EVICTION_MS)
			return false;
	}
	for (u32 i = 0; i < table->nr_chains; i++) {
		const struct chain *chain = &table->chains[i];

		if (chain_nr_active(chain) > chain_nr_serving(chain) &&
		    is_fresh(draft, chain->members[0].store))
			return false;
	}
	return true;
}

/* Another store answers at its address, so waiting for it is of no use. */
static bool is_displaced(const struct steward *steward,
			 const struct chain_store *store)
{
	vector_for_each(sighting, &steward->sightings)
		if (addr_equal(&sighting->addr, &store->addr))
			return uuid_compare(sighting->uuid, store->uuid);
	return false;
}

static bool is_calm(struct steward *steward, u64 now)
{
	const struct chain_table *table = steward->table;

	for (u32 i = 0; now < steward->calm_until && i < table->nr_stores; i++)
		if (store_is_present(&table->stores[i]) &&
		    !view_is_fresh(&steward->views[i], now) &&
		    !is_displaced(steward, &table->stores[i]))
			return true;
	steward->mustered = true;
	return false;
}

struct chain_table *steward_draft(struct steward *steward, u64 now)
{
	const struct chain_table *stable = steward->table;
	struct draft draft = {
		.steward = steward,
		.room = min_t(size_t, stable->nr_stores + steward->sightings.nr,
			      LAYOUT_STORES_MAX),
		.now = now,
	};

	steward->idle = false;
	if (steward->drafting)
		return NULL;
	for (u32 i = 0; i < stable->nr_stores; i++)
		steward->views[i].revoke = false;
	if (steward->outdated || now >= steward->term_ends ||
	    is_calm(steward, now))
		return NULL;
	draft.table = chain_table_copy(stable, draft.room);
	if (!draft.table)
		return NULL;
	draft.table->nr_stores = stable->nr_stores;
	draft.table->version++;

	take_sightings(&draft);
	take_restarts(&draft);
	review_chains(&draft);
	place_copies(&draft);
	free_gone_entries(&draft);
	withhold_leases(&draft);

	steward->drafting = draft.changed;
	if (draft.changed)
		return draft.table;
	steward->idle = is_idle(&draft);
	free(draft.table);
	return NULL;
}
