/* SPDX-License-Identifier: GPL-2.0 */
/* Reads, writes and flushes of a file's chunks: one RPC each. */
#ifndef KIO_RPC_IO_H
#define KIO_RPC_IO_H

#include <linux/completion.h>

#include "kio/rpc/peer.h"
#include "proto/layout/layout.h"

#define KIO_IO_VECS (RPC_IO_MAX / PAGE_SIZE + 1)

/* A file, as the servers know it. */
struct kio_object {
	struct kio_cluster *cluster;
	u64 inode;
	struct layout layout;

	spinlock_t lock; /* bottom halves off */
	u64 generation;
	u64 size_generation; /* the one that the last truncate began */
	u64 written_end; /* acknowledged, since then */
	u64 writes;
	u64 written_blocks;
	/* I/O in this range waits while the file has at most this generation. */
	struct {
		u64 generation;
		u64 start;
		u64 end;
	} punch;
	/* The server's loss epoch at the oldest unflushed write, or 0. */
	u32 unflushed[LAYOUT_STRIPES_MAX];
};

struct kio_io;

/* Must not sleep. */
typedef void (*kio_io_fn)(struct kio_io *io);

struct kio_io {
	struct kio_object *object;
	enum rpc_type type;
	u64 pos;
	u32 len;
	u32 max_len; /* to the end of the chunk, or of an RPC */
	u32 nr_vecs;
	/*
	 * Called once, with @err set; it frees the I/O. A read has then filled
	 * all of @len, holes with zeros. Nothing touches @object afterwards.
	 */
	kio_io_fn end;
	void *priv;
	int err;

	u32 stripe;
	u32 retries;
	u32 bad_checksums;
	struct kio_copy *copy; /* stands in for @vec after a bad checksum */
	kio_io_fn deferred;
	struct kio_call call;

	/* Not cleared at allocation. @end may use @work for itself. */
	struct delayed_work work;
	struct {
		union {
			struct rpc_file file;
			struct rpc_read read;
			struct rpc_write write;
		};
		__le32 crcs[RPC_PIECES_MAX];
	} request;
	struct {
		struct rpc_read_response fixed;
		__le32 crcs[RPC_PIECES_MAX];
	} response;
	struct bio_vec vec[KIO_IO_VECS];
};

/* A task that waits for some I/Os, and can be killed meanwhile. */
struct kio_waiter {
	struct completion done;
	unsigned long abandoned;
};

int kio_io_init(void);
void kio_io_exit(void);

/* An empty I/O at @pos. GFP_NOFS draws on a reserve, and cannot fail. */
struct kio_io *kio_io_alloc(struct kio_object *object, enum rpc_type type,
			    u64 pos, kio_io_fn end, gfp_t gfp);
void kio_io_free(struct kio_io *io);

static inline bool kio_io_full(const struct kio_io *io)
{
	return io->len == io->max_len || io->nr_vecs == KIO_IO_VECS;
}

static inline void kio_io_add(struct kio_io *io, struct page *page, u32 len,
			      u32 offset)
{
	bvec_set_page(&io->vec[io->nr_vecs++], page, len, offset);
	io->len += len;
}

static inline struct rio_buf kio_io_buf(const struct kio_io *io)
{
	return (struct rio_buf){ .vec = io->vec, .iter.bi_size = io->len };
}

/* The longest write that travels in one frame, whatever its shape. */
#define KIO_SMALL_WRITE_MAX                                  \
	(RIO_IMMEDIATE_MAX - (u32)sizeof(struct rpc_write) - \
	 3 * (u32)sizeof(__le32))

/* How much of a write can go without a copy, or else in one frame. */
u32 kio_io_sendable(const struct kio_io *io);

/* Process context. @waiter, if any, outlives the I/O. */
void kio_io_submit(struct kio_io *io, struct kio_waiter *waiter);

void kio_waiter_init(struct kio_waiter *waiter);
/* After a kill, the I/Os end with -EINTR as soon as their pages are safe. */
void kio_waiter_wait(struct kio_waiter *waiter);

/*
 * flush.c: make the acknowledged writes to the first @size bytes stable. @lost
 * says, only this once, that some are gone.
 */
int kio_object_flush(struct kio_object *object, u64 size, bool *lost);

/* copy.c. Creating one sleeps, and does nothing if memory is short. */
void kio_copy_create(struct kio_io *io);
void kio_copy_finish(struct kio_io *io);

/* checksum.c: both cover the first @len bytes of the I/O. */
void kio_checksum_compute(const struct kio_io *io, u32 len, __le32 *crcs);
bool kio_checksum_verify(const struct kio_io *io, u32 len, const __le32 *crcs);

#endif
