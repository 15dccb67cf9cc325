/* SPDX-License-Identifier: GPL-2.0 */
/* Asking many servers once how they are, with heartbeats that grant nothing. */
#ifndef USER_SERVERS_SURVEY_H
#define USER_SERVERS_SURVEY_H

#include "user/chains/table.h"
#include "user/meta/meta.h"

struct rio_loop;

struct sounding {
	struct addr addr; /* the caller's to set; zeros fail at once */
	/* The same: zeros take any store, and a blank one joins the cluster. */
	u8 expected[RPC_UUID_SIZE];
	int error; /* then @why has the cause */
	struct error why;
	u32 refusal; /* the status of a greeting that the server refused */
	u8 uuid[RPC_UUID_SIZE];
	u64 incarnation;
	u32 loss_epoch;
	u64 table_version;
	u64 total_bytes;
	u64 free_bytes;
	u64 used_bytes;
	u64 copied_bytes;
	u64 mended_blocks;
	bool dropping;
	struct chain_table *slice; /* the caller's to free; or NULL */
};

/*
 * Takes seconds at most. A server with a table gives its slice if @slices is
 * set. What keeps this host from asking is each sounding's error.
 */
void survey_run(const struct meta_cluster *cluster, struct sounding *soundings,
		u32 nr, bool slices);

/* For links to a whole cluster. */
int survey_create_loop(struct rio_loop **loop, struct error *err);
u64 survey_draw_origin(void);

#endif
