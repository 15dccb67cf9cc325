// SPDX-License-Identifier: GPL-2.0
#include "user/util/crc32c.h"

#include <isa-l/crc.h>

/* ISA-L takes an int for the length, and inverts neither seed nor result. */
#define STEP_MAX (1U << 30)

u32 crc32c_extend(u32 crc, const void *data, size_t len)
{
	unsigned char *next = (unsigned char *)data;

	while (len) {
		size_t step = min_t(size_t, len, STEP_MAX);

		crc = ~crc32_iscsi(next, step, ~crc);
		next += step;
		len -= step;
	}
	return crc;
}
