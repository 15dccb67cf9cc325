/* SPDX-License-Identifier: GPL-2.0 */
/* The command line: its options, how a command describes itself, and help. */
#ifndef USER_CLI_ARGS_H
#define USER_CLI_ARGS_H

#include "proto/base.h"
#include "user/util/error.h"

#define OPERANDS_MAX 2

/* What a command returns for a mistake in its arguments: exit status 2. */
#define EUSAGE 4096

enum option_id {
	OPT_ADDR,
	OPT_SERVERS,
	OPT_REPLICAS,
	OPT_ETCD,
	OPT_DIR,
	OPT_LISTEN,
	OPT_STRICT_ACKS,
	OPT_CLIENT_TIMEOUT,
	OPT_THREADS,
	OPT_FLOW_SLOTS,
	OPT_METRICS,
	OPT_READY_FD,
	OPT_MOUNT_OPTIONS,
	OPT_FOREGROUND,
	OPT_PID_FILE,
	OPT_LOG_FILE,
	OPT_IF_MISSING,
	OPT_REPAIR,
	OPT_FORCE,
	OPT_NO_WAIT,
	OPT_PROGRESS,
	OPT_COUNT,
	OPT_SIZE,
	OPT_DEPTH,
	OPT_TIME,
	OPT_INTERVAL,
	OPT_UPDATES,
	OPT_REPORT,
	OPT_JSON,
	OPT_VERBOSE,
	OPT_HELP,
	NR_OPTIONS,
};

#define OPT(name) (1ULL << OPT_##name)

struct args {
	const char *operand[OPERANDS_MAX];
	/* NULL if absent, and "" for an option that takes no value. */
	const char *option[NR_OPTIONS];
	char mount_options[4096]; /* every -o, joined */
};

struct command {
	const char *name; /* one word or two */
	const char *operands[OPERANDS_MAX]; /* "[NAME]" may be left out */
	u64 options;
	u64 required;
	const char *summary;
	const char *details;
	int (*run)(const struct args *args, struct error *err);
};

/* @argv holds what follows the command's name. Returns 0 or -EUSAGE. */
int args_parse(struct args *args, const struct command *command, char **argv,
	       struct error *err);

/* Sets *@fd to the descriptor of --ready-fd, or -1. Returns 0 or -EUSAGE. */
int args_ready_fd(const struct args *args, int *fd, struct error *err);

void args_print_help(const struct command *command);

#endif
