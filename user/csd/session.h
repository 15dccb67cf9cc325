/* SPDX-License-Identifier: GPL-2.0 */
/* The RPC side of the server: a session for each connection. */
#ifndef USER_CSD_SESSION_H
#define USER_CSD_SESSION_H

#include <uapi/kio.h>

#include "user/csd/gate.h"
#include "user/csd/installer.h"
#include "user/csd/neighbours.h"
#include "user/csd/shares.h"
#include "user/csd/store.h"
#include "user/rio/rio.h"

/* A connection's input is held while it has this much under way. */
#define SESSION_REQUESTS_MAX 64U
#define SESSION_BYTES_MAX (16U << 20)

/*
 * It is also held while its reads have as much memory as all reads together
 * leave of SERVICE_SHARED_BYTES, or SESSION_OWN_BYTES if that is more. So each
 * client that stalls keeps less than the last, and the rest of the pool lets
 * the others go on.
 */
#define SERVICE_POOL_MIB 64U
#define SERVICE_SHARED_BYTES (40U << 20)
#define SESSION_OWN_BYTES RPC_IO_MAX

/* Connections whose long transfers are served at a time, unless told otherwise. */
#define SERVICE_FLOW_SLOTS 64U

/* If the pool runs out all the same, one that has stalled this long is closed. */
#define SERVICE_HOG_TIMEOUT_MS 5000U

/* A client whose input is held cannot ping, so it hears from us this often. */
#define SESSION_HEARTBEAT_MS 250U

struct csd_answers {
	struct kio_meter meters[KIO_METER_OPS];
	u64 refusals[RPC_NR_STATUSES];
};

/* What one thread's sessions share. The listener's context. */
struct csd_service {
	u32 number; /* of its thread */
	struct rio_loop *loop;
	struct store *store;
	struct store_queue *queue;
	struct installer *installer;
	struct list_head installing; /* the calls that wait for it */
	struct neighbours neighbours;
	struct shares shares;
	bool stopping; /* the store takes no more operations */
	struct list_head connected; /* the sessions that still are */
	struct csd_gates gates;
	struct rio_timer probe_timer;
	u32 probe_interval_ms;
	u32 nr_sessions;
	u32 nr_calls;
	u64 buffer_bytes; /* that reads hold or wait for */
	struct list_head spare_calls;
	u32 nr_spare_calls;
	bool is_metered; /* only then is the clock read, and @answers kept */
	struct csd_answers answers;
};

void csd_service_init(struct csd_service *service, u32 client_timeout_ms);

/* After the loop has been destroyed. */
void csd_service_destroy(struct csd_service *service);

/* When the member's bell rings. */
void csd_service_answer_installed(struct csd_service *service);

void *csd_session_accept(void *service, struct rio_chan *chan);
enum rio_verdict csd_session_arrived(struct rio_chan *chan,
				     struct rio_arrival *arrival);
bool csd_session_is_idle(struct rio_chan *chan);
void csd_session_closed(struct rio_chan *chan, int error, const char *why);

#endif
