/* SPDX-License-Identifier: GPL-2.0 */
/*
 * rio: messages over RDMA, for kernel clients. rio_echo in samples/ is the
 * example. The symbols are in the RIOFS_RIO namespace.
 */
#ifndef RIO_RIO_H
#define RIO_RIO_H

#include <linux/bvec.h>
#include <linux/in.h>
#include <linux/in6.h>
#include <linux/socket.h>

#include "proto/rio/load.h"
#include "proto/rio/paths.h"

struct net;
struct rio_bounce;
struct rio_chan;
struct rio_listener;

/**
 * struct rio_buf - bytes in pages
 * @vec: the pieces, none of them empty; they may have any offset and length
 * @iter: the part of @vec that is meant
 */
struct rio_buf {
	const struct bio_vec *vec;
	struct bvec_iter iter;
};

/**
 * struct rio_msg - a message to send, or the place for one that arrives
 * @head: to send: all upper-layer headers, at least %RIO_MSG_HDR_SIZE bytes.
 *	Its first word is the length of the whole message, little-endian.
 * @head_len: the size of @head, at most %RIO_INLINE_MAX. To receive: how many
 *	bytes of the inline part the client has taken for itself.
 * @body: the rest of the message
 * @patient: to send: so many are under way that, if it is small, it may wait for
 *	the device to finish an earlier one, and share a frame with others
 * @ordered: to send: the peer's client is offered it only when all of the
 *	previous ordered one has arrived. Needs &rio_chan_attr.ordering.
 * @unhurried: to send: over several paths, @done may wait for the peer's next
 *	message, or for a fraction of a second. A @request always is.
 * @request: to send: the peer will reply. If the message or its reply is long,
 *	the transport may then lend its pages until that reply.
 * @reply_head_len: with @request: the size of the reply's headers, at most
 * @sink: with @request: where the peer may put the reply's body, or empty. The
 *	client neither reads nor writes it until @done, but through
 *	&rio_incoming.msg.
 * @answers: to send: a loan that was kept, which this reply returns; or NULL
 * @path: set by the transport: the index of the route that it last left by
 * @done: called exactly once, when neither the device nor the peer can touch
 *	the message any more, with 0 or a negative errno. It must not sleep. For
 *	one that arrives, %-EAGAIN says that its path is lost, and that it will be
 *	offered again.
 *
 * The message and all that it points to are the transport's until then.
 */
struct rio_msg {
	const void *head;
	u32 head_len;
	struct rio_buf body;
	bool patient;
	bool ordered;
	bool unhurried;
	bool request;
	u8 path;
	u32 reply_head_len;
	struct rio_buf sink;
	struct rio_loan *answers;
	void (*done)(struct rio_msg *msg, int err);

	/* private: */
	struct rio_job job;
	struct rio_parcel parcel;
	struct rio_loan *loan; /* @answers, until a flow has it */
	void *windows[RIO_LOAN_RANGES_MAX];
	u8 nr_windows; /* that the peer may still reach */
	bool sink_unfit; /* no loan can cover it */
	bool fences_input;
	struct rio_bounce *bounce;
	unsigned long deadline;
	int err;
};

/**
 * struct rio_incoming - the start of a message that has arrived
 * @head: its inline part, 8-byte aligned, valid during the callback only
 * @head_len: the size of that, at least %RIO_MSG_HDR_SIZE
 * @len: the size of the whole message, at most %RIO_MSG_MAX
 * @request: the message of ours whose loan this returns, or NULL. Its
 *	&rio_msg.done comes after the callback.
 * @placed: so many bytes, all that follow @head, are in the sink of @request
 * @loan: memory that the peer has lent with this message, or NULL
 * @keep_loan: a client that sets this ends @loan, once @msg is done, through
 *	&rio_msg.answers or rio_chan_give_back(). Otherwise it goes back as soon
 *	as it has been read. Loans end with their channel.
 * @msg: for %RIO_RECEIVE the client sets this. Its head_len is at most
 *	@head_len, and its body has exactly the size of the rest, less @placed.
 *	It stays NULL if the client has taken all that it wants from @head.
 */
struct rio_incoming {
	const void *head;
	u32 head_len;
	u32 len;
	struct rio_msg *request;
	u32 placed;
	struct rio_loan *loan;
	bool keep_loan;
	struct rio_msg *msg;
};

/**
 * enum rio_verdict - a client's answer to a header
 * @RIO_RECEIVE: put the rest into &rio_incoming.msg
 * @RIO_DISCARD: drop it unread; it is still acked in its turn
 * @RIO_HOLD: throttle the channel, and offer this message again first
 * @RIO_REFUSE: it breaks the upper protocol; abort the channel
 */
enum rio_verdict {
	RIO_RECEIVE,
	RIO_DISCARD,
	RIO_HOLD,
	RIO_REFUSE,
};

/**
 * struct rio_chan_ops - a client's callbacks
 * @connected: optional, may sleep: messages now flow
 * @incoming: must not sleep. Called one at a time, in order of arrival.
 * @closed: may sleep. Called once, last, after every message has completed,
 *	also if the channel never connected. @why is a constant string. The
 *	client still has to call rio_chan_close(), from another context.
 *
 * Callbacks, &rio_msg.done included, run with no spinlock of the transport held,
 * and inside no call to this API but rio_chan_poll(). They can come before rio_chan_connect()
 * returns.
 */
struct rio_chan_ops {
	void (*connected)(struct rio_chan *chan, void *priv);
	enum rio_verdict (*incoming)(struct rio_chan *chan, void *priv,
				     struct rio_incoming *in);
	void (*closed)(struct rio_chan *chan, void *priv, int err,
		       const char *why);
};

/**
 * union rio_addr - an address with its port
 * @sa: its family is 0 if there is none
 * @in: IPv4
 * @in6: IPv6
 */
union rio_addr {
	struct sockaddr sa;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

/**
 * struct rio_route - a way to a peer
 * @local: an address of this host, with port 0; or none, to let routing choose
 * @remote: one on which the peer listens
 */
struct rio_route {
	union rio_addr local;
	union rio_addr remote;
};

/**
 * struct rio_chan_attr - how to run a channel; zero means the default
 * @ops: the callbacks
 * @priv: passed to them
 * @connect_timeout_ms: until a connect is given up; 10 s
 * @ack_timeout_ms: until a large message without an ack, or a loan that is not
 *	returned, aborts it; 60 s
 * @max_body: the longest body or sink that a connector will give, which is what
 *	its memory keys are sized for; %RIO_MSG_MAX
 * @terms: what a connector offers; %RIO_TERMS_DEFAULT. Its window stays as it
 *	is for the life of the channel.
 * @routes: a connector uses all of these that work, in place of the peer's one
 *	address; they are copied
 * @nr_routes: how many, at most %RIO_PATHS_MAX
 * @ordering: a connector will send or take ordered messages, even on one route
 * @local: a connector prefers shared memory, if a process on this host listens
 *	on the peer's address. That peer can send a message longer than a frame
 *	only as the reply to a request with a sink.
 */
struct rio_chan_attr {
	const struct rio_chan_ops *ops;
	void *priv;
	u32 connect_timeout_ms;
	u32 ack_timeout_ms;
	u32 max_body;
	struct rio_terms terms;
	const struct rio_route *routes;
	u32 nr_routes;
	bool ordering;
	bool local;
};

/**
 * struct rio_vitals - a channel's signs of life
 * @heard_at: get_jiffies_64() at the last frame of any type, or 0. Only the
 *	peer's software sends frames.
 * @nr_paths: how many are in use
 * @local: it goes through shared memory, or did so until it ended
 * @probing: the device has not finished the last rio_chan_probe()
 */
struct rio_vitals {
	u64 heard_at;
	u32 nr_paths;
	bool local;
	bool probing;
};

/**
 * struct rio_listener_attr - how to listen
 * @accept: may sleep. To take @chan, fill in @attr and return 0; it is then
 *	the client's to close, and can be used once this has returned.
 *	Otherwise return an errno, and the peer is rejected.
 * @priv: passed to @accept
 * @terms: the most that it agrees to, as in &struct rio_chan_attr
 */
struct rio_listener_attr {
	int (*accept)(struct rio_chan *chan, void *priv,
		      struct rio_chan_attr *attr);
	void *priv;
	struct rio_terms terms;
};

struct rio_chan *rio_chan_connect(struct net *net, const struct sockaddr *peer,
				  const struct rio_chan_attr *attr);
int rio_chan_send(struct rio_chan *chan, struct rio_msg *msg);
int rio_chan_cancel(struct rio_chan *chan, struct rio_msg *msg);
bool rio_chan_forget(struct rio_chan *chan, struct rio_msg *msg);
bool rio_chan_poll(struct rio_chan *chan, bool (*is_over)(void *arg),
		   void *arg);
void rio_chan_give_back(struct rio_chan *chan, struct rio_loan *loan);
void rio_chan_throttle(struct rio_chan *chan);
void rio_chan_unthrottle(struct rio_chan *chan);
int rio_chan_flush(struct rio_chan *chan, long timeout);
long rio_chan_next_timeout(struct rio_chan *chan);
void rio_chan_probe(struct rio_chan *chan);
void rio_chan_vitals(struct rio_chan *chan, struct rio_vitals *vitals);
void rio_chan_abort(struct rio_chan *chan, int err, const char *why);
void rio_chan_close(struct rio_chan *chan);
const struct sockaddr *rio_chan_peer(const struct rio_chan *chan);
int rio_chan_ends(struct rio_chan *chan, struct sockaddr_storage *local,
		  struct sockaddr_storage *remote);
u32 rio_chan_max_pages(struct rio_chan *chan);
void rio_chan_terms(struct rio_chan *chan, struct rio_terms *terms);
void rio_chan_add_stats(struct rio_chan *chan, struct rio_stats *sum);
void rio_chan_add_load(struct rio_chan *chan, u32 path, struct rio_load *sum);

struct rio_listener *rio_listener_create(struct net *net,
					 const struct sockaddr *addr,
					 const struct rio_listener_attr *attr);
u64 rio_listener_refusals(const struct rio_listener *listener);
void rio_listener_destroy(struct rio_listener *listener);

int rio_msg_describe(struct rio_buf *buf, struct bio_vec *vec, u32 nr_vecs,
		     void *addr, u32 len);
u32 rio_msg_lendable(const struct rio_buf *buf, u32 max_pages);

#endif
