/* SPDX-License-Identifier: GPL-2.0 */
/* This process's settings for the fabric. They apply to all its loops. */
#ifndef USER_RIO_FABRIC_H
#define USER_RIO_FABRIC_H

#include "proto/rio/fabric.h"
#include "user/util/addr.h"

struct rdma_cm_id;

#define RIO_SOURCES_MAX 16

/* The addresses to connect from. With none, any will do. */
struct rio_sources {
	u32 nr;
	struct addr addr[RIO_SOURCES_MAX];
};

/* Before any other thread runs. */
void rio_fabric_use(const struct rio_fabric *fabric,
		    const struct rio_sources *sources);

const struct rio_fabric *rio_fabric(void);
const struct rio_sources *rio_fabric_sources(void);

/* Before @id resolves a route, listens or accepts. Returns 0, or -1 with errno. */
int rio_fabric_apply(struct rdma_cm_id *id);

#endif
