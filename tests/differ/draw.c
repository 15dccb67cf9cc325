// SPDX-License-Identifier: GPL-2.0
#include "tests/differ/draw.h"

#define POOL_PAGES 64
/* More than the headers that share a frame with data. */
#define HEADER_ROOM 256

const off_t anchors[ANCHORS] = { 0, 1L << 32, 1L << 43 };

static const long units[] = { PAGE, PAGE, 8 * KiB, 16 * KiB, CHUNK };

static _Alignas(PAGE) char pool[POOL_PAGES * PAGE + IO_MAX];
static _Alignas(PAGE) char buffer[PAGE + IO_MAX];
static char alphabet[PATH_MAX + 1];
static uint64_t state;

/* SplitMix64 */
static uint64_t next(void)
{
	uint64_t x = state += 0x9e3779b97f4a7c15;

	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return x ^ x >> 31;
}

void draw_seed(uint64_t seed)
{
	state = seed;
	state = next();
}

long draw(long limit)
{
	return next() % limit;
}

bool one_in(long n)
{
	return !draw(n);
}

void draw_init(void)
{
	for (size_t i = 0; i < sizeof(pool); i++)
		pool[i] = 1 + draw(255);
	for (size_t i = 0; i < PATH_MAX; i++)
		alphabet[i] = 'a' + i % 26;
}

static long draw_slip(void)
{
	switch (draw(8)) {
	case 0:
		return -1;
	case 1:
		return 1;
	case 2:
		return one_in(2) ? -512 : 512;
	case 3:
		return -draw(HEADER_ROOM);
	case 4:
		return draw(PAGE);
	default:
		return 0;
	}
}

off_t draw_offset(off_t file_size)
{
	long unit = DRAW_FROM(units);
	off_t base;

	if (one_in(5)) {
		base = file_size;
	} else if (one_in(file_size > anchors[1] / 2 ? 3 : 40)) {
		base = anchors[1 + draw(ANCHORS - 1)];
		base += (draw(4) - 2) * unit;
	} else if (one_in(2)) {
		base = draw(least(file_size, 5 * CHUNK) / unit + 1) * unit;
	} else {
		base = draw(6) * unit;
	}
	return most(base + draw_slip(), 0);
}

size_t draw_length(void)
{
	long len = DRAW_FROM(units);

	if (one_in(60))
		return 0;
	if (one_in(4))
		return 1 + draw(HEADER_ROOM);
	if (one_in(8))
		len *= 2 + draw(2);
	return len + draw_slip();
}

static long draw_misalignment(void)
{
	return one_in(2) ? 0 : draw(PAGE);
}

const char *draw_bytes(void)
{
	const char *page = pool + draw(POOL_PAGES) * PAGE;

	return page + draw_misalignment();
}

char *draw_buffer(size_t len)
{
	return memset(buffer + draw_misalignment(), '?', len);
}

const char *letters(size_t len)
{
	return alphabet + PATH_MAX - len;
}

const char *draw_name(void)
{
	const char *const names[] = {
		"a",
		"b",
		"c",
		"d",
		"e",
		"A",
		"ab",
		"...",
		"- \t\n\"\\",
		"\x01\xff\xc3",
		letters(NAME_MAX - 1),
		letters(NAME_MAX),
	};

	return DRAW_FROM(names);
}
