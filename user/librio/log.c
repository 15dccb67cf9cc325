// SPDX-License-Identifier: GPL-2.0
/* The library's words go to its caller, and never to stderr or syslog. */
#include "user/util/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "user/librio/parts.h"

__thread struct error librio_failure;
__thread const struct librio_options *librio_logger;

const char *librio_error(void)
{
	return librio_failure.text;
}

void log_write(struct log_limit *limit, enum log_level level,
	       const char *format, ...)
{
	char line[ERROR_TEXT_SIZE];
	int saved_errno = errno;
	va_list args;

	if (!librio_logger || !librio_logger->log || level > LOG_LEVEL_INFO)
		return;
	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	librio_logger->log(librio_logger->log_context, line);
	errno = saved_errno;
}
