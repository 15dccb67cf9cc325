/* SPDX-License-Identifier: GPL-2.0 */
/* A real etcd on the loopback address. It ends with the test program. */
#ifndef TESTS_UNIT_ETCD_SERVER_H
#define TESTS_UNIT_ETCD_SERVER_H

#include <sys/types.h>

#include "user/config/config.h"

struct etcd_server {
	char dir[64]; /* its working directory */
	u16 port;
	u16 peer_port;
	char url[32];
	char flags[512];
	pid_t pid;
};

bool etcd_is_installed(void);

/* Chooses its directory and ports. */
void etcd_server_init(struct etcd_server *server, const char *scheme);

/* With @server->flags, which the shell splits. It does not wait. */
void etcd_server_start(struct etcd_server *server);
/* Returns once all its threads have stopped. */
void etcd_server_freeze(struct etcd_server *server);
void etcd_server_kill(struct etcd_server *server);
void etcd_server_remove(struct etcd_server *server);

/* Makes @config name the cluster @name, and adds the endpoint @url. */
void use_etcd(struct config *config, const char *name, const char *url);
void await_etcd(const struct config *config);

/* Runs a command of the shell in @server's directory; true if that succeeds. */
__attribute__((format(printf, 2, 3))) bool
etcd_server_run(const struct etcd_server *server, const char *format, ...);

#endif
