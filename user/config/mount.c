// SPDX-License-Identifier: GPL-2.0
/* The keys of one mount, which -o takes too. */
#include <strings.h>

#include "uapi/kio.h"
#include "user/config/keys.h"
#include "user/config/value.h"

#define CACHE_TIME_MAX_MS 3600000
#define LEASE_MIN_MS 2000
#define LEASE_MAX_MS 3600000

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

static int set_hedge(struct parser *parser, const char *value)
{
	return read_switch(parser, value, &parser->config->mount.hedge);
}

static int set_wire_depth(struct parser *parser, const char *value)
{
	return config_read_count(parser, value, RIO_DEPTH_MIN, RIO_DEPTH_MAX,
				 &parser->config->mount.terms.depth);
}

static int set_wire_slots(struct parser *parser, const char *value)
{
	return config_read_count(parser, value, 1, RIO_SLOTS_MAX,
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

static int set_rpc_timeout(struct parser *parser, const char *value)
{
	return config_read_timeout(parser, value,
				   &parser->config->mount.rpc_timeout_ms);
}

static int set_peer_timeout(struct parser *parser, const char *value)
{
	return config_read_timeout(parser, value,
				   &parser->config->mount.peer_timeout_ms);
}

static int set_timeout(struct parser *parser, const char *value)
{
	return config_read_timeout(parser, value,
				   &parser->config->mount.timeout_ms);
}

static int set_idle_timeout(struct parser *parser, const char *value)
{
	return config_read_timeout(parser, value,
				   &parser->config->mount.idle_timeout_ms);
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

const struct key config_mount_keys[] = {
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

static_assert(ARRAY_SIZE(config_mount_keys) <= KEYS_MAX / 2);
