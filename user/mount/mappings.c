// SPDX-License-Identifier: GPL-2.0
#include "user/mount/mappings.h"

#include "user/mount/fs.h"

void mappings_init(struct mappings *mappings)
{
	pthread_mutex_init(&mappings->lock, NULL);
	INIT_LIST_HEAD(&mappings->held);
}

static bool is_mapped(struct fs *fs, struct node *node)
{
	struct data_state state;
	bool mapped;

	pthread_mutex_lock(&node->lock);
	mapped = node->attached &&
		 !fs->path->ops->state(fs->path, node, &state) && state.mapped;
	pthread_mutex_unlock(&node->lock);
	return mapped;
}

bool mappings_adopt(struct fs *fs, struct node *node)
{
	bool adopted;

	pthread_mutex_lock(&fs->mappings.lock);
	adopted = list_empty(&node->mapping_link) && is_mapped(fs, node);
	if (adopted)
		list_add_tail(&node_find(&fs->nodes, node->ino)->mapping_link,
			      &fs->mappings.held);
	pthread_mutex_unlock(&fs->mappings.lock);
	return adopted;
}

bool mappings_have(struct fs *fs, struct node *node)
{
	bool held;

	pthread_mutex_lock(&fs->mappings.lock);
	held = !list_empty(&node->mapping_link);
	pthread_mutex_unlock(&fs->mappings.lock);
	return held;
}

void mappings_drop_ended(struct fs *fs)
{
	struct node *node, *next;

	pthread_mutex_lock(&fs->mappings.lock);
	list_for_each_entry_safe(node, next, &fs->mappings.held, mapping_link) {
		if (is_mapped(fs, node))
			continue;
		list_del_init(&node->mapping_link);
		meta_release(fs->meta, node->ino);
		node_put(&fs->nodes, node);
	}
	pthread_mutex_unlock(&fs->mappings.lock);
}
