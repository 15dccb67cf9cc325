// SPDX-License-Identifier: GPL-2.0
#include "tests/unit/etcd_server.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/property.h"
#include "user/cli/local_etcd.h"
#include "user/meta/kv.h"

#define OPEN_TRIES 6

bool etcd_is_installed(void)
{
	return !system("command -v etcd etcdctl >/dev/null");
}

static u16 unused_port(void)
{
	static bool used[1 << 16];
	struct addr addr;

	do {
		assert_int_equal(local_etcd_choose(&addr, NULL), 0);
	} while (used[addr_port(&addr)]);
	used[addr_port(&addr)] = true;
	return addr_port(&addr);
}

void etcd_server_init(struct etcd_server *server, const char *scheme)
{
	*server = (struct etcd_server){ .port = unused_port(),
					.peer_port = unused_port() };
	snprintf(server->url, sizeof(server->url), "%s://127.0.0.1:%u", scheme,
		 server->port);
	snprintf(server->dir, sizeof(server->dir), "%s/riofs-etcd-XXXXXX",
		 access("/dev/shm", W_OK) ? "/tmp" : "/dev/shm");
	assert_non_null(mkdtemp(server->dir));
}

void etcd_server_start(struct etcd_server *server)
{
	char command[1024];

	snprintf(
		command, sizeof(command),
		"exec etcd --data-dir data --listen-client-urls %s --advertise-client-urls %s --listen-peer-urls http://127.0.0.1:%u %s >>log 2>&1",
		server->url, server->url, server->peer_port, server->flags);
	server->pid = fork();
	assert_true(server->pid >= 0);
	if (server->pid)
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	closefrom(STDERR_FILENO + 1);
	if (!chdir(server->dir))
		execl("/bin/sh", "sh", "-c", command, NULL);
	_exit(EXIT_FAILURE);
}

void etcd_server_freeze(struct etcd_server *server)
{
	if (!kill(server->pid, SIGSTOP))
		waitpid(server->pid, NULL, WUNTRACED);
}

void etcd_server_kill(struct etcd_server *server)
{
	if (server->pid && !kill(server->pid, SIGKILL))
		waitpid(server->pid, NULL, 0);
	server->pid = 0;
}

void etcd_server_remove(struct etcd_server *server)
{
	etcd_server_kill(server);
	if (*server->dir)
		etcd_server_run(server, "rm -r %s", server->dir);
	*server->dir = '\0';
}

void use_etcd(struct config *config, const char *name, const char *url)
{
	free(config->meta);
	free(config->etcd.name);
	config->etcd.name = strdup(name);
	assert_true(asprintf(&config->meta, "etcd:%s", name) > 0);
	if (url)
		config->etcd.urls[config->etcd.nr_urls++] = strdup(url);
}

void await_etcd(const struct config *config)
{
	struct error err;
	struct kv *kv;
	int ret = -ETIMEDOUT;

	for (int i = 0; ret == -ETIMEDOUT && i < OPEN_TRIES; i++)
		ret = kv_open(config, false, &kv, &err);
	if (ret)
		fail_msg("%s", err.text);
	else
		kv->engine->close(kv);
}

bool etcd_server_run(const struct etcd_server *server, const char *format, ...)
{
	char command[2048];
	va_list args;
	int len = snprintf(
		command, sizeof(command),
		"cd %s && exec >>commands.log 2>&1 && export no_proxy='*' ETCDCTL_ENDPOINTS=%s && ",
		server->dir, server->url);

	va_start(args, format);
	vsnprintf(command + len, sizeof(command) - len, format, args);
	va_end(args);
	return !system(command);
}
