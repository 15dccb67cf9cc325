/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Calls to an etcd cluster: its endpoints, our connections to them, and our
 * token. Any thread may call, and waits as its kv_patience allows. Errors are
 * those of http_post(); whatever has a remedy is logged here.
 */
#ifndef USER_ETCD_GATEWAY_H
#define USER_ETCD_GATEWAY_H

#include <pthread.h>
#include <stdatomic.h>

#include "user/config/config.h"
#include "user/etcd/text.h"
#include "user/etcd/verdict.h"

struct gateway;

/* Contacts nobody. It keeps *@silent true while etcd does not answer. */
int gateway_create(const struct config_etcd *config, atomic_bool *silent,
		   struct gateway **gateway, struct error *err);
void gateway_destroy(struct gateway *gateway);

/* This thread's calls never wait for a connection that others are using. */
void gateway_set_urgent(void);
bool gateway_is_urgent(void);

/*
 * Has @request carried out at most once. @round counts the earlier tries at the
 * same thing: a later one pauses first, and is given more time. The caller puts
 * *@reply; @reply may be NULL.
 */
int gateway_try(struct gateway *gateway, const char *path,
		const struct request *request, u32 round,
		struct json_object **reply);

/* For what can be repeated: never ETCD_LOST. Frees @request. */
int gateway_call(struct gateway *gateway, const char *path,
		 struct request *request, struct json_object **reply);

/* The same as the first call of all: it logs nothing, and fills @err. */
int gateway_probe(struct gateway *gateway, const char *path,
		  struct request *request, struct error *err);

/* One step of a wait for @changed. Returns what kv_check_patience() does. */
int etcd_wait(pthread_cond_t *changed, pthread_mutex_t *lock);

#endif
