// SPDX-License-Identifier: GPL-2.0
#include "user/mount/session.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "user/meta/kv.h"
#include "user/mount/announce.h"
#include "user/mount/channel.h"
#include "user/mount/fast.h"
#include "user/mount/intents.h"
#include "user/mount/ledger.h"
#include "user/mount/lock_queue.h"
#include "user/mount/monitor.h"
#include "user/mount/mount.h"
#include "user/mount/ops.h"
#include "user/mount/patience.h"
#include "user/mount/reaper.h"
#include "user/mount/takeover.h"
#include "user/mount/upcalls.h"
#include "user/util/clock.h"
#include "user/util/unmount.h"

/* More threads than background requests, so names never wait behind data. */
#define THREADS_MAX 256
#define BACKGROUND_MAX 128

static const int stop_signals[] = { SIGTERM, SIGINT, SIGHUP };

/* For the signal handler and libfuse's log, which take no argument. */
static struct fuse_session *_Atomic running;
static pthread_t main_thread;
static __thread struct error last_fuse_message;

static void on_stop_signal(int signal)
{
	struct fuse_session *session = running;

	if (!session)
		return;
	fuse_session_exit(session);
	/* Only a signal wakes the thread that runs libfuse's loop. */
	if (!pthread_equal(pthread_self(), main_thread))
		pthread_kill(main_thread, signal);
}

static void catch_signals(struct fuse_session *session)
{
	struct sigaction action = { .sa_handler = on_stop_signal };

	main_thread = pthread_self();
	running = session;
	for (size_t i = 0; i < ARRAY_SIZE(stop_signals); i++)
		sigaction(stop_signals[i], &action, NULL);
	signal(SIGPIPE, SIG_IGN);
}

static void on_fuse_message(enum fuse_log_level level, const char *format,
			    va_list args)
{
	char *text = last_fuse_message.text;

	vsnprintf(text, sizeof(last_fuse_message.text), format, args);
	text[strcspn(text, "\n")] = '\0';
	log_warn_ratelimited("%s", text);
}

static void op_init(void *arg, struct fuse_conn_info *conn)
{
	struct fs *fs = arg;

	/* O_TRUNC must come as a SETATTR, under the inode's lock. */
	fuse_unset_feature_flag(conn, FUSE_CAP_ATOMIC_O_TRUNC);
	fuse_unset_feature_flag(conn, FUSE_CAP_WRITEBACK_CACHE);
	/* Caches are checked at open; our own writes must not drop them. */
	fuse_unset_feature_flag(conn, FUSE_CAP_AUTO_INVAL_DATA);
	fuse_set_feature_flag(conn, FUSE_CAP_HANDLE_KILLPRIV_V2);
	/* A default ACL overrides the umask, so that is ours to apply. */
	fuse_set_feature_flag(conn, FUSE_CAP_POSIX_ACL);
	fuse_set_feature_flag(conn, FUSE_CAP_DONT_MASK);
	fuse_set_feature_flag(conn, FUSE_CAP_PARALLEL_DIROPS);
	fuse_set_feature_flag(conn, FUSE_CAP_CACHE_SYMLINKS);
	fuse_set_feature_flag(conn, FUSE_CAP_DIRECT_IO_ALLOW_MMAP);
	fuse_set_feature_flag(conn, FUSE_CAP_IOCTL_DIR);
	fuse_set_feature_flag(conn, FUSE_CAP_POSIX_LOCKS);
	fuse_set_feature_flag(conn, FUSE_CAP_FLOCK_LOCKS);
	fs->passthrough = fs->path->fast &&
			  fuse_set_feature_flag(conn, FUSE_CAP_PASSTHROUGH);
	/* kio.ko's files stack on nothing, which leaves room for overlayfs. */
	libfuse_set_recent(conn->max_backing_stack_depth,
			   FUSE_BACKING_STACKED_UNDER);
	conn->max_write = RPC_IO_MAX;
	conn->max_background = BACKGROUND_MAX;
}

/* The source is the config file, by which "mount -a" knows a line of fstab. */
static char *kernel_options(const struct config *config)
{
	const struct mount_options *mount = &config->mount;
	char source[PATH_MAX + 8], *options = NULL;

	snprintf(source, sizeof(source), "fsname=%s", config->path);
	if (asprintf(&options,
		     "-osubtype=riofs,default_permissions,noatime%s%s%s%s%s",
		     geteuid() ? "" : ",allow_other", mount->ro ? ",ro" : "",
		     mount->suid ? ",suid" : "", mount->dev ? ",dev" : "",
		     mount->noexec ? ",noexec" : "") < 0)
		return NULL;
	if (!fuse_opt_add_opt_escaped(&options, source))
		return options;
	free(options);
	return NULL;
}

static struct fuse_session *new_session(struct fs *fs)
{
	struct fuse_lowlevel_ops ops = { .init = op_init };
	char program[] = "riofs", *options = kernel_options(fs->config);
	struct fuse_args args = { 2, (char *[]){ program, options, NULL }, 0 };
	struct fuse_session *session;

	if (!options)
		return NULL;
	ops_add_inode(&ops);
	ops_add_names(&ops);
	ops_add_data(&ops);
	ops_add_locks(&ops);
	ops_add_xattr(&ops);
	fuse_set_log_func(on_fuse_message);
	session = fuse_session_new(&args, &ops, sizeof(ops), fs);
	fuse_opt_free_args(&args);
	free(options);
	return session;
}

static int check_path(struct fs *fs, struct error *err)
{
	if (!fs->path->fast || fs->passthrough)
		return 0;
	error_set(
		err, 0,
		"this kernel has no FUSE passthrough; use Linux 6.12 or later with CONFIG_FUSE_PASSTHROUGH");
	return fs_fall_back(fs, -EOPNOTSUPP, err);
}

static const char *why_no_keeper(int error)
{
	if (error == -ENOSYS)
		return "that needs Linux 6.9 or later";
	if (error == -ENOENT && geteuid())
		return "that needs a directory in XDG_RUNTIME_DIR";
	return strerror(-error);
}

/* Takes @listener, which may be an error. A mount works without a keeper, too. */
static void arm_keeper(struct fs *fs, const struct session_args *args,
		       int listener)
{
	const int fds[KEPT_FDS] = {
		[KEPT_LISTENER] = listener,
		[KEPT_FUSE] = fuse_session_fd(fs->session),
		[KEPT_KIO] = fs->path->fast ? fast_device(fs->path) : -1,
		[KEPT_HOLDS] = meta_holds_fd(fs->meta),
		[KEPT_LEDGER] = ledger_fd(fs->ledger),
		[KEPT_LEFTOVERS] = -1,
	};
	int ret = listener;
	struct error why;

	if (listener >= 0) {
		ret = keeper_send(args->keeper->socket, KEEPER_ARM, fds);
		close(listener);
	}
	if (!ret)
		return;
	keeper_dismiss(args->keeper);
	error_set(&why, 0, "%s: this mount will not outlive its daemon: %s",
		  args->mountpoint, why_no_keeper(ret));
	announce(fs, &why);
}

static int serve_requests(struct fs *fs, struct error *err)
{
	struct fuse_loop_config *loop = fuse_loop_cfg_create();
	int ret = -ENOMEM;

	if (loop) {
		fuse_loop_cfg_set_max_threads(loop, THREADS_MAX);
		ret = fuse_session_loop_mt(fs->session, loop);
		fuse_loop_cfg_destroy(loop);
	}
	return ret < 0 ? error_sys(err, ret, "serving /dev/fuse") : 0;
}

static int serve(struct fs *fs, const struct session_args *args,
		 struct takeover *takeover, struct error *err)
{
	struct upcalls *upcalls = NULL;
	int ret, flushed;

	patience_of_mount(fs);
	ret = collector_start(fs) ?: reaper_start(fs);
	if (ret)
		return error_sys(err, ret, "starting a thread");
	ret = lock_queue_start(fs) ?: monitor_start(fs);
	if (!ret && fs->path->fast) {
		fast_bind(fs->path, fuse_session_fd(fs->session));
		ret = upcalls_start(fs, &upcalls);
	}
	if (!ret && takeover) {
		ret = takeover_resume(takeover, fs);
		takeover_end(takeover);
	}
	ret = ret ? error_sys(err, ret, "%s: starting the daemon",
			      args->mountpoint) :
		    args->ready(args->arg, err);
	if (!ret) {
		log_info("%s: %s, on the %s path", args->mountpoint,
			 takeover ? "taken over" : "mounted",
			 fs->path->fast ? "fast" : "slow");
		ret = serve_requests(fs, err);
	}
	fs->ended_ms = fs->ended_ms ?: clock_now_ms();
	lock_queue_stop(fs);
	keeper_dismiss(args->keeper);
	flushed = reaper_stop(fs);
	if (upcalls)
		upcalls_stop(upcalls);
	if (!ret && flushed)
		return error_set(
			err, -EUNFLUSHED,
			"%s: unmounted, but not all writes could be made stable; the log names the inodes",
			args->mountpoint);
	return ret;
}

static int refuse_mount(const char *mountpoint, struct error *err)
{
	return error_set(
		err, -EIO,
		"%s: cannot mount (%s); this needs /dev/fuse, and root or the package fuse3",
		mountpoint,
		*last_fuse_message.text ? last_fuse_message.text :
					  "fusermount3 refused");
}

static int mount_and_serve(struct fs *fs, const struct session_args *args,
			   struct error *err)
{
	bool resends = false;
	int ret;

	if (fuse_session_mount(fs->session, args->mountpoint))
		return refuse_mount(args->mountpoint, err);
	ret = channel_attach(fs, fuse_session_fd(fs->session)) ?:
		      channel_negotiate(fs, &resends);
	if (ret)
		error_set(err, ret,
			  "the mount was ended while it started; see the log");
	else
		ret = check_path(fs, err);
	if (!ret) {
		arm_keeper(fs, args,
			   resends ? keeper_listen(args->mountpoint) : -ENOSYS);
		ret = serve(fs, args, NULL, err);
	}
	keeper_dismiss(args->keeper);
	fuse_session_unmount(fs->session);
	return ret;
}

/* libfuse unmounts only what it has mounted. */
static void unmount_inherited(struct fs *fs, const char *mountpoint)
{
	struct pollfd fuse = { .fd = fuse_session_fd(fs->session) };

	if (poll(&fuse, 1, 0) <= 0)
		unmount_fuse(mountpoint, true);
}

static int take_over_and_serve(struct fs *fs, const struct session_args *args,
			       struct takeover *takeover, struct error *err)
{
	int ret = channel_attach(fs, takeover->fds[KEPT_FUSE]);

	if (!ret) {
		takeover->fds[KEPT_FUSE] = -1;
		ret = channel_renegotiate(fs) ?: takeover_commit(takeover, fs);
	}
	if (ret)
		return error_sys(err, ret, "%s: taking the mount over",
				 args->mountpoint);
	arm_keeper(fs, args, takeover->fds[KEPT_LISTENER]);
	takeover->fds[KEPT_LISTENER] = -1;
	/* The dead daemon's holds must not keep ours from ending. */
	kv_end_holds(fs->config, takeover->fds[KEPT_HOLDS]);
	close(takeover->fds[KEPT_HOLDS]);
	takeover->fds[KEPT_HOLDS] = -1;
	ret = serve(fs, args, takeover, err);
	keeper_dismiss(args->keeper);
	unmount_inherited(fs, args->mountpoint);
	return ret;
}

static int run_fuse(struct fs *fs, const struct session_args *args,
		    struct takeover *takeover, struct error *err)
{
	int ret;

	fs->session = new_session(fs);
	if (!fs->session)
		return refuse_mount(args->mountpoint, err);
	catch_signals(fs->session);
	ret = takeover ? take_over_and_serve(fs, args, takeover, err) :
			 mount_and_serve(fs, args, err);
	running = NULL;
	fuse_session_destroy(fs->session);
	return ret;
}

int session_run(const struct config *config, const struct session_args *args,
		struct error *err)
{
	struct takeover state, *takeover = args->take_over ? &state : NULL;
	struct fs fs = {
		.config = config,
		.warn_on_stderr = args->warn_on_stderr,
	};
	int ret;

	/* Writeback can wait for us, so our allocations must not wait for it. */
	if (prctl(PR_SET_IO_FLUSHER, 1, 0, 0, 0))
		log_debug("cannot become an I/O flusher: %m");
	takeover_init(&state);
	ret = fs_open(&fs, takeover, args->mountpoint, err) ?:
		      run_fuse(&fs, args, takeover, err);
	takeover_end(&state);
	fs_close(&fs);
	if (!ret)
		log_info("%s: unmounted", args->mountpoint);
	return ret;
}
