/* SPDX-License-Identifier: GPL-2.0 */
/* The chunk server. */
#ifndef USER_CSD_CSD_H
#define USER_CSD_CSD_H

#include <stdbool.h>

#include "user/util/addr.h"

#define CSD_CLIENT_TIMEOUT_DEFAULT_MS 60000U
#define CSD_THREADS_MAX 64U
#define CSD_THREADS_DEFAULT_MAX 8U

struct csd_options {
	const char *dir; /* made a store if it is empty or missing */
	struct addr_list listen;
	struct addr metrics; /* where they are served; no family if nowhere */
	bool strict_acks;
	unsigned int client_timeout_ms; /* for an ack, a credit or a READ */
	unsigned int nr_threads; /* 0 for as many as suit the host */
	unsigned int flow_slots; /* of each thread; 0 for the default */
	/* If set, called once, when the server has begun to listen. */
	void (*ready)(void *arg);
	void *ready_arg;
};

/*
 * Serve, on the calling thread and others, until SIGTERM or SIGINT; then stop
 * cleanly. SIGUSR1 logs the counters.
 * Returns 0, or a negative errno with the explanation in @err.
 */
int csd_run(const struct csd_options *options, struct error *err);

#endif
