/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The manager's thread for all that may block: the election, reading and storing
 * the table, and the config file. The loop and it only leave notes for each other.
 */
#ifndef USER_MANAGER_CLERK_H
#define USER_MANAGER_CLERK_H

#include "user/config/config.h"
#include "user/meta/table.h"

struct clerk;

/* What has happened since the last look. The pointers become the reader's. */
struct clerk_news {
	u32 term; /* counts this process's terms; 0 while it is not elected */
	u64 term_ends; /* by manager_now_ms() */
	struct chain_table *table; /* a newer one, stable; or NULL */
	bool draft_ended; /* if it was stored, @table has it */
	struct config *config; /* the file has changed; or NULL */
	int failure; /* the manager has to end */
	struct error why;
};

/* From 1, and going on through a suspend. */
u64 manager_now_ms(void);

/* Adds to the eventfd @event whenever there is news. */
int clerk_start(const struct config *config, struct meta *meta, int event,
		struct clerk **clerk, struct error *err);

/* Resigns. No lease may be granted from here on. */
void clerk_stop(struct clerk *clerk);

void clerk_take_news(struct clerk *clerk, struct clerk_news *news);

/* Takes @draft, which follows the last table of @term. */
void clerk_submit(struct clerk *clerk, u32 term, struct chain_table *draft);

/* @idle_version is for the election record. */
void clerk_report(struct clerk *clerk, u64 idle_version, bool outdated);

#endif
