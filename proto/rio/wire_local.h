/* SPDX-License-Identifier: GPL-2.0 */
/* How a local link is set up, over a Unix socket. docs/local.md describes it. */
#ifndef PROTO_RIO_WIRE_LOCAL_H
#define PROTO_RIO_WIRE_LOCAL_H

#include "proto/rio/wire_paths.h"

#define RIO_LOCAL_VERSION 1
#define RIO_TICKET_SIZE 16
/* Over a link with the kernel, a longer body is lent and not copied in frames. */
#define RIO_LOCAL_COPIED_MAX 1024U

enum rio_local_step {
	RIO_LOCAL_CONNECT_PROCESS = 1, /* @data is a connect's */
	RIO_LOCAL_CONNECT_KERNEL = 2, /* likewise, and it has a @ticket */
	RIO_LOCAL_ACCEPT = 3, /* to a process, with the rings and two pipes */
	RIO_LOCAL_REJECT = 4,
};

struct rio_wire_local {
	__le32 magic;
	__le16 version;
	u8 step;
	u8 len; /* of @data */
	u8 ticket[RIO_TICKET_SIZE]; /* for RIO_IOC_ATTACH */
	u8 data[sizeof(struct rio_wire_path_offer)];
};

static_assert(sizeof(struct rio_wire_local) == 80);

static inline void rio_local_encode(struct rio_wire_local *wire,
				    enum rio_local_step step, const void *data,
				    u8 len)
{
	*wire = (struct rio_wire_local){
		.magic = cpu_to_le32(RIO_MAGIC),
		.version = cpu_to_le16(RIO_LOCAL_VERSION),
		.step = step,
		.len = len,
	};
	memcpy(wire->data, data, len);
}

static inline bool rio_local_valid(const struct rio_wire_local *wire,
				   size_t received)
{
	return received == sizeof(*wire) &&
	       le32_to_cpu(wire->magic) == RIO_MAGIC &&
	       le16_to_cpu(wire->version) == RIO_LOCAL_VERSION &&
	       wire->len <= sizeof(wire->data);
}

/* A NUL, "rio/", 32 digits, a colon and 4 more. */
#define RIO_LOCAL_NAME_MAX 42

static inline char *rio_put_hex(char *at, const u8 *bytes, u32 len)
{
	while (len--) {
		*at++ = "0123456789abcdef"[*bytes >> 4];
		*at++ = "0123456789abcdef"[*bytes++ & 15];
	}
	return at;
}

/* The abstract socket name of whoever listens on @ip. Returns its length. */
static inline u32 rio_local_name(char *name, const void *ip, u32 ip_len,
				 u16 port)
{
	const u8 port_bytes[] = { port >> 8, port & 0xff };
	char *at = name + sizeof("rio/");

	memcpy(name, "\0rio/", sizeof("rio/"));
	at = rio_put_hex(at, ip, ip_len);
	*at++ = ':';
	return rio_put_hex(at, port_bytes, sizeof(port_bytes)) - name;
}

/* A connector lets the kernel name its socket: a NUL and five digits. */
#define RIO_LOCAL_AUTO_NAME_LEN 6

/*
 * That name as an address in the discard prefix 100::/64, to stand for the
 * connector's end. No other socket has it, so a proof cannot be relayed.
 */
static inline void rio_local_own_ip(u8 ip[16], const char *name)
{
	memset(ip, 0, 16);
	ip[0] = 1;
	memcpy(ip + 16 - RIO_LOCAL_AUTO_NAME_LEN, name,
	       RIO_LOCAL_AUTO_NAME_LEN);
}

#endif
