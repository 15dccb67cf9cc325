/* SPDX-License-Identifier: GPL-2.0 */
/* Examining this host, and a cluster from it. Nothing is changed. */
#ifndef USER_DOCTOR_DOCTOR_H
#define USER_DOCTOR_DOCTOR_H

#include "user/config/config.h"

struct doctor_request {
	/* Fills the config from @operand. It is not called if that is NULL. */
	int (*load)(struct config *config, const char *operand,
		    struct error *err);
	const char *operand;
	const char *mount_options; /* laid over the config's; or NULL */
	bool json;
};

/*
 * Prints the findings, and fails if any is a failure. A step that hangs is one, and
 * leaves its thread behind, so the process should exit afterwards.
 */
int doctor_run(const struct doctor_request *request, struct error *err);

#endif
