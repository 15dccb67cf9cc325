// SPDX-License-Identifier: GPL-2.0
/* The sockets to a keeper, and the messages on them. */
#include <sys/socket.h>
#include <unistd.h>

#include "user/mount/keeper.h"
#include "user/mount/ledger.h"
#include "user/mount/sockets.h"

#define SOCKET_NAME "keeper"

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

int keeper_listen(const char *path)
{
	return mount_socket_listen(path, SOCKET_NAME, SOCK_SEQPACKET);
}

bool keeper_trusts(int socket)
{
	struct ucred peer;
	socklen_t len = sizeof(peer);

	return !getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &len) &&
	       peer.uid == geteuid();
}

int keeper_connect(const char *path)
{
	return mount_socket_connect(path, SOCKET_NAME, SOCK_SEQPACKET);
}
