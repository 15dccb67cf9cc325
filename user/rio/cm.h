/* SPDX-License-Identifier: GPL-2.0 */
/* A loop's channel to the RDMA connection manager. */
#ifndef USER_RIO_CM_H
#define USER_RIO_CM_H

#include "user/rio/loop.h"

int rio_cm_init(struct rio_loop *loop, struct error *err);

/* Closes the listeners too. Safe after a failed or omitted rio_cm_init(). */
void rio_cm_destroy(struct rio_loop *loop);

#endif
