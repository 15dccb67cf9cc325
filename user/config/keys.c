// SPDX-License-Identifier: GPL-2.0
/* What each key takes. */
#include "user/config/keys.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "proto/layout/layout.h"
#include "proto/rpc/wire.h"
#include "uapi/kio.h"
#include "user/config/value.h"

#define RESYNC_RATE_MIN (64ULL << 10)
#define RESYNC_RATE_MAX (1ULL << 40)
#define CACHE_TIME_MAX_MS 3600000
#define LEASE_MIN_MS 2000
#define LEASE_MAX_MS 3600000

static int set_version(struct parser *parser, const char *value)
{
	u64 version;

	if (!value_count(value, &version) || !version)
		return invalid(parser, value, "1");
	if (version > CONFIG_VERSION)
		return error_set(
			parser->err, -EINVAL,
			"%llu is newer than this riofs, which reads %u; upgrade riofs",
			version, CONFIG_VERSION);
	return 0;
}

int config_read_path(struct parser *parser, const char *value, char **path)
{
	struct config *config = parser->config;
	int dir_len = strrchr(config->path, '/') + 1 - config->path;

	if (*value == '~' || strstr(value, "://"))
		return invalid(
			parser, value,
			"a file's path, absolute or relative to the config file");
	if (asprintf(path, "%.*s%s", *value == '/' ? 0 : dir_len, config->path,
		     value) < 0) {
		*path = NULL;
		return no_memory(parser);
	}
	return 0;
}

static int set_secret(struct parser *parser, const char *value)
{
	parser->config->no_secret = !strcasecmp(value, "none");
	if (parser->config->no_secret)
		return 0;
	return config_read_path(parser, value, &parser->config->secret);
}

static int check_address(struct parser *parser, const char *value,
			 const struct addr *addr)
{
	const struct config *config = parser->config;

	if (addr_is_any(addr))
		return invalid(parser, value,
			       "the address at which clients reach the server");
	for (u32 i = 0; i < config->nr_servers; i++)
		for (u32 j = 0; j < config->addresses[i].nr; j++)
			if (addr_equal(&config->addresses[i].addr[j], addr))
				return error_set(
					parser->err, -EINVAL,
					"%s is listed twice; give each server its own address or port",
					addr_str(addr));
	return 0;
}

static int resolve_server(struct parser *parser, const char *value,
			  struct addr_list *list)
{
	int ret;

	*list = (struct addr_list){};
	if (parser->resolve != RESOLVE_ALL) {
		ret = addr_list_check(value, parser->err);
		if (!ret && parser->resolve == RESOLVE_LISTS &&
		    strchr(value, '+') &&
		    addr_list_parse(list, value, RPC_DEFAULT_PORT, NULL))
			list->nr = 0;
		return ret;
	}
	ret = addr_list_parse(list, value, RPC_DEFAULT_PORT, parser->err);
	for (u32 i = 0; !ret && i < list->nr; i++)
		ret = check_address(parser, value, &list->addr[i]);
	return ret;
}

static bool grow_servers(struct config *config, u32 nr)
{
	struct addr *servers = reallocarray(config->servers, nr,
					    sizeof(*servers));
	struct addr_list *addresses = reallocarray(config->addresses, nr,
						   sizeof(*addresses));

	config->servers = servers ?: config->servers;
	config->addresses = addresses ?: config->addresses;
	return servers && addresses;
}

static int add_server(struct parser *parser, const char *value)
{
	struct config *config = parser->config;
	u32 nr = config->nr_servers;
	int ret;

	if (strpbrk(value, strchr(value, '+') ? "," : ", \t"))
		return invalid(
			parser, value,
			"one IP[:PORT], and a line to each server; join one server's addresses with \"+\"");
	if (nr == LAYOUT_STORES_MAX)
		return error_set(parser->err, -E2BIG,
				 "a cluster has at most %u servers; list fewer",
				 LAYOUT_STORES_MAX);
	/* The arrays double whenever their length reaches a power of two. */
	if (!(nr & (nr - 1)) && !grow_servers(config, 2 * nr + 1))
		return no_memory(parser);
	ret = resolve_server(parser, value, &config->addresses[nr]);
	if (!ret)
		config->servers[config->nr_servers++] =
			config->addresses[nr].addr[0];
	return ret;
}

static int set_chunk_size(struct parser *parser, const char *value)
{
	u64 size;

	if (!value_size(value, &size) || size & (size - 1) ||
	    size < 1U << LAYOUT_CHUNK_SHIFT_MIN ||
	    size > 1U << LAYOUT_CHUNK_SHIFT_MAX)
		return invalid(parser, value, "a power of two from 64K to 64M");
	parser->config->chunk_shift = __builtin_ctzll(size);
	return 0;
}

static int set_stripes(struct parser *parser, const char *value)
{
	u64 count;

	if (!value_count(value, &count) || !count || count > LAYOUT_STRIPES_MAX)
		return invalid(parser, value, "a number from 1 to 64");
	parser->config->stripes = count;
	return 0;
}

static int set_replicas(struct parser *parser, const char *value)
{
	u64 count;

	if (!value_count(value, &count) || !count ||
	    count > LAYOUT_REPLICAS_MAX)
		return invalid(parser, value, "a number from 1 to 5");
	parser->config->replicas = count;
	return 0;
}

static int set_resync_rate(struct parser *parser, const char *value)
{
	u64 rate;

	if (!value_size(value, &rate) || rate < RESYNC_RATE_MIN ||
	    rate > RESYNC_RATE_MAX)
		return invalid(parser, value,
			       "bytes per second, from 64K to 1T");
	parser->config->resync_rate = rate;
	return 0;
}

static int set_fastpath(struct parser *parser, const char *value)
{
	struct mount_options *mount = &parser->config->mount;

	if (!strcasecmp(value, "auto"))
		mount->fastpath = CONFIG_FASTPATH_AUTO;
	else if (!strcasecmp(value, "require"))
		mount->fastpath = CONFIG_FASTPATH_REQUIRE;
	else if (!strcasecmp(value, "off"))
		mount->fastpath = CONFIG_FASTPATH_OFF;
	else
		return invalid(parser, value, "auto, require or off");
	return 0;
}

static int set_wire(struct parser *parser, const char *value)
{
	if (!strcasecmp(value, "auto"))
		parser->config->mount.wire = CONFIG_WIRE_AUTO;
	else if (!strcasecmp(value, "v1"))
		parser->config->mount.wire = CONFIG_WIRE_V1;
	else
		return invalid(parser, value, "auto or v1");
	return 0;
}

static int set_local(struct parser *parser, const char *value)
{
	if (!strcasecmp(value, "auto"))
		parser->config->mount.local = CONFIG_LOCAL_AUTO;
	else if (!strcasecmp(value, "off"))
		parser->config->mount.local = CONFIG_LOCAL_OFF;
	else
		return invalid(parser, value, "auto or off");
	return 0;
}

static int set_append(struct parser *parser, const char *value)
{
	bool local = !strcasecmp(value, "local");

	if (!local && strcasecmp(value, "shared"))
		return invalid(parser, value, "shared or local");
	parser->config->mount.local_append = local;
	return 0;
}

static int read_switch(struct parser *parser, const char *value, bool *on)
{
	if (!value_switch(value, on))
		return invalid(parser, value, "on or off");
	return 0;
}

static int set_checksum(struct parser *parser, const char *value)
{
	return read_switch(parser, value, &parser->config->mount.checksum);
}

static int read_feature(struct parser *parser, const char *value, u32 feature)
{
	u32 *features = &parser->config->mount.terms.features;
	bool on;
	int ret = read_switch(parser, value, &on);

	if (!ret)
		*features = on ? *features | feature : *features & ~feature;
	return ret;
}

static int set_wire_batch(struct parser *parser, const char *value)
{
	return read_feature(parser, value, RIO_FEATURE_BATCH);
}

static int set_wire_medium(struct parser *parser, const char *value)
{
	return read_feature(parser, value, RIO_FEATURE_MEDIUM);
}

static int set_wire_lend(struct parser *parser, const char *value)
{
	return read_feature(parser, value, RIO_FEATURE_LEND);
}

static int set_wire_invalidate(struct parser *parser, const char *value)
{
	return read_feature(parser, value, RIO_FEATURE_INVALIDATE);
}

static int set_wire_grants(struct parser *parser, const char *value)
{
	return read_feature(parser, value, RIO_FEATURE_GRANTS);
}

static int read_count(struct parser *parser, const char *value, u32 least,
		      u32 most, u32 *out)
{
	u64 count;

	if (!value_count(value, &count) || count < least || count > most)
		return error_set(
			parser->err, -EINVAL,
			"\"%.80s\" is not valid; give a number from %u to %u",
			value, least, most);
	*out = count;
	return 0;
}

static int set_chains(struct parser *parser, const char *value)
{
	return read_count(parser, value, 1, CONFIG_CHAINS_MAX,
			  &parser->config->chains);
}

static int set_hedge(struct parser *parser, const char *value)
{
	return read_switch(parser, value, &parser->config->mount.hedge);
}

static int set_wire_depth(struct parser *parser, const char *value)
{
	return read_count(parser, value, RIO_DEPTH_MIN, RIO_DEPTH_MAX,
			  &parser->config->mount.terms.depth);
}

static int set_wire_slots(struct parser *parser, const char *value)
{
	return read_count(parser, value, 1, RIO_SLOTS_MAX,
			  &parser->config->mount.terms.slots);
}

static int set_wire_frame(struct parser *parser, const char *value)
{
	u64 size;

	if (!value_size(value, &size) || size < RIO_FRAME_SIZE ||
	    size > RIO_FRAME_SIZE_MAX || size % RIO_FRAME_SIZE_STEP)
		return invalid(parser, value,
			       "a multiple of 4K from 8K to 64K");
	parser->config->mount.terms.frame_size = size;
	return 0;
}

static int set_wire_medium_max(struct parser *parser, const char *value)
{
	u64 size;

	if (!value_size(value, &size) || size > RIO_MEDIUM_MAX)
		return invalid(parser, value, "a size up to 1025K");
	parser->config->mount.terms.medium_max = size;
	return 0;
}

static int set_connections(struct parser *parser, const char *value)
{
	u64 count = 0;

	if (strcasecmp(value, "auto") &&
	    (!value_count(value, &count) || !count ||
	     count > KIO_CONNECTIONS_MAX))
		return invalid(parser, value, "auto, or a number from 1 to 16");
	parser->config->mount.connections = count;
	return 0;
}

static int set_ro(struct parser *parser, const char *value)
{
	return read_switch(parser, value, &parser->config->mount.ro);
}

static int read_opposite(struct parser *parser, const char *value, bool *result)
{
	bool on = true;
	int ret = read_switch(parser, value, &on);

	*result = !on;
	return ret;
}

static int set_rw(struct parser *parser, const char *value)
{
	return read_opposite(parser, value, &parser->config->mount.ro);
}

static int set_suid(struct parser *parser, const char *value)
{
	return read_switch(parser, value, &parser->config->mount.suid);
}

static int set_nosuid(struct parser *parser, const char *value)
{
	return read_opposite(parser, value, &parser->config->mount.suid);
}

static int set_dev(struct parser *parser, const char *value)
{
	return read_switch(parser, value, &parser->config->mount.dev);
}

static int set_nodev(struct parser *parser, const char *value)
{
	return read_opposite(parser, value, &parser->config->mount.dev);
}

static int set_exec(struct parser *parser, const char *value)
{
	return read_opposite(parser, value, &parser->config->mount.noexec);
}

static int set_noexec(struct parser *parser, const char *value)
{
	return read_switch(parser, value, &parser->config->mount.noexec);
}

static int read_timeout(struct parser *parser, const char *value, u32 *out)
{
	u64 ms;

	if (!value_duration(value, &ms) || ms < KIO_TIMEOUT_MIN_MS ||
	    ms > KIO_TIMEOUT_MAX_MS)
		return invalid(
			parser, value,
			"seconds from 0.1 to 86400, or a time like 500ms or 2min");
	*out = ms;
	return 0;
}

static int set_rpc_timeout(struct parser *parser, const char *value)
{
	return read_timeout(parser, value,
			    &parser->config->mount.rpc_timeout_ms);
}

static int set_peer_timeout(struct parser *parser, const char *value)
{
	return read_timeout(parser, value,
			    &parser->config->mount.peer_timeout_ms);
}

static int set_timeout(struct parser *parser, const char *value)
{
	return read_timeout(parser, value, &parser->config->mount.timeout_ms);
}

static int set_idle_timeout(struct parser *parser, const char *value)
{
	return read_timeout(parser, value,
			    &parser->config->mount.idle_timeout_ms);
}

static int set_replace_after(struct parser *parser, const char *value)
{
	return read_timeout(parser, value, &parser->config->replace_after_ms);
}

static int read_cache_time(struct parser *parser, const char *value, u32 *out)
{
	u64 ms;

	if (!value_duration(value, &ms) || ms > CACHE_TIME_MAX_MS)
		return invalid(parser, value,
			       "seconds from 0 to 3600, or a time like 500ms");
	*out = ms;
	return 0;
}

static int set_attr_timeout(struct parser *parser, const char *value)
{
	return read_cache_time(parser, value,
			       &parser->config->mount.attr_timeout_ms);
}

static int set_entry_timeout(struct parser *parser, const char *value)
{
	return read_cache_time(parser, value,
			       &parser->config->mount.entry_timeout_ms);
}

static int set_lease(struct parser *parser, const char *value)
{
	u64 ms;

	if (!value_duration(value, &ms) || ms < LEASE_MIN_MS ||
	    ms > LEASE_MAX_MS)
		return invalid(parser, value, "seconds from 2 to 3600");
	parser->config->mount.lease_ms = ms;
	return 0;
}

const struct key config_keys[] = {
	{ "meta", config_set_meta, 0 },
	{ "etcd", config_add_etcd, KEY_REPEATS },
	{ "etcd_ca", config_set_etcd_ca, 0 },
	{ "etcd_cert", config_set_etcd_cert, 0 },
	{ "etcd_key", config_set_etcd_key, 0 },
	{ "etcd_user", config_set_etcd_user, 0 },
	{ "etcd_password_file", config_set_etcd_password_file, 0 },
	{ "etcd_history", config_set_etcd_history, 0 },
	{ "server", add_server, KEY_REPEATS },
	{ "chunk_size", set_chunk_size, 0 },
	{ "stripes", set_stripes, 0 },
	{ "replicas", set_replicas, 0 },
	{ "chains", set_chains, 0 },
	{ "resync_rate", set_resync_rate, 0 },
	{ "replace_after", set_replace_after, 0 },
	{ "secret", set_secret, 0 },
	{ "version", set_version, 0 },
	{ "fastpath", set_fastpath, KEY_MOUNT },
	{ "wire", set_wire, KEY_MOUNT },
	{ "wire_batch", set_wire_batch, KEY_MOUNT },
	{ "wire_medium", set_wire_medium, KEY_MOUNT },
	{ "wire_lend", set_wire_lend, KEY_MOUNT },
	{ "wire_invalidate", set_wire_invalidate, KEY_MOUNT },
	{ "wire_grants", set_wire_grants, KEY_MOUNT },
	{ "wire_depth", set_wire_depth, KEY_MOUNT },
	{ "wire_slots", set_wire_slots, KEY_MOUNT },
	{ "wire_frame", set_wire_frame, KEY_MOUNT },
	{ "wire_medium_max", set_wire_medium_max, KEY_MOUNT },
	{ "connections", set_connections, KEY_MOUNT },
	{ "local", set_local, KEY_MOUNT },
	{ "tos", config_set_tos, KEY_MOUNT },
	{ "source", config_set_source, KEY_MOUNT },
	{ "device", config_set_device, KEY_MOUNT },
	{ "ack_timeout", config_set_ack_timeout, KEY_MOUNT },
	{ "retry_count", config_set_retry_count, KEY_MOUNT },
	{ "rnr_retry_count", config_set_rnr_retry_count, KEY_MOUNT },
	{ "checksum", set_checksum, KEY_MOUNT },
	{ "rpc_timeout", set_rpc_timeout, KEY_MOUNT },
	{ "peer_timeout", set_peer_timeout, KEY_MOUNT },
	{ "timeout", set_timeout, KEY_MOUNT },
	{ "idle_timeout", set_idle_timeout, KEY_MOUNT },
	{ "hedge", set_hedge, KEY_MOUNT },
	{ "append", set_append, KEY_MOUNT },
	{ "attr_timeout", set_attr_timeout, KEY_MOUNT },
	{ "entry_timeout", set_entry_timeout, KEY_MOUNT },
	{ "lease", set_lease, KEY_MOUNT },
	{ "metrics", config_set_metrics, KEY_MOUNT },
	{ "ro", set_ro, KEY_MOUNT | KEY_BARE },
	{ "rw", set_rw, KEY_MOUNT | KEY_BARE },
	{ "suid", set_suid, KEY_MOUNT | KEY_BARE },
	{ "nosuid", set_nosuid, KEY_MOUNT | KEY_BARE },
	{ "dev", set_dev, KEY_MOUNT | KEY_BARE },
	{ "nodev", set_nodev, KEY_MOUNT | KEY_BARE },
	{ "exec", set_exec, KEY_MOUNT | KEY_BARE },
	{ "noexec", set_noexec, KEY_MOUNT | KEY_BARE },
	{},
};

static_assert(ARRAY_SIZE(config_keys) <= KEYS_MAX);
