// SPDX-License-Identifier: GPL-2.0
/* Which pairs of addresses are worth a try. A channel finds out which work. */
#include <ifaddrs.h>
#include <net/if.h>
#include <pthread.h>
#include <unistd.h>

#include "user/rio/fabric.h"
#include "user/rio/rio.h"

/* A table of a thousand servers asks the kernel once. */
#define RIO_INTERFACES_FRESH_MS 1000

static pthread_mutex_t interfaces_lock = PTHREAD_MUTEX_INITIALIZER;
static struct ifaddrs *interfaces;
static u64 interfaces_read_ms;

static void rio_interfaces_refresh(void)
{
	if (interfaces &&
	    rio_now_ms() - interfaces_read_ms < RIO_INTERFACES_FRESH_MS)
		return;
	if (interfaces)
		freeifaddrs(interfaces);
	if (getifaddrs(&interfaces))
		interfaces = NULL;
	interfaces_read_ms = rio_now_ms();
}

static bool rio_interface_reaches(const struct ifaddrs *interface,
				  const struct addr *remote, struct addr *own)
{
	const u8 *ours, *theirs, *bits;
	struct addr mask;
	size_t len;

	if (!interface->ifa_addr || !interface->ifa_netmask ||
	    interface->ifa_addr->sa_family != remote->sa.sa_family ||
	    interface->ifa_flags & IFF_LOOPBACK || addr_is_link_local(remote) ||
	    addr_from_sockaddr(own, interface->ifa_addr) ||
	    addr_from_sockaddr(&mask, interface->ifa_netmask))
		return false;
	ours = addr_ip(own, &len);
	theirs = addr_ip(remote, &len);
	bits = addr_ip(&mask, &len);
	while (len--)
		if ((ours[len] ^ theirs[len]) & bits[len])
			return false;
	return true;
}

/* The interface whose address routing chooses, or NULL. This sends nothing. */
static const char *rio_chosen_interface(const struct addr *remote)
{
	int fd = socket(remote->sa.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct addr chosen = {}, own;
	socklen_t len = sizeof(chosen);

	if (fd < 0)
		return NULL;
	if (!connect(fd, &remote->sa, addr_len(remote)))
		getsockname(fd, &chosen.sa, &len);
	close(fd);
	if (!chosen.sa.sa_family)
		return NULL;
	addr_set_port(&chosen, 0);
	for (struct ifaddrs *at = interfaces; at; at = at->ifa_next)
		if (rio_interface_reaches(at, remote, &own) &&
		    addr_equal(&own, &chosen))
			return at->ifa_name;
	return NULL;
}

static bool rio_has_several_interfaces(const struct addr *remote)
{
	const char *first = NULL;
	struct addr own;

	for (struct ifaddrs *at = interfaces; at; at = at->ifa_next) {
		if (!rio_interface_reaches(at, remote, &own))
			continue;
		if (first && strcmp(first, at->ifa_name))
			return true;
		first = at->ifa_name;
	}
	return false;
}

static void rio_target_add_others(struct rio_target *target,
				  const struct addr *remote)
{
	const char *chosen, *last = "";
	struct addr own;

	if (!rio_has_several_interfaces(remote) || addr_is_ours(remote))
		return;
	chosen = rio_chosen_interface(remote) ?: "";
	for (struct ifaddrs *at = interfaces;
	     at && target->nr_routes < RIO_PATHS_MAX; at = at->ifa_next) {
		if (!rio_interface_reaches(at, remote, &own) ||
		    !strcmp(at->ifa_name, chosen) ||
		    !strcmp(at->ifa_name, last))
			continue;
		last = at->ifa_name;
		target->routes[target->nr_routes++] =
			(struct rio_route){ own, *remote };
	}
}

static bool rio_shares_subnet(const struct addr *source,
			      const struct addr *remote)
{
	struct addr own;

	for (struct ifaddrs *at = interfaces; at; at = at->ifa_next)
		if (rio_interface_reaches(at, remote, &own) &&
		    addr_same_ip(&own, source))
			return true;
	return false;
}

/* Returns whether it has found any. */
static bool rio_target_pair(struct rio_target *target,
			    const struct addr_list *addrs, bool routed)
{
	const struct rio_sources *sources = rio_fabric_sources();

	for (u32 i = 0; i < addrs->nr * sources->nr; i++) {
		struct rio_route route = { sources->addr[i / addrs->nr],
					   addrs->addr[i % addrs->nr] };

		if (target->nr_routes < RIO_PATHS_MAX &&
		    route.local.sa.sa_family == route.remote.sa.sa_family &&
		    (routed || rio_shares_subnet(&route.local, &route.remote)))
			target->routes[target->nr_routes++] = route;
	}
	return target->nr_routes;
}

static void rio_target_route(struct rio_target *target,
			     const struct addr_list *addrs)
{
	static_assert(ADDR_LIST_MAX <= RIO_PATHS_MAX);

	target->nr_routes = addrs->nr;
	for (u32 i = 0; i < addrs->nr; i++) {
		target->routes[i].remote = addrs->addr[i];
		rio_target_add_others(target, &addrs->addr[i]);
	}
}

void rio_target_init(struct rio_target *target, const struct addr_list *addrs)
{
	*target = (struct rio_target){ .peer = addrs->addr[0] };
	pthread_mutex_lock(&interfaces_lock);
	rio_interfaces_refresh();
	if (!rio_target_pair(target, addrs, false) &&
	    !rio_target_pair(target, addrs, true))
		rio_target_route(target, addrs);
	pthread_mutex_unlock(&interfaces_lock);
}
