// SPDX-License-Identifier: GPL-2.0
/*
 * Setting a local link up. A connector sends its offer to the listener's door. The
 * kernel brings the rings; for a process the listener makes them, and two pipes,
 * and the process checks that none of the three can harm it.
 */
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <uapi/rio.h>
#include <unistd.h>

#include "user/rio/conn.h"
#include "user/rio/local.h"

#define RIO_PIPE_SIZE (1 << 20)
#define RIO_SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

enum {
	RIO_HANDED_RINGS,
	RIO_HANDED_IN,
	RIO_HANDED_OUT,
	RIO_NR_HANDED
};

union rio_handed_space {
	struct cmsghdr header;
	u8 bytes[CMSG_SPACE(RIO_NR_HANDED * sizeof(int))];
};

static bool rio_local_create(struct rio_conn *conn, int sock,
			     void (*ready)(struct rio_watch *watch))
{
	struct rio_local *local = malloc(sizeof(*local));

	if (!local)
		return false;
	*local = (struct rio_local){
		.conn = conn,
		.sock = { sock, ready },
		.device = { -1, rio_local_device_ready },
		.pipe_in = { -1, rio_local_pipe_ready },
		.pipe_out = -1,
		.records_left = UINT64_MAX,
		.handed = { -1, -1, -1 },
	};
	INIT_LIST_HEAD(&local->feeding);
	conn->local = local;
	return sock >= 0 && !rio_watch_add(conn->loop, &local->sock);
}

/* @fd has the rings. */
static bool rio_local_map(struct rio_conn *conn, int fd)
{
	struct rio_local *local = conn->local;
	void *shared = mmap(NULL, sizeof(*local->shared),
			    PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (shared == MAP_FAILED)
		return false;
	madvise(shared, sizeof(*local->shared), MADV_DONTFORK);
	local->shared = shared;
	rio_rings_init(&local->rings, shared, conn->chan->target);
	conn->device = rio_device_get(conn->loop, NULL, NULL);
	if (!conn->device || !rio_frames_create(conn) ||
	    !rio_keys_create(conn) ||
	    rio_watch_add(conn->loop, local->device.fd < 0 ? &local->pipe_in :
							     &local->device))
		return false;
	rio_sharing_join(conn);
	rio_rx_init(conn);
	rio_conn_mark_polled(conn);
	rio_conn_count(conn, RIO_STAT_LOCAL_LINKS);
	return true;
}

static void rio_local_close_handed(struct rio_local *local)
{
	for (u32 i = 0; i < RIO_NR_HANDED; i++) {
		if (local->handed[i] >= 0)
			close(local->handed[i]);
		local->handed[i] = -1;
	}
}

static bool rio_local_send(int sock, enum rio_local_step step, const void *data,
			   u8 len, const int *handed)
{
	union rio_handed_space space = {};
	struct rio_wire_local wire;
	struct iovec vec = { &wire, sizeof(wire) };
	struct msghdr msg = { .msg_iov = &vec, .msg_iovlen = 1 };

	rio_local_encode(&wire, step, data, len);
	if (handed) {
		msg.msg_control = &space;
		msg.msg_controllen = sizeof(space);
		space.header.cmsg_level = SOL_SOCKET;
		space.header.cmsg_type = SCM_RIGHTS;
		space.header.cmsg_len = CMSG_LEN(RIO_NR_HANDED * sizeof(int));
		memcpy(CMSG_DATA(&space.header), handed,
		       RIO_NR_HANDED * sizeof(int));
	}
	return sendmsg(sock, &msg, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

static bool rio_local_attach(struct rio_conn *conn, const u8 *ticket)
{
	struct rio_watch *device = &conn->local->device;
	struct rio_attach attach;

	memcpy(attach.ticket, ticket, sizeof(attach.ticket));
	conn->flow.lend_above = RIO_LOCAL_COPIED_MAX;
	device->fd = open(RIO_DEVICE, O_RDWR | O_CLOEXEC);
	return device->fd >= 0 && !ioctl(device->fd, RIO_IOC_ATTACH, &attach) &&
	       rio_local_map(conn, device->fd);
}

/* A pipe that stays small only takes more rounds. */
static bool rio_make_pipe(int *read_end, int *write_end)
{
	int ends[2];

	if (pipe2(ends, O_NONBLOCK | O_CLOEXEC))
		return false;
	fcntl(ends[0], F_SETPIPE_SZ, RIO_PIPE_SIZE);
	*read_end = ends[0];
	*write_end = ends[1];
	return true;
}

static bool rio_local_furnish(struct rio_conn *conn)
{
	struct rio_local *local = conn->local;
	int *handed = local->handed;
	int fd = memfd_create("rio", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	handed[RIO_HANDED_RINGS] = fd;
	return fd >= 0 && !ftruncate(fd, sizeof(*local->shared)) &&
	       !fcntl(fd, F_ADD_SEALS, RIO_SEALS) &&
	       rio_make_pipe(&local->pipe_in.fd, &handed[RIO_HANDED_OUT]) &&
	       rio_make_pipe(&handed[RIO_HANDED_IN], &local->pipe_out) &&
	       rio_local_map(conn, fd);
}

static void rio_local_name_peer(struct rio_conn *conn, int sock, bool kernel)
{
	struct ucred peer = {};
	socklen_t len = sizeof(peer);

	getsockopt(sock, SOL_SOCKET, SO_PEERCRED, &peer, &len);
	if (kernel)
		strcpy(conn->peer.text, RIO_LOCAL_PEER "'s kernel");
	else
		snprintf(conn->peer.text, sizeof(conn->peer.text),
			 "process %d of " RIO_LOCAL_PEER, peer.pid);
}

bool rio_local_adopt(struct rio_conn *conn, const struct rio_request *request)
{
	rio_local_name_peer(conn, request->sock, request->from_kernel);
	if (!rio_local_create(conn, request->sock, rio_local_sock_ready) ||
	    !(request->from_kernel ? rio_local_attach(conn, request->ticket) :
				     rio_local_furnish(conn))) {
		rio_conn_fail(conn, -EIO, "cannot share memory%s: %m",
			      request->from_kernel ? " through " RIO_DEVICE :
						     "");
		return false;
	}
	conn->local->own_end = request->own_end;
	conn->local->peer_end = request->peer;
	return true;
}

void rio_local_accept(struct rio_conn *conn, const void *data, u8 len)
{
	struct rio_local *local = conn->local;

	if (!rio_local_send(local->sock.fd, RIO_LOCAL_ACCEPT, data, len,
			    local->device.fd < 0 ? local->handed : NULL))
		rio_conn_fail(conn, -ECONNRESET, "the peer hung up");
	rio_local_close_handed(local);
	rio_conn_established(conn);
}

void rio_local_reject(int sock, const void *data, u8 len)
{
	rio_local_send(sock, RIO_LOCAL_REJECT, data, len, NULL);
}

/* The other end of a pipe would turn a read of our memory into a write. */
static bool rio_is_pipe_end(int fd, int access)
{
	struct stat file;

	return !fstat(fd, &file) && S_ISFIFO(file.st_mode) &&
	       (fcntl(fd, F_GETFL) & O_ACCMODE) == access;
}

/* Any other file could end our process, by a fault. */
static bool rio_is_sealed_memory(int fd)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct statfs system;
	struct stat file;

	return seals >= 0 && (seals & RIO_SEALS) == RIO_SEALS &&
	       !fstatfs(fd, &system) && system.f_type == TMPFS_MAGIC &&
	       !fstat(fd, &file) && file.st_size == sizeof(struct rio_shared);
}

static void rio_local_accepted(struct rio_conn *conn,
			       const struct rio_wire_local *answer)
{
	struct rio_local *local = conn->local;
	int *handed = local->handed;

	if (!rio_is_sealed_memory(handed[RIO_HANDED_RINGS]) ||
	    !rio_is_pipe_end(handed[RIO_HANDED_IN], O_RDONLY) ||
	    !rio_is_pipe_end(handed[RIO_HANDED_OUT], O_WRONLY)) {
		rio_conn_fail(conn, -EPROTO,
			      "it shares no sealed memory and pipes");
		return;
	}
	local->pipe_in.fd = handed[RIO_HANDED_IN];
	local->pipe_out = handed[RIO_HANDED_OUT];
	handed[RIO_HANDED_IN] = -1;
	handed[RIO_HANDED_OUT] = -1;
	local->sock.ready = rio_local_sock_ready;
	if (!rio_local_map(conn, handed[RIO_HANDED_RINGS]))
		rio_conn_fail(conn, -EIO, "cannot share memory: %m");
	rio_local_close_handed(local);
	rio_conn_agree(conn, answer->data, answer->len);
	if (!rio_terms_extended(&conn->flow.terms) || conn->flow.terms.window)
		rio_conn_fail(conn, -EPROTO, "refused its terms: %s",
			      rio_refusal_text(RIO_BAD_TERMS));
	rio_conn_established(conn);
}

static ssize_t rio_local_receive_answer(struct rio_local *local,
					struct rio_wire_local *answer)
{
	union rio_handed_space space = {};
	struct iovec vec = { answer, sizeof(*answer) };
	struct msghdr msg = {
		.msg_iov = &vec,
		.msg_iovlen = 1,
		.msg_control = &space,
		.msg_controllen = CMSG_LEN(sizeof(local->handed)),
	};
	ssize_t len = recvmsg(local->sock.fd, &msg,
			      MSG_TRUNC | MSG_CMSG_CLOEXEC);

	if (len >= 0 && space.header.cmsg_level == SOL_SOCKET &&
	    space.header.cmsg_type == SCM_RIGHTS)
		memcpy(local->handed, CMSG_DATA(&space.header),
		       space.header.cmsg_len - CMSG_LEN(0));
	return len;
}

static void rio_local_answered(struct rio_watch *watch)
{
	struct rio_local *local = container_of(watch, struct rio_local, sock);
	struct rio_conn *conn = local->conn;
	struct rio_wire_local answer;
	ssize_t len;

	if (rio_conn_closing(conn))
		return;
	len = rio_local_receive_answer(local, &answer);
	if (len < 0 && errno == EAGAIN)
		return;
	if (len <= 0)
		rio_conn_fail(conn, -ECONNRESET, "the peer hung up");
	else if (rio_local_valid(&answer, len) &&
		 answer.step == RIO_LOCAL_ACCEPT)
		rio_local_accepted(conn, &answer);
	else if (!rio_local_valid(&answer, len) ||
		 !rio_conn_rejected(conn, answer.data, answer.len))
		rio_conn_fail(conn, -EPROTO,
			      "its socket speaks another protocol");
}

static bool rio_local_name_own_end(struct rio_local *local)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	struct sockaddr *sa = (struct sockaddr *)&name;
	socklen_t len = sizeof(name);

	return !bind(local->sock.fd, sa, sizeof(name.sun_family)) &&
	       !getsockname(local->sock.fd, sa, &len) &&
	       rio_door_visitor(&name, len, &local->own_end);
}

void rio_local_connect(struct rio_conn *conn, const struct addr *peer)
{
	int sock = socket(AF_UNIX,
			  SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct rio_wire_path_offer offer;
	struct sockaddr_un name;
	socklen_t len = rio_door_name(&name, peer);

	if (rio_local_create(conn, sock, rio_local_answered) &&
	    rio_local_name_own_end(conn->local) &&
	    !connect(sock, (struct sockaddr *)&name, len) &&
	    rio_local_send(sock, RIO_LOCAL_CONNECT_PROCESS, &offer,
			   rio_path_offer_encode(&offer, &conn->own,
						 &conn->join),
			   NULL))
		conn->local->peer_end = *peer;
	else if (errno == ECONNREFUSED)
		rio_conn_fail(conn, -ECONNREFUSED, RIO_NOBODY_LISTENS);
	else
		rio_conn_fail(conn, -errno, "cannot connect on this host: %m");
	if (!conn->local && sock >= 0)
		close(sock);
}

void rio_local_stop(struct rio_local *local)
{
	if (!local->shared)
		return;
	WRITE_ONCE(local->rings.out->closed, 1);
	/* Pairs with rio_local_drain(). */
	smp_mb();
}

static void rio_local_close_watch(struct rio_local *local,
				  struct rio_watch *watch)
{
	if (watch->fd < 0)
		return;
	rio_watch_del(local->conn->loop, watch);
	close(watch->fd);
}

void rio_local_free(struct rio_local *local)
{
	if (local->shared)
		munmap(local->shared, sizeof(*local->shared));
	rio_local_close_watch(local, &local->device);
	rio_local_close_watch(local, &local->sock);
	rio_local_close_watch(local, &local->pipe_in);
	if (local->pipe_out >= 0)
		close(local->pipe_out);
	rio_local_close_handed(local);
	free(local);
}
