// SPDX-License-Identifier: GPL-2.0
/*
 * v1-peer stands in for the deployed peer of wire version 1.  It was written
 * from that peer's description alone, and shares no code with the product.
 */
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "echo.h"
#include "handshake.h"
#include "misdeed.h"
#include "options.h"
#include "report.h"

/* How closely the times on the command line are kept. */
#define TICK_MS 20

static const struct misdeed *misdeed;
static atomic_bool finishing;

static void finish(int signal_number)
{
	finishing = true;
}

static void judge_disconnect(const struct session *session,
			     const struct echo *echo, bool committed)
{
	if (committed)
		conclude(PASSED, "disconnected after %s", options.bad);
	else if (misdeed || options.count || !echo_is_done(echo))
		conclude(LOST, "%s", session->link->error);
	else
		conclude(PASSED, "disconnected");
}

static void converse(struct link *link, uint32_t depth)
{
	uint64_t start = now_ms();
	struct session session;
	bool committed = false;
	struct echo echo;

	session_init(&session, link, depth);
	echo_init(&echo);
	if (misdeed)
		misdeed_prepare(misdeed, &session);
	while (!concluded()) {
		bool idle;

		if (finishing)
			echo.count = echo.issued;
		echo_step(&echo, &session);
		if (concluded())
			break;
		session_flush(&session);
		idle = echo_is_done(&echo) && session_is_settled(&session);
		if (misdeed && !committed)
			committed = misdeed_commit(misdeed, &session, idle);
		if (idle && options.count && !misdeed)
			conclude(PASSED, "every echo matched");
		else if (session.down)
			judge_disconnect(&session, &echo, committed);
		else
			session_wait(&session, TICK_MS);
	}
	figures.lifetime_ms = now_ms() - start;
	echo_destroy(&echo);
	session_destroy(&session);
}

static enum verdict run_connection(struct rdma_cm_id *listener)
{
	uint32_t depth = options.depth;
	struct link *link;

	usleep(options.delay_ms * 1000);
	link = listener ? handshake_accept(listener, &depth) :
			  handshake_connect();
	if (link && options.bad && !misdeed && !options.count)
		conclude(FAILED, "%s was accepted", options.bad);
	if (link)
		converse(link, depth);
	return report();
}

static void choose_misdeed(void)
{
	misdeed = NULL;
	if (handshake_spoil(options.bad) || !options.bad)
		return;
	misdeed = misdeed_find(options.bad);
	if (!misdeed)
		misused("not in \"v1-peer list\"", options.bad);
}

/* The status is the first verdict other than PASSED.  FAILED ends the run. */
int main(int argc, char **argv)
{
	struct rdma_cm_id *listener = NULL;
	enum verdict first = PASSED;
	char **words;

	if (argc == 2 && !strcmp(argv[1], "list")) {
		handshake_list();
		misdeed_list();
		return PASSED;
	}
	/* siw writes to its socket as the thread that posts. */
	signal(SIGPIPE, SIG_IGN);
	for (words = options_parse_role(argv + 1); words;) {
		words = options_parse(words);
		choose_misdeed();
		signal(SIGTERM, options.count ? finish : SIG_DFL);
		if (options.listen && !listener)
			listener = handshake_listen();
		for (uint32_t i = 0; i < options.connections; i++) {
			enum verdict verdict = run_connection(listener);

			if (verdict == FAILED)
				return FAILED;
			first = first ?: verdict;
		}
	}
	return first;
}
