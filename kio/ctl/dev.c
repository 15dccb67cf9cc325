// SPDX-License-Identifier: GPL-2.0
/*
 * /dev/kio: copies each ioctl's argument in, checks it, and hands it on.
 *
 * A descriptor's private data is its internal mount, set once by the attach.
 */
#include <linux/file.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/mount.h>
#include <linux/poll.h>

#include "kio/ctl/dev.h"
#include "kio/file/inode.h"
#include "kio/rpc/sample.h"
#include "proto/kio/args.h"

static_assert(KIO_ERESTARTSYS == ERESTARTSYS);

static struct vfsmount *kio_dev_mount(struct file *file)
{
	/* Pairs with the cmpxchg() in kio_ioctl_attach(). */
	return smp_load_acquire(&file->private_data);
}

static struct kio_cluster *kio_mount_cluster(struct vfsmount *mnt)
{
	return KIO_SB(mnt->mnt_sb)->cluster;
}

static int kio_ioctl_attach(struct file *file, const struct kio_attach *attach)
{
	struct vfsmount *mnt = kio_mount_create(attach);

	if (IS_ERR(mnt))
		return PTR_ERR(mnt);
	if (cmpxchg(&file->private_data, NULL, mnt)) {
		mntput(mnt);
		return -EBUSY;
	}
	return 0;
}

static int kio_ioctl_set_keys(struct vfsmount *mnt, union kio_args *args)
{
	return kio_cluster_set_keys(kio_mount_cluster(mnt), &args->keys);
}

static int kio_copy_array(void *to, u64 from, u32 nr, size_t size)
{
	void *array = vmemdup_array_user(u64_to_user_ptr(from), nr, size);

	if (IS_ERR(array))
		return PTR_ERR(array);
	*(void **)to = array;
	return 0;
}

static int kio_ioctl_set_table(struct vfsmount *mnt, union kio_args *args)
{
	const struct kio_table *table = &args->table;
	struct kio_table_copy copy = {
		.nr_stores = table->nr_stores,
		.nr_chains = table->nr_chains,
		.nr_paths = table->nr_paths,
	};
	int err;

	err = kio_copy_array(&copy.stores, table->stores, copy.nr_stores,
			     sizeof(*copy.stores));
	if (!err)
		err = kio_copy_array(&copy.chains, table->chains,
				     copy.nr_chains, sizeof(*copy.chains));
	if (!err && copy.nr_paths)
		err = kio_copy_array(&copy.paths, table->paths, copy.nr_paths,
				     sizeof(*copy.paths));
	if (!err)
		err = kio_cluster_set_table(kio_mount_cluster(mnt), &copy);
	kvfree(copy.paths);
	kvfree(copy.chains);
	kvfree(copy.stores);
	return err;
}

static int kio_ioctl_open(struct vfsmount *mnt, union kio_args *args)
{
	struct file *file;
	int fd;

	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		return fd;
	file = kio_inode_open(mnt, &args->open);
	if (IS_ERR(file)) {
		put_unused_fd(fd);
		return PTR_ERR(file);
	}
	fd_install(fd, file);
	return fd;
}

static int kio_ioctl_refresh(struct vfsmount *mnt, union kio_args *args)
{
	struct inode *inode;
	int err;

	inode = ilookup(mnt->mnt_sb, args->refresh.inode);
	if (!inode)
		return -ENOENT;
	err = kio_inode_refresh(inode, &args->refresh);
	iput(inode);
	return err;
}

static int kio_ioctl_cut(struct vfsmount *mnt, union kio_args *args)
{
	struct inode *inode;
	int err;

	inode = ilookup(mnt->mnt_sb, args->cut.inode);
	if (!inode)
		return -ENOENT;
	err = kio_inode_cut(inode, args->cut.size);
	iput(inode);
	return err;
}

static int kio_ioctl_punch(struct vfsmount *mnt, union kio_args *args)
{
	struct inode *inode;
	int err;

	inode = ilookup(mnt->mnt_sb, args->punch.inode);
	if (!inode)
		return -ENOENT;
	err = kio_inode_punch(inode, &args->punch);
	iput(inode);
	return err;
}

static int kio_ioctl_stat(struct vfsmount *mnt, union kio_args *args)
{
	struct inode *inode;

	inode = ilookup(mnt->mnt_sb, args->stat.inode);
	if (!inode)
		return -ENOENT;
	kio_inode_stat(inode, &args->stat);
	iput(inode);
	return 0;
}

static int kio_ioctl_upcall_next(struct vfsmount *mnt, union kio_args *args)
{
	return kio_upcall_next(&kio_mount_cluster(mnt)->upcalls, &args->upcall);
}

static int kio_ioctl_upcall_done(struct vfsmount *mnt, union kio_args *args)
{
	return kio_upcall_done(&kio_mount_cluster(mnt)->upcalls,
			       args->upcall.id, args->upcall.error);
}

static int kio_ioctl_upcall_resend(struct vfsmount *mnt, union kio_args *args)
{
	kio_upcall_resend(&kio_mount_cluster(mnt)->upcalls);
	return 0;
}

static int kio_ioctl_counters(struct vfsmount *mnt, union kio_args *args)
{
	u32 nr = min_t(u32, args->counters.nr, KIO_NR_COUNTERS);
	struct kio_counter *counters;
	int err = 0;

	counters = kcalloc(KIO_NR_COUNTERS, sizeof(*counters), GFP_KERNEL);
	if (!counters)
		return -ENOMEM;
	kio_cluster_counters(kio_mount_cluster(mnt), counters);
	if (copy_to_user(u64_to_user_ptr(args->counters.counters), counters,
			 nr * sizeof(*counters)))
		err = -EFAULT;
	kfree(counters);
	args->counters.nr = KIO_NR_COUNTERS;
	return err;
}

static int kio_ioctl_sample(struct vfsmount *mnt, union kio_args *args)
{
	int ret = kio_cluster_sample(kio_mount_cluster(mnt),
				     u64_to_user_ptr(args->samples.samples),
				     args->samples.nr);

	if (ret < 0)
		return ret;
	args->samples.nr = ret;
	return 0;
}

static int kio_ioctl_sample_reset(struct vfsmount *mnt, union kio_args *args)
{
	kio_cluster_reset_meters(kio_mount_cluster(mnt));
	return 0;
}

static const struct kio_ioctl {
	unsigned int cmd;
	int (*handler)(struct vfsmount *mnt, union kio_args *args);
} kio_ioctls[] = {
	{ KIO_IOC_ATTACH },
	{ KIO_IOC_SET_TABLE, kio_ioctl_set_table },
	{ KIO_IOC_OPEN, kio_ioctl_open },
	{ KIO_IOC_REFRESH, kio_ioctl_refresh },
	{ KIO_IOC_CUT, kio_ioctl_cut },
	{ KIO_IOC_STAT, kio_ioctl_stat },
	{ KIO_IOC_UPCALL_NEXT, kio_ioctl_upcall_next },
	{ KIO_IOC_UPCALL_DONE, kio_ioctl_upcall_done },
	{ KIO_IOC_COUNTERS, kio_ioctl_counters },
	{ KIO_IOC_PUNCH, kio_ioctl_punch },
	{ KIO_IOC_UPCALL_RESEND, kio_ioctl_upcall_resend },
	{ KIO_IOC_SET_KEYS, kio_ioctl_set_keys },
	{ KIO_IOC_SAMPLE, kio_ioctl_sample },
	{ KIO_IOC_SAMPLE_RESET, kio_ioctl_sample_reset },
};

static const struct kio_ioctl *kio_ioctl_find(unsigned int cmd)
{
	for (size_t i = 0; i < ARRAY_SIZE(kio_ioctls); i++)
		if (kio_ioctls[i].cmd == cmd)
			return &kio_ioctls[i];
	return NULL;
}

static int kio_ioctl_run(struct file *file, const struct kio_ioctl *ioctl,
			 void __user *user, union kio_args *args)
{
	struct vfsmount *mnt = kio_dev_mount(file);
	unsigned int cmd = ioctl->cmd;
	int ret;

	if (_IOC_DIR(cmd) & _IOC_WRITE &&
	    copy_from_user(args, user, _IOC_SIZE(cmd)))
		return -EFAULT;

	if (!mnt && cmd != KIO_IOC_ATTACH)
		return -ENOTCONN;
	ret = kio_args_check(cmd, args);
	if (ret)
		return ret;

	if (cmd == KIO_IOC_ATTACH)
		return kio_ioctl_attach(file, &args->attach);
	ret = ioctl->handler(mnt, args);

	if (!ret && _IOC_DIR(cmd) & _IOC_READ &&
	    copy_to_user(user, args, _IOC_SIZE(cmd)))
		return -EFAULT;
	return ret;
}

static long kio_dev_ioctl(struct file *file, unsigned int cmd,
			  unsigned long arg)
{
	const struct kio_ioctl *ioctl = kio_ioctl_find(cmd);
	union kio_args args;
	int ret;

	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	if (!ioctl)
		return -ENOTTY;

	memset(&args, 0, sizeof(args));
	ret = kio_ioctl_run(file, ioctl, (void __user *)arg, &args);
	if (cmd == KIO_IOC_SET_KEYS)
		memzero_explicit(&args.keys, sizeof(args.keys));
	return ret;
}

static __poll_t kio_dev_poll(struct file *file, poll_table *wait)
{
	struct vfsmount *mnt = kio_dev_mount(file);
	struct kio_upcalls *upcalls;

	if (!mnt)
		return EPOLLERR;
	upcalls = &kio_mount_cluster(mnt)->upcalls;
	poll_wait(file, &upcalls->readable, wait);
	return kio_upcall_waiting(upcalls) ? EPOLLIN | EPOLLRDNORM : 0;
}

static int kio_dev_open(struct inode *inode, struct file *file)
{
	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	file->private_data = NULL;
	return nonseekable_open(inode, file);
}

/* Open backing files keep the mount, and their I/O goes on. */
static int kio_dev_release(struct inode *inode, struct file *file)
{
	struct vfsmount *mnt = file->private_data;

	if (mnt) {
		kio_upcalls_shutdown(&kio_mount_cluster(mnt)->upcalls);
		mntput(mnt);
	}
	return 0;
}

static const struct file_operations kio_dev_ops = {
	.owner = THIS_MODULE,
	.open = kio_dev_open,
	.release = kio_dev_release,
	.poll = kio_dev_poll,
	.unlocked_ioctl = kio_dev_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

static struct miscdevice kio_dev = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "kio",
	.fops = &kio_dev_ops,
	.mode = 0600,
};

int __init kio_dev_init(void)
{
	return misc_register(&kio_dev);
}

void kio_dev_exit(void)
{
	misc_deregister(&kio_dev);
}
