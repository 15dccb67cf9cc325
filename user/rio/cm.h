/* SPDX-License-Identifier: GPL-2.0 */
/* A loop's channel to the RDMA connection manager. */
#ifndef USER_RIO_CM_H
#define USER_RIO_CM_H

#include "user/rio/listener.h"

#define RIO_NO_DEVICE_REMEDY \
	"\"rdma link\" lists the interfaces that have one, and \"rdma link add rxe0 type rxe netdev INTERFACE\" adds Soft-RoCE"

/* Does nothing if it is open. */
int rio_cm_open(struct rio_loop *loop, struct error *err);
void rio_cm_destroy(struct rio_loop *loop);

/* A failure closes the connection, in these three. */
void rio_cm_connect(struct rio_conn *conn, const struct rio_route *route);
/* Takes over @request->id, and makes the queue pair. */
bool rio_cm_adopt(struct rio_conn *conn, const struct rio_request *request);
void rio_cm_accept(struct rio_conn *conn, const struct rio_request *request,
		   const void *data, u8 len);

/* The second also cleans up after a failure of the first. */
int rio_cm_bind(struct rio_listener *listener);
void rio_cm_unbind(struct rio_listener *listener);

#endif
