/* SPDX-License-Identifier: GPL-2.0 */
/* A search tree of embedded nodes with distinct keys. An empty one is NULL. */
#ifndef USER_CSD_TREE_H
#define USER_CSD_TREE_H

#include "proto/base.h"

struct tree_node {
	struct tree_node *lower;
	struct tree_node *higher;
	u64 key;
};

void tree_add(struct tree_node **root, struct tree_node *node, u64 key);
void tree_remove(struct tree_node **root, struct tree_node *node);

/* The node with the lowest key from @key on, or NULL. */
struct tree_node *tree_first_from(struct tree_node *root, u64 key);
struct tree_node *tree_last(struct tree_node *root);

#endif
