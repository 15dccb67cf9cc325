// SPDX-License-Identifier: GPL-2.0
/* The server's process: its store, its loop, its listener and its signals. */
#include "user/csd/csd.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>
#include <uuid/uuid.h>

#include "user/csd/session.h"
#include "user/util/log.h"

#define BOOT_ID_PATH "/proc/sys/kernel/random/boot_id"

/* Writes that nobody flushes start for the disk after this long. */
#define SYNC_DELAY_MS 5000

/* Descriptors for all but the connections, which take one each. */
#define OTHER_FILES 64U

struct server {
	struct csd_service service;
	struct rio_watch signals;
	struct rio_watch store_watch;
	struct rio_timer sync_timer;
	struct error *err;
};

static int read_boot_id(u8 *id, struct error *err)
{
	FILE *file = fopen(BOOT_ID_PATH, "re");
	char text[UUID_STR_LEN];
	bool valid;

	if (!file)
		return error_set(err, -errno, "%s: %s; mount /proc",
				 BOOT_ID_PATH, strerror(errno));
	valid = fgets(text, sizeof(text), file) && !uuid_parse(text, id);
	fclose(file);
	return valid ? 0 : error_set(err, -EINVAL, "%s: no UUID", BOOT_ID_PATH);
}

/* As one JSON object. */
static void log_counters(const struct csd_service *service)
{
	struct rio_stats stats;
	char *text = NULL;
	FILE *stream;
	size_t len;

	stream = open_memstream(&text, &len);
	if (!stream)
		return;
	rio_loop_stats(service->loop, &stats);
	for (int i = 0; i < RIO_NR_STATS; i++)
		fprintf(stream, "\"%s\":%llu,", rio_stat_name(i),
			stats.count[i]);
	fprintf(stream, "\"sessions\":%u,\"requests\":%u,\"buffer_bytes\":%llu",
		service->nr_sessions, service->nr_calls, service->buffer_bytes);
	if (!fclose(stream))
		log_info("counters: {%s}", text);
	free(text);
}

static void signalled(struct rio_watch *watch)
{
	struct server *server = container_of(watch, struct server, signals);
	struct signalfd_siginfo info;

	if (read(watch->fd, &info, sizeof(info)) <= 0)
		return;
	if (info.ssi_signo == SIGUSR1)
		log_counters(&server->service);
	else
		rio_loop_stop(server->service.loop);
}

static void sync_is_due(struct rio_timer *timer)
{
	struct server *server = container_of(timer, struct server, sync_timer);

	store_start_sync(server->service.store);
}

static bool poll_store(void *arg)
{
	struct server *server = arg;
	struct csd_service *service = &server->service;
	bool busy = store_poll(service->store);

	if (store_has_failed(service->store))
		rio_loop_stop(service->loop);
	if (!rio_timer_running(&server->sync_timer) &&
	    store_is_dirty(service->store))
		rio_timer_start(service->loop, &server->sync_timer,
				SYNC_DELAY_MS);
	return busy;
}

static const struct rio_listener_ops listener_ops = {
	.accept = csd_session_accept,
	.may_evict = csd_session_is_idle,
	.conn.arrived = csd_session_arrived,
	.conn.closed = csd_session_closed,
};

static int serve(struct server *server, const struct csd_options *options)
{
	struct csd_service *service = &server->service;
	struct rio_listener *listener;
	char uuid[UUID_STR_LEN];
	struct addr addr;
	int ret;

	ret = addr_from_sockaddr(&addr, (const void *)&options->listen);
	if (ret)
		return error_sys(server->err, ret, "the address to listen on");
	server->store_watch.fd = store_fd(service->store);
	ret = rio_watch_add(service->loop, &server->store_watch);
	if (!ret)
		ret = rio_watch_add(service->loop, &server->signals);
	if (ret)
		return error_sys(server->err, ret, "cannot watch a descriptor");
	ret = rio_listen(service->loop, &addr, &listener_ops, service,
			 &listener, server->err);
	if (ret)
		return ret;

	uuid_unparse(store_uuid(service->store), uuid);
	log_info("serving %s, store %s, on %s", options->dir, uuid,
		 addr_str(&addr));
	if (options->ready)
		options->ready(options->ready_arg);
	rio_loop_set_poller(service->loop, poll_store, server);
	ret = rio_loop_run(service->loop);
	rio_loop_set_poller(service->loop, NULL, NULL);
	rio_timer_stop(&server->sync_timer);
	log_counters(service);
	if (ret)
		return error_sys(server->err, ret, "the event loop failed");
	return 0;
}

/* Raises the limit on open files, and returns how many connections fit it. */
static u32 make_room_for_conns(u32 wanted)
{
	struct rlimit limit;
	u32 conns;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return wanted;
	if (!setrlimit(RLIMIT_NOFILE,
		       &(struct rlimit){ limit.rlim_max, limit.rlim_max }))
		limit.rlim_cur = limit.rlim_max;
	if (limit.rlim_cur >= wanted + OTHER_FILES)
		return wanted;
	conns = limit.rlim_cur > OTHER_FILES ? limit.rlim_cur - OTHER_FILES : 1;
	log_warn(
		"the limit on open files allows %u connections, not %u; raise it with \"ulimit -n %u\", or with LimitNOFILE= in a systemd unit",
		conns, wanted, wanted + OTHER_FILES);
	return conns;
}

/*
 * A mount on this host cleans its pages through us, so our allocations must not
 * wait for that. io_uring's workers inherit the mark.
 */
static void become_io_flusher(void)
{
	if (prctl(PR_SET_IO_FLUSHER, 1, 0, 0, 0))
		log_info(
			"cannot become an I/O flusher: %s; if this host also mounts the cluster, give the server CAP_SYS_RESOURCE, or it can stall when memory is short",
			strerror(errno));
}

/* The loop comes first: a host that cannot serve gets no store made on it. */
static int run(struct server *server, const struct csd_options *options)
{
	struct store_config store_config = STORE_CONFIG_DEFAULT;
	struct rio_config rio_config = RIO_CONFIG_DEFAULT;
	struct csd_service *service = &server->service;
	int ret;

	rio_config.max_conns = make_room_for_conns(rio_config.max_conns);
	rio_config.flow_slots = SERVICE_FLOW_SLOTS;
	rio_config.terms = RIO_TERMS_MOST;
	rio_config.pool_mib = SERVICE_POOL_MIB;
	rio_config.ack_timeout_ms = options->client_timeout_ms;
	rio_config.hog_timeout_ms = SERVICE_HOG_TIMEOUT_MS;
	rio_config.strict_acks = options->strict_acks;
	ret = read_boot_id(store_config.boot_id, server->err);
	if (!ret)
		ret = rio_loop_create(&rio_config, &service->loop, server->err);
	if (ret)
		return ret;
	become_io_flusher();
	ret = store_open(options->dir, &store_config, &service->store,
			 server->err);
	if (ret) {
		rio_loop_destroy(service->loop);
		return ret;
	}

	ret = serve(server, options);

	/* The store's I/O uses the loop's buffers, so it ends first. */
	service->stopping = true;
	ret = store_stop(service->store, server->err) ?: ret;
	rio_loop_destroy(service->loop);
	store_close(service->store);
	return ret;
}

int csd_run(const struct csd_options *options, struct error *err)
{
	struct server server = {
		.signals.ready = signalled,
		.sync_timer.fire = sync_is_due,
		.err = err,
	};
	sigset_t signals;
	int ret;

	/* They stay blocked, so that a second one cannot spoil the exit. */
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	/* A limit on file sizes is a full disk, and no reason to die. */
	signal(SIGXFSZ, SIG_IGN);
	server.signals.fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	if (server.signals.fd < 0)
		return error_sys(err, -errno, "cannot watch for signals");

	csd_service_init(&server.service, options->client_timeout_ms);
	ret = run(&server, options);
	csd_service_destroy(&server.service);
	close(server.signals.fd);
	return ret;
}
