// SPDX-License-Identifier: GPL-2.0
#include "user/client/ways.h"

#include <stdlib.h>

#include "user/client/sources.h"

static struct {
	bool local;
	u32 nr_lists;
	struct addr_list
		*lists; /* of the servers that have several addresses */
} ways;

/* Also true of a server whose name has not been looked up. */
static bool sources_suit(const struct rio_sources *sources,
			 const struct addr_list *server)
{
	for (u32 i = 0; i < sources->nr; i++)
		for (u32 j = 0; j < server->nr; j++)
			if (sources->addr[i].sa.sa_family ==
			    server->addr[j].sa.sa_family)
				return true;
	return !sources->nr || !server->nr;
}

static int set_up_fabric(const struct config *config, struct error *err)
{
	struct rio_sources sources;
	int ret = sources_find(&config->mount.fabric, &sources, err);

	if (ret)
		return ret;
	for (u32 i = 0; i < config->nr_servers; i++)
		if (!sources_suit(&sources, &config->addresses[i]))
			return error_set(
				err, -EAFNOSUPPORT,
				"%s: source and device leave this host no address of that IP version",
				addr_str(&config->servers[i]));
	rio_fabric_use(&config->mount.fabric.packets, &sources);
	return 0;
}

int ways_setup(const struct config *config, struct error *err)
{
	int ret = set_up_fabric(config, err);
	struct addr_list *lists;

	if (ret)
		return ret;
	lists = calloc(config->nr_servers + 1, sizeof(*lists));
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
