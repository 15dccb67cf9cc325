// SPDX-License-Identifier: GPL-2.0
#include "user/mount/reaper.h"

#include <stdlib.h>

#include "user/mount/file.h"
#include "user/mount/patience.h"

struct reaper {
	pthread_t thread;
	pthread_mutex_t lock; /* inside the node table's */
	pthread_cond_t changed;
	struct list_head queue; /* has a reference to each node */
	bool stopping;
	bool failed;
};

/* Takes over the caller's reference, unless the node is queued already. */
static bool enqueue(struct reaper *reaper, struct node *node)
{
	bool added;

	pthread_mutex_lock(&reaper->lock);
	added = list_empty(&node->reap_link);
	if (added)
		list_add_tail(&node->reap_link, &reaper->queue);
	pthread_cond_signal(&reaper->changed);
	pthread_mutex_unlock(&reaper->lock);
	return added;
}

/* Returns NULL when the queue is empty and no more will come. */
static struct node *dequeue(struct reaper *reaper)
{
	struct node *node;

	pthread_mutex_lock(&reaper->lock);
	while (list_empty(&reaper->queue) && !reaper->stopping)
		pthread_cond_wait(&reaper->changed, &reaper->lock);
	node = list_first_entry_or_null(&reaper->queue, struct node, reap_link);
	if (node)
		list_del_init(&node->reap_link);
	pthread_mutex_unlock(&reaper->lock);
	return node;
}

/* After a failure, clean files do not each wait for the same dead server. */
static void drain(struct fs *fs, bool even_if_known)
{
	struct reaper *reaper = fs->reaper;
	bool flush = true;
	struct node *node;

	while ((node = dequeue(reaper))) {
		pthread_mutex_lock(&node->io_lock);
		if ((even_if_known || !node->lookups) &&
		    file_retire(fs, node, flush)) {
			reaper->failed = true;
			flush = false;
		}
		pthread_mutex_unlock(&node->io_lock);
		node_put(&fs->nodes, node);

		pthread_mutex_lock(&reaper->lock);
		flush |= list_empty(&reaper->queue);
		pthread_mutex_unlock(&reaper->lock);
	}
}

static void *reap(void *fs)
{
	patience_of_mount(fs);
	drain(fs, false);
	return NULL;
}

int reaper_start(struct fs *fs)
{
	struct reaper *reaper = calloc(1, sizeof(*reaper));
	int ret;

	if (!reaper)
		return -ENOMEM;
	pthread_mutex_init(&reaper->lock, NULL);
	pthread_cond_init(&reaper->changed, NULL);
	INIT_LIST_HEAD(&reaper->queue);
	fs->reaper = reaper;
	ret = -pthread_create(&reaper->thread, NULL, reap, fs);
	if (ret) {
		fs->reaper = NULL;
		free(reaper);
	}
	return ret;
}

static bool retire_at_once(struct fs *fs, struct node *node)
{
	bool done;

	if (pthread_mutex_trylock(&node->io_lock))
		return false;
	done = !node->attached;
	if (done && !node->lookups)
		file_retire(fs, node, false);
	pthread_mutex_unlock(&node->io_lock);
	return done;
}

void reaper_forget(struct fs *fs, struct node *node, u64 count)
{
	if (atomic_fetch_sub(&node->lookups, count) != count ||
	    retire_at_once(fs, node))
		return;
	if (!enqueue(fs->reaper, node_find(&fs->nodes, node->ino)))
		node_put(&fs->nodes, node);
}

static void enqueue_last(struct node *node, void *reaper)
{
	enqueue(reaper, node);
}

int reaper_stop(struct fs *fs)
{
	struct reaper *reaper = fs->reaper;
	int ret;

	pthread_mutex_lock(&reaper->lock);
	reaper->stopping = true;
	pthread_cond_signal(&reaper->changed);
	pthread_mutex_unlock(&reaper->lock);
	pthread_join(reaper->thread, NULL);

	node_take_all(&fs->nodes, enqueue_last, reaper);
	drain(fs, true);
	ret = meta_sync(fs->meta);
	if (reaper->failed)
		ret = -EIO;
	fs->reaper = NULL;
	free(reaper);
	return ret;
}
