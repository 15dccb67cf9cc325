/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Version 1 of the wire, transcribed from the description of the deployed
 * peer.  It repeats the product's definitions on purpose: a mistake there must
 * not be a mistake here.
 */
#ifndef PEER_WIRE_H
#define PEER_WIRE_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

enum {
	MAGIC = 0x5078614d,
	VERSION = 1,
	FRAME_MAX = 8192,
	DEPTH = 8,
	DEPTH_ACCEPTED = 128,
	RECEIVES = 18,
	IMMEDIATE_MAX = 5104,
	GARBAGE = 0x7f74,
};

/* Offsets and sizes: of the private data of a connect and of a reject, */
enum {
	HELLO_MAGIC = 0,
	HELLO_VERSION = 4,
	HELLO_DEPTH = 8,
	HELLO_FRAME_SIZE = 12,
	CONNECT_BYTES = 16,
	REJECT_ERROR = 16,
	REJECT_PADDING = 20,
	REJECT_BYTES = 24,
	CONNECT_DATA_MAX = 56,
};

/* of frames, */
enum {
	FRAME_MAGIC = 0,
	FRAME_VERSION = 4,
	FRAME_TYPE = 6,
	FRAME_SIZE = 8,
	FRAME_CREDITS = 12,
	HEADER_BYTES = 16,
	REQUEST_XID = 16,
	REQUEST_ADDRESS = 24,
	REQUEST_RKEY = 32,
	REQUEST_RLEN = 36,
	REQUEST_BYTES = 40,
	ACK_XID = 16,
	ACK_STATUS = 24,
	ACK_PADDING = 28,
	ACK_BYTES = 32,
};

/* and of the header that starts each message. */
enum {
	RPC_LENGTH = 0,
	RPC_TYPE = 4,
	RPC_ORIGIN = 8,
	RPC_ID = 16,
	RPC_BYTES = 24,
};

enum frame_type {
	IMMEDIATE,
	NOOP,
	READ_REQ,
	READ_ACK
};
enum rpc_type {
	RPC_ECHO = 2,
	RPC_ECHOED,
	RPC_DISCARD
};

static inline uint16_t get16(const uint8_t *at)
{
	uint16_t value;

	memcpy(&value, at, sizeof(value));
	return le16toh(value);
}

static inline void put16(uint8_t *at, uint16_t value)
{
	value = htole16(value);
	memcpy(at, &value, sizeof(value));
}

static inline uint32_t get32(const uint8_t *at)
{
	uint32_t value;

	memcpy(&value, at, sizeof(value));
	return le32toh(value);
}

static inline void put32(uint8_t *at, uint32_t value)
{
	value = htole32(value);
	memcpy(at, &value, sizeof(value));
}

static inline uint64_t get64(const uint8_t *at)
{
	uint64_t value;

	memcpy(&value, at, sizeof(value));
	return le64toh(value);
}

static inline void put64(uint8_t *at, uint64_t value)
{
	value = htole64(value);
	memcpy(at, &value, sizeof(value));
}

#endif
