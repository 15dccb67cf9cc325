// SPDX-License-Identifier: GPL-2.0
/* The keys that say where the metadata is. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "user/config/keys.h"
#include "user/config/value.h"

#define ETCD_MARK "etcd:"
#define ETCD_DEFAULT_PORT 2379
#define HISTORY_MIN_MS 1000
#define HISTORY_MAX_MS 86400000

#define DIGITS "0123456789"
#define NAME_CHARACTERS \
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "._-"

/* Returns what follows @prefix, in any case, or NULL. */
static const char *behind(const char *text, const char *prefix)
{
	size_t len = strlen(prefix);

	return strncasecmp(text, prefix, len) ? NULL : text + len;
}

/* The value is not repeated, since it may have a password in it. */
static int refuse_user(struct parser *parser)
{
	return error_set(
		parser->err, -EINVAL,
		"a URL takes no user or password; use etcd_user and etcd_password_file");
}

int config_set_meta(struct parser *parser, const char *value)
{
	struct config *config = parser->config;
	const char *name = behind(value, ETCD_MARK);

	if (strchr(value, '@') && (name || strstr(value, "://")))
		return refuse_user(parser);
	if (!name)
		return config_read_path(parser, value, &config->meta);
	name += strspn(name, " \t");
	if (!*name || strlen(name) > CONFIG_ETCD_NAME_MAX ||
	    name[strspn(name, NAME_CHARACTERS)])
		return invalid(
			parser, value,
			"etcd:NAME, with up to 64 letters, digits and \"._-\", and each endpoint in a line \"etcd = URL\"");
	config->etcd.name = strdup(name);
	if (asprintf(&config->meta, ETCD_MARK "%s", name) < 0)
		config->meta = NULL;
	return config->meta && config->etcd.name ? 0 : no_memory(parser);
}

/* Returns the length of the name or address that @text begins with, or 0. */
static size_t host_length(const char *text)
{
	size_t len;

	if (*text != '[')
		return strspn(text, NAME_CHARACTERS);
	len = 1 + strspn(text + 1, DIGITS "abcdefABCDEF:.");
	return len > 1 && text[len] == ']' ? len + 1 : 0;
}

int config_add_etcd(struct parser *parser, const char *value)
{
	struct config_etcd *etcd = &parser->config->etcd;
	const char *secure = behind(value, "https://");
	const char *host = secure ?: behind(value, "http://") ?: value;
	int len = host_length(host);
	unsigned long port = ETCD_DEFAULT_PORT;
	char *rest = (char *)host + len;

	if (strchr(value, '@'))
		return refuse_user(parser);
	if (*rest == ':' && isdigit((u8)rest[1]))
		port = strtoul(rest + 1, &rest, 10);
	if (!len || !port || port > 65535 || rest[*rest == '/'])
		return invalid(
			parser, value,
			"one http://HOST[:PORT] or https://HOST[:PORT], and a line to each endpoint");
	if (etcd->nr_urls == CONFIG_ETCD_URLS_MAX)
		return error_set(parser->err, -E2BIG,
				 "at most %u endpoints are used; list fewer",
				 CONFIG_ETCD_URLS_MAX);
	if (asprintf(&etcd->urls[etcd->nr_urls], "http%s://%.*s:%lu",
		     secure ? "s" : "", len, host, port) < 0)
		return no_memory(parser);
	etcd->nr_urls++;
	return 0;
}

int config_set_etcd_ca(struct parser *parser, const char *value)
{
	return config_read_path(parser, value, &parser->config->etcd.ca);
}

int config_set_etcd_cert(struct parser *parser, const char *value)
{
	return config_read_path(parser, value, &parser->config->etcd.cert);
}

int config_set_etcd_key(struct parser *parser, const char *value)
{
	return config_read_path(parser, value, &parser->config->etcd.key);
}

int config_set_etcd_user(struct parser *parser, const char *value)
{
	if (strchr(value, ':'))
		return error_set(
			parser->err, -EINVAL,
			"give the name alone, and the password in etcd_password_file");
	parser->config->etcd.user = strdup(value);
	return parser->config->etcd.user ? 0 : no_memory(parser);
}

int config_set_etcd_password_file(struct parser *parser, const char *value)
{
	return config_read_path(parser, value,
				&parser->config->etcd.password_file);
}

int config_set_etcd_history(struct parser *parser, const char *value)
{
	u64 ms = 0;

	if (strcasecmp(value, "keep") &&
	    (!value_duration(value, &ms) || ms < HISTORY_MIN_MS ||
	     ms > HISTORY_MAX_MS))
		return invalid(parser, value,
			       "seconds from 1 to 86400, or keep");
	parser->config->etcd.history_ms = ms;
	return 0;
}

static const char *first_plain_url(const struct config_etcd *etcd)
{
	for (u32 i = 0; i < etcd->nr_urls; i++)
		if (behind(etcd->urls[i], "http://"))
			return etcd->urls[i];
	return NULL;
}

int config_check_etcd(const struct config_etcd *etcd, struct error *err)
{
	if (etcd->name && !etcd->nr_urls)
		return error_set(
			err, -EINVAL,
			"no endpoint of etcd is named; add a line \"etcd = http://HOST:2379\"");
	if (!etcd->name && etcd->nr_urls)
		return error_set(
			err, -EINVAL,
			"etcd is given, but meta names a file; write \"meta = etcd:NAME\", or remove the etcd lines");
	if (!etcd->cert != !etcd->key)
		return error_set(
			err, -EINVAL,
			"etcd_cert and etcd_key go together; give both");
	if (!etcd->user != !etcd->password_file)
		return error_set(
			err, -EINVAL,
			"etcd_user and etcd_password_file go together; give both");
	if ((etcd->ca || etcd->cert) && first_plain_url(etcd))
		return error_set(
			err, -EINVAL,
			"certificates are given, but %s would not use them; write https://",
			first_plain_url(etcd));
	return 0;
}

void config_free_etcd(struct config_etcd *etcd)
{
	for (u32 i = 0; i < etcd->nr_urls; i++)
		free(etcd->urls[i]);
	free(etcd->name);
	free(etcd->ca);
	free(etcd->cert);
	free(etcd->key);
	free(etcd->user);
	free(etcd->password_file);
}
