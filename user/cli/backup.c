// SPDX-License-Identifier: GPL-2.0
/* The commands dump and load. */
#include <sys/stat.h>
#include <unistd.h>

#include "user/auth/secret.h"
#include "user/cli/tool.h"
#include "user/meta/admin.h"
#include "user/meta/kv.h"
#include "user/util/draft.h"
#include "user/util/log.h"

static bool is_dash(const char *operand)
{
	return !strcmp(operand, "-");
}

static bool same_file(const char *a, const char *b)
{
	struct stat first, second;

	return !stat(a, &first) && !stat(b, &second) &&
	       first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static bool belongs_to_cluster(const struct config *config, const char *path)
{
	static const char *const suffixes[] = { KV_FILE_SUFFIXES };
	char own[PATH_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		snprintf(own, sizeof(own), "%s%s", config->meta, suffixes[i]);
		if (same_file(path, own))
			return true;
	}
	if (!secret_path(config, own, NULL) && same_file(path, own))
		return true;
	return same_file(path, config->path);
}

static int dump_to_file(struct meta *meta, const char *path,
			struct report *report, struct error *err)
{
	struct draft draft;
	u64 nr_records;
	int ret = draft_open(&draft, path);

	if (ret)
		return error_sys(err, ret, "%s", path);
	ret = meta_dump(meta, draft.file, path, &nr_records, err);
	if (!ret) {
		ret = draft_publish(&draft);
		if (ret)
			error_sys(err, ret, "%s", path);
		else
			report_total(report, "records", nr_records);
	}
	draft_close(&draft);
	return ret;
}

static int dump_to_stdout(struct meta *meta, struct error *err)
{
	u64 nr_records;

	return meta_dump(meta, stdout, "the standard output", &nr_records, err);
}

static int back_up(const struct args *args, const struct config *config,
		   struct report *report, struct error *err)
{
	const char *path = args->operand[1];
	bool piped = is_dash(path) || (same_file(path, "/dev/stdout") &&
				       !same_file(path, "/dev/null"));
	struct meta *meta;
	int ret;

	if (piped && report->json)
		return error_set(
			err, -EUSAGE,
			"the dump and --json cannot both go to the standard output; name a FILE");
	if (piped && isatty(STDOUT_FILENO))
		return error_set(
			err, -EUSAGE,
			"a dump is not for a terminal; name a FILE, or redirect it");
	if (!piped && belongs_to_cluster(config, path))
		return error_set(
			err, -EUSAGE,
			"%s: the cluster needs this file; name another for the dump",
			path);
	ret = meta_open_as(config, META_READER, &meta, err);
	if (ret)
		return ret;
	ret = piped ? dump_to_stdout(meta, err) :
		      dump_to_file(meta, path, report, err);
	meta_close(meta);
	return ret;
}

static int load_file(const struct config *config, const char *path,
		     u64 *nr_records, struct error *err)
{
	FILE *in;
	int ret;

	if (is_dash(path) && isatty(STDIN_FILENO))
		return error_set(
			err, -EUSAGE,
			"a dump cannot come from a terminal; name a FILE, or redirect one");
	if (is_dash(path))
		return meta_load(config, stdin, "the standard input",
				 nr_records, err);
	in = fopen(path, "re");
	if (!in)
		return error_sys(err, -errno, "%s", path);
	ret = meta_load(config, in, path, nr_records, err);
	fclose(in);
	return ret;
}

/* What cannot be done now falls to the first mount. */
static bool settle(const struct config *config, struct report *report)
{
	struct meta *meta;
	struct error why;
	int ret = meta_open(config, &meta, &why);

	if (!ret) {
		ret = check_settle(config, meta, report, &why);
		meta_close(meta);
	}
	if (ret)
		log_warn("loaded, and the first mount will do the rest: %s",
			 why.text);
	return !ret;
}

static int load(const struct args *args, const struct config *config,
		struct report *report, struct error *err)
{
	u64 nr_records = 0;
	int ret = load_file(config, args->operand[1], &nr_records, err);
	bool settled;

	if (ret)
		return ret;
	settled = settle(config, report);
	report_total(report, "records", nr_records);
	report_total(report, "pending_load", !settled);
	if (!report->json)
		puts("Loaded. riofs fsck lists what was made or deleted since the dump.");
	return 0;
}

static int run_dump(const struct args *args, struct error *err)
{
	return tool_run(args, back_up, "run riofs fsck", err);
}

static int run_load(const struct args *args, struct error *err)
{
	return tool_run(args, load, "run riofs fsck", err);
}

const struct command dump_command = {
	.name = "dump",
	.operands = { "CONFIG", "FILE" },
	.options = TOOL_OPTIONS,
	.summary = "back the metadata up",
	.details =
		"Writes a snapshot of the metadata to FILE, or for \"-\" to the standard output.\n"
		"It holds no file's data. The cluster may be mounted.\n",
	.run = run_dump,
};

const struct command load_command = {
	.name = "load",
	.operands = { "CONFIG", "FILE" },
	.options = TOOL_OPTIONS,
	.summary = "restore the metadata from a dump",
	.details =
		"Creates the metadata store that CONFIG names from the dump in FILE, or for \"-\"\n"
		"in the standard input, and fits it to what the servers have now. Unmount the\n"
		"cluster and move the old store away first: none is ever overwritten.\n",
	.run = run_load,
};
