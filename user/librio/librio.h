/* SPDX-License-Identifier: GPL-2.0 */
/*
 * librio: tagged messages over RDMA, or through shared memory on one host.
 * librio(3) has the whole contract.
 *
 * A function that returns int gives a negative errno on failure. Calls on one
 * context and its objects come from one thread at a time. The library has no
 * thread of its own: messages move only inside librio_wait().
 */
#ifndef LIBRIO_H
#define LIBRIO_H

#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Bytes in a message, and pieces in a vector. */
#define LIBRIO_MSG_MAX ((8U << 20) - 24)
#define LIBRIO_IOV_MAX 1024U
/* A context's sends and receives whose events have not been read. */
#define LIBRIO_OPS_MAX 65536U

struct librio;
struct librio_chan;
struct librio_listener;

/* In librio_options.flags: use RDMA even within this host. */
#define LIBRIO_NO_LOCAL 1U

/* Zero it, and set @size. A field that is 0 has its default. */
struct librio_options {
	uint32_t size; /* sizeof(struct librio_options) */
	uint32_t flags;
	uint32_t timeout_ms; /* for a peer to take a message: 60,000 */
	uint32_t buffer_mib; /* registered memory in each direction: 64 */
	/* On each channel, for messages that come before their receive. */
	uint32_t unexpected_msgs; /* 256 */
	uint32_t unexpected_bytes; /* 16 MiB */
	/* Gets warnings, such as a lost path. It must not call the library. */
	void (*log)(void *log_context, const char *line);
	void *log_context;
};

/* It travels with a message, unchanged. Receives match only @tag. */
struct librio_label {
	uint64_t tag;
	uint64_t origin;
	uint32_t type;
	uint32_t reserved; /* 0 */
};

enum librio_event_kind {
	LIBRIO_CONNECTED = 1,
	LIBRIO_ACCEPTED = 2,
	LIBRIO_CLOSED = 3,
	LIBRIO_SENT = 4,
	LIBRIO_RECEIVED = 5,
};

struct librio_event {
	uint32_t kind;
	int32_t status; /* 0, or a negative errno */
	struct librio_label label;
	uint64_t len; /* of the whole message, even if it did not fit */
	struct librio_chan *chan; /* NULL after librio_disconnect() */
	void *context; /* of the send or receive, or else of the channel */
};

/* In librio_chan_info.flags: it goes through shared memory. */
#define LIBRIO_CHAN_LOCAL 1U

struct librio_chan_info {
	uint32_t flags;
	uint32_t nr_paths; /* in use now */
	char peer[80];
};

/* In the flags of a send: it is matched after the last ordered one. */
#define LIBRIO_ORDERED 1U

/* @options may be NULL. */
int librio_open(const struct librio_options *options, struct librio **rio);
/* Frees all that belongs to it, without further events. */
void librio_close(struct librio *rio);

/* The cause of this thread's last failed call, or last LIBRIO_CLOSED. */
const char *librio_error(void);

/* Readable whenever librio_wait() has something to do. Only poll it. */
int librio_fd(const struct librio *rio);

/*
 * Returns 1 with an event, or 0 if none came in time. @size is sizeof(*event).
 * A negative @timeout_ms is no limit.
 */
int librio_wait(struct librio *rio, struct librio_event *event, size_t size,
		int timeout_ms);

/* @addresses is "HOST:PORT", or up to four of those joined by "+". */
int librio_listen(struct librio *rio, const char *addresses, void *context,
		  struct librio_listener **listener);
/* The channels that it accepted live on. */
void librio_unlisten(struct librio_listener *listener);

/* LIBRIO_CONNECTED or LIBRIO_CLOSED follows. Sends need not wait for that. */
int librio_connect(struct librio *rio, const char *addresses, void *context,
		   struct librio_chan **chan);
/* Frees a channel, open or closed. Its operations still give their events. */
void librio_disconnect(struct librio_chan *chan);

void librio_chan_set_context(struct librio_chan *chan, void *context);
int librio_chan_query(const struct librio_chan *chan,
		      struct librio_chan_info *info, size_t size);

/*
 * After a return of 0 there is exactly one event, and until it has been read the
 * buffers are the library's. The label and the array @iov are copied.
 */
int librio_send(struct librio_chan *chan, const struct librio_label *label,
		const struct iovec *iov, size_t nr_iov, uint32_t flags,
		void *context);
/* Takes a message whose tag equals @tag in the bits that are set in @mask. */
int librio_recv(struct librio_chan *chan, uint64_t tag, uint64_t mask,
		const struct iovec *iov, size_t nr_iov, void *context);

/*
 * Ends one operation that has @context with -ECANCELED. Gives -EBUSY if its
 * message is on its way, and -ENOENT if it has ended.
 */
int librio_cancel(struct librio_chan *chan, void *context);

#ifdef __cplusplus
}
#endif

#endif
