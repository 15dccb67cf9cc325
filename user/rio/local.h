/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A local link: rings in shared memory, to a process or the kernel on this host.
 *
 *   door.c        a listener's Unix sockets
 *   local_open.c  the handshake, and the link's end
 *   local.c       frames, the bell, and bodies
 *
 * A body is copied once. The kernel lends its pages, which we read and write
 * through /dev/rio. A process puts its own into a pipe when it is asked to, by
 * reference; so no peer ever writes to our memory.
 */
#ifndef USER_RIO_LOCAL_H
#define USER_RIO_LOCAL_H

#include <sys/un.h>

#include "proto/rio/ring.h"
#include "user/rio/listener.h"

#define RIO_LOCAL_PEER "this host"

/* A descriptor that it lacks is -1. */
struct rio_local {
	struct rio_conn *conn;
	struct addr own_end;
	struct addr peer_end;
	struct rio_watch sock;
	struct rio_watch device; /* to the kernel */
	struct rio_watch pipe_in; /* these two are to a process */
	int pipe_out;
	int handed[3]; /* until the accept has taken them to the connector */
	struct rio_shared *shared;
	struct rio_rings rings;
	bool short_of_room; /* in our ring, at the last try */
	u64 records_left; /* to take; it counts once the peer has hung up */
	struct list_head
		feeding; /* keys that the peer has asked for, in order */
	u32 fed; /* bytes of the first */
	u32 drained; /* bytes of our oldest READ that the pipe has given */
};

/* door.c */
int rio_doors_open(struct rio_listener *listener);
void rio_doors_close(struct rio_listener *listener);
socklen_t rio_door_name(struct sockaddr_un *name, const struct addr *addr);
/* The address that stands for a connector's socket. */
bool rio_door_visitor(const struct sockaddr_un *name, socklen_t len,
		      struct addr *end);

/* local_open.c. A failure closes the connection. */
void rio_local_connect(struct rio_conn *conn, const struct addr *peer);
/* The socket is the connection's if that has @conn->local, even on failure. */
bool rio_local_adopt(struct rio_conn *conn, const struct rio_request *request);
void rio_local_accept(struct rio_conn *conn, const void *data, u8 len);
void rio_local_reject(int sock, const void *data, u8 len);
/* After this, the peer trusts nothing that it gets from our memory. */
void rio_local_stop(struct rio_local *local);
void rio_local_free(struct rio_local *local);

/* local.c. The first three are for the watches. */
void rio_local_sock_ready(struct rio_watch *watch);
void rio_local_device_ready(struct rio_watch *watch);
void rio_local_pipe_ready(struct rio_watch *watch);
/* Returns whether anything has come. */
bool rio_local_poll(struct rio_conn *conn);
bool rio_local_write(struct rio_conn *conn, const struct rio_remote *sink,
		     const void *data, u32 len);
void *rio_local_reserve(struct rio_local *local, u32 len);
void rio_local_arm(struct rio_conn *conn);
void rio_local_publish(struct rio_local *local);
/* Starts the READs, feeds the pipe, and shows the peer our frames. */
void rio_local_post(struct rio_conn *conn);

#endif
