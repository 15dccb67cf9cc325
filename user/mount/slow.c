// SPDX-License-Identifier: GPL-2.0
/* Nothing is cached here: a write is on the servers when it is answered. */
#include "user/mount/slow.h"

#include <stdlib.h>
#include <unistd.h>

#include "user/mount/ledger.h"
#include "user/util/clock.h"

/* How long a piece of an append waits for the one before it to arrive. */
#define PIECE_PATIENCE_MS 1000
#define PIECE_POLL_US 500

struct slow {
	struct datapath path;
	struct client *client;
	struct ledger *ledger;
};

struct reservation {
	u64 operation; /* the request that it is for, or 0 */
	u64 generation;
	u64 start;
};

/* It lives in the ledger. A daemon that takes over inherits all before @lock. */
struct slow_file {
	u64 ino;
	struct layout layout;
	struct client_unflushed unflushed;
	struct data_state state;
	u64 size_generation; /* the one that the last truncate began */
	struct reservation reserved; /* by the last append */
	pthread_mutex_t lock; /* for all from @state on */
	u32 nr_appends; /* under way */
	u64 fuse_end; /* where FUSE takes the last one to have ended */
};

#define SLOW_KEPT_SIZE offsetof(struct slow_file, lock)
static_assert(SLOW_KEPT_SIZE == 888, "this needs a new LEDGER_VERSION");

static struct slow *to_slow(struct datapath *path)
{
	return container_of(path, struct slow, path);
}

static struct client *client_of(struct datapath *path)
{
	return to_slow(path)->client;
}

static int add_file(struct datapath *path, struct node *node,
		    const struct slow_file *kept)
{
	struct slow_file *file = ledger_alloc(to_slow(path)->ledger,
					      LEDGER_SLOW_FILE, sizeof(*file));

	if (!file)
		return -ENOMEM;
	memcpy(file, kept, SLOW_KEPT_SIZE);
	pthread_mutex_init(&file->lock, NULL);
	node->slow = file;
	return 0;
}

static int slow_attach(struct datapath *path, struct node *node,
		       const struct meta_inode *inode)
{
	struct slow_file file = {
		.ino = inode->ino,
		.layout = inode->layout,
		.state.generation = inode->generation,
		.state.size = inode->size,
		.size_generation = inode->generation - inode->punches,
	};

	return add_file(path, node, &file);
}

static void slow_detach(struct datapath *path, struct node *node)
{
	ledger_free(to_slow(path)->ledger, node->slow);
	node->slow = NULL;
}

static int slow_refresh(struct datapath *path, struct node *node,
			const struct meta_inode *inode, enum data_refresh how)
{
	struct data_state *state = &node->slow->state;

	pthread_mutex_lock(&node->slow->lock);
	if (inode->generation > state->generation) {
		node->slow->size_generation = inode->generation -
					      inode->punches;
		if (node->slow->size_generation > state->generation) {
			state->size = 0;
			state->written_end = 0;
		}
		state->generation = inode->generation;
	}
	if (inode->generation == state->generation)
		state->size = max_t(u64, state->size, inode->size);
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

/* FUSE drops its pages of the hole by itself, after the reply. */
static int slow_punch(struct datapath *path, struct node *node,
		      const struct meta_inode *inode)
{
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

static int write_file(struct datapath *path, struct node *node,
		      const struct client_file *file, const void *buf,
		      size_t len, u64 pos, struct client_cancel *cancel)
{
	struct data_state *state = &node->slow->state;
	struct timespec now;
	int ret;

	if (pos > LAYOUT_FILE_SIZE_MAX - len)
		return -EFBIG;
	ret = client_write(client_of(path), file, buf, len, pos, cancel);
	if (ret)
		return ret;
	now = meta_now();
	pthread_mutex_lock(&node->slow->lock);
	if (file->generation >= node->slow->size_generation) {
		state->written_end = max_t(u64, state->written_end, pos + len);
		state->size = max_t(u64, state->size, pos + len);
	}
	state->writes++;
	state->written_blocks += DIV_ROUND_UP(pos % META_BLOCK + len,
					      META_BLOCK);
	state->mtime_ns = now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
	pthread_mutex_unlock(&node->slow->lock);
	return 0;
}

static int slow_write(struct datapath *path, struct node *node, const void *buf,
		      size_t len, u64 pos, struct client_cancel *cancel)
{
	struct client_file file;

	describe(path, node, &file);
	return write_file(path, node, &file, buf, len, pos, cancel);
}

/*
 * FUSE sends the pieces of an asynchronous write at once, and only their offsets
 * tell the order. After another mount's truncate those are too high as well, so
 * the wait ends when nothing is under way.
 */
static void begin_append(struct slow_file *file, u64 pos, bool concurrent)
{
	u64 deadline_ms = clock_now_ms() + PIECE_PATIENCE_MS;

	pthread_mutex_lock(&file->lock);
	while (concurrent && pos > file->state.size && pos != file->fuse_end) {
		if (file->nr_appends)
			deadline_ms = clock_now_ms() + PIECE_PATIENCE_MS;
		else if (!clock_ms_until(deadline_ms))
			break;
		pthread_mutex_unlock(&file->lock);
		usleep(PIECE_POLL_US);
		pthread_mutex_lock(&file->lock);
	}
	file->nr_appends++;
	pthread_mutex_unlock(&file->lock);
}

/* A range outlasts a punch and this daemon, but not a truncate. */
static int reserve(struct datapath *path, struct node *node,
		   struct client_file *file, u64 len, u64 *start,
		   struct client_cancel *cancel)
{
	struct word_op op = word_op_reserve(describe(path, node, file), len);
	struct reservation *last = &node->slow->reserved;
	bool has_range;
	u64 old;
	int ret;

	pthread_mutex_lock(&node->slow->lock);
	has_range = last->operation && last->operation == meta_operation() &&
		    last->generation >= node->slow->size_generation;
	*start = last->start;
	pthread_mutex_unlock(&node->slow->lock);
	if (has_range)
		return 0;

	ret = client_atomic(client_of(path), file, &op, &old, cancel);
	if (ret)
		return ret;
	*start = word_op_base(&op, old);
	pthread_mutex_lock(&node->slow->lock);
	last->start = *start;
	last->generation = file->generation;
	/* Last, in case we are killed here. */
	__atomic_store_n(&last->operation, meta_operation(), __ATOMIC_RELEASE);
	pthread_mutex_unlock(&node->slow->lock);
	return 0;
}

static void give_back(struct datapath *path, struct node *node,
		      const struct client_file *file, u64 start, u64 len,
		      struct client_cancel *cancel)
{
	struct word_op op = word_op_give_back(start, start + len);
	u64 old;

	pthread_mutex_lock(&node->slow->lock);
	node->slow->reserved.operation = 0;
	pthread_mutex_unlock(&node->slow->lock);
	client_atomic(client_of(path), file, &op, &old, cancel);
}

static int slow_append(struct datapath *path, struct node *node,
		       const void *buf, size_t len, u64 *pos, bool concurrent,
		       struct client_cancel *cancel)
{
	struct slow_file *slow = node->slow;
	struct client_file file;
	u64 start;
	int ret;

	begin_append(slow, *pos, concurrent);
	ret = reserve(path, node, &file, len, &start, cancel);
	if (!ret) {
		ret = write_file(path, node, &file, buf, len, start, cancel);
		/* After any other failure, the write could yet land. */
		if (ret == -ENOSPC || ret == -EFBIG)
			give_back(path, node, &file, start, len, cancel);
	}
	pthread_mutex_lock(&slow->lock);
	slow->nr_appends--;
	slow->fuse_end = ret ? *pos : *pos + len;
	pthread_mutex_unlock(&slow->lock);
	if (!ret)
		*pos = start;
	return ret;
}

static int slow_zero(struct datapath *path, struct node *node,
		     const struct meta_inode *inode, u64 pos, u32 len)
{
	static const u8 zeros[META_BLOCK];

	return slow_write(path, node, zeros, len, pos, NULL);
}

static void slow_destroy(struct datapath *path)
{
	free(to_slow(path));
}

static const struct datapath_ops slow_ops = {
	.attach = slow_attach,
	.detach = slow_detach,
	.refresh = slow_refresh,
	.cut = slow_cut,
	.punch = slow_punch,
	.zero = slow_zero,
	.sync = slow_sync,
	.state = slow_state,
	.destroy = slow_destroy,
	.read = slow_read,
	.write = slow_write,
	.append = slow_append,
};

struct datapath *slow_create(struct client *client, struct ledger *ledger)
{
	struct slow *slow = malloc(sizeof(*slow));

	if (!slow)
		return NULL;
	*slow = (struct slow){ { &slow_ops, false }, client, ledger };
	return &slow->path;
}

struct heir {
	struct datapath *path;
	struct node_table *nodes;
};

static int inherit_file(void *arg, const void *entry)
{
	const struct slow_file *kept = entry;
	struct heir *heir = arg;
	struct node *node = node_find(heir->nodes, kept->ino);
	int ret;

	if (!node)
		return 0;
	ret = node->attached ? add_file(heir->path, node, kept) : 0;
	node_put(heir->nodes, node);
	return ret;
}

int slow_inherit(struct datapath *path, struct node_table *nodes, int ledger_fd)
{
	struct heir heir = { path, nodes };

	return ledger_read(ledger_fd, LEDGER_SLOW_FILE, SLOW_KEPT_SIZE,
			   inherit_file, &heir);
}
