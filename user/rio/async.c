// SPDX-License-Identifier: GPL-2.0
/*
 * A device's asynchronous events. After some of them no completion will ever
 * come, not even a flush. Their descriptor is the process's, so an event may
 * name an object of another loop. A team passes it round; otherwise the
 * deadlines find that connection.
 */
#include <stdlib.h>

#include "user/rio/conn.h"
#include "user/rio/team.h"
#include "user/util/clock.h"
#include "user/util/log.h"

/* The event has been acked, so its pointers are only ever compared. */
struct rio_async_news {
	struct rio_survey survey;
	const struct ibv_context *verbs;
	struct ibv_async_event event;
	u64 seen_ns; /* a later connection may have the same pointers */
};

static bool rio_async_ends(const struct ibv_async_event *event,
			   const struct rio_conn *conn)
{
	switch (event->event_type) {
	case IBV_EVENT_DEVICE_FATAL:
		return true;
	case IBV_EVENT_CQ_ERR:
		return event->element.cq == conn->cq;
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
		return event->element.qp == conn->id->qp;
	default:
		return false;
	}
}

static void rio_async_apply(const struct ibv_async_event *event,
			    struct rio_conn *conn)
{
	if (rio_async_ends(event, conn)) {
		rio_cq_drain(conn);
		rio_conn_fail(conn, -EIO, "the RDMA device reports: %s",
			      ibv_event_type_str(event->event_type));
	} else if (event->event_type == IBV_EVENT_COMM_EST &&
		   event->element.qp == conn->id->qp) {
		/* A frame has come, and the handshake's last packet has not. */
		rdma_notify(conn->id, IBV_EVENT_COMM_EST);
	}
}

static void rio_async_tell(struct rio_survey *survey, struct rio_loop *loop,
			   void *context)
{
	struct rio_async_news *news =
		container_of(survey, struct rio_async_news, survey);
	struct rio_conn *conn;

	list_for_each_entry(conn, &loop->conns, link)
		if (conn->id && conn->device &&
		    conn->device->verbs == news->verbs &&
		    conn->qp_created_ns <= news->seen_ns)
			rio_async_apply(&news->event, conn);
}

static void rio_async_told(struct rio_survey *survey)
{
	free(container_of(survey, struct rio_async_news, survey));
}

static void rio_async_spread(struct rio_loop *loop, struct rio_async_news *news)
{
	struct rio_async_news *copy = loop->member ? malloc(sizeof(*copy)) :
						     NULL;

	if (!copy) {
		rio_async_tell(&news->survey, loop, NULL);
		return;
	}
	*copy = *news;
	copy->survey.visit = rio_async_tell;
	copy->survey.done = rio_async_told;
	rio_survey_start(loop, &copy->survey);
}

void rio_async_event(struct rio_watch *watch)
{
	struct rio_device *device = container_of(watch, struct rio_device,
						 async_watch);
	struct rio_async_news news = { .verbs = device->verbs };

	if (!ibv_get_async_event(device->verbs, &news.event)) {
		/* Until the ack, its object cannot be destroyed. */
		news.seen_ns = clock_now_ns();
		ibv_ack_async_event(&news.event);
		if (news.event.event_type == IBV_EVENT_PORT_ERR)
			log_warn_ratelimited(
				"%s: port %d went down",
				ibv_get_device_name(device->verbs->device),
				news.event.element.port_num);
		rio_async_spread(device->loop, &news);
	} else if (errno != EAGAIN && errno != EINTR) {
		/* Every loop finds this out for itself. */
		news.event.event_type = IBV_EVENT_DEVICE_FATAL;
		news.seen_ns = clock_now_ns();
		rio_async_tell(&news.survey, device->loop, NULL);
	}
}
