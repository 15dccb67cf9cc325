/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM kio

#if !defined(KIO_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define KIO_TRACE_H

#include <linux/tracepoint.h>

#include "kio/rpc/io.h"

/* clang-format off */
TRACE_DEFINE_ENUM(RPC_READ);
TRACE_DEFINE_ENUM(RPC_WRITE);
TRACE_DEFINE_ENUM(RPC_FLUSH);
TRACE_DEFINE_ENUM(RPC_ATOMIC);
TRACE_DEFINE_ENUM(KIO_CALL_BACKLOG);
TRACE_DEFINE_ENUM(KIO_CALL_UNSENT);
TRACE_DEFINE_ENUM(KIO_CALL_SENT);
TRACE_DEFINE_ENUM(KIO_CALL_RECEIVING);
TRACE_DEFINE_ENUM(KIO_CALL_OVER);

DECLARE_EVENT_CLASS(kio_io_class,
	TP_PROTO(const struct kio_io *io),
	TP_ARGS(io),
	TP_STRUCT__entry(
		__field(const void *, call)
		__field(u64, inode)
		__field(u64, pos)
		__field(u32, len)
		__field(u32, type)
		__field(int, err)
	),
	TP_fast_assign(
		__entry->call = &io->call;
		__entry->inode = io->object->inode;
		__entry->pos = io->pos;
		__entry->len = io->len;
		__entry->type = io->type;
		__entry->err = io->err;
	),
	TP_printk("call=%p %s inode=%llu pos=%llu len=%u err=%d", __entry->call,
		  __print_symbolic(__entry->type,
				   { RPC_READ, "read" },
				   { RPC_WRITE, "write" },
				   { RPC_FLUSH, "flush" },
				   { RPC_ATOMIC, "atomic" }),
		  __entry->inode, __entry->pos, __entry->len, __entry->err)
);

DEFINE_EVENT(kio_io_class, kio_io_send,
	TP_PROTO(const struct kio_io *io),
	TP_ARGS(io)
);

DEFINE_EVENT(kio_io_class, kio_io_end,
	TP_PROTO(const struct kio_io *io),
	TP_ARGS(io)
);

TRACE_EVENT(kio_call_state,
	TP_PROTO(const struct kio_call *call),
	TP_ARGS(call),
	TP_STRUCT__entry(
		__field(const void *, call)
		__field(u64, rpc)
		__field(int, state)
	),
	TP_fast_assign(
		__entry->call = call;
		__entry->rpc = le64_to_cpu(call->request->xid);
		__entry->state = call->state;
	),
	TP_printk("call=%p rpc=%#llx %s", __entry->call, __entry->rpc,
		  __print_symbolic(__entry->state,
				   { KIO_CALL_BACKLOG, "backlog" },
				   { KIO_CALL_UNSENT, "unsent" },
				   { KIO_CALL_SENT, "sent" },
				   { KIO_CALL_RECEIVING, "receiving" },
				   { KIO_CALL_OVER, "over" }))
);
/* clang-format on */

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH kio
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
