/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Private to librio.
 *
 *   context.c   options, and the transport's loop behind one descriptor
 *   chan.c      channels and listeners
 *   op.c        what sends and receives share
 *   send.c      sends, and their wait for registered memory
 *   recv.c      matching, and the queue of unexpected messages
 *   log.c       stands in for user/util/log.c
 *
 * An operation is on one list of its channel until it ends, then on the context's
 * queue of events, and is freed when that is read. A channel is freed once both
 * the caller and the transport have let go of it.
 */
#ifndef USER_LIBRIO_PARTS_H
#define USER_LIBRIO_PARTS_H

#include "proto/rpc/wire.h"
#include "user/librio/librio.h"
#include "user/rio/rio.h"

struct librio {
	struct librio_options options; /* with the defaults filled in */
	struct rio_loop *loop;
	struct rio_watch bell;
	bool ringing;
	bool has_work; /* the loop must run before anyone sleeps */
	struct rio_watch alarm;
	u64 alarm_ms; /* or 0 */
	struct list_head events;
	struct list_head chans;
	struct list_head listeners;
	u32 nr_ops;
};

struct librio_note {
	struct list_head link;
	struct librio_event event;
};

struct librio_chan {
	struct librio *rio;
	struct list_head link;
	struct rio_chan *chan; /* NULL once it has closed */
	void *context;
	bool owned; /* the caller has it, or an event that brings it */
	bool disconnected;
	struct librio_note opened;
	struct librio_note closed;
	struct librio_chan_info info;
	struct error why;

	struct list_head backlog; /* sends; only the first waits for the pool */
	struct list_head sending;
	u64 buffer_bytes;

	struct list_head receives;
	struct list_head unexpected;
	u32 nr_unexpected; /* these two count what is being fetched for it */
	u32 unexpected_bytes;
	bool holding;
};

struct librio_op {
	struct librio_note note;
	struct librio_chan *chan;
	size_t nr_iov;
	struct iovec *iov;
	u32 len; /* of the vector, up to UINT32_MAX */
};

/* log.c. The first is for librio_error(); the second gets the log's lines. */
extern __thread struct error librio_failure;
extern __thread const struct librio_options *librio_logger;

/* context.c. The first makes the descriptor readable, and the loop run. */
void librio_wake(struct librio *rio);
void librio_post(struct librio *rio, struct librio_note *note);
/* Fills a caller's structure, which may be of a later version. */
int librio_copy_out(void *to, size_t to_size, const void *from, size_t size);

/* chan.c */
void librio_chans_free(struct librio *rio);

/* op.c. The first gives @size zeroed bytes, which begin with the operation. */
int librio_op_create(struct librio_chan *chan, size_t size,
		     const struct iovec *iov, size_t nr_iov, void *context,
		     struct librio_op **op);
void librio_op_end(struct librio_op *op, int status);
void librio_op_free(struct librio *rio, struct librio_op *op);
u32 librio_iov_len(const struct iovec *iov, size_t nr_iov);

#define librio_first_op(list) \
	list_first_entry_or_null(list, struct librio_op, note.link)

/* send.c and recv.c. Each cancel is as librio_cancel(), but sets no text. */
int librio_sends_cancel(struct librio_chan *chan, void *context);
void librio_sends_fail(struct librio_chan *chan, int error);
int librio_receives_cancel(struct librio_chan *chan, void *context);
void librio_receives_fail(struct librio_chan *chan, int error);
void librio_unexpected_free(struct librio_chan *chan);
enum rio_verdict librio_arrived(struct rio_chan *chan,
				struct rio_arrival *arrival);

#endif
