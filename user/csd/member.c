// SPDX-License-Identifier: GPL-2.0
#include "user/csd/member.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "user/util/clock.h"

/* Until the manager has said. */
#define FIRST_RESYNC_RATE (1U << 20)

/* A lease must run out during a suspend too. */
static u64 lease_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_BOOTTIME, &now);
	return now.tv_sec * MSEC_PER_SEC + now.tv_nsec / NSEC_PER_MSEC + 1;
}

struct csd_view *view_get(struct csd_view *view)
{
	view->refs++;
	return view;
}

void view_put(struct csd_view *view)
{
	if (!view || --view->refs)
		return;
	free(view->table);
	free(view);
}

int view_create(const struct csd_member *member, const void *data, size_t len,
		struct csd_view **result)
{
	struct csd_view *view = calloc(1, sizeof(*view) + len);
	int ret;

	if (!view)
		return -ENOMEM;
	view->refs = 1;
	view->encoded = memcpy(view + 1, data, len);
	view->len = len;
	ret = chain_table_decode(data, len, false, &view->table);
	if (!ret) {
		view->self = chain_table_find(view->table,
					      store_uuid(member->store));
		ret = view->self == LAYOUT_STORES_MAX ? -EUCLEAN : 0;
	}
	if (ret) {
		view_put(view);
		return ret;
	}
	view->known = view->table->stores[view->self].incarnation ==
		      member->incarnation;
	*result = view;
	return 0;
}

struct csd_place view_place(const struct csd_view *view, u32 id)
{
	struct csd_place place = { .position = CHAIN_MEMBERS_MAX };

	if (view->table && id < view->table->nr_chains)
		place.position = chain_find(&view->table->chains[id],
					    view->self);
	if (place.position < CHAIN_MEMBERS_MAX)
		place.chain = &view->table->chains[id];
	return place;
}

enum rpc_status view_admit(const struct csd_view *view, u32 chain,
			   enum chain_access access, u32 version)
{
	static const struct chain sole = { CHAIN_VERSION_SOLE, 1, 1, {} };
	struct csd_place place = view_place(view, chain);

	if (!view->table)
		return chain_admit(&sole, 0, false, access, version);
	if (!place.chain)
		return RPC_E_STALE_CHAIN;
	return chain_admit(place.chain, place.position, view->known, access,
			   version);
}

u32 view_loss_epoch(const struct csd_view *view, u32 chain, u32 store_epoch)
{
	struct csd_place place = view_place(view, chain);
	u32 losses;

	if (!place.chain)
		return store_epoch;
	losses = store_epoch - view->table->stores[view->self].loss_epoch;
	return place.chain->loss_epoch + losses ?: 1;
}

struct csd_member *member_create(struct store *store)
{
	struct csd_member *member = calloc(1, sizeof(*member));
	struct csd_view *view = calloc(1, sizeof(*view));

	if (!member || !view) {
		free(view);
		free(member);
		return NULL;
	}
	view->refs = 1;
	member->view = view;
	member->store = store;
	member->resync_rate = FIRST_RESYNC_RATE;
	pthread_mutex_init(&member->lock, NULL);
	while (!member->incarnation)
		arc4random_buf(&member->incarnation,
			       sizeof(member->incarnation));
	return member;
}

void member_destroy(struct csd_member *member)
{
	if (!member)
		return;
	for (u32 i = 0; i < member->nr_bells; i++)
		close(member->bells[i]);
	view_put(member->view);
	pthread_mutex_destroy(&member->lock);
	free(member);
}

int member_add_bell(struct csd_member *member)
{
	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (fd < 0)
		return -errno;
	member->bells[member->nr_bells++] = fd;
	return fd;
}

void member_ring(struct csd_member *member)
{
	for (u32 i = 0; i < member->nr_bells; i++)
		eventfd_write(member->bells[i], 1);
}

void member_set_view(struct csd_member *member, struct csd_view *view,
		     bool is_news)
{
	store_set_chains(member->store, view->table, view->self, is_news);
	pthread_mutex_lock(&member->lock);
	view = atomic_exchange(&member->view, view);
	pthread_mutex_unlock(&member->lock);
	view_put(view);
}

bool member_follow(struct csd_member *member, struct csd_view **view)
{
	struct csd_view *old = *view;

	if (member->view == old)
		return false;
	pthread_mutex_lock(&member->lock);
	*view = view_get(member->view);
	pthread_mutex_unlock(&member->lock);
	view_put(old);
	return true;
}

bool member_has_lease(struct csd_member *member)
{
	struct lease lease = { .ends_at = member->lease_ends_at };

	return lease_is_valid(&lease, lease_now());
}

static void put_report(struct rpc_heartbeat_response *answer,
		       enum rpc_report_kind kind, u32 subject, u32 version)
{
	u32 nr = le32_to_cpu(answer->nr_reports);

	if (nr == RPC_REPORTS_MAX)
		return;
	answer->reports[nr] = (struct rpc_report){
		.kind = cpu_to_le16(kind),
		.subject = cpu_to_le16(subject),
		.version = cpu_to_le32(version),
	};
	answer->nr_reports = cpu_to_le32(nr + 1);
}

/* If they do not fit one answer, the chains take turns. */
static void put_reports(struct csd_member *member,
			const struct chain_table *table,
			struct rpc_heartbeat_response *answer)
{
	for (u32 i = 0; i < table->nr_stores; i++)
		if (member->unreachable[i])
			put_report(answer, RPC_REPORT_UNREACHABLE, i, 0);
	for (u32 i = 0; i < table->nr_chains; i++) {
		u32 id = member->next_report % table->nr_chains;
		u32 version = table->chains[id].version;

		if (le32_to_cpu(answer->nr_reports) == RPC_REPORTS_MAX)
			return;
		if (version && member->faulty[id] == version)
			put_report(answer, RPC_REPORT_FAULTY, id, version);
		else if (version && member->synced[id] == version)
			put_report(answer, RPC_REPORT_SYNCED, id, version);
		member->next_report = id + 1;
	}
}

void member_heartbeat(struct csd_member *member,
		      const struct rpc_heartbeat *heartbeat,
		      struct rpc_heartbeat_response *answer)
{
	const struct csd_view *view;
	struct store_usage usage = {};
	u64 now;

	store_usage(member->store, &usage);
	*answer = (struct rpc_heartbeat_response){
		.incarnation = cpu_to_le64(member->incarnation),
		.total_bytes = cpu_to_le64(usage.total_bytes),
		.free_bytes = cpu_to_le64(usage.free_bytes),
		.used_bytes = cpu_to_le64(usage.used_bytes),
		.copied_bytes = cpu_to_le64(member->copied_bytes),
		.mended_blocks = cpu_to_le64(member->mended_blocks),
	};
	if (heartbeat->resync_rate)
		member->resync_rate = le64_to_cpu(heartbeat->resync_rate);

	pthread_mutex_lock(&member->lock);
	view = member->view;
	now = lease_now();
	if (le32_to_cpu(heartbeat->flags) & RPC_HEARTBEAT_REVOKE)
		lease_give_up(&member->lease, now);
	else if (view->known && heartbeat->incarnation == answer->incarnation &&
		 view_version(view) >= le64_to_cpu(heartbeat->table_version))
		lease_take(&member->lease, now,
			   le64_to_cpu(heartbeat->lease_stamp));
	member->lease_ends_at = member->lease.ends_at;
	answer->table_version = cpu_to_le64(view_version(view));
	answer->stamp = cpu_to_le64(now);
	if (view->table)
		put_reports(member, view->table, answer);
	pthread_mutex_unlock(&member->lock);

	/* Last, so that it holds for the table that the answer names. */
	answer->dropping = cpu_to_le32(store_is_dropping(member->store));
}

void member_report(struct csd_member *member, enum rpc_report_kind kind,
		   u32 chain, u32 version)
{
	u32 *versions = kind == RPC_REPORT_SYNCED ? member->synced :
						    member->faulty;

	pthread_mutex_lock(&member->lock);
	versions[chain] = max_t(u32, versions[chain], version);
	pthread_mutex_unlock(&member->lock);
}

bool member_has_synced(struct csd_member *member, u32 chain, u32 version)
{
	bool synced;

	pthread_mutex_lock(&member->lock);
	synced = member->synced[chain] == version;
	pthread_mutex_unlock(&member->lock);
	return synced;
}

bool member_set_unreachable(struct csd_member *member, u32 store,
			    bool unreachable)
{
	bool changes;

	pthread_mutex_lock(&member->lock);
	changes = member->unreachable[store] != unreachable;
	member->unreachable[store] = unreachable;
	pthread_mutex_unlock(&member->lock);
	if (changes && unreachable)
		eventfd_write(member->bells[0], 1);
	return changes;
}

u32 member_next_unreachable(struct csd_member *member, u32 store)
{
	pthread_mutex_lock(&member->lock);
	while (store < LAYOUT_STORES_MAX && !member->unreachable[store])
		store++;
	pthread_mutex_unlock(&member->lock);
	return store;
}

void member_note_damage(struct csd_member *member, u64 part, u64 address)
{
	struct csd_damage damage = { part, address - address % SPAN_BLOCKS };
	u32 i = 0;

	pthread_mutex_lock(&member->lock);
	while (i < member->nr_damage &&
	       memcmp(&member->damage[i], &damage, sizeof(damage)))
		i++;
	if (i == member->nr_damage && i < MEMBER_DAMAGE_MAX)
		member->damage[member->nr_damage++] = damage;
	pthread_mutex_unlock(&member->lock);
	eventfd_write(member->bells[0], 1);
}

bool member_take_damage(struct csd_member *member, struct csd_damage *damage)
{
	bool any;

	pthread_mutex_lock(&member->lock);
	any = member->nr_damage;
	if (any)
		*damage = member->damage[--member->nr_damage];
	pthread_mutex_unlock(&member->lock);
	return any;
}
