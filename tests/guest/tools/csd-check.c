// SPDX-License-Identifier: GPL-2.0
/* Scenarios against a running chunk server, in bare RPCs. */
#include "proto/chain/chain.h"
#include "proto/rpc/request.h"
#include "tests/guest/tools/check.h"
#include "user/rio/conn.h"
#include "user/util/crc32c.h"

/* Far longer than an answer takes, and shorter than the server's deadline. */
#define PATIENCE_S 30
#define MIB (1U << 20)
#define FLOOD 300U
#define CROWD 20U /* as many stalled readers as the pool has room for */
#define MOB 40U
#define THRONG 64U
#define THRONG_DEPTH 4U
#define THRONG_READ (40U << 10)
#define THRONG_MEAN 48U /* answers: three turns at a flow slot */

union request {
	struct rpc_hdr hdr;
	struct rpc_hello hello;
	struct rpc_read read;
	struct rpc_cut cut;
	struct rpc_measure measure;
	struct {
		struct rpc_write write;
		__le32 crcs[RPC_PIECES_MAX];
	};
};

struct outgoing {
	struct rio_msg msg;
	struct rio_buf buf;
	union request req;
};

struct peer {
	struct rio_chan *chan; /* NULL once it has closed */
	bool discards;
	u32 nr_answers;
	u32 nr_failures;
	u32 nr_probes;
	struct rio_fetch fetch;
	u32 head_len;
	u32 len;
	/* The last answer. */
	union {
		struct rpc_response rsp;
		struct rpc_hello_response hello;
		struct rpc_usage_response usage;
		struct rpc_file_end_response file_end;
		struct rpc_read_response read;
		u8 bytes[RIO_FRAME_SIZE + RPC_IO_MAX];
	};
};

static struct rio_loop *loop;
static bool negotiates;
static struct peer first, second, crowd[THRONG];
static union request req;
static u8 data[RPC_IO_MAX];

/* What the next request is made of. */
static struct rpc_request next = {
	.inode = 5,
	.chain_version = CHAIN_VERSION_SOLE,
	.flags = RPC_IO_CHECKSUM,
};

static void stop_loop(struct rio_timer *timer)
{
	rio_loop_stop(loop);
}

static void run_briefly(void)
{
	static struct rio_timer timer = { .fire = stop_loop };

	rio_timer_start(loop, &timer, 10);
	CHECK_EQ(rio_loop_run(loop), 0);
}

static void count_answer(struct peer *peer)
{
	peer->nr_answers++;
	peer->nr_failures += !!peer->rsp.status;
	rio_loop_stop(loop);
}

static void fetched(struct rio_fetch *fetch, int error)
{
	struct peer *peer = container_of(fetch, struct peer, fetch);

	CHECK_EQ(error, 0);
	memcpy(peer->bytes + fetch->skip, fetch->buf.data, fetch->buf.len);
	rio_buf_put(loop, &fetch->buf);
	count_answer(peer);
}

static enum rio_verdict arrived(struct rio_chan *chan,
				struct rio_arrival *arrival)
{
	struct peer *peer = rio_chan_context(chan);
	const struct rpc_hdr *hdr = arrival->head;

	if (le64_to_cpu(hdr->xid) == RPC_XID_ALIVE) {
		peer->nr_probes++;
		return RIO_TAKEN;
	}
	CHECK(arrival->len <= sizeof(peer->bytes));
	if (arrival->placed)
		CHECK(!memcmp(arrival->request->sink->data, data,
			      arrival->placed));
	memcpy(peer->bytes, arrival->head, arrival->head_len);
	peer->head_len = arrival->head_len;
	peer->len = arrival->len;
	if (peer->discards ||
	    arrival->head_len + arrival->placed == arrival->len) {
		count_answer(peer);
		return RIO_DISCARD;
	}
	peer->fetch = (struct rio_fetch){ .skip = arrival->head_len,
					  .done = fetched };
	arrival->fetch = &peer->fetch;
	return RIO_FETCH;
}

static void closed(struct rio_chan *chan, int error, const char *why)
{
	struct peer *peer = rio_chan_context(chan);

	fprintf(stderr, "%s\n", why);
	peer->chan = NULL;
}

static void dial(struct peer *peer, const struct addr *addr)
{
	static const struct rio_chan_ops ops = { .arrived = arrived,
						 .closed = closed };

	if (!loop)
		CHECK_EQ(rio_loop_create(negotiates ? &RIO_CONFIG_DEFAULT :
						      &RIO_CONFIG_V1,
					 &loop, NULL),
			 0);
	peer->discards = false;
	CHECK_EQ(rio_connect(loop, addr, &ops, peer, &peer->chan, NULL), 0);
}

static void sent(struct rio_msg *msg, int error)
{
	struct outgoing *out = container_of(msg, struct outgoing, msg);

	rio_buf_put(loop, &out->buf);
	free(out);
}

/* Sends the first @head_len bytes of req, and data for the rest. */
static void post(struct peer *peer, u32 head_len)
{
	u32 body_len = le32_to_cpu(req.hdr.len) - head_len;
	struct outgoing *out = calloc(1, sizeof(*out));

	CHECK(out && peer->chan);
	out->req = req;
	out->msg = (struct rio_msg){ .head = &out->req,
				     .head_len = head_len,
				     .done = sent };
	if (body_len) {
		CHECK(rio_buf_get(loop, &out->buf, body_len, NULL));
		out->msg.body = memcpy(out->buf.data, data, body_len);
		out->msg.body_len = body_len;
		out->msg.buf = &out->buf;
	}
	if (negotiates && le32_to_cpu(req.hdr.type) == RPC_READ) {
		CHECK(rio_buf_get(loop, &out->buf,
				  le32_to_cpu(req.read.range.len), NULL));
		out->msg.request = true;
		out->msg.sink = &out->buf;
	}
	CHECK_EQ(rio_send(peer->chan, &out->msg), 0);
}

static void await(struct peer *peer, u32 nr_answers)
{
	while (peer->nr_answers < nr_answers) {
		CHECK(peer->chan);
		run_briefly();
	}
}

static u32 call(struct peer *peer, u32 head_len)
{
	post(peer, head_len);
	await(peer, peer->nr_answers + 1);
	CHECK_EQ(peer->rsp.hdr.xid, req.hdr.xid);
	CHECK(rpc_response_check(&req.hdr, peer->bytes, peer->head_len,
				 peer->len) > 0);
	return le32_to_cpu(peer->rsp.status);
}

static u32 checksum(const u8 *bytes, u32 offset, u32 len, __le32 *crcs)
{
	for (u32 done = 0, piece; done < len; done += piece) {
		piece = rpc_piece_len(offset + done, len - done);
		*crcs++ = cpu_to_le32(crc32c(bytes + done, piece));
	}
	return rpc_crcs_size(offset, len, next.flags);
}

/* Each of these fills in req, and returns the length of its head. */
static u32 make_bare(u32 type, u32 len)
{
	memset(&req, 0, sizeof(req));
	rpc_hdr_encode(&req.hdr, type, len, getpid(), ++next.xid);
	return len;
}

static u32 make_hello(u8 cluster, u8 store)
{
	make_bare(RPC_HELLO, sizeof(req.hello));
	req.hello.version = cpu_to_le32(RPC_VERSION);
	req.hello.cluster[0] = cluster;
	req.hello.store[0] = store;
	return sizeof(req.hello);
}

static u32 make_file(u32 type, u32 len)
{
	make_bare(type, len);
	req.read.chunk.inode = cpu_to_le64(next.inode);
	req.read.chunk.generation = cpu_to_le64(next.generation);
	req.read.chunk.index = cpu_to_le64(next.index);
	req.read.chunk.chain_version = cpu_to_le32(next.chain_version);
	return len;
}

static struct rpc_mutation next_mutation(void)
{
	return (struct rpc_mutation){ cpu_to_le32(next.mutation.epoch),
				      cpu_to_le32(next.mutation.slot),
				      cpu_to_le64(++next.mutation.sequence) };
}

static u32 make_read(u32 offset, u32 len)
{
	make_file(RPC_READ, sizeof(req.read));
	req.read.range.offset = cpu_to_le32(offset);
	req.read.range.len = cpu_to_le32(len);
	req.read.range.flags = cpu_to_le32(next.flags);
	return sizeof(req.read);
}

static u32 make_write(u32 offset, u32 len)
{
	u32 size = sizeof(req.write);

	make_read(offset, len);
	size += checksum(data, offset, len, req.crcs);
	req.hdr.type = cpu_to_le32(RPC_WRITE);
	req.hdr.len = cpu_to_le32(size + len);
	req.write.mutation = next_mutation();
	return size;
}

static u32 make_cut(u32 type, u32 offset)
{
	make_file(type, sizeof(req.cut));
	req.cut.mutation = next_mutation();
	req.cut.offset = cpu_to_le32(offset);
	return sizeof(req.cut);
}

static void greet(struct peer *peer, const struct addr *addr)
{
	dial(peer, addr);
	CHECK_EQ(call(peer, make_hello(1, 0)), RPC_OK);
}

static u32 ping(struct peer *peer)
{
	return call(peer, make_bare(RPC_PING, sizeof(req.hdr)));
}

static void make_data(unsigned int seed, u32 len)
{
	for (u32 i = 0; i < len; i++)
		data[i] = seed + i + i / 251;
}

static u32 write_data(u32 offset, u32 len, unsigned int seed)
{
	make_data(seed, len);
	return call(&first, make_write(offset, len));
}

static void check_data(u32 offset, u32 len, unsigned int seed)
{
	const u8 *crcs_sent = first.bytes + sizeof(first.read);
	__le32 crcs[RPC_PIECES_MAX];
	u32 size;

	make_data(seed, len);
	size = checksum(data, offset, len, crcs);
	CHECK_EQ(call(&first, make_read(offset, len)), RPC_OK);
	CHECK_EQ(le32_to_cpu(first.read.len), len);
	CHECK(!memcmp(crcs_sent, crcs, size));
	CHECK(!memcmp(crcs_sent + size, data, len));
}

static u32 measure(u32 wanted)
{
	make_bare(RPC_MEASURE, sizeof(req.measure));
	req.measure.wanted = cpu_to_le32(wanted);
	return call(&first, sizeof(req.measure));
}

static void visitor(const struct addr *addr)
{
	static const u32 lens[] = { 100, 8120, 8121, MIB };

	dial(&first, addr);
	CHECK_EQ(measure(0), RPC_E_NO_HELLO);
	CHECK_EQ(call(&first, make_hello(0, 0)), RPC_OK);
	CHECK_EQ(measure(0), RPC_OK);
	CHECK_EQ(measure(MIB + 1), RPC_E_INVALID);
	CHECK_EQ(write_data(0, MIB, 1), RPC_E_NO_HELLO);

	/* The store is still blank. Each read leaves its data in a buffer. */
	CHECK_EQ(call(&first, make_hello(1, 0)), RPC_OK);
	CHECK_EQ(write_data(0, MIB, 1), RPC_OK);
	for (u32 i = 0; i < ARRAY_SIZE(lens); i++) {
		check_data(0, lens[i], 1);
		CHECK_EQ(measure(lens[i]), RPC_OK);
		CHECK_EQ(first.len, sizeof(first.rsp) + lens[i]);
		for (u32 at = sizeof(first.rsp); at < first.len; at++)
			CHECK_EQ(first.bytes[at], 0);
	}
	CHECK_EQ(call(&first, make_hello(0, 0)), RPC_OK);
	CHECK_EQ(call(&first, make_read(0, 100)), RPC_E_NO_HELLO);
}

static void greeting(const struct addr *addr)
{
	u32 len;

	dial(&first, addr);
	CHECK_EQ(ping(&first), RPC_E_NO_HELLO);
	CHECK_EQ(write_data(0, MIB, 1), RPC_E_NO_HELLO);
	CHECK_EQ(call(&first, make_hello(2, 9)), RPC_E_WRONG_STORE);
	len = make_hello(2, 0);
	req.hello.version = cpu_to_le32(RPC_VERSION + 1);
	CHECK_EQ(call(&first, len), RPC_E_VERSION);

	CHECK_EQ(call(&first, make_hello(1, 0)), RPC_OK);
	memcpy(req.hello.store, first.hello.store, RPC_UUID_SIZE);
	CHECK_EQ(call(&first, len), RPC_OK);
	CHECK_EQ(ping(&first), RPC_OK);
	CHECK_EQ(call(&first, make_hello(2, 0)), RPC_E_WRONG_CLUSTER);
	CHECK_EQ(ping(&first), RPC_E_NO_HELLO);
}

/* Around the block, the frame for each direction, and the largest I/O. */
static void sizes(const struct addr *addr)
{
	static const u32 lens[] = { 1,	  4096, 4097, 8076, 8080,
				    8081, 8088, 8089, 8124, 8128,
				    8129, 8136, 8137, 8192, MIB };
	static const u32 offsets[] = { 0, 1, 4095 };

	greet(&first, addr);
	for (u32 i = 0; i < 2 * ARRAY_SIZE(offsets); i++) {
		next.flags = i % 2 ? RPC_IO_CHECKSUM : 0;
		for (u32 j = 0; j < ARRAY_SIZE(lens); j++) {
			CHECK_EQ(write_data(offsets[i / 2], lens[j], i + j), 0);
			check_data(offsets[i / 2], lens[j], i + j);
		}
	}
}

static void fences(const struct addr *addr)
{
	greet(&first, addr);
	next.mutation.epoch = 2;
	next.generation = 2;
	next.index = 1ULL << 30;
	CHECK_EQ(write_data(0, 20000, 1), RPC_OK);

	/* Each of these would overwrite it, if it were applied. */
	greet(&second, addr);
	next.mutation.sequence--;
	make_data(2, 20000);
	CHECK_EQ(call(&second, make_write(0, 20000)), RPC_OK);
	next.mutation.epoch--;
	CHECK_EQ(write_data(0, 20000, 3), RPC_E_STALE_EPOCH);
	next.mutation.epoch++;
	next.chain_version--;
	CHECK_EQ(write_data(0, 20000, 4), RPC_E_STALE_CHAIN);
	next.chain_version += 2;
	CHECK_EQ(write_data(0, 20000, 4), RPC_E_BUSY);
	next.chain_version--;
	next.generation--;
	CHECK_EQ(write_data(0, 20000, 5), RPC_E_STALE_GENERATION);
	check_data(0, 20000, 1);

	next.generation = 3;
	CHECK_EQ(call(&first, make_cut(RPC_TRUNCATE, 5000)), RPC_OK);
	CHECK_EQ(call(&first, make_file(RPC_FILE_END, sizeof(struct rpc_file))),
		 RPC_OK);
	CHECK_EQ(le64_to_cpu(first.file_end.end.index), next.index);
	CHECK_EQ(le32_to_cpu(first.file_end.end.offset), 5000);
	CHECK_EQ(call(&first, make_cut(RPC_DELETE, 0)), RPC_OK);
	CHECK_EQ(call(&first, make_read(0, 1)), RPC_E_DELETED);
	CHECK_EQ(call(&first, make_hello(1, 0)), RPC_OK);
	CHECK_EQ(le64_to_cpu(first.hello.inode_high_water), next.inode);
}

static void malformed(const struct addr *addr)
{
	u32 len;

	greet(&first, addr);
	greet(&second, addr);
	CHECK_EQ(call(&first, make_bare(0x7000, 24)), RPC_E_UNKNOWN_TYPE);
	CHECK_EQ(call(&first, make_bare(RPC_READ, 24)), RPC_E_INVALID);
	CHECK_EQ(call(&first, make_read(0, RPC_IO_MAX + 1)), RPC_E_INVALID);
	CHECK_EQ(call(&first, make_read(~0U, 2)), RPC_E_INVALID);
	make_bare(RPC_PING, MIB);
	CHECK_EQ(call(&first, sizeof(req.hdr)), RPC_E_INVALID);
	len = make_write(0, MIB);
	req.write.range.len = cpu_to_le32(MIB - 1);
	CHECK_EQ(call(&first, len), RPC_E_INVALID);
	len = make_write(0, MIB);
	req.crcs[200] ^= 1;
	CHECK_EQ(call(&first, len), RPC_E_CHECKSUM);
	while (!rio_chan_idle(first.chan))
		run_briefly();

	/* A response cannot be answered. */
	post(&first, make_bare(RPC_PING | RPC_RESPONSE, sizeof(first.rsp)));
	while (first.chan)
		run_briefly();
	CHECK_EQ(ping(&second), RPC_OK);
}

/* Far more than a connection may have under way, while it takes no answers. */
static void hog(const struct addr *addr)
{
	greet(&second, addr);
	second.discards = true;
	second.nr_answers = 0;
	rio_chan_throttle(second.chan);
	for (u32 i = 0; i < FLOOD; i++)
		post(&second, make_read(0, MIB));
	for (u32 i = 0; i < FLOOD; i++)
		CHECK_EQ(ping(&first), RPC_OK);
}

static void flood(const struct addr *addr)
{
	next.flags = 0;
	greet(&first, addr);
	CHECK_EQ(write_data(0, MIB, 1), RPC_OK);
	hog(addr);
	check_data(0, MIB, 1);
	CHECK(!list_empty(&second.chan->only->flow.small));
	rio_chan_unthrottle(second.chan);
	await(&second, FLOOD);
	CHECK_EQ(second.nr_failures, 0);

	/* Together these leave with more than all of the server's buffers. */
	for (u32 i = 0; i < 5; i++) {
		rio_chan_abort(second.chan, -ECANCELED, "leaving");
		while (second.chan)
			run_briefly();
		hog(addr);
	}
	check_data(0, MIB, 1);
}

/* It asks for more than it may have under way, and then takes nothing. */
static void stall(struct peer *peer, const struct addr *addr, u32 offset)
{
	greet(peer, addr);
	rio_chan_throttle(peer->chan);
	for (u32 i = 0; i < 24; i++)
		post(peer, make_read(offset, MIB));
	for (u32 i = 0; i < 8; i++)
		CHECK_EQ(ping(&first), RPC_OK);
}

static void stalled_readers(const struct addr *addr)
{
	next.flags = 0;
	greet(&first, addr);
	CHECK_EQ(write_data(0, MIB, 1), RPC_OK);
	for (u32 i = 0; i < CROWD; i++)
		stall(&crowd[i], addr, 0);
	set_deadline(PATIENCE_S);
	check_data(0, MIB, 1);
}

/* They hold all of the pool, and would until the server's deadline. */
static void stalled_mob(const struct addr *addr)
{
	next.flags = 0;
	greet(&first, addr);
	CHECK_EQ(write_data(0, MIB, 1), RPC_OK);
	for (u32 i = 0; i < MOB; i++)
		greet(&crowd[i], addr);
	for (u32 i = 0; i < MOB; i++) {
		rio_chan_throttle(crowd[i].chan);
		for (u32 j = 0; j < 8; j++)
			post(&crowd[i], make_read(0, MIB));
		CHECK_EQ(ping(&first), RPC_OK);
	}
	set_deadline(PATIENCE_S);
	check_data(0, MIB, 1);
}

/* Neither pings, while the server's timeout passes four times. */
static void quiet_clients(const struct addr *addr)
{
	dial(&second, addr);
	greet(&first, addr);
	while (first.nr_probes < 3 * RIO_DEPTH_DEFAULT) {
		CHECK(first.chan);
		run_briefly();
	}
	CHECK_EQ(ping(&first), RPC_OK);
	CHECK_EQ(second.nr_probes, 0);
	CHECK_EQ(ping(&second), RPC_E_NO_HELLO);
}

/* With buffers kept, these would leave the last reader a share of one read. */
static void stalled_short_readers(const struct addr *addr)
{
	next.flags = 0;
	greet(&first, addr);
	CHECK_EQ(write_data(0, MIB, 1), RPC_OK);
	CHECK_EQ(write_data(MIB, 100, 2), RPC_OK);
	CHECK_EQ(call(&first, make_read(MIB, MIB)), RPC_OK);
	CHECK_EQ(le32_to_cpu(first.read.len), 100);
	CHECK(!memcmp(first.bytes + sizeof(first.read), data, 100));
	for (u32 i = 0; i < 8; i++)
		stall(&crowd[i], addr, i % 2 ? MIB : 2 * MIB);

	set_deadline(PATIENCE_S);
	stall(&second, addr, 0);
	while (second.chan->only->flow.acks.count[RIO_ACK_ARRIVED] < 4)
		run_briefly();
}

static bool try_to_greet(struct peer *peer, const struct addr *addr)
{
	dial(peer, addr);
	post(peer, make_hello(1, 0));
	while (peer->chan && !peer->nr_answers)
		run_briefly();
	return peer->nr_answers;
}

/* The server has room for two. One that is short of memory rejects once. */
static void evictions(const struct addr *addr)
{
	struct peer *idle = &second;

	greet(&first, addr);
	greet(idle, addr);
	for (u32 i = 0; i < 3; idle = &crowd[i++]) {
		/* Lets the server's coarse clock tick. */
		run_briefly();
		CHECK_EQ(ping(&first), RPC_OK);
		CHECK(try_to_greet(&crowd[i], addr) ||
		      try_to_greet(&crowd[i], addr));
		set_deadline(PATIENCE_S);
		while (idle->chan && first.chan)
			run_briefly();
	}
	CHECK_EQ(ping(&first), RPC_OK);
}

/* Returns the server's count afterwards, as another connection sees it. */
static u64 ack_in_reverse(const struct addr *addr)
{
	struct rio_ack_ring *acks;
	u64 *older, *newer, xid;

	greet(&first, addr);
	greet(&second, addr);
	CHECK_EQ(write_data(0, 65536, 1), RPC_OK);
	acks = &second.chan->only->flow.acks;
	second.discards = true;
	rio_chan_throttle(second.chan);
	post(&second, make_read(0, 65536));
	post(&second, make_read(0, 65536));
	while (acks->count[RIO_ACK_ARRIVED] < 2)
		run_briefly();

	older = &acks->xid[acks->head];
	newer = &acks->xid[(acks->head + 1) % acks->depth];
	xid = *older;
	*older = *newer;
	*newer = xid;
	rio_chan_unthrottle(second.chan);
	while (second.chan && !rio_chan_idle(second.chan))
		run_briefly();

	/* The server has seen the acks when it answers this, or hangs up. */
	if (second.chan)
		post(&second, make_bare(RPC_PING, sizeof(req.hdr)));
	while (second.chan && second.nr_answers < 4)
		run_briefly();
	check_data(0, 65536, 1);
	CHECK_EQ(call(&first, make_bare(RPC_USAGE, sizeof(req.hdr))), RPC_OK);
	return le64_to_cpu(first.usage.acks_out_of_order);
}

static void lenient_acks(const struct addr *addr)
{
	CHECK_EQ(ack_in_reverse(addr), 1);
	CHECK(second.chan);
	CHECK_EQ(le64_to_cpu(first.usage.frames_refused), 0);
}

static void strict_acks(const struct addr *addr)
{
	CHECK_EQ(ack_in_reverse(addr), 1);
	CHECK(!second.chan);
	CHECK_EQ(le64_to_cpu(first.usage.frames_refused), 1);
}

static void write_unflushed(const struct addr *addr)
{
	greet(&first, addr);
	CHECK_EQ(write_data(100, MIB, 7), RPC_OK);
}

static void read_back(const struct addr *addr)
{
	greet(&first, addr);
	CHECK_EQ(le32_to_cpu(first.rsp.loss_epoch), 1);
	check_data(100, MIB, 7);
}

static void fill_disk(const struct addr *addr)
{
	u32 status;

	write_unflushed(addr);
	next.inode++;
	next.flags = 0;
	for (u32 len = MIB; len >= RPC_BLOCK_SIZE; len /= 16) {
		do {
			next.index++;
			status = write_data(0, len, 1);
		} while (!status);
		CHECK_EQ(status, RPC_E_NO_SPACE);
	}
	CHECK(next.index > 4);
	CHECK_EQ(call(&first, make_file(RPC_FLUSH, sizeof(struct rpc_file))),
		 RPC_OK);
}

/* Deletions that free nothing must not take the last of the journal's room. */
static void delete_filler(const struct addr *addr)
{
	u64 filler = next.inode + 1;

	greet(&first, addr);
	for (next.inode = 100; !first.nr_failures;) {
		u32 nr_answers = first.nr_answers + RPC_CALLS_MAX;

		for (u32 slot = 0; slot < RPC_CALLS_MAX; slot++, next.inode++) {
			next.mutation.slot = slot;
			post(&first, make_cut(RPC_DELETE, 0));
		}
		await(&first, nr_answers);
	}
	CHECK_EQ(call(&first, make_cut(RPC_DELETE, 0)), RPC_E_NO_SPACE);

	next.inode = filler;
	next.flags = 0;
	CHECK_EQ(call(&first, make_cut(RPC_DELETE, 0)), RPC_OK);
	next.inode++;
	for (next.index = 0; next.index < 4; next.index++)
		CHECK_EQ(write_data(0, MIB, 1), RPC_OK);
}

/* All ask for as much as they can get, until the mean share is reached. */
static void throng(const struct addr *addr)
{
	u32 asked[THRONG] = {}, total = 0, least = ~0U;
	struct rio_stats stats;

	negotiates = true;
	for (u32 i = 0; i < THRONG; i++)
		greet(&crowd[i], addr);
	make_data(1, THRONG_READ);
	CHECK_EQ(call(&crowd[0], make_write(0, THRONG_READ)), RPC_OK);
	for (u32 i = 0; i < THRONG; i++)
		crowd[i].nr_answers = 0;

	while (total < THRONG * THRONG_MEAN) {
		total = 0;
		for (u32 i = 0; i < THRONG; i++) {
			total += crowd[i].nr_answers;
			for (; asked[i] < crowd[i].nr_answers + THRONG_DEPTH;
			     asked[i]++)
				post(&crowd[i], make_read(0, THRONG_READ));
		}
		run_briefly();
	}
	for (u32 i = 0; i < THRONG; i++) {
		CHECK_EQ(crowd[i].nr_failures, 0);
		least = min_t(u32, least, crowd[i].nr_answers);
	}
	rio_loop_stats(loop, &stats);
	printf("The least share is %u, of a mean of %u; %llu loans came back busy.\n",
	       least, total / THRONG, stats.count[RIO_STAT_BUSY_RECEIVED]);
	CHECK(stats.count[RIO_STAT_REPLIES_RECEIVED] >= total);
	CHECK(2 * least >= total / THRONG);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "greeting", greeting },
		{ "visitor", visitor },
		{ "sizes", sizes },
		{ "fences", fences },
		{ "malformed", malformed },
		{ "flood", flood },
		{ "stalled-readers", stalled_readers },
		{ "stalled-short-readers", stalled_short_readers },
		{ "stalled-mob", stalled_mob },
		{ "quiet-clients", quiet_clients },
		{ "throng", throng },
		{ "evictions", evictions },
		{ "lenient-acks", lenient_acks },
		{ "strict-acks", strict_acks },
		{ "write-unflushed", write_unflushed },
		{ "read-back", read_back },
		{ "fill-disk", fill_disk },
		{ "delete-filler", delete_filler },
	};

	if (argc != 3) {
		fprintf(stderr, "Usage: %s IP:PORT SCENARIO\n", argv[0]);
		return 2;
	}
	return run_scenarios(scenarios, ARRAY_SIZE(scenarios), argc, argv);
}
