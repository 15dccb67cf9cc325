// SPDX-License-Identifier: GPL-2.0
#include "user/mount/sockets.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "user/mount/runtime.h"

/* Since Linux 6.16. */
#ifndef SO_PASSRIGHTS
#define SO_PASSRIGHTS 83
#endif

/* A new socket, and the address of @file. */
static int prepare(const struct runtime_path *file, int type,
		   struct sockaddr_un *address)
{
	int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);

	static_assert(sizeof(file->text) == sizeof(address->sun_path));
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	strcpy(address->sun_path, file->text);
	return fd < 0 ? -errno : fd;
}

static int close_failed(int fd)
{
	int ret = -errno;

	close(fd);
	return ret;
}

/* Whoever sends a descriptor can make its close wait. Older kernels cannot refuse. */
static void refuse_descriptors(int listener)
{
	int off = 0;

	setsockopt(listener, SOL_SOCKET, SO_PASSRIGHTS, &off, sizeof(off));
}

int mount_socket_listen(const char *path, const char *name, int type)
{
	struct sockaddr_un address;
	struct runtime_path file;
	int fd = runtime_claim(&file, name, path) ?:
			 prepare(&file, type | SOCK_NONBLOCK, &address);

	if (fd < 0)
		return fd;
	refuse_descriptors(fd);
	if (bind(fd, (void *)&address, sizeof(address)) ||
	    chmod(address.sun_path, 0666) || listen(fd, SOMAXCONN))
		return close_failed(fd);
	return fd;
}

static int connect_to(bool of_root, const char *path, const char *name,
		      int type)
{
	struct timeval limit = { .tv_sec = MOUNT_SOCKET_TIMEOUT_S };
	struct sockaddr_un address;
	struct runtime_path file;
	int fd = runtime_find(&file, name, path, of_root) ?:
			 prepare(&file, type, &address);

	if (fd < 0)
		return fd;
	if (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)) ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) ||
	    connect(fd, (void *)&address, sizeof(address)))
		return close_failed(fd);
	return fd;
}

int mount_socket_connect(const char *path, const char *name, int type)
{
	int roots = connect_to(true, path, name, type), own;

	/* With EAGAIN, root's daemon is there but does not accept. */
	if (roots >= 0 || roots == -EAGAIN || !geteuid())
		return roots;
	own = connect_to(false, path, name, type);
	return own == -ENOENT ? roots : own;
}
