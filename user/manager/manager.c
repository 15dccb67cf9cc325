// SPDX-License-Identifier: GPL-2.0
/* The loop, which joins the clerk, the steward and its lines, and never blocks. */
#include "user/manager/manager.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include "user/manager/clerk.h"
#include "user/manager/lines.h"
#include "user/servers/survey.h"

/* Answers that come together share one draft. */
#define GATHER_MS 10U

struct manager {
	struct rio_loop *loop;
	struct rio_watch stop;
	struct rio_watch event;
	struct rio_timer round;
	struct rio_timer soon;
	struct clerk *clerk;
	struct config *reread; /* what @policy points into, or NULL */
	struct steward_policy policy;
	u32 term;
	struct lines
		lines; /* with a steward while there is a term and a table */
	int failure;
	struct error why;
};

static void decide(struct manager *manager)
{
	struct steward *steward = manager->lines.steward;
	u64 now = manager_now_ms();
	struct chain_table *draft;

	if (!steward)
		return;
	steward_tick(steward, now);
	draft = steward_draft(steward, now);
	if (draft)
		clerk_submit(manager->clerk, manager->term, draft);
	clerk_report(manager->clerk,
		     steward->idle ? steward->table->version : 0,
		     steward->outdated);
	lines_hurry(&manager->lines);
}

static void on_soon(struct rio_timer *timer)
{
	decide(container_of(timer, struct manager, soon));
}

static void decide_soon(struct lines *lines)
{
	struct manager *manager = container_of(lines, struct manager, lines);

	if (!rio_timer_running(&manager->soon))
		rio_timer_start(manager->loop, &manager->soon, GATHER_MS);
}

static void on_round(struct rio_timer *timer)
{
	struct manager *manager = container_of(timer, struct manager, round);

	rio_timer_start(manager->loop, timer, LEASE_HEARTBEAT_MS);
	decide(manager);
	if (manager->lines.steward)
		lines_beat(&manager->lines);
}

static void end_term(struct manager *manager)
{
	if (!manager->lines.steward)
		return;
	lines_close(&manager->lines);
	steward_destroy(manager->lines.steward);
	manager->lines.steward = NULL;
}

static void set_policy(struct manager *manager, const struct config *config)
{
	manager->policy = (struct steward_policy){
		.resync_rate = config->resync_rate,
		.replace_after_ms = config->replace_after_ms,
		.listed = config->servers,
		.nr_listed = config->nr_servers,
	};
	manager->lines.strays_are_current = false;
}

static void forget_reread(struct manager *manager)
{
	if (manager->reread)
		config_free(manager->reread);
	free(manager->reread);
}

static void take_table(struct manager *manager, struct chain_table *table)
{
	struct lines *lines = &manager->lines;

	if (lines->steward) {
		steward_adopt(lines->steward, table, manager_now_ms());
		lines_hurry(lines);
		return;
	}
	lines->steward = steward_create(&manager->policy, table,
					manager_now_ms());
	if (lines->steward)
		rio_timer_start(manager->loop, &manager->round, 0);
	else
		manager->failure = error_sys(&manager->why, -ENOMEM,
					     "taking over the chains");
}

static void on_event(struct rio_watch *watch)
{
	struct manager *manager = container_of(watch, struct manager, event);
	struct lines *lines = &manager->lines;
	struct clerk_news news;
	eventfd_t count;

	eventfd_read(watch->fd, &count);
	clerk_take_news(manager->clerk, &news);
	if (news.config) {
		set_policy(manager, news.config);
		forget_reread(manager);
		manager->reread = news.config;
	}
	if (news.term != manager->term)
		end_term(manager);
	manager->term = news.term;
	if (news.table)
		take_table(manager, news.table);
	if (lines->steward) {
		lines->steward->term_ends = news.term_ends;
		if (news.draft_ended)
			steward_end_draft(lines->steward);
		if (news.table)
			decide_soon(lines);
	}
	if (news.failure) {
		manager->failure = news.failure;
		manager->why = news.why;
	}
	if (manager->failure)
		rio_loop_stop(manager->loop);
}

static void on_stop(struct rio_watch *watch)
{
	rio_loop_stop(container_of(watch, struct manager, stop)->loop);
}

static void manager_destroy(struct manager *manager)
{
	end_term(manager);
	if (manager->clerk)
		clerk_stop(manager->clerk);
	if (manager->loop) {
		rio_timer_stop(&manager->round);
		rio_timer_stop(&manager->soon);
		rio_loop_destroy(manager->loop);
	}
	if (manager->event.fd >= 0)
		close(manager->event.fd);
	forget_reread(manager);
	free(manager);
}

static int start_loop(struct manager *manager, struct error *err)
{
	int ret = survey_create_loop(&manager->loop, err);

	if (ret)
		return ret;
	manager->lines.loop = manager->loop;
	manager->event.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (manager->event.fd < 0)
		ret = -errno;
	else
		ret = rio_watch_add(manager->loop, &manager->event) ?:
			      rio_watch_add(manager->loop, &manager->stop);
	return ret ? error_sys(err, ret, "starting the manager") : 0;
}

int manager_create(const struct config *config, struct meta *meta, int stop_fd,
		   struct manager **result, struct error *err)
{
	struct manager *manager = calloc(1, sizeof(*manager));
	int ret;

	if (!manager)
		return error_sys(err, -ENOMEM, "starting the manager");
	manager->stop = (struct rio_watch){ stop_fd, on_stop };
	manager->event = (struct rio_watch){ -1, on_event };
	manager->round.fire = on_round;
	manager->soon.fire = on_soon;
	manager->lines.cluster = meta_cluster(meta);
	manager->lines.origin = survey_draw_origin();
	manager->lines.news = decide_soon;
	set_policy(manager, config);
	ret = start_loop(manager, err) ?:
		      clerk_start(config, meta, manager->event.fd,
				  &manager->clerk, err);
	if (ret)
		manager_destroy(manager);
	else
		*result = manager;
	return ret;
}

static void on_wound_down(struct rio_timer *timer)
{
	rio_loop_stop(container_of(timer, struct manager, soon)->loop);
}

/* A link without a connection ends its calls from a timer. */
static void wind_down(struct manager *manager)
{
	end_term(manager);
	rio_watch_del(manager->loop, &manager->stop);
	rio_watch_del(manager->loop, &manager->event);
	manager->soon.fire = on_wound_down;
	rio_timer_start(manager->loop, &manager->soon, GATHER_MS);
	rio_loop_run(manager->loop);
}

int manager_run(struct manager *manager, struct error *err)
{
	int ret = rio_loop_run(manager->loop);

	if (ret)
		error_sys(err, ret, "the manager's loop");
	else if (manager->failure)
		ret = error_set(err, manager->failure, "%s", manager->why.text);
	wind_down(manager);
	manager_destroy(manager);
	return ret;
}
