/* SPDX-License-Identifier: GPL-2.0 */
/* As much of HTTP/1.1 as a scrape needs: one request on each connection. */
#ifndef USER_METRICS_HTTP_H
#define USER_METRICS_HTTP_H

#include "proto/base.h"

enum http_status {
	HTTP_INCOMPLETE,
	HTTP_OK,
	HTTP_BAD_REQUEST,
	HTTP_NOT_FOUND,
	HTTP_BAD_METHOD,
	HTTP_TOO_LARGE,
	HTTP_UNAVAILABLE,
};

struct http_verdict {
	enum http_status status;
	bool head_only;
};

/* @request has what has come so far, and room for @room bytes. */
struct http_verdict http_judge(const char *request, size_t len, size_t room);

/* @body is for HTTP_OK. Returns NULL, or *@len bytes that the caller frees. */
char *http_answer(struct http_verdict verdict, const char *body,
		  size_t body_len, size_t *len);

#endif
