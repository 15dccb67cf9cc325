// SPDX-License-Identifier: GPL-2.0
/* Listing the servers, and judging what is learnt of them and of their chains. */
#include <uuid/uuid.h>

#include "proto/rpc/wire.h"
#include "user/auth/secret.h"
#include "user/chains/stores.h"
#include "user/client/ways.h"
#include "user/doctor/server.h"
#include "user/gauge/tour.h"
#include "user/manager/status.h"

struct fleet {
	struct exam *exam;
	DECLARE_VECTOR(struct server) servers;
	bool is_listed[LAYOUT_STORES_MAX];
	bool is_found[LAYOUT_STORES_MAX];
};

static int add_server(struct fleet *fleet, const struct addr *addr, u32 home)
{
	struct server server = { .addr = *addr,
				 .home = home,
				 .store = NO_STORE };
	struct rio_target target;

	ways_find(addr, &target);
	tour_choose_paths(&target, tour_includes_local(&fleet->exam->config),
			  true);
	server.paths = calloc(target.nr_routes + 1, sizeof(*server.paths));
	if (!server.paths)
		return -ENOMEM;
	if (target.local)
		server.paths[server.nr_paths++] =
			(struct path){ .local = true, .route.remote = *addr };
	for (u32 i = 0; i < target.nr_routes; i++)
		server.paths[server.nr_paths++].route = target.routes[i];
	if (home != NO_STORE)
		fleet->is_listed[home] = true;
	if (!vector_push(&fleet->servers, &server))
		return 0;
	free(server.paths);
	return -ENOMEM;
}

static u32 find_home(const struct exam *exam, u32 index)
{
	const struct addr_list *addrs = &exam->config.addresses[index];
	const struct chain_table *table = exam->table;
	u32 home = NO_STORE;

	if (!table)
		return NO_STORE;
	for (u32 i = 0; home == NO_STORE && i < addrs->nr; i++)
		home = chain_table_find_at(table, &addrs->addr[i]);
	/* Nobody has met it yet. */
	if (home == NO_STORE && index < table->nr_stores &&
	    store_is_present(&table->stores[index]) &&
	    !store_has_address(&table->stores[index]))
		return index;
	return home;
}

/* The table then says who is a member, and the config may be out of date. */
static bool is_managed(const struct exam *exam)
{
	return exam->table && chain_table_is_managed(exam->table);
}

static int list_servers(struct fleet *fleet)
{
	const struct exam *exam = fleet->exam;
	int ret = 0;

	for (u32 i = 0; !ret && i < exam->config.nr_servers; i++)
		ret = add_server(fleet, &exam->config.servers[i],
				 find_home(exam, i));
	for (u32 i = 0; !ret && is_managed(exam) && i < exam->table->nr_stores;
	     i++) {
		const struct chain_store *store = &exam->table->stores[i];

		if (!fleet->is_listed[i] && store_is_present(store) &&
		    store_has_address(store))
			ret = add_server(fleet, &store->addr, i);
	}
	return ret;
}

/* The cause alone: the transport puts the address before it. */
static const char *cause_of(const struct path *path)
{
	const char *peer = addr_str(&path->route.remote);
	const char *text = path->why.text;
	size_t len = strlen(peer);

	return strncmp(text, peer, len) || text[len] != ':' ? text :
							      text + len + 2;
}

static bool is_bad_guess(const struct server *server, const struct path *path)
{
	struct rio_target working = {};

	for (u32 i = 0; i < server->nr_paths; i++)
		if (!server->paths[i].local && !server->paths[i].error)
			working.routes[working.nr_routes++] =
				server->paths[i].route;
	return tour_is_bad_guess(&path->route, path->error, &working);
}

static void report_path(struct exam *exam, const struct server *server,
			const struct path *path)
{
	const char *thing = addr_str(&server->addr), *cause = cause_of(path);
	struct route_text route;
	const char *name = path->local ? "shared memory" :
					 tour_name_route(&path->route, &route);
	struct error secret;

	if (!strcmp(name, thing))
		name = "RDMA";
	if (path->drops_large) {
		exam_fail(
			exam, "mtu", thing,
			"by %s: small messages pass, and large ones %s it do not: an MTU mismatch along the path; give every switch and router on the way the MTU of the two hosts, or lower theirs",
			name, path->drops_writes ? "to" : "from");
	} else if (path->error == -EMSGSIZE) {
		exam_fail(
			exam, "mtu", thing,
			"by %s: MTU mismatch: its interface has a smaller MTU than ours; give both the same, with \"ip link set INTERFACE mtu N\"",
			name);
	} else if (path->error == -EACCES) {
		secret_describe(&secret);
		exam_fail(
			exam, "secret", thing,
			"by %s: %.*s; give both hosts the cluster's current secret file: %s",
			name, (int)strcspn(cause, ";"), cause, secret.text);
	} else if (path->error && path->local && server_answers(server)) {
		exam_warn(
			exam, "path", thing,
			"by %s: %.*s, so mounts on this host use RDMA; see the server's log, or set \"local = off\" in the config",
			name, (int)strcspn(cause, ";"), cause);
	} else if (is_bad_guess(server, path)) {
		exam_warn(
			exam, "path", thing,
			"by %s: an interface on the server's subnet has no RDMA device, so only the others are used; if it should have one, see \"rdma link\", or else name the others with \"device\" in the config",
			name);
	} else if (path->error) {
		exam_fail(exam, "path", thing, "by %s: %s", name, cause);
	} else if (path->wire_version <
		   config_terms(&exam->config.mount).version) {
		exam_warn(
			exam, "version", thing,
			"by %s: it takes only version %u of the wire, which is slower; upgrade riofs there",
			name, path->wire_version);
	} else {
		exam_ok(exam, "path", thing,
			"by %s: answers, with RPC version %u and wire version %u",
			name, RPC_VERSION, path->wire_version);
	}
}

static bool has_unmet_store(const struct chain_table *table)
{
	for (u32 i = 0; i < table->nr_stores; i++)
		if (store_is_present(&table->stores[i]) &&
		    uuid_is_null(table->stores[i].uuid))
			return true;
	return false;
}

static void report_member(struct exam *exam, const struct server *server)
{
	const struct sounding *sounding = &server->sounding;
	const char *thing = addr_str(&server->addr);
	char uuid[UUID_STR_LEN];

	if (server->store != NO_STORE) {
		uuid_unparse(sounding->uuid, uuid);
		exam_ok(exam, "member", thing, "has this cluster's store %s",
			uuid);
		examine_space(
			exam, thing, sounding->free_bytes,
			sounding->total_bytes,
			"delete files, enlarge that server's file system, or add a server with riofs server add");
	} else if (sounding->refusal != RPC_E_WRONG_STORE) {
		exam_fail(exam, "member", thing, "%s", sounding->why.text);
	} else if (server->undecided) {
		exam_warn(
			exam, "member", thing,
			"too many servers have changed their addresses to tell which store it has; mount the cluster, which records them");
	} else if (has_unmet_store(exam->table)) {
		exam_warn(
			exam, "member", thing,
			"has not joined the cluster yet, so its space is not checked; %s",
			is_managed(exam) ? "start riofs manager" :
					   "mount the cluster");
	} else {
		exam_fail(
			exam, "member", thing,
			"its store is none of this cluster's, so its directory was wiped or exchanged; start riofs csd there on the original directory%s",
			is_managed(exam) ?
				", or take the new one in with riofs server add" :
				"");
	}
}

/* It was removed, or its store has answered at another address. */
static bool is_unneeded(const struct fleet *fleet, const struct server *server)
{
	return is_managed(fleet->exam) && server->store == NO_STORE &&
	       !server->undecided &&
	       (server->home == NO_STORE || fleet->is_found[server->home]);
}

static void report_server(const struct fleet *fleet,
			  const struct server *server)
{
	struct exam *exam = fleet->exam;

	if (is_unneeded(fleet, server)) {
		exam_warn(
			exam, "member", addr_str(&server->addr),
			"no member of the cluster answers at this address; %s",
			server->home == NO_STORE ?
				"take its line out of the config, or start a server there and run riofs server add" :
				"its store has moved, which the next mount records");
		return;
	}
	for (u32 i = 0; i < server->nr_paths; i++)
		report_path(exam, server, &server->paths[i]);
	if (exam->table && server_answers(server))
		report_member(exam, server);
}

static void report_manager(struct exam *exam,
			   const struct status_chains *chains)
{
	if (exam->manager.id)
		exam_ok(exam, "manager", exam->manager.host,
			"process %u is elected", exam->manager.pid);
	else if (exam->table->replicas > 1 || chains->nr_moving)
		exam_fail(
			exam, "manager", exam->config.meta,
			"no manager is running, so nothing fails over or moves; start riofs manager with this config");
}

static void report_chains(struct exam *exam, const struct status_chains *chains)
{
	const char *thing = exam->config.meta;
	u32 nr = exam->table->nr_chains;

	if (chains->nr_unavailable)
		exam_fail(
			exam, "chains", thing,
			"%u of %u chains are unavailable, so some data cannot be reached; bring their servers back, which riofs status names",
			chains->nr_unavailable, nr);
	else if (chains->nr_degraded)
		exam_fail(
			exam, "chains", thing,
			"%u of %u chains are degraded, so some data has too few copies; bring their servers back, or wait until riofs status shows them synced",
			chains->nr_degraded, nr);
	else if (chains->nr_moving)
		exam_warn(
			exam, "chains", thing,
			"%u of %u chains are being moved, which takes bandwidth; wait until riofs status shows that done",
			chains->nr_moving, nr);
	else
		exam_ok(exam, "chains", thing,
			"every chain has all its copies");
}

static int examine_chains(const struct fleet *fleet)
{
	const struct chain_table *table = fleet->exam->table;
	struct sounding *by_store = calloc(table->nr_stores, sizeof(*by_store));
	struct status_chains chains;

	if (!by_store)
		return -ENOMEM;
	for (u32 i = 0; i < table->nr_stores; i++)
		by_store[i].error = -EHOSTDOWN;
	vector_for_each(server, &fleet->servers)
		if (server->store != NO_STORE)
			by_store[server->store] = server->sounding;
	chains = status_count_chains(table, by_store);
	free(by_store);
	report_manager(fleet->exam, &chains);
	/* With one copy, what is said of the servers says it all. */
	if (is_managed(fleet->exam))
		report_chains(fleet->exam, &chains);
	return 0;
}

static int examine_fleet(struct fleet *fleet)
{
	struct server *servers = fleet->servers.at;
	struct exam *exam = fleet->exam;
	u32 nr = fleet->servers.nr;
	struct error why;

	if (paths_try(exam, servers, nr, &why)) {
		exam_fail(exam, "path", "the servers", "not tried: %s",
			  why.text);
		return 0;
	}
	if (exam->table && members_find(exam, servers, nr))
		return -ENOMEM;
	for (u32 i = 0; i < nr; i++)
		if (servers[i].store != NO_STORE)
			fleet->is_found[servers[i].store] = true;
	for (u32 i = 0; i < nr; i++) {
		exam_progress(exam);
		report_server(fleet, &servers[i]);
	}
	if (exam->only_serves && members_are_blank(servers, nr))
		exam_fail(
			exam, "member", exam->config.meta,
			"no such metadata file, and no server has joined a cluster; run riofs format, and mount, on the host that is to have the mounts");
	return exam->table ? examine_chains(fleet) : 0;
}

void examine_servers(struct exam *exam)
{
	struct fleet fleet = { .exam = exam };

	if (list_servers(&fleet) || examine_fleet(&fleet))
		exam_fail(exam, "path", "the servers",
			  "out of memory; free some on this host");
	vector_for_each(server, &fleet.servers)
		free(server->paths);
	free(fleet.servers.at);
}
