// SPDX-License-Identifier: GPL-2.0
/* A listener's side: its life, and founding or joining a channel for a connect. */
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "user/rio/cm.h"
#include "user/rio/conn.h"
#include "user/rio/local.h"
#include "user/rio/member.h"
#include "user/util/clock.h"
#include "user/util/log.h"

#define RIO_RELISTEN_MS 250
/* For one that has never had a device, and may never get one. */
#define RIO_FIRST_DEVICE_MS 2000

static void rio_request_send_reject(const struct rio_request *request,
				    u32 reason)
{
	struct rio_wire_reject reject;

	rio_reject_encode(&reject, reason);
	if (request->id)
		rdma_reject(request->id, &reject, sizeof(reject));
	else
		rio_local_reject(request->sock, &reject, sizeof(reject));
}

void rio_request_reject(const struct rio_request *request, u32 reason,
			const char *cause)
{
	log_warn_ratelimited("%s: connection rejected: %s",
			     request->id ? addr_str(&request->peer) :
					   RIO_LOCAL_PEER,
			     cause);
	rio_request_send_reject(request, reason);
	if (request->id)
		rio_id_destroy(request->id, &(bool){ false });
	else
		close(request->sock);
}

/* A process's memory is out of our reach, so only the kernel may lend locally. */
bool rio_request_check(struct rio_loop *loop, struct rio_request *request,
		       const void *data, size_t len, bool allows_reads)
{
	enum rio_refusal refusal;

	request->own = rio_terms_of_listener(loop->config.terms);
	if (!request->id)
		request->own = rio_terms_local(request->own);
	if (!request->id && !request->from_kernel)
		request->own.window = 0;
	refusal = rio_path_offer_parse(data, len, allows_reads, &request->own,
				       &request->terms, &request->join);
	if (!refusal && !request->id &&
	    (!rio_terms_extended(&request->terms) || request->terms.window ||
	     request->join.channel))
		refusal = RIO_BAD_TERMS;
	if (!refusal)
		return true;
	loop->past_stats.count[RIO_STAT_FRAMES_REFUSED]++;
	rio_request_reject(request, RIO_REJECT_INVALID,
			   rio_refusal_text(refusal));
	return false;
}

static bool rio_listener_may_evict(struct rio_listener *listener,
				   struct rio_chan *chan)
{
	if (chan->ops != &listener->ops->chan)
		return false;
	if (chan->barred)
		return !rio_chan_closing(chan);
	return chan->state == RIO_ESTABLISHED && rio_chan_idle(chan) &&
	       listener->ops->may_evict && listener->ops->may_evict(chan);
}

struct rio_chan *rio_listener_idlest(struct rio_listener *listener)
{
	struct rio_chan *chan, *oldest = NULL;

	list_for_each_entry(chan, &listener->loop->chans, link)
		if (rio_listener_may_evict(listener, chan) &&
		    (!oldest ||
		     rio_chan_standing(chan) < rio_chan_standing(oldest)))
			oldest = chan;
	return oldest;
}

bool rio_listener_evict(struct rio_listener *listener)
{
	struct rio_chan *oldest = rio_listener_idlest(listener);
	struct error cause;

	if (!oldest)
		return false;
	error_set(&cause, -EUSERS,
		  "idle for %llu s, and a new connection needs its room",
		  (rio_now_ms() - oldest->last_msg_heard_ms) / 1000);
	rio_chan_abort(
		oldest, -EUSERS,
		oldest->barred ?
			"not trusted yet, and a new connection needs its room" :
			cause.text);
	return true;
}

static u64 rio_listener_draw_id(const struct rio_loop *loop)
{
	u64 id;

	/* The vouch keeps strangers out, so without entropy the clock will do. */
	if (getrandom(&id, sizeof(id), GRND_NONBLOCK) < 0)
		id = clock_now_ns();
	id = (id | 1) * RIO_CHANNEL_LOOPS & RIO_CHANNEL_ID_MAX;
	return id + (loop->member ? loop->member->number : 0);
}

static struct rio_chan *rio_listener_find(struct rio_listener *listener,
					  const struct rio_join *join)
{
	struct rio_chan *chan;

	list_for_each_entry(chan, &listener->loop->chans, link)
		if (chan->paths.id == join->channel && chan->numbered &&
		    chan->ops == &listener->ops->chan && !chan->local &&
		    !rio_chan_closing(chan) && !chan->conns[join->path])
			break;
	return chan;
}

/* Returns whether it has all that it needs. */
static bool rio_listener_set_up(struct rio_listener *listener,
				struct rio_conn *conn,
				const struct rio_request *request)
{
	struct rio_chan *chan = conn->chan;
	bool first = !chan->paths.founded;
	struct rio_wire_ends ends;

	conn->join = request->join;
	if (first)
		conn->join.channel = rio_listener_draw_id(chan->loop);
	rio_ends_encode(&ends, &request->peer, &request->own_end);
	rio_paths_accept(&chan->paths, &conn->join, &conn->flow, &ends,
			 rio_now_ms());
	if (!(request->id ? rio_cm_adopt(conn, request) :
			    rio_local_adopt(conn, request))) {
		log_warn_ratelimited("%s", conn->why.text);
		return false;
	}
	if (!first)
		return true;
	if (!request->id)
		chan->peer = conn->peer;
	rio_chan_found(conn);
	chan->context = listener->ops->accept(listener->context, chan);
	if (chan->context)
		chan->ops = &listener->ops->chan;
	return chan->context;
}

static void rio_listener_answer(struct rio_listener *listener,
				struct rio_conn *conn,
				const struct rio_request *request)
{
	struct rio_wire_path_accept accept;
	u8 len;

	if (!rio_listener_set_up(listener, conn, request)) {
		/* The memlock limit can come first. The next try will fit. */
		if (conn->error == -ENOMEM && conn->loop->member)
			rio_usher_evict(conn->loop->member);
		else if (conn->error == -ENOMEM)
			rio_listener_evict(listener);
		rio_request_send_reject(request, RIO_REJECT_NO_RESOURCES);
		if (!request->id && !conn->local)
			close(request->sock);
		rio_conn_fail(conn, -EBUSY, "rejected");
		return;
	}
	len = rio_path_accept_encode(&accept, &request->own, &request->terms,
				     &conn->join);
	if (request->id)
		rio_cm_accept(conn, request, &accept, len);
	else
		rio_local_accept(conn, &accept, len);
}

void rio_listener_admit(struct rio_listener *listener,
			const struct rio_request *request)
{
	bool joins = request->join.channel;
	struct rio_conn *conn = NULL;
	struct rio_chan *chan;

	chan = joins ? rio_listener_find(listener, &request->join) :
		       rio_chan_create(listener->loop, &request->peer,
				       rio_terms_have_paths(&request->terms));
	if (chan)
		conn = rio_conn_create(chan, request->join.path, &request->peer,
				       &request->own, &request->terms);
	if (conn) {
		rio_listener_answer(listener, conn, request);
		return;
	}
	if (chan && !joins)
		rio_chan_abort(chan, -ENOMEM, "out of memory");
	rio_request_decline(request,
			    joins && !chan ?
				    "no channel has a place for that path" :
				    "out of memory");
}

/* Nobody is evicted for a further path. */
void rio_listener_take(struct rio_listener *listener,
		       const struct rio_request *request)
{
	struct rio_loop *loop = listener->loop;

	if (loop->member)
		rio_usher_admit(loop->member, request);
	else if (loop->nr_conns < loop->config.max_conns ||
		 (!request->join.channel && rio_listener_evict(listener)))
		rio_listener_admit(listener, request);
	else
		rio_request_decline(request, RIO_NO_ROOM);
}

static void rio_listener_retry(struct rio_timer *timer)
{
	struct rio_listener *listener = container_of(timer, struct rio_listener,
						     retry);

	if (!rio_cm_bind(listener)) {
		log_info("%s: listening again", addr_str(&listener->addr));
		return;
	}
	rio_cm_unbind(listener);
	rio_timer_start(listener->loop, timer, listener->retry_ms);
}

void rio_listener_lost(struct rio_listener *listener)
{
	log_warn(
		"%s: its RDMA device was removed or replaced; waiting for one with that address",
		addr_str(&listener->addr));
	rio_cm_unbind(listener);
	listener->retry_ms = RIO_RELISTEN_MS;
	rio_timer_start(listener->loop, &listener->retry, listener->retry_ms);
}

static int rio_listen_error(const struct addr *addr, int code,
			    struct error *err)
{
	const char *name = addr_str(addr);

	switch (code) {
	case -EADDRINUSE:
		return error_set(
			err, code,
			"%s: the address is in use; stop the server that has it, or choose another port",
			name);
	case -EADDRNOTAVAIL:
	case -ENODEV:
		return error_set(
			err, code,
			"%s: no RDMA device of this host has that address; %s",
			name, RIO_NO_DEVICE_REMEDY);
	default:
		return error_sys(err, code, "%s: cannot listen", name);
	}
}

static int rio_listener_open(struct rio_listener *listener)
{
	struct rio_loop *loop = listener->loop;
	int ret = loop->config.local ? rio_doors_open(listener) : 0;

	if (ret)
		return ret;
	ret = rio_cm_bind(listener);
	if ((ret != -ENODEV && ret != -EADDRNOTAVAIL) ||
	    list_empty(&listener->doors))
		return ret;
	log_warn(
		"%s: no RDMA device of this host has that address, so only this host is served there; %s",
		addr_str(&listener->addr), RIO_NO_DEVICE_REMEDY);
	rio_cm_unbind(listener);
	listener->retry_ms = RIO_FIRST_DEVICE_MS;
	rio_timer_start(loop, &listener->retry, listener->retry_ms);
	return 0;
}

int rio_listen(struct rio_loop *loop, const struct addr *addr,
	       const struct rio_listener_ops *ops, void *context,
	       struct rio_listener **out, struct error *err)
{
	struct rio_listener *listener = calloc(1, sizeof(*listener));
	int ret;

	if (!listener)
		return rio_listen_error(addr, -ENOMEM, err);
	listener->loop = loop;
	listener->addr = *addr;
	listener->ops = ops;
	listener->context = context;
	listener->retry.fire = rio_listener_retry;
	INIT_LIST_HEAD(&listener->doors);
	list_add(&listener->link, &loop->listeners);
	ret = rio_listener_open(listener);
	if (ret) {
		rio_listener_close(listener);
		return rio_listen_error(addr, ret, err);
	}
	*out = listener;
	return 0;
}

void rio_listener_close(struct rio_listener *listener)
{
	rio_timer_stop(&listener->retry);
	rio_cm_unbind(listener);
	rio_doors_close(listener);
	list_del_init(&listener->link);
	free(listener);
}

void rio_listeners_close(struct rio_loop *loop)
{
	struct rio_listener *listener, *next;

	list_for_each_entry_safe(listener, next, &loop->listeners, link)
		rio_listener_close(listener);
}
