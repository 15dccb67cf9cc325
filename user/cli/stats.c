// SPDX-License-Identifier: GPL-2.0
#include <json.h>
#include <stdio.h>

#include "user/cli/commands.h"
#include "user/mount/mount.h"

static bool add_counter(struct json_object *object,
			const struct mount_counter *counter)
{
	struct json_object *value = json_object_new_uint64(counter->value);

	if (value && !json_object_object_add(object, counter->name, value))
		return true;
	json_object_put(value);
	return false;
}

static int print_json(const struct mount_counters *counters, struct error *err)
{
	struct json_object *object = json_object_new_object();
	const char *text = NULL;
	bool complete = object;

	for (u32 i = 0; complete && i < counters->nr; i++)
		complete = add_counter(object, &counters->counter[i]);
	if (complete)
		text = json_object_to_json_string_ext(
			object,
			JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED);
	if (text)
		puts(text);
	json_object_put(object);
	return text ? 0 : error_sys(err, -ENOMEM, "cannot print the counters");
}

static void print_table(const struct mount_counters *counters)
{
	int width = 0;

	for (u32 i = 0; i < counters->nr; i++)
		width = max_t(int, width, strlen(counters->counter[i].name));
	for (u32 i = 0; i < counters->nr; i++)
		printf("%-*s %15llu\n", width, counters->counter[i].name,
		       counters->counter[i].value);
}

static int run_stats(const struct args *args, struct error *err)
{
	struct mount_counters counters;
	int ret = mount_counters_fetch(args->operand[0], &counters, err);

	if (ret)
		return ret;
	if (args->option[OPT_JSON])
		return print_json(&counters, err);
	print_table(&counters);
	return 0;
}

const struct command stats_command = {
	.name = "stats",
	.operands = { "MOUNTPOINT" },
	.options = OPT(JSON),
	.summary = "print a mount's counters",
	.details =
		"Prints the counters of a mount, which start at 0 with it.\n",
	.run = run_stats,
};
