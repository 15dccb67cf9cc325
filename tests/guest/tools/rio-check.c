// SPDX-License-Identifier: GPL-2.0
/* The promises of user/rio/rio.h, with both ends of a connection in one loop. */
#include "check.h"
#include "proto/rpc/rpc.h"
#include "user/rio/conn.h"

#define MESSAGES_MAX 40
#define SMALL 100
#define LARGE 20000

struct message {
	struct rpc_hdr hdr;
	struct rio_msg msg;
	struct rio_buf buf;
	struct rio_fetch fetch;
	enum rio_verdict verdict;
	int nr_sent, send_error;
	int nr_fetched, fetch_error;
	int arrival; /* its place among those accepted, from 1 */
};

static struct pair {
	struct rio_loop *loop;
	struct rio_chan *sender, *receiver;
	int sender_error, receiver_error;
	int nr_arrivals, nr_holds;
	struct message messages[MESSAGES_MAX];
} pair;

static struct message *const messages = pair.messages;

/* Every callback stops the loop, so the condition is seen as soon as it holds. */
#define RUN_UNTIL(condition)                                  \
	do {                                                  \
		while (!(condition))                          \
			CHECK_EQ(rio_loop_run(pair.loop), 0); \
	} while (0)

static void sent(struct rio_msg *msg, int error)
{
	struct message *m = container_of(msg, struct message, msg);

	m->nr_sent++;
	m->send_error = error;
	rio_buf_put(pair.loop, &m->buf);
	rio_loop_stop(pair.loop);
}

static void fetched(struct rio_fetch *fetch, int error)
{
	struct message *m = container_of(fetch, struct message, fetch);

	m->nr_fetched++;
	m->fetch_error = error;
	rio_loop_stop(pair.loop);
}

static enum rio_verdict arrived(struct rio_chan *chan,
				struct rio_arrival *arrival)
{
	const struct rpc_hdr *hdr = arrival->head;
	struct message *m = &messages[le64_to_cpu(hdr->xid)];

	if (m->verdict == RIO_HOLD)
		pair.nr_holds++;
	else
		m->arrival = ++pair.nr_arrivals;
	m->fetch.skip = sizeof(*hdr);
	m->fetch.done = fetched;
	arrival->fetch = &m->fetch;
	rio_loop_stop(pair.loop);
	return m->verdict;
}

static void established(struct rio_chan *chan)
{
	if (chan != pair.sender)
		pair.receiver = chan;
	rio_loop_stop(pair.loop);
}

static void closed(struct rio_chan *chan, int error, const char *why)
{
	if (chan == pair.sender)
		pair.sender_error = error;
	else
		pair.receiver_error = error;
	rio_loop_stop(pair.loop);
}

static void *accept_any(void *context, struct rio_chan *chan)
{
	return context;
}

static void pair_open(const struct addr *addr, struct rio_config config)
{
	static const struct rio_listener_ops ops = {
		.accept = accept_any,
		.chan = { established, arrived, closed },
	};
	struct rio_listener *listener;

	memset(&pair, 0, sizeof(pair));
	config.strict_acks = true;
	CHECK_EQ(rio_loop_create(&config, &pair.loop, NULL), 0);
	CHECK_EQ(rio_listen(pair.loop, addr, &ops, &pair, &listener, NULL), 0);
	CHECK_EQ(rio_connect(pair.loop, addr, &ops.chan, NULL, &pair.sender,
			     NULL),
		 0);
	RUN_UNTIL(pair.receiver);
}

static void pair_close(void)
{
	for (int i = 0; i < MESSAGES_MAX; i++)
		if (messages[i].nr_fetched)
			rio_buf_put(pair.loop, &messages[i].fetch.buf);
	rio_loop_destroy(pair.loop);
	for (int i = 0; i < MESSAGES_MAX; i++) {
		CHECK(messages[i].nr_sent <= 1);
		CHECK(messages[i].nr_fetched <= 1);
	}
}

static void send_message(int i, u32 len, enum rio_verdict verdict)
{
	struct message *m = &messages[i];
	u32 body_len = len - sizeof(m->hdr);

	rpc_hdr_encode(&m->hdr, RPC_ECHO, len, 1, i);
	CHECK(rio_buf_get(pair.loop, &m->buf, body_len, NULL));
	memset(m->buf.data, i + 1, body_len);
	m->verdict = verdict;
	m->msg = (struct rio_msg){
		.head = &m->hdr,
		.head_len = sizeof(m->hdr),
		.body = m->buf.data,
		.body_len = body_len,
		.buf = &m->buf,
		.done = sent,
	};
	CHECK_EQ(rio_send(pair.sender, &m->msg), 0);
}

/* Also: a discard behind a fetch that waits is acked after it. */
static void small_passes_waiting_fetch(const struct addr *addr)
{
	struct rio_config config = RIO_CONFIG_V1;

	config.pool_mib = 8;
	pair_open(addr, config);
	send_message(0, 8 << 20, RIO_FETCH);
	RUN_UNTIL(messages[0].nr_sent);

	/* The sinks are used up, and the sources are not. */
	send_message(1, LARGE, RIO_FETCH);
	send_message(2, LARGE, RIO_DISCARD);
	send_message(3, SMALL, RIO_TAKEN);
	RUN_UNTIL(messages[3].arrival);
	CHECK_EQ(messages[1].nr_fetched, 0);
	CHECK_EQ(pair.receiver->only->flow.stats.count[RIO_STAT_READ_ACKS_SENT],
		 1);

	rio_buf_put(pair.loop, &messages[0].fetch.buf);
	RUN_UNTIL(messages[2].nr_sent);
	CHECK_EQ(messages[2].send_error, 0);
	CHECK_EQ(messages[1].nr_fetched, 1);
	CHECK_EQ(((u8 *)messages[1].fetch.buf.data)[LARGE - 25], 2);
	pair_close();
}

static void held_replay_oldest_first(const struct addr *addr)
{
	pair_open(addr, RIO_CONFIG_V1);
	send_message(0, SMALL, RIO_HOLD);
	for (int i = 1; i < 20; i++)
		send_message(i, SMALL, RIO_TAKEN);
	RUN_UNTIL(pair.nr_holds);
	CHECK_EQ(pair.nr_arrivals, 0);

	messages[0].verdict = RIO_TAKEN;
	rio_chan_unthrottle(pair.receiver);
	RUN_UNTIL(pair.nr_arrivals == 20);
	for (int i = 0; i < 20; i++)
		CHECK_EQ(messages[i].arrival, i + 1);
	pair_close();
}

static void cancel_only_while_queued(const struct addr *addr)
{
	pair_open(addr, RIO_CONFIG_V1);
	for (int i = 0; i < 10; i++)
		send_message(i, LARGE, i ? RIO_DISCARD : RIO_HOLD);
	RUN_UNTIL(pair.nr_holds);
	CHECK_EQ(rio_cancel(pair.sender, &messages[7].msg), -EBUSY);
	CHECK_EQ(rio_cancel(pair.sender, &messages[8].msg), 0);

	messages[0].verdict = RIO_DISCARD;
	rio_chan_unthrottle(pair.receiver);
	RUN_UNTIL(messages[9].nr_sent);
	CHECK_EQ(messages[7].nr_sent, 1);
	CHECK_EQ(messages[8].nr_sent + messages[8].arrival, 0);
	pair_close();
}

static void unacked_send_times_out(const struct addr *addr)
{
	struct rio_config config = RIO_CONFIG_V1;

	config.ack_timeout_ms = 300;
	pair_open(addr, config);
	for (int i = 0; i < 12; i++)
		send_message(i, LARGE, RIO_HOLD);
	RUN_UNTIL(pair.sender_error && pair.receiver_error);
	CHECK_EQ(pair.sender_error, -ETIMEDOUT);
	CHECK_EQ(pair.receiver_error, -ECONNRESET);
	for (int i = 0; i < 12; i++)
		CHECK_EQ(messages[i].send_error, -ETIMEDOUT);
	pair_close();
}

static void send_without_credit_times_out(const struct addr *addr)
{
	struct rio_config config = RIO_CONFIG_V1;

	config.ack_timeout_ms = 300;
	pair_open(addr, config);
	for (int i = 0; i < 12; i++)
		send_message(i, SMALL, RIO_HOLD);
	RUN_UNTIL(pair.sender_error);
	for (u32 i = 0; i < 12; i++)
		CHECK_EQ(messages[i].send_error,
			 i < config.terms.depth ? 0 : -ETIMEDOUT);
	pair_close();
}

static void refusal_with(const struct addr *addr, bool no_windows)
{
	struct rio_config config = RIO_CONFIG_V1;

	config.no_windows = no_windows;
	pair_open(addr, config);
	for (int i = 0; i < 12; i++)
		send_message(i, 1 << 20, i == 5 ? RIO_REFUSE : RIO_FETCH);
	RUN_UNTIL(pair.sender_error && pair.receiver_error);
	CHECK_EQ(pair.receiver_error, -EPROTO);
	for (int i = 0; i < 12; i++) {
		CHECK_EQ(messages[i].nr_sent, 1);
		CHECK_EQ(messages[i].nr_fetched, i < 5);
	}
	CHECK(messages[5].send_error);
	pair_close();
}

static void refusal_completes_all(const struct addr *addr)
{
	refusal_with(addr, false);
	refusal_with(addr, true);
}

/* T15: its completion has the id of a READ, but nothing was read. */
static void failed_read_delivers_nothing(const struct addr *addr)
{
	struct rio_input *held;

	pair_open(addr, RIO_CONFIG_V1);
	send_message(0, LARGE, RIO_HOLD);
	RUN_UNTIL(pair.nr_holds);
	held = list_entry(pair.receiver->only->flow.input.next,
			  struct rio_input, link);
	held->frame.remote.rkey ^= 1;

	messages[0].verdict = RIO_FETCH;
	rio_chan_unthrottle(pair.receiver);
	RUN_UNTIL(messages[0].nr_fetched);
	CHECK(messages[0].fetch_error);
	RUN_UNTIL(pair.sender_error && pair.receiver_error);
	CHECK(messages[0].send_error);
	pair_close();
}

static void bad_sends_are_refused(const struct addr *addr)
{
	struct rpc_hdr hdr;
	struct rio_msg msg = { .head = &hdr, .head_len = sizeof(hdr) };

	pair_open(addr, RIO_CONFIG_V1);
	rpc_hdr_encode(&hdr, RPC_ECHO, LARGE, 1, 0);
	CHECK_EQ(rio_send(pair.sender, &msg), -EINVAL);
	msg.body = &pair;
	msg.body_len = LARGE - sizeof(hdr);
	CHECK_EQ(rio_send(pair.sender, &msg), -EINVAL);
	msg.body_len = RIO_MSG_MAX;
	CHECK_EQ(rio_send(pair.sender, &msg), -EMSGSIZE);

	rpc_hdr_encode(&hdr, RPC_ECHO, sizeof(hdr), 1, 0);
	msg.body_len = 0;
	rio_chan_abort(pair.sender, -ECANCELED, "enough");
	CHECK_EQ(rio_send(pair.sender, &msg), -ENOTCONN);
	pair_close();
	CHECK_EQ(pair.sender_error, -ECANCELED);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "small-passes-waiting-fetch", small_passes_waiting_fetch },
		{ "held-replay-oldest-first", held_replay_oldest_first },
		{ "cancel-only-while-queued", cancel_only_while_queued },
		{ "unacked-send-times-out", unacked_send_times_out },
		{ "no-credit-times-out", send_without_credit_times_out },
		{ "refusal-completes-all", refusal_completes_all },
		{ "failed-read-delivers-nothing",
		  failed_read_delivers_nothing },
		{ "bad-sends-are-refused", bad_sends_are_refused },
	};

	return run_scenarios(scenarios, ARRAY_SIZE(scenarios), argc, argv);
}
