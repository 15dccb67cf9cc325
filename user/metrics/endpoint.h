/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A listening socket that gives each client one document, from a thread of its
 * own. So no client can hold up anything but other clients.
 */
#ifndef USER_METRICS_ENDPOINT_H
#define USER_METRICS_ENDPOINT_H

#include <stdio.h>

#include "user/util/addr.h"

#define ENDPOINT_CLIENTS_MAX 8
#define ENDPOINT_REQUEST_MAX 8192
/* From the accept to the end of the answer. */
#define ENDPOINT_DEADLINE_MS 10000
/* When there is no room, one that has not asked for this long is closed. */
#define ENDPOINT_GRACE_MS 1000
/* A document serves for this long, since making one takes the data path's locks. */
#define ENDPOINT_REUSE_MS 50
/* For the thread to close its sockets. */
#define ENDPOINT_STOP_MS 1000

enum endpoint_kind {
	ENDPOINT_HTTP, /* at /metrics, as Prometheus's text */
	ENDPOINT_PLAIN, /* unasked, up to the end of file */
};

struct endpoint;

/* Runs on the endpoint's thread. Returns 0 or a negative errno. */
typedef int endpoint_fn(void *arg, FILE *out);

/* Returns a TCP socket. A port that is in use gets a second to become free. */
int endpoint_listen(const struct addr *addr, struct error *err);

/* Takes @listener, which does not block, even if it fails. */
int endpoint_start(int listener, enum endpoint_kind kind, endpoint_fn *write,
		   void *arg, struct endpoint **endpoint);

/*
 * Waits for @write, if that is running; it is never called again. A thread that a
 * client holds up is left behind, with its memory. @endpoint may be NULL.
 */
void endpoint_stop(struct endpoint *endpoint);

#endif
