// SPDX-License-Identifier: GPL-2.0
#include "user/metrics/http.h"

#include <stdio.h>
#include <stdlib.h>

#define HEAD_MAX 256

static const struct {
	const char *line;
	const char *body;
} statuses[] = {
	[HTTP_OK] = { "200 OK", NULL },
	[HTTP_BAD_REQUEST] = { "400 Bad Request", "That is not HTTP/1.\n" },
	[HTTP_NOT_FOUND] = { "404 Not Found", "Ask for /metrics.\n" },
	[HTTP_BAD_METHOD] = { "405 Method Not Allowed", "Use GET.\n" },
	[HTTP_TOO_LARGE] = { "431 Request Header Fields Too Large",
			     "The request is too long.\n" },
	[HTTP_UNAVAILABLE] = { "503 Service Unavailable",
			       "The metrics could not be gathered; see the log.\n" },
};

static bool begins(const char *text, const char *end, const char *word)
{
	return (size_t)(end - text) >= strlen(word) &&
	       !memcmp(text, word, strlen(word));
}

/* @line is "METHOD TARGET VERSION", up to @end. */
static enum http_status judge_line(const char *line, const char *end)
{
	const char *target = memchr(line, ' ', end - line);
	const char *version = memrchr(line, ' ', end - line);

	if (target == version || !begins(version, end, " HTTP/1."))
		return HTTP_BAD_REQUEST;
	if (!begins(line, end, "GET ") && !begins(line, end, "HEAD "))
		return HTTP_BAD_METHOD;
	if (!begins(target, end, " /metrics ") &&
	    !begins(target, end, " /metrics?"))
		return HTTP_NOT_FOUND;
	return HTTP_OK;
}

struct http_verdict http_judge(const char *request, size_t len, size_t room)
{
	struct http_verdict verdict = {
		.status = len < room ? HTTP_INCOMPLETE : HTTP_TOO_LARGE,
		.head_only = begins(request, request + len, "HEAD "),
	};

	if (memmem(request, len, "\n\r\n", 3) ||
	    memmem(request, len, "\n\n", 2))
		verdict.status = judge_line(request,
					    memchr(request, '\n', len));
	return verdict;
}

char *http_answer(struct http_verdict verdict, const char *body,
		  size_t body_len, size_t *len)
{
	char *answer;

	if (verdict.status != HTTP_OK) {
		body = statuses[verdict.status].body;
		body_len = strlen(body);
	}
	answer = malloc(HEAD_MAX + body_len);
	if (!answer)
		return NULL;
	*len = snprintf(
		answer, HEAD_MAX,
		"HTTP/1.1 %s\r\n"
		"Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
		"Content-Length: %zu\r\n"
		"Allow: GET, HEAD\r\n"
		"Connection: close\r\n\r\n",
		statuses[verdict.status].line, body_len);
	if (!verdict.head_only) {
		memcpy(answer + *len, body, body_len);
		*len += body_len;
	}
	return answer;
}
