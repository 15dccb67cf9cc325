// SPDX-License-Identifier: GPL-2.0
/*
 * The kernel tells of a task's first signal only, and programs do not expect
 * EINTR from a file system. So we look at the task ourselves.
 */
#include "user/mount/patience.h"

#include "user/meta/kv.h"
#include "user/mount/ops.h"
#include "user/util/clock.h"
#include "user/util/task.h"

static __thread pid_t caller;
static __thread u64 waiting_since_ms;

static bool has_waited_out(const struct fs *fs, u64 since_ms)
{
	return meta_is_silent(fs->meta) &&
	       !clock_ms_until(since_ms + fs->config->mount.timeout_ms);
}

static bool mount_gave_up(void *arg)
{
	struct fs *fs = arg;

	/* libfuse's loop returns only when its threads have. */
	if (!fs->ended_ms && fuse_session_exited(fs->session))
		fs->ended_ms = clock_now_ms();
	return fs->ended_ms && has_waited_out(fs, fs->ended_ms);
}

/* A task in exit() cannot be killed, and still has its files to close. */
static bool caller_gave_up(void *fs)
{
	waiting_since_ms = waiting_since_ms ?: clock_now_ms();
	return task_is_killed(caller) || mount_gave_up(fs) ||
	       (has_waited_out(fs, waiting_since_ms) && task_is_dying(caller));
}

void patience_of_mount(struct fs *fs)
{
	kv_set_patience((struct kv_patience){ 0, mount_gave_up, fs });
}

void patience_of_caller(struct fs *fs, pid_t pid)
{
	caller = pid;
	waiting_since_ms = 0;
	kv_set_patience((struct kv_patience){ 0, caller_gave_up, fs });
}
