// SPDX-License-Identifier: GPL-2.0
/*
 * Which store each server has. A greeting that takes any store would make a blank
 * one join the cluster, so each names the store that it expects: first the one that
 * belongs at that address, and then those that have not been found elsewhere.
 */
#include <uuid/uuid.h>

#include "user/chains/stores.h"
#include "user/doctor/server.h"

#define GUESSES_MAX 16U

/* Greets those that have a store to expect, and takes that from them. */
static int greet(const struct meta_cluster *cluster, struct server *servers,
		 u32 nr)
{
	struct sounding *soundings = calloc(nr, sizeof(*soundings));
	u32 nr_greeted = 0;

	if (!soundings)
		return -ENOMEM;
	for (u32 i = 0; i < nr; i++) {
		servers[i].sounding.addr = servers[i].addr;
		if (!uuid_is_null(servers[i].sounding.expected))
			soundings[nr_greeted++] = servers[i].sounding;
	}
	if (nr_greeted)
		survey_run(cluster, soundings, nr_greeted, false);
	for (u32 i = 0, next = 0; i < nr; i++) {
		if (!uuid_is_null(servers[i].sounding.expected))
			servers[i].sounding = soundings[next++];
		uuid_clear(servers[i].sounding.expected);
	}
	free(soundings);
	return 0;
}

/* None has a random uuid, but the refusal says if it is in another cluster. */
static void expect_none(struct server *server)
{
	uuid_generate_random(server->sounding.expected);
}

static bool has_other_store(const struct server *server)
{
	return server->sounding.refusal == RPC_E_WRONG_STORE;
}

bool members_are_blank(struct server *servers, u32 nr)
{
	struct meta_cluster nobodys = {};
	u32 nr_answering = 0, nr_blank = 0;

	uuid_generate_random(nobodys.uuid);
	for (u32 i = 0; i < nr; i++) {
		if (server_answers(&servers[i])) {
			expect_none(&servers[i]);
			nr_answering++;
		}
	}
	if (greet(&nobodys, servers, nr))
		return false;
	for (u32 i = 0; i < nr; i++)
		nr_blank += has_other_store(&servers[i]);
	return nr_blank && nr_blank == nr_answering;
}

static int identify(struct exam *exam, struct server *servers, u32 nr)
{
	int ret = greet(&exam->cluster, servers, nr);

	for (struct server *s = servers; s < servers + nr; s++)
		if (s->store == NO_STORE && !uuid_is_null(s->sounding.uuid))
			s->store = chain_table_find(exam->table,
						    s->sounding.uuid);
	exam_progress(exam);
	return ret;
}

static u32 list_missing(const struct chain_table *table,
			const struct server *servers, u32 nr, u32 *missing)
{
	bool is_found[LAYOUT_STORES_MAX] = {};
	u32 nr_missing = 0;

	for (u32 i = 0; i < nr; i++)
		if (servers[i].store != NO_STORE)
			is_found[servers[i].store] = true;
	for (u32 i = 0; i < table->nr_stores; i++)
		if (!is_found[i] && store_is_present(&table->stores[i]) &&
		    !uuid_is_null(table->stores[i].uuid))
			missing[nr_missing++] = i;
	return nr_missing;
}

/* Servers that move tend to keep their order, so that is the first guess. */
static int find_moved(struct exam *exam, struct server *servers, u32 nr)
{
	const struct chain_store *stores = exam->table->stores;
	u32 missing[LAYOUT_STORES_MAX];
	u32 nr_missing = list_missing(exam->table, servers, nr, missing);
	u32 nr_guesses = min_t(u32, nr_missing, GUESSES_MAX);
	int ret = 0;

	for (u32 guess = 0; !ret && guess < nr_guesses; guess++) {
		u32 next = guess;

		for (struct server *s = servers; s < servers + nr; s++) {
			if (!guess)
				s->undecided = has_other_store(s);
			if (!s->undecided)
				continue;
			if (has_other_store(s))
				uuid_copy(s->sounding.expected,
					  stores[missing[next % nr_missing]]
						  .uuid);
			next++;
		}
		ret = identify(exam, servers, nr);
	}
	for (struct server *s = servers; s < servers + nr; s++)
		s->undecided = has_other_store(s) && nr_guesses < nr_missing;
	return ret;
}

int members_find(struct exam *exam, struct server *servers, u32 nr)
{
	for (struct server *s = servers; s < servers + nr; s++) {
		if (!server_answers(s))
			continue;
		if (s->home != NO_STORE)
			uuid_copy(s->sounding.expected,
				  exam->table->stores[s->home].uuid);
		if (uuid_is_null(s->sounding.expected))
			expect_none(s);
	}
	return identify(exam, servers, nr) ?: find_moved(exam, servers, nr);
}
