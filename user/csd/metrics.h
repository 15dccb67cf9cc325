/* SPDX-License-Identifier: GPL-2.0 */
/* The server's metrics. Each thread counts its own, and a survey adds them up. */
#ifndef USER_CSD_METRICS_H
#define USER_CSD_METRICS_H

#include "user/csd/csd.h"
#include "user/csd/session.h"

struct csd_metrics;

/* Takes the port, if @options has one; or else leaves *@metrics NULL. */
int csd_metrics_open(const struct csd_options *options,
		     struct csd_metrics **metrics, struct error *err);

/* These three do nothing with NULL. @first is thread 0's, which need not run yet. */
int csd_metrics_start(struct csd_metrics *metrics, struct csd_service *first);
/* Before the store is stopped. */
void csd_metrics_stop(struct csd_metrics *metrics);
/* After the team has been destroyed, which ends a survey that is under way. */
void csd_metrics_free(struct csd_metrics *metrics);

#endif
