// SPDX-License-Identifier: GPL-2.0
#include "user/manager/errand.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <uuid/uuid.h>

#include "user/manager/manager.h"
#include "user/meta/admin.h"
#include "user/meta/election.h"
#include "user/servers/greet.h"
#include "user/servers/muster.h"
#include "user/servers/survey.h"
#include "user/util/clock.h"
#include "user/util/log.h"
#include "user/util/progress.h"

#define POLL_US 200000
#define TRIES_MAX 100

/* The manager has had nothing to do, or the table no change, for so long. */
#define IDLE_MS 10000
#define QUIET_MS 20000

struct run {
	struct errand *errand;
	const struct config *config;
	struct meta *meta;
	struct chain_table *table; /* the latest */
	u64 changed_at;
	u64 busy_at;
	u64 empty_version; /* the first seen in which the store has no chain */
	u32 goal; /* in chains to gain or lose */
	u32 shown;

	/* Our own manager */
	struct manager *manager;
	pthread_t thread;
	int stop_fd;
	atomic_int failure;
	struct error why;
};

static int read_table(struct run *run, struct error *err)
{
	struct chain_table *table;
	u64 version;
	int ret = meta_get_table_version(run->meta, &version);

	if (!ret && run->table && version == run->table->version)
		return 0;
	ret = ret ?: meta_get_table(run->meta, &table);
	if (ret)
		return error_sys(err, ret, "%s: reading the chain table",
				 run->config->meta);
	free(run->table);
	run->table = table;
	run->changed_at = clock_now_ms();
	return 0;
}

/* Fills @is_down by store. Returns how many answer. */
static u32 find_down(struct run *run, bool *is_down)
{
	const struct chain_table *table = run->table;
	struct sounding *all = calloc(table->nr_stores, sizeof(*all));
	u32 nr = 0;

	for (u32 i = 0; all && i < table->nr_stores; i++)
		all[i].addr = table->stores[i].addr;
	if (all)
		survey_run(meta_cluster(run->meta), all, table->nr_stores,
			   false);
	for (u32 i = 0; i < table->nr_stores; i++) {
		is_down[i] = !all || all[i].error ||
			     uuid_compare(all[i].uuid, table->stores[i].uuid);
		nr += !is_down[i];
	}
	free(all);
	return nr;
}

static int meet_newcomer(struct run *run, struct error *err)
{
	struct order *order = &run->errand->order;
	struct sounding sounding = { .addr = order->addr };

	survey_run(meta_cluster(run->meta), &sounding, 1, false);
	if (sounding.error)
		return error_set(err, sounding.error, "%s", sounding.why.text);
	uuid_copy(order->uuid, sounding.uuid);
	order->incarnation = sounding.incarnation;
	order->loss_epoch = sounding.loss_epoch;
	return 0;
}

/* Nobody may have recorded the servers of a cluster that has one copy. */
static int meet_founders(struct run *run, struct error *err)
{
	struct client *client;
	int ret;

	if (chain_table_is_managed(run->table) ||
	    !uuid_is_null(run->table->stores[0].uuid))
		return 0;
	ret = greet_create_client(run->config, run->meta, NULL, &client, err);
	if (ret)
		return ret;
	ret = muster_servers(client, run->config, run->meta, NULL, NULL, err);
	client_destroy(client);
	return ret ?: read_table(run, err);
}

static int try_order(struct run *run, struct error *err)
{
	struct chain_table *old = run->table;
	struct chain_table *table = chain_table_copy(old, old->nr_stores + 1);
	struct order order = run->errand->order;
	int ret;

	if (!table)
		return error_sys(err, -ENOMEM, "changing the chain table");
	table->nr_stores = old->nr_stores;
	ret = order_apply(&order, table, err);
	if (!ret) {
		ret = meta_put_table(run->meta, table);
		if (ret)
			error_sys(err, ret, "%s: storing the chain table",
				  run->config->meta);
	}
	if (ret) {
		free(table);
		return ret;
	}
	run->errand->order = order;
	run->errand->ordered = true;
	run->table = table;
	free(old);
	return 0;
}

static int give_order(struct run *run, struct error *err)
{
	struct order *order = &run->errand->order;
	bool is_down[LAYOUT_STORES_MAX] = {};
	int ret = read_table(run, err) ?: meet_founders(run, err);

	if (ret)
		return ret;
	if (order->kind != ORDER_REMOVE && meta_is_unsettled(run->meta) > 0)
		return error_set(
			err, -EBUSY,
			"%s: has been loaded, and not yet fitted to the servers; first mount it, or run riofs fsck --repair",
			run->config->meta);
	if (order->kind == ORDER_ADD)
		ret = meet_newcomer(run, err);
	else if (order->kind == ORDER_REMOVE && !order->force)
		find_down(run, is_down);
	if (ret)
		return ret;
	order->is_down = is_down;
	for (int i = 0; !i || (ret == -ESTALE && i < TRIES_MAX); i++)
		ret = read_table(run, err) ?: try_order(run, err);
	order->is_down = NULL;
	return ret;
}

static void *manage(void *arg)
{
	struct run *run = arg;

	run->failure = manager_run(run->manager, &run->why);
	return NULL;
}

static int start_manager(struct run *run, struct error *err)
{
	int ret;

	log_debug("no manager is running, so this command runs one");
	run->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (run->stop_fd < 0)
		return error_sys(err, -errno, "starting a manager");
	ret = manager_create(run->config, run->meta, run->stop_fd,
			     &run->manager, err);
	if (ret)
		goto close_stop;
	ret = -pthread_create(&run->thread, NULL, manage, run);
	if (!ret)
		return 0;
	error_sys(err, ret, "starting a manager");
	eventfd_write(run->stop_fd, 1);
	manager_run(run->manager, NULL);
	run->manager = NULL;
close_stop:
	close(run->stop_fd);
	return ret;
}

static void stop_manager(struct run *run)
{
	if (!run->manager)
		return;
	eventfd_write(run->stop_fd, 1);
	pthread_join(run->thread, NULL);
	close(run->stop_fd);
}

/* Or NO_STORE, once its entry has been freed. */
static u32 own_store(const struct run *run)
{
	const struct order *order = &run->errand->order;
	const struct chain_store *store = &run->table->stores[order->store];

	if (order->store >= run->table->nr_stores || !store->role ||
	    uuid_compare(store->uuid, order->uuid))
		return NO_STORE;
	return order->store;
}

static void show_progress(struct run *run)
{
	struct errand *errand = run->errand;
	u32 store = own_store(run), nr;

	errand->nr_chains = order_count_chains(run->table, store);
	if (errand->order.kind == ORDER_ADD)
		nr = order_count_serving(run->table, store);
	else
		nr = run->goal - min_t(u32, errand->nr_chains, run->goal);
	nr = min_t(u32, nr, run->goal);
	if (nr > run->shown)
		progress_add(nr - run->shown);
	run->shown = max_t(u32, run->shown, nr);
}

static int check_order_stands(const struct run *run, struct error *err)
{
	static const enum store_role roles[] = {
		[ORDER_ADD] = STORE_IN_USE,
		[ORDER_DRAIN] = STORE_DRAINING,
		[ORDER_REMOVE] = STORE_GONE,
	};
	const struct order *order = &run->errand->order;
	u32 store = own_store(run);

	if (store == NO_STORE ?
		    order->kind == ORDER_REMOVE :
		    run->table->stores[store].role == roles[order->kind])
		return 0;
	return error_set(
		err, -ECANCELED,
		"meanwhile the server was wiped, or another command has changed its role; see riofs status");
}

/* Returns 1 if the server has all that it should, and nothing else. */
static int check_server(struct run *run, struct error *err)
{
	const struct chain_store *store = &run->table->stores[own_store(run)];
	struct sounding sounding = { .addr = store->addr };

	survey_run(meta_cluster(run->meta), &sounding, 1, false);
	if (sounding.error)
		return error_set(
			err, sounding.error, "%s (%s)", sounding.why.text,
			run->errand->order.kind == ORDER_ADD ?
				"it gets its share when it is back" :
				"no chain needs it any more, so riofs server remove is safe");
	if (run->errand->order.kind == ORDER_ADD)
		return 1;
	return sounding.table_version >= run->empty_version &&
	       !sounding.dropping;
}

/* For an idle manager. Returns 1 when the order has been carried out. */
static int check_done(struct run *run, struct error *err)
{
	const struct errand *errand = run->errand;

	if (errand->order.kind != ORDER_ADD && errand->nr_chains)
		return 0;
	run->busy_at = clock_now_ms();
	return errand->order.kind == ORDER_REMOVE ? 1 : check_server(run, err);
}

static int check_stall(struct run *run, struct error *err)
{
	bool is_down[LAYOUT_STORES_MAX];
	u64 now = clock_now_ms();

	if (now - run->changed_at >= QUIET_MS) {
		if (!find_down(run, is_down))
			return error_set(
				err, -EHOSTDOWN,
				"no server answers; the order stands, so start them and run this again");
		run->changed_at = clock_now_ms();
	}
	if (now - run->busy_at < IDLE_MS)
		return 0;
	return error_set(
		err, -EAGAIN,
		"%u chains cannot move: servers are down, full or too few; the order stands, so see riofs status, mend that and run this again",
		run->errand->nr_chains);
}

static int look(struct run *run, struct error *err)
{
	struct meta_manager manager;
	int ret = meta_get_live_manager(run->meta, &manager);

	if (ret)
		return error_sys(err, ret, "%s", run->config->meta);
	if (run->failure)
		return error_set(err, run->failure, "%s", run->why.text);
	ret = read_table(run, err) ?: check_order_stands(run, err);
	if (!ret && !manager.id && !run->manager)
		ret = start_manager(run, err);
	if (ret)
		return ret;
	show_progress(run);
	if (run->errand->nr_chains)
		run->empty_version = 0;
	else if (!run->empty_version)
		run->empty_version = run->table->version;
	if (manager.idle_version == run->table->version)
		ret = check_done(run, err);
	else
		run->busy_at = clock_now_ms();
	return ret ?: check_stall(run, err);
}

static int see_through(struct run *run, struct error *err)
{
	static const char *const steps[] = {
		[ORDER_ADD] = "Filling",
		[ORDER_DRAIN] = "Draining",
		[ORDER_REMOVE] = "Copying anew",
	};
	const struct chain_table *table = run->table;
	enum order_kind kind = run->errand->order.kind;
	int ret;

	run->goal = run->errand->nr_chains;
	if (kind == ORDER_ADD)
		run->goal = table->nr_chains * table->replicas /
			    max_t(u32, order_count_in_use(table),
				  table->replicas);
	run->busy_at = clock_now_ms();
	progress_begin(steps[kind], "chains", run->goal);
	while (!(ret = look(run, err)))
		usleep(POLL_US);
	progress_end();
	stop_manager(run);
	run->errand->done = ret > 0;
	return min_t(int, ret, 0);
}

/* What was forced past a refusal may never end. */
static bool can_end(const struct run *run)
{
	const struct order *order = &run->errand->order;
	const struct chain_table *table = run->table;

	if (order->kind == ORDER_ADD)
		return true;
	for (u32 i = 0; order->kind == ORDER_REMOVE && i < table->nr_chains;
	     i++)
		if (chain_nr_serving(&table->chains[i]) == 1 &&
		    table->chains[i].members[0].store == order->store)
			return false;
	return order_count_in_use(table) >= table->replicas;
}

static int carry_out(struct run *run, struct error *err)
{
	struct errand *errand = run->errand;
	struct meta_manager manager;
	int ret = give_order(run, err);

	if (ret)
		return ret;
	errand->nr_chains = order_count_chains(run->table, own_store(run));
	errand->done = own_store(run) == NO_STORE;
	if (errand->done)
		return 0;
	if (errand->wait && can_end(run))
		return see_through(run, err);
	if (!meta_get_live_manager(run->meta, &manager) && !manager.id)
		log_warn(
			"no manager is running, so nothing moves; start riofs manager, or run this again without --no-wait");
	return 0;
}

int errand_run(struct errand *errand, const struct config *config,
	       struct error *err)
{
	struct run run = { .errand = errand, .config = config };
	int ret = meta_open_as(config, META_READER, &run.meta, err);

	if (ret)
		return ret;
	ret = carry_out(&run, err);
	free(run.table);
	meta_close(run.meta);
	return ret;
}
