// SPDX-License-Identifier: GPL-2.0
#include "user/util/kio_address.h"

void address_encode(const struct addr *from, struct kio_address *to)
{
	size_t len;
	const u8 *ip = addr_ip(from, &len);

	if (!from->sa.sa_family)
		return;
	to->family = from->sa.sa_family;
	to->port = addr_port(from);
	memcpy(to->ip, ip, len);
	if (to->family == AF_INET6)
		to->scope_id = from->in6.sin6_scope_id;
}

const char *address_format(const struct kio_address *address,
			   struct addr_text *out)
{
	struct addr addr = {};

	addr.sa.sa_family = address->family;
	if (address->family == AF_INET) {
		memcpy(&addr.in.sin_addr, address->ip,
		       sizeof(addr.in.sin_addr));
	} else if (address->family == AF_INET6) {
		memcpy(&addr.in6.sin6_addr, address->ip, sizeof(address->ip));
		addr.in6.sin6_scope_id = address->scope_id;
	} else {
		return "";
	}
	addr_set_port(&addr, address->port);
	return address->port ? addr_format(&addr, out) :
			       addr_format_host(&addr, out);
}
