// SPDX-License-Identifier: GPL-2.0
/* Commits one fault when loaded, to show that the debug kernel finds it. */
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/slab.h>

static char *fault = "";
module_param(fault, charp, 0);
MODULE_PARM_DESC(fault, "leak, use_after_free or lock_order");

static void *object;

static void lock_both(struct mutex *first, struct mutex *second)
{
	mutex_lock(first);
	mutex_lock(second);
	mutex_unlock(second);
	mutex_unlock(first);
}

static int __init faulty_init(void)
{
	static DEFINE_MUTEX(a);
	static DEFINE_MUTEX(b);

	if (!strcmp(fault, "leak")) {
		/* Several, since a stale word on a stack can hide one. */
		for (int i = 0; i < 8; i++)
			WRITE_ONCE(object, kzalloc(200, GFP_KERNEL));
	} else if (!strcmp(fault, "use_after_free")) {
		WRITE_ONCE(object, kzalloc(200, GFP_KERNEL));
		kfree(object);
		READ_ONCE(*(char *)READ_ONCE(object));
	} else if (!strcmp(fault, "lock_order")) {
		lock_both(&a, &b);
		lock_both(&b, &a);
	} else {
		return -EINVAL;
	}
	return 0;
}
module_init(faulty_init);

MODULE_DESCRIPTION("Faults for the riofs rig's own tests");
MODULE_LICENSE("GPL");
