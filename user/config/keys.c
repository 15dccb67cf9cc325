// SPDX-License-Identifier: GPL-2.0
/* The keys as one list, and the kinds of value that several of them take. */
#include "user/config/keys.h"

#include <stdio.h>

#include "uapi/kio.h"
#include "user/config/value.h"

const struct key *config_key(u32 number)
{
	const struct key *tables[] = { config_cluster_keys, config_mount_keys };

	for (u32 i = 0; i < ARRAY_SIZE(tables); i++)
		for (const struct key *key = tables[i]; key->name; key++)
			if (!number--)
				return key;
	return NULL;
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

int config_read_count(struct parser *parser, const char *value, u32 least,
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

int config_read_timeout(struct parser *parser, const char *value, u32 *out)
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
