// SPDX-License-Identifier: GPL-2.0
/*
 * What the connections on one RDMA device share: its table of flow slots.
 *
 * A connection keeps its slot while nobody waits, so its data path only reads
 * @contended. Lock order: chan->lock, then device->lock. A claim leaves the
 * table before its connection is freed, so whoever has the lock may wake any.
 */
#include <linux/moduleparam.h>
#include <linux/mutex.h>
#include <linux/random.h>
#include <linux/slab.h>

#include "rio/link.h"

static unsigned int flow_slots = RIO_FLOW_SLOTS_DEFAULT;

static int rio_set_flow_slots(const char *text, const struct kernel_param *kp)
{
	return param_set_uint_minmax(text, kp, 1, RIO_FLOW_SLOTS_MAX);
}

static const struct kernel_param_ops rio_flow_slots_ops = {
	.set = rio_set_flow_slots,
	.get = param_get_uint,
};

module_param_cb(flow_slots, &rio_flow_slots_ops, &flow_slots, 0644);
MODULE_PARM_DESC(flow_slots,
		 "Connections that lend at a time on one device (1 to 4096)");

struct rio_device {
	/* Under rio_devices_mutex. */
	struct list_head node;
	const void *key;
	u32 users;

	bool contended; /* the table's, to read without the lock */

	/* Bottom halves off: the table. */
	spinlock_t lock ____cacheline_aligned;
	struct rio_slots table;
};

static DEFINE_MUTEX(rio_devices_mutex);
static LIST_HEAD(rio_devices);

/* The local links, which have no @link, share one. */
static struct rio_device *rio_device_find(const struct rcore_link *link)
{
	struct rio_device *device;
	int node = NUMA_NO_NODE;
	const void *key = NULL;

	if (link)
		key = rcore_link_device(link, &node);
	list_for_each_entry(device, &rio_devices, node)
		if (device->key == key)
			return device;

	device =
		rcore_or_null(kvzalloc_node(sizeof(*device), GFP_KERNEL, node));
	if (!device)
		return NULL;
	device->key = key;
	spin_lock_init(&device->lock);
	rio_slots_init(&device->table, READ_ONCE(flow_slots), get_random_u32());
	list_add(&device->node, &rio_devices);
	return device;
}

/* Before the connection is open, and so before its data path looks. */
int rio_device_join(struct rio_conn *conn)
{
	struct rio_device *device;

	if (!conn->flow.terms.window)
		return 0;
	mutex_lock(&rio_devices_mutex);
	device = rio_device_find(conn->link);
	if (device)
		device->users++;
	mutex_unlock(&rio_devices_mutex);

	conn->device = device;
	return device ? 0 : -ENOMEM;
}

static void rio_claim_wake(struct rio_claim *claim)
{
	rio_chan_kick(container_of(claim, struct rio_conn, claim)->chan);
}

static void rio_device_announce(struct rio_device *device,
				struct rio_claim *heir)
{
	bool contended = rio_slots_contended(&device->table);
	struct rio_claim *holder;

	lockdep_assert_held(&device->lock);

	if (contended != device->contended) {
		WRITE_ONCE(device->contended, contended);
		if (contended)
			list_for_each_entry(holder, &device->table.holders,
					    link)
				rio_claim_wake(holder);
	}
	if (heir)
		rio_claim_wake(heir);
}

/* Once the connection is closing, and so its data path has stopped. */
void rio_device_leave(struct rio_conn *conn)
{
	struct rio_device *device = conn->device;

	if (!device)
		return;
	spin_lock_bh(&device->lock);
	rio_device_announce(device,
			    rio_slots_release(&device->table, &conn->claim));
	spin_unlock_bh(&device->lock);

	mutex_lock(&rio_devices_mutex);
	if (!--device->users) {
		list_del(&device->node);
		kvfree(device);
	}
	mutex_unlock(&rio_devices_mutex);
	conn->device = NULL;
}

void rio_device_settle_slot(struct rio_conn *conn)
{
	struct rio_device *device = conn->device;
	struct rio_claim *heir;

	conn->flow.lender.contended = READ_ONCE(device->contended);
	if (!rio_flow_slot_due(&conn->flow))
		return;

	spin_lock(&device->lock);
	heir = rio_flow_settle_slot(&conn->flow, &device->table, &conn->claim);
	rio_device_announce(device, heir);
	spin_unlock(&device->lock);
}
