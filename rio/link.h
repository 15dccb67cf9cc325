/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a connection asks of either kind of link. rdma_core/rcore.h has the
 * contracts. A local link does everything at once, and so has no completions.
 */
#ifndef RIO_LINK_H
#define RIO_LINK_H

#include "rio/conn.h"
#include "rio/local/local.h"

static inline int rio_link_recv_post(struct rio_conn *conn, u32 index)
{
	if (!conn->local)
		return rcore_recv_post(conn->link, index);
	rio_local_recv_post(conn->local, index);
	return 0;
}

static inline void *rio_link_send_buffer(struct rio_conn *conn)
{
	return conn->local ? rio_local_send_buffer(conn->local) :
			     rcore_send_buffer(conn->link);
}

static inline void rio_link_send_stage(struct rio_conn *conn, u32 len,
				       const u32 *invalidate, bool watched)
{
	if (conn->local)
		rio_local_send_stage(conn->local, len);
	else
		rcore_send_stage(conn->link, len, invalidate, watched);
}

static inline int rio_link_post(struct rio_conn *conn)
{
	if (conn->local) {
		rio_local_post(conn->local);
		return 0;
	}
	conn->flow.stats.count[RIO_STAT_WORK_REQUESTS] =
		rcore_nr_requests(conn->link);
	return rcore_post(conn->link);
}

static inline u32 rio_link_windows_available(const struct rio_conn *conn)
{
	return conn->local ? rio_local_windows_available(conn->local) :
			     rcore_windows_available(conn->link);
}

static inline void *rio_link_window_map(struct rio_conn *conn,
					const struct bio_vec *vec,
					struct bvec_iter *iter, u32 page_size,
					u32 least, bool writable)
{
	if (conn->local)
		return rio_local_window_map(conn->local, vec, iter, writable);
	return rcore_window_map(conn->link, vec, iter, page_size, least,
				writable);
}

static inline struct rcore_range rio_link_window_open(struct rio_conn *conn,
						      void *window)
{
	return conn->local ? rio_local_window_open(conn->local, window) :
			     rcore_window_open(conn->link, window);
}

static inline void rio_link_window_put(struct rio_conn *conn, void *window)
{
	if (conn->local)
		rio_local_window_put(conn->local, window);
	else
		rcore_window_put(conn->link, window);
}

static inline u32 rio_link_max_pages(struct rio_conn *conn)
{
	return conn->local ? U32_MAX :
			     rcore_window_limits(conn->link)->max_pages;
}

static inline void rio_link_ends(struct rio_conn *conn,
				 struct sockaddr_storage *own,
				 struct sockaddr_storage *peer)
{
	if (conn->local)
		rio_local_ends(conn->local, own, peer);
	else
		rcore_link_ends(conn->link, own, peer);
}

static inline void rio_link_destroy(struct rio_conn *conn)
{
	if (conn->local)
		rio_local_destroy(conn->local);
	else if (conn->link)
		rcore_link_destroy(conn->link);
}

#endif
