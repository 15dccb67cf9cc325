/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rio

#if !defined(RIO_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define RIO_TRACE_H

#include <linux/in6.h>
#include <linux/tracepoint.h>
#include <linux/unaligned.h>

#include "rio/conn.h"

#ifndef TRACE_HEADER_MULTI_READ
/* What pairs a READ_REQ with its ack, or a loan with its return. */
static inline u64 rio_trace_xid(const void *frame)
{
	const struct rio_wire_read_ack *ack = frame;
	const struct rio_wire_loan *loan = frame;
	u32 type = le16_to_cpu(ack->hdr.type);

	if (type == RIO_READ_REQ || type == RIO_READ_ACK)
		return le64_to_cpu(ack->xid);
	if (type == RIO_LOAN || rio_type_ends_loan(type))
		return le32_to_cpu(loan->tag.sequence);
	return 0;
}
#endif

/* clang-format off */
TRACE_DEFINE_ENUM(RIO_CHAN_CONNECTING);
TRACE_DEFINE_ENUM(RIO_CHAN_OPEN);
TRACE_DEFINE_ENUM(RIO_CHAN_CLOSING);
TRACE_DEFINE_ENUM(RIO_CHAN_CLOSED);
TRACE_DEFINE_ENUM(RIO_IMMEDIATE);
TRACE_DEFINE_ENUM(RIO_NOOP);
TRACE_DEFINE_ENUM(RIO_READ_REQ);
TRACE_DEFINE_ENUM(RIO_READ_ACK);
TRACE_DEFINE_ENUM(RIO_BATCH);
TRACE_DEFINE_ENUM(RIO_MEDIUM);
TRACE_DEFINE_ENUM(RIO_PART);
TRACE_DEFINE_ENUM(RIO_LOAN);
TRACE_DEFINE_ENUM(RIO_REPLY);
TRACE_DEFINE_ENUM(RIO_RETURN);
TRACE_DEFINE_ENUM(RIO_BUSY);
TRACE_DEFINE_ENUM(RIO_GRANT);
TRACE_DEFINE_ENUM(RIO_PROBE);
TRACE_DEFINE_ENUM(RIO_ECHO);
TRACE_DEFINE_ENUM(RIO_RECEIVE);
TRACE_DEFINE_ENUM(RIO_DISCARD);
TRACE_DEFINE_ENUM(RIO_HOLD);
TRACE_DEFINE_ENUM(RIO_REFUSE);

/* The id in a message's header, which follows a request to the server. */
#define rio_trace_rpc_id(head) get_unaligned_le64((head) + 16)

#define rio_trace_state(state)					\
	__print_symbolic(state,					\
			 { RIO_CHAN_CONNECTING, "connecting" },	\
			 { RIO_CHAN_OPEN, "open" },		\
			 { RIO_CHAN_CLOSING, "closing" },	\
			 { RIO_CHAN_CLOSED, "closed" })

TRACE_EVENT(rio_chan_state,
	TP_PROTO(const struct rio_chan *chan),
	TP_ARGS(chan),
	TP_STRUCT__entry(
		__field(const void *, chan)
		__field(int, state)
		__field(int, err)
		__array(u8, peer, sizeof(struct sockaddr_in6))
	),
	TP_fast_assign(
		__entry->chan = chan;
		__entry->state = chan->state;
		__entry->err = READ_ONCE(chan->fault.err);
		memcpy(__entry->peer, &chan->peer, sizeof(__entry->peer));
	),
	TP_printk("chan=%p peer=%pISpc %s err=%d", __entry->chan,
		  __entry->peer,
		  rio_trace_state(__entry->state),
		  __entry->err)
);

TRACE_EVENT(rio_conn_state,
	TP_PROTO(const struct rio_conn *conn),
	TP_ARGS(conn),
	TP_STRUCT__entry(
		__field(const void *, chan)
		__field(u32, path)
		__field(int, state)
		__field(int, err)
		__array(u8, peer, sizeof(struct sockaddr_in6))
	),
	TP_fast_assign(
		__entry->chan = conn->chan;
		__entry->path = conn->path;
		__entry->state = conn->state;
		__entry->err = rio_conn_error(conn);
		memcpy(__entry->peer, &conn->peer, sizeof(__entry->peer));
	),
	TP_printk("chan=%p path=%u peer=%pISpc %s err=%d", __entry->chan,
		  __entry->path, __entry->peer,
		  rio_trace_state(__entry->state), __entry->err)
);

DECLARE_EVENT_CLASS(rio_frame_class,
	TP_PROTO(const struct rio_conn *conn, const void *frame),
	TP_ARGS(conn, frame),
	TP_STRUCT__entry(
		__field(const void *, chan)
		__field(u64, xid)
		__field(u32, path)
		__field(u32, type)
		__field(u32, size)
		__field(u32, credits)
		__field(u32, send_credits)
		__field(u32, reading)
		__field(u32, acks_pending)
	),
	TP_fast_assign(
		const struct rio_wire_read_ack *wire = frame;

		__entry->chan = conn->chan;
		__entry->path = conn->path;
		__entry->type = le16_to_cpu(wire->hdr.type);
		__entry->size = le32_to_cpu(wire->hdr.size);
		__entry->credits = le32_to_cpu(wire->hdr.credits);
		__entry->xid = rio_trace_xid(frame);
		__entry->send_credits = conn->flow.credits.ours;
		__entry->reading = conn->flow.acks.count[RIO_ACK_READING];
		__entry->acks_pending = conn->flow.acks.count[RIO_ACK_PENDING];
	),
	TP_printk("chan=%p %s size=%u credits=%u xid=%llu send_credits=%u reading=%u acks_pending=%u path=%u",
		  __entry->chan,
		  __print_symbolic(__entry->type,
				   { RIO_IMMEDIATE, "IMMEDIATE" },
				   { RIO_NOOP, "NOOP" },
				   { RIO_READ_REQ, "READ_REQ" },
				   { RIO_READ_ACK, "READ_ACK" },
				   { RIO_BATCH, "BATCH" },
				   { RIO_MEDIUM, "MEDIUM" },
				   { RIO_PART, "PART" },
				   { RIO_LOAN, "LOAN" },
				   { RIO_REPLY, "REPLY" },
				   { RIO_RETURN, "RETURN" },
				   { RIO_BUSY, "BUSY" },
				   { RIO_GRANT, "GRANT" },
				   { RIO_PROBE, "PROBE" },
				   { RIO_ECHO, "ECHO" }),
		  __entry->size, __entry->credits, __entry->xid,
		  __entry->send_credits, __entry->reading,
		  __entry->acks_pending, __entry->path)
);

DEFINE_EVENT(rio_frame_class, rio_frame_send,
	TP_PROTO(const struct rio_conn *conn, const void *frame),
	TP_ARGS(conn, frame)
);

DEFINE_EVENT(rio_frame_class, rio_frame_receive,
	TP_PROTO(const struct rio_conn *conn, const void *frame),
	TP_ARGS(conn, frame)
);

DECLARE_EVENT_CLASS(rio_outgoing_class,
	TP_PROTO(const struct rio_chan *chan, const struct rio_msg *msg),
	TP_ARGS(chan, msg),
	TP_STRUCT__entry(
		__field(const void *, chan)
		__field(const void *, msg)
		__field(u64, rpc)
		__field(u32, len)
	),
	TP_fast_assign(
		__entry->chan = chan;
		__entry->msg = msg;
		__entry->rpc = rio_trace_rpc_id(msg->head);
		__entry->len = rio_msg_len(msg);
	),
	TP_printk("chan=%p msg=%p rpc=%#llx len=%u", __entry->chan,
		  __entry->msg, __entry->rpc, __entry->len)
);

DEFINE_EVENT(rio_outgoing_class, rio_msg_send,
	TP_PROTO(const struct rio_chan *chan, const struct rio_msg *msg),
	TP_ARGS(chan, msg)
);

DEFINE_EVENT(rio_outgoing_class, rio_msg_map_err,
	TP_PROTO(const struct rio_chan *chan, const struct rio_msg *msg),
	TP_ARGS(chan, msg)
);

TRACE_EVENT(rio_msg_incoming,
	TP_PROTO(const struct rio_chan *chan, const struct rio_incoming *in,
		 enum rio_verdict verdict),
	TP_ARGS(chan, in, verdict),
	TP_STRUCT__entry(
		__field(const void *, chan)
		__field(const void *, msg)
		__field(u64, rpc)
		__field(u32, len)
		__field(int, verdict)
	),
	TP_fast_assign(
		__entry->chan = chan;
		__entry->msg = in->msg;
		__entry->rpc = rio_trace_rpc_id(in->head);
		__entry->len = in->len;
		__entry->verdict = verdict;
	),
	TP_printk("chan=%p msg=%p rpc=%#llx len=%u %s", __entry->chan,
		  __entry->msg, __entry->rpc, __entry->len,
		  __print_symbolic(__entry->verdict,
				   { RIO_RECEIVE, "receive" },
				   { RIO_DISCARD, "discard" },
				   { RIO_HOLD, "hold" },
				   { RIO_REFUSE, "refuse" }))
);

TRACE_EVENT(rio_msg_done,
	TP_PROTO(const struct rio_msg *msg),
	TP_ARGS(msg),
	TP_STRUCT__entry(
		__field(const void *, msg)
		__field(int, err)
	),
	TP_fast_assign(
		__entry->msg = msg;
		__entry->err = msg->err;
	),
	TP_printk("msg=%p err=%d", __entry->msg, __entry->err)
);
/* clang-format on */

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH rio
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
