/* SPDX-License-Identifier: GPL-2.0 */
/* A store's directory: its lock, its first files, and its superblock. */
#ifndef USER_CSD_DIR_H
#define USER_CSD_DIR_H

#include "user/csd/disk.h"
#include "user/util/error.h"

/* What an error about a damaged store ends with. */
#define DIR_REMEDY \
	"restore the directory from a backup, or empty it to give its data up"

struct store_dir {
	int fd; /* holds the lock */
	int super_fd;
	int data_fd;
	int uncached_fd; /* the data file again */
	struct disk_super super;
};

/*
 * Locks @path and reads the superblock, after making a store if @path is empty
 * or missing. Errors leave it to the caller to name @path, and to close.
 */
int store_dir_open(struct store_dir *dir, const char *path, struct error *err);
void store_dir_close(struct store_dir *dir);

/* Into the page cache only, or else all the way to the disk. */
int store_dir_write_super(struct store_dir *dir);
int store_dir_sync_super(struct store_dir *dir);

/* Compares the file with @dir->super. @block is aligned room for one. */
int store_dir_verify_super(const struct store_dir *dir, void *block);

/* Syncs the superblock into whatever has its name, or into a new file. */
int store_dir_remake_super(struct store_dir *dir);

/* Whether @name in @dir_fd is the file that @fd has open. */
bool store_dir_has(int dir_fd, const char *name, int fd);

/* For aligned reads, which bypass the page cache if the file system can. */
int store_dir_open_uncached(int dir_fd, const char *name);

/* Calls @visit for each name in @fd, until it returns other than 0. */
int store_dir_list(int fd, int (*visit)(const char *name, void *arg),
		   void *arg);

#endif
