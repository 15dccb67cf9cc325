/* SPDX-License-Identifier: GPL-2.0 */
/* Standard CRC-32C: "123456789" gives 0xe3069283. */
#ifndef USER_UTIL_CRC32C_H
#define USER_UTIL_CRC32C_H

#include "proto/base.h"

/* The CRC of the bytes that gave @crc, followed by these. */
u32 crc32c_extend(u32 crc, const void *data, size_t len);

static inline u32 crc32c(const void *data, size_t len)
{
	return crc32c_extend(0, data, len);
}

#endif
