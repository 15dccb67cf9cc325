// SPDX-License-Identifier: GPL-2.0
/* The commands on a cluster's servers and chains. */
#include <ctype.h>
#include <json.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>
#include <uuid/uuid.h>

#include "user/auth/secret.h"
#include "user/cli/ready.h"
#include "user/cli/tool.h"
#include "user/client/ways.h"
#include "user/manager/errand.h"
#include "user/manager/manager.h"
#include "user/manager/status.h"
#include "user/meta/admin.h"
#include "user/meta/kv.h"
#include "user/util/clock.h"
#include "user/util/log.h"
#include "user/util/progress.h"

#define SERVER_OPTIONS (TOOL_OPTIONS | OPT(NO_WAIT))
#define STATUS_PATIENCE_MS 20000

static int open_config(struct config *config, const struct args *args,
		       struct error *err)
{
	int ret = tool_find_config(config, args->operand[0], err);

	if (ret)
		return ret;
	ret = ways_setup(config, err) ?: secret_setup(config, err);
	if (ret)
		config_free(config);
	return ret;
}

static int manage(const struct config *config, int signals, int *ready_fd,
		  struct error *err)
{
	struct manager *manager;
	struct meta *meta;
	int ret = meta_open_as(config, META_READER, &meta, err);

	if (ret)
		return ret;
	log_set_timestamps(true);
	secret_warn_if_none();
	ret = manager_create(config, meta, signals, &manager, err);
	if (!ret) {
		ready_report(ready_fd, 0, "ready");
		ret = manager_run(manager, err);
	}
	meta_close(meta);
	return ret;
}

static int manage_until_signal(const struct args *args, int *ready_fd,
			       struct error *err)
{
	struct config config;
	sigset_t set;
	int signals, ret = open_config(&config, args, err);

	if (ret)
		return ret;
	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &set, NULL);
	signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	if (signals < 0) {
		ret = error_sys(err, -errno, "cannot watch for signals");
	} else {
		ret = manage(&config, signals, ready_fd, err);
		close(signals);
	}
	config_free(&config);
	return ret;
}

static int run_manager(const struct args *args, struct error *err)
{
	int ready_fd, ret;

	ret = args_ready_fd(args, &ready_fd, err);
	if (ret)
		return ret;
	signal(SIGPIPE, SIG_IGN);
	ret = manage_until_signal(args, &ready_fd, err);
	ready_report(&ready_fd, ret ?: -EINTR, ret ? err->text : "stopped");
	return ret;
}

/* Takes @object, and adds the failure. */
static void print_outcome(json_object *object, int ret, const struct error *err)
{
	if (ret)
		json_object_object_add(object, "error",
				       json_object_new_string(err->text));
	puts(json_object_to_json_string_ext(
		object,
		JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(object);
}

static void add_flag(json_object *object, const char *key, bool flag)
{
	json_object_object_add(object, key, json_object_new_boolean(flag));
}

static int run_status(const struct args *args, struct error *err)
{
	bool json = args->option[OPT_JSON];
	struct config config;
	int ret = open_config(&config, args, err);

	if (!ret) {
		kv_set_patience((struct kv_patience){
			.deadline_ms = clock_now_ms() + STATUS_PATIENCE_MS,
		});
		ret = status_print(&config, stdout, json, err);
		config_free(&config);
	}
	if (ret && ret != -EUSAGE && json) {
		json_object *object = json_object_new_object();

		add_flag(object, "healthy", false);
		print_outcome(object, ret, err);
	}
	return ret;
}

static int read_server(struct order *order, const char *operand,
		       struct error *err)
{
	char text[320];
	size_t len;

	while (isspace((u8)*operand))
		operand++;
	len = strlen(operand);
	while (len && isspace((u8)operand[len - 1]))
		len--;
	snprintf(text, sizeof(text), "%.*s", (int)len, operand);
	if (order->kind != ORDER_ADD && !uuid_parse(text, order->uuid))
		return 0;
	if (strchr(text, '+'))
		return error_set(
			err, -EUSAGE,
			"%s: give its first address alone, and list all of them in each host's config",
			text);
	if (addr_check(text, err))
		return -EUSAGE;
	return addr_parse(&order->addr, text, RPC_DEFAULT_PORT, err);
}

static void print_errand_json(const struct errand *errand, int ret,
			      const struct error *err)
{
	const struct order *order = &errand->order;
	json_object *object = json_object_new_object();
	char uuid[UUID_STR_LEN];

	uuid_unparse(order->uuid, uuid);
	if (order->addr.sa.sa_family)
		json_object_object_add(
			object, "address",
			json_object_new_string(addr_str(&order->addr)));
	if (errand->ordered) {
		json_object_object_add(object, "uuid",
				       json_object_new_string(uuid));
		json_object_object_add(
			object, "chains",
			json_object_new_uint64(errand->nr_chains));
	}
	add_flag(object, "ordered", errand->ordered);
	add_flag(object, "done", errand->done);
	print_outcome(object, ret, err);
}

static void print_errand(const struct errand *errand, const char *operand)
{
	const struct order *order = &errand->order;
	struct addr_text text;
	const char *name = order->addr.sa.sa_family ?
				   addr_format(&order->addr, &text) :
				   operand;

	if (order->kind == ORDER_ADD && errand->done)
		printf("%s is in use, and has %u chains.\n", name,
		       errand->nr_chains);
	else if (order->kind == ORDER_ADD)
		printf("%s is in use; riofs status shows it being filled.\n",
		       name);
	else if (order->kind == ORDER_DRAIN && errand->done)
		printf("%s is empty; riofs server remove takes it out.\n",
		       name);
	else if (order->kind == ORDER_DRAIN)
		printf("%s is being drained, and still has %u chains.\n", name,
		       errand->nr_chains);
	else if (errand->done)
		printf("%s is removed, and can be stopped.\n", name);
	else
		printf("%s is removed, and %u chains lack its copy.\n", name,
		       errand->nr_chains);
}

static int run_server(const struct args *args, enum order_kind kind,
		      struct error *err)
{
	struct errand errand = {
		.order = { .kind = kind, .force = args->option[OPT_FORCE] },
		.wait = !args->option[OPT_NO_WAIT],
	};
	struct config config;
	int ret = read_server(&errand.order, args->operand[1], err) ?:
			  open_config(&config, args, err);

	if (args->option[OPT_PROGRESS] || isatty(STDERR_FILENO))
		progress_enable();
	/* A manager of our own would tell of every step. */
	if (!args->option[OPT_VERBOSE])
		log_set_level(LOG_LEVEL_WARN);
	if (!ret) {
		ret = errand_run(&errand, &config, err);
		config_free(&config);
	}
	if (args->option[OPT_JSON] && ret != -EUSAGE)
		print_errand_json(&errand, ret, err);
	else if (!ret)
		print_errand(&errand, args->operand[1]);
	return ret;
}

static int run_add(const struct args *args, struct error *err)
{
	return run_server(args, ORDER_ADD, err);
}

static int run_drain(const struct args *args, struct error *err)
{
	return run_server(args, ORDER_DRAIN, err);
}

static int run_remove(const struct args *args, struct error *err)
{
	return run_server(args, ORDER_REMOVE, err);
}

static const struct command manager_command = {
	.name = "manager",
	.operands = { "CONFIG" },
	.options = OPT(READY_FD) | OPT(VERBOSE),
	.summary = "run a manager, which replicas need",
	.details =
		"Runs a manager in the foreground until SIGTERM or SIGINT. It takes failed\n"
		"servers out of their chains, and has copies made. Of several managers, one is\n"
		"elected and the others stand by.\n",
	.run = run_manager,
};

static const struct command status_command = {
	.name = "status",
	.operands = { "CONFIG" },
	.options = OPT(JSON) | OPT(VERBOSE),
	.summary = "show the servers, and what is degraded",
	.details =
		"Shows the manager, each server's state and space, and the chains that lack a\n"
		"copy or are moving. The status is 0 whenever the metadata can be read.\n",
	.run = run_status,
};

static const struct command add_command = {
	.name = "server add",
	.operands = { "CONFIG", "ADDR" },
	.options = SERVER_OPTIONS,
	.summary = "add a server, and fill it",
	.details =
		"Adds the riofs csd that is running at ADDR, and waits until it has its share of\n"
		"the data. It also ends a drain. If no manager is running, this command runs\n"
		"one meanwhile.\n",
	.run = run_add,
};

static const struct command drain_command = {
	.name = "server drain",
	.operands = { "CONFIG", "SERVER" },
	.options = SERVER_OPTIONS | OPT(FORCE),
	.summary = "move all data off a server",
	.details =
		"Copies the data of SERVER, an address or a store's uuid, to the others, and\n"
		"waits until it is empty. No chain has fewer copies meanwhile. If no manager is\n"
		"running, this command runs one meanwhile.\n",
	.run = run_drain,
};

static const struct command remove_command = {
	.name = "server remove",
	.operands = { "CONFIG", "SERVER" },
	.options = SERVER_OPTIONS | OPT(FORCE),
	.summary = "take a drained or dead server out",
	.details =
		"Takes SERVER, an address or a store's uuid, out of the cluster at once, and\n"
		"waits until any copies that it had have been made anew. It refuses to lose a\n"
		"last copy, or to leave fewer servers than replicas, unless --force is given.\n",
	.run = run_remove,
};

const struct command *const cluster_commands[] = {
	&manager_command, &status_command, &add_command,
	&drain_command,	  &remove_command, NULL,
};
