// SPDX-License-Identifier: GPL-2.0
/* CRC-32C of an I/O's pages, piece by piece as the wire defines them. */
#include <linux/crc32c.h>
#include <linux/highmem.h>

#include "kio/rpc/io.h"

/* The CRC of the piece at @pos, which starts @buf. Advances both. */
static __le32 kio_checksum_piece(struct rio_buf *buf, u64 *pos)
{
	u32 len = rpc_piece_len(*pos, buf->iter.bi_size);
	u32 crc = ~0;

	*pos += len;
	while (len) {
		struct bio_vec part = bvec_iter_bvec(buf->vec, buf->iter);
		u32 size = min(part.bv_len, len);
		void *data = bvec_kmap_local(&part);

		crc = crc32c(crc, data, size);
		kunmap_local(data);
		bvec_iter_advance_single(buf->vec, &buf->iter, size);
		len -= size;
	}
	return cpu_to_le32(~crc);
}

void kio_checksum_compute(const struct bio_vec *vec, u64 pos, u32 len,
			  __le32 *crcs)
{
	struct rio_buf buf = { .vec = vec, .iter.bi_size = len };

	while (buf.iter.bi_size)
		*crcs++ = kio_checksum_piece(&buf, &pos);
}

bool kio_checksum_verify(const struct bio_vec *vec, u64 pos, u32 len,
			 const __le32 *crcs)
{
	struct rio_buf buf = { .vec = vec, .iter.bi_size = len };

	while (buf.iter.bi_size)
		if (*crcs++ != kio_checksum_piece(&buf, &pos))
			return false;
	return true;
}
