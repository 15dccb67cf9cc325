// SPDX-License-Identifier: GPL-2.0
/*
 * getopt_long() is not used because it takes any prefix of an option: a script
 * that relied on one would break when the next option is added.
 */
#include "user/cli/args.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "user/config/value.h"
#include "user/util/suggest.h"

#define COMMON_OPTIONS OPT(HELP)

static const struct {
	const char *name;
	char letter;
	const char *value;
	const char *help;
} options[NR_OPTIONS] = {
	[OPT_ADDR] = { "--addr", 0, "IP",
		       "this host's address; join several with +" },
	[OPT_SERVERS] = { "--servers", 0, "N",
			  "chunk servers in a new cluster, 1 to 64 (1)" },
	[OPT_REPLICAS] = { "--replicas", 0, "R",
			   "copies of each chunk in a new cluster, 1 to 5 (1)" },
	[OPT_ETCD] = { "--etcd", 0, NULL,
		       "keep a new cluster's metadata in etcd" },
	[OPT_DIR] = { "--dir", 0, "DIR",
		      "where the chunks are kept; created if missing" },
	[OPT_LISTEN] = { "--listen", 0, "IP[:PORT]",
			 "where to serve (port 7470); join several with +" },
	[OPT_STRICT_ACKS] = { "--strict-acks", 0, NULL,
			      "close a connection whose acks are out of order" },
	[OPT_CLIENT_TIMEOUT] = { "--client-timeout", 0, "TIME",
				 "until a stalled client is dropped (60s)" },
	[OPT_FLOW_SLOTS] = { "--flow-slots", 0, "N",
			     "long transfers of so many connections at a time (64)" },
	[OPT_THREADS] = { "--threads", 0, "N",
			  "1 to 64 (one for each CPU, up to 8)" },
	[OPT_METRICS] = { "--metrics", 0, "[IP:]PORT",
			  "serve Prometheus metrics; the IP is 127.0.0.1" },
	[OPT_READY_FD] = { "--ready-fd", 0, "FD",
			   "report on FD once listening, or on failure" },
	[OPT_MOUNT_OPTIONS] = { "--options", 'o', "OPTIONS",
				"mount options, separated by commas" },
	[OPT_FOREGROUND] = { "--foreground", 'f', NULL,
			     "stay in the foreground until unmounted" },
	[OPT_PID_FILE] = { "--pid-file", 0, "FILE",
			   "write the daemon's process id to FILE" },
	[OPT_LOG_FILE] = { "--log-file", 0, "FILE",
			   "append the daemon's log to FILE, not to syslog" },
	[OPT_IF_MISSING] = { "--if-missing", 0, NULL,
			     "succeed if the cluster exists already" },
	[OPT_REPAIR] = { "--repair", 0, NULL,
			 "repair what can be, and delete orphan chunks" },
	[OPT_FORCE] = { "--force", 0, NULL, "go on in spite of the warning" },
	[OPT_NO_WAIT] = { "--no-wait", 0, NULL,
			  "return once the work has been ordered" },
	[OPT_PROGRESS] = { "--progress", 0, NULL,
			   "show progress even if stderr is no terminal" },
	[OPT_COUNT] = { "--count", 0, "N", "round trips on each path" },
	[OPT_SIZE] = { "--size", 0, "SIZE",
		       "of each message, or of the test's file, as in 64K" },
	[OPT_DEPTH] = { "--depth", 0, "N", "messages under way at a time" },
	[OPT_TIME] = { "--time", 0, "TIME",
		       "of each measurement, as in 500ms" },
	[OPT_INTERVAL] = { "--interval", 0, "TIME", "between updates (1s)" },
	[OPT_UPDATES] = { "--updates", 0, "N", "end after so many" },
	[OPT_REPORT] = { "--report", 0, "FILE", "where the report is written" },
	[OPT_JSON] = { "--json", 0, NULL, "print one JSON object" },
	[OPT_VERBOSE] = { "--verbose", 'v', NULL, "log debugging detail" },
	[OPT_HELP] = { "--help", 'h', NULL, "show this text" },
};

static const char mount_options_help[] =
	"\nMount options, with the default first:\n"
	"  fastpath=auto|require|off  move data in the kernel, through kio.ko\n"
	"  checksum=on|off            compute and verify CRCs of this mount's I/O\n"
	"  rpc_timeout=SECONDS        until one request is retried (10)\n"
	"  peer_timeout=SECONDS       until a silent server counts as dead (15)\n"
	"  timeout=SECONDS            until an unreachable chunk gives EIO (60)\n"
	"  wire=auto|v1               agree on more than version 1, where a server can\n"
	"  wire_batch=on|off          small messages that wait share a frame\n"
	"  wire_medium=on|off         medium messages are copied through frames\n"
	"  wire_lend=on|off           long transfers lend their pages\n"
	"  wire_invalidate=on|off     the reply invalidates the key of those pages\n"
	"  wire_grants=on|off         the server sizes this mount's window\n"
	"  wire_depth=N               frames under way, 2 to 128 (64)\n"
	"  wire_slots=N               long transfers under way, 1 to 64 (32)\n"
	"  wire_frame=SIZE            the largest frame, 8K to 64K (16K)\n"
	"  wire_medium_max=SIZE       the longest medium message, up to 1025K (17K)\n"
	"  connections=auto|N         to each server, shared out among the CPUs\n"
	"  idle_timeout=SECONDS       until an unused connection is closed (300)\n"
	"  hedge=on|off               also send a slow read to another replica\n"
	"  append=shared|local        O_APPEND holds between mounts, or is cached\n"
	"  attr_timeout=SECONDS       how long attributes are cached (1)\n"
	"  entry_timeout=SECONDS      how long names are cached (1)\n"
	"  lease=SECONDS              until a silent host loses its locks (30)\n"
	"  local=auto|off             shared memory to a server on this host\n"
	"  source=auto|IP[+IP]        connect only from these addresses\n"
	"  device=auto|NAME[+NAME]    connect only from these RDMA devices\n"
	"  tos=auto|N                 the packets' type of service, up to 255\n"
	"  ack_timeout=auto|TIME      until the adapter resends a packet, as in 67ms\n"
	"  retry_count=N              how often it does so, 0 to 7 (5)\n"
	"  rnr_retry_count=N          the same, if no receive is posted (5)\n"
	"  metrics=off|[IP:]PORT      serve Prometheus metrics; the IP is 127.0.0.1\n"
	"  rw, ro                     writable or read-only\n"
	"  nosuid, suid               whether set-id bits take effect\n"
	"  nodev, dev                 whether device files do\n"
	"  exec, noexec               whether programs can be run\n"
	"\nmount.riofs(8) also has the generic ones, such as _netdev and nofail.\n";

static bool takes(const struct command *command, int id)
{
	return (command->options | COMMON_OPTIONS) & 1ULL << id;
}

/* Sets *@value to what @arg holds itself, as in --dir=DIR or -oro. */
static bool option_matches(int id, const char *arg, const char **value)
{
	size_t len = strlen(options[id].name);

	if (arg[1] == options[id].letter) {
		*value = arg[2] ? arg + 2 : NULL;
		return true;
	}
	if (strncmp(arg, options[id].name, len) ||
	    (arg[len] && arg[len] != '='))
		return false;
	*value = arg[len] ? arg + len + 1 : NULL;
	return true;
}

static int find_option(const struct command *command, const char *arg,
		       const char **value, struct error *err)
{
	struct suggestion hint = { .word = arg };

	for (int id = 0; id < NR_OPTIONS; id++) {
		if (!takes(command, id))
			continue;
		if (option_matches(id, arg, value))
			return id;
		suggestion_offer(&hint, options[id].name);
	}
	return error_set(
		err, -EUSAGE,
		"unknown option \"%.80s\"; the nearest valid one is %s", arg,
		hint.nearest);
}

static int add_mount_options(struct args *args, const char *value,
			     struct error *err)
{
	size_t len = strlen(args->mount_options);
	int room = sizeof(args->mount_options) - len;

	if (snprintf(args->mount_options + len, room, "%s%s", len ? "," : "",
		     value) >= room)
		return error_set(err, -EUSAGE,
				 "-o is longer than %zu bytes; shorten it",
				 sizeof(args->mount_options) - 1);
	args->option[OPT_MOUNT_OPTIONS] = args->mount_options;
	return 0;
}

/* Returns how many of @argv it used. */
static int take_option(struct args *args, const struct command *command,
		       char **argv, struct error *err)
{
	const char *value = NULL;
	int id = find_option(command, argv[0], &value, err);
	int used = 1;

	if (id < 0)
		return id;
	if (!options[id].value) {
		args->option[id] = "";
		return value ? error_set(err, -EUSAGE, "%s takes no value",
					 options[id].name) :
			       used;
	}
	if (!value && argv[1] && strncmp(argv[1], "--", 2))
		value = argv[used++];
	if (value && id == OPT_MOUNT_OPTIONS)
		return add_mount_options(args, value, err) ?: used;
	if (!value || !*value)
		return error_set(err, -EUSAGE, "%s needs a value: %s", argv[0],
				 options[id].value);
	if (args->option[id] && strcmp(args->option[id], value))
		return error_set(err, -EUSAGE, "%s is given twice; keep one",
				 options[id].name);
	args->option[id] = value;
	return used;
}

static int take_operand(struct args *args, const struct command *command,
			const char *arg, struct error *err)
{
	for (int i = 0; i < OPERANDS_MAX && command->operands[i]; i++) {
		if (!args->operand[i]) {
			args->operand[i] = arg;
			return 1;
		}
	}
	return error_set(err, -EUSAGE, "unexpected argument \"%.80s\"", arg);
}

static int check_complete(const struct args *args,
			  const struct command *command, struct error *err)
{
	for (int i = 0; i < OPERANDS_MAX && command->operands[i]; i++)
		if (args->operand[i] ? !*args->operand[i] :
				       *command->operands[i] != '[')
			return error_set(err, -EUSAGE, "%s is missing",
					 command->operands[i]);
	for (int id = 0; id < NR_OPTIONS; id++)
		if (command->required & 1ULL << id && !args->option[id])
			return error_set(err, -EUSAGE, "%s %s is missing",
					 options[id].name, options[id].value);
	return 0;
}

int args_parse(struct args *args, const struct command *command, char **argv,
	       struct error *err)
{
	bool options_ended = false;

	memset(args, 0, sizeof(*args));
	while (*argv && !args->option[OPT_HELP]) {
		int used = 1;

		if (options_ended || argv[0][0] != '-' || !argv[0][1])
			used = take_operand(args, command, *argv, err);
		else if (!strcmp(*argv, "--"))
			options_ended = true;
		else
			used = take_option(args, command, argv, err);
		if (used < 0)
			return used;
		argv += used;
	}
	return args->option[OPT_HELP] ? 0 : check_complete(args, command, err);
}

static void print_option(int id)
{
	char letter[8] = "", usage[64];

	if (options[id].letter)
		snprintf(letter, sizeof(letter), "-%c, ", options[id].letter);
	snprintf(usage, sizeof(usage), "%s%s %s", letter, options[id].name,
		 options[id].value ?: "");
	printf("  %-22s %s\n", usage, options[id].help);
}

void args_print_help(const struct command *command)
{
	printf("Usage: riofs %s", command->name);
	for (int i = 0; i < OPERANDS_MAX && command->operands[i]; i++)
		printf(" %s", command->operands[i]);
	for (int id = 0; id < NR_OPTIONS; id++)
		if (command->required & 1ULL << id)
			printf(" %s %s", options[id].name, options[id].value);
	printf(" [OPTION...]\n\n%s\nOptions:\n", command->details);
	for (int id = 0; id < NR_OPTIONS; id++)
		if (takes(command, id))
			print_option(id);
	if (takes(command, OPT_MOUNT_OPTIONS))
		fputs(mount_options_help, stdout);
}

int args_ready_fd(const struct args *args, int *fd, struct error *err)
{
	const char *text = args->option[OPT_READY_FD];
	u64 number;

	*fd = -1;
	if (!text)
		return 0;
	if (!value_count(text, &number) || number < 3 || number > INT_MAX ||
	    fcntl(number, F_GETFD) < 0)
		return error_set(
			err, -EUSAGE,
			"--ready-fd %.20s: give an open descriptor above 2",
			text);
	*fd = number;
	return 0;
}
