// SPDX-License-Identifier: GPL-2.0
#include "user/util/notify.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "user/util/log.h"

#define SEND_TIMEOUT_S 10

/* @name is a path, or "@" and an abstract name. */
static int send_state(const char *name, const char *state)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct timeval limit = { .tv_sec = SEND_TIMEOUT_S };
	size_t len = strlen(name);
	int fd, ret = 0;

	if (*name != '/' && *name != '@')
		return -EAFNOSUPPORT;
	if (len >= sizeof(address.sun_path))
		return -ENAMETOOLONG;
	memcpy(address.sun_path, name, len);
	if (*name == '@')
		address.sun_path[0] = '\0';
	fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -errno;
	if (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) ||
	    sendto(fd, state, strlen(state), MSG_NOSIGNAL, (void *)&address,
		   offsetof(struct sockaddr_un, sun_path) + len) < 0)
		ret = -errno;
	close(fd);
	return ret;
}

void notify_ready(void)
{
	const char *name = getenv("NOTIFY_SOCKET");
	int ret = name && *name ? send_state(name, "READY=1") : 0;

	if (ret)
		log_warn("cannot report readiness to NOTIFY_SOCKET=%.200s: %s",
			 name, strerror(-ret));
}
