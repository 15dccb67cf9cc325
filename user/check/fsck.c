// SPDX-License-Identifier: GPL-2.0
/* A repair is followed by a check, which reports what is left. */
#include "user/check/check.h"
#include "user/check/chunks.h"
#include "user/meta/admin.h"
#include "user/meta/roll.h"
#include "user/servers/recover.h"

struct fsck {
	struct audit audit;
	struct fleet fleet;
	struct report *report;
};

int check_explain(const struct config *config, int code, struct error *err)
{
	if (code == -EUCLEAN)
		return error_set(
			err, code,
			"%s: the damage goes beyond single records; move it away and restore a dump with riofs load",
			config->meta);
	return code ? error_sys(err, code, "%s", config->meta) : 0;
}

static void on_finding(void *arg, const struct finding *finding)
{
	report_finding(((struct fsck *)arg)->report, finding);
}

static int recover(void *arg, struct meta_inode *inode)
{
	return chunks_recover(&((struct fsck *)arg)->fleet, inode);
}

static u64 count_flagged(const struct inventory *inventory, u16 flag)
{
	u64 nr = 0;

	vector_for_each(item, &inventory->items)
		nr += !!(item->flags & flag);
	return nr;
}

static void report_totals(struct report *report,
			  const struct inventory *inventory)
{
	report_total(report, "inodes",
		     inventory->items.nr -
			     count_flagged(inventory, ITEM_MISSING));
	report_total(report, "names", inventory->links.nr);
	report_total(report, "pending_cuts",
		     count_flagged(inventory, ITEM_CUT));
	report_total(report, "pending_deletes",
		     count_flagged(inventory, ITEM_ORPHAN));
	report_total(report, "pending_sizes",
		     count_flagged(inventory, ITEM_CLAIM));
	report_total(report, "pending_load", inventory->unsettled);
}

static int run_pass(struct fsck *fsck, bool repairing)
{
	fsck->audit.repairing = repairing;
	return audit_run(&fsck->audit) ?:
		       chunks_check(&fsck->audit, &fsck->fleet, repairing);
}

/* By a table that is older than the servers', moved data would seem lost. */
static int open_fleet(struct fsck *fsck, const struct config *config,
		      bool repair, struct error *err)
{
	struct meta *meta = fsck->audit.meta;
	int ret = 0;

	if (repair)
		ret = recover_table(config, meta, meta_is_unsettled(meta), err);
	return ret ?: fleet_open(&fsck->fleet, config, meta, err);
}

/* With leases, a mount that has lost its hold may still be writing. */
static void fence_expelled(struct fsck *fsck)
{
	struct client *client = fsck->fleet.client;
	struct meta *meta = fsck->audit.meta;
	struct meta_remains left;
	int ret = 0;

	if (!client || fleet_first_down(&fsck->fleet))
		return;
	for (u64 mount = 0; !ret && !meta_next_mount(meta, mount, &mount);)
		if (!meta_judge_mount(meta, mount, &left) && left.origin)
			ret = client_fence_mount(client, left.origin, NULL,
						 NULL);
	if (ret)
		audit_note(&fsck->audit, FINDING("servers"), -ECANCELED,
			   "cannot fence a mount that is cut off: %s",
			   strerror(-ret));
}

static int run(struct fsck *fsck, const struct config *config, bool repair)
{
	struct audit *audit = &fsck->audit;
	struct error why;
	int ret;

	if (open_fleet(fsck, config, repair, &why))
		audit_note(audit, FINDING("servers"), -ECANCELED, "%s",
			   why.text);
	if (repair && config->etcd.name)
		fence_expelled(fsck);
	audit->high_water = fsck->fleet.high_water;
	ret = repair ? run_pass(fsck, true) : 0;
	ret = ret ?: run_pass(fsck, false);
	if (!ret) {
		fleet_report(&fsck->fleet, audit);
		report_totals(fsck->report, &audit->inventory);
	}
	fleet_close(&fsck->fleet);
	inventory_free(&audit->inventory);
	return ret;
}

int check_fsck(const struct config *config, bool repair, struct report *report,
	       struct error *err)
{
	struct fsck fsck = {
		.audit = { .report = on_finding,
			   .recover = recover,
			   .arg = &fsck },
		.report = report,
	};
	int unlocked, ret;

	ret = meta_open_as(config, repair ? META_SOLE : META_READER,
			   &fsck.audit.meta, err);
	if (ret)
		return ret;
	ret = run(&fsck, config, repair);
	unlocked = repair ? meta_unlock(fsck.audit.meta) : 0;
	meta_close(fsck.audit.meta);
	return check_explain(config, ret ?: unlocked, err);
}
