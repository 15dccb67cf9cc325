/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Private to user/meta: a dump is the header, the records in the order of their
 * keys, and a record with no key whose value is their number. The header and
 * each record end with the CRC-32C of all before it but the earlier CRCs.
 */
#ifndef USER_META_DUMP_H
#define USER_META_DUMP_H

#include "user/meta/access.h"

#define DUMP_MAGIC "riofs-dump\r\n"
#define DUMP_VERSION 1

struct dump_header {
	char magic[sizeof(DUMP_MAGIC) - 1];
	__le32 version;
};

/* The key and the value follow. */
struct dump_record {
	__le32 key_len;
	__le32 value_len;
};

static_assert(sizeof(struct dump_header) == 16);

#endif
