/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A cluster's metadata: its stores and chains, inodes and directories.
 *
 * Any thread may call anything, and each call is one transaction. Errors are
 * those of ext4, with -ESTALE for an inode number that is no longer in use and
 * -EUCLEAN for damage. Permissions are the caller's business.
 */
#ifndef USER_META_META_H
#define USER_META_META_H

#include <time.h>

#include "proto/layout/layout.h"
#include "user/util/addr.h"
#include "user/util/error.h"

#define META_UUID_SIZE 16
#define META_ROOT 1ULL
#define META_NAME_MAX 255
#define META_TARGET_MAX 4095
#define META_LINKS_MAX 65000
#define META_XATTR_SIZE_MAX (64U << 10)
/* For one inode. Each attribute takes its name, its value and 5 bytes. */
#define META_XATTRS_MAX 256
#define META_XATTR_SPACE_MAX (128U << 10)
#define META_BLOCK 4096U

struct config;
struct meta;

/* New files get @config's chunk size and stripes. */
int meta_open(const struct config *config, struct meta **meta,
	      struct error *err);
void meta_close(struct meta *meta);

/* Makes every earlier change stable. */
int meta_sync(struct meta *meta);

/* The store has stopped answering, so a call would wait; see kv_patience. */
bool meta_is_silent(struct meta *meta);

/* The cluster */

struct meta_cluster {
	u8 uuid[META_UUID_SIZE];
	u8 meta_uuid[META_UUID_SIZE];
	u32 nr_chains;
};

const struct meta_cluster *meta_cluster(const struct meta *meta);

/* No number up to @high_water is given out from now on. */
int meta_skip_inodes(struct meta *meta, u64 high_water);

/* Inodes */

struct meta_inode {
	u64 ino;
	u32 mode;
	u32 nlink;
	u32 uid;
	u32 gid;
	u32 rdev;
	u64 size; /* of a directory: how many entries it has */
	struct timespec atime;
	struct timespec mtime;
	struct timespec ctime;
	bool has_xattrs;
	bool linkable; /* from meta_tmpfile(), until its first name */

	/* Directories */
	u64 parent;
	u64 next_cookie;

	/* Regular files */
	u64 generation; /* from 1; rises when a cut is finished */
	u32 punches; /* the latest generations that no truncate has begun */
	u64 data_version; /* rises with every change of content or size */
	u64 blocks; /* of META_BLOCK bytes: the servers have no more */
	/* The servers may still have data in the hole, or else behind @size. */
	bool cutting;
	u64 hole_start;
	u64 hole_end; /* 0 unless a punch is under way */
	struct layout layout;
};

/* Whether writes in @generation count for the size: no truncate came after. */
static inline bool meta_size_follows(const struct meta_inode *inode,
				     u64 generation)
{
	return generation >= inode->generation - inode->punches &&
	       (!inode->cutting || inode->hole_end);
}

/* Adds to @inode's blocks, in memory, as far as its size allows. */
void meta_add_blocks(struct meta_inode *inode, u64 blocks);

/* The clock of file times: the one that the kernel stamps writes with. */
struct timespec meta_now(void);

/* Gives @inode, in memory, the times that a write at @mtime leaves. */
void meta_stamp_write(struct meta_inode *inode, struct timespec mtime);

int meta_get(struct meta *meta, u64 ino, struct meta_inode *inode);
int meta_readlink(struct meta *meta, u64 ino, char target[META_TARGET_MAX + 1]);

enum {
	META_SET_MODE = 1 << 0,
	META_SET_UID = 1 << 1,
	META_SET_GID = 1 << 2,
	META_SET_ATIME = 1 << 3,
	META_SET_MTIME = 1 << 4,
	META_DROP_SUID = 1 << 5,
	META_DROP_SGID = 1 << 6,
	/* These three give -EINPROGRESS while an earlier cut is unfinished. */
	META_GROW = 1 << 7, /* to @size, unless the file is larger */
	META_CUT = 1 << 8, /* set @size, and record the intent to cut there */
	META_PUNCH = 1 << 9, /* record the intent to cut from @start to @size */
};

struct meta_change {
	u32 what;
	u32 mode;
	u32 uid;
	u32 gid;
	u64 start;
	u64 size;
	struct timespec atime;
	struct timespec mtime;
};

/* A new mode is carried into the ACL. Times are kept within ext4's range. */
int meta_change(struct meta *meta, u64 ino, const struct meta_change *change,
		struct meta_inode *inode);

struct meta_writes {
	u64 generation;
	u64 end;
	u64 blocks; /* that they touched */
	struct timespec mtime;
};

/*
 * The size merges by maximum, unless a truncate has overtaken the writes. Raises
 * the data version by one.
 */
int meta_commit_writes(struct meta *meta, u64 ino,
		       const struct meta_writes *writes,
		       struct meta_inode *inode);

/* The servers' own count. Dropped if the file has changed since @seen. */
int meta_set_blocks(struct meta *meta, const struct meta_inode *seen,
		    u64 blocks);

/* Extended attributes. ACLs are among them, and kept in step with the mode. */

struct meta_xattr {
	const char *name;
	const void *value;
	size_t size;
};

enum {
	META_XATTR_CREATE = 1 << 0,
	META_XATTR_REPLACE = 1 << 1,
	META_XATTR_DROP_SGID = 1 << 2, /* if it is the access ACL */
};

int meta_set_xattr(struct meta *meta, u64 ino, const struct meta_xattr *xattr,
		   u32 flags);
int meta_remove_xattr(struct meta *meta, u64 ino, const char *name);

/* Returns the value's size, and copies nothing if @size is 0. */
int meta_get_xattr(struct meta *meta, u64 ino, const char *name, void *value,
		   size_t size);

/* Ends with the first result of @visit that is not 0. @visit may call us. */
int meta_list_xattrs(struct meta *meta, u64 ino,
		     int (*visit)(void *arg, const struct meta_xattr *xattr),
		     void *arg);

/* Intents: work on the servers that any mount may finish */

enum meta_intent {
	META_INTENT_CUT,
	META_INTENT_DELETE, /* of an inode that has lost its last name */
};

#define META_INTENT_BATCH 20

/* Lists inodes above @after, in order. Returns how many, or an error. */
int meta_list_intents(struct meta *meta, enum meta_intent intent, u64 after,
		      u64 inos[META_INTENT_BATCH]);

/* The servers were cut and left @generation. Repeatable. */
int meta_finish_cut(struct meta *meta, u64 ino, u64 generation,
		    struct meta_inode *inode);

/* The servers have dropped these, at most META_INTENT_BATCH. Repeatable. */
int meta_finish_deletes(struct meta *meta, const u64 *inos, u32 nr);

/*
 * A held inode is in use, and must not be deleted. Holds nest, and die with
 * their mount. One counts only if the inode still had a name, or another hold,
 * after it was taken.
 */
int meta_hold(struct meta *meta, u64 ino);
void meta_release(struct meta *meta, u64 ino);
bool meta_held(struct meta *meta, u64 ino);

/* For kv_keep_holds(). */
int meta_holds_fd(struct meta *meta);

/* A hold on this number says that a mount is at work on the cut of @ino. */
static inline u64 meta_cutter(u64 ino)
{
	return ino | 1ULL << 62;
}

/* Mounts: what one leaves behind if it dies */

#define META_CLAIM_BATCH 96

/* A hold on this number says that the mount @id lives. */
static inline u64 meta_mount(u64 id)
{
	return id | 3ULL << 61;
}

/*
 * Makes this process the mount *@id, or a new one if that is 0, until
 * meta_close().
 */
int meta_become_mount(struct meta *meta, u64 *id);

/* The lowest id above @after that has left a record; -ENOENT if none has. */
int meta_next_mount(struct meta *meta, u64 after, u64 *id);

/*
 * A claim says that the servers may have data of a file that no commit covers.
 * This mount makes it stable before it writes, so a crash cannot hide them.
 */
int meta_claim(struct meta *meta, u64 ino);

/* Lists a mount's claims above @after, in order. Returns how many, or an error. */
int meta_list_claims(struct meta *meta, u64 mount, u64 after,
		     u64 inos[META_CLAIM_BATCH]);
int meta_drop_claims(struct meta *meta, u64 mount, const u64 *inos, u32 nr);

/*
 * A change that must not be made twice leaves a receipt with the id that this
 * thread has set, or none for 0. If an earlier process of the same mount has
 * left that receipt, the change succeeds and does nothing.
 */
void meta_set_operation(u64 id);
u64 meta_operation(void);
int meta_drop_receipts(struct meta *meta, u64 mount);

/* Directories */

struct meta_new {
	u32 mode;
	u32 uid;
	u32 gid;
	u32 rdev;
	u32 umask; /* unless the directory has a default ACL */
	const char *target; /* of a symbolic link */
	bool claimed; /* as by meta_claim() */
};

int meta_lookup(struct meta *meta, u64 dir, const char *name,
		struct meta_inode *inode);

/* The same in one read. The inode may be gone by the time that it is used. */
int meta_lookup_ino(struct meta *meta, u64 dir, const char *name, u64 *ino);

int meta_create(struct meta *meta, u64 dir, const char *name,
		const struct meta_new *spec, struct meta_inode *inode);
int meta_link(struct meta *meta, u64 ino, u64 dir, const char *name,
	      struct meta_inode *inode);

/*
 * Makes an orphan that meta_link() accepts. It comes with a hold, which the
 * caller keeps until then.
 */
int meta_tmpfile(struct meta *meta, u64 dir, const struct meta_new *spec,
		 struct meta_inode *inode);

struct meta_move {
	u64 dir;
	const char *name;
	u64 new_dir;
	const char *new_name;
	u32 flags; /* those of renameat2(2) */
	u32 uid; /* of a whiteout */
	u32 gid;
};

/*
 * These three set @orphan to the inode that lost its last name, or to 0. It
 * comes with a hold, which the caller releases.
 */
int meta_unlink(struct meta *meta, u64 dir, const char *name, u64 *orphan);
int meta_rmdir(struct meta *meta, u64 dir, const char *name, u64 *orphan);
int meta_rename(struct meta *meta, const struct meta_move *move, u64 *orphan);

struct meta_entry {
	u64 ino;
	u64 cookie;
	u32 type; /* the S_IFMT bits */
	char name[META_NAME_MAX + 1];
};

/*
 * Lists from behind the entry with @cookie, or from "." if that is 0, until
 * @take returns false; @take must not call us. An entry that stays in the
 * directory comes once, and one made after the first real entry was listed does
 * not come.
 */
int meta_readdir(struct meta *meta, u64 dir, u64 cookie,
		 bool (*take)(void *arg, const struct meta_entry *entry),
		 void *arg);

#endif
