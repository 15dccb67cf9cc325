/* SPDX-License-Identifier: GPL-2.0 */
/* A loop's channel to the RDMA connection manager. */
#ifndef USER_RIO_CM_H
#define USER_RIO_CM_H

#include <rdma/rdma_cma.h>

#include "user/rio/loop.h"

#define RIO_NO_ROOM "the limit on connections is reached"

struct rio_listener {
	struct list_head link;
	struct rio_loop *loop;
	struct rdma_cm_id *id; /* NULL while it waits for a device */
	bool id_held;
	struct rio_timer retry;
	struct addr addr;
	const struct rio_listener_ops *ops;
	void *context;
};

/* A connect that has passed the checks, and waits for an answer. */
struct rio_request {
	struct rdma_cm_id *id;
	struct addr peer;
	struct rdma_conn_param param; /* without its private data */
	struct rio_terms terms; /* as agreed */
};

/* Either takes over @request->id. */
void rio_cm_admit(struct rio_listener *listener,
		  const struct rio_request *request);
void rio_cm_decline(const struct rio_request *request, const char *cause);

/* The connection that rio_cm_evict() would close, or NULL. */
struct rio_conn *rio_cm_idlest(struct rio_listener *listener);

/* The room is there at the end of this iteration. */
bool rio_cm_evict(struct rio_listener *listener);

int rio_cm_init(struct rio_loop *loop, struct error *err);

/* Closes the listeners too. Safe after a failed or omitted rio_cm_init(). */
void rio_cm_destroy(struct rio_loop *loop);

#endif
