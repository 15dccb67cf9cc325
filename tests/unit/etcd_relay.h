/* SPDX-License-Identifier: GPL-2.0 */
/* Stands between a test and its etcd, and loses what it is told to. */
#ifndef TESTS_UNIT_ETCD_RELAY_H
#define TESTS_UNIT_ETCD_RELAY_H

#include <pthread.h>
#include <stdatomic.h>

#include "proto/base.h"

enum relay_fault {
	RELAY_NONE,
	/* These two take the next transaction, and close its connection. */
	RELAY_LOSE_REPLY,
	RELAY_KEEP_REQUEST, /* for relay_deliver() */
	/* The same, but the connection stays open and silent. */
	RELAY_SWALLOW_REQUEST,
	RELAY_CUT, /* closes whatever carries anything, until it is cleared */
	RELAY_FORBID, /* or answers as a proxy does, with 403 */
};

struct relay {
	char url[32];
	atomic_int fault; /* an enum relay_fault */
	atomic_uint requests;
	atomic_uint connections;

	int listener;
	u16 target;
	pthread_t thread;
	atomic_bool stopping;
	char kept[1 << 16];
	atomic_size_t kept_len;
};

void relay_start(struct relay *relay, u16 target);
void relay_stop(struct relay *relay);

/* Sends etcd the request that was kept, and returns whether it takes it. */
bool relay_deliver(struct relay *relay);

#endif
