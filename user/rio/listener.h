/* SPDX-License-Identifier: GPL-2.0 */
/* Listeners, and the connects that come to them over either kind of link. */
#ifndef USER_RIO_LISTENER_H
#define USER_RIO_LISTENER_H

#include <rdma/rdma_cma.h>

#include "proto/rio/wire_local.h"
#include "user/rio/chan.h"

#define RIO_NOBODY_LISTENS \
	"nobody is listening; start the server there, or correct the address and port"
#define RIO_NO_ROOM "the limit on connections is reached"
/* A channel's id ends in the number of its loop, where its other paths must go. */
#define RIO_CHANNEL_LOOPS 256U

struct rio_listener {
	struct list_head link;
	struct rio_loop *loop;
	struct rdma_cm_id *id; /* NULL while it waits for a device */
	bool id_held;
	struct rio_timer retry;
	u32 retry_ms;
	struct list_head doors; /* its Unix sockets */
	struct addr addr;
	const struct rio_listener_ops *ops;
	void *context;
};

/* A connect that waits for an answer. */
struct rio_request {
	struct rdma_cm_id *id; /* NULL for a local link */
	struct rdma_conn_param param; /* without its private data */
	int sock; /* this and the next two are a local link's */
	bool from_kernel;
	u8 ticket[RIO_TICKET_SIZE];
	struct addr own_end;
	struct addr peer;
	struct rio_terms own;
	struct rio_terms terms; /* as agreed */
	struct rio_join join;
};

/* Judges its offer, and fills in the rest. It is rejected if this fails. */
bool rio_request_check(struct rio_loop *loop, struct rio_request *request,
		       const void *data, size_t len, bool allows_reads);
/* Each of these three takes @request's id or socket over. */
void rio_request_reject(const struct rio_request *request, u32 reason,
			const char *cause);
/* Finds it a loop with room. */
void rio_listener_take(struct rio_listener *listener,
		       const struct rio_request *request);
void rio_listener_admit(struct rio_listener *listener,
			const struct rio_request *request);

static inline void rio_request_decline(const struct rio_request *request,
				       const char *cause)
{
	rio_request_reject(request, RIO_REJECT_NO_RESOURCES, cause);
}

/* The channel that rio_listener_evict() would close, or NULL. */
struct rio_chan *rio_listener_idlest(struct rio_listener *listener);
/* The room is there at the end of this iteration. */
bool rio_listener_evict(struct rio_listener *listener);
/* Its RDMA device has gone. */
void rio_listener_lost(struct rio_listener *listener);
void rio_listeners_close(struct rio_loop *loop);

#endif
