// SPDX-License-Identifier: GPL-2.0
/* After a load: the repairs that destroy nothing, and that writers depend on. */
#include "user/check/check.h"
#include "user/check/chunks.h"
#include "user/meta/admin.h"
#include "user/servers/recover.h"
#include "user/util/log.h"

static void on_finding(void *report, const struct finding *finding)
{
	if (report)
		report_finding(report, finding);
	else
		log_info("changed since the dump: %s (inode %llu): %s",
			 finding->path ?: "a file", finding->ino,
			 finding->text);
}

static int settle(struct audit *audit, struct fleet *fleet, struct error *err)
{
	const struct contact *down;
	int ret = 0;

	if (!fleet_first_down(fleet))
		ret = inventory_take(audit->meta, &audit->inventory) ?:
			      chunks_check(audit, fleet, false);
	down = fleet_first_down(fleet);
	if (!ret && !down && meta_is_unsettled(audit->meta) > 0)
		return error_set(
			err, -EHOSTDOWN,
			"chains kept changing while the loaded metadata was fitted to them; try again when riofs status is healthy");
	if (ret || !down)
		return check_explain(fleet->config, ret, err);
	return error_set(
		err, -EHOSTDOWN,
		"%s (after riofs load, every server must answer before the cluster can be used)",
		down->why.text);
}

int check_settle(const struct config *config, struct meta *meta,
		 struct report *report, struct error *err)
{
	struct audit audit = {
		.meta = meta,
		.repairing = true,
		.report = on_finding,
		.arg = report,
	};
	struct fleet fleet;
	int ret = meta_is_unsettled(meta);

	if (ret <= 0)
		return ret ? error_sys(err, ret, "%s", config->meta) : 0;
	ret = recover_table(config, meta, true, err);
	if (ret)
		return ret;
	ret = fleet_open(&fleet, config, meta, err) ?:
						      settle(&audit, &fleet, err);
	fleet_close(&fleet);
	inventory_free(&audit.inventory);
	return ret;
}
