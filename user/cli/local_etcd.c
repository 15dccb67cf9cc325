// SPDX-License-Identifier: GPL-2.0
#include "user/cli/local_etcd.h"

#include <stdlib.h>
#include <unistd.h>

#include "user/cli/local_start.h"
#include "user/config/edit.h"
#include "user/meta/kv.h"
#include "user/util/clock.h"

#define LOOPBACK "127.0.0.1"
#define SCHEME "http://"
/* Apart from a system's own etcd, and below the ports of connections. */
#define FIRST_PORT 23790
#define PORTS_MAX 1000
#define PROBE_MS 500

static bool is_free(const struct addr *addr)
{
	int fd = socket(addr->sa.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	int on = 1;
	bool bound;

	if (fd < 0)
		return false;
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	bound = !bind(fd, &addr->sa, addr_len(addr));
	close(fd);
	return bound;
}

int local_etcd_choose(struct addr *addr, struct error *err)
{
	u32 start = arc4random_uniform(PORTS_MAX);
	int ret = addr_parse(addr, LOOPBACK, 0, err);

	/* At random, so that clusters that start together hardly ever meet. */
	for (u32 i = 0; !ret && i < PORTS_MAX; i++) {
		addr_set_port(addr, FIRST_PORT + (start + i) % PORTS_MAX);
		if (is_free(addr))
			return 0;
	}
	return ret   ?:
		       error_set(err, -EADDRINUSE,
				 "no port from %d on is free on " LOOPBACK
				 "; bring the interface lo up",
				 FIRST_PORT);
}

bool local_etcd_is_ours(const struct config *config)
{
	const char *lead = SCHEME LOOPBACK ":";

	return config->etcd.nr_urls == 1 &&
	       !strcmp(config->etcd.name, CONFIG_LOCAL_ETCD_NAME) &&
	       !strncmp(config->etcd.urls[0], lead, strlen(lead));
}

/* Or another cluster's etcd would answer in the place of ours. */
static int secure_port(struct local *local, struct config *config,
		       struct error *err)
{
	struct addr addr;
	int ret = addr_parse(&addr, config->etcd.urls[0] + strlen(SCHEME), 0,
			     err);

	if (ret || is_free(&addr))
		return ret;
	if (local->mount == LOCAL_MOUNTED || local->manager.process.pid)
		return error_set(
			err, -EADDRINUSE,
			"another program took %s while the cluster still uses it; run \"riofs local down\", then \"riofs local up\" to move to a free port",
			addr_str(&addr));
	config_free(config);
	ret = local_etcd_choose(&addr, err);
	ret = ret ?: config_move_etcd(local->config.text, &addr, err);
	return ret ?: config_load(config, local->config.text, err);
}

static int spawn(struct local *local, const char *url, struct error *err)
{
	const char *const argv[] = {
		"etcd",
		"--data-dir",
		local->etcd_dir.text,
		"--listen-client-urls",
		url,
		"--advertise-client-urls",
		url,
		"--listen-peer-urls=" SCHEME LOOPBACK ":0",
		"--quota-backend-bytes=8589934592",
		"--logger=zap",
		"--log-level=warn",
		NULL,
	};
	int fd = local_open_log(local->etcd.log.text, err), ret;

	if (fd < 0)
		return fd;
	ret = process_start_other(&local->etcd.process, argv, fd, err);
	close(fd);
	if (ret == -ENOENT)
		return error_set(
			err, ret,
			"it is not on the PATH; install the package etcd-server");
	return ret   ?:
		       local_write_pid(&local->etcd.process,
				       local->etcd.pid_file.text, err);
}

static int await_answer(struct local *local, const struct config *config,
			struct error *err)
{
	u64 deadline_ms = clock_now_ms() + LOCAL_START_TIMEOUT_S * MSEC_PER_SEC;
	int ret = -ETIMEDOUT;

	while (ret == -ETIMEDOUT && clock_ms_until(deadline_ms)) {
		struct kv_patience old = kv_limit_wait(PROBE_MS);
		struct kv *kv;

		ret = kv_open(config, false, &kv, err);
		kv_set_patience(old);
		if (!ret)
			kv->engine->close(kv);
		if (process_wait(&local->etcd.process, 0))
			return error_set(err, -ECHILD,
					 "died while starting; see %s",
					 local->etcd.log.text);
	}
	if (ret == -ETIMEDOUT)
		return error_set(err, ret, "not ready after %d s; see %s",
				 LOCAL_START_TIMEOUT_S, local->etcd.log.text);
	return ret;
}

int local_etcd_start(struct local *local, struct error *err)
{
	struct config config;
	int ret = config_load(&config, local->config.text, err);

	if (ret)
		return ret;
	ret = secure_port(local, &config, err);
	ret = ret ?: spawn(local, config.etcd.urls[0], err);
	ret = ret ?: await_answer(local, &config, err);
	config_free(&config);
	return ret ? error_prefix(err, ret, "etcd") : 0;
}
