/* SPDX-License-Identifier: GPL-2.0 */
/* IP addresses with a port, as users write them. */
#ifndef USER_UTIL_ADDR_H
#define USER_UTIL_ADDR_H

#include <netinet/in.h>
#include <sys/socket.h>

#include "proto/base.h"
#include "user/util/error.h"

struct addr {
	union {
		struct sockaddr sa;
		struct sockaddr_in in;
		struct sockaddr_in6 in6;
	};
};

/* Room for "[IPv6%interface]:port". */
struct addr_text {
	char text[80];
};

/*
 * Takes HOST, HOST:PORT, IPV6, [IPV6] or [IPV6]:PORT, where HOST is an IPv4
 * address or a name. Looking up a name may block.
 */
int addr_parse(struct addr *addr, const char *text, u16 default_port,
	       struct error *err);

/* Refuses what addr_parse() would for its form, and looks nothing up. */
int addr_check(const char *text, struct error *err);

/* The addresses of one server. Users join them with "+". */
#define ADDR_LIST_MAX 4U

struct addr_list {
	u32 nr;
	struct addr addr[ADDR_LIST_MAX];
};

struct addr_list_text {
	char text[ADDR_LIST_MAX * sizeof(struct addr_text)];
};

/* One without a port has that of the first with one, or else @default_port. */
int addr_list_parse(struct addr_list *list, const char *text, u16 default_port,
		    struct error *err);
int addr_list_check(const char *text, struct error *err);
const char *addr_list_format(const struct addr_list *list,
			     struct addr_list_text *out);
#define addr_list_str(list) addr_list_format(list, &(struct addr_list_text){})

/* Returns 0, or -EAFNOSUPPORT unless @sa is IPv4 or IPv6. */
int addr_from_sockaddr(struct addr *addr, const struct sockaddr *sa);

/* Both return @out->text, which addr_parse() reads back. */
const char *addr_format(const struct addr *addr, struct addr_text *out);
const char *addr_format_host(const struct addr *addr, struct addr_text *out);

/* For printf's arguments: the text lives until the enclosing block ends. */
#define addr_str(addr) addr_format(addr, &(struct addr_text){})
#define addr_host_str(addr) addr_format_host(addr, &(struct addr_text){})

/* The bytes of its IP address. */
const u8 *addr_ip(const struct addr *addr, size_t *len);
bool addr_same_ip(const struct addr *a, const struct addr *b);
/* An interface of this host has it. */
bool addr_is_ours(const struct addr *addr);
socklen_t addr_len(const struct addr *addr);
u16 addr_port(const struct addr *addr);
void addr_set_port(struct addr *addr, u16 port);
bool addr_equal(const struct addr *a, const struct addr *b);

/* 0.0.0.0 or :: can be listened on, but names no host. */
bool addr_is_any(const struct addr *addr);
/* No RDMA device has such an address. */
bool addr_is_loopback(const struct addr *addr);
/* Of IPv6. Every interface has one, so it tells none from another. */
bool addr_is_link_local(const struct addr *addr);

#endif
