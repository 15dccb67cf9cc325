/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The simulator: two hosts, a and b, each driving proto/rio/ over a model link.
 * A seed (schedule.c) or a script (cases.c) decides the order of their steps.
 *
 * Host a connects again as soon as its end is down. The old connection may then
 * still be draining, or even look alive to b, beside the new one.
 */
#ifndef TESTS_MODEL_SIM_H
#define TESTS_MODEL_SIM_H

#include "tests/model/host.h"

#define SIM_CONNS 2

struct sim_conn {
	struct host_end ends[2];
};

struct sim {
	struct host hosts[2];
	struct sim_conn conns[SIM_CONNS];
	u32 nr_connects;
	enum host_flaw flaw;
};

/* Start a run that nothing of the last one can influence, with no connection. */
void sim_reset(struct sim *sim);

/* False if a's end is still up, or too many old connections are draining. */
bool sim_connect(struct sim *sim, u32 depth,
		 const struct host_config configs[2]);

/*
 * Take every step there is, receiving each message, and check the progress that
 * is due while the throttles and the slow READs stay as they are.
 */
void sim_rest(struct sim *sim);

/* Lift those too, and check that everything finishes. */
void sim_settle(struct sim *sim);

/* Give a live end a frame that it must refuse, and so abort it. */
void breach_rules(struct host_end *end);

void schedule_run(struct sim *sim, u64 seed);

/* False if there is no such case. */
bool cases_run(struct sim *sim, const char *name);
void cases_list(void);

#endif
