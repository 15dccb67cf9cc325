// SPDX-License-Identifier: GPL-2.0
/* The keys that describe the cluster, and so stand in the file alone. */
#include <stdlib.h>
#include <strings.h>

#include "proto/layout/layout.h"
#include "proto/rpc/wire.h"
#include "user/config/keys.h"
#include "user/config/value.h"

#define RESYNC_RATE_MIN (64ULL << 10)
#define RESYNC_RATE_MAX (1ULL << 40)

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

static int set_chains(struct parser *parser, const char *value)
{
	return config_read_count(parser, value, 1, CONFIG_CHAINS_MAX,
				 &parser->config->chains);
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

static int set_replace_after(struct parser *parser, const char *value)
{
	return config_read_timeout(parser, value,
				   &parser->config->replace_after_ms);
}

const struct key config_cluster_keys[] = {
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
	{},
};

static_assert(ARRAY_SIZE(config_cluster_keys) <= KEYS_MAX / 2);
