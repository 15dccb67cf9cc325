// SPDX-License-Identifier: GPL-2.0
/*
 * The file has two slots, which are written in turn and in place. So a crash
 * spoils only a slice that nobody has acted on, and a full disk spoils none.
 */
#include "user/csd/installer.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "user/util/log.h"

/* A slot is the slice's length, in 32 bits, and then the slice. */
#define SLOT_SIZE (CHAIN_TABLE_SIZE_MAX + DISK_BLOCK)
#define NR_SLOTS 2

struct installer {
	struct csd_member *member;
	char *dir;
	int fd; /* -1 until there is a file */
	u32 next_slot;
	pthread_t thread;

	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t changed;
	struct list_head jobs;
	bool stopping;
};

static int open_file(struct installer *installer, bool create)
{
	int dir_fd = open(installer->dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int fd, ret;

	if (dir_fd < 0)
		return -errno;
	fd = openat(dir_fd, DISK_TABLE_NAME,
		    O_RDWR | O_CLOEXEC | (create ? O_CREAT : 0), 0600);
	ret = fd < 0 ? -errno : 0;
	if (!ret && create)
		ret = -posix_fallocate(fd, 0, NR_SLOTS * SLOT_SIZE);
	if (!ret && create && (fsync(fd) || fsync(dir_fd)))
		ret = -errno;
	close(dir_fd);
	if (!ret)
		installer->fd = fd;
	else if (fd >= 0)
		close(fd);
	return ret;
}

static int write_slot(struct installer *installer, const struct csd_view *view)
{
	__le32 len = cpu_to_le32(view->len);
	struct iovec iov[] = { { &len, sizeof(len) },
			       { view->encoded, view->len } };
	int ret = installer->fd < 0 ? open_file(installer, true) : 0;
	ssize_t written;

	if (ret)
		return ret;
	written = pwritev2(installer->fd, iov, ARRAY_SIZE(iov),
			   installer->next_slot * SLOT_SIZE, RWF_DSYNC);
	if (written < 0)
		return -errno;
	if ((size_t)written < sizeof(len) + view->len)
		return -ENOSPC;
	installer->next_slot = (installer->next_slot + 1) % NR_SLOTS;
	return 0;
}

/* Only this thread replaces the view. */
static enum rpc_status install(struct installer *installer,
			       struct csd_view *view)
{
	const struct csd_view *current = installer->member->view;
	int ret;

	if (view_version(view) < view_version(current))
		return RPC_E_STALE_CHAIN;
	/* Two tables of one version come from two copies of the metadata. */
	if (view_version(view) == view_version(current))
		return view->len == current->len &&
				       !memcmp(view->encoded, current->encoded,
					       view->len) ?
			       RPC_OK :
			       RPC_E_STALE_CHAIN;
	ret = write_slot(installer, view);
	if (ret) {
		log_error_ratelimited(
			"%s/" DISK_TABLE_NAME
			": %s; this server cannot follow the manager",
			installer->dir, strerror(-ret));
		return ret == -ENOSPC ? RPC_E_NO_SPACE : RPC_E_IO;
	}
	member_set_view(installer->member, view_get(view), true);
	log_debug("has table %llu", view_version(view));
	return RPC_OK;
}

static struct installation *take_job(struct installer *installer)
{
	struct installation *job;

	pthread_mutex_lock(&installer->lock);
	while (list_empty(&installer->jobs) && !installer->stopping)
		pthread_cond_wait(&installer->changed, &installer->lock);
	job = list_first_entry_or_null(&installer->jobs, struct installation,
				       link);
	if (job)
		list_del_init(&job->link);
	pthread_mutex_unlock(&installer->lock);
	return job;
}

static void *run(void *arg)
{
	struct installer *installer = arg;
	struct installation *job;

	pthread_setname_np(pthread_self(), "csd-table");
	while ((job = take_job(installer))) {
		enum rpc_status status = install(installer, job->view);

		view_put(job->view);
		job->status = status;
		member_ring(installer->member);
	}
	return NULL;
}

void installer_submit(struct installer *installer, struct installation *job)
{
	job->status = -1;
	pthread_mutex_lock(&installer->lock);
	list_add_tail(&job->link, &installer->jobs);
	pthread_cond_signal(&installer->changed);
	pthread_mutex_unlock(&installer->lock);
}

static int read_slot(struct installer *installer, u32 slot, u8 *bytes,
		     struct csd_view **view)
{
	ssize_t size = pread(installer->fd, bytes, SLOT_SIZE, slot * SLOT_SIZE);
	__le32 len;

	if (size < (ssize_t)sizeof(len))
		return size < 0 ? -errno : -EUCLEAN;
	memcpy(&len, bytes, sizeof(len));
	if (le32_to_cpu(len) > size - sizeof(len))
		return -EUCLEAN;
	return view_create(installer->member, bytes + sizeof(len),
			   le32_to_cpu(len), view);
}

static int read_newest(struct installer *installer, struct csd_view **newest)
{
	u8 *bytes = malloc(SLOT_SIZE);
	int ret = bytes ? 0 : -ENOMEM;

	for (u32 slot = 0; slot < NR_SLOTS && (!ret || ret == -EUCLEAN);
	     slot++) {
		struct csd_view *view = NULL;

		ret = read_slot(installer, slot, bytes, &view);
		if (view &&
		    (!*newest || view_version(view) > view_version(*newest))) {
			view_put(*newest);
			*newest = view_get(view);
			installer->next_slot = (slot + 1) % NR_SLOTS;
		}
		view_put(view);
	}
	free(bytes);
	return ret == -EUCLEAN ? 0 : ret;
}

/* Without its slice, a server takes no version that a manager has made. */
static int load(struct installer *installer, struct error *err)
{
	struct csd_view *view = NULL;
	int ret = open_file(installer, false) ?: read_newest(installer, &view);

	if (ret == -ENOENT)
		return 0;
	if (ret) {
		view_put(view);
		if (ret != -EPROTONOSUPPORT)
			return error_sys(err, ret, "%s/" DISK_TABLE_NAME,
					 installer->dir);
		return error_set(
			err, ret,
			"%s/" DISK_TABLE_NAME
			": written by a newer riofs; upgrade riofs on this host",
			installer->dir);
	}
	if (view) {
		member_set_view(installer->member, view, false);
		return 0;
	}
	log_warn(
		"%s/" DISK_TABLE_NAME
		": damaged; this server waits for riofs manager to send another",
		installer->dir);
	close(installer->fd);
	installer->fd = -1;
	return 0;
}

static void destroy(struct installer *installer)
{
	if (installer->fd >= 0)
		close(installer->fd);
	free(installer->dir);
	free(installer);
}

int installer_start(struct csd_member *member, const char *dir,
		    struct installer **result, struct error *err)
{
	struct installer *installer = calloc(1, sizeof(*installer));
	int ret;

	if (installer)
		installer->dir = strdup(dir);
	if (!installer || !installer->dir) {
		free(installer);
		return error_sys(err, -ENOMEM, "%s", dir);
	}
	installer->member = member;
	installer->fd = -1;
	pthread_mutex_init(&installer->lock, NULL);
	pthread_cond_init(&installer->changed, NULL);
	INIT_LIST_HEAD(&installer->jobs);
	ret = load(installer, err);
	if (!ret) {
		ret = -pthread_create(&installer->thread, NULL, run, installer);
		if (ret)
			error_sys(err, ret, "cannot start a thread");
	}
	if (ret) {
		destroy(installer);
		return ret;
	}
	*result = installer;
	return 0;
}

void installer_stop(struct installer *installer)
{
	if (!installer)
		return;
	pthread_mutex_lock(&installer->lock);
	installer->stopping = true;
	pthread_cond_signal(&installer->changed);
	pthread_mutex_unlock(&installer->lock);
	pthread_join(installer->thread, NULL);
	destroy(installer);
}
