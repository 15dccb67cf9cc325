// SPDX-License-Identifier: GPL-2.0
#include "user/cli/ready.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "user/util/notify.h"

/* Below PIPE_BUF, so that a report arrives whole. */
#define REPORT_SIZE (ERROR_TEXT_SIZE + 16)

void ready_report(int *fd, int code, const char *message)
{
	if (*fd < 0) {
		if (!code)
			notify_ready();
		return;
	}
	dprintf(*fd, "%d %s\n", -code, message);
	close(*fd);
	*fd = -1;
}

int ready_wait(int fd, int timeout_ms, struct error *err)
{
	struct pollfd wanted = { .fd = fd, .events = POLLIN };
	char report[REPORT_SIZE], *message;
	ssize_t len;
	long code;

	if (TEMP_FAILURE_RETRY(poll(&wanted, 1, timeout_ms)) <= 0)
		return -ETIME;
	len = read(fd, report, sizeof(report));
	if (len <= 0)
		return -ECHILD;
	report[len - 1] = '\0';
	code = strtol(report, &message, 10);
	if (*message != ' ' || code < 0 || code > INT_MAX)
		return -ECHILD;
	return code ? error_set(err, -code, "%s", message + 1) : 0;
}
