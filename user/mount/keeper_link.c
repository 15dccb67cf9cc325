// SPDX-License-Identifier: GPL-2.0
/* The sockets to a keeper, and the messages on them. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "user/mount/keeper.h"
#include "user/mount/ledger.h"

#define ANSWER_TIMEOUT_S 10
#define DIR_SIZE 72 /* leaves room for a name in an address */

union rights {
	struct cmsghdr header;
	char room[CMSG_SPACE(KEPT_FDS * sizeof(int))];
};

int keeper_send(int socket, enum keeper_word word, const int *fds)
{
	struct keeper_message message = { LEDGER_VERSION, word, getpid(), 0 };
	struct iovec body = { &message, sizeof(message) };
	struct msghdr packet = { .msg_iov = &body, .msg_iovlen = 1 };
	union rights rights = { .room = {} };
	int *sent = (int *)CMSG_DATA(&rights.header);
	u32 nr = 0;

	for (u32 i = 0; fds && i < KEPT_FDS; i++) {
		if (fds[i] < 0)
			continue;
		message.fds |= 1U << i;
		sent[nr++] = fds[i];
	}
	if (nr) {
		rights.header.cmsg_len = CMSG_LEN(nr * sizeof(int));
		rights.header.cmsg_level = SOL_SOCKET;
		rights.header.cmsg_type = SCM_RIGHTS;
		packet.msg_control = &rights;
		packet.msg_controllen = CMSG_SPACE(nr * sizeof(int));
	}
	return sendmsg(socket, &packet, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

void keeper_close_fds(int *fds)
{
	for (u32 i = 0; i < KEPT_FDS; i++) {
		if (fds[i] >= 0)
			close(fds[i]);
		fds[i] = -1;
	}
}

/* Takes every descriptor that came. Returns whether @message names just those. */
static bool take_fds(struct msghdr *packet,
		     const struct keeper_message *message, int *fds)
{
	struct cmsghdr *rights = CMSG_FIRSTHDR(packet);
	u32 nr = rights ? (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
	u32 taken = 0;

	for (u32 i = 0; fds && i < KEPT_FDS && taken < nr; i++)
		if (message->fds & 1U << i)
			fds[i] = ((int *)CMSG_DATA(rights))[taken++];
	for (u32 i = taken; i < nr; i++)
		close(((int *)CMSG_DATA(rights))[i]);
	return taken == nr && nr == (u32)__builtin_popcount(message->fds);
}

int keeper_receive(int socket, struct keeper_message *message, int *fds)
{
	struct iovec body = { message, sizeof(*message) };
	union rights rights;
	struct msghdr packet = {
		.msg_iov = &body,
		.msg_iovlen = 1,
		.msg_control = &rights,
		.msg_controllen = sizeof(rights),
	};
	ssize_t len;

	*message = (struct keeper_message){};
	for (u32 i = 0; fds && i < KEPT_FDS; i++)
		fds[i] = -1;
	len = TEMP_FAILURE_RETRY(recvmsg(socket, &packet, MSG_CMSG_CLOEXEC));
	if (len < 0)
		return errno == EAGAIN ? -ETIMEDOUT : -errno;
	if (!len)
		return -EPIPE;
	if (take_fds(&packet, message, fds) && len == sizeof(*message))
		return 0;
	if (fds)
		keeper_close_fds(fds);
	return -EPROTO;
}

/* Only its owner can write there, so nobody else can take a keeper's place. */
static int socket_dir(bool of_root, char *dir, size_t size)
{
	const char *parent = of_root ? "/run" : getenv("XDG_RUNTIME_DIR");

	if (!parent || *parent != '/')
		return -ENOENT;
	return (size_t)snprintf(dir, size, "%s/riofs", parent) < size ?
		       0 :
		       -ENAMETOOLONG;
}

/* A new socket, and the mount's address in @dir. It asks the daemon nothing. */
static int prepare(const char *dir, const char *path, int flags,
		   struct sockaddr_un *address)
{
	struct statx st;
	int fd;

	if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, 0, &st))
		return -errno;
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	snprintf(address->sun_path, sizeof(address->sun_path),
		 "%s/keeper-%u:%u", dir, st.stx_dev_major, st.stx_dev_minor);
	fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0);
	return fd < 0 ? -errno : fd;
}

static int close_failed(int fd)
{
	int ret = -errno;

	close(fd);
	return ret;
}

int keeper_listen(const char *path)
{
	struct sockaddr_un address;
	char dir[DIR_SIZE];
	int fd = socket_dir(!geteuid(), dir, sizeof(dir));

	if (fd)
		return fd;
	if (mkdir(dir, 0755) && errno != EEXIST)
		return -errno;
	fd = prepare(dir, path, SOCK_NONBLOCK, &address);
	if (fd < 0)
		return fd;
	/* That of the last mount with this device number. Anybody may ask. */
	unlink(address.sun_path);
	if (bind(fd, (void *)&address, sizeof(address)) ||
	    chmod(address.sun_path, 0666) || listen(fd, SOMAXCONN))
		return close_failed(fd);
	return fd;
}

bool keeper_trusts(int socket)
{
	struct ucred peer;
	socklen_t len = sizeof(peer);

	return !getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &len) &&
	       peer.uid == geteuid();
}

static int connect_to(bool of_root, const char *path)
{
	struct timeval limit = { .tv_sec = ANSWER_TIMEOUT_S };
	struct sockaddr_un address;
	char dir[DIR_SIZE];
	int fd = socket_dir(of_root, dir, sizeof(dir)) ?:
			 prepare(dir, path, 0, &address);

	if (fd < 0)
		return fd;
	if (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)) ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) ||
	    connect(fd, (void *)&address, sizeof(address)))
		return close_failed(fd);
	return fd;
}

int keeper_connect(const char *path)
{
	int fd = connect_to(true, path);

	return fd < 0 && geteuid() ? connect_to(false, path) : fd;
}
