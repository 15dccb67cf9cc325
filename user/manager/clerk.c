// SPDX-License-Identifier: GPL-2.0
#include "user/manager/clerk.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/chain/lease.h"
#include "user/meta/admin.h"
#include "user/meta/election.h"
#include "user/meta/kv.h"
#include "user/servers/recover.h"
#include "user/util/clock.h"
#include "user/util/log.h"

#define ROUND_MS 250U
#define RENEWAL_MS 1000U
#define RESIGNATION_MS 3000U
#define RECOVERY_PAUSE_MS 1000U

struct clerk {
	const struct config *config;
	struct meta *meta;
	int event;
	pthread_t thread;

	/* The thread's own */
	struct meta_manager own;
	u32 nr_terms;
	u32 term;
	u64 renewed_at;
	u64 version; /* of the last table that the loop was given; or 0 */
	bool owes_outcome; /* of a draft */
	struct meta_manager rival;
	u64 rival_seen_at;
	u64 recover_at;
	bool trusts_table; /* no server is ahead, as far as a manager has seen */
	struct error said; /* the trouble that was logged last */
	struct stat config_file;
	struct stat meta_file;

	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t wake;
	struct clerk_news news;
	struct chain_table *draft;
	u64 idle_version;
	bool outdated;
	bool stopping;
};

u64 manager_now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_BOOTTIME, &now);
	return 1 + now.tv_sec * MSEC_PER_SEC + now.tv_nsec / NSEC_PER_MSEC;
}

static struct clerk_news *begin_news(struct clerk *clerk)
{
	pthread_mutex_lock(&clerk->lock);
	return &clerk->news;
}

static void end_news(struct clerk *clerk)
{
	pthread_mutex_unlock(&clerk->lock);
	eventfd_write(clerk->event, 1);
}

static bool is_stopping(void *arg)
{
	struct clerk *clerk = arg;
	bool stopping;

	pthread_mutex_lock(&clerk->lock);
	stopping = clerk->stopping;
	pthread_mutex_unlock(&clerk->lock);
	return stopping;
}

/* For one step. Whatever takes longer has cost us the term anyway. */
static void be_patient(struct clerk *clerk)
{
	kv_set_patience((struct kv_patience){
		.deadline_ms = clock_now_ms() + LEASE_FAILOVER_MS,
		.cancelled = is_stopping,
		.arg = clerk,
	});
}

static bool is_local(const struct clerk *clerk)
{
	return !clerk->config->etcd.name;
}

static void set_term(struct clerk *clerk, u32 term)
{
	struct clerk_news *news = begin_news(clerk);

	clerk->term = term;
	clerk->version = 0;
	clerk->owes_outcome = false;
	free(clerk->draft);
	clerk->draft = NULL;
	clerk->idle_version = 0;
	clerk->outdated = false;
	free(news->table);
	news->table = NULL;
	news->draft_ended = false;
	news->term = term;
	news->term_ends = 0;
	end_news(clerk);
}

static int store_record(struct clerk *clerk, u64 revision, u64 idle_version)
{
	struct meta_manager own = clerk->own;
	u64 start = manager_now_ms();
	int ret;

	own.idle_version = idle_version;
	ret = meta_elect(clerk->meta, &own, revision);
	if (ret)
		return ret;
	if (!clerk->term) {
		log_info("elected");
		set_term(clerk, ++clerk->nr_terms);
	}
	clerk->own = own;
	clerk->renewed_at = start;
	begin_news(clerk)->term_ends = start + LEASE_TERM_MS;
	end_news(clerk);
	return 0;
}

/* Only on one host does the end of a hold prove the end of its process. */
static bool is_vacant(struct clerk *clerk)
{
	u64 id = clerk->rival.id;

	return !id || id == clerk->own.id ||
	       manager_now_ms() - clerk->rival_seen_at >= LEASE_FAILOVER_MS ||
	       (is_local(clerk) &&
		!meta_held(clerk->meta, meta_manager_hold(id)));
}

static int campaign(struct clerk *clerk)
{
	struct meta_manager rival;
	int ret = meta_get_manager(clerk->meta, &rival);
	bool is_new = rival.id != clerk->rival.id;

	if (ret)
		return ret;
	if (is_new || rival.revision != clerk->rival.revision)
		clerk->rival_seen_at = manager_now_ms();
	if (!is_new && rival.revision != clerk->rival.revision)
		clerk->trusts_table = true;
	clerk->rival = rival;
	if (is_vacant(clerk)) {
		ret = store_record(clerk, rival.revision, 0);
		return ret == -ESTALE ? 0 : ret;
	}
	if (is_new)
		log_info("standing by: process %u on %s is the manager",
			 rival.pid, rival.host);
	return 0;
}

static int renew(struct clerk *clerk)
{
	u64 idle_version;
	int ret;

	pthread_mutex_lock(&clerk->lock);
	idle_version = clerk->idle_version;
	pthread_mutex_unlock(&clerk->lock);
	if (manager_now_ms() - clerk->renewed_at < RENEWAL_MS &&
	    (!idle_version || idle_version == clerk->own.idle_version))
		return 0;
	ret = store_record(clerk, META_RENEWAL, idle_version);
	if (ret != -ESTALE)
		return ret;
	log_warn("another manager has taken over");
	clerk->rival = (struct meta_manager){};
	set_term(clerk, 0);
	return 0;
}

/* @table may be NULL. */
static void post_table(struct clerk *clerk, struct chain_table *table)
{
	struct clerk_news *news;

	if (!table && !clerk->owes_outcome)
		return;
	news = begin_news(clerk);
	if (table) {
		clerk->version = table->version;
		free(news->table);
		news->table = table;
	}
	news->draft_ended |= clerk->owes_outcome;
	clerk->owes_outcome = false;
	end_news(clerk);
}

/* After a failure, only the next read tells whether it was stored. */
static int store_draft(struct clerk *clerk)
{
	struct chain_table *draft;
	int ret;

	pthread_mutex_lock(&clerk->lock);
	draft = clerk->draft;
	clerk->draft = NULL;
	pthread_mutex_unlock(&clerk->lock);
	if (!draft)
		return 0;
	clerk->owes_outcome = true;
	ret = meta_replace_table(clerk->meta, draft, draft->version - 1,
				 clerk->own.id);
	if (ret)
		free(draft);
	else
		post_table(clerk, draft);
	return ret == -ESTALE ? 0 : ret;
}

static int read_table(struct clerk *clerk)
{
	struct chain_table *table = NULL;
	u64 version;
	int ret = meta_get_table_version(clerk->meta, &version);

	if (!ret && version != clerk->version)
		ret = meta_get_table(clerk->meta, &table) ?:
			      meta_sync(clerk->meta);
	if (ret) {
		free(table);
		return ret;
	}
	if (table && table->version < clerk->version) {
		free(table);
		clerk->trusts_table = false;
		set_term(clerk, 0);
		return 0;
	}
	post_table(clerk, table);
	return 0;
}

/*
 * An old copy of the table may have caught up in version, so at first the chains
 * are compared. Loaded metadata may also be behind a server that is down.
 */
static int recover(struct clerk *clerk, struct error *err)
{
	int ret = clerk->version ? 0 : meta_is_unsettled(clerk->meta);
	bool suspected;

	if (ret < 0)
		return ret;
	pthread_mutex_lock(&clerk->lock);
	suspected = ret ||
		    (clerk->outdated && manager_now_ms() >= clerk->recover_at);
	pthread_mutex_unlock(&clerk->lock);
	if (!suspected && clerk->trusts_table)
		return 0;
	be_patient(clerk);
	ret = recover_table(clerk->config, clerk->meta, suspected, err);
	clerk->trusts_table |= !ret;
	clerk->recover_at = manager_now_ms() + RECOVERY_PAUSE_MS;
	be_patient(clerk);
	return ret;
}

static bool same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static void reread_config(struct clerk *clerk)
{
	const char *path = clerk->config->path;
	struct clerk_news *news;
	struct config *config;
	struct error err;
	struct stat file;

	if (stat(path, &file) ||
	    (same_file(&file, &clerk->config_file) &&
	     !memcmp(&file.st_ctim, &clerk->config_file.st_ctim,
		     sizeof(file.st_ctim))))
		return;
	clerk->config_file = file;
	config = malloc(sizeof(*config));
	if (!config || config_load(config, path, &err)) {
		log_warn("%s; going on with the config as it was",
			 config ? err.text : strerror(ENOMEM));
		free(config);
		return;
	}
	news = begin_news(clerk);
	if (news->config)
		config_free(news->config);
	free(news->config);
	news->config = config;
	end_news(clerk);
}

/* Or we would manage the servers by a file that nobody else can see. */
static int check_meta_file(struct clerk *clerk)
{
	struct stat file;

	if (!is_local(clerk))
		return 0;
	if (stat(clerk->config->meta, &file))
		return errno == ENOENT ? -ENOMEDIUM : 0;
	return same_file(&file, &clerk->meta_file) ? 0 : -ENOMEDIUM;
}

static int do_round(struct clerk *clerk, struct error *err)
{
	int ret;

	reread_config(clerk);
	be_patient(clerk);
	ret = check_meta_file(clerk) ?:
		      clerk->term    ? renew(clerk) :
				       campaign(clerk);
	if (ret || !clerk->term)
		return ret;
	be_patient(clerk);
	return store_draft(clerk) ?: recover(clerk, err) ?: read_table(clerk);
}

static void note_outcome(struct clerk *clerk, int ret, struct error *err)
{
	const char *meta = clerk->config->meta;

	if (ret == -EINTR)
		return;
	if (ret == -ENOMEDIUM) {
		struct clerk_news *news = begin_news(clerk);

		news->failure = error_set(
			&news->why, ret,
			"%s: was removed or replaced; start the manager again",
			meta);
		end_news(clerk);
		return;
	}
	if (ret && !*err->text)
		error_set(
			err, ret,
			"%s: %s; no server can be evicted or readmitted until that ends",
			meta, strerror(-ret));
	if (ret && strcmp(err->text, clerk->said.text))
		log_warn("%s", err->text);
	else if (!ret && *clerk->said.text)
		log_info("%s: can be used again", meta);
	clerk->said = ret ? *err : (struct error){};
}

/* Returns false when it is time to stop. */
static bool rest(struct clerk *clerk, bool failed)
{
	struct timespec until = clock_timespec(clock_now_ms() + ROUND_MS);
	bool stopping;

	pthread_mutex_lock(&clerk->lock);
	if (!clerk->stopping && (failed || !clerk->draft))
		pthread_cond_clockwait(&clerk->wake, &clerk->lock,
				       CLOCK_MONOTONIC, &until);
	stopping = clerk->stopping;
	pthread_mutex_unlock(&clerk->lock);
	return !stopping;
}

static void *work(void *arg)
{
	struct clerk *clerk = arg;
	struct error err;
	int ret;

	do {
		*err.text = '\0';
		ret = do_round(clerk, &err);
		note_outcome(clerk, ret, &err);
	} while (rest(clerk, ret));
	kv_set_patience((struct kv_patience){
		.deadline_ms = clock_now_ms() + RESIGNATION_MS,
	});
	if (clerk->term && !meta_resign(clerk->meta, clerk->own.id))
		log_info("resigned");
	meta_release(clerk->meta, meta_manager_hold(clerk->own.id));
	return NULL;
}

static int start_thread(struct clerk *clerk)
{
	u64 hold = meta_manager_hold(clerk->own.id);
	sigset_t all, old;
	int ret = meta_hold(clerk->meta, hold);

	if (ret)
		return ret;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	ret = -pthread_create(&clerk->thread, NULL, work, clerk);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (ret)
		meta_release(clerk->meta, hold);
	return ret;
}

int clerk_start(const struct config *config, struct meta *meta, int event,
		struct clerk **result, struct error *err)
{
	struct clerk *clerk = calloc(1, sizeof(*clerk));
	int ret;

	if (!clerk)
		return error_sys(err, -ENOMEM, "starting the manager");
	clerk->config = config;
	clerk->meta = meta;
	clerk->event = event;
	pthread_mutex_init(&clerk->lock, NULL);
	pthread_cond_init(&clerk->wake, NULL);
	arc4random_buf(&clerk->own.id, sizeof(clerk->own.id));
	clerk->own.id = (clerk->own.id & META_MANAGER_ID_MAX) | 2;
	clerk->own.pid = getpid();
	gethostname(clerk->own.host, sizeof(clerk->own.host) - 1);
	if (is_local(clerk) && stat(config->meta, &clerk->meta_file))
		ret = -errno;
	else
		ret = start_thread(clerk);
	if (ret) {
		free(clerk);
		return error_sys(err, ret, "%s: starting the manager",
				 config->meta);
	}
	*result = clerk;
	return 0;
}

void clerk_stop(struct clerk *clerk)
{
	pthread_mutex_lock(&clerk->lock);
	clerk->stopping = true;
	pthread_cond_signal(&clerk->wake);
	pthread_mutex_unlock(&clerk->lock);
	pthread_join(clerk->thread, NULL);
	if (clerk->news.config)
		config_free(clerk->news.config);
	free(clerk->news.config);
	free(clerk->news.table);
	free(clerk->draft);
	free(clerk);
}

void clerk_take_news(struct clerk *clerk, struct clerk_news *news)
{
	pthread_mutex_lock(&clerk->lock);
	*news = clerk->news;
	clerk->news.table = NULL;
	clerk->news.draft_ended = false;
	clerk->news.config = NULL;
	pthread_mutex_unlock(&clerk->lock);
}

void clerk_submit(struct clerk *clerk, u32 term, struct chain_table *draft)
{
	pthread_mutex_lock(&clerk->lock);
	if (term == clerk->news.term) {
		clerk->draft = draft;
		pthread_cond_signal(&clerk->wake);
	} else {
		free(draft);
	}
	pthread_mutex_unlock(&clerk->lock);
}

void clerk_report(struct clerk *clerk, u64 idle_version, bool outdated)
{
	pthread_mutex_lock(&clerk->lock);
	if (idle_version && idle_version != clerk->idle_version)
		pthread_cond_signal(&clerk->wake);
	clerk->idle_version = idle_version;
	clerk->outdated = outdated;
	pthread_mutex_unlock(&clerk->lock);
}
