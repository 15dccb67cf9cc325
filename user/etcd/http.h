/* SPDX-License-Identifier: GPL-2.0 */
/* One POST to one endpoint, on a connection that is kept for the next. */
#ifndef USER_ETCD_HTTP_H
#define USER_ETCD_HTTP_H

#include "user/config/config.h"
#include "user/etcd/text.h"

#define HTTP_REPLY_MAX (64U << 20)

struct http;

struct http_post {
	const char *endpoint;
	const char *path;
	const char *token; /* or NULL */
	const struct request *request;
	u32 timeout_ms;
};

/* For one thread at a time. Returns NULL without memory. */
struct http *http_create(const struct config_etcd *config);
void http_destroy(struct http *http);

/*
 * Sends it at most once. The caller puts *@reply. Besides the codes of a verdict
 * there are -EMSGSIZE for too long a reply, and those of the thread's patience.
 * @why is filled for any, and *@noteworthy says if that has a remedy in it.
 */
int http_post(struct http *http, const struct http_post *post,
	      struct json_object **reply, struct error *why, bool *noteworthy);

#endif
