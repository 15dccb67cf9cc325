// SPDX-License-Identifier: GPL-2.0
/* The metadata store: the table and the managers' record, in transactions. */
#include <stdio.h>

#include "tests/model/chain/history.h"

#define TABLES_MAX 4096

static struct table tables[TABLES_MAX];
static u32 nr_tables;
static struct election record;

/* The first manager holds term 1. */
struct table *meta_reset(void)
{
	record = (struct election){ .term = 1 };
	tables[0] = (struct table){ .version = 1 };
	nr_tables = 1;
	world.table = tables;
	return tables;
}

struct table *meta_draft(const struct table *table)
{
	require(nr_tables < TABLES_MAX, who(META), "too many tables");
	tables[nr_tables] = *table;
	return &tables[nr_tables++];
}

static void trace_chain(u32 index, const struct chain *chain)
{
	static const char *const states[] = { "", ":syncing", ":offline" };
	static const char *const doubts[] = { "", ":restarted", ":crashed" };

	printf("%s: chain %u v%u, loss epoch %u:", who(META), index,
	       chain->version, chain->loss_epoch);
	for (u32 i = 0; i < chain->nr_members; i++) {
		const struct chain_member *member = &chain->members[i];

		printf(" s%u%s%s%s", member->store, states[member->state],
		       doubts[member->doubt],
		       member->leaving ? ":leaving" : "");
	}
	putchar('\n');
}

static void commit(const struct table *table)
{
	if (table->version != world.table->version + 1)
		return;
	for (u32 i = 0; report_run.tracing && i < world.nr_chains; i++)
		trace_chain(i, &table->chains[i]);
	history_check_table(world.table, table);
	world.table = table;
}

void meta_receive(const struct message *request)
{
	const struct election *expected = &request->election;
	struct message answer = *request;
	bool holds = expected->term == record.term;

	if (request->kind == META_CLAIM) {
		holds = expected->revision == record.revision;
		record.term += holds;
	}
	if (holds && request->kind == META_COMMIT)
		commit(request->table);
	else if (holds && request->kind != META_LOOK)
		record.revision++;
	answer.election = record;
	answer.table = world.table;
	net_answer(&answer, holds ? RPC_OK : RPC_E_DENIED);
}
