// SPDX-License-Identifier: GPL-2.0
#include "proto/rio/span.h"

void rio_span_init(struct rio_span *span, u32 page_size, u32 max_pages)
{
	*span = (struct rio_span){
		.page_size = page_size,
		.pages_left = max_pages,
	};
}

bool rio_span_add(struct rio_span *span, u64 addr, u32 len)
{
	u32 mask = span->page_size - 1;

	while (len && !span->closed) {
		u32 piece = rio_page_piece(addr, len, span->page_size);
		bool same_page = span->len && addr == span->end && addr & mask;
		bool gap = span->len && (addr | span->end) & mask;

		if (!same_page) {
			if (gap || !span->pages_left) {
				span->closed = true;
				break;
			}
			span->pages_left--;
		}
		addr += piece;
		len -= piece;
		span->len += piece;
		span->end = addr;
	}
	return !span->closed;
}

u32 rio_span_page_size(u32 len, u32 max_pages, u64 page_sizes)
{
	for (u32 size = 1; size; size <<= 1)
		if (page_sizes & size && (u64)size * max_pages >= len)
			return size;
	return 0;
}
