// SPDX-License-Identifier: GPL-2.0
#include "user/check/fleet.h"

#include <stdlib.h>
#include <uuid/uuid.h>

#include "user/util/progress.h"

static void fail_all(struct contact *contacts, u32 nr, const struct error *why)
{
	for (u32 i = 0; i < nr; i++)
		contacts[i].error =
			error_set(&contacts[i].why, -ENODEV, "%s: %s",
				  addr_str(&contacts[i].addr), why->text);
}

/* @why says why there is no client, if there is none. */
static int greet_listed(struct fleet *fleet, const struct error *why,
			struct error *err)
{
	const struct config *config = fleet->config;
	u32 nr = config->nr_servers;
	struct contact *contacts;
	int ret = table_check_config(fleet->table, config, err);

	if (ret)
		return ret;
	contacts = calloc(nr, sizeof(*contacts));
	if (!contacts)
		return error_sys(err, -ENOMEM, "greeting the servers");
	for (u32 i = 0; i < nr; i++)
		contacts[i].addr = config->servers[i];
	if (fleet->client)
		fleet->high_water = greet_all(fleet->client, config, contacts);
	else
		fail_all(contacts, nr, why);
	ret = roster_place(contacts, fleet->table->stores, nr, err);
	for (u32 i = 0; !ret && i < nr; i++)
		fleet->servers[contacts[i].store] = contacts[i];
	free(contacts);
	return ret;
}

static int greet_table(struct fleet *fleet, const struct error *why,
		       struct error *err)
{
	const struct chain_table *table = fleet->table;
	int ret;

	if (!fleet->client) {
		roster_locate(NULL, 0, table, fleet->servers);
		for (u32 i = 0; i < table->nr_stores; i++)
			if (store_is_present(&table->stores[i]))
				fail_all(&fleet->servers[i], 1, why);
		return 0;
	}
	ret = greet_managed(fleet->client, fleet->config, table, fleet->servers,
			    &fleet->high_water);
	return ret ? error_sys(err, ret, "greeting the servers") : 0;
}

static int publish(void *client, const struct chain_table *table)
{
	return client_set_table(client, table);
}

static int start_client(struct fleet *fleet)
{
	int ret = publish(fleet->client, fleet->table);

	if (ret || !chain_table_is_managed(fleet->table))
		return ret;
	return follower_start(&fleet->follower, fleet->meta, fleet->table,
			      publish, fleet->client);
}

static int muster(struct fleet *fleet, struct error *err)
{
	const struct config *config = fleet->config;
	struct chain_table *table = fleet->table;
	u32 nr_in_use = 0;
	struct error why;
	int ret;

	fleet->servers = calloc(table->nr_stores, sizeof(*fleet->servers));
	if (!fleet->servers)
		return error_sys(err, -ENOMEM, "greeting the servers");
	if (greet_create_client(config, fleet->meta, &fleet->follower,
				&fleet->client, &why))
		fleet->client = NULL;
	progress_begin("Greeting", "servers", 0);
	ret = chain_table_is_managed(table) ? greet_table(fleet, &why, err) :
					      greet_listed(fleet, &why, err);
	progress_add(table->nr_stores);
	progress_end();
	if (ret)
		return ret;
	for (u32 i = 0; i < table->nr_stores; i++) {
		table->stores[i].addr = fleet->servers[i].addr;
		nr_in_use += table->stores[i].role == STORE_IN_USE;
	}
	ret = fleet->client ? start_client(fleet) : 0;
	if (ret)
		return error_sys(err, ret, "%s: loading the chains",
				 config->meta);
	fleet->nr_stores = table->nr_stores;
	fleet->nr_stripes = min_t(u32, config->stripes, nr_in_use ?: 1);
	return 0;
}

int fleet_open(struct fleet *fleet, const struct config *config,
	       struct meta *meta, struct error *err)
{
	int ret;

	*fleet = (struct fleet){
		.config = config,
		.meta = meta,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	ret = meta_get_table(meta, &fleet->table);
	if (ret)
		return error_sys(err, ret, "%s: reading the stores and chains",
				 config->meta);
	ret = muster(fleet, err);
	if (ret)
		fleet_close(fleet);
	return ret;
}

void fleet_close(struct fleet *fleet)
{
	follower_stop(&fleet->follower);
	if (fleet->client)
		client_destroy(fleet->client);
	free(fleet->servers);
	free(fleet->table);
	*fleet = (struct fleet){ .config = fleet->config };
}

void fleet_fail(struct fleet *fleet, u32 store, int error)
{
	struct contact *server = &fleet->servers[store];

	pthread_mutex_lock(&fleet->lock);
	server->error = error_set(
		&server->why, -EIO,
		"%s: a request failed (%s); see that server's log, and run this again",
		addr_str(&server->addr), strerror(-error));
	pthread_mutex_unlock(&fleet->lock);
}

static bool serves_any(const struct chain_table *table, u32 store)
{
	for (u32 i = 0; i < table->nr_chains; i++)
		if (chain_find(&table->chains[i], store) <
		    chain_nr_serving(&table->chains[i]))
			return true;
	return false;
}

/* A store that is gone, and that others stand in for, is no fault. */
static bool is_missed(const struct fleet *fleet, u32 store)
{
	return fleet->servers[store].error &&
	       fleet->servers[store].error != -ENOENT &&
	       (store_is_present(&fleet->table->stores[store]) ||
		serves_any(fleet->table, store));
}

const struct contact *fleet_first_down(const struct fleet *fleet)
{
	for (u32 i = 0; i < fleet->nr_stores; i++)
		if (is_missed(fleet, i) && !fleet_is_wiped(fleet, i) &&
		    serves_any(fleet->table, i))
			return &fleet->servers[i];
	return NULL;
}

void fleet_report(const struct fleet *fleet, struct audit *audit)
{
	for (u32 i = 0; i < fleet->nr_stores; i++) {
		const struct contact *server = &fleet->servers[i];
		const char *kind = fleet_is_wiped(fleet, i) ? "server-wiped" :
							      "server-down";

		if (is_missed(fleet, i))
			audit_note(audit,
				   FINDING(kind,
					   .server = fleet_address(fleet, i)),
				   -ECANCELED, "%s", server->why.text);
	}
}

void fleet_refresh(struct fleet *fleet)
{
	struct chain_table *table;
	u64 version;

	pthread_mutex_lock(&fleet->lock);
	if (fleet->follower.started &&
	    !meta_get_table_version(fleet->meta, &version) &&
	    version > fleet->table->version &&
	    !meta_get_table(fleet->meta, &table)) {
		if (table->nr_stores >= fleet->nr_stores) {
			free(fleet->table);
			fleet->table = table;
		} else {
			free(table);
		}
	}
	pthread_mutex_unlock(&fleet->lock);
}

/* It has answered at the start, and its index has not changed hands. */
static bool is_usable(const struct fleet *fleet, u32 store)
{
	return store < fleet->nr_stores && !fleet->servers[store].error &&
	       !uuid_compare(fleet->servers[store].uuid,
			     fleet->table->stores[store].uuid);
}

void fleet_replicas(struct fleet *fleet, u32 id, struct replicas *replicas)
{
	const struct chain *chain;

	pthread_mutex_lock(&fleet->lock);
	chain = &fleet->table->chains[id];
	*replicas = (struct replicas){ .version = chain->version,
				       .wiped = true };
	for (u32 i = 0; i < chain_nr_serving(chain); i++) {
		u32 store = chain->members[i].store;

		if (is_usable(fleet, store))
			replicas->stores[replicas->nr++] = store;
		else if (store < fleet->nr_stores)
			replicas->lacking[replicas->nr_lacking++] = store;
		replicas->wiped &= store < fleet->nr_stores &&
				   fleet_is_wiped(fleet, store);
	}
	pthread_mutex_unlock(&fleet->lock);
}

bool fleet_serves(struct fleet *fleet, u32 store, u32 chain)
{
	struct replicas replicas;

	if (chain >= meta_cluster(fleet->meta)->nr_chains)
		return false;
	fleet_replicas(fleet, chain, &replicas);
	for (u32 i = 0; i < replicas.nr; i++)
		if (replicas.stores[i] == store)
			return true;
	return false;
}

bool stripe_is_first(const struct layout *layout, u32 stripe)
{
	for (u32 i = 0; i < stripe; i++)
		if (layout->chains[i] == layout->chains[stripe])
			return false;
	return true;
}

static bool list(struct fleet *fleet, u32 store, struct client_listing *listing)
{
	int ret;

	if (fleet->servers[store].error)
		return false;
	ret = client_store_list(fleet->client, store, listing, NULL);
	if (ret)
		fleet_fail(fleet, store, ret);
	return !ret;
}

int fleet_list(struct fleet *fleet, u32 store, u64 first,
	       int (*visit)(void *arg, u32 store,
			    const struct client_stored_file *file),
	       void *arg)
{
	struct client_listing listing = { .next = first };
	int ret = 0;

	while (!ret && !listing.done && list(fleet, store, &listing))
		for (u32 i = 0; !ret && i < listing.nr_files; i++)
			if (fleet_serves(fleet, store, listing.files[i].chain))
				ret = visit(arg, store, &listing.files[i]);
	return ret;
}

bool fleet_stat(struct fleet *fleet, u32 store, u64 ino, u32 chain,
		struct client_stored_file *file)
{
	struct client_listing listing = { .next = ino, .next_chain = chain };

	*file = (struct client_stored_file){};
	if (!list(fleet, store, &listing))
		return false;
	if (listing.nr_files && listing.files[0].inode == ino &&
	    listing.files[0].chain == chain)
		*file = listing.files[0];
	return true;
}

bool fleet_tombstones(struct fleet *fleet, u32 store, u64 ino, u64 *deleted)
{
	int ret;

	if (fleet->servers[store].error)
		return false;
	ret = client_store_tombstones(fleet->client, store,
				      ino - ino % RPC_TOMBSTONES, deleted,
				      NULL);
	if (ret)
		fleet_fail(fleet, store, ret);
	return !ret;
}

u64 position_in_file(const struct client_position *position, u32 chunk_shift)
{
	if (position->index >= LAYOUT_FILE_SIZE_MAX >> chunk_shift)
		return LAYOUT_FILE_SIZE_MAX;
	return min_t(u64, (position->index << chunk_shift) + position->offset,
		     LAYOUT_FILE_SIZE_MAX);
}
