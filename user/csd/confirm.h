/* SPDX-License-Identifier: GPL-2.0 */
/* In place of a lease: every other active member confirms a chain's version. */
#ifndef USER_CSD_CONFIRM_H
#define USER_CSD_CONFIRM_H

#include "user/csd/neighbours.h"

/*
 * Asks under the current view, in which we are a member of @chain. Returns
 * false if it cannot, and @done will not be called.
 */
bool confirm_version(struct neighbours *neighbours, u32 chain,
		     void (*done)(void *arg, u32 status), void *arg);

#endif
