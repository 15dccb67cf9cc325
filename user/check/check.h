/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Checks of a whole cluster. What they find goes to the report; they return an
 * error only if they could not go on.
 */
#ifndef USER_CHECK_CHECK_H
#define USER_CHECK_CHECK_H

#include "user/check/report.h"
#include "user/config/config.h"

int check_fsck(const struct config *config, bool repair, struct report *report,
	       struct error *err);
int check_scrub(const struct config *config, struct report *report,
		struct error *err);

/*
 * Fits loaded metadata to the chunks, unless that has been done. -EHOSTDOWN if
 * it has to wait for a server. Without a @report, the changes are logged.
 */
int check_settle(const struct config *config, struct meta *meta,
		 struct report *report, struct error *err);

/* Puts the failure of an audit into words. */
int check_explain(const struct config *config, int code, struct error *err);

#endif
