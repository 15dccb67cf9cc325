// SPDX-License-Identifier: GPL-2.0
/* The client's thread. Callers queue their calls for it, and sleep. */
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <unistd.h>

#include "user/client/internal.h"
#include "user/client/ways.h"
#include "user/util/log.h"

struct counters_call {
	struct call call;
	struct rio_stats transport;
	struct rio_terms terms;
	u32 nr_paths;
	u64 count[CLIENT_NR_COUNTS];
};

/* kio.ko has the same names, and a mount adds the two up. */
static const char *const count_names[CLIENT_NR_COUNTS] = {
	[CLIENT_RECONNECTS] = "reconnects",
	[CLIENT_RPC_TIMEOUTS] = "rpc_timeouts",
	[CLIENT_CHECKSUM_ERRORS] = "checksum_errors",
	[CLIENT_REQUESTS_EXPIRED] = "requests_expired",
	[CLIENT_PINGS_SENT] = "pings_sent",
	[CLIENT_PEERS_DECLARED_DEAD] = "peers_declared_dead",
	[CLIENT_CONNECTS_FAILED] = "connects_failed",
	[CLIENT_FAILOVERS] = "failovers",
	[CLIENT_REPAIRS_ASKED] = "repairs_asked",
};

static void client_abort_if_ended(struct call *call, bool shut_down)
{
	if (shut_down)
		call_abort(call, -ESHUTDOWN);
	else if (call->cancel && atomic_load(&call->cancel->requested))
		call_abort(call, -EINTR);
}

static void client_woken(struct rio_watch *watch)
{
	struct client *client = container_of(watch, struct client, wakeup);
	bool cancel_requested, shut_down;
	struct list_head submitted;
	struct call *call, *next;
	eventfd_t unused;

	eventfd_read(watch->fd, &unused);
	INIT_LIST_HEAD(&submitted);

	pthread_mutex_lock(&client->lock);
	list_for_each_entry_safe(call, next, &client->submitted, link)
		list_move_tail(&call->link, &submitted);
	cancel_requested = client->cancel_requested;
	client->cancel_requested = false;
	shut_down = client->shut_down;
	if (client->exiting)
		rio_loop_stop(client->loop);
	pthread_mutex_unlock(&client->lock);

	list_for_each_entry_safe(call, next, &submitted, link) {
		/* It may have been cancelled before it was submitted. */
		cancel_requested |= call->cancel &&
				    atomic_load(&call->cancel->requested);
		list_move_tail(&call->link, &client->calls);
		call_start(call);
	}
	if (cancel_requested || shut_down)
		list_for_each_entry_safe(call, next, &client->calls, link)
			client_abort_if_ended(call, shut_down);
}

static void client_raise(struct client *client, bool *flag)
{
	pthread_mutex_lock(&client->lock);
	*flag = true;
	pthread_mutex_unlock(&client->lock);
	eventfd_write(client->wakeup.fd, 1);
}

int client_run(struct client *client, struct call *call)
{
	bool first;

	call->client = client;
	INIT_LIST_HEAD(&call->requests);
	sem_init(&call->done, 0, 0);

	pthread_mutex_lock(&client->lock);
	first = list_empty(&client->submitted);
	list_add_tail(&call->link, &client->submitted);
	pthread_mutex_unlock(&client->lock);
	if (first)
		eventfd_write(client->wakeup.fd, 1);

	while (sem_wait(&call->done))
		;
	sem_destroy(&call->done);
	return call->error;
}

void client_cancel(struct client *client, struct client_cancel *cancel)
{
	atomic_store(&cancel->requested, true);
	client_raise(client, &client->cancel_requested);
}

void client_shutdown(struct client *client)
{
	client_raise(client, &client->shut_down);
}

static int counters_begin(struct call *call)
{
	struct counters_call *counters =
		container_of(call, struct counters_call, call);
	struct client *client = call->client;
	struct peer *peer;

	list_for_each_entry(peer, &client->peers, link) {
		if (peer->terms.version)
			rio_terms_keep_least(&counters->terms, &peer->terms);
		if (peer->chan)
			counters->nr_paths += rio_chan_nr_paths(peer->chan);
	}
	rio_loop_stats(client->loop, &counters->transport);
	memcpy(counters->count, client->count, sizeof(counters->count));
	return 0;
}

void client_counters(struct client *client, bool terms,
		     void (*each)(void *arg, const char *name, u64 value),
		     void *arg)
{
	static const struct call_ops ops = { .begin = counters_begin };
	struct counters_call counters = { .call.ops = &ops };

	client_run(client, &counters.call);
	for (int i = 0; i < RIO_NR_STATS; i++)
		each(arg, rio_stat_name(i), counters.transport.count[i]);
	for (int i = 0; i < CLIENT_NR_COUNTS; i++)
		each(arg, count_names[i], counters.count[i]);
	for (u32 i = 0; terms && i < RIO_NR_TERMS; i++) {
		u64 value;
		const char *name = rio_terms_show(&counters.terms, i, &value);

		each(arg, name, value);
	}
	if (terms)
		each(arg, "paths_open", counters.nr_paths);
}

static void *client_thread(void *arg)
{
	struct client *client = arg;
	int ret;

	pthread_setname_np(pthread_self(), "riofs-client");
	while ((ret = rio_loop_run(client->loop)))
		log_error_ratelimited("the client's event loop failed: %s",
				      strerror(-ret));
	return NULL;
}

static int client_start_thread(struct client *client)
{
	sigset_t all, old;
	int ret;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	ret = pthread_create(&client->thread, NULL, client_thread, client);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return -ret;
}

static int client_start(struct client *client)
{
	/* The kernel takes this one with bit 0 flipped, and none may be 0. */
	while (client->id->origin < 2)
		if (getrandom(&client->id->origin, sizeof(client->id->origin),
			      0) < 0 &&
		    errno != EINTR)
			return -errno;

	client->wakeup.ready = client_woken;
	client->wakeup.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (client->wakeup.fd < 0)
		return -errno;
	return rio_watch_add(client->loop, &client->wakeup) ?:
		       client_start_thread(client);
}

static void client_free(struct client *client)
{
	struct peer *peer, *next;

	list_for_each_entry(peer, &client->peers, link)
		peer_retire(peer);
	if (client->loop)
		rio_loop_destroy(client->loop);
	list_for_each_entry_safe(peer, next, &client->peers, link) {
		sample_retire(peer);
		free(peer);
	}
	if (client->wakeup.fd >= 0)
		close(client->wakeup.fd);
	pthread_mutex_destroy(&client->lock);
	free(client->table);
	free(client->stores);
	free(client);
}

int client_create(const struct client_config *config, struct client **out,
		  struct error *err)
{
	struct rio_config transport = RIO_CONFIG_DEFAULT;
	struct client *client = calloc(1, sizeof(*client));
	int ret;

	if (!client)
		return error_sys(err, -ENOMEM, "cannot start the RPC client");
	client->config = *config;
	if (!config->peer_timeout_ms)
		client->config.peer_timeout_ms = RPC_PEER_TIMEOUT_DEFAULT_MS;
	client->id = config->identity ?: &client->own_id;
	client->id->epoch++;
	client->wakeup.fd = -1;
	pthread_mutex_init(&client->lock, NULL);
	INIT_LIST_HEAD(&client->submitted);
	INIT_LIST_HEAD(&client->calls);
	INIT_LIST_HEAD(&client->peers);

	if (config->terms.version)
		transport.terms = config->terms;
	transport.terms.window = 0;
	transport.local = ways_include_local();
	/* The callers need the CPU more, and a spin would not see them. */
	transport.spin_us = 0;
	/* A mount that is told to be patient is not cut short by the transport. */
	transport.ack_timeout_ms = max_t(u32, transport.ack_timeout_ms,
					 config->timeout_ms);
	transport.ack_timeout_ms = max_t(u32, transport.ack_timeout_ms,
					 config->peer_timeout_ms);
	transport.max_conns = 2 * LAYOUT_STORES_MAX;
	ret = rio_loop_create(&transport, &client->loop, err);
	if (ret)
		goto free_client;
	ret = client_start(client);
	if (ret) {
		error_sys(err, ret, "cannot start the RPC client");
		goto free_client;
	}
	*out = client;
	return 0;

free_client:
	client_free(client);
	return ret;
}

void client_destroy(struct client *client)
{
	client_raise(client, &client->exiting);
	pthread_join(client->thread, NULL);
	client_free(client);
}
