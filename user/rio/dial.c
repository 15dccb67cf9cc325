// SPDX-License-Identifier: GPL-2.0
/* A connector's side: shared memory if it can, and otherwise every route. */
#include <stdlib.h>

#include "user/rio/cm.h"
#include "user/rio/conn.h"
#include "user/rio/local.h"

static const struct rio_terms *rio_dial_offer(const struct rio_loop *loop)
{
	return loop->config.offer.version ? &loop->config.offer :
					    &loop->config.terms;
}

static bool rio_dial_numbers(const struct rio_target *target, bool local)
{
	return target->ordering || (target->nr_routes > 1 && !local);
}

static void rio_dial_path(struct rio_chan *chan, u32 path)
{
	const struct rio_target *target = chan->target;
	struct rio_terms own = *rio_dial_offer(chan->loop);
	bool local = chan->trying_local;
	struct rio_join join;
	struct rio_conn *conn;

	if (local) {
		own = rio_terms_local(own);
		own.window = 0;
	}
	if (rio_dial_numbers(target, local))
		rio_terms_add_paths(&own);
	conn = rio_conn_create(chan, path,
			       local ? &target->peer :
				       &target->routes[path].remote,
			       &own, NULL);
	join = rio_paths_connect(&chan->paths, path, conn ? &conn->flow : NULL,
				 rio_now_ms());
	if (!conn) {
		if (!chan->paths.founded)
			rio_chan_abort(chan, -ENOMEM, "out of memory");
		return;
	}
	conn->join = join;
	if (local)
		rio_local_connect(conn, &target->peer);
	else
		rio_cm_connect(conn, &target->routes[path]);
}

void rio_dial(struct rio_chan *chan)
{
	u32 path;

	if (!chan->target || chan->only)
		return;
	if (chan->trying_local && !chan->paths.founded &&
	    chan->paths.nr_tried && !chan->conns[0]) {
		chan->trying_local = false;
		rio_paths_restart(&chan->paths, chan->target->nr_routes);
	}
	while (!rio_chan_closing(chan) &&
	       (path = rio_paths_next_connect(&chan->paths, rio_now_ms())) !=
		       RIO_NO_PATH)
		rio_dial_path(chan, path);
}

/* A listener that is there and does not answer would not over RDMA either. */
bool rio_dial_falls_back(struct rio_chan *chan)
{
	return chan->trying_local && !chan->paths.founded &&
	       chan->target->nr_routes && chan->error != -ETIMEDOUT;
}

int rio_connect_to(struct rio_loop *loop, const struct rio_target *target,
		   const struct rio_chan_ops *ops, void *context,
		   struct rio_chan **out, struct error *err)
{
	bool local = target->local &&
		     rio_dial_offer(loop)->features & RIO_FEATURE_LEND &&
		     addr_is_ours(&target->peer);
	const char *name = addr_str(&target->peer);
	struct rio_target *copy;
	struct rio_chan *chan;

	if (loop->nr_conns >= loop->config.max_conns)
		return error_set(err, -EMFILE,
				 "%s: the limit of %u connections is reached",
				 name, loop->config.max_conns);
	if (!local && !target->nr_routes)
		return error_set(err, -EHOSTUNREACH, "%s: not on this host",
				 name);
	copy = malloc(sizeof(*copy));
	chan = copy ? rio_chan_create(loop, &target->peer,
				      rio_dial_numbers(target, false)) :
		      NULL;
	if (!chan) {
		free(copy);
		return error_sys(err, -ENOMEM, "%s: cannot connect", name);
	}
	*copy = *target;
	chan->target = copy;
	chan->ops = ops;
	chan->context = context;
	chan->trying_local = local;
	rio_paths_restart(&chan->paths, local ? 1 : target->nr_routes);
	rio_dial(chan);
	*out = chan;
	return 0;
}

int rio_connect(struct rio_loop *loop, const struct addr *peer,
		const struct rio_chan_ops *ops, void *context,
		struct rio_chan **chan, struct error *err)
{
	struct rio_target target = {
		.peer = *peer,
		.nr_routes = 1,
		.routes[0].remote = *peer,
	};

	return rio_connect_to(loop, &target, ops, context, chan, err);
}
