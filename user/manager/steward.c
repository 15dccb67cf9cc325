// SPDX-License-Identifier: GPL-2.0
#include "user/manager/steward.h"

#include <uuid/uuid.h>

#include "user/util/log.h"

#define PAUSE_MS 1000U

/* For the others to answer too, when our own network has come back. */
#define REUNION_MS 1500U

/* A store with less than this part of its disk free takes no more chains. */
#define FULL_DIVISOR 20

#define BACKOFF_FIRST_MS 500U
#define BACKOFF_MAX_MS 30000U
#define BACKOFF_FORGOTTEN_MS 120000U

struct tally {
	u32 members[CHAIN_OFFLINE + 1]; /* by state */
};

static void view_init(struct view *view, u64 version, u64 now)
{
	*view = (struct view){
		.quiet_since = now,
		.slice_version = version,
		.slice_taken_at = now,
	};
	lessor_init(&view->lessor, now);
}

/* A server would take anybody for a partner whose uuid it does not know. */
static void find_ready_slices(struct steward *steward)
{
	const struct chain_table *table = steward->table;

	for (u32 i = 0; i < table->nr_stores; i++)
		steward->views[i].slice_is_ready = table->stores[i].incarnation;
	for (u32 i = 0; i < table->nr_chains; i++) {
		const struct chain *chain = &table->chains[i];
		const struct chain_member *members = chain->members;
		bool unmet = false;

		for (u32 j = 0; j < chain_nr_active(chain); j++)
			unmet |= uuid_is_null(table->stores[members[j].store]
						      .uuid);
		for (u32 j = 0; unmet && j < chain_nr_active(chain); j++)
			steward->views[members[j].store].slice_is_ready = false;
	}
}

struct steward *steward_create(const struct steward_policy *policy,
			       struct chain_table *table, u64 now)
{
	struct steward *steward = calloc(1, sizeof(*steward));
	struct view *views = calloc(LAYOUT_STORES_MAX, sizeof(*views));

	if (!steward || !views) {
		free(views);
		free(steward);
		free(table);
		return NULL;
	}
	steward->policy = policy;
	steward->table = table;
	steward->views = views;
	steward->ticked_at = now;
	steward->calm_until = now + LEASE_EVICTION_MS;
	for (u32 i = 0; i < table->nr_stores; i++)
		view_init(&views[i], table->version, now);
	find_ready_slices(steward);
	return steward;
}

void steward_destroy(struct steward *steward)
{
	free(steward->sightings.at);
	free(steward->views);
	free(steward->table);
	free(steward);
}

static void excuse_pause(struct steward *steward, u64 now)
{
	u64 gap = now - steward->ticked_at;

	log_warn("this manager was held up for %llu ms", gap);
	steward->calm_until = now + LEASE_EVICTION_MS;
	for (u32 i = 0; i < steward->table->nr_stores; i++) {
		struct view *view = &steward->views[i];

		view->heard = false;
		view->quiet_since = min_t(u64, view->quiet_since + gap, now);
		view->slice_taken_at = now;
	}
}

void steward_tick(struct steward *steward, u64 now)
{
	u32 nr = steward->table->nr_stores;
	u64 gap = now - steward->ticked_at;
	bool alone = !steward->sightings.nr;

	if (gap > PAUSE_MS)
		excuse_pause(steward, now);
	steward->ticked_at = now;
	for (u32 i = 0; i < nr; i++) {
		struct view *view = &steward->views[i];

		alone &= !view_is_fresh(view, now);
		if (now > view->join_after + BACKOFF_FORGOTTEN_MS)
			view->failures = 0;
		if (!view_is_fresh(view, now) ||
		    !steward_owes_slice(steward, i))
			view->slice_taken_at = now;
	}
	for (u32 i = 0; alone && gap <= PAUSE_MS && i < nr; i++)
		steward->views[i].excused_ms += gap;
	if (alone)
		steward->calm_until = max_t(u64, steward->calm_until,
					    now + REUNION_MS);
}

void steward_heartbeat(struct steward *steward, u32 store, u64 now,
		       struct rpc_heartbeat *heartbeat)
{
	struct view *view = &steward->views[store];

	*heartbeat = (struct rpc_heartbeat){
		.table_version = cpu_to_le64(view->slice_version),
		.incarnation = cpu_to_le64(view->incarnation),
		.resync_rate = cpu_to_le64(steward->policy->resync_rate),
	};
	if (now >= steward->term_ends || steward->outdated)
		return;
	if (view->revoke)
		heartbeat->flags = cpu_to_le32(RPC_HEARTBEAT_REVOKE);
	else if (!view->withheld &&
		 view->incarnation == steward->table->stores[store].incarnation)
		heartbeat->lease_stamp =
			cpu_to_le64(lessor_grant(&view->lessor));
}

static void check_outdated(struct steward *steward, const struct addr *addr,
			   u64 version, u64 now)
{
	if (version <= steward->table->version || steward->outdated ||
	    now >= steward->term_ends)
		return;
	steward->outdated = true;
	log_warn(
		"%s: has version %llu of the chain table, and the metadata only %llu, as after a restore; nothing is changed until the table has been recovered from the servers",
		addr_str(addr), version, steward->table->version);
}

bool steward_hear(struct steward *steward, u32 store, u64 now,
		  const struct rpc_heartbeat *heartbeat,
		  const struct rpc_heartbeat_response *answer)
{
	const struct addr *addr = &steward->table->stores[store].addr;
	bool revoked = le32_to_cpu(heartbeat->flags) & RPC_HEARTBEAT_REVOKE;
	u64 incarnation = le64_to_cpu(answer->incarnation);
	u64 version = le64_to_cpu(answer->table_version);
	struct view *view = &steward->views[store];
	bool is_news = revoked || answer->nr_reports ||
		       !view_is_fresh(view, now) ||
		       incarnation != view->incarnation;

	if (view->said_silent)
		log_info("%s: answers again", addr_str(addr));
	if (incarnation != view->incarnation) {
		view->failures = 0;
		view->join_after = 0;
		view->slice_refused = false;
		view->table_version = 0;
	}
	lessor_heard(&view->lessor, now, le64_to_cpu(answer->stamp), revoked);
	view->heard = true;
	view->said_silent = false;
	view->excused_ms = 0;
	view->quiet_since = now;
	view->incarnation = incarnation;
	view->loss_epoch = le32_to_cpu(answer->rsp.loss_epoch) ?: 1;
	view->table_version = max_t(u64, view->table_version, version);
	view->full = le64_to_cpu(answer->free_bytes) <
		     le64_to_cpu(answer->total_bytes) / FULL_DIVISOR;
	view->nr_reports = min_t(u32, le32_to_cpu(answer->nr_reports),
				 RPC_REPORTS_MAX);
	memcpy(view->reports, answer->reports,
	       view->nr_reports * sizeof(*view->reports));
	check_outdated(steward, addr, version, now);
	return is_news;
}

void steward_sight(struct steward *steward, const struct sighting *sighting)
{
	check_outdated(steward, &sighting->addr, sighting->table_version,
		       sighting->at);
	vector_for_each(old, &steward->sightings) {
		if (addr_equal(&old->addr, &sighting->addr)) {
			*old = *sighting;
			return;
		}
	}
	/* Without memory, it is seen again. */
	(void)vector_push(&steward->sightings, sighting);
}

bool steward_owes_slice(const struct steward *steward, u32 store)
{
	const struct view *view = &steward->views[store];

	return steward->mustered && !steward->outdated && view->heard &&
	       view->slice_is_ready &&
	       view->table_version < view->slice_version;
}

void steward_slice_answered(struct steward *steward, u32 store, u64 version,
			    u32 status, u64 now)
{
	struct view *view = &steward->views[store];

	/* The next heartbeat tells what is behind these two. */
	if (status == RPC_E_BUSY || status == RPC_E_STALE_CHAIN)
		return;
	if (status && !view->slice_refused)
		log_error("%s: cannot take the chain table: %s; see its log",
			  addr_str(&steward->table->stores[store].addr),
			  rpc_status_text(status));
	view->slice_refused = status;
	if (status)
		return;
	view->table_version = max_t(u64, view->table_version, version);
	view->slice_taken_at = now;
}

static bool same_entry(const struct chain_store *a, const struct chain_store *b)
{
	return !uuid_compare(a->uuid, b->uuid) && a->role == b->role &&
	       !memcmp(&a->addr, &b->addr, sizeof(a->addr)) &&
	       a->incarnation == b->incarnation &&
	       a->loss_epoch == b->loss_epoch;
}

static const struct chain_store *entry_at(const struct chain_table *table,
					  u32 store)
{
	static const struct chain_store unused;

	return store < table->nr_stores ? &table->stores[store] : &unused;
}

static void log_entry(const struct chain_store *old,
		      const struct chain_store *new)
{
	static const char *const roles[] = {
		[STORE_FREE] = "is no longer in the cluster",
		[STORE_IN_USE] = "is in use",
		[STORE_DRAINING] = "is being drained",
		[STORE_GONE] = "is gone: it was wiped or removed",
	};
	const struct chain_store *named = new->role ? new : old;
	const struct addr *addr = new->addr.sa.sa_family ? &new->addr :
							   &old->addr;
	const char *where = addr->sa.sa_family ? addr_str(addr) : "removed";
	char uuid[UUID_STR_LEN];

	uuid_unparse(named->uuid, uuid);
	if (old->role != new->role || uuid_compare(old->uuid, new->uuid))
		log_info("%s: store %s %s", where, uuid, roles[new->role]);
	else if (old->addr.sa.sa_family && !addr_equal(&old->addr, addr))
		log_info("%s: store %s has moved here from %s", where, uuid,
			 addr_str(&old->addr));
	else if (old->incarnation && old->incarnation != new->incarnation)
		log_info("%s: has started anew%s", where,
			 old->loss_epoch == new->loss_epoch ?
				 "" :
				 ", after a crash of its host");
}

/* A drained server's table version tells when it has let go of everything. */
static void adopt_entries(struct steward *steward,
			  const struct chain_table *table, bool *changed,
			  u64 now)
{
	for (u32 i = 0; i < table->nr_stores; i++) {
		const struct chain_store *old = entry_at(steward->table, i);
		const struct chain_store *new = &table->stores[i];
		struct view *view = &steward->views[i];

		changed[i] = !same_entry(old, new);
		if (changed[i] || new->role == STORE_DRAINING)
			view->slice_version = table->version;
		if (!changed[i])
			continue;
		log_entry(old, new);
		if (uuid_compare(old->uuid, new->uuid) || !old->role)
			view_init(view, table->version, now);
		else if (store_is_present(new) &&
			 (!store_is_present(old) ||
			  !addr_equal(&old->addr, &new->addr)))
			view->quiet_since = now;
	}
}

static void note_failure(struct view *view, u64 now)
{
	u32 doublings = min_t(u32, view->failures, 8);

	if (now < view->join_after)
		return;
	if (!view->failures++)
		view->first_failed_at = now;
	view->join_after = now + min_t(u32, BACKOFF_FIRST_MS << doublings,
				       BACKOFF_MAX_MS);
}

/* It is the store's own doing, and not a restart's. */
static bool has_failed(const struct steward *steward, u32 store, u64 now)
{
	const struct view *view = &steward->views[store];

	return view->blamed || !view_is_fresh(view, now);
}

static void adopt_chain(struct steward *steward, const struct chain *old,
			const struct chain *new, const bool *changed,
			u64 version, u64 now)
{
	bool differs = old->version != new->version;

	for (u32 i = 0; i < new->nr_members; i++)
		differs |= changed[new->members[i].store];
	if (!differs)
		return;
	for (u32 i = 0; i < old->nr_members; i++)
		steward->views[old->members[i].store].slice_version = version;
	for (u32 i = 0; i < new->nr_members; i++) {
		u32 store = new->members[i].store;

		steward->views[store].slice_version = version;
		if (new->members[i].state == CHAIN_OFFLINE &&
		    chain_find(old, store) < chain_nr_active(old) &&
		    has_failed(steward, store, now))
			note_failure(&steward->views[store], now);
	}
}

static void count_members(const struct chain_table *table,
			  struct tally *tallies)
{
	for (u32 i = 0; i < table->nr_chains; i++) {
		const struct chain *chain = &table->chains[i];

		for (u32 j = 0; j < chain->nr_members; j++)
			tallies[chain->members[j].store]
				.members[chain->members[j].state]++;
	}
}

/* The worst state that it has in any chain. A move's target starts offline. */
static enum chain_state standing(const struct tally *tally, bool is_fresh)
{
	if (tally->members[CHAIN_OFFLINE] && !is_fresh)
		return CHAIN_OFFLINE;
	if (tally->members[CHAIN_OFFLINE] || tally->members[CHAIN_SYNCING])
		return CHAIN_SYNCING;
	return CHAIN_SERVING;
}

static void log_standings(struct steward *steward, u64 now)
{
	const struct chain_table *table = steward->table;
	struct tally *tallies = calloc(table->nr_stores, sizeof(*tallies));

	if (!tallies)
		return;
	count_members(table, tallies);
	for (u32 i = 0; i < table->nr_stores; i++) {
		const char *where = addr_str(&table->stores[i].addr);
		const u32 *members = tallies[i].members;
		struct view *view = &steward->views[i];
		enum chain_state state =
			standing(&tallies[i], view_is_fresh(view, now) &&
						      now >= view->join_after);

		if (state == view->standing ||
		    !store_is_present(&table->stores[i]))
			continue;
		view->standing = state;
		if (state == CHAIN_OFFLINE)
			log_warn("%s: is offline in %u chains", where,
				 members[CHAIN_OFFLINE]);
		else if (state == CHAIN_SYNCING)
			log_info("%s: is being synced", where);
		else
			log_info("%s: serves all its %u chains", where,
				 members[CHAIN_SERVING]);
	}
	free(tallies);
}

void steward_adopt(struct steward *steward, struct chain_table *table, u64 now)
{
	bool changed[LAYOUT_STORES_MAX];

	adopt_entries(steward, table, changed, now);
	for (u32 i = 0; i < table->nr_chains; i++)
		adopt_chain(steward, &steward->table->chains[i],
			    &table->chains[i], changed, table->version, now);
	free(steward->table);
	steward->table = table;
	steward->idle = false;
	steward->outdated = false;
	for (u32 i = 0; i < table->nr_stores; i++)
		steward->outdated |= steward->views[i].table_version >
				     table->version;
	find_ready_slices(steward);
	log_standings(steward, now);
	log_debug("the chain table has version %llu", table->version);
}

void steward_end_draft(struct steward *steward)
{
	steward->drafting = false;
	for (u32 i = 0; i < steward->table->nr_stores; i++)
		steward->views[i].withheld = false;
}
