// SPDX-License-Identifier: GPL-2.0
#include "user/client/ways.h"

#include <stdlib.h>

static struct {
	bool local;
	u32 nr_lists;
	struct addr_list
		*lists; /* of the servers that have several addresses */
} ways;

int ways_setup(const struct config *config, struct error *err)
{
	struct addr_list *lists = calloc(config->nr_servers + 1,
					 sizeof(*lists));

	if (!lists)
		return error_sys(err, -ENOMEM, "%s", config->path);
	free(ways.lists);
	ways.lists = lists;
	ways.nr_lists = 0;
	for (u32 i = 0; i < config->nr_servers; i++)
		if (config->addresses[i].nr > 1)
			lists[ways.nr_lists++] = config->addresses[i];
	ways.local = config->mount.local == CONFIG_LOCAL_AUTO;
	return 0;
}

bool ways_include_local(void)
{
	return ways.local;
}

static const struct addr_list *list_with(const struct addr *addr)
{
	for (u32 i = 0; i < ways.nr_lists; i++)
		for (u32 j = 0; j < ways.lists[i].nr; j++)
			if (addr_equal(&ways.lists[i].addr[j], addr))
				return &ways.lists[i];
	return NULL;
}

void ways_find(const struct addr *server, struct rio_target *target)
{
	struct addr_list alone = { .nr = 1, .addr[0] = *server };

	rio_target_init(target, list_with(server) ?: &alone);
	target->peer = *server;
	target->local = ways.local;
}

bool ways_shun_local(const struct rio_chan *chan, bool greeted, int error)
{
	return rio_chan_is_local(chan) && (!greeted || error == -EPROTO) &&
	       rio_host_has_device();
}
