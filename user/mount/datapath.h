/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Who moves a file's bytes: kio.ko (fast.c) or the daemon (slow.c). A data path
 * knows what this mount has written, and nothing of the metadata store.
 */
#ifndef USER_MOUNT_DATAPATH_H
#define USER_MOUNT_DATAPATH_H

#include <sys/types.h>

#include "user/client/client.h"
#include "user/meta/meta.h"
#include "user/mount/node.h"

enum data_sync {
	DATA_WRITEBACK, /* the servers have the writes */
	DATA_STABLE, /* and so do their disks */
};

enum data_refresh {
	DATA_KEEP_PAGES,
	DATA_DROP_PAGES, /* another mount has written */
	DATA_NOWAIT, /* only let refused writes go on */
};

struct data_state {
	u64 generation;
	u64 size; /* including what is not yet written back */
	u64 written_end; /* of acknowledged writes since the last truncate */
	u64 writes; /* rises with each acknowledged write */
	u64 written_blocks; /* and by the blocks that it touches */
	u64 dirty_blocks; /* no more than these have yet to be written */
	s64 mtime_ns; /* of the last write, or 0 */
	bool mapped; /* by a mapping that FUSE does not know of */
};

typedef void counter_fn(void *arg, const char *name, u64 value);

struct datapath;

/* All but attach() need an attached node. */
struct datapath_ops {
	int (*attach)(struct datapath *path, struct node *node,
		      const struct meta_inode *inode);
	void (*detach)(struct datapath *path, struct node *node);
	/* An older generation is ignored; only a truncate lowers the size. */
	int (*refresh)(struct datapath *path, struct node *node,
		       const struct meta_inode *inode, enum data_refresh how);
	/* Sets the size; no earlier write lands behind it afterwards. */
	int (*cut)(struct datapath *path, struct node *node, u64 size);
	/* No page of @inode's hole is cached until the next generation. */
	int (*punch)(struct datapath *path, struct node *node,
		     const struct meta_inode *inode);
	/* Writes zeros, within one block of the file. May give CLIENT_STALE. */
	int (*zero)(struct datapath *path, struct node *node,
		    const struct meta_inode *inode, u64 pos, u32 len);
	/* Reports a failed write once. */
	int (*sync)(struct datapath *path, struct node *node,
		    enum data_sync how);
	/* Does not wait. */
	int (*state)(struct datapath *path, struct node *node,
		     struct data_state *state);
	void (*destroy)(struct datapath *path);

	/* Only where the daemon moves the bytes. A read is short at the end. */
	ssize_t (*read)(struct datapath *path, struct node *node, void *buf,
			size_t len, u64 pos, struct client_cancel *cancel);
	int (*write)(struct datapath *path, struct node *node, const void *buf,
		     size_t len, u64 pos, struct client_cancel *cancel);
	/*
	 * Writes behind every mount's appends, and moves *@pos, which is where
	 * FUSE takes the end to be, there. A request that is tried again keeps
	 * its range. @concurrent: it may have overtaken a piece of its own call.
	 */
	int (*append)(struct datapath *path, struct node *node, const void *buf,
		      size_t len, u64 *pos, bool concurrent,
		      struct client_cancel *cancel);

	/* Only where it does not, and the client's are not the whole story. */
	int (*set_table)(struct datapath *path,
			 const struct chain_table *table);
	int (*counters)(struct datapath *path, counter_fn *each, void *arg);
	/* @samples is empty. */
	int (*sample)(struct datapath *path, struct samples *samples);
};

struct datapath {
	const struct datapath_ops *ops;
	bool fast;
};

#endif
