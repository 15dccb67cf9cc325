// SPDX-License-Identifier: GPL-2.0
#include "user/config/config.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "proto/layout/layout.h"
#include "proto/rpc/liveness.h"
#include "user/config/generic.h"
#include "user/config/keys.h"
#include "user/config/text.h"
#include "user/util/suggest.h"

#define DEFAULT_STRIPES 16
#define DEFAULT_RPC_TIMEOUT_MS 10000
#define DEFAULT_TIMEOUT_MS 60000
#define DEFAULT_IDLE_TIMEOUT_MS 300000
#define DEFAULT_RESYNC_RATE (100ULL << 20)
#define DEFAULT_REPLACE_AFTER_MS 600000
#define DEFAULT_CACHE_TIME_MS 1000
#define DEFAULT_LEASE_MS 30000
#define DEFAULT_ETCD_HISTORY_MS 300000

static int unknown_key(struct parser *parser,
		       const struct config_setting *setting)
{
	struct suggestion hint = { .word = setting->key };
	const struct key *key;

	if (!setting->value && !parser->mount_only)
		return error_set(parser->err, -EINVAL,
				 "\"%.80s\" has no \"=\"; write key = value",
				 setting->key);
	for (u32 i = 0; (key = config_key(i)); i++)
		if (!parser->mount_only || key->flags & KEY_MOUNT)
			suggestion_offer(&hint, key->name);
	if (parser->mount_only)
		config_offer_generic(&hint);
	return error_set(
		parser->err, -EINVAL,
		"unknown %s \"%.80s\"; the nearest valid one is \"%s\"",
		parser->mount_only ? "option" : "key", setting->key,
		hint.nearest);
}

/* For an unknown name, the number past the last key's. */
static u32 key_number(const char *name)
{
	const struct key *key;
	u32 number = 0;

	while ((key = config_key(number)) && strcasecmp(key->name, name))
		number++;
	return number;
}

static const struct key *find_key(const char *name)
{
	return config_key(key_number(name));
}

static int apply(struct parser *parser, const struct config_setting *setting)
{
	const struct key *key = find_key(setting->key);
	const char *value = setting->value;
	int ret;

	if (!key && parser->mount_only && config_is_generic(setting->key))
		return config_apply_generic(parser, setting);
	if (!key)
		return unknown_key(parser, setting);
	if (parser->mount_only && !(key->flags & KEY_MOUNT))
		return error_set(
			parser->err, -EINVAL,
			"%s is not a mount option; set it in the config file",
			key->name);
	if (!value && key->flags & KEY_BARE)
		value = "on";
	if (!value || !*value)
		return error_set(parser->err, -EINVAL,
				 "%s has no value; write %s=VALUE", key->name,
				 key->name);
	ret = key->set(parser, value);
	return ret ? error_prefix(parser->err, ret, "%s", key->name) : 0;
}

static int apply_lines(struct parser *parser, struct config_text *text)
{
	u32 set_on_line[KEYS_MAX] = {};
	struct config_setting setting;
	int ret;

	while ((ret = config_text_next(text, &setting, parser->err)) > 0) {
		u32 number = key_number(setting.key);
		const struct key *key = config_key(number);

		if (key && !(key->flags & KEY_REPEATS)) {
			u32 *line = &set_on_line[number];

			if (*line)
				return error_set(
					parser->err, -EINVAL,
					"%s is already set on line %u; remove one of the two",
					key->name, *line);
			*line = text->line;
		}
		ret = apply(parser, &setting);
		if (ret)
			break;
	}
	return ret;
}

static int parse_file(struct parser *parser, struct config_text *text,
		      const char *path)
{
	struct config *config = parser->config;
	int ret;

	/* A pipe, as in /dev/fd/3, has no real path. */
	config->path = realpath(path, NULL);
	if (!config->path && *path == '/')
		config->path = strdup(path);
	if (!config->path)
		return error_sys(parser->err, -errno, "%s", path);

	ret = apply_lines(parser, text);
	if (ret)
		return error_prefix(parser->err, ret, "%s, line %u", path,
				    text->line);
	if (!config->meta)
		return error_set(
			parser->err, -EINVAL,
			"%s names no metadata store; add a line \"meta = PATH\"",
			path);
	if (!config->nr_servers)
		return error_set(
			parser->err, -EINVAL,
			"%s names no server; add a line \"server = IP[:PORT]\"",
			path);
	ret = config_check_etcd(&config->etcd, parser->err);
	return ret ? error_prefix(parser->err, ret, "%s", path) : 0;
}

static int load(struct config *config, const char *path, enum resolve resolve,
		struct error *err)
{
	struct parser parser = { config, resolve, false, err };
	struct config_text text;
	int ret;

	config_init(config);
	ret = config_text_read(&text, path, err);
	if (ret)
		return ret;
	ret = parse_file(&parser, &text, path);
	free(text.data);
	if (ret)
		config_free(config);
	return ret;
}

void config_init(struct config *config)
{
	*config = (struct config){
		.chunk_shift = LAYOUT_CHUNK_SHIFT_DEFAULT,
		.stripes = DEFAULT_STRIPES,
		.replicas = 1,
		.resync_rate = DEFAULT_RESYNC_RATE,
		.replace_after_ms = DEFAULT_REPLACE_AFTER_MS,
		.etcd.history_ms = DEFAULT_ETCD_HISTORY_MS,
		.mount.attr_timeout_ms = DEFAULT_CACHE_TIME_MS,
		.mount.entry_timeout_ms = DEFAULT_CACHE_TIME_MS,
		.mount.lease_ms = DEFAULT_LEASE_MS,
		.mount.hedge = true,
		.mount.idle_timeout_ms = DEFAULT_IDLE_TIMEOUT_MS,
		.mount.terms = RIO_TERMS_DEFAULT,
		.mount.checksum = true,
		.mount.rpc_timeout_ms = DEFAULT_RPC_TIMEOUT_MS,
		.mount.peer_timeout_ms = RPC_PEER_TIMEOUT_DEFAULT_MS,
		.mount.timeout_ms = DEFAULT_TIMEOUT_MS,
	};
}

int config_load(struct config *config, const char *path, struct error *err)
{
	return load(config, path, RESOLVE_ALL, err);
}

int config_load_unresolved(struct config *config, const char *path,
			   struct error *err)
{
	return load(config, path, RESOLVE_LISTS, err);
}

int config_check(const char *path, struct error *err)
{
	struct config config;
	int ret = load(&config, path, RESOLVE_NONE, err);

	config_free(&config);
	return ret;
}

size_t config_option_length(const char *options)
{
	size_t len = strcspn(options, ",\"");

	while (options[len] == '"') {
		const char *end = strchr(options + len + 1, '"');

		len = (end ? (size_t)(end - options) : len) + 1;
		len += strcspn(options + len, ",\"");
	}
	return len;
}

bool config_knows_option(const char *option, size_t len)
{
	struct config_setting setting;

	return config_setting_split(&setting, option, len, NULL) ||
	       !*setting.key || find_key(setting.key) ||
	       config_is_generic(setting.key);
}

int config_apply_options(struct config *config, const char *options,
			 struct error *err)
{
	struct config draft = *config;
	struct parser parser = { &draft, RESOLVE_NONE, true, err };
	struct config_setting setting;

	while (*options) {
		size_t len = config_option_length(options);
		int ret = config_setting_split(&setting, options, len, err);

		if (!ret && *setting.key)
			ret = apply(&parser, &setting);
		if (ret)
			return error_prefix(err, ret, "-o");
		options += len + (options[len] == ',');
	}
	config->mount = draft.mount;
	return 0;
}

int config_check_options(const char *options, struct error *err)
{
	struct config config;

	config_init(&config);
	return config_apply_options(&config, options, err);
}

void config_free(struct config *config)
{
	free(config->path);
	free(config->meta);
	config_free_etcd(&config->etcd);
	free(config->secret);
	free(config->servers);
	free(config->addresses);
	config_init(config);
}
