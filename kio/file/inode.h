/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The backing files: regular files on an internal mount, one mount per cluster.
 *
 * Lock order: i_rwsem, invalidate_lock, folio lock, flush_mutex, object.lock.
 * i_size is written under object.lock, since completions extend it too.
 */
#ifndef KIO_FILE_INODE_H
#define KIO_FILE_INODE_H

#include <linux/fs.h>
#include <linux/semaphore.h>

#include "kio/rpc/io.h"

struct kio_super {
	struct kio_cluster *cluster;
	struct semaphore writeback_slots; /* bounds the memory in I/Os */
};

struct kio_inode {
	struct kio_object object;
	/* Under object.lock. */
	u64 meta_size; /* the most that the daemon told since a truncate */
	u64 committed_end; /* what it has made stable for us */
	bool size_stale; /* i_size is still from before a truncate */
	errseq_t reported; /* the last write error that the daemon got */

	struct mutex flush_mutex; /* a second flush must not pass the first */
	struct inode vfs;
};

static inline struct kio_inode *KIO_I(struct inode *inode)
{
	return container_of(inode, struct kio_inode, vfs);
}

static inline struct kio_super *KIO_SB(struct super_block *sb)
{
	return sb->s_fs_info;
}

/* super.c. The mount owns its cluster, and lives until the last file closes. */
int kio_super_init(void);
void kio_super_exit(void);
struct vfsmount *kio_mount_create(const struct kio_attach *attach);

/* inode.c: the ioctls of the same names, and what the data path shares. */
struct file *kio_inode_open(struct vfsmount *mnt, const struct kio_open *args);
int kio_inode_refresh(struct inode *inode, const struct kio_refresh *args);
int kio_inode_cut(struct inode *inode, u64 size);
int kio_inode_punch(struct inode *inode, const struct kio_punch *punch);
void kio_inode_stat(struct inode *inode, struct kio_stat *stat);
int kio_inode_sync(struct inode *inode, bool datasync);
/* The most that we know the file to have, in the @generation that it gives. */
u64 kio_inode_known_size(struct inode *inode, u64 *generation);
/* These two work in softirq context. */
void kio_inode_extend(struct inode *inode, u64 size);
void kio_inode_extend_to_written(struct inode *inode);

/* file.c */
extern const struct file_operations kio_file_ops;

/* append.c: as kio_direct_write(), with no direct write under way. */
ssize_t kio_append(struct kiocb *iocb, struct iov_iter *iter);

/* cache.c */
void kio_cache_init(struct inode *inode);
/* Widen the readahead of @file, so that it keeps every stripe busy. */
void kio_cache_read_wide(struct file *file);

/* mmap.c */
int kio_file_mmap(struct file *file, struct vm_area_struct *vma);

/*
 * split.c. The first takes a locked folio that is not up to date, and unlocks
 * it. The second takes an unlocked one, and leaves it be if it is dirty; for
 * @keep_data the caller holds i_rwsem, and no direct write is under way.
 */
void kio_folio_split_unread(struct folio *folio);
void kio_folio_split(struct inode *inode, struct folio *folio, bool keep_data);

/* direct.c. A write needs the inode's lock, and checked arguments. */
int kio_direct_init(void);
void kio_direct_exit(void);
ssize_t kio_direct_read(struct kiocb *iocb, struct iov_iter *iter);
ssize_t kio_direct_write(struct kiocb *iocb, struct iov_iter *iter);
/* Waits for a write to @range, and leaves the cache and the size alone. */
ssize_t kio_direct_append(struct kiocb *iocb, struct iov_iter *iter,
			  const struct kio_reservation *range);

#endif
