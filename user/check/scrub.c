// SPDX-License-Identifier: GPL-2.0
/* A thread for each server, which has one request under way at a time. */
#include <pthread.h>
#include <sys/stat.h>

#include "user/check/check.h"
#include "user/check/fleet.h"
#include "user/meta/admin.h"
#include "user/util/parallel.h"
#include "user/util/progress.h"

/* A file with more damaged ranges on one server gets several findings. */
#define RANGES_MAX 1024

struct scrub {
	struct fleet fleet;
	bool doubtful[LAYOUT_STORES_MAX]; /* its next start may fail */

	_Atomic u64 nr_checked; /* blocks */
	_Atomic u64 nr_unchecked;
	_Atomic u64 nr_damaged;

	pthread_mutex_t lock; /* for the rest */
	struct audit audit;
};

/* One file's damage on one server. */
struct damage {
	u64 ino;
	u32 store;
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

static int verify_file(void *arg, u32 store,
		       const struct client_stored_file *file)
{
	struct client_verification step = { .chain = file->chain, .done = !file->nr_blocks };
	struct scrub *scrub = arg;
	struct damage damage;
	int ret = 0;

	damage.ino = file->inode;
	damage.store = store;
	damage.bytes = 0;
	damage.nr_ranges = 0;
	while (!step.done) {
		ret = client_store_verify(scrub->fleet.client, store,
					  file->inode, &step, NULL);
		if (ret)
			break;
		count(scrub, &step);
		for (u32 i = 0; i < step.nr_ranges; i++)
			add_damage(scrub, &damage, &step.ranges[i]);
	}
	if (ret == -ESTALE)
		return 0;
	if (damage.bytes)
		note_damage(scrub, &damage);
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
		      fleet_list(&scrub->fleet, store, verify_file, scrub);
	if (ret)
		fleet_fail(&scrub->fleet, store, ret);
}

static bool is_unsafe(const struct scrub *scrub, u32 store)
{
	return scrub->fleet.servers[store].error || scrub->doubtful[store];
}

static bool all_are_safe(const struct scrub *scrub)
{
	for (u32 store = 0; store < scrub->fleet.nr_stores; store++)
		if (is_unsafe(scrub, store))
			return false;
	return true;
}

static int note_exposure(struct scrub *scrub, const struct item *item)
{
	const struct fleet *fleet = &scrub->fleet;
	struct meta_inode inode;
	int ret = meta_get(scrub->audit.meta, item->ino, &inode);
	u32 nr, store;

	if (ret)
		return ret == -ESTALE ? 0 : ret;
	nr = item->flags & ITEM_CLAIM ?
		     inode.layout.nr_stripes :
		     layout_stripes_used(&inode.layout, inode.size);
	for (u32 i = 0; i < nr; i++)
		if (fleet_stripe_store(fleet, &inode.layout, i, &store) &&
		    is_unsafe(scrub, store))
			audit_note(&scrub->audit,
				   FINDING("at-risk", .ino = item->ino,
					   .server =
						   &fleet->servers[store].addr),
				   -ECANCELED,
				   "it may have chunks on this server");
	return 0;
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

	if (ret)
		return ret;
	progress_begin("Verifying", "bytes", stored_bytes(scrub));
	parallel_for(scrub->fleet.nr_stores, scrub_store, scrub);
	progress_end();
	fleet_report(&scrub->fleet, &scrub->audit);
	ret = note_files_at_risk(scrub);
	report_total(report, "checked_bytes",
		     scrub->nr_checked * RPC_BLOCK_SIZE);
	report_total(report, "unchecked_bytes",
		     scrub->nr_unchecked * RPC_BLOCK_SIZE);
	report_total(report, "damaged_bytes",
		     scrub->nr_damaged * RPC_BLOCK_SIZE);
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
