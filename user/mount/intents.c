// SPDX-License-Identifier: GPL-2.0
/*
 * An intent is made stable before a server acts on it. Otherwise a power cut
 * could bring back a file whose data is gone.
 */
#include "user/mount/intents.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "user/meta/kv.h"
#include "user/meta/roll.h"
#include "user/mount/recovery.h"
#include "user/mount/servers.h"
#include "user/util/clock.h"
#include "user/util/log.h"

#define ROUND_INTERVAL_MS 5000
/* A pause after waking, so that a run of unlinks shares its commits. */
#define GATHER_MS 100
#define LAST_ROUND_MS 5000
#define SUSPICION_INTERVAL_MS 1000
/* In the other rounds, each of many mounts looks only after its neighbour. */
#define ROUNDS_PER_CENSUS 12

struct collector {
	pthread_t thread;
	struct client_cancel cancel;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	u64 due_ms;
	bool stopping;
	bool finished;
	u64 suspect; /* a mount, or 0 */
	u64 suspected_ms;

	/* The thread's own */
	u32 rounds;
	u32 lapses;

	/* The same, for one round */
	bool probed;
	bool *dead_chains;
};

void recount_blocks(struct fs *fs, const struct meta_inode *inode)
{
	struct client_file file = {
		.inode = inode->ino,
		.generation = inode->generation,
		.layout = &inode->layout,
	};
	u64 blocks;

	static_assert(META_BLOCK == RPC_BLOCK_SIZE);
	if (inode->size &&
	    !client_file_blocks(fs->client, &file, inode->size, &blocks))
		meta_set_blocks(fs->meta, inode, blocks);
}

int intent_finish_cut(struct fs *fs, struct meta_inode *inode,
		      struct client_cancel *cancel)
{
	struct client_file file = {
		.inode = inode->ino,
		.generation = inode->generation + 1,
		.layout = &inode->layout,
	};
	int ret = meta_sync(fs->meta);

	if (!ret && inode->hole_end)
		ret = client_punch(fs->client, &file, inode->hole_start,
				   inode->hole_end, cancel);
	else if (!ret)
		ret = client_truncate(fs->client, &file, inode->size, cancel);
	if (!ret)
		ret = meta_finish_cut(fs->meta, inode->ino, inode->generation,
				      inode);
	if (!ret)
		recount_blocks(fs, inode);
	return ret;
}

struct client_cancel *collector_cancel(struct fs *fs)
{
	return &fs->collector->cancel;
}

bool collector_misses_servers(struct fs *fs)
{
	struct collector *collector = fs->collector;

	if (!collector->probed)
		collector->dead_chains = servers_dead_chains(fs);
	collector->probed = true;
	return collector->dead_chains;
}

bool drop_dead_stripes(struct fs *fs, struct layout *layout)
{
	struct collector *collector = fs->collector;
	u32 nr = layout->nr_stripes;

	if (!collector_misses_servers(fs))
		return false;
	layout->nr_stripes = 0;
	for (u32 i = 0; i < nr; i++)
		if (!collector->dead_chains[layout->chains[i]])
			layout->chains[layout->nr_stripes++] =
				layout->chains[i];
	return layout->nr_stripes < nr;
}

static int finish_cuts(struct fs *fs, u64 *inos, u32 nr)
{
	struct meta_inode inode;
	int error = 0;

	for (u32 i = 0; i < nr; i++) {
		/* Read first: whoever cuts holds the inode before that. */
		int ret = meta_get(fs->meta, inos[i], &inode);

		if (!ret && inode.cutting && !meta_held(fs->meta, inos[i]))
			ret = drop_dead_stripes(fs, &inode.layout) ?
				      -EHOSTDOWN :
				      intent_finish_cut(fs, &inode,
							&fs->collector->cancel);
		if (ret && ret != -ESTALE)
			error = ret;
	}
	return error;
}

/* Inodes whose chunks go in one call, and so share the servers' syncs. */
struct deletion {
	struct meta_inode inodes[META_INTENT_BATCH];
	struct client_file files[META_INTENT_BATCH];
	u32 nr_files;
};

/* Returns 0 if nothing is left of @ino once @deletion has been carried out. */
static int plan_deletion(struct fs *fs, struct deletion *deletion, u64 ino)
{
	struct meta_inode *inode = &deletion->inodes[deletion->nr_files];
	int ret = meta_get(fs->meta, ino, inode);
	bool partly;

	if (ret == -ESTALE)
		return 0;
	/* Since it was listed, a temporary file may have had a name. */
	if (ret || inode->nlink || meta_held(fs->meta, ino))
		return ret ?: -EAGAIN;
	if (!S_ISREG(inode->mode))
		return 0;
	partly = drop_dead_stripes(fs, &inode->layout);
	if (inode->layout.nr_stripes)
		deletion->files[deletion->nr_files++] = (struct client_file){
			.inode = ino,
			.generation = inode->generation + 1,
			.layout = &inode->layout,
		};
	return partly ? -EHOSTDOWN : 0;
}

static int finish_deletes(struct fs *fs, u64 *inos, u32 nr)
{
	struct deletion deletion;
	int error = 0, ret = 0;
	u32 done = 0;

	deletion.nr_files = 0;
	for (u32 i = 0; i < nr; i++) {
		int planned = plan_deletion(fs, &deletion, inos[i]);

		if (!planned)
			inos[done++] = inos[i];
		else if (planned != -EAGAIN)
			error = planned;
	}
	if (deletion.nr_files)
		ret = meta_sync(fs->meta) ?:
			      client_delete(fs->client, deletion.files,
					    deletion.nr_files,
					    &fs->collector->cancel);
	return ret ?: meta_finish_deletes(fs->meta, inos, done) ?: error;
}

static void sweep(struct fs *fs, enum meta_intent intent,
		  int (*finish)(struct fs *fs, u64 *inos, u32 nr))
{
	u64 inos[META_INTENT_BATCH], after = 0;
	int nr;

	do {
		int ret;

		nr = meta_list_intents(fs->meta, intent, after, inos);
		if (nr > 0)
			after = inos[nr - 1];
		ret = nr > 0 ? finish(fs, inos, nr) : nr;
		if (fs->collector->cancel.requested)
			return;
		if (ret)
			log_warn_ratelimited(
				"freeing the space of deleted or truncated files: %s; it will be tried again",
				strerror(-ret));
	} while (nr == META_INTENT_BATCH);
}

static void end_round(struct collector *collector)
{
	free(collector->dead_chains);
	collector->dead_chains = NULL;
	collector->probed = false;
}

/* Returns false before the last round. */
static bool await_round(struct collector *collector)
{
	bool more;

	pthread_mutex_lock(&collector->lock);
	while (!collector->stopping && clock_ms_until(collector->due_ms)) {
		struct timespec due = clock_timespec(collector->due_ms);

		pthread_cond_clockwait(&collector->changed, &collector->lock,
				       CLOCK_MONOTONIC, &due);
	}
	collector->due_ms = clock_now_ms() + ROUND_INTERVAL_MS;
	more = !collector->stopping;
	pthread_mutex_unlock(&collector->lock);
	return more;
}

static void check_own_lease(struct fs *fs)
{
	u32 lapses = meta_lapses(fs->meta);

	if (lapses != fs->collector->lapses)
		fs_enrol(fs);
	fs->collector->lapses = lapses;
}

static void look_for_the_dead(struct fs *fs)
{
	struct collector *collector = fs->collector;
	u64 suspect;

	pthread_mutex_lock(&collector->lock);
	suspect = collector->suspect;
	collector->suspect = 0;
	pthread_mutex_unlock(&collector->lock);
	if (suspect)
		recover_if_dead(fs, suspect);
	if (fs->config->etcd.name && ++collector->rounds % ROUNDS_PER_CENSUS)
		recover_dead_neighbours(fs);
	else
		recover_dead_mounts(fs);
}

static bool is_cancelled(void *arg)
{
	struct collector *collector = arg;

	return collector->cancel.requested;
}

static void *collect(void *arg)
{
	struct fs *fs = arg;
	bool more;

	kv_set_patience((struct kv_patience){ 0, is_cancelled, fs->collector });
	do {
		more = await_round(fs->collector);
		check_own_lease(fs);
		mappings_drop_ended(fs);
		claims_drop_idle(fs);
		look_for_the_dead(fs);
		sweep(fs, META_INTENT_DELETE, finish_deletes);
		sweep(fs, META_INTENT_CUT, finish_cuts);
		end_round(fs->collector);
	} while (more);
	if (!meta_drop_receipts(fs->meta, fs->mount_id))
		meta_leave_roll(fs->meta);

	pthread_mutex_lock(&fs->collector->lock);
	fs->collector->finished = true;
	pthread_cond_signal(&fs->collector->changed);
	pthread_mutex_unlock(&fs->collector->lock);
	return NULL;
}

int collector_start(struct fs *fs)
{
	struct collector *collector = calloc(1, sizeof(*collector));
	int ret;

	if (!collector)
		return -ENOMEM;
	pthread_mutex_init(&collector->lock, NULL);
	pthread_cond_init(&collector->changed, NULL);
	fs->collector = collector;
	recover_dead_mounts(fs);
	end_round(collector);
	ret = -pthread_create(&collector->thread, NULL, collect, fs);
	if (ret) {
		fs->collector = NULL;
		free(collector);
	}
	return ret;
}

void collector_wake(struct fs *fs)
{
	struct collector *collector = fs->collector;
	u64 due_ms = clock_now_ms() + GATHER_MS;

	pthread_mutex_lock(&collector->lock);
	if (due_ms < collector->due_ms) {
		collector->due_ms = due_ms;
		pthread_cond_signal(&collector->changed);
	}
	pthread_mutex_unlock(&collector->lock);
}

void collector_suspect(struct fs *fs, u64 mount)
{
	struct collector *collector = fs->collector;
	bool due;

	pthread_mutex_lock(&collector->lock);
	due = !clock_ms_until(collector->suspected_ms + SUSPICION_INTERVAL_MS);
	if (due) {
		collector->suspect = mount;
		collector->suspected_ms = clock_now_ms();
	}
	pthread_mutex_unlock(&collector->lock);
	if (due)
		collector_wake(fs);
}

void collector_stop(struct fs *fs)
{
	struct timespec end = clock_timespec(clock_now_ms() + LAST_ROUND_MS);
	struct collector *collector = fs->collector;

	pthread_mutex_lock(&collector->lock);
	collector->stopping = true;
	pthread_cond_signal(&collector->changed);
	/* Not pthread_clockjoin_np(), which ThreadSanitizer does not know. */
	while (!collector->finished &&
	       !pthread_cond_clockwait(&collector->changed, &collector->lock,
				       CLOCK_MONOTONIC, &end))
		;
	pthread_mutex_unlock(&collector->lock);
	client_cancel(fs->client, &collector->cancel);
	pthread_join(collector->thread, NULL);
	fs->collector = NULL;
	free(collector);
}
