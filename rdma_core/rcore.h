/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A link: one reliable queue pair, with its buffers and memory keys.
 *
 * Work requests are staged, then posted as one chain by rcore_post(). Each
 * comes from a pool that is filled at connect, and the send queue is as deep as
 * the pools together, so whoever got one also has its slot.
 *
 * The data path takes no lock and never sleeps. The link's owner serialises
 * those calls, makes none before its first callback, and none once it has
 * decided to call rcore_link_destroy().
 *
 * On iWARP the connector must send first. Until it has, an accepted link keeps
 * what is staged, so its owner calls rcore_post() after each receive.
 */
#ifndef RDMA_CORE_RCORE_H
#define RDMA_CORE_RCORE_H

#include <linux/bvec.h>
#include <linux/socket.h>

#include "rdma_core/fault.h"

struct rio_load;

struct net;
struct rcore_link;
struct rcore_listener;
struct rcore_op;
struct rcore_request;
struct rcore_window;

/* The most private data that a connect can carry on every fabric. */
#define RCORE_PRIVATE_MAX 56

struct rcore_link_ops {
	/*
	 * Connection manager context: may sleep. @data came from the peer's
	 * application, with its accept or reject.
	 */
	void (*established)(void *owner, const void *data, size_t len);
	void (*rejected)(void *owner, const void *data, size_t len);
	/* Any context, any number of times. @why is a constant string. */
	void (*failed)(void *owner, int err, const char *why);
	/*
	 * Completion context, one at a time: must not sleep. @invalidated is the
	 * key that the peer's SEND has invalidated, or NULL.
	 */
	void (*received)(void *owner, u32 index, const void *data, u32 len,
			 const u32 *invalidated);
	/*
	 * The same, though it may run beside ->received. The owner calls
	 * rcore_retire() until it returns false.
	 */
	void (*completed)(void *owner, struct rcore_op *op);
};

struct rcore_link_attr {
	const struct rcore_link_ops *ops;
	void *owner;
	u32 buffer_size;
	u32 nr_recvs;
	u32 nr_windows;
	u32 windows_per_send; /* the most that one SEND announces */
	u32 max_window_len;
	u8 retry_count;
	u8 rnr_retry_count;
};

/* Memory that is reached with one key. */
struct rcore_range {
	u64 addr;
	u32 rkey;
	u32 len;
};

#define RCORE_RANGES_MAX 4

/*
 * RDMA READs into pages, or WRITEs from them. The peer's ranges hold at least as
 * much. @iter and those are used up as segments are staged.
 */
struct rcore_transfer {
	const struct bio_vec *vec;
	struct bvec_iter iter;
	bool write;
	void *cookie;
	u32 at;
	struct rcore_range ranges[RCORE_RANGES_MAX];
};

/* What one window can cover. */
struct rcore_window_limits {
	u32 max_pages;
	u64 page_sizes;
};

struct rcore_event {
	enum {
		RCORE_PULLED, /* the cookie is the transfer's */
		RCORE_PUSHED,
		RCORE_WINDOW_CLOSED, /* it is rcore_window_close()'s */
		RCORE_MARKED,
		RCORE_SENT, /* a SEND that was watched */
	} type;
	void *cookie;
};

/* main.c */
int rcore_init(void);
void rcore_exit(void);

/* cm.c: these may sleep. Failures after the allocation go to ->failed. */
struct rcore_link *rcore_link_alloc(const struct rcore_link_attr *attr);
/* Without @from, routing chooses the device. */
void rcore_link_connect(struct rcore_link *link, struct net *net,
			const struct sockaddr *from,
			const struct sockaddr *peer, u32 timeout_ms,
			const void *data, u8 len);
/*
 * Not during the connect or accept call. Returns with the device and the peer
 * cut off, and no callback running.
 */
void rcore_link_destroy(struct rcore_link *link);
/* Once it is established: what tells its device from others, and where that is. */
const void *rcore_link_device(const struct rcore_link *link, int *node);
/* Likewise: both addresses, with their ports. */
void rcore_link_ends(const struct rcore_link *link,
		     struct sockaddr_storage *local,
		     struct sockaddr_storage *remote);

/*
 * listener.c. @handler may sleep. It answers with rcore_link_accept() or
 * rcore_request_reject().
 */
typedef void (*rcore_request_fn)(void *owner, struct rcore_request *request,
				 const struct sockaddr *peer, const void *data,
				 size_t len);
struct rcore_listener *rcore_listen(struct net *net,
				    const struct sockaddr *addr,
				    rcore_request_fn handler, void *owner);
void rcore_listener_destroy(struct rcore_listener *listener);
const struct sockaddr *
rcore_request_own_end(const struct rcore_request *request);
bool rcore_request_allows_reads(const struct rcore_request *request);
bool rcore_request_exceeds_mtu(const struct rcore_request *request);
void rcore_request_reject(struct rcore_request *request, const void *data,
			  u8 len);
/* Without resources, it rejects with @reject and reports to ->failed. */
void rcore_link_accept(struct rcore_link *link, struct rcore_request *request,
		       const void *data, u8 len, const void *reject,
		       u8 reject_len);

/* buffers.c */
int rcore_recv_post(struct rcore_link *link, u32 index);
/* The buffer that the next rcore_send_stage() sends; NULL if none is free. */
void *rcore_send_buffer(struct rcore_link *link);
/* @invalidate is a key of the peer for the SEND to invalidate, or NULL. */
void rcore_send_stage(struct rcore_link *link, u32 len, const u32 *invalidate,
		      bool watched);

/* transfer.c: 0 when all is staged, -EAGAIN to continue after a completion. */
int rcore_transfer_stage(struct rcore_link *link,
			 struct rcore_transfer *transfer);

/* window.c: a window lets the peer read or write one buffer, and nothing else. */
const struct rcore_window_limits *rcore_window_limits(struct rcore_link *link);
u32 rcore_windows_available(const struct rcore_link *link);
/*
 * Needs one available. It covers as much from the start of @iter as one key
 * can, and advances @iter; -E2BIG if that is less than @least.
 */
struct rcore_window *rcore_window_map(struct rcore_link *link,
				      const struct bio_vec *vec,
				      struct bvec_iter *iter, u32 page_size,
				      u32 least, bool writable);
/* Gives back a window that was mapped, and never opened. */
void rcore_window_put(struct rcore_link *link, struct rcore_window *window);
/* The SEND that announces it must be staged next, after any other windows. */
struct rcore_range rcore_window_open(struct rcore_link *link,
				     struct rcore_window *window);
/*
 * The pages are out of reach at the RCORE_WINDOW_CLOSED event. Of windows that
 * close together, the @last one's completion brings the events of all.
 */
void rcore_window_close(struct rcore_link *link, struct rcore_window *window,
			void *cookie, bool last);
/* The peer has invalidated its key, so the pages are out of reach on return. */
void rcore_window_closed_by_peer(struct rcore_link *link,
				 struct rcore_window *window);

/* sq.c */
/* RCORE_MARKED tells that all staged so far has arrived. One at a time. */
void rcore_mark_stage(struct rcore_link *link);
/* An error is fatal to the link. */
int rcore_post(struct rcore_link *link);
/* The work requests that were staged since the link was made. */
u64 rcore_nr_requests(const struct rcore_link *link);
/* Of those whose completion is awaited. */
void rcore_add_oldest_work(const struct rcore_link *link, struct rio_load *sum);
/* Recycle work requests up to @op, stopping at each that has an event. */
bool rcore_retire(struct rcore_link *link, struct rcore_op *op,
		  struct rcore_event *event);

#endif
