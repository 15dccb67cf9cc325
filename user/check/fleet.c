// SPDX-License-Identifier: GPL-2.0
#include "user/check/fleet.h"

#include <stdlib.h>

#include "user/util/progress.h"

static void greet(struct fleet *fleet, struct meta *meta,
		  struct contact *contacts)
{
	const struct config *config = fleet->config;
	struct error why;
	int ret = greet_create_client(config, meta, NULL, &fleet->client, &why);

	if (!ret) {
		progress_begin("Greeting", "servers", 0);
		fleet->high_water = greet_all(fleet->client, config, contacts);
		progress_add(config->nr_servers);
		progress_end();
		return;
	}
	fleet->client = NULL;
	for (u32 i = 0; i < config->nr_servers; i++) {
		contacts[i].addr = config->servers[i];
		contacts[i].error =
			error_set(&contacts[i].why, -ENODEV, "%s: %s",
				  addr_str(&contacts[i].addr), why.text);
	}
}

static int muster(struct fleet *fleet, struct meta *meta,
		  struct contact *contacts, struct error *err)
{
	const struct config *config = fleet->config;
	int ret = meta_get_table(meta, &fleet->table);

	if (ret)
		return error_sys(err, ret, "%s: reading the stores and chains",
				 config->meta);
	greet(fleet, meta, contacts);
	ret = roster_place(contacts, fleet->table->stores, config->nr_servers,
			   err);
	if (ret)
		return ret;
	for (u32 i = 0; i < config->nr_servers; i++) {
		fleet->servers[contacts[i].store] = contacts[i];
		fleet->table->stores[contacts[i].store].addr = contacts[i].addr;
	}
	ret = fleet->client ? client_set_table(fleet->client, fleet->table) : 0;
	if (ret)
		return error_sys(err, ret, "%s: loading the chains",
				 config->meta);
	fleet->nr_stores = config->nr_servers;
	return 0;
}

int fleet_open(struct fleet *fleet, const struct config *config,
	       struct meta *meta, struct error *err)
{
	u32 nr = config->nr_servers;
	struct contact *contacts = calloc(nr, sizeof(*contacts));
	int ret;

	*fleet = (struct fleet){
		.config = config,
		.servers = calloc(nr, sizeof(*fleet->servers)),
	};
	if (contacts && fleet->servers)
		ret = muster(fleet, meta, contacts, err);
	else
		ret = error_sys(err, -ENOMEM, "greeting the servers");
	free(contacts);
	if (ret)
		fleet_close(fleet);
	return ret;
}

void fleet_close(struct fleet *fleet)
{
	if (fleet->client)
		client_destroy(fleet->client);
	free(fleet->servers);
	free(fleet->table);
	*fleet = (struct fleet){ .config = fleet->config };
}

void fleet_fail(struct fleet *fleet, u32 store, int error)
{
	struct contact *server = &fleet->servers[store];

	server->error = error_set(
		&server->why, -EIO,
		"%s: a request failed (%s); see that server's log, and run this again",
		addr_str(&server->addr), strerror(-error));
}

const struct contact *fleet_first_down(const struct fleet *fleet)
{
	for (u32 i = 0; i < fleet->nr_stores; i++)
		if (fleet->servers[i].error && !fleet_is_wiped(fleet, i))
			return &fleet->servers[i];
	return NULL;
}

void fleet_report(const struct fleet *fleet, struct audit *audit)
{
	for (u32 i = 0; i < fleet->nr_stores; i++) {
		const struct contact *server = &fleet->servers[i];
		const char *kind = fleet_is_wiped(fleet, i) ? "server-wiped" :
							      "server-down";

		if (server->error)
			audit_note(audit,
				   FINDING(kind, .server = &server->addr),
				   -ECANCELED, "%s", server->why.text);
	}
}

bool fleet_stripe_store(const struct fleet *fleet, const struct layout *layout,
			u32 stripe, u32 *store)
{
	*store = fleet->table->chains[layout->chains[stripe]].members[0].store;
	for (u32 i = 0; i < stripe; i++)
		if (fleet->table->chains[layout->chains[i]].members[0].store ==
		    *store)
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

int fleet_list(struct fleet *fleet, u32 store,
	       int (*visit)(void *arg, u32 store,
			    const struct client_stored_file *file),
	       void *arg)
{
	struct client_listing listing = {};
	int ret = 0;

	while (!ret && !listing.done && list(fleet, store, &listing))
		for (u32 i = 0; !ret && i < listing.nr_files; i++)
			ret = visit(arg, store, &listing.files[i]);
	return ret;
}

bool fleet_stat(struct fleet *fleet, u32 store, u64 ino,
		struct client_stored_file *file)
{
	struct client_listing listing = { .next = ino };

	*file = (struct client_stored_file){};
	if (!list(fleet, store, &listing))
		return false;
	if (listing.nr_files && listing.files[0].inode == ino)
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
