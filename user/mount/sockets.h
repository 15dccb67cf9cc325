/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Unix sockets that are named after the mount that has @path in it. Finding one
 * asks the daemon nothing. Both calls return a socket, or a negative errno.
 */
#ifndef USER_MOUNT_SOCKETS_H
#define USER_MOUNT_SOCKETS_H

#define MOUNT_SOCKET_TIMEOUT_S 10

/* It does not block, and anybody may connect. Clients must send no descriptor. */
int mount_socket_listen(const char *path, const char *name, int type);

/* Each call on it gives EAGAIN after MOUNT_SOCKET_TIMEOUT_S. */
int mount_socket_connect(const char *path, const char *name, int type);

#endif
