// SPDX-License-Identifier: GPL-2.0
/*
 * Brings DIR from whatever state it is in to "all running and mounted". After
 * a failure, only what ran before is still running.
 */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/layout/layout.h"
#include "proto/rpc/wire.h"
#include "user/cli/commands.h"
#include "user/cli/local_etcd.h"
#include "user/cli/local_start.h"
#include "user/config/config.h"
#include "user/config/edit.h"
#include "user/config/value.h"
#include "user/util/file.h"
#include "user/util/log.h"

#define PORT_TRIES_MAX 1000

struct up {
	const struct args *args;
	struct addr_list host; /* --addr, if it was given */
	u32 nr_servers; /* 0 until known */
	u32 replicas; /* the same */
	struct addr_list servers[LOCAL_SERVERS_MAX];
	struct local local;
	u64 started; /* a bit for each server that this run started */
	bool runs_etcd;
	bool started_etcd;
	bool started_manager;
	bool unformatted; /* this run wrote the config, and nothing needs it */
};

static int check_host_is_ours(const struct addr *host, struct error *err)
{
	if (addr_is_ours(host))
		return 0;
	return error_set(
		err, -EADDRNOTAVAIL,
		"--addr %s is not an address of this host; give that of an interface with an RDMA device (see \"rdma link\" and \"ip address\")",
		addr_host_str(host));
}

static int read_host(struct up *up, const char *text, struct error *err)
{
	int ret;

	if (addr_list_check(text, err))
		return error_prefix(err, -EUSAGE, "--addr");
	ret = addr_list_parse(&up->host, text, 0, err);
	if (ret)
		return error_prefix(err, ret, "--addr");
	if (addr_port(up->host.addr))
		return error_set(
			err, -EUSAGE,
			"--addr %s: leave the port out; free ones are chosen, from %d",
			text, RPC_DEFAULT_PORT);
	for (u32 i = 0; !ret && i < up->host.nr; i++)
		ret = check_host_is_ours(&up->host.addr[i], err);
	return ret;
}

static int read_args(struct up *up, struct error *err)
{
	const char *const *option = up->args->option;
	u64 count;

	if (option[OPT_REPLICAS]) {
		if (!value_count(option[OPT_REPLICAS], &count) || !count ||
		    count > LAYOUT_REPLICAS_MAX)
			return error_set(
				err, -EUSAGE,
				"--replicas %.20s: give a number from 1 to %d",
				option[OPT_REPLICAS], LAYOUT_REPLICAS_MAX);
		up->replicas = count;
	}
	if (option[OPT_SERVERS]) {
		if (!value_count(option[OPT_SERVERS], &count) || !count ||
		    count > LOCAL_SERVERS_MAX)
			return error_set(
				err, -EUSAGE,
				"--servers %.20s: give a number from 1 to %d",
				option[OPT_SERVERS], LOCAL_SERVERS_MAX);
		up->nr_servers = count;
	}
	if (config_check_options(up->args->mount_options, err))
		return -EUSAGE;
	return option[OPT_ADDR] ? read_host(up, option[OPT_ADDR], err) : 0;
}

static struct addr_list with_port(const struct addr_list *host, u16 port)
{
	struct addr_list list = *host;

	for (u32 i = 0; i < list.nr; i++)
		addr_set_port(&list.addr[i], port);
	return list;
}

static u16 port_of(const struct addr_list *server)
{
	return addr_port(server->addr);
}

static bool same_host(const struct addr_list *a, const struct addr_list *b)
{
	struct addr_list moved = with_port(a, port_of(b));

	for (u32 i = 0; a->nr == b->nr && i < a->nr; i++)
		if (!addr_equal(&moved.addr[i], &b->addr[i]))
			return false;
	return a->nr == b->nr;
}

static const char *format_host(const struct addr_list *host,
			       struct addr_list_text *out)
{
	char *at = out->text;

	for (u32 i = 0; i < host->nr; i++)
		at += sprintf(at, "%s%s", i ? "+" : "",
			      addr_host_str(&host->addr[i]));
	return out->text;
}

#define host_str(host) format_host(host, &(struct addr_list_text){})

static int check_new_cluster(const struct up *up, const char *dir,
			     struct error *err)
{
	if (!up->args->option[OPT_ADDR])
		return error_set(
			err, -EUSAGE,
			"%s holds no cluster yet, and a new one needs --addr IP",
			dir);
	if (up->replicas > (up->nr_servers ?: 1))
		return error_set(
			err, -EUSAGE,
			"--replicas %u: each copy needs a server of its own; give --servers %u or more",
			up->replicas, up->replicas);
	return 0;
}

static int create_cluster(struct up *up, struct error *err)
{
	struct config_outline outline = { .servers = up->servers };
	int ret = check_new_cluster(up, up->local.dir, err);
	struct addr etcd;

	up->runs_etcd = up->args->option[OPT_ETCD];
	if (!ret && up->runs_etcd) {
		ret = local_etcd_choose(&etcd, err);
		outline.etcd = &etcd;
	}
	if (ret)
		return ret;
	up->nr_servers = up->nr_servers ?: 1;
	for (u32 i = 0; i < up->nr_servers; i++)
		up->servers[i] = with_port(&up->host, RPC_DEFAULT_PORT + i);
	up->unformatted = true;
	outline.nr_servers = up->nr_servers;
	outline.replicas = up->replicas;
	return config_create(up->local.config.text, &outline, err);
}

static int adopt_servers(struct up *up, const struct config *config,
			 struct error *err)
{
	bool is_local = config->nr_servers <= LOCAL_SERVERS_MAX;

	for (u32 i = 1; is_local && i < config->nr_servers; i++)
		is_local = same_host(&config->addresses[0],
				     &config->addresses[i]);
	if (!is_local)
		return error_set(
			err, -EINVAL,
			"%s is not a cluster of at most %d servers on one address; start it with \"riofs csd\" and \"riofs mount\"",
			config->path, LOCAL_SERVERS_MAX);
	if (up->nr_servers && up->nr_servers != config->nr_servers)
		return error_set(
			err, -EINVAL,
			"--servers %u: the cluster in %s has %u; leave the option out, and see \"riofs server add --help\"",
			up->nr_servers, up->local.dir, config->nr_servers);
	if (up->replicas && up->replicas != config->replicas)
		return error_set(
			err, -EINVAL,
			"--replicas %u: the cluster in %s has %u, which cannot change; leave the option out, or use a new directory",
			up->replicas, up->local.dir, config->replicas);
	if (up->args->option[OPT_ETCD] && !config->etcd.name)
		return error_set(
			err, -EINVAL,
			"--etcd: the cluster in %s keeps its metadata in a file; leave the option out, or move it with riofs dump and riofs load",
			up->local.dir);
	up->runs_etcd = local_etcd_is_ours(config);
	up->replicas = config->replicas;
	up->nr_servers = config->nr_servers;
	memcpy(up->servers, config->addresses,
	       up->nr_servers * sizeof(*up->servers));
	return 0;
}

static int save_servers(struct up *up, struct error *err)
{
	return config_move_servers(up->local.config.text, up->servers,
				   up->nr_servers, err);
}

static int follow_host(struct up *up, struct error *err)
{
	int ret;

	if (!up->args->option[OPT_ADDR] || same_host(&up->host, up->servers))
		return 0;
	log_info("moving the cluster from %s to %s", host_str(up->servers),
		 host_str(&up->host));
	ret = local_stop(&up->local, err);
	if (ret)
		return ret;
	for (u32 i = 0; i < up->nr_servers; i++)
		up->servers[i] = with_port(&up->host, port_of(&up->servers[i]));
	return save_servers(up, err);
}

static int load_cluster(struct up *up, struct error *err)
{
	struct config config;
	int ret = config_load(&config, up->local.config.text, err);

	if (ret == -ENOENT)
		return create_cluster(up, err);
	if (ret)
		return ret;
	ret = adopt_servers(up, &config, err);
	config_free(&config);
	return ret ?: follow_host(up, err);
}

static int try_server(struct up *up, u32 index, struct error *err)
{
	struct local *local = &up->local;
	const char *const argv[] = {
		"riofs",
		"csd",
		local->config.text,
		"--dir",
		local_server_path(local, index, ""),
		"--listen",
		addr_list_str(&up->servers[index]),
		LOCAL_READY_OPTION,
		up->args->option[OPT_STRICT_ACKS] ? "--strict-acks" : NULL,
		NULL,
	};
	int ret = local_start(&local->servers[index], argv,
			      local_server_path(local, index, ".pid"),
			      local_server_path(local, index, ".log"), err);

	if (ret)
		local_stop_servers(local, 1ULL << index, NULL);
	else
		up->started |= 1ULL << index;
	return ret;
}

/* The port above all of ours, so that no two servers are ever given one. */
static int move_to_next_port(struct up *up, u32 index, struct error *err)
{
	u32 port = 0;

	if (up->local.mount == LOCAL_MOUNTED)
		return error_set(
			err, -EADDRINUSE,
			"another program took %s while the mount still uses it; run \"riofs local down\", then \"riofs local up\" to move to a free port",
			addr_list_str(&up->servers[index]));
	for (u32 i = 0; i < up->nr_servers; i++)
		port = max_t(u32, port, port_of(&up->servers[i]));
	if (port == UINT16_MAX)
		return -EADDRINUSE;
	up->servers[index] = with_port(&up->servers[index], port + 1);
	return save_servers(up, err);
}

/* Only listening tells whether a port is free, and without a race. */
static int start_server(struct up *up, u32 index, struct error *err)
{
	int ret = try_server(up, index, err);

	for (int i = 1; ret == -EADDRINUSE && i < PORT_TRIES_MAX; i++) {
		ret = move_to_next_port(up, index, err);
		if (ret)
			break;
		ret = try_server(up, index, err);
	}
	return ret ? error_prefix(err, ret, "server %u", index) : 0;
}

static int format_cluster(struct up *up, struct error *err)
{
	const char *const argv[] = { "riofs", "format", up->local.config.text,
				     "--if-missing", NULL };
	int ret = local_run(argv, err);

	if (!ret)
		up->unformatted = false;
	return ret;
}

static int start_manager(struct up *up, struct error *err)
{
	struct local_service *manager = &up->local.manager;
	const char *const argv[] = { "riofs", "manager", up->local.config.text,
				     LOCAL_READY_OPTION, NULL };
	int ret;

	if (up->replicas <= 1 || manager->process.pid)
		return 0;
	up->started_manager = true;
	ret = local_start(&manager->process, argv, manager->pid_file.text,
			  manager->log.text, err);
	return ret ? error_prefix(err, ret, "the manager") : 0;
}

static int make_mountpoint(const char *path, struct error *err)
{
	struct stat found;

	if ((mkdir(path, 0755) && errno != EEXIST) || lstat(path, &found))
		return error_sys(err, -errno, "cannot create %s", path);
	if (!S_ISDIR(found.st_mode))
		return error_set(err, -ENOTDIR,
				 "%s is not a directory; move it away", path);
	return 0;
}

static int mount_cluster(struct up *up, struct error *err)
{
	struct local *local = &up->local;
	const char *const argv[] = {
		"riofs",
		"mount",
		local->config.text,
		local->mountpoint.text,
		"--pid-file",
		local->mount_pid.text,
		"--log-file",
		local->mount_log.text,
		*up->args->mount_options ? "-o" : NULL,
		up->args->mount_options,
		NULL,
	};
	int ret = make_mountpoint(local->mountpoint.text, err);

	if (ret)
		return ret;
	ret = local_run(argv, err);
	/* A step that was killed may have left its daemon behind. */
	if (ret && !local_find_mount(local, NULL) &&
	    local->mount != LOCAL_KEPT) {
		process_signal(&local->daemon, SIGTERM);
		local_unmount(local, NULL);
	}
	return ret;
}

static void warn_of_unused_options(const struct up *up)
{
	const char *options = up->args->mount_options;

	if (*options && !process_has_option(&up->local.daemon, "-o", options))
		log_warn(
			"%s is mounted already, so -o %s has no effect; run \"riofs local down\" first",
			up->local.mountpoint.text, options);
}

static int bring_up(struct up *up, struct error *err)
{
	struct local *local = &up->local;
	int ret = load_cluster(up, err);

	if (!ret && up->runs_etcd && !local->etcd.process.pid) {
		up->started_etcd = true;
		ret = local_etcd_start(local, err);
	}
	for (u32 i = 0; !ret && i < up->nr_servers; i++)
		if (!local->servers[i].pid)
			ret = start_server(up, i, err);
	if (ret)
		return ret;
	if (local->mount == LOCAL_MOUNTED) {
		warn_of_unused_options(up);
		return start_manager(up, err);
	}
	if (local->mount == LOCAL_KEPT)
		return start_manager(up, err) ?: mount_cluster(up, err);
	/* This clears a stale mount, and waits for a daemon on its way out. */
	ret = local_unmount(local, err);
	ret = ret ?: format_cluster(up, err);
	ret = ret ?: start_manager(up, err);
	return ret ?: mount_cluster(up, err);
}

static void undo(struct up *up)
{
	struct error err;

	if (up->started_manager && local_stop_service(&up->local.manager, &err))
		log_warn("%s", err.text);
	if (local_stop_servers(&up->local, up->started, &err))
		log_warn("%s", err.text);
	if (up->started_etcd && local_stop_service(&up->local.etcd, &err))
		log_warn("%s", err.text);
	/* The next try is then free to choose another --servers. */
	if (up->unformatted)
		unlink(up->local.config.text);
}

static int run_local_up(const struct args *args, struct error *err)
{
	const char *dir = args->operand[0];
	struct up up = { .args = args };
	int ret = read_args(&up, err);

	if (ret)
		return ret;
	if (access(dir, F_OK) && check_new_cluster(&up, dir, err))
		return -EUSAGE;
	ret = file_make_dirs(dir);
	if (ret)
		return error_sys(err, ret, "cannot create %s", dir);

	ret = local_open(&up.local, dir, err);
	ret = ret ?: bring_up(&up, err);
	if (ret)
		undo(&up);
	else
		printf("%s is mounted, with %u server%s on %s\n",
		       up.local.mountpoint.text, up.nr_servers,
		       up.nr_servers == 1 ? "" : "s", host_str(up.servers));
	local_close(&up.local);
	return ret;
}

const struct command local_up_command = {
	.name = "local up",
	.operands = { "DIR" },
	.options = OPT(ADDR) | OPT(SERVERS) | OPT(REPLICAS) | OPT(ETCD) |
		   OPT(STRICT_ACKS) | OPT(MOUNT_OPTIONS),
	.summary = "start a cluster on this host, and mount it",
	.details =
		"Starts the cluster in DIR and mounts it at DIR/mnt. If DIR holds none, it is\n"
		"created, which needs --addr. Run again, this restarts what has died.\n"
		"-o and --strict-acks apply to what this run starts, and are not stored.\n",
	.run = run_local_up,
};
