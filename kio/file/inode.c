// SPDX-License-Identifier: GPL-2.0
/* A backing inode's size and generation, kept in step with the daemon's. */
#include <linux/file.h>
#include <linux/mount.h>
#include <linux/pagemap.h>

#include "kio/file/inode.h"
#include "proto/kio/args.h"

static void kio_size_raise(struct inode *inode, u64 size)
{
	lockdep_assert_held(&KIO_I(inode)->object.lock);
	if (size > inode->i_size)
		i_size_write(inode, size);
}

void kio_inode_extend(struct inode *inode, u64 size)
{
	struct kio_object *object = &KIO_I(inode)->object;

	spin_lock_bh(&object->lock);
	kio_size_raise(inode, size);
	spin_unlock_bh(&object->lock);
}

void kio_inode_extend_to_written(struct inode *inode)
{
	struct kio_object *object = &KIO_I(inode)->object;

	spin_lock_bh(&object->lock);
	kio_size_raise(inode, object->written_end);
	spin_unlock_bh(&object->lock);
}

static u64 kio_generation_size(const struct kio_inode *ki)
{
	return max(ki->meta_size, ki->object.written_end);
}

u64 kio_inode_known_size(struct inode *inode, u64 *generation)
{
	struct kio_inode *ki = KIO_I(inode);
	u64 size;

	spin_lock_bh(&ki->object.lock);
	*generation = ki->object.generation;
	size = kio_generation_size(ki);
	if (!ki->size_stale)
		size = max_t(u64, size, inode->i_size);
	spin_unlock_bh(&ki->object.lock);
	return size;
}

/*
 * Take over the size that the daemon has told. Our dirty pages count as written
 * after any truncate, so they go first, at the size that they were written
 * under. The size grows last, or a cached last page would show zeros.
 */
static int kio_inode_resize(struct inode *inode, bool invalidate)
{
	struct address_space *mapping = inode->i_mapping;
	struct kio_inode *ki = KIO_I(inode);
	bool truncated;

	if (down_write_killable(&inode->i_rwsem))
		return -EINTR;
	inode_dio_wait(inode);
	/* An error waits in the mapping; a page that is busy is dirty anew. */
	filemap_write_and_wait(mapping);
	filemap_invalidate_lock(mapping);
	if (invalidate)
		invalidate_inode_pages2(mapping);

	spin_lock_bh(&ki->object.lock);
	truncated = ki->size_stale;
	ki->size_stale = false;
	if (truncated)
		i_size_write(inode, kio_generation_size(ki));
	kio_size_raise(inode, ki->meta_size);
	spin_unlock_bh(&ki->object.lock);
	if (truncated)
		truncate_pagecache(inode, i_size_read(inode));

	filemap_invalidate_unlock(mapping);
	inode_unlock(inode);
	return 0;
}

static void kio_inode_advance(struct kio_inode *ki,
			      const struct kio_refresh *args)
{
	struct kio_object *object = &ki->object;

	lockdep_assert_held(&object->lock);
	object->size_generation = args->generation - args->punches;
	if (object->size_generation > object->generation) {
		object->written_end = 0;
		ki->meta_size = 0;
		ki->committed_end = 0;
		ki->size_stale = true;
	}
	WRITE_ONCE(object->generation, args->generation);
}

int kio_inode_refresh(struct inode *inode, const struct kio_refresh *args)
{
	bool invalidate = args->flags & KIO_REFRESH_INVALIDATE;
	bool nowait = args->flags & KIO_REFRESH_NOWAIT;
	struct kio_inode *ki = KIO_I(inode);
	struct kio_object *object = &ki->object;
	bool resize;

	/* No sleeping lock yet: its holder may be waiting for this generation. */
	spin_lock_bh(&object->lock);
	if (args->generation > object->generation)
		kio_inode_advance(ki, args);
	if (args->generation == object->generation)
		ki->meta_size = max(ki->meta_size, args->size);
	resize = invalidate || ki->size_stale;
	if (!resize && !nowait)
		kio_size_raise(inode, ki->meta_size);
	spin_unlock_bh(&object->lock);

	return resize && !nowait ? kio_inode_resize(inode, invalidate) : 0;
}

int kio_inode_cut(struct inode *inode, u64 size)
{
	struct address_space *mapping = inode->i_mapping;
	struct kio_inode *ki = KIO_I(inode);

	if (down_write_killable(&inode->i_rwsem))
		return -EINTR;
	inode_dio_wait(inode);
	filemap_invalidate_lock(mapping);

	spin_lock_bh(&ki->object.lock);
	i_size_write(inode, size);
	spin_unlock_bh(&ki->object.lock);
	truncate_pagecache(inode, size);
	/* What stays goes out now, so that no write meets the old generation. */
	filemap_write_and_wait(mapping);

	spin_lock_bh(&ki->object.lock);
	ki->object.written_end = min(ki->object.written_end, size);
	ki->meta_size = min(ki->meta_size, size);
	ki->committed_end = min(ki->committed_end, size);
	spin_unlock_bh(&ki->object.lock);

	filemap_invalidate_unlock(mapping);
	inode_unlock(inode);
	return 0;
}

/*
 * Until the servers have punched, a read would cache what is about to go, and a
 * write would go with it. Those under way end first: we would wait for them.
 */
int kio_inode_punch(struct inode *inode, const struct kio_punch *punch)
{
	struct address_space *mapping = inode->i_mapping;
	struct kio_object *object = &KIO_I(inode)->object;

	if (down_write_killable(&inode->i_rwsem))
		return -EINTR;
	inode_dio_wait(inode);
	filemap_invalidate_lock(mapping);
	truncate_pagecache_range(inode, punch->start, punch->end - 1);
	/* A large folio may reach into the range, and is zeroed there. */
	filemap_write_and_wait_range(mapping, punch->start, punch->end - 1);

	spin_lock_bh(&object->lock);
	object->punch.start = punch->start;
	object->punch.end = punch->end;
	WRITE_ONCE(object->punch.generation, punch->generation);
	spin_unlock_bh(&object->lock);

	filemap_invalidate_unlock(mapping);
	inode_unlock(inode);
	return 0;
}

/* Lost writes become the mapping's error, so that every writer learns of them. */
static int kio_inode_flush(struct inode *inode)
{
	struct kio_inode *ki = KIO_I(inode);
	bool lost;
	int err;

	if (mutex_lock_killable(&ki->flush_mutex))
		return -EINTR;
	err = kio_object_flush(&ki->object, i_size_read(inode), &lost);
	if (lost)
		mapping_set_error(inode->i_mapping, -EIO);
	mutex_unlock(&ki->flush_mutex);
	return err;
}

void kio_inode_stat(struct inode *inode, struct kio_stat *stat)
{
	struct address_space *mapping = inode->i_mapping;
	struct kio_inode *ki = KIO_I(inode);
	struct timespec64 mtime;
	int err = 0;

	if (stat->flags)
		filemap_write_and_wait(mapping);
	if (stat->flags & KIO_STAT_FLUSH)
		err = kio_inode_flush(inode);

	stat->dirty_blocks = 0;
	if (mapping_tagged(mapping, PAGECACHE_TAG_DIRTY) ||
	    mapping_tagged(mapping, PAGECACHE_TAG_WRITEBACK))
		stat->dirty_blocks = (u64)READ_ONCE(mapping->nrpages) *
				     (PAGE_SIZE / RPC_BLOCK_SIZE);

	spin_lock_bh(&ki->object.lock);
	/* A killed daemon leaves the error to the one that takes over. */
	if (stat->flags && !fatal_signal_pending(current))
		err = errseq_check_and_advance(&mapping->wb_err, &ki->reported) ?:
			      err;
	stat->generation = ki->object.generation;
	stat->size = ki->size_stale ? kio_generation_size(ki) : inode->i_size;
	stat->written_end = ki->object.written_end;
	stat->writes = ki->object.writes;
	stat->written_blocks = ki->object.written_blocks;
	spin_unlock_bh(&ki->object.lock);

	mtime = inode_get_mtime(inode);
	stat->mtime_ns = timespec64_to_ns(&mtime);
	stat->mapped = mapping_mapped(mapping);
	stat->error = err;
}

/* What O_SYNC and msync need after their writeback. */
int kio_inode_sync(struct inode *inode, bool datasync)
{
	struct kio_inode *ki = KIO_I(inode);
	struct kio_object *object = &ki->object;
	u64 generation, end;
	bool committed;
	int err;

	spin_lock_bh(&object->lock);
	generation = object->generation;
	end = object->written_end;
	committed = end <= ki->committed_end;
	spin_unlock_bh(&object->lock);

	err = kio_inode_flush(inode);
	if (err || (datasync && committed))
		return err;
	err = kio_upcall_commit(&object->cluster->upcalls, object->inode,
				object->cluster->timeout);

	spin_lock_bh(&object->lock);
	if (!err && generation == object->generation)
		ki->committed_end = max(ki->committed_end, end);
	spin_unlock_bh(&object->lock);
	return err;
}

static void kio_inode_init(struct inode *inode, const struct kio_refresh *file,
			   const struct layout *layout)
{
	struct kio_inode *ki = KIO_I(inode);

	ki->object.cluster = KIO_SB(inode->i_sb)->cluster;
	ki->object.inode = file->inode;
	ki->object.layout = *layout;
	ki->object.generation = file->generation;
	ki->object.size_generation = file->generation - file->punches;
	ki->meta_size = file->size;

	inode->i_mode = S_IFREG | 0600;
	inode->i_flags |= S_PRIVATE | S_NOATIME;
	inode->i_size = file->size;
	inode_set_mtime(inode, 0, 0);
	inode->i_fop = &kio_file_ops;
	kio_cache_init(inode);
}

struct file *kio_inode_open(struct vfsmount *mnt, const struct kio_open *args)
{
	struct kio_cluster *cluster = KIO_SB(mnt->mnt_sb)->cluster;
	struct layout layout;
	struct inode *inode;
	struct file *file;
	int err;

	err = kio_open_layout(args, kio_cluster_nr_chains(cluster), &layout);
	if (err)
		return ERR_PTR(err);

	inode = iget_locked(mnt->mnt_sb, args->file.inode);
	if (!inode)
		return ERR_PTR(-ENOMEM);
	if (inode_state_read_once(inode) & I_NEW) {
		kio_inode_init(inode, &args->file, &layout);
		unlock_new_inode(inode);
	} else if (memcmp(&KIO_I(inode)->object.layout, &layout,
			  sizeof(layout))) {
		err = -EINVAL;
	} else {
		err = kio_inode_refresh(inode, &args->file);
	}

	file = err ? ERR_PTR(err) :
		     alloc_file_pseudo(inode, mnt, "[kio]",
				       O_RDWR | O_LARGEFILE, &kio_file_ops);
	if (IS_ERR(file))
		iput(inode);
	return file;
}
