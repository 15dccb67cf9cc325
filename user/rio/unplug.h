/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Letting go of an RDMA device that is being removed.
 *
 * Unless its driver can cut processes off, as rxe and siw cannot, the kernel
 * finishes a removal only when every process has closed the device. librdmacm
 * opens it for the first id, and closes it only when it next finds the host
 * with another device, which may be never. So once a removed device is unused,
 * we put /dev/null in place of its descriptors, for librdmacm to close later.
 *
 * The connection manager's event is not enough to learn of a removal: an idle
 * process has no id to get it, and the kernel may wait for us before it sends
 * it. So we listen to the kernel's uevents.
 */
#ifndef USER_RIO_UNPLUG_H
#define USER_RIO_UNPLUG_H

#include <infiniband/verbs.h>

#include "proto/base.h"

/* A descriptor that becomes readable at a uevent, or a negative errno. */
int rio_unplug_open(void);

/* Reads the uevents. Returns true if an RDMA device may have been removed. */
bool rio_unplug_read(int fd);

/* The caller has an id on @verbs. */
bool rio_is_unplugged(const struct ibv_context *verbs);

/*
 * The rest is for the whole process, and any thread may call it. Hold @verbs
 * for as long as an id or a verbs object uses it, and while that is freed. A
 * hold fails only for want of memory, with errno set.
 */
bool rio_unplug_hold(struct ibv_context *verbs);
void rio_unplug_put(struct ibv_context *verbs);

/* Closes the removed devices that were held once, and are not now. */
void rio_unplug_sweep(void);

#endif
