/* SPDX-License-Identifier: GPL-2.0 */
#ifndef USER_UTIL_NOTIFY_H
#define USER_UTIL_NOTIFY_H

/*
 * Tells the service manager at $NOTIFY_SOCKET, if there is one, that we are up.
 * A failure is only logged.
 */
void notify_ready(void);

#endif
