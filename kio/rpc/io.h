/* SPDX-License-Identifier: GPL-2.0 */
/* Reads, writes, atomics and flushes of a file's chunks: one RPC each. */
#ifndef KIO_RPC_IO_H
#define KIO_RPC_IO_H

#include <linux/completion.h>

#include "kio/rpc/peer.h"
#include "proto/layout/layout.h"

#define KIO_IO_VECS (RPC_IO_MAX / PAGE_SIZE + 1)

/* How an I/O ends whose reservation a truncate has taken away. */
#define KIO_IO_TRUNCATED (-EREMCHG)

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
	/* The chain's loss epoch at the oldest unflushed write, or 0. */
	u32 unflushed[LAYOUT_STRIPES_MAX];
};

/* The place of an append. It lasts until the file is truncated. */
struct kio_reservation {
	u64 generation; /* the caller's to set: the one that its size is from */
	u64 start; /* from a server, so it may be anything */
	u64 end;
	u32 epoch;
};

struct kio_read_response {
	struct rpc_read_response fixed;
	__le32 crcs[RPC_PIECES_MAX];
};

struct kio_copy {
	struct bio_vec vec[KIO_IO_VECS];
	u8 data[];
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
	const struct kio_reservation *range; /* or NULL; it ends with this */
	/*
	 * Called once, with @err set; it frees the I/O. A read has then filled
	 * all of @len, holes with zeros. Nothing touches @object afterwards.
	 */
	kio_io_fn end;
	void *priv;
	int err;

	u32 stripe;
	u32 pauses;
	u32 mend_pauses;
	u32 bad_checksums;
	struct kio_copy *copy; /* stands in for @vec after a bad checksum */
	struct kio_share *share; /* while a write has a slot */
	bool named; /* it was sent under that slot, so @generation stays */
	u64 generation;
	struct list_head node; /* while it waits for one, or pauses */
	u64 sent_ns; /* of a read that may be hedged, or 0 */
	kio_io_fn deferred;
	struct kio_waiter *waiter; /* or NULL */
	struct kio_call call;

	/* Not cleared at allocation. @end may use @work for itself. */
	struct delayed_work work;
	union {
		struct rpc_file file;
		struct rpc_read read;
		struct rpc_atomic atomic;
		struct {
			struct rpc_write write;
			__le32 crcs[RPC_PIECES_MAX];
		};
	} request;
	union {
		struct kio_read_response read;
		struct rpc_atomic_response atomic;
	} response;
	struct bio_vec vec[KIO_IO_VECS];
};

/* A task that waits for some I/Os, and can be killed meanwhile. */
struct kio_waiter {
	struct completion done;
	unsigned long abandoned;
	struct kio_peer *peer; /* where one of them has gone, or NULL */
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

/*
 * reserve.c. The first takes @len bytes behind @size, and behind all that any
 * mount has reserved. The second returns those behind the first @used, if it can.
 */
int kio_object_reserve(struct kio_object *object, u64 size, u64 len,
		       struct kio_reservation *range);
void kio_object_give_back(struct kio_object *object,
			  const struct kio_reservation *range, u64 used);

bool kio_object_has_lost(struct kio_object *object,
			 const struct kio_reservation *range);

/* For the rest of kio/rpc/. Only sending, which computes checksums, may sleep. */
void kio_io_send(struct kio_io *io);
/* Never ends @io before it returns. */
void kio_io_dispatch(struct kio_io *io);
void kio_io_defer(struct kio_io *io, kio_io_fn fn, unsigned long delay);
void kio_io_end(struct kio_io *io, int err);

/* retry.c: each ends @io, or sends it again. */
void kio_io_answered(struct kio_io *io, u32 status);
void kio_io_unanswered(struct kio_io *io, int err);
void kio_io_bad_checksum(struct kio_io *io);
void kio_io_await_generation(struct kio_io *io);
/* Ends the pauses of I/Os whose chain has changed. */
void kio_io_wake_stale(struct kio_cluster *cluster);

/* copy.c. The first two sleep, and do nothing if memory is short. */
struct kio_copy *kio_copy_alloc(struct rio_buf *buf, u32 len);
void kio_copy_create(struct kio_io *io);
void kio_copy_finish(struct kio_io *io);

/* checksum.c: both cover the first @len bytes of @vec, which belong at @pos. */
void kio_checksum_compute(const struct bio_vec *vec, u64 pos, u32 len,
			  __le32 *crcs);
bool kio_checksum_verify(const struct bio_vec *vec, u64 pos, u32 len,
			 const __le32 *crcs);

#endif
