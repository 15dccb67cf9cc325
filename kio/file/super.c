// SPDX-License-Identifier: GPL-2.0
/* The internal mount. Its type is not registered, so nobody can mount it. */
#include <linux/backing-dev.h>
#include <linux/fs_context.h>
#include <linux/module.h>
#include <linux/mount.h>
#include <linux/pseudo_fs.h>
#include <linux/sizes.h>

#include "kio/file/inode.h"

#define KIO_SUPER_MAGIC 0x6b696f66
#define KIO_READAHEAD_BYTES SZ_2M
#define KIO_WRITEBACK_IOS 256

/* Percent of the host's dirty pages: a server may share its memory. */
#define KIO_DIRTY_RATIO 20

static struct kmem_cache *kio_inode_cache;

static struct inode *kio_alloc_inode(struct super_block *sb)
{
	struct kio_inode *ki = alloc_inode_sb(sb, kio_inode_cache, GFP_KERNEL);

	if (!ki)
		return NULL;
	memset(ki, 0, offsetof(struct kio_inode, vfs));
	spin_lock_init(&ki->object.lock);
	mutex_init(&ki->flush_mutex);
	return &ki->vfs;
}

static void kio_free_inode(struct inode *inode)
{
	kmem_cache_free(kio_inode_cache, KIO_I(inode));
}

static const struct super_operations kio_super_ops = {
	.alloc_inode = kio_alloc_inode,
	.free_inode = kio_free_inode,
	.statfs = simple_statfs,
};

static int kio_init_fs_context(struct fs_context *fc)
{
	struct pseudo_fs_context *ctx = init_pseudo(fc, KIO_SUPER_MAGIC);

	if (!ctx)
		return -ENOMEM;
	ctx->ops = &kio_super_ops;
	return 0;
}

static void kio_kill_sb(struct super_block *sb)
{
	struct kio_super *super = KIO_SB(sb);

	/* This writes dirty pages back, and waits for all I/O. */
	kill_anon_super(sb);
	if (super) {
		kio_cluster_destroy(super->cluster);
		kfree(super);
	}
}

static struct file_system_type kio_fs_type = {
	.owner = THIS_MODULE,
	.name = "kio",
	.init_fs_context = kio_init_fs_context,
	.kill_sb = kio_kill_sb,
};

static int kio_super_setup(struct super_block *sb,
			   const struct kio_attach *attach)
{
	struct kio_super *super;
	int err;

	err = super_setup_bdi(sb);
	if (err)
		return err;
	sb->s_bdi->ra_pages = KIO_READAHEAD_BYTES / PAGE_SIZE;
	sb->s_bdi->io_pages = sb->s_bdi->ra_pages;
	sb->s_bdi->capabilities |= BDI_CAP_STRICTLIMIT;
	bdi_set_max_ratio(sb->s_bdi, KIO_DIRTY_RATIO);
	sb->s_iflags |= SB_I_CGROUPWB;
	sb->s_maxbytes = LAYOUT_FILE_SIZE_MAX;

	super = kzalloc(sizeof(*super), GFP_KERNEL);
	if (!super)
		return -ENOMEM;
	super->cluster = kio_cluster_create(attach);
	if (!super->cluster) {
		kfree(super);
		return -ENOMEM;
	}
	sema_init(&super->writeback_slots, KIO_WRITEBACK_IOS);
	sb->s_fs_info = super;
	return 0;
}

struct vfsmount *kio_mount_create(const struct kio_attach *attach)
{
	struct vfsmount *mnt;
	int err;

	mnt = vfs_kern_mount(&kio_fs_type, SB_KERNMOUNT, kio_fs_type.name,
			     NULL);
	if (IS_ERR(mnt))
		return mnt;

	/* sync(2) can already see the superblock. */
	down_write(&mnt->mnt_sb->s_umount);
	err = kio_super_setup(mnt->mnt_sb, attach);
	up_write(&mnt->mnt_sb->s_umount);
	if (err) {
		mntput(mnt);
		return ERR_PTR(err);
	}
	return mnt;
}

static void kio_inode_init_once(void *object)
{
	struct kio_inode *ki = object;

	inode_init_once(&ki->vfs);
}

int __init kio_super_init(void)
{
	kio_inode_cache = kmem_cache_create("kio_inode",
					    sizeof(struct kio_inode), 0,
					    SLAB_RECLAIM_ACCOUNT | SLAB_ACCOUNT,
					    kio_inode_init_once);
	return kio_inode_cache ? 0 : -ENOMEM;
}

void kio_super_exit(void)
{
	/* Inodes are freed after a grace period. */
	rcu_barrier();
	kmem_cache_destroy(kio_inode_cache);
}
