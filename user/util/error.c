// SPDX-License-Identifier: GPL-2.0
#include "user/util/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Room for two of the longest paths. */
#define DRAFT_SIZE 10240

/* The thing comes first and the remedy last, so it is the middle that goes. */
static void store(struct error *err, const char *draft)
{
	const int keep = (ERROR_TEXT_SIZE - sizeof("...")) / 2;
	size_t len = strlen(draft);

	if (len < ERROR_TEXT_SIZE)
		memcpy(err->text, draft, len + 1);
	else
		snprintf(err->text, ERROR_TEXT_SIZE, "%.*s...%.*s", keep, draft,
			 keep, draft + len - keep);
}

__attribute__((format(printf, 3, 0))) static void
compose(struct error *err, const char *cause, const char *format, va_list args)
{
	char draft[DRAFT_SIZE + ERROR_TEXT_SIZE + 2];

	vsnprintf(draft, DRAFT_SIZE, format, args);
	if (cause)
		snprintf(draft + strlen(draft), ERROR_TEXT_SIZE + 2, ": %s",
			 cause);
	store(err, draft);
}

int error_set(struct error *err, int code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (err)
		compose(err, NULL, format, args);
	va_end(args);
	return code;
}

int error_prefix(struct error *err, int code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (err)
		compose(err, err->text, format, args);
	va_end(args);
	return code;
}

int error_sys(struct error *err, int code, const char *format, ...)
{
	char buf[128];
	va_list args;

	va_start(args, format);
	if (err)
		compose(err, strerror_r(-code, buf, sizeof(buf)), format, args);
	va_end(args);
	return code;
}
