// SPDX-License-Identifier: GPL-2.0
/* What connections have under way. A SEND has no time, and so no age. */
#include "user/rio/conn.h"

static void rio_conn_add_load(struct rio_conn *conn, struct rio_load *sum)
{
	struct rio_read *read = list_first_entry_or_null(&conn->reads_posted,
							 struct rio_read, link);
	struct rio_job *pushed = list_first_entry_or_null(&conn->pushing,
							  struct rio_job, link);
	struct rio_key *key = list_first_entry_or_null(&conn->invalidating_keys,
						       struct rio_key, link);
	u64 now = rio_now_ms();

	if (conn->state != RIO_ESTABLISHED)
		return;
	rio_load_add_flow(sum, &conn->flow, conn->local);
	if (read)
		rio_load_add_work(sum, RIO_WORK_READ, now - read->posted_ms);
	if (pushed)
		rio_load_add_work(sum, RIO_WORK_WRITE,
				  now - rio_job_msg(pushed)->lent_ms);
	if (key)
		rio_load_add_work(sum, RIO_WORK_KEY, now - key->acked_ms);
}

void rio_chan_add_load(const struct rio_chan *chan, u32 path,
		       struct rio_load *sum)
{
	if (path < RIO_PATHS_MAX && chan->conns[path])
		rio_conn_add_load(chan->conns[path], sum);
}

void rio_loop_add_load(const struct rio_loop *loop, struct rio_load *sum)
{
	struct rio_conn *conn;

	list_for_each_entry(conn, &loop->conns, link)
		rio_conn_add_load(conn, sum);
}
