// SPDX-License-Identifier: GPL-2.0
#include "user/mount/upcalls.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "uapi/kio.h"
#include "user/mount/fast.h"
#include "user/mount/file.h"
#include "user/mount/patience.h"
#include "user/mount/servers.h"
#include "user/util/log.h"

/*
 * A refresh can wait for a dead server, or for writes that need a later refresh.
 * Commits must not queue behind those.
 */
#define NR_THREADS 16
#define REFRESHES_MAX (NR_THREADS - 1)

struct upcalls {
	struct fs *fs;
	int device;
	int stop_event;
	pthread_mutex_t listener; /* one thread waits on the device */
	atomic_uint refreshes;
	u32 nr_threads;
	pthread_t threads[NR_THREADS];
};

/* Returns false when it is time to stop. */
static bool take_next(struct upcalls *upcalls, struct kio_upcall *upcall)
{
	struct pollfd fds[] = {
		{ .fd = upcalls->stop_event, .events = POLLIN },
		{ .fd = upcalls->device, .events = POLLIN },
	};

	for (;;) {
		if (poll(fds, ARRAY_SIZE(fds), -1) < 0)
			continue;
		if (fds[0].revents)
			return false;
		if (!ioctl(upcalls->device, KIO_IOC_UPCALL_NEXT, upcall))
			return true;
		if (errno != EAGAIN && errno != EINTR) {
			log_error("%s: no more upcalls: %m; mount again",
				  KIO_DEVICE);
			return false;
		}
	}
}

static int on_node(struct fs *fs, u64 ino,
		   int (*action)(struct fs *fs, struct node *node))
{
	struct node *node = node_find(&fs->nodes, ino);
	int ret;

	if (!node)
		return -ESTALE;
	ret = action(fs, node);
	node_put(&fs->nodes, node);
	return ret;
}

static int serve(struct upcalls *upcalls, struct kio_upcall *upcall)
{
	struct fs *fs = upcalls->fs;
	int ret = 0;

	switch (upcall->type) {
	case KIO_UPCALL_COMMIT:
		upcall->error = on_node(fs, upcall->inode, file_commit_flushed);
		ioctl(upcalls->device, KIO_IOC_UPCALL_DONE, upcall);
		return upcall->error;
	case KIO_UPCALL_REFRESH_FILE:
		/* Those that are at work may be waiting for this very write. */
		if (upcalls->refreshes++ < REFRESHES_MAX)
			ret = on_node(fs, upcall->inode, file_refresh);
		else
			ret = on_node(fs, upcall->inode, file_unblock_writes);
		upcalls->refreshes--;
		return ret;
	case KIO_UPCALL_REFRESH_TABLE:
		return servers_publish(fs);
	default:
		return -EOPNOTSUPP;
	}
}

static void *serve_all(void *arg)
{
	struct upcalls *upcalls = arg;
	struct kio_upcall upcall;

	patience_of_mount(upcalls->fs);
	for (;;) {
		bool taken;
		int ret;

		pthread_mutex_lock(&upcalls->listener);
		taken = take_next(upcalls, &upcall);
		pthread_mutex_unlock(&upcalls->listener);
		if (!taken)
			return NULL;
		ret = serve(upcalls, &upcall);
		if (ret)
			log_warn_ratelimited(
				"inode %llu: upcall of type %u: %s",
				upcall.inode, upcall.type, strerror(-ret));
	}
}

void upcalls_stop(struct upcalls *upcalls)
{
	eventfd_write(upcalls->stop_event, 1);
	while (upcalls->nr_threads)
		pthread_join(upcalls->threads[--upcalls->nr_threads], NULL);
	close(upcalls->stop_event);
	free(upcalls);
}

int upcalls_start(struct fs *fs, struct upcalls **result)
{
	struct upcalls *upcalls = calloc(1, sizeof(*upcalls));
	int ret;

	if (!upcalls)
		return -ENOMEM;
	upcalls->fs = fs;
	upcalls->device = fast_device(fs->path);
	pthread_mutex_init(&upcalls->listener, NULL);
	upcalls->stop_event = eventfd(0, EFD_CLOEXEC);
	ret = upcalls->stop_event < 0 ? -errno : 0;
	while (!ret && upcalls->nr_threads < NR_THREADS) {
		ret = -pthread_create(&upcalls->threads[upcalls->nr_threads],
				      NULL, serve_all, upcalls);
		upcalls->nr_threads += !ret;
	}
	if (ret)
		upcalls_stop(upcalls);
	else
		*result = upcalls;
	return ret;
}
