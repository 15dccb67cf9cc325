// SPDX-License-Identifier: GPL-2.0
/*
 * A treap: no node outranks its parent. The ranks are hashes of the nodes'
 * addresses, so the depth is logarithmic in whatever order the keys come.
 */
#include "user/csd/tree.h"

#include "user/csd/table.h"

static u64 rank(const struct tree_node *node)
{
	return table_scramble(table_scramble((unsigned long)node));
}

static struct tree_node **towards(struct tree_node *node, u64 key)
{
	return key < node->key ? &node->lower : &node->higher;
}

void tree_add(struct tree_node **root, struct tree_node *node, u64 key)
{
	struct tree_node **lower = &node->lower, **higher = &node->higher;
	struct tree_node *rest;

	while (*root && rank(*root) > rank(node))
		root = towards(*root, key);
	for (rest = *root; rest; rest = *towards(rest, key)) {
		if (rest->key < key) {
			*lower = rest;
			lower = &rest->higher;
		} else {
			*higher = rest;
			higher = &rest->lower;
		}
	}
	*lower = NULL;
	*higher = NULL;
	node->key = key;
	*root = node;
}

void tree_remove(struct tree_node **root, struct tree_node *node)
{
	struct tree_node *lower = node->lower, *higher = node->higher;

	while (*root != node)
		root = towards(*root, node->key);
	while (lower && higher) {
		if (rank(lower) > rank(higher)) {
			*root = lower;
			root = &lower->higher;
			lower = lower->higher;
		} else {
			*root = higher;
			root = &higher->lower;
			higher = higher->lower;
		}
	}
	*root = lower ?: higher;
}

struct tree_node *tree_first_from(struct tree_node *root, u64 key)
{
	struct tree_node *first = NULL;

	while (root && root->key != key) {
		if (root->key > key)
			first = root;
		root = *towards(root, key);
	}
	return root ?: first;
}

struct tree_node *tree_last(struct tree_node *root)
{
	while (root && root->higher)
		root = root->higher;
	return root;
}
