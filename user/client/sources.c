// SPDX-License-Identifier: GPL-2.0
#include "user/client/sources.h"

#include <glob.h>
#include <ifaddrs.h>
#include <limits.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "user/util/file.h"
#include "user/util/log.h"

#define DEVICES "/sys/class/infiniband"

static bool file_names(const char *path, const char *netdev)
{
	bool found;
	size_t len;
	char *text;

	if (file_read(path, IF_NAMESIZE, &text, &len))
		return false;
	text[strcspn(text, "\n")] = '\0';
	found = !strcmp(text, netdev);
	free(text);
	return found;
}

/* RoCE and iWARP name it in a GID. IPoIB does not, but has the same parent. */
static bool device_has(const char *device, const char *netdev)
{
	char path[PATH_MAX];
	bool found = false;
	glob_t gids;

	snprintf(path, sizeof(path), DEVICES "/%s/device/net/%s", device,
		 netdev);
	if (!access(path, F_OK))
		return true;
	snprintf(path, sizeof(path), DEVICES "/%s/ports/*/gid_attrs/ndevs/*",
		 device);
	if (glob(path, GLOB_NOSORT, NULL, &gids))
		return false;
	for (size_t i = 0; i < gids.gl_pathc && !found; i++)
		found = file_names(gids.gl_pathv[i], netdev);
	globfree(&gids);
	return found;
}

/* Returns a bit for each of @wanted's devices that has the interface @label. */
static u32 devices_with(const struct config_fabric *wanted, const char *label)
{
	char netdev[IF_NAMESIZE];
	u32 found = 0;

	snprintf(netdev, sizeof(netdev), "%.*s", (int)strcspn(label, ":"),
		 label);
	for (u32 i = 0; i < wanted->nr_devices; i++)
		if (device_has(wanted->devices[i], netdev))
			found |= 1U << i;
	return found;
}

static u32 sources_with(const struct config_fabric *wanted,
			const struct addr *own)
{
	u32 found = 0;

	for (u32 i = 0; i < wanted->sources.nr; i++)
		if (addr_same_ip(&wanted->sources.addr[i], own))
			found |= 1U << i;
	return found;
}

/* With @fatal, the first that is missing is the error. */
static int report_missing(const struct config_fabric *wanted, u32 sources,
			  u32 devices, bool fatal, struct error *err)
{
	u32 nr_sources = wanted->sources.nr;

	for (u32 i = 0; i < nr_sources + wanted->nr_devices; i++) {
		if (i < nr_sources ? sources >> i & 1 :
				     devices >> (i - nr_sources) & 1)
			continue;
		if (i < nr_sources)
			error_set(
				err, 0,
				"source: %s is no address of %s; see \"ip address\"",
				addr_host_str(&wanted->sources.addr[i]),
				wanted->nr_devices ? "the chosen devices" :
						     "this host");
		else
			error_set(
				err, 0,
				"device: this host has no RDMA device %s with %s; see \"rdma link\"",
				wanted->devices[i - nr_sources],
				nr_sources ? "a chosen source" :
					     "an IP address");
		if (fatal)
			return -EADDRNOTAVAIL;
		log_warn("%s", err->text);
	}
	return 0;
}

static int find(const struct config_fabric *wanted, bool needs_all,
		struct rio_sources *sources, struct error *err)
{
	u32 sources_seen = 0, devices_seen = 0;
	struct ifaddrs *all;
	int ret = 0;

	sources->nr = 0;
	if (!wanted->sources.nr && !wanted->nr_devices)
		return 0;
	if (getifaddrs(&all))
		return error_sys(err, -errno, "listing this host's addresses");
	for (struct ifaddrs *at = all; at && !ret; at = at->ifa_next) {
		u32 named, devices;
		struct addr own;

		if (!at->ifa_addr || addr_from_sockaddr(&own, at->ifa_addr))
			continue;
		named = sources_with(wanted, &own);
		if (wanted->sources.nr ? !named : addr_is_link_local(&own))
			continue;
		devices = devices_with(wanted, at->ifa_name);
		if (wanted->nr_devices && !devices)
			continue;
		sources_seen |= named;
		devices_seen |= devices;
		if (sources->nr < RIO_SOURCES_MAX)
			sources->addr[sources->nr++] = own;
		else
			ret = error_set(
				err, -E2BIG,
				"device: there are more than %u addresses; choose with source=",
				RIO_SOURCES_MAX);
	}
	freeifaddrs(all);
	if (ret)
		return ret;
	return report_missing(wanted, sources_seen, devices_seen,
			      needs_all || !sources->nr, err);
}

int sources_find(const struct config_fabric *wanted,
		 struct rio_sources *sources, struct error *err)
{
	return find(wanted, false, sources, err);
}

int sources_check(const struct config_fabric *wanted, struct error *err)
{
	struct rio_sources sources;

	return find(wanted, true, &sources, err);
}
