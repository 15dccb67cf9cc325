// SPDX-License-Identifier: GPL-2.0
/* The server's process: its store, its workers, its listener and its signals. */
#include "user/csd/csd.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>
#include <uuid/uuid.h>

#include "user/client/ways.h"
#include "user/csd/census.h"
#include "user/csd/metrics.h"
#include "user/csd/worker.h"
#include "user/util/log.h"

#define BOOT_ID_PATH "/proc/sys/kernel/random/boot_id"

/* Descriptors for all but the connections, which take one each. */
#define OTHER_FILES_MIN 64U
#define PROCESS_FILES 32U
#define THREAD_FILES 8U
#define LOCAL_LINK_FILES 3U

struct server {
	struct store *store;
	struct csd_member *member;
	struct installer *installer;
	struct rio_team *team;
	struct csd_metrics *metrics; /* or NULL */
	struct rio_watch signals;
	struct csd_census census;
	u32 nr_reports_due; /* one census is under way while there are any */
	struct error *err;
	u32 nr_workers;
	struct csd_worker *workers[CSD_THREADS_MAX];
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

static void report(struct csd_census *census)
{
	struct server *server = container_of(census, struct server, census);

	csd_census_log(census, server->nr_workers);
	if (--server->nr_reports_due)
		csd_census_take(&server->workers[0]->service, census, report);
}

static void signalled(struct rio_watch *watch)
{
	struct server *server = container_of(watch, struct server, signals);
	struct signalfd_siginfo info;

	if (read(watch->fd, &info, sizeof(info)) <= 0)
		return;
	if (info.ssi_signo != SIGUSR1)
		rio_team_stop(server->team);
	else if (!server->nr_reports_due++)
		csd_census_take(&server->workers[0]->service, &server->census,
				report);
}

/* Once the other threads have ended. */
static void report_last(struct server *server)
{
	struct csd_census census = {};

	for (u32 i = 0; i < server->nr_workers; i++)
		csd_census_add(&census, &server->workers[i]->service);
	csd_census_log(&census, server->nr_workers);
}

static const struct rio_listener_ops listener_ops = {
	.accept = csd_session_accept,
	.may_evict = csd_session_is_idle,
	.chan.arrived = csd_session_arrived,
	.chan.closed = csd_session_closed,
};

/* The calling thread is worker 0, which also listens and takes the signals. */
static int run_workers(struct server *server, const struct csd_options *options)
{
	char uuid[UUID_STR_LEN];
	u32 nr_running = 1;
	int ret = 0;

	while (!ret && nr_running < server->nr_workers) {
		ret = csd_worker_start(server->workers[nr_running]);
		nr_running += !ret;
	}
	if (ret) {
		error_set(server->err, ret,
			  "cannot start %u threads: %s; lower --threads",
			  server->nr_workers, strerror(-ret));
		rio_team_stop(server->team);
	} else {
		uuid_unparse(store_uuid(server->store), uuid);
		log_info("serving %s, store %s, on %s", options->dir, uuid,
			 addr_list_str(&options->listen));
		if (options->ready)
			options->ready(options->ready_arg);
	}
	csd_worker_run(server->workers[0]);

	for (u32 i = 0; i < nr_running; i++) {
		struct csd_worker *worker = server->workers[i];

		if (i)
			pthread_join(worker->thread, NULL);
		if (!ret && worker->error)
			ret = error_sys(server->err, worker->error,
					"the event loop failed");
	}
	report_last(server);
	return ret;
}

static int start_metrics(struct server *server)
{
	int ret;

	for (u32 i = 0; i < server->nr_workers; i++)
		server->workers[i]->service.is_metered = server->metrics;
	ret = csd_metrics_start(server->metrics, &server->workers[0]->service);
	return ret ? error_sys(server->err, ret, "cannot serve metrics") : 0;
}

static int serve(struct server *server, const struct csd_options *options)
{
	int ret;

	server->member = member_create(server->store);
	if (!server->member)
		return error_sys(server->err, -ENOMEM, "%s", options->dir);
	ret = installer_start(server->member, options->dir, &server->installer,
			      server->err);
	for (u32 i = 0; !ret && i < server->nr_workers; i++)
		ret = csd_worker_create(server->team, i, server->member,
					server->installer,
					options->client_timeout_ms,
					&server->workers[i], server->err);
	if (ret)
		return ret;
	ret = rio_watch_add(rio_team_loop(server->team, 0), &server->signals);
	if (ret)
		return error_sys(server->err, ret, "cannot watch a descriptor");
	for (u32 i = 0; !ret && i < options->listen.nr; i++)
		ret = rio_team_listen(server->team, &options->listen.addr[i],
				      &listener_ops, server->err);
	ret = ret ?: start_metrics(server);
	return ret ?: run_workers(server, options);
}

/* One for each CPU that we may use, if the memlock limit allows their pools. */
static u32 default_nr_threads(const struct rio_config *config)
{
	u32 allowed = max_t(u32, rio_team_size_allowed(config), 1);
	u32 wanted = CSD_THREADS_DEFAULT_MAX;
	cpu_set_t cpus;

	/* It fails on a host with more CPUs than the set has bits. */
	if (!sched_getaffinity(0, sizeof(cpus), &cpus))
		wanted = min_t(u32, wanted, CPU_COUNT(&cpus));
	if (allowed < wanted)
		log_info(
			"the memlock limit allows %u of %u threads; each needs %u MiB",
			allowed, wanted, 2 * config->pool_mib);
	return min_t(u32, allowed, wanted);
}

/* Raises the limit on open files, and returns how many connections fit it. */
static u32 make_room_for_conns(u32 wanted, u32 nr_threads)
{
	u32 others = max_t(u32, OTHER_FILES_MIN,
			   PROCESS_FILES + nr_threads * THREAD_FILES);
	u32 each = ways_include_local() ? LOCAL_LINK_FILES : 1;
	struct rlimit limit;
	u32 conns;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return wanted;
	if (!setrlimit(RLIMIT_NOFILE,
		       &(struct rlimit){ limit.rlim_max, limit.rlim_max }))
		limit.rlim_cur = limit.rlim_max;
	if (limit.rlim_cur >= wanted * each + others)
		return wanted;
	conns = limit.rlim_cur > others + each ?
			(limit.rlim_cur - others) / each :
			1;
	log_warn(
		"the limit on open files allows %u connections, not %u; raise it with \"ulimit -n %u\", or with LimitNOFILE= in a systemd unit",
		conns, wanted, wanted * each + others);
	return conns;
}

/*
 * A mount on this host cleans its pages through us, so our allocations must not
 * wait for that. Our threads and io_uring's inherit the mark.
 */
static void become_io_flusher(void)
{
	if (prctl(PR_SET_IO_FLUSHER, 1, 0, 0, 0))
		log_info(
			"cannot become an I/O flusher: %s; if this host also mounts the cluster, give the server CAP_SYS_RESOURCE, or it can stall when memory is short",
			strerror(errno));
}

/* The loops come first: a host that cannot serve gets no store made on it. */
static int run(struct server *server, const struct csd_options *options)
{
	struct store_config store_config = STORE_CONFIG_DEFAULT;
	struct rio_config rio_config = RIO_CONFIG_DEFAULT;
	int ret;

	rio_config.flow_slots = options->flow_slots ?: SERVICE_FLOW_SLOTS;
	rio_config.terms = RIO_TERMS_MOST;
	rio_config.offer = link_terms();
	rio_config.local = ways_include_local();
	rio_config.pool_mib = SERVICE_POOL_MIB;
	rio_config.ack_timeout_ms = options->client_timeout_ms;
	rio_config.hog_timeout_ms = SERVICE_HOG_TIMEOUT_MS;
	rio_config.strict_acks = options->strict_acks;
	server->nr_workers = options->nr_threads ?:
				     default_nr_threads(&rio_config);
	rio_config.max_conns = make_room_for_conns(rio_config.max_conns,
						   server->nr_workers);
	ret = read_boot_id(store_config.boot_id, server->err);
	if (!ret)
		ret = rio_team_create(&rio_config, server->nr_workers,
				      &server->team, server->err);
	if (ret)
		return ret;
	become_io_flusher();
	ret = store_open(options->dir, &store_config, &server->store,
			 server->err);
	if (ret) {
		rio_team_destroy(server->team);
		return ret;
	}

	ret = serve(server, options);
	csd_metrics_stop(server->metrics);
	installer_stop(server->installer);

	/* The store's I/O uses the loops' buffers, so it ends first. */
	ret = store_stop(server->store, server->err) ?: ret;
	rio_team_destroy(server->team);
	store_close(server->store);
	return ret;
}

int csd_run(const struct csd_options *options, struct error *err)
{
	struct server server = {
		.signals.ready = signalled,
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

	ret = csd_metrics_open(options, &server.metrics, err);
	ret = ret ?: run(&server, options);
	csd_metrics_free(server.metrics);
	for (u32 i = 0; i < server.nr_workers; i++)
		csd_worker_destroy(server.workers[i]);
	member_destroy(server.member);
	close(server.signals.fd);
	return ret;
}
