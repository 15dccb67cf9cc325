// SPDX-License-Identifier: GPL-2.0
/* The sockets to a keeper, and the messages on them. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "user/mount/keeper.h"
#include "user/mount/ledger.h"

#define ANSWER_TIMEOUT_S 10
#define BIND_TRIES 20
#define BIND_PAUSE_US 50000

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

/* A new socket, and the mount's address. It asks the daemon nothing. */
static int prepare(const char *path, int flags, struct sockaddr_un *address)
{
	struct statx st;
	int fd;

	if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, 0, &st))
		return -errno;
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1,
		 "riofs/keeper/%u:%u", st.stx_dev_major, st.stx_dev_minor);
	fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0);
	return fd < 0 ? -errno : fd;
}

static socklen_t length_of(const struct sockaddr_un *address)
{
	return offsetof(struct sockaddr_un, sun_path) + 1 +
	       strlen(address->sun_path + 1);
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
	int fd = prepare(path, SOCK_NONBLOCK, &address);

	if (fd < 0)
		return fd;
	/* The last mount with this device number may be on its way out. */
	for (u32 tries = 1; bind(fd, (void *)&address, length_of(&address));
	     tries++) {
		if (errno != EADDRINUSE || tries == BIND_TRIES)
			return close_failed(fd);
		usleep(BIND_PAUSE_US);
	}
	return listen(fd, SOMAXCONN) ? close_failed(fd) : fd;
}

bool keeper_trusts(int socket, bool or_root)
{
	struct ucred peer;
	socklen_t len = sizeof(peer);

	return !getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &len) &&
	       (peer.uid == geteuid() || (or_root && !peer.uid));
}

int keeper_connect(const char *path)
{
	struct timeval limit = { .tv_sec = ANSWER_TIMEOUT_S };
	struct sockaddr_un address;
	int fd = prepare(path, 0, &address);

	if (fd < 0)
		return fd;
	if (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)) ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) ||
	    connect(fd, (void *)&address, length_of(&address)))
		return close_failed(fd);
	/* Anybody can bind such a name. */
	if (keeper_trusts(fd, true))
		return fd;
	close(fd);
	return -ECONNREFUSED;
}
