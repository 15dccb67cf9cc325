// SPDX-License-Identifier: GPL-2.0
/* Channels and listeners. */
#include <stdio.h>
#include <stdlib.h>

#include "user/librio/parts.h"

struct librio_listener {
	struct librio *rio;
	struct list_head link;
	void *context;
	u32 nr;
	struct rio_listener *at[ADDR_LIST_MAX];
};

static struct librio_chan *chan_create(struct librio *rio, u32 opening,
				       void *context)
{
	struct librio_chan *chan = calloc(1, sizeof(*chan));

	if (!chan)
		return NULL;
	chan->rio = rio;
	chan->context = context;
	chan->opened.event.kind = opening;
	chan->opened.event.chan = chan;
	chan->closed.event.kind = LIBRIO_CLOSED;
	chan->closed.event.chan = chan;
	INIT_LIST_HEAD(&chan->opened.link);
	INIT_LIST_HEAD(&chan->closed.link);
	INIT_LIST_HEAD(&chan->backlog);
	INIT_LIST_HEAD(&chan->sending);
	INIT_LIST_HEAD(&chan->receives);
	INIT_LIST_HEAD(&chan->unexpected);
	list_add_tail(&chan->link, &rio->chans);
	return chan;
}

static void chan_attach(struct librio_chan *chan, struct rio_chan *inner)
{
	chan->chan = inner;
	snprintf(chan->info.peer, sizeof(chan->info.peer), "%s",
		 rio_chan_peer(inner));
}

static void chan_free(struct librio_chan *chan)
{
	librio_unexpected_free(chan);
	list_del_init(&chan->link);
	free(chan);
}

static void chan_established(struct rio_chan *inner)
{
	struct librio_chan *chan = rio_chan_context(inner);

	chan->owned = true;
	chan->info.flags = rio_chan_is_local(inner) ? LIBRIO_CHAN_LOCAL : 0;
	librio_post(chan->rio, &chan->opened);
}

static void chan_closed(struct rio_chan *inner, int error, const char *why)
{
	struct librio_chan *chan = rio_chan_context(inner);

	chan->chan = NULL;
	chan->closed.event.status = error_set(&chan->why, error, "%s", why);
	librio_sends_fail(chan, error);
	librio_receives_fail(chan, error);
	if (chan->owned)
		librio_post(chan->rio, &chan->closed);
	else
		chan_free(chan);
}

static void *chan_accept(void *context, struct rio_chan *inner)
{
	struct librio_listener *listener = context;
	struct librio_chan *chan;

	chan = chan_create(listener->rio, LIBRIO_ACCEPTED, listener->context);
	if (chan)
		chan_attach(chan, inner);
	return chan;
}

static const struct rio_listener_ops ops = {
	.accept = chan_accept,
	.chan.established = chan_established,
	.chan.arrived = librio_arrived,
	.chan.closed = chan_closed,
};

static int parse(struct addr_list *list, const char *text)
{
	int ret = addr_list_parse(list, text, 0, &librio_failure);

	if (!ret && !addr_port(list->addr))
		return error_set(&librio_failure, -EINVAL,
				 "\"%.80s\" has no port; give HOST:PORT", text);
	return ret;
}

int librio_connect(struct librio *rio, const char *addresses, void *context,
		   struct librio_chan **out)
{
	struct rio_target target;
	struct librio_chan *chan;
	struct rio_chan *inner;
	struct addr_list list;
	int ret = parse(&list, addresses);

	if (ret)
		return ret;
	chan = chan_create(rio, LIBRIO_CONNECTED, context);
	if (!chan)
		return error_sys(&librio_failure, -ENOMEM, "cannot connect");
	rio_target_init(&target, &list);
	target.local = !(rio->options.flags & LIBRIO_NO_LOCAL);
	target.ordering = true;
	librio_logger = &rio->options;
	ret = rio_connect_to(rio->loop, &target, &ops.chan, chan, &inner,
			     &librio_failure);
	librio_logger = NULL;
	if (ret) {
		chan_free(chan);
		return ret;
	}
	chan_attach(chan, inner);
	chan->owned = true;
	librio_wake(rio);
	*out = chan;
	return 0;
}

void librio_disconnect(struct librio_chan *chan)
{
	struct librio_note *note;

	if (!chan)
		return;
	chan->owned = false;
	chan->disconnected = true;
	list_del_init(&chan->opened.link);
	list_del_init(&chan->closed.link);
	list_for_each_entry(note, &chan->rio->events, link)
		if (note->event.chan == chan)
			note->event.chan = NULL;
	librio_wake(chan->rio);
	if (chan->chan)
		rio_chan_abort(chan->chan, -ECONNABORTED, "disconnected");
	else
		chan_free(chan);
}

void librio_chan_set_context(struct librio_chan *chan, void *context)
{
	chan->context = context;
}

int librio_chan_query(const struct librio_chan *chan,
		      struct librio_chan_info *info, size_t size)
{
	struct librio_chan_info now = chan->info;

	now.nr_paths = chan->chan ? rio_chan_nr_paths(chan->chan) : 0;
	return librio_copy_out(info, size, &now, sizeof(now));
}

int librio_listen(struct librio *rio, const char *addresses, void *context,
		  struct librio_listener **out)
{
	struct librio_listener *listener;
	struct addr_list list;
	int ret = parse(&list, addresses);

	if (ret)
		return ret;
	listener = calloc(1, sizeof(*listener));
	if (!listener)
		return error_sys(&librio_failure, -ENOMEM, "cannot listen");
	listener->rio = rio;
	listener->context = context;
	list_add_tail(&listener->link, &rio->listeners);
	librio_logger = &rio->options;
	for (u32 i = 0; !ret && i < list.nr; i++) {
		ret = rio_listen(rio->loop, &list.addr[i], &ops, listener,
				 &listener->at[i], &librio_failure);
		listener->nr += !ret;
	}
	librio_logger = NULL;
	librio_wake(rio);
	if (ret)
		librio_unlisten(listener);
	else
		*out = listener;
	return ret;
}

void librio_unlisten(struct librio_listener *listener)
{
	if (!listener)
		return;
	while (listener->nr)
		rio_listener_close(listener->at[--listener->nr]);
	list_del_init(&listener->link);
	free(listener);
}

/* The transport's own have gone with the loop. */
void librio_chans_free(struct librio *rio)
{
	struct librio_listener *listener, *next_listener;
	struct librio_chan *chan, *next_chan;

	list_for_each_entry_safe(chan, next_chan, &rio->chans, link)
		chan_free(chan);
	list_for_each_entry_safe(listener, next_listener, &rio->listeners, link)
		free(listener);
}
