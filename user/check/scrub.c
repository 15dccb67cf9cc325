// SPDX-License-Identifier: GPL-2.0
/* A thread for each server, which has one request under way at a time. */
#include <sys/stat.h>
#include <unistd.h>

#include "user/check/check.h"
#include "user/check/compare.h"
#include "user/meta/admin.h"
#include "user/util/clock.h"
#include "user/util/parallel.h"
#include "user/util/progress.h"

/* A part with more damaged ranges gets several findings. */
#define RANGES_MAX 1024

/* A server that has mended no block for so long is not going to. */
#define MENDING_MS 3000
#define MENDING_POLL_US 50000

struct scrub {
	struct fleet fleet;
	bool doubtful[LAYOUT_STORES_MAX]; /* its next start may fail */

	_Atomic u64 nr_checked; /* blocks */
	_Atomic u64 nr_unchecked;
	_Atomic u64 nr_damaged;
	_Atomic u64 nr_mended;

	pthread_mutex_t lock; /* for the rest */
	struct audit audit;
};

/* The damage of a file's part on one server. */
struct damage {
	u64 ino;
	u32 store;
	bool mended;
	struct meta_inode inode; /* zeros if it is unknown */
	u64 bytes;
	u32 nr_ranges;
	struct byte_range ranges[RANGES_MAX];
};

static void on_finding(void *report, const struct finding *finding)
{
	report_finding(report, finding);
}

static void note_damage(struct scrub *scrub, struct damage *damage)
{
	struct finding finding = {
		.kind = "damaged-data",
		.ino = damage->ino,
		.server = &scrub->fleet.servers[damage->store].addr,
		.ranges = damage->ranges,
		.nr_ranges = damage->nr_ranges,
	};

	pthread_mutex_lock(&scrub->lock);
	if (damage->mended)
		audit_note(
			&scrub->audit, &finding, 0,
			"%llu bytes were damaged, and have been mended from another copy",
			damage->bytes);
	else
		audit_note(&scrub->audit, &finding, -ECANCELED,
			   "%llu bytes are damaged; %s", damage->bytes,
			   damage->nr_ranges ? "restore or remove the file" :
					       "run riofs fsck for their file");
	pthread_mutex_unlock(&scrub->lock);
	damage->bytes = 0;
	damage->nr_ranges = 0;
}

static void add_damage(struct scrub *scrub, struct damage *damage,
		       const struct client_damage *blocks)
{
	struct meta_inode *inode = &damage->inode;
	struct byte_range range;

	if (!damage->bytes && meta_get(scrub->audit.meta, damage->ino, inode))
		inode->mode = 0;
	if (!S_ISREG(inode->mode)) {
		damage->bytes += blocks->len;
		return;
	}
	range.start = position_in_file(&blocks->start,
				       inode->layout.chunk_shift);
	range.end = range.start + blocks->len;
	if (range.start < inode->size)
		range.end = min_t(u64, range.end, inode->size);
	if (damage->nr_ranges == RANGES_MAX)
		note_damage(scrub, damage);
	damage->bytes += range.end - range.start;
	if (damage->nr_ranges &&
	    damage->ranges[damage->nr_ranges - 1].end == range.start)
		damage->ranges[damage->nr_ranges - 1].end = range.end;
	else
		damage->ranges[damage->nr_ranges++] = range;
}

static void count(struct scrub *scrub, const struct client_verification *step)
{
	scrub->nr_checked += step->nr_checked;
	scrub->nr_unchecked += step->nr_unchecked;
	scrub->nr_damaged += step->nr_damaged;
	progress_add(((u64)step->nr_checked + step->nr_unchecked +
		      step->nr_damaged) *
		     RPC_BLOCK_SIZE);
}

static void begin_damage(struct damage *damage, u64 ino, u32 store, bool mended)
{
	damage->ino = ino;
	damage->store = store;
	damage->mended = mended;
	damage->bytes = 0;
	damage->nr_ranges = 0;
}

static bool has_other_copy(struct scrub *scrub, u32 chain)
{
	struct replicas replicas;

	fleet_replicas(&scrub->fleet, chain, &replicas);
	return replicas.nr > 1;
}

/* Verifying starts the mending. @step becomes what is left of its damage. */
static int await_mending(struct scrub *scrub, u32 store,
			 const struct client_stored_file *part,
			 struct client_position from,
			 struct client_verification *step)
{
	u64 deadline = clock_now_ms() + MENDING_MS;
	int ret = 0;

	while (!ret && step->nr_damaged && clock_ms_until(deadline)) {
		u32 before = step->nr_damaged;

		usleep(MENDING_POLL_US);
		step->next = from;
		step->done = false;
		ret = client_store_verify(scrub->fleet.client, store,
					  part->inode, step, NULL);
		if (step->nr_damaged < before)
			deadline = clock_now_ms() + MENDING_MS;
	}
	return ret;
}

static int verify_step(struct scrub *scrub,
		       const struct client_stored_file *part,
		       struct client_verification *step, struct damage *left,
		       struct damage *mended)
{
	struct client_position from = step->next;
	struct client_verification found;
	int ret = client_store_verify(scrub->fleet.client, left->store,
				      part->inode, step, NULL);

	if (ret)
		return ret;
	found = *step;
	/* After one failure, waiting for each further MiB would take hours. */
	if (step->nr_damaged && !left->bytes &&
	    has_other_copy(scrub, part->chain))
		ret = await_mending(scrub, left->store, part, from, step);
	if (ret)
		return ret;
	count(scrub, step);
	if (found.nr_damaged > step->nr_damaged)
		scrub->nr_mended += found.nr_damaged - step->nr_damaged;
	for (u32 i = 0; i < step->nr_ranges; i++)
		add_damage(scrub, left, &step->ranges[i]);
	for (u32 i = 0; !step->nr_damaged && i < found.nr_ranges; i++)
		add_damage(scrub, mended, &found.ranges[i]);
	return 0;
}

static int verify_part(void *arg, u32 store,
		       const struct client_stored_file *part)
{
	struct client_verification step = {
		.chain = part->chain,
		.done = !part->nr_blocks,
	};
	struct damage left, mended;
	struct scrub *scrub = arg;
	int ret = 0;

	begin_damage(&left, part->inode, store, false);
	begin_damage(&mended, part->inode, store, true);
	while (!ret && !step.done)
		ret = verify_step(scrub, part, &step, &left, &mended);
	if (ret == -ESTALE)
		return 0;
	if (mended.bytes)
		note_damage(scrub, &mended);
	if (left.bytes)
		note_damage(scrub, &left);
	return ret;
}

static int check_own_files(struct scrub *scrub, u32 store)
{
	static const struct {
		u32 bit;
		const char *text;
	} parts[] = {
		{ RPC_DAMAGE_SUPER, "its superblock is damaged or missing" },
		{ RPC_DAMAGE_JOURNAL, "its journal is damaged or missing" },
		{ RPC_DAMAGE_DATA, "its data file was removed or replaced" },
	};
	const struct addr *server = &scrub->fleet.servers[store].addr;
	struct client_health health;
	int ret = client_store_check(scrub->fleet.client, store, &health, NULL);

	if (ret)
		return ret;
	scrub->doubtful[store] = health.damaged & ~health.mended;
	pthread_mutex_lock(&scrub->lock);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		bool mended = health.mended & parts[i].bit;

		if (health.damaged & parts[i].bit)
			audit_note(
				&scrub->audit,
				FINDING("damaged-store", .server = server),
				mended ? 0 : -ECANCELED, "%s: %s%s",
				addr_str(server), parts[i].text,
				mended ?
					"" :
					"; copy its files before the server stops");
	}
	pthread_mutex_unlock(&scrub->lock);
	return 0;
}

static void scrub_store(void *arg, u32 store)
{
	struct scrub *scrub = arg;
	int ret;

	if (scrub->fleet.servers[store].error)
		return;
	ret = check_own_files(scrub, store) ?:
		      fleet_list(&scrub->fleet, store, 0, verify_part, scrub);
	if (ret)
		fleet_fail(&scrub->fleet, store, ret);
}

static bool is_unsafe(const struct scrub *scrub, u32 store)
{
	int error = scrub->fleet.servers[store].error;

	return (error && error != -ENOENT) || scrub->doubtful[store];
}

static bool all_are_safe(const struct scrub *scrub)
{
	for (u32 store = 0; store < scrub->fleet.nr_stores; store++)
		if (is_unsafe(scrub, store))
			return false;
	return true;
}

/* If no safe server has the chain, adds those that do. */
static void find_exposure(struct scrub *scrub, u32 chain, bool *exposes)
{
	struct replicas replicas;

	fleet_replicas(&scrub->fleet, chain, &replicas);
	for (u32 i = 0; i < replicas.nr; i++)
		if (!is_unsafe(scrub, replicas.stores[i]))
			return;
	for (u32 i = 0; i < replicas.nr; i++)
		exposes[replicas.stores[i]] = true;
	for (u32 i = 0; i < replicas.nr_lacking; i++)
		exposes[replicas.lacking[i]] = true;
}

static int note_exposure(struct scrub *scrub, const struct item *item)
{
	const struct fleet *fleet = &scrub->fleet;
	bool exposes[LAYOUT_STORES_MAX];
	struct meta_inode inode;
	int ret = meta_get(scrub->audit.meta, item->ino, &inode);
	u32 nr;

	if (ret)
		return ret == -ESTALE ? 0 : ret;
	nr = item->flags & ITEM_CLAIM ?
		     inode.layout.nr_stripes :
		     layout_stripes_used(&inode.layout, inode.size);
	memset(exposes, 0, fleet->nr_stores);
	for (u32 i = 0; i < nr; i++)
		find_exposure(scrub, inode.layout.chains[i], exposes);
	for (u32 store = 0; store < fleet->nr_stores; store++)
		if (exposes[store])
			audit_note(
				&scrub->audit,
				FINDING("at-risk", .ino = item->ino,
					.server = fleet_address(fleet, store)),
				-ECANCELED,
				"it may have chunks on this server, and on no safe one");
	return 0;
}

static void note_difference(void *arg, const struct difference *difference)
{
	struct scrub *scrub = arg;
	const struct fleet *fleet = &scrub->fleet;
	struct finding finding = {
		.kind = "replicas-differ",
		.ino = difference->ino,
		.server = fleet_address(fleet, difference->store),
		.ranges = &difference->range,
		.nr_ranges = difference->range.end > difference->range.start,
	};

	pthread_mutex_lock(&scrub->lock);
	audit_note(
		&scrub->audit, &finding, -ECANCELED,
		"its %s from those on %s; restore the file, or copy it and check the copy",
		difference->in_bytes ? "bytes differ" : "changes differ",
		addr_str(&fleet->servers[difference->other].addr));
	pthread_mutex_unlock(&scrub->lock);
}

static int note_files_at_risk(struct scrub *scrub)
{
	int ret = 0;

	if (all_are_safe(scrub))
		return 0;
	vector_for_each(item, &scrub->audit.inventory.items)
		if (!ret && S_ISREG(item->type) && item->nlink)
			ret = note_exposure(scrub, item);
	return ret;
}

/* Or 0, if finding out would mean waiting for a server. */
static u64 stored_bytes(struct scrub *scrub)
{
	struct client_usage usage;

	if (!all_are_safe(scrub) || client_usage(scrub->fleet.client, &usage))
		return 0;
	return usage.used_bytes;
}

static int run(struct scrub *scrub, struct report *report)
{
	int ret = inventory_take(scrub->audit.meta, &scrub->audit.inventory);
	u64 compared;

	if (ret)
		return ret;
	progress_begin("Verifying", "bytes", stored_bytes(scrub));
	parallel_for(scrub->fleet.nr_stores, scrub_store, scrub);
	progress_end();
	ret = compare_replicas(&scrub->fleet, note_difference, scrub,
			       &compared);
	fleet_report(&scrub->fleet, &scrub->audit);
	ret = ret ?: note_files_at_risk(scrub);
	report_total(report, "checked_bytes",
		     scrub->nr_checked * RPC_BLOCK_SIZE);
	report_total(report, "unchecked_bytes",
		     scrub->nr_unchecked * RPC_BLOCK_SIZE);
	report_total(report, "damaged_bytes",
		     scrub->nr_damaged * RPC_BLOCK_SIZE);
	report_total(report, "mended_bytes", scrub->nr_mended * RPC_BLOCK_SIZE);
	report_total(report, "compared_bytes", compared);
	return ret;
}

int check_scrub(const struct config *config, struct report *report,
		struct error *err)
{
	struct scrub scrub = {
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.audit = { .report = on_finding, .arg = report },
	};
	int ret = meta_open_as(config, META_READER, &scrub.audit.meta, err);

	if (ret)
		return ret;
	ret = fleet_open(&scrub.fleet, config, scrub.audit.meta, err) ?:
		      check_explain(config, run(&scrub, report), err);
	fleet_close(&scrub.fleet);
	inventory_free(&scrub.audit.inventory);
	meta_close(scrub.audit.meta);
	return ret;
}
