/* SPDX-License-Identifier: GPL-2.0 */
/* What an examination learns of each server, before it is judged. */
#ifndef USER_DOCTOR_SERVER_H
#define USER_DOCTOR_SERVER_H

#include "user/doctor/exam.h"
#include "user/rio/rio.h"

struct path {
	bool local; /* through shared memory, and not by @route */
	struct rio_route route;
	int error; /* then @why has the cause */
	struct error why;
	u32 wire_version;
	/* Small messages pass, also after large ones have failed. */
	bool drops_large;
	bool drops_writes; /* those were on their way to the server */
};

struct server {
	struct addr addr;
	struct path *paths;
	u32 nr_paths;
	u32 home; /* the store that the table has at its address, or NO_STORE */
	u32 store; /* the one that has answered there, or NO_STORE */
	bool undecided; /* there were too many stores to ask it for */
	struct sounding sounding;
};

static inline bool server_answers(const struct server *server)
{
	for (u32 i = 0; i < server->nr_paths; i++)
		if (!server->paths[i].error || server->paths[i].drops_large)
			return true;
	return false;
}

/* Tries every path, as a visitor. Fails only if this host cannot try any. */
int paths_try(struct exam *exam, struct server *servers, u32 nr,
	      struct error *err);

/* These two greet the servers that answer, so that no blank store joins. */

/* With the table: sets each one's @store, @sounding and @undecided. */
int members_find(struct exam *exam, struct server *servers, u32 nr);
/* Without it: whether some answer, and none of those is in any cluster. */
bool members_are_blank(struct server *servers, u32 nr);

#endif
