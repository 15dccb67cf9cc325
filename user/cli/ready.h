/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How a server tells its starter that it is up: one line on a descriptor, which
 * it then closes. The line is "0 ready", or an errno and the error's message.
 * Without a descriptor, the starter may be systemd, which hears only of success.
 */
#ifndef USER_CLI_READY_H
#define USER_CLI_READY_H

#include "user/util/error.h"

/* @code is 0 or a negative errno. Only the first call reports: *@fd is -1. */
void ready_report(int *fd, int code, const char *message);

/*
 * Returns what was reported. With no report, @err is left alone and the result
 * is -ECHILD if @fd was closed, or -ETIME.
 */
int ready_wait(int fd, int timeout_ms, struct error *err);

#endif
