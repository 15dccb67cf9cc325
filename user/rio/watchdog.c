// SPDX-License-Identifier: GPL-2.0
/*
 * The deadline on whatever an established connection has waited for longest.
 * Its timer runs only while there is such a thing, and one that is running is
 * left alone, so a message costs no timer of its own.
 */
#include "user/rio/conn.h"
#include "user/util/log.h"

/* A wait that is this long is logged, and then looked at this often. */
#define RIO_SLOW_MS 1000U

/* After a pause of our own, the news that has piled up is read first. */
#define RIO_CATCH_UP_MS 200U

struct rio_wait {
	const char *unmet; /* NULL if nothing waits */
	u64 since_ms;
};

static void rio_wait_consider(struct rio_wait *oldest, const char *unmet,
			      u64 since_ms)
{
	if (!oldest->unmet || since_ms < oldest->since_ms)
		*oldest = (struct rio_wait){ unmet, since_ms };
}

static bool rio_queue_holds_memory(struct list_head *queue)
{
	struct rio_job *job;

	list_for_each_entry(job, queue, link) {
		const struct rio_buf *buf = rio_job_msg(job)->buf;

		if (buf && buf->data)
			return true;
	}
	return false;
}

/*
 * With @hogging, only waits that hold memory of a pool that others wait for. A
 * peer that grants no credit holds our memory as one that never acks.
 */
static struct rio_wait rio_oldest_wait(struct rio_conn *conn, bool hogging)
{
	bool sinks = !hogging || !list_empty(&conn->loop->sinks.waiters);
	bool sources = !hogging || !list_empty(&conn->loop->sources.waiters);
	bool queued =
		hogging ? rio_queue_holds_memory(&conn->flow.large) ||
				  rio_queue_holds_memory(&conn->flow.small) :
			  rio_flow_has_queued(&conn->flow);
	const u64 *read = rio_work_since_ms(conn, RIO_WORK_READ);
	const u64 *pushed = rio_work_since_ms(conn, RIO_WORK_WRITE);
	const u64 *key = rio_work_since_ms(conn, RIO_WORK_KEY);
	struct rio_job *lent = rio_flow_oldest_lent(&conn->flow);
	struct rio_wait oldest = {};

	if (read && sinks)
		rio_wait_consider(&oldest, "an RDMA READ has not completed",
				  *read);
	if (!sources)
		return oldest;
	if (key)
		rio_wait_consider(&oldest, "an invalidation has not completed",
				  *key);
	if (pushed)
		rio_wait_consider(&oldest, "an RDMA WRITE has not completed",
				  *pushed);
	if (lent)
		rio_wait_consider(&oldest, "a message is not acknowledged",
				  rio_job_msg(lent)->lent_ms);
	else if (queued)
		rio_wait_consider(&oldest, "a message is not accepted",
				  conn->last_msg_sent_ms);
	return oldest;
}

static void rio_watchdog_set(struct rio_conn *conn, u32 ms)
{
	rio_timer_start(conn->loop, &conn->deadline, ms);
	conn->watchdog_due_ms = conn->deadline.due_ms;
}

void rio_watchdog_start(struct rio_conn *conn)
{
	if (!rio_timer_running(&conn->deadline) &&
	    rio_oldest_wait(conn, false).unmet)
		rio_watchdog_set(conn,
				 min_t(u32, RIO_SLOW_MS,
				       conn->loop->config.ack_timeout_ms));
}

/* A dead path is found much sooner, so these are the peer's faults. */
static void rio_watchdog_judge(struct rio_conn *conn, const char *unmet,
			       u64 age_ms)
{
	const struct rio_config *config = &conn->loop->config;
	struct rio_wait hog = rio_oldest_wait(conn, true);
	u64 hog_ms = rio_now_ms() - hog.since_ms;
	struct error cause;

	if (age_ms >= config->ack_timeout_ms) {
		error_set(&cause, -ETIMEDOUT,
			  "%s after %g s; check that the peer is running",
			  unmet, config->ack_timeout_ms / 1000.0);
		rio_chan_abort(conn->chan, -ETIMEDOUT, cause.text);
		return;
	}
	if (config->hog_timeout_ms && hog.unmet &&
	    hog_ms >= config->hog_timeout_ms) {
		error_set(&cause, -ETIMEDOUT,
			  "%s after %llu ms, and others wait for memory",
			  hog.unmet, hog_ms);
		rio_chan_abort(conn->chan, -ETIMEDOUT, cause.text);
		return;
	}
	if (age_ms >= RIO_SLOW_MS)
		log_warn_ratelimited("%s: slow: %s after %llu ms",
				     conn->peer.text, unmet, age_ms);
	rio_watchdog_set(conn, min_t(u64, RIO_SLOW_MS - age_ms % RIO_SLOW_MS,
				     config->ack_timeout_ms - age_ms));
}

void rio_watchdog_check(struct rio_conn *conn)
{
	struct rio_wait wait = rio_oldest_wait(conn, false);
	u64 now = rio_now_ms();

	if (!wait.unmet)
		return;
	if (now > conn->watchdog_due_ms + RIO_SLOW_MS)
		rio_watchdog_set(conn, RIO_CATCH_UP_MS);
	else
		rio_watchdog_judge(conn, wait.unmet, now - wait.since_ms);
}
