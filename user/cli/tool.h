/* SPDX-License-Identifier: GPL-2.0 */
/* What the tools share: options, config, progress, report and status. */
#ifndef USER_CLI_TOOL_H
#define USER_CLI_TOOL_H

#include "user/check/check.h"
#include "user/cli/commands.h"

#define TOOL_OPTIONS (OPT(JSON) | OPT(PROGRESS) | OPT(VERBOSE))

typedef int tool_fn(const struct args *args, const struct config *config,
		    struct report *report, struct error *err);

/* What a numeric option may be. */
struct limit {
	enum option_id option;
	const char *name;
	bool (*parse)(const char *text, u64 *value);
	u64 min;
	u64 max;
	const char *wanted;
};

/* Leaves *@value as it is if the option is absent. Returns 0 or -EUSAGE. */
int tool_take_option(const struct args *args, const struct limit *limit,
		     u64 *value, struct error *err);

/* Loads the config file @operand, or that of a DIR of riofs local up. */
int tool_find_config(struct config *config, const char *operand,
		     struct error *err);

/* Fails also if @tool has left faults in the report, and then gives @advice. */
int tool_run(const struct args *args, tool_fn *tool, const char *advice,
	     struct error *err);

#endif
