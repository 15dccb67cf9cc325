// SPDX-License-Identifier: GPL-2.0
/* Message bodies in the shapes that real clients bring. */
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "samples/echo.h"

/* Each page of a buffer with gaps leaves this much unused at its end. */
#define ECHO_GAP 100

static int echo_alloc_pages(struct echo_buffer *buffer, u32 room, u32 offset,
			    u32 len)
{
	buffer->buf.vec = buffer->vec;
	buffer->buf.iter.bi_size = len;

	for (offset %= room; len; offset = 0) {
		struct page *page = alloc_page(GFP_KERNEL | __GFP_ZERO);
		u32 piece = min(len, room - offset);

		if (!page)
			return -ENOMEM;
		bvec_set_page(&buffer->vec[buffer->nr_pages++], page, piece,
			      offset);
		len -= piece;
	}
	return 0;
}

int echo_buffer_alloc(struct echo_buffer *buffer, enum echo_layout layout,
		      u32 offset, u32 len)
{
	u32 room = layout == ECHO_GAPS ? PAGE_SIZE - ECHO_GAP : PAGE_SIZE;
	u32 nr_vecs = DIV_ROUND_UP(len, room) + 1;
	int ret;

	*buffer = (struct echo_buffer){};
	if (!len)
		return 0;
	buffer->vec = kvcalloc(nr_vecs, sizeof(*buffer->vec), GFP_KERNEL);
	if (!buffer->vec)
		return -ENOMEM;
	if (layout != ECHO_VMALLOC)
		return echo_alloc_pages(buffer, room, offset, len);

	buffer->vmalloced = vzalloc(offset + len);
	if (!buffer->vmalloced)
		return -ENOMEM;
	ret = rio_msg_describe(&buffer->buf, buffer->vec, nr_vecs,
			       buffer->vmalloced + offset, len);
	return min(ret, 0);
}

void echo_buffer_free(struct echo_buffer *buffer)
{
	while (buffer->nr_pages)
		__free_page(buffer->vec[--buffer->nr_pages].bv_page);
	vfree(buffer->vmalloced);
	kvfree(buffer->vec);
	*buffer = (struct echo_buffer){};
}
