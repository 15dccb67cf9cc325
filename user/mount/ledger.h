/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a daemon knows of its mount, in memory that outlives it. The daemon that
 * takes over copies that into a ledger of its own.
 *
 * A kill can come between any two stores. So what is counted here is counted
 * before the kernel is told, and released after: a kill may leak a reference,
 * and never loses one.
 */
#ifndef USER_MOUNT_LEDGER_H
#define USER_MOUNT_LEDGER_H

#include <sys/stat.h>
#include <sys/statvfs.h>

#include "user/client/client.h"
#include "user/mount/fuse_abi.h"

/* Covers the head, the kept part of every entry, and the keeper's messages. */
#define LEDGER_VERSION 2

struct ledger_head {
	u64 mount_id;
	u8 meta_uuid[RPC_UUID_SIZE];
	struct client_identity client;
	u32 timeout_ms;
	bool ro;
	/* The kernel's first request, with only the flags that were agreed. */
	struct {
		struct fuse_in_header header;
		struct fuse_init_in body;
	} init;
	/* The latest answers, which the keeper repeats. */
	struct fuse_attr root;
	struct fuse_kstatfs usage;
};

enum ledger_kind {
	LEDGER_NODE = 1,
	LEDGER_SLOW_FILE,
	LEDGER_KINDS,
};

struct ledger;

/* Returns NULL, with errno set. */
struct ledger *ledger_create(void);

/* Frees every entry. */
void ledger_destroy(struct ledger *ledger);

struct ledger_head *ledger_head(struct ledger *ledger);
int ledger_fd(const struct ledger *ledger);

void ledger_note_root(struct ledger *ledger, const struct stat *st);
void ledger_note_usage(struct ledger *ledger, const struct statvfs *st);

/*
 * A zeroed entry, or NULL. Those of one kind have one size. An entry begins with
 * an inode number, and counts once that is set. Any thread may call these.
 */
void *ledger_alloc(struct ledger *ledger, enum ledger_kind kind, u32 size);
void ledger_free(struct ledger *ledger, void *entry);

/* These two read the ledger of a dead daemon. */
int ledger_read_head(int fd, struct ledger_head *head);

/* @visit may read @size bytes of each entry, and returns 0 or an error. */
int ledger_read(int fd, enum ledger_kind kind, u32 size,
		int (*visit)(void *arg, const void *entry), void *arg);

#endif
