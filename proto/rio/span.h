/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Page arithmetic for lending memory. One key covers one span: whole pages,
 * but for where the first starts and where the last ends.
 */
#ifndef PROTO_RIO_SPAN_H
#define PROTO_RIO_SPAN_H

#include "proto/base.h"

struct rio_span {
	u32 page_size; /* a power of two */
	u32 pages_left;
	u32 len; /* bytes covered so far */
	u64 end; /* the address behind the last of them */
	bool closed;
};

void rio_span_init(struct rio_span *span, u32 page_size, u32 max_pages);

/*
 * Offer the buffer's next piece, which is contiguous at @addr. Returns true if
 * all of it joined. After a false, @span->len is final.
 */
bool rio_span_add(struct rio_span *span, u64 addr, u32 len);

/* How many of @len bytes at @addr lie in the page that @addr is in. */
static inline u32 rio_page_piece(u64 addr, u32 len, u32 page_size)
{
	return min_t(u32, len, page_size - (addr & (page_size - 1)));
}

/*
 * The smallest of @page_sizes (a mask of powers of two) at which @max_pages
 * aligned pages hold @len bytes, or 0.
 */
u32 rio_span_page_size(u32 len, u32 max_pages, u64 page_sizes);

#endif
