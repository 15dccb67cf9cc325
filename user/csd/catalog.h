/* SPDX-License-Identifier: GPL-2.0 */
/*
 * All that the journal's records add up to: the index, the clients and the
 * chains' versions. A live mutation and a replayed one take the same way in.
 *
 * The catalog can be restated, as records that change nothing where it is
 * known and rebuild it where it is not. Mutations may come in between.
 */
#ifndef USER_CSD_CATALOG_H
#define USER_CSD_CATALOG_H

#include "user/csd/index.h"
#include "user/csd/journal.h"

/* Beyond this, the client that has not mutated for longest is forgotten. */
#define CATALOG_CLIENTS_MAX 4096U

/* Keyed by the client's id. */
struct catalog_client {
	struct table_node node;
	struct list_head link;
	struct dedup_client state;
	u64 results[RPC_SLOTS]; /* of those sequences; 0 but for an ATOMIC */
	u32 nr_slots; /* the later ones are unused */
};

struct catalog {
	struct index index;
	struct table clients;
	struct list_head clients_by_age; /* oldest first */
	u64 nr_slots; /* of all clients */
	u32 nr_chains; /* with a version */
	u32 chain_versions[LAYOUT_CHAINS_MAX];
};

/* How far a restatement has come. Starts zeroed. */
struct catalog_cursor {
	u32 part;
	size_t bucket;
};

/* @catalog starts zeroed. */
int catalog_init(struct catalog *catalog);
void catalog_destroy(struct catalog *catalog);

/* Returns 0, -EBADMSG, or -ENOMEM with the record applied in part. */
int catalog_apply(struct catalog *catalog, const struct record *record);

/* Never NULL: a stranger has a blank state. */
const struct dedup_client *catalog_client(const struct catalog *catalog,
					  u64 id);

/* The answer to the last mutation in @slot of that client. */
u64 catalog_result(const struct catalog *catalog, u64 id, u32 slot);

/* The bytes that a restatement takes, at most. */
u64 catalog_size(const struct catalog *catalog);

/*
 * Appends about @bytes more of a restatement. Returns 1 if it is complete, 0
 * if not, or the journal's error, after which it can go on.
 */
int catalog_restate(struct catalog *catalog, struct catalog_cursor *cursor,
		    struct journal *journal, u64 bytes);

int catalog_restate_span(const struct index_span *span,
			 struct journal *journal);

void catalog_encode_block(struct disk_block *out, const struct block *block);

#endif
