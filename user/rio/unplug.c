// SPDX-License-Identifier: GPL-2.0
#include "user/rio/unplug.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/util/log.h"

#define UEVENT_GROUP_KERNEL 1
#define UEVENT_BATCH 64

/* A device that librdmacm has opened. Unless held, it may have closed it. */
struct rio_opened {
	struct list_head link;
	const struct ibv_context *verbs; /* only ever compared */
	u32 holds;
	int cmd_fd;
	int async_fd;
	struct stat node; /* what @cmd_fd referred to */
};

static pthread_mutex_t opened_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list_head opened = { &opened, &opened };

int rio_unplug_open(void)
{
	struct sockaddr_nl addr = {
		.nl_family = AF_NETLINK,
		.nl_groups = UEVENT_GROUP_KERNEL,
	};
	int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
			NETLINK_KOBJECT_UEVENT);
	int ret;

	if (fd < 0)
		return -errno;
	if (!bind(fd, (struct sockaddr *)&addr, sizeof(addr)))
		return fd;
	ret = -errno;
	close(fd);
	return ret;
}

/* A uevent is only a hint: it starts with "ACTION@PATH", and may be lost. */
bool rio_unplug_read(int fd)
{
	bool suspect = false;

	for (int i = 0; i < UEVENT_BATCH; i++) {
		char text[512];
		ssize_t len = recv(fd, text, sizeof(text) - 1, 0);

		if (len < 0)
			return suspect || errno == ENOBUFS;
		text[len] = '\0';
		suspect |= !strncmp(text, "remove@", strlen("remove@")) &&
			   strstr(text, "/uverbs");
	}
	return suspect;
}

/* The kernel unlinks the device's node before it sends the uevent. */
bool rio_is_unplugged(const struct ibv_context *verbs)
{
	struct stat node;

	return !fstat(verbs->cmd_fd, &node) && !node.st_nlink;
}

/* Read-only, so that a command to the old device fails. */
static bool rio_opened_close(const struct rio_opened *device)
{
	int null = open("/dev/null", O_RDONLY | O_CLOEXEC);

	if (null < 0) {
		log_warn_ratelimited(
			"cannot let go of a removed RDMA device: /dev/null: %m");
		return false;
	}
	dup3(null, device->async_fd, O_CLOEXEC);
	dup3(null, device->cmd_fd, O_CLOEXEC);
	close(null);
	return true;
}

/* Returns true if it is closed now, by librdmacm or, if @may_close, by us. */
static bool rio_opened_settle(const struct rio_opened *device, bool may_close)
{
	struct stat node;

	if (fstat(device->cmd_fd, &node) ||
	    node.st_dev != device->node.st_dev ||
	    node.st_ino != device->node.st_ino)
		return true;
	return may_close && !node.st_nlink && rio_opened_close(device);
}

static void rio_opened_sweep(bool may_close)
{
	struct rio_opened *device, *next;

	list_for_each_entry_safe(device, next, &opened, link) {
		if (device->holds || !rio_opened_settle(device, may_close))
			continue;
		list_del_init(&device->link);
		free(device);
	}
}

static struct rio_opened *rio_opened_find(const struct ibv_context *verbs)
{
	struct rio_opened *device;

	list_for_each_entry(device, &opened, link)
		if (device->verbs == verbs)
			break;
	return device;
}

static struct rio_opened *rio_opened_add(const struct ibv_context *verbs)
{
	struct rio_opened *device = calloc(1, sizeof(*device));

	if (!device)
		return NULL;
	device->verbs = verbs;
	device->cmd_fd = verbs->cmd_fd;
	device->async_fd = verbs->async_fd;
	fstat(device->cmd_fd, &device->node);
	list_add(&device->link, &opened);
	return device;
}

bool rio_unplug_hold(struct ibv_context *verbs)
{
	struct rio_opened *device;

	pthread_mutex_lock(&opened_lock);
	/* A new context may have the address of one that is gone. */
	rio_opened_sweep(false);
	device = rio_opened_find(verbs) ?: rio_opened_add(verbs);
	if (device)
		device->holds++;
	pthread_mutex_unlock(&opened_lock);
	return device;
}

void rio_unplug_put(struct ibv_context *verbs)
{
	pthread_mutex_lock(&opened_lock);
	rio_opened_find(verbs)->holds--;
	rio_opened_sweep(true);
	pthread_mutex_unlock(&opened_lock);
}

void rio_unplug_sweep(void)
{
	pthread_mutex_lock(&opened_lock);
	rio_opened_sweep(true);
	pthread_mutex_unlock(&opened_lock);
}
