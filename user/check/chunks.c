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

struct chunks {
	struct audit *audit;
	struct fleet *fleet;
	bool may_delete;
};

/* What a file's stores have of it. */
struct holdings {
	bool partial; /* a server is down */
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

static int delete_orphan(struct chunks *chunks, u32 store, u64 ino)
{
	int ret;

	if (!chunks->may_delete)
		return -ECANCELED;
	ret = client_store_delete(chunks->fleet->client, store, ino, NULL);
	if (ret)
		fleet_fail(chunks->fleet, store, ret);
	return ret ? -ECANCELED : 0;
}

/* An inode is made before its chunks, and outlives them. */
static int check_orphan(struct chunks *chunks, u32 store, u64 ino)
{
	const struct addr *server = &chunks->fleet->servers[store].addr;
	struct client_stored_file file;
	struct meta_inode inode;
	int ret = meta_get(chunks->audit->meta, ino, &inode);

	if (ret == -EUCLEAN || (!ret && S_ISREG(inode.mode)))
		return 0;
	if (ret && ret != -ESTALE)
		return ret;
	if (fleet_stat(chunks->fleet, store, ino, &file) && file.inode)
		audit_fault(chunks->audit,
			    FINDING("orphan", .ino = ino, .server = server),
			    delete_orphan(chunks, store, ino),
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
		return check_orphan(chunks, store, file->inode);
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

static void add_holding(struct fleet *fleet, u32 store,
			const struct meta_inode *inode, struct holdings *sum)
{
	const struct addr *server = &fleet->servers[store].addr;
	u64 deleted[RPC_TOMBSTONES / 64], end;
	struct client_stored_file file;

	if (!fleet_stat(fleet, store, inode->ino, &file) ||
	    !fleet_tombstones(fleet, store, inode->ino, deleted)) {
		sum->wiped |= fleet_is_wiped(fleet, store);
		sum->partial |= !fleet_is_wiped(fleet, store);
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
	u32 store;

	*sum = (struct holdings){ .oldest = ~0ULL };
	for (u32 i = 0; i < inode->layout.nr_stripes; i++)
		if (fleet_stripe_store(fleet, &inode->layout, i, &store))
			add_holding(fleet, store, inode, sum);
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
	struct chunks chunks = { audit, fleet, may_delete };
	int ret = 0;

	progress_begin("Checking the chunks", "files on servers", 0);
	for (u32 store = 0; !ret && store < fleet->nr_stores; store++) {
		ret = fleet_list(fleet, store, check_stored, &chunks);
		suspect_tombstones(&chunks, store);
	}
	ret = ret ?: examine_suspects(&chunks);
	progress_end();
	if (ret || !audit->repairing || !audit->inventory.unsettled ||
	    !fleet->nr_stores || fleet_first_down(fleet))
		return ret;
	return meta_skip_inodes(audit->meta, fleet->high_water) ?:
		       meta_set_settled(audit->meta);
}

/*
 * A file's stripes lie on consecutive stores. With the config's chunk size and
 * stripes, each store's last chunk tells which is the first, and all must agree.
 */
static int infer_first_store(const struct layout *layout, u32 nr_stores,
			     u32 store, const struct client_stored_file *file,
			     u32 *first)
{
	u32 stripe = file->end.index % layout->nr_stripes;
	u32 own = (store + nr_stores - stripe) % nr_stores;

	if (file->end.offset > 1U << layout->chunk_shift ||
	    (*first != nr_stores && *first != own))
		return -ECANCELED;
	*first = own;
	return 0;
}

int chunks_recover(struct fleet *fleet, struct meta_inode *inode)
{
	struct layout *layout = &inode->layout;
	u32 nr = fleet->nr_stores, first = nr;

	layout->chunk_shift = fleet->config->chunk_shift;
	layout->nr_stripes = min_t(u32, fleet->config->stripes, nr);
	for (u32 store = 0; store < nr; store++) {
		struct client_stored_file file;

		if (!fleet_stat(fleet, store, inode->ino, &file))
			return -ECANCELED;
		inode->generation = max_t(u64, inode->generation,
					  file.generation);
		if (!file.nr_blocks)
			continue;
		if (infer_first_store(layout, nr, store, &file, &first))
			return -ECANCELED;
		inode->blocks += file.nr_blocks;
		inode->size =
			max_t(u64, inode->size,
			      position_in_file(&file.end, layout->chunk_shift));
	}
	if (first == nr)
		return nr ? -ENODATA : -ECANCELED;
	for (u32 i = 0; i < layout->nr_stripes; i++)
		layout->chains[i] = (first + i) % nr;
	return 0;
}
