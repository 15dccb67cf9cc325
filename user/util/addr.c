// SPDX-License-Identifier: GPL-2.0
#include "user/util/addr.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define HOST_MAX 253
#define DIGITS "0123456789"
#define NAME_CHARS \
	DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_."

struct parts {
	char host[HOST_MAX + 1];
	u16 port; /* 0 if none was given */
	bool numeric;
};

static bool only(const char *text, const char *allowed)
{
	return *text && !text[strspn(text, allowed)];
}

static bool is_ipv6(const char *host)
{
	char bare[HOST_MAX + 1];
	struct in6_addr ip;

	snprintf(bare, sizeof(bare), "%.*s", (int)strcspn(host, "%"), host);
	return inet_pton(AF_INET6, bare, &ip) == 1;
}

/* The resolver would take "10.1" and "010.0.0.1" for other addresses. */
static bool host_valid(struct parts *parts)
{
	struct in_addr ip;

	parts->numeric = true;
	if (strchr(parts->host, ':'))
		return is_ipv6(parts->host);
	if (only(parts->host, DIGITS ".") || inet_aton(parts->host, &ip))
		return inet_pton(AF_INET, parts->host, &ip) == 1;
	parts->numeric = false;
	return only(parts->host, NAME_CHARS);
}

static int malformed(const char *text, struct error *err)
{
	return error_set(
		err, -EINVAL,
		"\"%.80s\" is not an address; write it like 10.0.0.1, 10.0.0.1:7470, [fd00::1]:7470 or a host name",
		text);
}

static int split(struct parts *parts, const char *text, struct error *err)
{
	const char *host = text, *end, *rest;
	unsigned long port;

	if (*text == '[') {
		end = strchr(++host, ']');
		if (!end)
			return malformed(text, err);
		rest = end + 1;
	} else {
		end = strchrnul(host, ':');
		if (*end && strchr(end + 1, ':'))
			end += strlen(end);
		rest = end;
	}
	if (end - host > HOST_MAX || (*rest && *rest != ':'))
		return malformed(text, err);
	*parts = (struct parts){};
	memcpy(parts->host, host, end - host);
	if (!host_valid(parts))
		return malformed(text, err);
	if (!*rest)
		return 0;

	port = only(rest + 1, DIGITS) ? strtoul(rest + 1, NULL, 10) : 0;
	if (!port || port > UINT16_MAX)
		return error_set(
			err, -EINVAL,
			"\"%.80s\" has a bad port; give a number from 1 to 65535",
			text);
	parts->port = port;
	return 0;
}

int addr_check(const char *text, struct error *err)
{
	struct parts parts;

	return split(&parts, text, err);
}

int addr_parse(struct addr *addr, const char *text, u16 default_port,
	       struct error *err)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *found;
	struct parts parts = {};
	int ret;

	ret = split(&parts, text, err);
	if (ret)
		return ret;
	hints.ai_flags = parts.numeric ? AI_NUMERICHOST : 0;
	ret = getaddrinfo(parts.host, NULL, &hints, &found);
	if (ret && parts.numeric)
		return error_set(
			err, -ENODEV,
			"\"%s\" names an interface that this host lacks; see \"ip link\"",
			text);
	if (ret)
		return error_set(
			err, -ENXIO,
			"cannot look up host \"%s\": %s; check the name, or give its IP address",
			parts.host, gai_strerror(ret));
	ret = addr_from_sockaddr(addr, found->ai_addr);
	freeaddrinfo(found);
	if (ret)
		return malformed(text, err);
	addr_set_port(addr, parts.port ?: default_port);
	return 0;
}

int addr_from_sockaddr(struct addr *addr, const struct sockaddr *sa)
{
	memset(addr, 0, sizeof(*addr));
	if (sa->sa_family != AF_INET && sa->sa_family != AF_INET6)
		return -EAFNOSUPPORT;
	addr->sa.sa_family = sa->sa_family;
	memcpy(addr, sa, addr_len(addr));
	return 0;
}

const char *addr_format_host(const struct addr *addr, struct addr_text *out)
{
	if (getnameinfo(&addr->sa, addr_len(addr), out->text, sizeof(out->text),
			NULL, 0, NI_NUMERICHOST))
		snprintf(out->text, sizeof(out->text), "(no address)");
	return out->text;
}

const char *addr_format(const struct addr *addr, struct addr_text *out)
{
	bool ipv6 = addr->sa.sa_family == AF_INET6;

	snprintf(out->text, sizeof(out->text), "%s%.*s%s:%u", ipv6 ? "[" : "",
		 INET6_ADDRSTRLEN + IF_NAMESIZE, addr_host_str(addr),
		 ipv6 ? "]" : "", addr_port(addr));
	return out->text;
}

const u8 *addr_ip(const struct addr *addr, size_t *len)
{
	if (addr->sa.sa_family == AF_INET6) {
		*len = sizeof(addr->in6.sin6_addr);
		return addr->in6.sin6_addr.s6_addr;
	}
	*len = sizeof(addr->in.sin_addr);
	return (const u8 *)&addr->in.sin_addr;
}

bool addr_same_ip(const struct addr *a, const struct addr *b)
{
	size_t len;
	const u8 *ip = addr_ip(a, &len);

	return a->sa.sa_family == b->sa.sa_family &&
	       !memcmp(ip, addr_ip(b, &len), len);
}

/* Binding would not tell, since a host may allow any address. */
bool addr_is_ours(const struct addr *addr)
{
	struct ifaddrs *all, *at;
	struct addr own;

	if (addr->sa.sa_family == AF_INET && addr_is_loopback(addr))
		return true;
	if (getifaddrs(&all))
		return false;
	for (at = all; at; at = at->ifa_next)
		if (at->ifa_addr && !addr_from_sockaddr(&own, at->ifa_addr) &&
		    addr_same_ip(&own, addr))
			break;
	freeifaddrs(all);
	return at;
}

socklen_t addr_len(const struct addr *addr)
{
	return addr->sa.sa_family == AF_INET6 ? sizeof(addr->in6) :
						sizeof(addr->in);
}

u16 addr_port(const struct addr *addr)
{
	return ntohs(addr->sa.sa_family == AF_INET6 ? addr->in6.sin6_port :
						      addr->in.sin_port);
}

void addr_set_port(struct addr *addr, u16 port)
{
	if (addr->sa.sa_family == AF_INET6)
		addr->in6.sin6_port = htons(port);
	else
		addr->in.sin_port = htons(port);
}

bool addr_equal(const struct addr *a, const struct addr *b)
{
	if (a->sa.sa_family != b->sa.sa_family || addr_port(a) != addr_port(b))
		return false;
	if (a->sa.sa_family != AF_INET6)
		return a->in.sin_addr.s_addr == b->in.sin_addr.s_addr;
	return IN6_ARE_ADDR_EQUAL(&a->in6.sin6_addr, &b->in6.sin6_addr) &&
	       a->in6.sin6_scope_id == b->in6.sin6_scope_id;
}

bool addr_is_any(const struct addr *addr)
{
	if (addr->sa.sa_family == AF_INET6)
		return IN6_IS_ADDR_UNSPECIFIED(&addr->in6.sin6_addr);
	return addr->in.sin_addr.s_addr == htonl(INADDR_ANY);
}

bool addr_is_loopback(const struct addr *addr)
{
	if (addr->sa.sa_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&addr->in6.sin6_addr);
	return ntohl(addr->in.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

bool addr_is_link_local(const struct addr *addr)
{
	return addr->sa.sa_family == AF_INET6 &&
	       IN6_IS_ADDR_LINKLOCAL(&addr->in6.sin6_addr);
}
