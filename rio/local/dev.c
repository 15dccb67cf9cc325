// SPDX-License-Identifier: GPL-2.0
/* /dev/rio, as include/uapi/rio.h describes it. */
#include <crypto/utils.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/vmalloc.h>
#include <uapi/rio.h>

#include "rio/local/local.h"

static_assert(sizeof_field(struct rio_attach, ticket) == RIO_TICKET_SIZE);

/* Also orders two attaches to one descriptor. */
static DEFINE_MUTEX(rio_unattached_lock);
static LIST_HEAD(rio_unattached);

void rio_local_dev_offer(struct rio_local *local)
{
	guard(mutex)(&rio_unattached_lock);
	list_add_tail(&local->unattached, &rio_unattached);
}

void rio_local_dev_withdraw(struct rio_local *local)
{
	guard(mutex)(&rio_unattached_lock);
	list_del_init(&local->unattached);
}

static struct rio_local *rio_dev_link(struct file *file)
{
	/* Pairs with rio_dev_attach(). */
	return smp_load_acquire(&file->private_data);
}

static int rio_dev_attach(struct file *file, const void __user *arg)
{
	struct rio_attach attach;
	struct rio_local *local;

	if (copy_from_user(&attach, arg, sizeof(attach)))
		return -EFAULT;
	guard(mutex)(&rio_unattached_lock);
	if (file->private_data)
		return -EBUSY;
	list_for_each_entry(local, &rio_unattached, unattached) {
		if (crypto_memneq(local->ticket, attach.ticket,
				  RIO_TICKET_SIZE))
			continue;
		list_del_init(&local->unattached);
		kref_get(&local->ref);
		/* Pairs with rio_dev_link(). */
		smp_store_release(&file->private_data, local);
		return 0;
	}
	return -ENOENT;
}

static long rio_dev_ioctl(struct file *file, unsigned int cmd,
			  unsigned long arg)
{
	struct rio_local *local = rio_dev_link(file);

	switch (cmd) {
	case RIO_IOC_ATTACH:
		return rio_dev_attach(file, (const void __user *)arg);
	case RIO_IOC_BELL:
		if (!local)
			return -ENOTCONN;
		rio_local_receive(local);
		return 0;
	default:
		return -ENOTTY;
	}
}

static ssize_t rio_dev_copy(struct file *file, void __user *data, size_t len,
			    loff_t pos, bool write)
{
	struct rio_local *local = rio_dev_link(file);

	if (!local)
		return -ENOTCONN;
	if (len > RIO_MSG_MAX)
		return -EACCES;
	return rio_local_copy(local, upper_32_bits(pos), lower_32_bits(pos), data, len, write) ?:
		       (ssize_t)len;
}

static ssize_t rio_dev_read(struct file *file, char __user *data, size_t len,
			    loff_t *pos)
{
	return rio_dev_copy(file, data, len, *pos, false);
}

static ssize_t rio_dev_write(struct file *file, const char __user *data,
			     size_t len, loff_t *pos)
{
	return rio_dev_copy(file, (void __user *)data, len, *pos, true);
}

static __poll_t rio_dev_poll(struct file *file, poll_table *wait)
{
	struct rio_local *local = rio_dev_link(file);

	if (!local)
		return EPOLLERR;
	poll_wait(file, &local->bell, wait);
	return READ_ONCE(local->shared->to_listener.awaits_records) ? 0 :
								      EPOLLIN;
}

static int rio_dev_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct rio_local *local = rio_dev_link(file);

	if (!local)
		return -ENOTCONN;
	if (!(vma->vm_flags & VM_SHARED))
		return -EINVAL;
	return remap_vmalloc_range(vma, local->shared, vma->vm_pgoff);
}

static int rio_dev_open(struct inode *inode, struct file *file)
{
	file->private_data = NULL;
	return 0;
}

static int rio_dev_release(struct inode *inode, struct file *file)
{
	if (file->private_data)
		rio_local_put(file->private_data);
	return 0;
}

static const struct file_operations rio_dev_ops = {
	.owner = THIS_MODULE,
	.open = rio_dev_open,
	.release = rio_dev_release,
	.read = rio_dev_read,
	.write = rio_dev_write,
	.poll = rio_dev_poll,
	.mmap = rio_dev_mmap,
	.unlocked_ioctl = rio_dev_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

static struct miscdevice rio_dev = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "rio",
	.fops = &rio_dev_ops,
	.mode = 0666,
};

int __init rio_local_dev_init(void)
{
	return misc_register(&rio_dev);
}

void rio_local_dev_exit(void)
{
	misc_deregister(&rio_dev);
}
