// SPDX-License-Identifier: GPL-2.0
#include "user/manager/status.h"

#include <json.h>
#include <stdlib.h>
#include <uuid/uuid.h>

#include "user/chains/stores.h"
#include "user/meta/admin.h"
#include "user/meta/election.h"
#include "user/meta/table.h"

/* Of those that are not healthy; the JSON has all. */
#define CHAINS_SHOWN_MAX 8

struct tally {
	u32 members[CHAIN_OFFLINE + 1]; /* by state */
	u32 chains;
	u32 heads;
};

struct status {
	struct chain_table *table;
	struct meta_manager manager;
	struct sounding *soundings; /* by store */
	struct tally *tallies;
	struct status_chains chains;
	bool healthy;
};

static const char *const state_names[] = { "serving", "syncing", "offline" };
static const char *const role_names[] = { "free", "in-use", "draining",
					  "gone" };

static const char *address_of(const struct chain_store *store,
			      struct addr_text *text)
{
	return store_has_address(store) ? addr_format(&store->addr, text) : "-";
}

static bool member_is_healthy(const struct chain_table *table,
			      const struct sounding *soundings,
			      const struct chain *chain, u32 position)
{
	const struct chain_member *member = &chain->members[position];
	const struct sounding *sounding = &soundings[member->store];

	return member->state == CHAIN_SERVING && !member->doubt &&
	       !sounding->error &&
	       (chain_nr_active(chain) == 1 ||
		sounding->incarnation ==
			table->stores[member->store].incarnation);
}

static u32 count_copies(const struct chain_table *table,
			const struct sounding *soundings,
			const struct chain *chain)
{
	u32 nr = 0;

	for (u32 i = 0; i < chain->nr_members; i++)
		nr += member_is_healthy(table, soundings, chain, i);
	return nr;
}

static bool is_moving(const struct chain_table *table,
		      const struct chain *chain)
{
	for (u32 i = 0; i < chain->nr_members; i++)
		if (chain->members[i].leaving ||
		    table->stores[chain->members[i].store].role ==
			    STORE_DRAINING)
			return true;
	return false;
}

static bool chain_is_healthy(const struct status *status,
			     const struct chain *chain)
{
	return count_copies(status->table, status->soundings, chain) >=
		       status->table->replicas &&
	       !is_moving(status->table, chain);
}

struct status_chains status_count_chains(const struct chain_table *table,
					 const struct sounding *soundings)
{
	struct status_chains chains = {};

	for (u32 i = 0; i < table->nr_chains; i++) {
		const struct chain *chain = &table->chains[i];
		u32 copies = count_copies(table, soundings, chain);

		chains.nr_degraded += copies < table->replicas;
		chains.nr_unavailable += !copies;
		chains.nr_moving += is_moving(table, chain);
	}
	return chains;
}

static void judge(struct status *status)
{
	const struct chain_table *table = status->table;

	for (u32 i = 0; i < table->nr_chains; i++) {
		const struct chain *chain = &table->chains[i];

		for (u32 j = 0; j < chain->nr_members; j++) {
			struct tally *tally =
				&status->tallies[chain->members[j].store];

			tally->members[chain->members[j].state]++;
			tally->chains++;
			tally->heads += !j;
		}
	}
	status->chains = status_count_chains(table, status->soundings);
	status->healthy = !status->chains.nr_degraded &&
			  !status->chains.nr_moving &&
			  (!status->manager.id ||
			   status->manager.idle_version == table->version);
}

static void check_identity(const struct chain_store *store,
			   struct sounding *sounding, u64 version)
{
	if (store->role == STORE_GONE)
		sounding->error = error_set(&sounding->why, -ENXIO,
					    "it was wiped or removed");
	else if (!sounding->error && !uuid_is_null(store->uuid) &&
		 uuid_compare(store->uuid, sounding->uuid))
		sounding->error = error_set(&sounding->why, -ENXIO,
					    "%s: another store answers there",
					    addr_str(&store->addr));
	else if (!sounding->error && sounding->table_version > version)
		sounding->error = error_set(
			&sounding->why, -ESTALE,
			"%s: has a newer chain table than the metadata; run riofs manager to recover it",
			addr_str(&store->addr));
}

static int gather(struct status *status, const struct config *config,
		  struct meta *meta)
{
	struct chain_table *table;
	u64 latest;
	int ret = meta_get_live_manager(meta, &status->manager) ?:
			  meta_get_table(meta, &status->table);

	if (ret)
		return ret;
	table = status->table;
	status->soundings = calloc(table->nr_stores, sizeof(struct sounding));
	status->tallies = calloc(table->nr_stores, sizeof(struct tally));
	if (!status->soundings || !status->tallies)
		return -ENOMEM;
	for (u32 i = 0; i < table->nr_stores; i++) {
		struct chain_store *store = &table->stores[i];

		if (!store_is_present(store))
			continue;
		/* Nobody has met it yet. */
		if (!store_has_address(store) && i < config->nr_servers)
			store->addr = config->servers[i];
		status->soundings[i].addr = store->addr;
	}
	survey_run(meta_cluster(meta), status->soundings, table->nr_stores,
		   false);
	ret = meta_get_table_version(meta, &latest);
	for (u32 i = 0; !ret && i < table->nr_stores; i++)
		check_identity(&table->stores[i], &status->soundings[i],
			       latest);
	judge(status);
	return ret;
}

static const char *server_state(const struct status *status, u32 store)
{
	const u32 *members = status->tallies[store].members;

	if (status->soundings[store].error)
		return "down";
	if (members[CHAIN_SYNCING])
		return "syncing";
	return members[CHAIN_OFFLINE] ? "offline" : "up";
}

static void add_text(json_object *object, const char *key, const char *text)
{
	json_object_object_add(object, key, json_object_new_string(text));
}

static void add_count(json_object *object, const char *key, u64 count)
{
	json_object_object_add(object, key, json_object_new_uint64(count));
}

static void add_flag(json_object *object, const char *key, bool flag)
{
	json_object_object_add(object, key, json_object_new_boolean(flag));
}

static json_object *server_json(const struct status *status, u32 index)
{
	const struct chain_store *store = &status->table->stores[index];
	const struct sounding *sounding = &status->soundings[index];
	const struct tally *tally = &status->tallies[index];
	json_object *server = json_object_new_object();
	char uuid[UUID_STR_LEN];

	uuid_unparse(store->uuid, uuid);
	add_text(server, "address", address_of(store, &(struct addr_text){}));
	add_text(server, "uuid", uuid);
	add_text(server, "role", role_names[store->role]);
	add_text(server, "state", server_state(status, index));
	add_count(server, "chains", tally->chains);
	add_count(server, "serving", tally->members[CHAIN_SERVING]);
	add_count(server, "heads", tally->heads);
	if (sounding->error) {
		add_text(server, "error", sounding->why.text);
		return server;
	}
	add_count(server, "total_bytes", sounding->total_bytes);
	add_count(server, "free_bytes", sounding->free_bytes);
	add_count(server, "used_bytes", sounding->used_bytes);
	add_count(server, "copied_bytes", sounding->copied_bytes);
	add_count(server, "mended_blocks", sounding->mended_blocks);
	return server;
}

static json_object *chain_json(const struct status *status, u32 id)
{
	const struct chain *chain = &status->table->chains[id];
	json_object *object = json_object_new_object();
	json_object *members = json_object_new_array();

	for (u32 i = 0; i < chain->nr_members; i++) {
		const struct chain_member *member = &chain->members[i];
		json_object *entry = json_object_new_object();

		add_text(entry, "address",
			 address_of(&status->table->stores[member->store],
				    &(struct addr_text){}));
		add_text(entry, "state", state_names[member->state]);
		add_flag(entry, "leaving", member->leaving);
		add_flag(entry, "healthy",
			 member_is_healthy(status->table, status->soundings,
					   chain, i));
		json_object_array_add(members, entry);
	}
	add_count(object, "id", id);
	add_count(object, "version", chain->version);
	add_flag(object, "healthy", chain_is_healthy(status, chain));
	json_object_object_add(object, "members", members);
	return object;
}

static void print_json(const struct status *status, FILE *out)
{
	const struct chain_table *table = status->table;
	json_object *root = json_object_new_object(), *manager = NULL;
	json_object *servers = json_object_new_array();
	json_object *chains = json_object_new_array();

	if (status->manager.id) {
		manager = json_object_new_object();
		add_text(manager, "host", status->manager.host);
		add_count(manager, "pid", status->manager.pid);
	}
	for (u32 i = 0; i < table->nr_stores; i++)
		if (table->stores[i].role)
			json_object_array_add(servers, server_json(status, i));
	for (u32 i = 0; i < table->nr_chains; i++)
		json_object_array_add(chains, chain_json(status, i));
	add_flag(root, "healthy", status->healthy);
	add_count(root, "replicas", table->replicas);
	add_count(root, "table_version", table->version);
	json_object_object_add(root, "manager", manager);
	add_count(root, "degraded_chains", status->chains.nr_degraded);
	add_count(root, "unavailable_chains", status->chains.nr_unavailable);
	add_count(root, "moving_chains", status->chains.nr_moving);
	json_object_object_add(root, "servers", servers);
	json_object_object_add(root, "chains", chains);
	fprintf(out, "%s\n",
		json_object_to_json_string_ext(
			root, JSON_C_TO_STRING_PRETTY |
				      JSON_C_TO_STRING_SPACED |
				      JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(root);
}

static void print_size(FILE *out, const struct sounding *sounding, u64 bytes)
{
	const char *unit = "KMGTPE";
	double size = bytes / 1024.0;

	for (; size >= 1000; unit++)
		size /= 1024;
	if (sounding->error)
		fprintf(out, "  %9s", "-");
	else
		fprintf(out, "  %5.1f %ciB", size, *unit);
}

static void print_servers(const struct status *status, FILE *out)
{
	const struct chain_table *table = status->table;
	struct addr_text text;
	int width = strlen("SERVER");

	for (u32 i = 0; i < table->nr_stores; i++)
		width = max_t(int, width,
			      strlen(address_of(&table->stores[i], &text)));
	fprintf(out, "%-*s  %-8s  %-7s  %6s  %7s  %9s  %9s  %s\n", width,
		"SERVER", "ROLE", "STATE", "CHAINS", "SERVING", "USED", "FREE",
		"STORE");
	for (u32 i = 0; i < table->nr_stores; i++) {
		const struct sounding *sounding = &status->soundings[i];
		const struct chain_store *store = &table->stores[i];
		char uuid[UUID_STR_LEN];

		if (!store->role)
			continue;
		uuid_unparse(store->uuid, uuid);
		fprintf(out, "%-*s  %-8s  %-7s  %6u  %7u", width,
			address_of(store, &text), role_names[store->role],
			server_state(status, i), status->tallies[i].chains,
			status->tallies[i].members[CHAIN_SERVING]);
		print_size(out, sounding, sounding->used_bytes);
		print_size(out, sounding, sounding->free_bytes);
		fprintf(out, "  %s\n", uuid_is_null(store->uuid) ? "-" : uuid);
	}
	for (u32 i = 0; i < table->nr_stores; i++)
		if (store_is_present(&table->stores[i]) &&
		    status->soundings[i].error)
			fprintf(out, "%s\n", status->soundings[i].why.text);
}

static void print_chain(const struct status *status, u32 id, FILE *out)
{
	const struct chain *chain = &status->table->chains[id];

	fprintf(out, "  %u:", id);
	for (u32 i = 0; i < chain->nr_members; i++) {
		const struct chain_member *member = &chain->members[i];
		bool is_down = member->state == CHAIN_SERVING &&
			       !member_is_healthy(status->table,
						  status->soundings, chain, i);

		fprintf(out, "%s %s %s%s", i ? "," : "",
			address_of(&status->table->stores[member->store],
				   &(struct addr_text){}),
			is_down ? "down" : state_names[member->state],
			member->leaving ? " and leaving" : "");
	}
	putc('\n', out);
}

/* Those with the fewest copies first. */
static void print_chains(const struct status *status, FILE *out)
{
	const struct chain_table *table = status->table;
	u32 nr = 0;

	fprintf(out,
		"%u chains of %u cop%s: %u degraded, %u unavailable, %u moving\n",
		table->nr_chains, table->replicas,
		table->replicas == 1 ? "y" : "ies", status->chains.nr_degraded,
		status->chains.nr_unavailable, status->chains.nr_moving);
	for (u32 copies = 0; copies <= CHAIN_MEMBERS_MAX; copies++)
		for (u32 i = 0; i < table->nr_chains; i++)
			if (count_copies(status->table, status->soundings,
					 &table->chains[i]) == copies &&
			    !chain_is_healthy(status, &table->chains[i]) &&
			    nr++ < CHAINS_SHOWN_MAX)
				print_chain(status, i, out);
	if (nr > CHAINS_SHOWN_MAX)
		fprintf(out, "  and %u more, which --json lists\n",
			nr - CHAINS_SHOWN_MAX);
}

static const char *verdict(const struct status *status)
{
	if (status->chains.nr_unavailable)
		return "Some data cannot be reached.";
	if (status->chains.nr_degraded)
		return "Some data has too few copies.";
	if (status->chains.nr_moving)
		return "Data is being moved.";
	return status->healthy ? "The cluster is healthy." :
				 "The manager is at work.";
}

static void print_text(const struct status *status, FILE *out)
{
	if (status->manager.id)
		fprintf(out, "Manager: process %u on %s\n\n",
			status->manager.pid, status->manager.host);
	else if (status->table->replicas > 1 || status->chains.nr_moving)
		fputs("Manager: none, so nothing fails over or moves; start riofs manager\n\n",
		      out);
	else
		fputs("Manager: none, and one copy needs none\n\n", out);
	print_servers(status, out);
	putc('\n', out);
	print_chains(status, out);
	fprintf(out, "%s\n", verdict(status));
}

int status_print(const struct config *config, FILE *out, bool json,
		 struct error *err)
{
	struct status status = {};
	struct meta *meta;
	int ret = meta_open_as(config, META_READER, &meta, err);

	if (ret)
		return ret;
	ret = gather(&status, config, meta);
	if (ret)
		error_sys(err, ret, "%s: reading the chain table",
			  config->meta);
	else if (json)
		print_json(&status, out);
	else
		print_text(&status, out);
	meta_close(meta);
	free(status.tallies);
	free(status.soundings);
	free(status.table);
	return ret;
}
