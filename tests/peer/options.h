/* SPDX-License-Identifier: GPL-2.0 */
/* The command line.  Its usage text says what each field means. */
#ifndef PEER_OPTIONS_H
#define PEER_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

#define MESSAGE_MAX (16 << 20)
#define SIZES_MAX 32

/* What the deployed peer tolerates, but does not do. */
enum oddity {
	BIG_IMMEDIATE,
	BIG_INLINE,
	TINY_RANGE,
	EMPTY_RANGE,
	WILD_XIDS,
	SAME_XID,
	ACK_UNREAD,
	UNEARNED_CREDITS,
	NOOP_BODY,
	TRAILING_BYTES,
	EXTENSION,
	ODDITIES
};

struct options {
	bool listen;
	struct sockaddr_storage address;
	struct {
		uint32_t bytes;
		bool discard;
	} sizes[SIZES_MAX];
	uint32_t size_count;
	uint32_t count, window, pace_ms, delay_ms;
	uint32_t connections, reject, depth, rnr_retry, timeout;
	uint32_t inline_bytes, header_bytes;
	uint32_t pause, withhold_acks_ms, withhold_credits_ms;
	bool sink, deregister, lenient, zero_padding;
	bool odd[ODDITIES];
	const char *bad;
};

extern struct options options;

/* Each returns the words that are left; the second NULL after its last --then. */
char **options_parse_role(char **words);
char **options_parse(char **words);
void misused(const char *what, const char *text) __attribute__((noreturn));

#endif
