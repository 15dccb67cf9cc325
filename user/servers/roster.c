// SPDX-License-Identifier: GPL-2.0
#include "user/servers/roster.h"

#include <uuid/uuid.h>

struct roster {
	struct contact *contacts;
	struct chain_store *stores;
	u32 nr;
	bool taken[LAYOUT_STORES_MAX];
};

static void assign(struct roster *roster, struct contact *contact, u32 store)
{
	contact->store = store;
	roster->taken[store] = true;
}

static u32 store_by_uuid(const struct roster *roster, const u8 *uuid)
{
	for (u32 i = 0; i < roster->nr; i++)
		if (!uuid_compare(roster->stores[i].uuid, uuid))
			return i;
	return NO_STORE;
}

static u32 store_by_address(const struct chain_store *stores, u32 nr,
			    const struct addr *addr)
{
	for (u32 i = 0; i < nr; i++)
		if (addr_equal(&stores[i].addr, addr))
			return i;
	return NO_STORE;
}

static int refuse_twin(const struct roster *roster,
		       const struct contact *contact, u32 store,
		       struct error *err)
{
	const struct contact *twin = roster->contacts;

	while (twin->store != store)
		twin++;
	return error_set(
		err, -EINVAL,
		"%s and %s serve the same store, or copies of it; list each server once, and give each its own directory",
		addr_str(&twin->addr), addr_str(&contact->addr));
}

/* A store is known by its uuid, wherever it answers. */
static int place_answer(struct roster *roster, struct contact *contact,
			struct error *err)
{
	static const u8 unseen[META_UUID_SIZE];
	u32 store = store_by_uuid(roster, contact->uuid);

	if (store == NO_STORE)
		store = store_by_uuid(roster, unseen);
	if (store == NO_STORE) {
		contact->error = error_set(
			&contact->why, -ENXIO,
			"%s: its store is none of this cluster's, so its directory was wiped or exchanged; start riofs csd there on the original directory",
			addr_str(&contact->addr));
		return 0;
	}
	if (roster->taken[store])
		return refuse_twin(roster, contact, store, err);
	uuid_copy(roster->stores[store].uuid, contact->uuid);
	assign(roster, contact, store);
	return 0;
}

/* A guess is safe: every connection insists on the store's uuid. */
static void place_silent(struct roster *roster)
{
	struct contact *end = roster->contacts + roster->nr;
	u32 spare = 0;

	for (struct contact *c = roster->contacts; c < end; c++) {
		u32 store;

		if (!c->error)
			continue;
		store = store_by_address(roster->stores, roster->nr, &c->addr);
		if (store != NO_STORE && !roster->taken[store])
			assign(roster, c, store);
	}
	for (struct contact *c = roster->contacts; c < end; c++) {
		if (c->store != NO_STORE)
			continue;
		while (roster->taken[spare])
			spare++;
		assign(roster, c, spare);
	}
}

int roster_place(struct contact *contacts, struct chain_store *stores, u32 nr,
		 struct error *err)
{
	struct roster roster = { contacts, stores, nr, {} };
	int ret = 0;

	for (u32 i = 0; i < nr; i++)
		contacts[i].store = NO_STORE;
	for (u32 i = 0; !ret && i < nr; i++)
		if (!contacts[i].error)
			ret = place_answer(&roster, &contacts[i], err);
	if (!ret)
		place_silent(&roster);
	return ret;
}

static int check_mountable(const struct contact *contacts,
			   const struct chain_store *stores, u32 nr,
			   struct error *err)
{
	u32 usable = 0;

	for (u32 i = 0; i < nr; i++)
		usable += !contacts[i].error;
	if (!usable)
		return error_set(
			err, contacts->error, "%s%s",
			nr > 1 ? "no server can be used; the first is " : "",
			contacts->why.text);
	for (const struct contact *c = contacts; c < contacts + nr; c++)
		if (c->error &&
		    store_by_address(stores, nr, &c->addr) == NO_STORE)
			return error_set(
				err, c->error,
				"%s (a server must answer the first time that its address is used)",
				c->why.text);
	return 0;
}

int roster_match(struct contact *contacts, struct chain_store *stores, u32 nr,
		 struct error *err)
{
	int ret = roster_place(contacts, stores, nr, err) ?:
			  check_mountable(contacts, stores, nr, err);

	for (u32 i = 0; !ret && i < nr; i++)
		stores[contacts[i].store].addr = contacts[i].addr;
	return ret;
}

static void locate_at_home(const struct chain_store *store,
			   const struct contact *contacts, u32 nr,
			   struct contact *server)
{
	const char *where = addr_str(&store->addr);
	char uuid[UUID_STR_LEN];

	uuid_unparse(store->uuid, uuid);
	server->addr = store->addr;
	if (store->role == STORE_FREE) {
		server->error = error_set(&server->why, -ENOENT, "unused");
		return;
	}
	server->error =
		error_set(&server->why, -ENXIO,
			  "%s: the store %s was wiped, exchanged or removed",
			  store_has_address(store) ? where : "no address",
			  uuid);
	for (u32 i = 0; store_is_present(store) && i < nr; i++)
		if (addr_equal(&contacts[i].addr, &store->addr) &&
		    (contacts[i].error || uuid_is_null(store->uuid) ||
		     !uuid_compare(contacts[i].uuid, store->uuid)))
			*server = contacts[i];
	if (!server->error && uuid_is_null(store->uuid))
		server->error = error_set(
			&server->why, -EAGAIN,
			"%s: no manager has met it yet; start riofs manager",
			where);
}

void roster_locate(const struct contact *contacts, u32 nr,
		   const struct chain_table *table, struct contact *servers)
{
	for (u32 i = 0; i < table->nr_stores; i++)
		locate_at_home(&table->stores[i], contacts, nr, &servers[i]);
	for (u32 i = 0; i < nr; i++) {
		u32 store = chain_table_find(table, contacts[i].uuid);

		if (!contacts[i].error && store != NO_STORE &&
		    store_is_present(&table->stores[store]) &&
		    servers[store].error)
			servers[store] = contacts[i];
	}
	for (u32 i = 0; i < table->nr_stores; i++)
		servers[i].store = i;
}
