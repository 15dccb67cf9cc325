// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>

#include "options.h"
#include "report.h"
#include "wire.h"

static const char usage[] =
	"Usage: v1-peer connect|listen IP:PORT [OPTION...] [--then OPTION...]...\n"
	"       v1-peer list       the names that --bad takes\n"
	"\n"
	"Echoes messages of RPC type 2 as type 3, and discards type 4.\n"
	"\n"
	"  --then                  go on to another connection, with fresh options\n"
	"  --delay MS              wait first\n"
	"  --count N               also send N messages and verify their echoes;\n"
	"                          SIGTERM makes the latest one the last\n"
	"  --sizes BYTES[d],...    their sizes in turn; d is type 4 (64)\n"
	"  --window N              the most echoes to wait for (16)\n"
	"  --pace MS               the least time between messages\n"
	"  --sink                  discard messages of every type\n"
	"  --connections N         make or serve N, one after another (1)\n"
	"  --reject ERRNO          listen: reject them\n"
	"  --depth Q               connect: the depth to offer (8)\n"
	"  --rnr-retry N           the RNR retry count to announce (5)\n"
	"  --timeout SECONDS       fail after this long a silence (30)\n"
	"  --inline BYTES          the inline part (24, 120, 4216, 5080 in turn)\n"
	"  --header BYTES          the headers that must arrive inline (24)\n"
	"  --pause N               hold N frames, then take the newest first\n"
	"  --withhold-acks MS      until the first silence of that length\n"
	"  --withhold-credits MS   likewise\n"
	"  --deregister            at its ack, revoke a range as well as spoil it\n"
	"  --zero-padding          send no garbage in padding\n"
	"  --lenient               check no more than the deployed peer does\n"
	"  --bad NAME              do this wrong; after a bad frame, pass only if\n"
	"                          the other side disconnects\n"
	"  --odd NAME              do this, which the deployed peer tolerates:\n"
	"      big-immediate big-inline tiny-range empty-range wild-xids same-xid\n"
	"      ack-unread unearned-credits noop-body trailing-bytes extension\n"
	"\n"
	"Status: 0 passed, 1 failed, 2 usage, 3 connection lost, 4 rejected; or the\n"
	"other side did what makes the deployed peer close the connection (10), what\n"
	"that peer relies on not to happen (11), or what aborts its process (12).\n";

struct options options;

static const struct options defaults = {
	.sizes = { { .bytes = 64 } },
	.size_count = 1,
	.window = 16,
	.connections = 1,
	.depth = DEPTH,
	.rnr_retry = 5,
	.timeout = 30,
	.header_bytes = RPC_BYTES,
};

static const char *const oddity_names[ODDITIES] = {
	[BIG_IMMEDIATE] = "big-immediate",
	[BIG_INLINE] = "big-inline",
	[TINY_RANGE] = "tiny-range",
	[EMPTY_RANGE] = "empty-range",
	[WILD_XIDS] = "wild-xids",
	[SAME_XID] = "same-xid",
	[ACK_UNREAD] = "ack-unread",
	[UNEARNED_CREDITS] = "unearned-credits",
	[NOOP_BODY] = "noop-body",
	[TRAILING_BYTES] = "trailing-bytes",
	[EXTENSION] = "extension",
};

static const struct {
	const char *name;
	uint32_t *value;
	uint32_t least, most;
} numbers[] = {
	{ "--count", &options.count, 0, 1000000 },
	{ "--window", &options.window, 1, 4096 },
	{ "--pace", &options.pace_ms, 0, 10000 },
	{ "--delay", &options.delay_ms, 0, 10000 },
	{ "--connections", &options.connections, 1, 10000 },
	{ "--reject", &options.reject, 1, 4095 },
	{ "--depth", &options.depth, 0, DEPTH_ACCEPTED },
	{ "--rnr-retry", &options.rnr_retry, 0, 7 },
	{ "--timeout", &options.timeout, 1, 3600 },
	{ "--inline", &options.inline_bytes, 1, FRAME_MAX - REQUEST_BYTES },
	{ "--header", &options.header_bytes, RPC_BYTES, IMMEDIATE_MAX },
	{ "--pause", &options.pause, 1, DEPTH },
	{ "--withhold-acks", &options.withhold_acks_ms, 1, 3600000 },
	{ "--withhold-credits", &options.withhold_credits_ms, 1, 3600000 },
};

static const struct {
	const char *name;
	bool *value;
} switches[] = {
	{ "--sink", &options.sink },
	{ "--deregister", &options.deregister },
	{ "--zero-padding", &options.zero_padding },
	{ "--lenient", &options.lenient },
};

void misused(const char *what, const char *text)
{
	fprintf(stderr, "v1-peer: %s: %s\n\n%s", what, text, usage);
	exit(MISUSED);
}

static uint32_t parse_number(const char *text, uint32_t least, uint32_t most)
{
	char *end;
	unsigned long value = strtoul(text, &end, 10);

	if (!isdigit(*text) || *end || value < least || value > most)
		misused("not a number in range", text);
	return value;
}

static void parse_address(char *text)
{
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV };
	char *colon = strrchr(text, ':');
	struct addrinfo *found;

	if (!colon)
		misused("no port", text);
	*colon = 0;
	if (*text == '[' && colon[-1] == ']') {
		text++;
		colon[-1] = 0;
	}
	parse_number(colon + 1, 1, UINT16_MAX);
	if (getaddrinfo(text, colon + 1, &hints, &found))
		misused("not an address", text);
	memcpy(&options.address, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
}

static void parse_sizes(char *list)
{
	for (options.size_count = 0; list; options.size_count++) {
		char *word = strsep(&list, ",");
		char *suffix = strchr(word, 'd');
		bool discard = suffix && !suffix[1];

		if (options.size_count == SIZES_MAX)
			misused("too many sizes", word);
		if (discard)
			*suffix = 0;
		options.sizes[options.size_count].discard = discard;
		options.sizes[options.size_count].bytes =
			parse_number(word, RPC_BYTES, MESSAGE_MAX);
	}
}

static void parse_oddity(const char *name)
{
	for (size_t i = 0; i < ODDITIES; i++) {
		if (!strcmp(name, oddity_names[i])) {
			options.odd[i] = true;
			return;
		}
	}
	misused("no such oddity", name);
}

/* Returns how many words it took. */
static int parse_option(const char *name, char *value)
{
	for (size_t i = 0; i < ARRAY_SIZE(switches); i++) {
		if (!strcmp(name, switches[i].name)) {
			*switches[i].value = true;
			return 1;
		}
	}
	if (!value)
		misused("no such option, or no value", name);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		if (!strcmp(name, numbers[i].name)) {
			*numbers[i].value = parse_number(value,
							 numbers[i].least,
							 numbers[i].most);
			return 2;
		}
	}
	if (!strcmp(name, "--sizes"))
		parse_sizes(value);
	else if (!strcmp(name, "--odd"))
		parse_oddity(value);
	else if (!strcmp(name, "--bad"))
		options.bad = value;
	else
		misused("no such option", name);
	return 2;
}

char **options_parse_role(char **words)
{
	if (!words[0] || !words[1])
		misused("missing", "a role and an address");
	options.listen = !strcmp(words[0], "listen");
	if (!options.listen && strcmp(words[0], "connect"))
		misused("no such role", words[0]);
	parse_address(words[1]);
	return words + 2;
}

char **options_parse(char **words)
{
	struct options fresh = defaults;

	fresh.listen = options.listen;
	fresh.address = options.address;
	options = fresh;
	while (*words && strcmp(*words, "--then"))
		words += parse_option(words[0], words[1]);
	return *words ? words + 1 : NULL;
}
