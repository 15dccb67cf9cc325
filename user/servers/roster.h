/* SPDX-License-Identifier: GPL-2.0 */
/* Which of the cluster's stores is behind which address. Does no I/O. */
#ifndef USER_SERVERS_ROSTER_H
#define USER_SERVERS_ROSTER_H

#include "user/chains/stores.h"
#include "user/meta/table.h"

/* One configured server, and what greeting it gave. */
struct contact {
	struct addr addr;
	int error; /* then @why has the cause and the remedy */
	struct error why;
	u8 uuid[META_UUID_SIZE];
	u32 store; /* the result: an index into the stores */
};

/*
 * Gives each of the @nr contacts its own store, and new uuids to @stores. One that
 * answered as the wrong store gets -ENXIO, and the store that belongs there.
 */
int roster_place(struct contact *contacts, struct chain_store *stores, u32 nr,
		 struct error *err);

/*
 * The same for a mount, which also updates the addresses. Fails if an address is
 * unknown and of no use, or if no contact is of use.
 */
int roster_match(struct contact *contacts, struct chain_store *stores, u32 nr,
		 struct error *err);

/*
 * For a managed table: fills @servers, by store, from any @nr contacts. A store is
 * where it has answered, or else has its own address and an error: -ENXIO if it
 * is gone or another answers there, and -ENOENT if its index is free.
 */
void roster_locate(const struct contact *contacts, u32 nr,
		   const struct chain_table *table, struct contact *servers);

#endif
