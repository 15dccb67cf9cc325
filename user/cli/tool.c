// SPDX-License-Identifier: GPL-2.0
#include "user/cli/tool.h"

#include <limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "user/auth/secret.h"
#include "user/client/ways.h"
#include "user/util/progress.h"

int tool_take_option(const struct args *args, const struct limit *limit,
		     u64 *value, struct error *err)
{
	const char *text = args->option[limit->option];

	if (text && (!limit->parse(text, value) || *value < limit->min ||
		     *value > limit->max))
		return error_set(err, -EUSAGE, "%s %.40s: give %s", limit->name,
				 text, limit->wanted);
	return 0;
}

/* In a mount, a file named "cluster" could be any user's. */
int tool_find_config(struct config *config, const char *operand,
		     struct error *err)
{
	char path[PATH_MAX];
	struct statfs fs;
	struct stat st;
	int ret = stat(operand, &st) ? -errno : 0;

	if (ret != -ENOTCONN && (ret || !S_ISDIR(st.st_mode)))
		return config_load(config, operand, err);
	if (!ret && !statfs(operand, &fs) && fs.f_type != FUSE_SUPER_MAGIC &&
	    snprintf(path, sizeof(path), "%s/cluster", operand) < PATH_MAX &&
	    !access(path, F_OK))
		return config_load(config, path, err);
	return error_set(
		err, -EUSAGE,
		"%s: a mount point or another directory; give the config file that the cluster is mounted with, or the DIR of riofs local up",
		operand);
}

int tool_run(const struct args *args, tool_fn *tool, const char *advice,
	     struct error *err)
{
	struct config config;
	struct report report;
	int ret;

	if (args->option[OPT_PROGRESS] || isatty(STDERR_FILENO))
		progress_enable();
	report_begin(&report, stdout, args->option[OPT_JSON]);
	ret = tool_find_config(&config, args->operand[0], err);
	if (!ret) {
		ret = ways_setup(&config, err)		 ?:
			      secret_setup(&config, err) ?:
			      tool(args, &config, &report, err);
		config_free(&config);
	}
	if (ret != -EUSAGE)
		report_end(&report, ret ? err->text : NULL);
	fflush(stdout);
	if (ret || !report.nr_faults)
		return ret;
	return error_set(err, -EUCLEAN, "%llu fault%s; %s", report.nr_faults,
			 report.nr_faults == 1 ? " remains" : "s remain",
			 advice);
}
