// SPDX-License-Identifier: GPL-2.0
/* The keys that tune the fabric, and choose this host's ends of it. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "user/config/keys.h"
#include "user/config/value.h"

#define ACK_TIMEOUT_MAX_MS 10000
#define DEVICE_CHARACTERS \
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

static struct config_fabric *fabric_of(struct parser *parser)
{
	return &parser->config->mount.fabric;
}

static bool is_auto(const char *value)
{
	return !strcasecmp(value, "auto");
}

static bool read_byte(const char *value, u64 *byte)
{
	char *end;

	if (strncasecmp(value, "0x", 2) || !isxdigit((u8)value[2]))
		return value_count(value, byte) && *byte <= 255;
	*byte = strtoull(value, &end, 16);
	return !*end && *byte <= 255;
}

int config_set_tos(struct parser *parser, const char *value)
{
	u64 tos = 0;

	if (!is_auto(value) && !read_byte(value, &tos))
		return invalid(
			parser, value,
			"auto, or a number up to 255 or 0xff: four times the DSCP");
	fabric_of(parser)->packets.tos = tos;
	return 0;
}

static u8 nearest_ack_exponent(u64 ms)
{
	u8 exponent = 1;

	while ((RIO_ACK_UNIT_NS << exponent) * 3 / 2 < ms * 1000000)
		exponent++;
	return exponent;
}

/* Other software takes the exponent, so a bare number could mean either. */
int config_set_ack_timeout(struct parser *parser, const char *value)
{
	u64 ms = 0;

	if (!is_auto(value) &&
	    (!isalpha((u8)value[strlen(value) - 1]) ||
	     !value_duration(value, &ms) || !ms || ms > ACK_TIMEOUT_MAX_MS))
		return invalid(
			parser, value,
			"auto, or a time with its unit from 1ms to 10s; the adapter's exponent 14 is 67ms");
	fabric_of(parser)->packets.ack_exponent =
		ms ? nearest_ack_exponent(ms) : 0;
	return 0;
}

static int read_tries(struct parser *parser, const char *value, u8 *tries)
{
	u64 retries;

	if (!value_count(value, &retries) || retries > RIO_RETRIES_MAX)
		return invalid(parser, value, "a number from 0 to 7");
	*tries = retries + 1;
	return 0;
}

int config_set_retry_count(struct parser *parser, const char *value)
{
	return read_tries(parser, value, &fabric_of(parser)->packets.tries);
}

int config_set_rnr_retry_count(struct parser *parser, const char *value)
{
	return read_tries(parser, value, &fabric_of(parser)->packets.rnr_tries);
}

int config_set_source(struct parser *parser, const char *value)
{
	struct addr_list *sources = &fabric_of(parser)->sources;
	int ret;

	sources->nr = 0;
	if (is_auto(value))
		return 0;
	ret = addr_list_parse(sources, value, 0, parser->err);
	for (u32 i = 0; !ret && i < sources->nr; i++)
		if (addr_port(&sources->addr[i]) ||
		    addr_is_any(&sources->addr[i]))
			ret = invalid(
				parser, value,
				"auto, or addresses of this host without a port");
	return ret;
}

int config_set_device(struct parser *parser, const char *value)
{
	struct config_fabric *fabric = fabric_of(parser);
	const char *at = value;

	fabric->nr_devices = 0;
	if (is_auto(value))
		return 0;
	do {
		size_t len;

		at += strspn(at, " \t");
		len = strspn(at, DEVICE_CHARACTERS);
		if (!len || *at == '.' || len >= sizeof(*fabric->devices) ||
		    fabric->nr_devices == ARRAY_SIZE(fabric->devices))
			break;
		snprintf(fabric->devices[fabric->nr_devices++], len + 1, "%s",
			 at);
		at += len + strspn(at + len, " \t");
		if (!*at)
			return 0;
	} while (*at++ == '+');
	return invalid(
		parser, value,
		"auto, or up to 8 names from \"rdma link\" without their ports, joined by \"+\"");
}
