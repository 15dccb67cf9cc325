// SPDX-License-Identifier: GPL-2.0
/* Nothing is cached here: a write is on the servers when it is answered. */
#include "user/mount/slow.h"

#include <stdlib.h>

#include "user/util/clock.h"

struct slow {
	struct datapath path;
	struct client *client;
};

struct slow_file {
	struct layout layout;
	struct client_unflushed unflushed;
	pthread_mutex_t lock;
	struct data_state state;
};

static struct client *client_of(struct datapath *path)
{
	return container_of(path, struct slow, path)->client;
}

static int slow_attach(struct datapath *path, struct node *node,
		       const struct meta_inode *inode)
{
	struct slow_file *file = calloc(1, sizeof(*file));

	if (!file)
		return -ENOMEM;
	pthread_mutex_init(&file->lock, NULL);
	file->layout = inode->layout;
	file->state.generation = inode->generation;
	file->state.size = inode->size;
	node->slow = file;
	return 0;
}

static void slow_detach(struct datapath *path, struct node *node)
{
	free(node->slow);
	node->slow = NULL;
}

static int slow_refresh(struct datapath *path, struct node *node,
			const struct meta_inode *inode, enum data_refresh how)
{
	struct data_state *state = &node->slow->state;

	pthread_mutex_lock(&node->slow->lock);
	if (inode->generation > state->generation) {
		state->generation = inode->generation;
		state->size = inode->size;
		state->written_end = 0;
	} else if (inode->generation == state->generation) {
		state->size = max_t(u64, state->size, inode->size);
	}
	pthread_mutex_unlock(&node->slow->lock);
	return 0;
}

/* A write still under way is either cut on the servers, or refused there. */
static int slow_cut(struct datapath *path, struct node *node, u64 size)
{
	struct data_state *state = &node->slow->state;

	pthread_mutex_lock(&node->slow->lock);
	state->size = size;
	state->written_end = min_t(u64, state->written_end, size);
	pthread_mutex_unlock(&node->slow->lock);
	return 0;
}

static int slow_state(struct datapath *path, struct node *node,
		      struct data_state *state)
{
	pthread_mutex_lock(&node->slow->lock);
	*state = node->slow->state;
	pthread_mutex_unlock(&node->slow->lock);
	return 0;
}

/* Returns the file's size. */
static u64 describe(struct datapath *path, struct node *node,
		    struct client_file *file)
{
	struct data_state state;

	slow_state(path, node, &state);
	*file = (struct client_file){
		.inode = node->ino,
		.generation = state.generation,
		.layout = &node->slow->layout,
		.unflushed = &node->slow->unflushed,
	};
	return state.size;
}

static int slow_sync(struct datapath *path, struct node *node,
		     enum data_sync how)
{
	struct client_file file;
	u64 size = describe(path, node, &file);

	if (how == DATA_WRITEBACK)
		return 0;
	return client_flush(client_of(path), &file, size, NULL);
}

static ssize_t slow_read(struct datapath *path, struct node *node, void *buf,
			 size_t len, u64 pos, struct client_cancel *cancel)
{
	struct client_file file;
	u64 size = describe(path, node, &file);

	if (pos >= size || !len)
		return 0;
	len = min_t(u64, len, size - pos);
	return client_read(client_of(path), &file, buf, len, pos, cancel) ?:
		       (ssize_t)len;
}

static int slow_write(struct datapath *path, struct node *node, const void *buf,
		      size_t len, u64 pos, struct client_cancel *cancel)
{
	struct data_state *state = &node->slow->state;
	struct client_file file;
	struct timespec now;
	int ret;

	if (pos > LAYOUT_FILE_SIZE_MAX - len)
		return -EFBIG;
	describe(path, node, &file);
	ret = client_write(client_of(path), &file, buf, len, pos, cancel);
	if (ret)
		return ret;
	now = meta_now();
	pthread_mutex_lock(&node->slow->lock);
	if (state->generation == file.generation) {
		state->written_end = max_t(u64, state->written_end, pos + len);
		state->size = max_t(u64, state->size, pos + len);
	}
	state->writes++;
	state->mtime_ns = now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
	pthread_mutex_unlock(&node->slow->lock);
	return 0;
}

static void slow_destroy(struct datapath *path)
{
	free(container_of(path, struct slow, path));
}

static const struct datapath_ops slow_ops = {
	.attach = slow_attach,
	.detach = slow_detach,
	.refresh = slow_refresh,
	.cut = slow_cut,
	.sync = slow_sync,
	.state = slow_state,
	.destroy = slow_destroy,
	.read = slow_read,
	.write = slow_write,
};

struct datapath *slow_create(struct client *client)
{
	struct slow *slow = malloc(sizeof(*slow));

	if (!slow)
		return NULL;
	*slow = (struct slow){ .path.ops = &slow_ops, .client = client };
	return &slow->path;
}
