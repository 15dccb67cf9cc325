// SPDX-License-Identifier: GPL-2.0
/*
 * Mounts may be at work, so what differs from the inventory is only a suspect.
 * It becomes a finding if the servers still show it between two looks at the
 * live metadata that give no reason for it.
 */
#include "user/check/chunks.h"

#include <sys/stat.h>

#include "user/meta/admin.h"
#include "user/util/progress.h"

#define LOOKS_MAX 5

struct chunks {
	struct audit *audit;
	struct fleet *fleet;
	bool may_delete;
	bool incomplete; /* some chain could not be asked */
};

/* What a file's chains have of it. */
struct holdings {
	bool partial; /* a chain's servers are down */
	bool wiped;
	const struct addr *deleted_on;
	const struct addr *newest_on;
	const struct addr *longest_on;
	u64 oldest; /* generation */
	u64 newest;
	u64 end;
	u64 nr_blocks;
};

static bool is_live_file(const struct item *item)
{
	return S_ISREG(item->type) && !(item->flags & ITEM_ORPHAN);
}

static int delete_orphan(struct chunks *chunks, u32 store,
			 const struct client_stored_file *part)
{
	struct layout layout = { LAYOUT_CHUNK_SHIFT_DEFAULT,
				 1,
				 { part->chain } };
	struct client_file file = { part->inode, 1, &layout, NULL };
	int ret;

	if (!chunks->may_delete)
		return -ECANCELED;
	ret = client_delete(chunks->fleet->client, &file, 1, NULL);
	if (ret)
		fleet_fail(chunks->fleet, store, ret);
	return ret ? -ECANCELED : 0;
}

/* An inode is made before its chunks, and outlives them. */
static int check_orphan(struct chunks *chunks, u32 store,
			const struct client_stored_file *listed)
{
	const struct addr *server = &chunks->fleet->servers[store].addr;
	struct client_stored_file file;
	struct meta_inode inode;
	u64 ino = listed->inode;
	int ret = meta_get(chunks->audit->meta, ino, &inode);

	if (ret == -EUCLEAN || (!ret && S_ISREG(inode.mode)))
		return 0;
	if (ret && ret != -ESTALE)
		return ret;
	fleet_refresh(chunks->fleet);
	if (fleet_serves(chunks->fleet, store, listed->chain) &&
	    fleet_stat(chunks->fleet, store, ino, listed->chain, &file) &&
	    file.inode)
		audit_fault(chunks->audit,
			    FINDING("orphan", .ino = ino, .server = server),
			    delete_orphan(chunks, store, &file),
			    "%llu bytes of chunks belong to no file",
			    file.nr_blocks * RPC_BLOCK_SIZE);
	return chunks->audit->error;
}

static int check_stored(void *arg, u32 store,
			const struct client_stored_file *file)
{
	struct chunks *chunks = arg;
	struct audit *audit = chunks->audit;
	const struct addr *server = &chunks->fleet->servers[store].addr;
	struct item *item = inventory_find(&audit->inventory, file->inode);

	progress_add(1);
	if (item && item_needs_inode(item))
		return 0;
	if (!item || !S_ISREG(item->type))
		return check_orphan(chunks, store, file);
	if (!is_live_file(item) && audit->repairing &&
	    audit->inventory.unsettled)
		audit_keep_tmpfile(audit, item);
	if (!is_live_file(item))
		return audit->error;
	if (file->nr_lost)
		audit_note(
			audit,
			FINDING("lost-blocks", .ino = item->ino,
				.server = server),
			-ECANCELED,
			"%llu of its blocks are lost; restore or remove the file (riofs scrub gives the ranges)",
			file->nr_lost);
	if (file->generation > item->generation ||
	    position_in_file(&file->end, item->chunk_shift) > item->size)
		item->flags |= ITEM_SUSPECT;
	return 0;
}

static void suspect_tombstones(struct chunks *chunks, u32 store)
{
	u64 deleted[RPC_TOMBSTONES / 64], known = 0;

	vector_for_each(item, &chunks->audit->inventory.items) {
		u64 window = item->ino / RPC_TOMBSTONES + 1;

		if (!is_live_file(item))
			continue;
		if (window != known &&
		    !fleet_tombstones(chunks->fleet, store, item->ino, deleted))
			return;
		known = window;
		if (is_tombstone(deleted, item->ino))
			item->flags |= ITEM_SUSPECT;
	}
}

/* The last member has committed the most. Returns false if none answers. */
static bool ask_chain(struct fleet *fleet, u32 chain, u64 ino,
		      struct client_stored_file *file, u64 *deleted,
		      const struct addr **server)
{
	struct replicas before, after;

	for (u32 look = 0; look < LOOKS_MAX; look++) {
		u32 store;

		fleet_replicas(fleet, chain, &before);
		if (!before.nr)
			return false;
		store = before.stores[before.nr - 1];
		*server = &fleet->servers[store].addr;
		if (!fleet_stat(fleet, store, ino, chain, file) ||
		    !fleet_tombstones(fleet, store, ino, deleted))
			continue;
		/* Or it may have left the chain, and dropped its part. */
		fleet_refresh(fleet);
		fleet_replicas(fleet, chain, &after);
		if (after.version == before.version)
			return true;
	}
	return false;
}

static void add_holding(struct fleet *fleet, u32 chain,
			const struct meta_inode *inode, struct holdings *sum)
{
	u64 deleted[RPC_TOMBSTONES / 64], end;
	struct client_stored_file file;
	const struct addr *server;

	if (!ask_chain(fleet, chain, inode->ino, &file, deleted, &server)) {
		struct replicas replicas;

		fleet_replicas(fleet, chain, &replicas);
		sum->wiped |= replicas.wiped;
		sum->partial |= !replicas.wiped;
		return;
	}
	if (is_tombstone(deleted, inode->ino))
		sum->deleted_on = server;
	if (file.generation > sum->newest) {
		sum->newest = file.generation;
		sum->newest_on = server;
	}
	end = position_in_file(&file.end, inode->layout.chunk_shift);
	if (end > sum->end) {
		sum->end = end;
		sum->longest_on = server;
	}
	sum->oldest = min_t(u64, sum->oldest, file.generation);
	sum->nr_blocks += file.nr_blocks;
}

static void sum_holdings(struct fleet *fleet, const struct meta_inode *inode,
			 struct holdings *sum)
{
	*sum = (struct holdings){ .oldest = ~0ULL };
	for (u32 i = 0; i < inode->layout.nr_stripes; i++)
		if (stripe_is_first(&inode->layout, i))
			add_holding(fleet, inode->layout.chains[i], inode, sum);
}

static int follow(struct chunks *chunks, const struct meta_inode *inode,
		  const struct holdings *sum, u64 size)
{
	struct meta_chunks found = {
		.generation = max_t(u64, inode->generation, sum->newest),
		/* Or what a wiped server had would vanish without an error. */
		.size = sum->wiped ? max_t(u64, size, inode->size) : size,
		.nr_blocks = sum->nr_blocks,
	};

	if (sum->partial)
		return -ECANCELED;
	return meta_follow_chunks(chunks->audit->meta, inode, &found);
}

static void note_deleted(struct chunks *chunks, struct item *item,
			 const struct holdings *sum)
{
	bool gone = !sum->partial && !sum->wiped && !sum->nr_blocks;

	audit_fault(
		chunks->audit,
		FINDING("deleted", .ino = item->ino, .server = sum->deleted_on),
		gone && chunks->may_delete ? audit_doom(item) : -ECANCELED,
		"its data has been deleted%s",
		gone ? "" :
		       ", at least here; copy what can be read, and remove it");
}

static void note_newer(struct chunks *chunks, const struct meta_inode *inode,
		       const struct holdings *sum)
{
	audit_fault(
		chunks->audit,
		FINDING("generation", .ino = inode->ino,
			.server = sum->newest_on),
		follow(chunks, inode, sum, sum->end),
		"it was cut without the metadata's knowledge; its size is %llu, and its data ends at %llu",
		inode->size, sum->end);
}

static void note_partly_cut(struct chunks *chunks,
			    const struct meta_inode *inode,
			    const struct holdings *sum)
{
	audit_note(
		chunks->audit,
		FINDING("partly-cut", .ino = inode->ino,
			.server = sum->newest_on),
		-ECANCELED,
		"a cut that the metadata does not know has reached only some of its servers; restore or remove the file");
}

static void note_longer(struct chunks *chunks, const struct meta_inode *inode,
			const struct holdings *sum)
{
	audit_fault(chunks->audit,
		    FINDING("size", .ino = inode->ino,
			    .server = sum->longest_on),
		    follow(chunks, inode, sum, sum->end),
		    "its size is %llu, but its data ends at %llu", inode->size,
		    sum->end);
}

/* Files may have been written since a cut that a dump shows as under way. */
static int end_old_cut(struct chunks *chunks, const struct meta_inode *inode,
		       const struct holdings *sum)
{
	int ret = follow(chunks, inode, sum, max_t(u64, inode->size, sum->end));

	return ret == -ECANCELED ? 0 : ret;
}

/* A writer drops its claim after its commit, so the claim is read first. */
static int examine(struct chunks *chunks, struct item *item)
{
	struct audit *audit = chunks->audit;
	bool unsettled = audit->inventory.unsettled;
	struct meta_inode before, inode;
	struct holdings sum;
	int claimed, ret = meta_get(audit->meta, item->ino, &before);

	if (ret)
		return ret;
	sum_holdings(chunks->fleet, &before, &sum);
	chunks->incomplete |= sum.partial;
	claimed = meta_is_claimed(audit->meta, item->ino);
	ret = claimed < 0 ? claimed : meta_get(audit->meta, item->ino, &inode);
	if (ret || !inode.nlink)
		return ret;
	if (sum.deleted_on)
		note_deleted(chunks, item, &sum);
	else if (!meta_same_content(&before, &inode) ||
		 (unsettled && !audit->repairing))
		return 0;
	else if (sum.newest > inode.generation + inode.cutting &&
		 sum.oldest < sum.newest)
		note_partly_cut(chunks, &inode, &sum);
	else if (sum.newest > inode.generation + inode.cutting)
		note_newer(chunks, &inode, &sum);
	else if (inode.cutting && unsettled && sum.oldest > inode.generation)
		return end_old_cut(chunks, &inode, &sum);
	else if (!inode.cutting && !claimed && sum.end > inode.size)
		note_longer(chunks, &inode, &sum);
	return audit->error;
}

static int examine_suspects(struct chunks *chunks)
{
	vector_for_each(item, &chunks->audit->inventory.items) {
		int ret = item->flags & ITEM_SUSPECT ? examine(chunks, item) :
						       0;

		/* Damage is reported elsewhere. */
		if (ret && ret != -ESTALE && ret != -EUCLEAN)
			return ret;
	}
	audit_unlink_doomed(chunks->audit);
	return chunks->audit->error;
}

int chunks_check(struct audit *audit, struct fleet *fleet, bool may_delete)
{
	struct chunks chunks = { audit, fleet, may_delete, false };
	int ret = 0;

	progress_begin("Checking the chunks", "files on servers", 0);
	for (u32 store = 0; !ret && store < fleet->nr_stores; store++) {
		ret = fleet_list(fleet, store, 0, check_stored, &chunks);
		suspect_tombstones(&chunks, store);
	}
	ret = ret ?: examine_suspects(&chunks);
	progress_end();
	if (ret || !audit->repairing || !audit->inventory.unsettled ||
	    !fleet->nr_stores || fleet_first_down(fleet) || chunks.incomplete)
		return ret;
	return meta_skip_inodes(audit->meta, fleet->high_water) ?:
		       meta_set_settled(audit->meta);
}

struct inference {
	struct fleet *fleet;
	struct meta_inode *inode;
	u32 first; /* chain, or LAYOUT_CHAINS_MAX */
};

/*
 * A file's stripes are consecutive chains. With the config's chunk size and
 * stripes, each part's last chunk tells which is the first, and all must agree.
 * Returns 1 behind the file's parts.
 */
static int infer(void *arg, u32 store, const struct client_stored_file *part)
{
	struct inference *inference = arg;
	struct meta_inode *inode = inference->inode;
	const struct layout *layout = &inode->layout;
	u32 nr_chains = meta_cluster(inference->fleet->meta)->nr_chains;
	u32 stripe = part->end.index % layout->nr_stripes;
	u32 first = (part->chain + nr_chains - stripe) % nr_chains;
	struct replicas replicas;

	if (part->inode != inode->ino)
		return 1;
	inode->generation = max_t(u64, inode->generation, part->generation);
	if (!part->nr_blocks)
		return 0;
	if (part->end.offset > 1U << layout->chunk_shift ||
	    (inference->first != LAYOUT_CHAINS_MAX &&
	     inference->first != first))
		return -ECANCELED;
	inference->first = first;
	fleet_replicas(inference->fleet, part->chain, &replicas);
	if (replicas.stores[0] == store)
		inode->blocks += part->nr_blocks;
	inode->size = max_t(u64, inode->size,
			    position_in_file(&part->end, layout->chunk_shift));
	return 0;
}

static bool can_ask_all_chains(struct fleet *fleet)
{
	struct replicas replicas;

	for (u32 i = 0; i < meta_cluster(fleet->meta)->nr_chains; i++) {
		fleet_replicas(fleet, i, &replicas);
		if (!replicas.nr)
			return false;
	}
	return true;
}

int chunks_recover(struct fleet *fleet, struct meta_inode *inode)
{
	struct inference inference = { fleet, inode, LAYOUT_CHAINS_MAX };
	struct layout *layout = &inode->layout;
	u64 version;

	if (!fleet->nr_stores)
		return -ECANCELED;
	fleet_refresh(fleet);
	version = fleet->table->version;
	layout->chunk_shift = fleet->config->chunk_shift;
	layout->nr_stripes = min_t(u32, fleet->nr_stripes,
				   fleet->table->nr_chains);
	for (u32 store = 0; store < fleet->nr_stores; store++)
		if (fleet_list(fleet, store, inode->ino, infer, &inference) < 0)
			return -ECANCELED;
	fleet_refresh(fleet);
	if (fleet->table->version != version || !can_ask_all_chains(fleet))
		return -ECANCELED;
	if (inference.first == LAYOUT_CHAINS_MAX)
		return -ENODATA;
	for (u32 i = 0; i < layout->nr_stripes; i++)
		layout->chains[i] = (inference.first + i) %
				    fleet->table->nr_chains;
	return 0;
}
