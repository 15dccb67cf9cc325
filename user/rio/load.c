// SPDX-License-Identifier: GPL-2.0
/* What connections have under way. A SEND has no time, and so no age. */
#include "user/rio/conn.h"

const u64 *rio_work_since_ms(struct rio_conn *conn, enum rio_work work)
{
	struct rio_read *read;
	struct rio_job *job;
	struct rio_key *key;

	switch (work) {
	case RIO_WORK_READ:
		read = list_first_entry_or_null(&conn->reads_posted,
						struct rio_read, link);
		return read ? &read->posted_ms : NULL;
	case RIO_WORK_WRITE:
		job = list_first_entry_or_null(&conn->pushing, struct rio_job,
					       link);
		return job ? &rio_job_msg(job)->lent_ms : NULL;
	case RIO_WORK_KEY:
		key = list_first_entry_or_null(&conn->invalidating_keys,
					       struct rio_key, link);
		return key ? &key->acked_ms : NULL;
	default:
		return NULL;
	}
}

static void rio_conn_add_load(struct rio_conn *conn, struct rio_load *sum)
{
	u64 now = rio_now_ms();

	if (conn->state != RIO_ESTABLISHED)
		return;
	rio_load_add_flow(sum, &conn->flow, conn->local);
	for (enum rio_work work = 0; work < RIO_NR_WORKS; work++) {
		const u64 *since_ms = rio_work_since_ms(conn, work);

		if (since_ms)
			rio_load_add_work(sum, work, now - *since_ms);
	}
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
