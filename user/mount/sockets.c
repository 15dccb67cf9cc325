// SPDX-License-Identifier: GPL-2.0
#include "user/mount/sockets.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "proto/base.h"

#define DIR_SIZE 72 /* leaves room for a name in an address */

/* Only its owner can write there, so nobody else can take a socket's place. */
static int socket_dir(bool of_root, char *dir, size_t size)
{
	const char *parent = of_root ? "/run" : getenv("XDG_RUNTIME_DIR");

	if (!parent || *parent != '/')
		return -ENOENT;
	return (size_t)snprintf(dir, size, "%s/riofs", parent) < size ?
		       0 :
		       -ENAMETOOLONG;
}

/* A new socket, and the mount's address in @dir. */
static int prepare(const char *dir, const char *path, const char *name,
		   int type, struct sockaddr_un *address)
{
	struct statx st;
	int fd;

	if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, 0, &st))
		return -errno;
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	snprintf(address->sun_path, sizeof(address->sun_path), "%s/%s-%u:%u",
		 dir, name, st.stx_dev_major, st.stx_dev_minor);
	fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
	return fd < 0 ? -errno : fd;
}

static int close_failed(int fd)
{
	int ret = -errno;

	close(fd);
	return ret;
}

int mount_socket_listen(const char *path, const char *name, int type)
{
	struct sockaddr_un address;
	char dir[DIR_SIZE];
	int fd = socket_dir(!geteuid(), dir, sizeof(dir));

	if (fd)
		return fd;
	if (mkdir(dir, 0755) && errno != EEXIST)
		return -errno;
	fd = prepare(dir, path, name, type | SOCK_NONBLOCK, &address);
	if (fd < 0)
		return fd;
	/* That of the last mount with this device number. */
	unlink(address.sun_path);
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
	char dir[DIR_SIZE];
	int fd = socket_dir(of_root, dir, sizeof(dir)) ?:
			 prepare(dir, path, name, type, &address);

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
	int fd = connect_to(true, path, name, type);

	return fd < 0 && geteuid() ? connect_to(false, path, name, type) : fd;
}
