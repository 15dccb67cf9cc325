// SPDX-License-Identifier: GPL-2.0
/*
 * Stand-ins for the host, which the linker's --wrap puts in place. With them an
 * input does the same on every run, and no name in it reaches a name server or
 * the kernel's search for an interface.
 */
#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <time.h>
#include <uuid/uuid.h>

#include "tests/fuzz/fuzz.h"
#include "user/util/addr.h"

#define LOOPBACK_INDEX 1

/* It seeds the store's hash tables. */
int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
	*now = (struct timespec){ .tv_sec = 1 };
	return 0;
}

void __wrap_uuid_generate_random(uuid_t uuid)
{
	memset(uuid, 0xa5, sizeof(uuid_t));
}

/* Reserving a journal's space would take most of a run's time. */
int __wrap_fallocate(int fd, int mode, off_t offset, off_t len)
{
	errno = EOPNOTSUPP;
	return -1;
}

static bool resolve_ipv6(const char *host, struct sockaddr_in6 *in6)
{
	const char *scope = strchrnul(host, '%');
	char bare[NI_MAXHOST];

	snprintf(bare, sizeof(bare), "%.*s", (int)(scope - host), host);
	in6->sin6_family = AF_INET6;
	in6->sin6_scope_id = *scope ? LOOPBACK_INDEX : 0;
	return inet_pton(AF_INET6, bare, &in6->sin6_addr) == 1 &&
	       (!*scope || !strcmp(scope, "%lo") || !strcmp(scope, "%1"));
}

/* Knows one name, "localhost", and one interface, "lo". */
int __wrap_getaddrinfo(const char *host, const char *service,
		       const struct addrinfo *hints, struct addrinfo **result)
{
	static struct addr addr;
	static struct addrinfo found = { .ai_addr = &addr.sa };

	memset(&addr, 0, sizeof(addr));
	*result = &found;
	if (strchr(host, ':'))
		return resolve_ipv6(host, &addr.in6) ? 0 : EAI_NONAME;
	if (!(hints->ai_flags & AI_NUMERICHOST) && !strcmp(host, "localhost"))
		host = "127.0.0.1";
	addr.in.sin_family = AF_INET;
	return inet_aton(host, &addr.in.sin_addr) ? 0 : EAI_NONAME;
}

void __wrap_freeaddrinfo(struct addrinfo *found)
{
}
