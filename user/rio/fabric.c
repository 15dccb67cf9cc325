// SPDX-License-Identifier: GPL-2.0
#include "user/rio/fabric.h"

#include <rdma/rdma_cma.h>

static struct rio_fabric settings;
static struct rio_sources allowed;

void rio_fabric_use(const struct rio_fabric *fabric,
		    const struct rio_sources *sources)
{
	settings = *fabric;
	allowed = *sources;
}

const struct rio_fabric *rio_fabric(void)
{
	return &settings;
}

const struct rio_sources *rio_fabric_sources(void)
{
	return &allowed;
}

static int rio_set_option(struct rdma_cm_id *id, int name, u8 value)
{
	if (!value)
		return 0;
	return rdma_set_option(id, RDMA_OPTION_ID, name, &value, sizeof(value));
}

int rio_fabric_apply(struct rdma_cm_id *id)
{
	if (rio_set_option(id, RDMA_OPTION_ID_TOS, settings.tos))
		return -1;
	return rio_set_option(id, RDMA_OPTION_ID_ACK_TIMEOUT,
			      settings.ack_exponent);
}
