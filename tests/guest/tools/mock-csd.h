/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A chunk server in a thread, which keeps one file in memory and misbehaves on
 * demand. A test changes or reads its atomic fields between calls, and the
 * others under @lock.
 */
#ifndef TESTS_GUEST_TOOLS_MOCK_CSD_H
#define TESTS_GUEST_TOOLS_MOCK_CSD_H

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "check.h"
#include "proto/rpc/rpc.h"
#include "user/rio/rio.h"
#include "user/util/crc32c.h"

#define MOCK_CHUNK_SHIFT 21
#define MOCK_CHUNKS 8
#define MOCK_LOG_SIZE 16

union mock_request {
	struct rpc_hdr hdr;
	struct rpc_hello hello;
	struct rpc_write write;
	struct rpc_cut cut;
	u8 bytes[RIO_FRAME_SIZE];
};

struct mock {
	struct rio_loop *loop;
	struct rio_listener *listener;
	struct rio_watch stop;
	pthread_t thread;
	u8 uuid[RPC_UUID_SIZE];
	u8 *chunks;
	u32 ends[MOCK_CHUNKS];
	struct mock_rpc *withheld;
	sem_t ignored_one;

	pthread_mutex_t lock;

	atomic_uint loss_epoch;
	atomic_uint ignore; /* this many requests */
	atomic_uint status; /* for the next request */
	atomic_bool withhold; /* the next reply, until another request */
	atomic_bool hang_up;
	atomic_bool damage_data;
	atomic_bool overlong_reply;
	atomic_uint nr_requests; /* greetings aside */
	union mock_request log[MOCK_LOG_SIZE]; /* the first of them */
};

struct mock_rpc {
	struct mock *mock;
	struct rio_chan *chan;
	union mock_request in;
	union {
		struct rpc_response rsp;
		struct rpc_hello_response hello;
		struct rpc_read_response read;
		struct rpc_usage_response usage;
		struct rpc_file_end_response end;
		u8 bytes[RIO_FRAME_SIZE];
	} out;
	struct rio_fetch fetch;
	struct rio_buf buf;
	struct rio_msg msg;
};

/* What it has logged so far does not change until @nr_requests is reset. */
static const union mock_request *mock_log(struct mock *mock)
{
	pthread_mutex_lock(&mock->lock);
	pthread_mutex_unlock(&mock->lock);
	return mock->log;
}

static void mock_sent(struct rio_msg *msg, int error)
{
	struct mock_rpc *rpc = container_of(msg, struct mock_rpc, msg);

	rio_buf_put(rpc->mock->loop, &rpc->buf);
	rio_buf_put(rpc->mock->loop, &rpc->fetch.buf);
	free(rpc);
}

static void mock_send(struct mock_rpc *rpc)
{
	if (rio_send(rpc->chan, &rpc->msg))
		mock_sent(&rpc->msg, 0);
}

static u32 mock_crcs(const struct rpc_range *range, const u8 *data, u32 len,
		     void *out)
{
	u32 offset = le32_to_cpu(range->offset);
	u32 size = rpc_crcs_size(offset, len, le32_to_cpu(range->flags));
	__le32 *crcs = out;

	for (u32 done = 0, piece; size && done < len; done += piece) {
		piece = rpc_piece_len(offset + done, len - done);
		*crcs++ = cpu_to_le32(crc32c(data + done, piece));
	}
	return size;
}

/* Where the range of a read or write is kept, and its chunk's end. */
static u8 *mock_locate(struct mock_rpc *rpc, u32 **end)
{
	u64 index = le64_to_cpu(rpc->in.write.chunk.index);
	u32 offset = le32_to_cpu(rpc->in.write.range.offset);
	u32 len = le32_to_cpu(rpc->in.write.range.len);

	CHECK(index < MOCK_CHUNKS && len && len <= RPC_IO_MAX);
	CHECK(offset + len <= 1 << MOCK_CHUNK_SHIFT);
	*end = &rpc->mock->ends[index];
	return rpc->mock->chunks + (index << MOCK_CHUNK_SHIFT) + offset;
}

static void mock_read(struct mock_rpc *rpc)
{
	const struct rpc_range *range = &rpc->in.write.range;
	u32 offset = le32_to_cpu(range->offset);
	u32 len = le32_to_cpu(range->len);
	u32 *end;
	u8 *data = mock_locate(rpc, &end);

	len = *end > offset ? min_t(u32, len, *end - offset) : 0;
	len += rpc->mock->overlong_reply;
	rpc->mock->overlong_reply = false;
	rpc->out.read.len = cpu_to_le32(len);
	rpc->out.read.flags = range->flags;
	rpc->msg.head_len = sizeof(rpc->out.read);
	if (!len)
		return;

	rpc->msg.head_len += mock_crcs(range, data, len,
				       rpc->out.bytes + sizeof(rpc->out.read));
	CHECK(rio_buf_get(rpc->mock->loop, &rpc->buf, len, NULL));
	memcpy(rpc->buf.data, data, len);
	((u8 *)rpc->buf.data)[len - 1] ^= rpc->mock->damage_data;
	rpc->msg.body = rpc->buf.data;
	rpc->msg.body_len = len;
}

static void mock_write(struct mock_rpc *rpc, const u8 *data)
{
	const struct rpc_range *range = &rpc->in.write.range;
	u32 len = le32_to_cpu(range->len);
	__le32 crcs[RPC_PIECES_MAX];
	u32 size = mock_crcs(range, data, len, crcs);
	u32 *end;

	CHECK(!memcmp(crcs, rpc->in.bytes + sizeof(rpc->in.write), size));
	memcpy(mock_locate(rpc, &end), data, len);
	*end = max_t(u32, *end, le32_to_cpu(range->offset) + len);
}

static u32 mock_hello(struct mock_rpc *rpc)
{
	static const u8 any[RPC_UUID_SIZE];
	const u8 *expected = rpc->in.hello.store;

	if (memcmp(expected, any, RPC_UUID_SIZE) &&
	    memcmp(expected, rpc->mock->uuid, RPC_UUID_SIZE))
		return RPC_E_WRONG_STORE;
	memcpy(rpc->out.hello.store, rpc->mock->uuid, RPC_UUID_SIZE);
	rpc->out.hello.inode_high_water = cpu_to_le64(77);
	rpc->msg.head_len = sizeof(rpc->out.hello);
	return RPC_OK;
}

static u32 mock_execute(struct mock_rpc *rpc, const u8 *data)
{
	switch (le32_to_cpu(rpc->in.hdr.type)) {
	case RPC_HELLO:
		return mock_hello(rpc);
	case RPC_READ:
		mock_read(rpc);
		break;
	case RPC_WRITE:
		mock_write(rpc, data);
		break;
	case RPC_USAGE:
		rpc->out.usage.total_bytes = cpu_to_le64(1000);
		rpc->msg.head_len = sizeof(rpc->out.usage);
		break;
	case RPC_FILE_END:
		for (u32 i = 0; i < MOCK_CHUNKS; i++) {
			if (!rpc->mock->ends[i])
				continue;
			rpc->out.end.end = (struct rpc_position){
				.index = cpu_to_le64(i),
				.offset = cpu_to_le32(rpc->mock->ends[i]),
			};
		}
		rpc->msg.head_len = sizeof(rpc->out.end);
		break;
	default: /* all zeros, which never gets an asker any further */
		rpc->msg.head_len =
			rpc_response_size(le32_to_cpu(rpc->in.hdr.type));
	}
	return RPC_OK;
}

static void mock_serve(struct mock_rpc *rpc, const u8 *data)
{
	struct mock *mock = rpc->mock;
	u32 status;

	pthread_mutex_lock(&mock->lock);
	rpc->msg = (struct rio_msg){
		.head = &rpc->out,
		.head_len = sizeof(rpc->out.rsp),
		.buf = &rpc->buf,
		.done = mock_sent,
	};
	status = mock->status ?: mock_execute(rpc, data);
	mock->status = RPC_OK;
	rpc->out.rsp.hdr = rpc->in.hdr;
	rpc->out.rsp.hdr.type |= cpu_to_le32(RPC_RESPONSE);
	rpc->out.rsp.hdr.len =
		cpu_to_le32(rpc->msg.head_len + rpc->msg.body_len);
	rpc->out.rsp.status = cpu_to_le32(status);
	rpc->out.rsp.loss_epoch = cpu_to_le32(mock->loss_epoch);

	if (mock->withheld)
		mock_send(mock->withheld);
	mock->withheld = mock->withhold ? rpc : NULL;
	if (!mock->withhold)
		mock_send(rpc);
	mock->withhold = false;
	pthread_mutex_unlock(&mock->lock);
}

static void mock_fetched(struct rio_fetch *fetch, int error)
{
	struct mock_rpc *rpc = container_of(fetch, struct mock_rpc, fetch);

	if (error)
		free(rpc);
	else
		mock_serve(rpc, fetch->buf.data);
}

static enum rio_verdict mock_screen(struct mock *mock,
				    const struct rio_arrival *arrival)
{
	const struct rpc_hdr *hdr = arrival->head;
	enum rio_verdict verdict = RIO_TAKEN;
	u32 nr;

	if (le32_to_cpu(hdr->type) == RPC_HELLO)
		return RIO_TAKEN;
	pthread_mutex_lock(&mock->lock);
	nr = mock->nr_requests++;
	if (nr < MOCK_LOG_SIZE)
		memcpy(&mock->log[nr], hdr, arrival->head_len);
	if (mock->hang_up) {
		mock->hang_up = false;
		verdict = RIO_REFUSE;
	} else if (mock->ignore) {
		mock->ignore--;
		sem_post(&mock->ignored_one);
		verdict = RIO_DISCARD;
	}
	pthread_mutex_unlock(&mock->lock);
	return verdict;
}

static enum rio_verdict mock_arrived(struct rio_chan *chan,
				     struct rio_arrival *arrival)
{
	struct mock *mock = rio_chan_context(chan);
	enum rio_verdict verdict = mock_screen(mock, arrival);
	struct mock_rpc *rpc;
	u32 headers = arrival->len;

	if (verdict != RIO_TAKEN)
		return verdict;
	rpc = calloc(1, sizeof(*rpc));
	CHECK(rpc);
	rpc->mock = mock;
	rpc->chan = chan;
	memcpy(&rpc->in, arrival->head, arrival->head_len);
	if (le32_to_cpu(rpc->in.hdr.type) == RPC_WRITE)
		headers -= le32_to_cpu(rpc->in.write.range.len);

	if (arrival->head_len == arrival->len) {
		mock_serve(rpc, rpc->in.bytes + headers);
		return RIO_TAKEN;
	}
	rpc->fetch.skip = headers;
	rpc->fetch.done = mock_fetched;
	arrival->fetch = &rpc->fetch;
	return RIO_FETCH;
}

static void *mock_accept(void *context, struct rio_chan *chan)
{
	return context;
}

static void mock_closed(struct rio_chan *chan, int error, const char *why)
{
}

static void mock_stopped(struct rio_watch *watch)
{
	rio_loop_stop(container_of(watch, struct mock, stop)->loop);
}

static void *mock_thread(void *arg)
{
	CHECK_EQ(rio_loop_run(((struct mock *)arg)->loop), 0);
	return NULL;
}

static void mock_start(struct mock *mock, const struct addr *addr,
		       const u8 *uuid)
{
	static const struct rio_listener_ops ops = {
		.accept = mock_accept,
		.chan.arrived = mock_arrived,
		.chan.closed = mock_closed,
	};
	struct rio_config config = RIO_CONFIG_V1;

	*mock = (struct mock){
		.stop = { eventfd(0, 0), mock_stopped },
		.chunks = calloc(MOCK_CHUNKS, 1 << MOCK_CHUNK_SHIFT),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.loss_epoch = 1,
	};
	CHECK(mock->chunks);
	memcpy(mock->uuid, uuid, RPC_UUID_SIZE);
	sem_init(&mock->ignored_one, 0, 0);
	config.strict_acks = true;
	CHECK_EQ(rio_loop_create(&config, &mock->loop, NULL), 0);
	CHECK_EQ(rio_watch_add(mock->loop, &mock->stop), 0);
	CHECK_EQ(rio_listen(mock->loop, addr, &ops, mock, &mock->listener,
			    NULL),
		 0);
	CHECK_EQ(pthread_create(&mock->thread, NULL, mock_thread, mock), 0);
}

/* Does nothing the second time. */
static void mock_stop(struct mock *mock)
{
	if (!mock->loop)
		return;
	eventfd_write(mock->stop.fd, 1);
	pthread_join(mock->thread, NULL);
	rio_loop_destroy(mock->loop);
	mock->loop = NULL;
	close(mock->stop.fd);
	free(mock->chunks);
}

#endif
