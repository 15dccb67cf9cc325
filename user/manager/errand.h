/* SPDX-License-Identifier: GPL-2.0 */
/* Giving an order, and seeing it through: with a manager of our own, if need be. */
#ifndef USER_MANAGER_ERRAND_H
#define USER_MANAGER_ERRAND_H

#include "user/config/config.h"
#include "user/manager/order.h"

struct errand {
	struct order order;
	bool wait;

	/* The results, also after a failure */
	bool ordered;
	bool done;
	u32 nr_chains; /* that the store is in */
};

int errand_run(struct errand *errand, const struct config *config,
	       struct error *err);

#endif
