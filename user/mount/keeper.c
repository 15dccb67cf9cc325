// SPDX-License-Identifier: GPL-2.0
#include "user/mount/keeper.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "user/meta/kv.h"
#include "user/mount/vigil.h"
#include "user/util/log.h"
#include "user/util/task.h"

/*
 * A killed daemon's socket closes with its last thread. One that is stuck in the
 * kernel will never run again, and may be waiting for a request of its own.
 */
#define LAST_THREAD_MS 2000
#define REQUEST_TIMEOUT_S 1

struct post {
	const char *mountpoint;
	const struct config *config;
	int fds[KEPT_FDS];
	pid_t daemon_pid;
	int daemon; /* -1 once it has died, and then @vigil is in use */
	int successor; /* or -1 */
	struct vigil vigil;
};

static int begin_vigil(struct post *post)
{
	struct pollfd daemon = { .fd = post->daemon };
	int ret;

	ret = kv_keep_holds(post->config, post->fds[KEPT_HOLDS]);
	if (ret)
		log_warn("%s: cannot renew the mount's lease: %s",
			 post->mountpoint, strerror(-ret));
	poll(&daemon, 1, LAST_THREAD_MS);
	close(post->daemon);
	post->daemon = -1;
	ret = vigil_begin(&post->vigil, post->fds);
	if (!ret)
		log_warn(
			"%s: the daemon has died; mount again within %u s, and no request fails",
			post->mountpoint,
			DIV_ROUND_UP(post->vigil.head.timeout_ms, 1000));
	return ret;
}

static bool wants_the_mount(int peer)
{
	struct timeval limit = { .tv_sec = REQUEST_TIMEOUT_S };
	struct keeper_message request;

	return keeper_trusts(peer) &&
	       !setsockopt(peer, SOL_SOCKET, SO_RCVTIMEO, &limit,
			   sizeof(limit)) &&
	       !keeper_receive(peer, &request, NULL) &&
	       request.word == KEEPER_TAKE;
}

static int answer_peer(struct post *post)
{
	int peer = accept4(post->fds[KEPT_LISTENER], NULL, NULL, SOCK_CLOEXEC);
	bool takes;
	int ret = 0;

	if (peer < 0)
		return 0;
	takes = wants_the_mount(peer);
	if (post->daemon >= 0 && task_is_dying(post->daemon_pid))
		ret = begin_vigil(post);
	if (ret || post->daemon >= 0 || post->successor >= 0) {
		keeper_send(peer, KEEPER_SERVED, NULL);
	} else if (!takes) {
		keeper_send(peer, KEEPER_WAITING, NULL);
	} else if (!keeper_send(peer, KEEPER_GRANTED, post->fds)) {
		post->successor = peer;
		return 0;
	}
	close(peer);
	return ret;
}

/* Returns 1 if it has taken over. One that fails leaves the mount to us. */
static int hear_successor(struct post *post)
{
	struct keeper_message request;

	if (!keeper_receive(post->successor, &request, NULL) &&
	    request.word == KEEPER_LEAVE)
		return 1;
	close(post->successor);
	post->successor = -1;
	return 0;
}

/* Returns 0 to go on. */
static int step(struct post *post, int parent_death)
{
	enum {
		DAEMON,
		DEATH,
		SUCCESSOR,
		FUSE,
		LISTENER
	};
	bool served = post->daemon >= 0;
	/* Not /dev/fuse while it is served: every request would wake us. */
	struct pollfd fds[] = {
		[DAEMON] = { post->daemon, POLLIN },
		[DEATH] = { served ? parent_death : -1, POLLIN },
		[SUCCESSOR] = { post->successor, POLLIN },
		[FUSE] = { served ? -1 : post->fds[KEPT_FUSE], POLLIN },
		[LISTENER] = { post->fds[KEPT_LISTENER], POLLIN },
	};
	int ret;

	poll(fds, ARRAY_SIZE(fds), served ? -1 : vigil_pause_ms(&post->vigil));
	if (fds[DAEMON].revents || fds[DEATH].revents)
		return begin_vigil(post);
	if (fds[SUCCESSOR].revents)
		return hear_successor(post);
	ret = served ? 0 : vigil_serve(&post->vigil);
	return !ret && fds[LISTENER].revents ? answer_peer(post) : ret;
}

static int watch_parent(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	prctl(PR_SET_PDEATHSIG, SIGUSR1);
	return signalfd(-1, &signals, SFD_CLOEXEC);
}

void keeper_run(int daemon, const char *mountpoint, const struct config *config)
{
	struct post post = { mountpoint, config, .daemon = daemon,
			     .successor = -1 };
	int parent_death = watch_parent();
	struct keeper_message order;
	int holds, ret;

	prctl(PR_SET_NAME, "riofs-keeper");
	if (keeper_receive(daemon, &order, post.fds))
		return;
	post.daemon_pid = order.pid;
	do {
		ret = step(&post, parent_death);
	} while (!ret);
	if (ret == -ENODEV)
		log_info("%s: unmounted without a daemon", mountpoint);
	else if (ret < 0)
		log_error("%s: cannot keep the mount: %s; unmount it",
			  mountpoint, strerror(-ret));
	holds = ret < 0 ? dup(post.fds[KEPT_HOLDS]) : -1;
	keeper_close_fds(post.fds);
	if (holds >= 0)
		kv_end_holds(config, holds);
}

void keeper_dismiss(struct keeper *keeper)
{
	if (!keeper->pid)
		return;
	kill(keeper->pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(keeper->pid, NULL, 0));
	close(keeper->socket);
	keeper->pid = 0;
}
