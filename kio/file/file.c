// SPDX-License-Identifier: GPL-2.0
/* What FUSE passthrough calls. Every open makes a new file on the one inode. */
#include <linux/module.h>
#include <linux/pagemap.h>
#include <linux/uio.h>

#include "kio/file/inode.h"

static int kio_file_open(struct inode *inode, struct file *file)
{
	file->f_mode |= FMODE_CAN_ODIRECT | FMODE_NOWAIT;
	/* Each write says if it appends; fcntl() changes only the user's file. */
	file->f_flags &= ~O_APPEND;
	return generic_file_open(inode, file);
}

static ssize_t kio_file_read_iter(struct kiocb *iocb, struct iov_iter *iter)
{
	if (iocb->ki_flags & IOCB_DIRECT)
		return kio_direct_read(iocb, iter);
	kio_cache_read_wide(iocb->ki_filp);
	return filemap_read(iocb, iter, 0);
}

static ssize_t kio_file_splice_read(struct file *file, loff_t *pos,
				    struct pipe_inode_info *pipe, size_t len,
				    unsigned int flags)
{
	kio_cache_read_wide(file);
	return filemap_splice_read(file, pos, pipe, len, flags);
}

static ssize_t kio_file_write_locked(struct kiocb *iocb, struct iov_iter *iter)
{
	struct inode *inode = file_inode(iocb->ki_filp);
	struct timespec64 now;
	ssize_t ret;

	/*
	 * An append has to know where direct writes end. A buffered write must
	 * not fill its pages with what they are replacing.
	 */
	if ((iocb->ki_flags & (IOCB_APPEND | IOCB_DIRECT)) != IOCB_DIRECT &&
	    atomic_read(&inode->i_dio_count)) {
		if (iocb->ki_flags & IOCB_NOWAIT)
			return -EAGAIN;
		inode_dio_wait(inode);
	}
	ret = generic_write_checks(iocb, iter);
	if (ret <= 0)
		return ret;

	/* Not the coarse clock: the daemon orders this against its own times. */
	ktime_get_real_ts64(&now);
	inode_set_mtime_to_ts(inode, now);

	if (iocb->ki_flags & IOCB_APPEND &&
	    !KIO_I(inode)->object.cluster->local_append)
		return kio_append(iocb, iter);
	if (iocb->ki_flags & IOCB_DIRECT)
		return kio_direct_write(iocb, iter);
	return generic_perform_write(iocb, iter);
}

static ssize_t kio_file_write_iter(struct kiocb *iocb, struct iov_iter *iter)
{
	struct inode *inode = file_inode(iocb->ki_filp);
	ssize_t ret;

	if (iocb->ki_flags & IOCB_NOWAIT) {
		if (!inode_trylock(inode))
			return -EAGAIN;
	} else if (down_write_killable(&inode->i_rwsem)) {
		return -EINTR;
	}
	ret = kio_file_write_locked(iocb, iter);
	inode_unlock(inode);

	return ret > 0 ? generic_write_sync(iocb, ret) : ret;
}

/* Only O_SYNC and msync come here; fsync goes to the daemon. */
static int kio_file_fsync(struct file *file, loff_t start, loff_t end,
			  int datasync)
{
	int err;

	err = file_write_and_wait_range(file, start, end);
	if (!err)
		err = kio_inode_sync(file_inode(file), datasync);
	return err ?: file_check_and_advance_wb_err(file);
}

/* No owner: a file pins its mount, and that pins the module. */
const struct file_operations kio_file_ops = {
	.open = kio_file_open,
	.llseek = generic_file_llseek,
	.read_iter = kio_file_read_iter,
	.write_iter = kio_file_write_iter,
	.mmap = kio_file_mmap,
	.fsync = kio_file_fsync,
	.splice_read = kio_file_splice_read,
	.splice_write = iter_file_splice_write,
};
