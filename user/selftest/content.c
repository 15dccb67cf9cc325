// SPDX-License-Identifier: GPL-2.0
#include "user/selftest/content.h"

/* Odd, so that multiplying by it maps no two words to one. */
#define STRIDE 0x9e3779b97f4a7c15ULL
#define WORD sizeof(u64)

u64 content_random(u64 *state)
{
	u64 x = *state += STRIDE;

	x = (x ^ x >> 32) * STRIDE;
	x = (x ^ x >> 29) * STRIDE;
	return x ^ x >> 32;
}

static u64 word_at(u64 pos, u64 seed)
{
	return (seed + pos / WORD) * STRIDE;
}

static u8 byte_at(u64 pos, u64 seed)
{
	return word_at(pos, seed) >> pos % WORD * 8;
}

void content_fill(void *buf, size_t len, u64 pos, u64 seed)
{
	u8 *at = buf, *end = at + len;

	for (; at < end && pos % WORD; pos++)
		*at++ = byte_at(pos, seed);
	for (; (size_t)(end - at) >= WORD; at += WORD, pos += WORD) {
		__le64 word = cpu_to_le64(word_at(pos, seed));

		memcpy(at, &word, WORD);
	}
	for (; at < end; pos++)
		*at++ = byte_at(pos, seed);
}

int content_compare(const u8 *found, const u8 *wanted, size_t len, u64 pos,
		    struct error *err)
{
	size_t i = 0;

	if (!memcmp(found, wanted, len))
		return 0;
	while (i + 1 < len && found[i] == wanted[i])
		i++;
	return error_set(
		err, -EILSEQ,
		"wrong data: byte %llu is 0x%02x, and should be 0x%02x",
		pos + i, found[i], wanted[i]);
}

int content_verify(const void *buf, size_t len, u64 pos, u64 seed,
		   struct error *err)
{
	u8 wanted[4096];
	int ret = 0;

	for (size_t done = 0; !ret && done < len; done += sizeof(wanted)) {
		size_t part = min_t(size_t, len - done, sizeof(wanted));

		content_fill(wanted, part, pos + done, seed);
		ret = content_compare((const u8 *)buf + done, wanted, part,
				      pos + done, err);
	}
	return ret;
}
