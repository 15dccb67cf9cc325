// SPDX-License-Identifier: GPL-2.0
#include "user/mount/session.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "user/mount/announce.h"
#include "user/mount/fast.h"
#include "user/mount/intents.h"
#include "user/mount/ops.h"
#include "user/mount/reaper.h"
#include "user/mount/servers.h"
#include "user/mount/slow.h"
#include "user/mount/upcalls.h"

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
	fs->passthrough = fs->path->fast &&
			  fuse_set_feature_flag(conn, FUSE_CAP_PASSTHROUGH);
	/* kio.ko's files stack on nothing, which leaves room for overlayfs. */
	conn->max_backing_stack_depth = FUSE_BACKING_STACKED_UNDER;
	conn->max_write = RPC_IO_MAX;
	conn->max_background = BACKGROUND_MAX;
}

/* @err holds the reason, and @code is its errno. */
static int fall_back(struct fs *fs, int code, struct error *err)
{
	if (fs->config->mount.fastpath == CONFIG_FASTPATH_REQUIRE)
		return error_prefix(
			err, code,
			"fastpath=require, but there is no fast path");
	error_prefix(
		err, code,
		"the fast path is off, so data takes the slow path through the daemon");
	announce(fs, err);
	if (fs->path)
		fs->path->ops->destroy(fs->path);
	fs->path = slow_create(fs->client);
	return fs->path ? 0 : error_sys(err, -ENOMEM, "the slow path");
}

static int choose_path(struct fs *fs, struct error *err)
{
	const struct mount_options *options = &fs->config->mount;
	int ret;

	if (options->fastpath == CONFIG_FASTPATH_OFF)
		ret = error_set(
			err, -ECANCELED,
			"fastpath=off was given; leave it out to use kio.ko");
	else
		ret = fast_create(meta_cluster(fs->meta), options, &fs->path,
				  err);
	return ret ? fall_back(fs, ret, err) : 0;
}

static int create_client(struct fs *fs, struct error *err)
{
	const struct meta_cluster *cluster = meta_cluster(fs->meta);
	struct client_config config = {
		.rpc_timeout_ms = fs->config->mount.rpc_timeout_ms,
		.peer_timeout_ms = fs->config->mount.peer_timeout_ms,
		.timeout_ms = fs->config->mount.timeout_ms,
		.checksum = fs->config->mount.checksum,
		.terms = config_terms(&fs->config->mount),
	};

	memcpy(config.cluster, cluster->uuid, sizeof(config.cluster));
	memcpy(config.meta, cluster->meta_uuid, sizeof(config.meta));
	return client_create(&config, &fs->client, err);
}

/* The kernel never looks the root up, and never forgets it. */
static int add_root(struct fs *fs)
{
	struct fuse_entry_param entry;

	static_assert(META_ROOT == FUSE_ROOT_ID);
	return node_table_init(&fs->nodes) ?:
					     entry_prepare(fs, META_ROOT, &entry);
}

/* close_cluster() undoes any part of this. */
static int open_cluster(struct fs *fs, struct error *err)
{
	int ret = meta_open(fs->config, &fs->meta, err) ?:
			  create_client(fs, err)	?:
			  servers_greet(fs, err)	?:
							  choose_path(fs, err);

	if (ret)
		return ret;
	ret = servers_publish(fs) ?: add_root(fs) ?: collector_start(fs);
	if (ret)
		return error_sys(err, ret, "%s: loading the cluster",
				 fs->config->meta);
	return 0;
}

static void close_cluster(struct fs *fs)
{
	if (fs->path)
		fs->path->ops->destroy(fs->path);
	if (fs->collector)
		collector_stop(fs);
	node_table_destroy(&fs->nodes);
	if (fs->client)
		client_destroy(fs->client);
	free(fs->stores);
	if (fs->meta)
		meta_close(fs->meta);
}

static struct fuse_session *new_session(struct fs *fs)
{
	struct fuse_lowlevel_ops ops = { .init = op_init };
	char program[] = "riofs", options[128];
	struct fuse_args args = { 2, (char *[]){ program, options, NULL }, 0 };
	struct fuse_session *session;

	snprintf(
		options, sizeof(options),
		"-ofsname=riofs,subtype=riofs,default_permissions,noatime%s%s%s%s",
		geteuid() ? "" : ",allow_other",
		fs->config->mount.ro ? ",ro" : "",
		fs->config->mount.suid ? ",suid" : "",
		fs->config->mount.dev ? ",dev" : "");
	ops_add_inode(&ops);
	ops_add_names(&ops);
	ops_add_data(&ops);
	ops_add_xattr(&ops);
	fuse_set_log_func(on_fuse_message);
	session = fuse_session_new(&args, &ops, sizeof(ops), fs);
	fuse_opt_free_args(&args);
	return session;
}

/* Answers INIT, the first request, which settles the path. */
static int negotiate(struct fs *fs, struct error *err)
{
	struct fuse_buf buf = {};
	int ret = fuse_session_receive_buf(fs->session, &buf);

	if (ret > 0)
		fuse_session_process_buf(fs->session, &buf);
	free(buf.mem);
	if (ret <= 0 || fuse_session_exited(fs->session))
		return error_set(
			err, -ECONNABORTED,
			"the mount was ended while it started; see the log");
	if (!fs->path->fast || fs->passthrough)
		return 0;
	error_set(
		err, 0,
		"this kernel has no FUSE passthrough; use Linux 6.9 or later with CONFIG_FUSE_PASSTHROUGH");
	return fall_back(fs, -EOPNOTSUPP, err);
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
		 struct error *err)
{
	struct upcalls *upcalls = NULL;
	int ret, flushed;

	ret = reaper_start(fs);
	if (ret)
		return error_sys(err, ret, "starting a thread");
	if (fs->path->fast) {
		fast_bind(fs->path, fuse_session_fd(fs->session));
		ret = upcalls_start(fs, &upcalls);
	}
	ret = ret ? error_sys(err, ret, "starting a thread") :
		    args->ready(args->arg, err);
	if (!ret) {
		log_info("%s: mounted, on the %s path", args->mountpoint,
			 fs->path->fast ? "fast" : "slow");
		ret = serve_requests(fs, err);
	}
	flushed = reaper_stop(fs);
	if (upcalls)
		upcalls_stop(upcalls);
	if (!ret && flushed)
		return error_set(
			err, flushed,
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
	int ret;

	fs->session = new_session(fs);
	if (!fs->session)
		return refuse_mount(args->mountpoint, err);
	catch_signals(fs->session);
	if (fuse_session_mount(fs->session, args->mountpoint)) {
		ret = refuse_mount(args->mountpoint, err);
	} else {
		ret = negotiate(fs, err) ?: serve(fs, args, err);
		fuse_session_unmount(fs->session);
	}
	running = NULL;
	fuse_session_destroy(fs->session);
	return ret;
}

int session_run(const struct config *config, const struct session_args *args,
		struct error *err)
{
	struct fs fs = {
		.config = config,
		.warn_on_stderr = args->warn_on_stderr,
	};
	int ret = open_cluster(&fs, err) ?: mount_and_serve(&fs, args, err);

	close_cluster(&fs);
	if (!ret)
		log_info("%s: unmounted", args->mountpoint);
	return ret;
}
