// SPDX-License-Identifier: GPL-2.0
#include "user/config/metrics.h"

#include <arpa/inet.h>
#include <stdint.h>
#include <strings.h>

#include "user/config/keys.h"
#include "user/config/value.h"

static int refuse(const char *text, struct error *err)
{
	return error_set(
		err, -EINVAL,
		"\"%.80s\" is not valid; give off, a port from 1 to 65535, or an address with a port, as in 10.0.0.1:9470 or [::]:9470",
		text);
}

int metrics_addr_parse(struct addr *addr, const char *text, struct error *err)
{
	u64 port;
	int ret;

	*addr = (struct addr){};
	if (!strcasecmp(text, "off"))
		return 0;
	if (value_count(text, &port)) {
		if (!port || port > UINT16_MAX)
			return refuse(text, err);
		addr->in.sin_family = AF_INET;
		addr->in.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
		addr_set_port(addr, port);
		return 0;
	}
	if (!strchr(text, ':') || addr_check(text, NULL))
		return refuse(text, err);
	ret = addr_parse(addr, text, 0, err);
	if (!ret && !addr_port(addr))
		return refuse(text, err);
	return ret;
}

int config_set_metrics(struct parser *parser, const char *value)
{
	return metrics_addr_parse(&parser->config->mount.metrics, value,
				  parser->err);
}
