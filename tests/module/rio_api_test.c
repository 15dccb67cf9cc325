// SPDX-License-Identifier: GPL-2.0
/*
 * The parts of the transport's API that no other client shows. Both ends are in
 * this module; loading it runs the case that name= gives, and fails with it.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/delay.h>
#include <linux/inet.h>
#include <linux/module.h>
#include <linux/prandom.h>
#include <linux/timer.h>
#include <net/net_namespace.h>
#include <rio/rio.h>

#include "proto/rpc/rpc.h"

#define NR_MSGS 12
#define LARGE (4 * PAGE_SIZE)
#define ACK_TIMEOUT_MS 3000

#define expect(condition) check(condition, __LINE__)

/* Waits, for 20 seconds at most. */
#define eventually(condition)                                       \
	({                                                          \
		unsigned long __end = jiffies + 20 * HZ;            \
		while (!(condition) && time_before(jiffies, __end)) \
			msleep(20);                                 \
		expect(condition);                                  \
	})

struct test_msg {
	struct rio_msg msg;
	struct rpc_hdr hdr;
	atomic_t completions;
	int err;
};

struct test_end {
	struct rio_chan *chan;
	int err;
};

static char *addr;
module_param(addr, charp, 0);
MODULE_PARM_DESC(addr, "An address of an RDMA device");

static char *name;
module_param(name, charp, 0);
MODULE_PARM_DESC(name, "The case to run");

static unsigned int cycles = 100;
module_param(cycles, uint, 0);
MODULE_PARM_DESC(cycles, "Rounds of the cases \"cycles\" and \"moves\"");

static unsigned int seed;
module_param(seed, uint, 0);
MODULE_PARM_DESC(seed, "Decides when and how it aborts them");

static struct sockaddr_storage where;
static struct rio_listener *listener;
static struct test_end client, server;
static struct test_msg msgs[NR_MSGS];
static struct bio_vec vec[LARGE / PAGE_SIZE + 1];
static void *body;
static bool failed, refusing, receiving, unordered, probing;
static atomic_t nr_seen;

static bool check(bool good, int line)
{
	if (!good) {
		pr_err("line %d failed\n", line);
		failed = true;
	}
	return good;
}

static void on_done(struct rio_msg *msg, int err)
{
	struct test_msg *test = container_of(msg, struct test_msg, msg);

	expect(!READ_ONCE(client.err));
	test->err = err;
	atomic_inc_return(&test->completions);
}

static enum rio_verdict on_incoming(struct rio_chan *chan, void *priv,
				    struct rio_incoming *in)
{
	const struct rpc_hdr *hdr = in->head;
	u32 index = atomic_fetch_inc(&nr_seen);

	if (!expect(unordered || le64_to_cpu(hdr->xid) == index) || !receiving)
		return RIO_DISCARD;

	if (index == RIO_DEPTH_DEFAULT - 1)
		expect(atomic_read(&msgs[0].completions));
	if (probing) {
		rio_chan_probe(chan);
		rio_chan_probe(chan);
	}
	in->msg = &msgs[index].msg;
	return RIO_RECEIVE;
}

static void on_closed(struct rio_chan *chan, void *priv, int err,
		      const char *why)
{
	struct test_end *end = priv;

	WRITE_ONCE(end->err, err);
}

static const struct rio_chan_ops ops = {
	.incoming = on_incoming,
	.closed = on_closed,
};

static int on_accept(struct rio_chan *chan, void *priv,
		     struct rio_chan_attr *attr)
{
	if (refusing)
		return -ENOMEM;
	attr->ops = priv;
	attr->priv = &server;
	WRITE_ONCE(server.chan, chan);
	return 0;
}

static struct rio_msg *prepare(u32 index, u32 body_len)
{
	struct test_msg *test = &msgs[index];

	rpc_hdr_encode(&test->hdr, RPC_DISCARD, sizeof(test->hdr) + body_len, 1,
		       index);
	test->msg.head = &test->hdr;
	test->msg.head_len = sizeof(test->hdr);
	test->msg.done = on_done;
	test->msg.body = (struct rio_buf){ .vec = vec,
					   .iter.bi_size = body_len };
	return &test->msg;
}

static u64 counter(struct test_end *end, enum rio_stat stat)
{
	struct rio_stats stats = {};

	rio_chan_add_stats(end->chan, &stats);
	return stats.count[stat];
}

static bool throttle_server(void)
{
	if (!eventually(rio_chan_max_pages(client.chan)))
		return false;
	rio_chan_throttle(READ_ONCE(server.chan));
	return true;
}

static void test_throttle(void)
{
	if (!throttle_server())
		return;
	for (u32 i = 0; i < NR_MSGS; i++)
		expect(rio_chan_send(client.chan, prepare(i, 0)) ==
		       (i < RIO_DEPTH_DEFAULT ? 0 : -EINPROGRESS));
	eventually(counter(&server, RIO_STAT_IMMEDIATES_RECEIVED) ==
		   RIO_DEPTH_DEFAULT);
	expect(rio_chan_flush(client.chan, HZ / 10) == -ETIMEDOUT);
	expect(!atomic_read(&nr_seen));
	expect(!rio_chan_cancel(client.chan, &msgs[NR_MSGS - 1].msg));

	rio_chan_unthrottle(server.chan);
	expect(!rio_chan_flush(client.chan, 20 * HZ));
	eventually(atomic_read(&nr_seen) == NR_MSGS - 1);
	for (u32 i = 0; i < NR_MSGS; i++)
		eventually(atomic_read(&msgs[i].completions) ==
			   (i >= RIO_DEPTH_DEFAULT && i < NR_MSGS - 1));
}

/* The first of the held messages completes before the last is offered. */
static void test_budget(void)
{
	if (!throttle_server())
		return;
	for (u32 i = 0; i < RIO_DEPTH_DEFAULT; i++)
		expect(!rio_chan_send(client.chan, prepare(i, 0)));
	eventually(counter(&server, RIO_STAT_IMMEDIATES_RECEIVED) ==
		   RIO_DEPTH_DEFAULT);
	receiving = true;
	rio_chan_unthrottle(server.chan);
	eventually(atomic_read(&msgs[RIO_DEPTH_DEFAULT - 1].completions));
}

static struct rio_vitals vitals(struct test_end *end)
{
	struct rio_vitals vitals;

	rio_chan_vitals(end->chan, &vitals);
	return vitals;
}

/* A probe is no sign of life for either side; a frame is, even a held one. */
static void test_probe(void)
{
	u64 start = get_jiffies_64();

	if (!throttle_server())
		return;
	for (u32 i = 0; i < NR_MSGS; i++)
		rio_chan_probe(client.chan);
	eventually(!vitals(&client).probing);
	expect(!vitals(&client).heard_at && !vitals(&server).heard_at);

	expect(!rio_chan_send(client.chan, prepare(0, 0)));
	eventually(vitals(&server).heard_at >= start);
	expect(!READ_ONCE(client.err));
}

/*
 * A READ lies between a probe and the one that waits for it, and the caller has
 * arranged that it is held for a second. The first probe must not end it.
 */
static void test_read_between_probes(void)
{
	struct rio_msg *msg = prepare(1, LARGE);
	unsigned long start;

	if (!eventually(rio_chan_max_pages(client.chan)))
		return;
	prepare(0, LARGE);
	msgs[1].hdr.xid = 0;
	receiving = true;
	probing = true;
	start = jiffies;
	expect(rio_chan_send(client.chan, msg) == -EINPROGRESS);
	eventually(atomic_read(&msgs[0].completions));
	expect(time_after_eq(jiffies, start + HZ));
	eventually(atomic_read(&msgs[1].completions) &&
		   !vitals(&server).probing);
}

/* iWARP lets the connector send first, so the listener's message may wait. */
static void test_listener_first(void)
{
	if (!eventually(READ_ONCE(server.chan) &&
			rio_chan_max_pages(server.chan) &&
			rio_chan_max_pages(client.chan)))
		return;
	unordered = true;
	expect(!rio_chan_send(server.chan, prepare(0, 0)));
	msleep(200);
	expect(!rio_chan_send(client.chan, prepare(1, 0)));
	eventually(atomic_read(&nr_seen) == 2);
	expect(!READ_ONCE(client.err) && !READ_ONCE(server.err));
}

static void test_ack_deadline(void)
{
	if (!throttle_server())
		return;
	expect(rio_chan_next_timeout(client.chan) == MAX_SCHEDULE_TIMEOUT);
	expect(rio_chan_send(client.chan, prepare(0, LARGE)) == -EINPROGRESS);
	expect(rio_chan_cancel(client.chan, &msgs[0].msg) == -EBUSY);
	expect(rio_chan_next_timeout(client.chan) <=
	       msecs_to_jiffies(ACK_TIMEOUT_MS));

	eventually(READ_ONCE(client.err) == -ETIMEDOUT);
	expect(atomic_read(&msgs[0].completions) == 1);
	expect(msgs[0].err == -ETIMEDOUT);
	expect(!counter(&server, RIO_STAT_READ_ACKS_SENT));
}

static void test_abort(void)
{
	if (!throttle_server())
		return;
	for (u32 i = 0; i < NR_MSGS - 1; i++)
		expect(rio_chan_send(client.chan, prepare(i, LARGE)) ==
		       -EINPROGRESS);
	rio_chan_abort(client.chan, -ECANCELED, "a test");
	expect(rio_chan_send(client.chan, prepare(NR_MSGS - 1, 0)) ==
	       -ENOTCONN);
	expect(rio_chan_flush(client.chan, HZ) == -ECANCELED);

	eventually(READ_ONCE(client.err) == -ECANCELED);
	for (u32 i = 0; i < NR_MSGS - 1; i++)
		expect(atomic_read(&msgs[i].completions) == 1 &&
		       msgs[i].err == -ECANCELED);
	eventually(READ_ONCE(server.err));
}

static void test_bad_messages(void)
{
	struct rio_msg *msg = prepare(0, 100);

	eventually(rio_chan_max_pages(client.chan));
	msg->ordered = true;
	expect(rio_chan_send(client.chan, msg) == -EOPNOTSUPP);
	msg->body.iter.bi_size = 99;
	expect(rio_chan_send(client.chan, msg) == -EINVAL);
	msg->body.iter.bi_size = RIO_MSG_MAX;
	expect(rio_chan_send(client.chan, msg) == -EMSGSIZE);
	msg->body.iter.bi_size = 101;
	msg->head_len--;
	expect(rio_chan_send(client.chan, msg) == -EINVAL);
	expect(rio_msg_describe(&msg->body, vec, 1, body + 1, PAGE_SIZE) ==
	       -E2BIG);
}

static void test_refusal(void)
{
	eventually(READ_ONCE(client.err) == -ECONNREFUSED);
	expect(rio_listener_refusals(listener) == 1);
}

/* The cases on two paths. A message's xid is its place in @msgs. */

static struct rio_msg arrivals[NR_MSGS];
static u32 offers[NR_MSGS];

static void on_arrived(struct rio_msg *msg, int err)
{
	expect(!err);
}

static enum rio_verdict on_numbered(struct rio_chan *chan, void *priv,
				    struct rio_incoming *in)
{
	const struct rpc_hdr *hdr = in->head;
	u32 index = le64_to_cpu(hdr->xid) % NR_MSGS;

	offers[atomic_read(&nr_seen) % NR_MSGS] = index;
	atomic_inc_return(&nr_seen);
	if (!receiving)
		return RIO_DISCARD;
	arrivals[index] = (struct rio_msg){
		.head_len = sizeof(*hdr),
		.body = { .vec = vec, .iter.bi_size = in->len - sizeof(*hdr) },
		.done = on_arrived,
	};
	in->msg = &arrivals[index];
	return RIO_RECEIVE;
}

static const struct rio_chan_ops numbered_ops = {
	.incoming = on_numbered,
	.closed = on_closed,
};

static void send_numbered(u32 index, u32 body_len, bool ordered)
{
	prepare(index, body_len)->ordered = ordered;
	expect(rio_chan_send(client.chan, &msgs[index].msg) == -EINPROGRESS);
}

/* The caller has arranged that the first message's READ is held for a while. */
static void test_order(void)
{
	if (!eventually(vitals(&client).nr_paths == 2))
		return;
	receiving = true;
	send_numbered(0, LARGE, true);
	eventually(atomic_read(&nr_seen) == 1);
	for (u32 i = 1; i < NR_MSGS - 1; i++)
		send_numbered(i, 0, true);
	eventually(counter(&server, RIO_STAT_EARLY_ARRIVALS) == NR_MSGS - 2);
	send_numbered(NR_MSGS - 1, 0, false);
	expect(!rio_chan_flush(client.chan, 20 * HZ));

	expect(atomic_read(&nr_seen) == NR_MSGS);
	expect(offers[1] == NR_MSGS - 1);
	for (u32 i = 2; i < NR_MSGS; i++)
		expect(offers[i] == i - 1);
}

/* The caller has arranged that a post fails now and then, which ends its path. */
static void test_moves(void)
{
	for (u32 round = 1; round <= cycles && !failed; round++) {
		if (!eventually(vitals(&client).nr_paths == 2))
			return;
		for (u32 i = 0; i < NR_MSGS; i++)
			send_numbered(i, i % 4 ? 0 : LARGE, true);
		for (u32 i = 0; i < NR_MSGS; i++) {
			eventually(atomic_read(&msgs[i].completions) == round);
			expect(!msgs[i].err && offers[i] == i);
		}
		expect(atomic_read(&nr_seen) == round * NR_MSGS);
	}
	expect(counter(&client, RIO_STAT_PATHS_LOST));
}

/* The case "cycles": connects that are ended at any moment, in every way. */

enum ending {
	END_BY_TIMER, /* in softirq context, while we post */
	END_BY_DEADLINE, /* of the connect, or else of an ack */
	END_BY_SERVER,
	END_BY_CLOSE,
	NR_ENDINGS,
};

struct cycle_end {
	struct list_head node;
	struct rio_chan *chan;
	bool connected;
	atomic_t closes;
};

/* A connect may arrive when its cycle is over. */
static LIST_HEAD(accepted);
static DEFINE_MUTEX(accepted_mutex);

static void cycle_connected(struct rio_chan *chan, void *priv)
{
	struct cycle_end *end = priv;

	expect(!end->connected && !atomic_read(&end->closes));
	end->connected = true;
}

static enum rio_verdict cycle_incoming(struct rio_chan *chan, void *priv,
				       struct rio_incoming *in)
{
	struct cycle_end *end = priv;

	expect(!atomic_read(&end->closes));
	return RIO_DISCARD;
}

static void cycle_closed(struct rio_chan *chan, void *priv, int err,
			 const char *why)
{
	struct cycle_end *end = priv;

	expect(err < 0 && why);
	atomic_inc(&end->closes);
}

static const struct rio_chan_ops cycle_ops = {
	.connected = cycle_connected,
	.incoming = cycle_incoming,
	.closed = cycle_closed,
};

static int cycle_accept(struct rio_chan *chan, void *priv,
			struct rio_chan_attr *attr)
{
	struct cycle_end *end = kzalloc(sizeof(*end), GFP_KERNEL);

	if (!end)
		return -ENOMEM;
	end->chan = chan;
	attr->ops = &cycle_ops;
	attr->priv = end;
	mutex_lock(&accepted_mutex);
	list_add(&end->node, &accepted);
	mutex_unlock(&accepted_mutex);
	return 0;
}

static void cycle_close(struct cycle_end *end)
{
	rio_chan_close(end->chan);
	expect(atomic_read(&end->closes) == 1);
}

static void cycle_close_accepted(void)
{
	struct cycle_end *end, *next;
	LIST_HEAD(ends);

	mutex_lock(&accepted_mutex);
	list_splice_init(&accepted, &ends);
	mutex_unlock(&accepted_mutex);

	list_for_each_entry_safe(end, next, &ends, node) {
		cycle_close(end);
		kfree(end);
	}
}

static void cycle_abort(struct timer_list *timer)
{
	rio_chan_abort(client.chan, -ECANCELED, "a timer");
}

static DEFINE_TIMER(cycle_timer, cycle_abort);

/* Sends, large and small in turn, whichever messages are ours again. */
static void cycle_send(int owed[NR_MSGS])
{
	for (u32 i = 0; i < NR_MSGS; i++)
		if (atomic_read_acquire(&msgs[i].completions) == owed[i])
			owed[i] += rio_chan_send(client.chan,
						 prepare(i, i % 2 * LARGE)) ==
				   -EINPROGRESS;
}

/* Keeps sending for @us, and then ends it. Returns whether it had connected. */
static bool cycle(enum ending ending, u32 us)
{
	struct cycle_end end = {};
	struct rio_chan_attr attr = { .ops = &cycle_ops, .priv = &end };
	ktime_t stop = ktime_add_us(ktime_get(), us);
	int owed[NR_MSGS] = {};

	memset(msgs, 0, sizeof(msgs));
	if (ending == END_BY_DEADLINE) {
		attr.connect_timeout_ms = us / USEC_PER_MSEC + 1;
		attr.ack_timeout_ms = 1;
	}
	end.chan = rio_chan_connect(&init_net, (struct sockaddr *)&where,
				    &attr);
	if (!expect(!IS_ERR(end.chan)))
		return false;
	client.chan = end.chan;
	if (ending == END_BY_TIMER)
		mod_timer(&cycle_timer, jiffies + usecs_to_jiffies(us / 2));

	do {
		cycle_send(owed);
		usleep_range(200, 400);
	} while (ktime_before(ktime_get(), stop));

	if (ending == END_BY_SERVER)
		cycle_close_accepted();
	cycle_send(owed);
	timer_delete_sync(&cycle_timer);
	cycle_close(&end);
	for (u32 i = 0; i < NR_MSGS; i++)
		expect(atomic_read(&msgs[i].completions) == owed[i]);
	cycle_close_accepted();
	return end.connected;
}

/* The span follows the time that a connect takes, so that half get that far. */
static void run_cycles(void)
{
	const struct rio_listener_attr listen = { .accept = cycle_accept };
	u32 span_us = 50 * USEC_PER_MSEC, nr_connected = 0, i;
	struct rnd_state random;

	listener = rio_listener_create(&init_net, (struct sockaddr *)&where,
				       &listen);
	if (!expect(!IS_ERR(listener)))
		return;
	prandom_seed_state(&random, seed);
	for (i = 0; i < cycles && !failed; i++) {
		enum ending ending = prandom_u32_state(&random) % NR_ENDINGS;
		u32 us = mul_u64_u32_shr(span_us, prandom_u32_state(&random),
					 32);

		if (cycle(ending, us)) {
			nr_connected++;
			span_us -= span_us / 5;
		} else {
			span_us = min_t(u32, span_us + span_us / 4,
					5 * USEC_PER_SEC);
		}
	}
	rio_listener_destroy(listener);
	cycle_close_accepted();

	pr_info("seed %u: %u cycles, %u of them ended during set-up\n", seed, i,
		i - nr_connected);
	expect(nr_connected && nr_connected < cycles);
}

static void run_connected(void (*test)(void))
{
	bool numbered = test == test_order || test == test_moves;
	const struct rio_listener_attr listen = {
		.accept = on_accept,
		.priv = (void *)(numbered ? &numbered_ops : &ops),
	};
	struct rio_route routes[2] = {};
	struct rio_chan_attr attr = {
		.ops = listen.priv,
		.priv = &client,
		.ack_timeout_ms = ACK_TIMEOUT_MS,
		.terms = RIO_TERMS_V1(RIO_DEPTH_DEFAULT),
	};

	if (numbered) {
		memcpy(&routes[0].remote, &where, sizeof(routes[0].remote));
		routes[1] = routes[0];
		attr.routes = routes;
		attr.nr_routes = ARRAY_SIZE(routes);
		attr.ordering = true;
		attr.terms = RIO_TERMS_DEFAULT;
		attr.terms.medium_max = 0;
		attr.ack_timeout_ms = 0;
	}
	refusing = test == test_refusal;
	listener = rio_listener_create(&init_net, (struct sockaddr *)&where,
				       &listen);
	if (!expect(!IS_ERR(listener)))
		return;
	client.chan = rio_chan_connect(&init_net, (struct sockaddr *)&where,
				       &attr);
	if (expect(!IS_ERR(client.chan))) {
		test();
		rio_chan_close(client.chan);
	}
	rio_listener_destroy(listener);
	if (server.chan)
		rio_chan_close(server.chan);
}

static const struct test_case {
	const char *name;
	void (*run)(void);
	bool connects_itself;
} cases[] = {
	{ "throttle", test_throttle },
	{ "budget", test_budget },
	{ "probe", test_probe },
	{ "read_between_probes", test_read_between_probes },
	{ "listener_first", test_listener_first },
	{ "ack_deadline", test_ack_deadline },
	{ "abort", test_abort },
	{ "bad_messages", test_bad_messages },
	{ "refusal", test_refusal },
	{ "order", test_order },
	{ "moves", test_moves },
	{ "cycles", run_cycles, true },
};

static int __init api_test_init(void)
{
	const struct test_case *test = NULL;
	struct rio_buf whole;

	for (size_t i = 0; name && i < ARRAY_SIZE(cases); i++)
		if (!strcmp(cases[i].name, name))
			test = &cases[i];
	if (!test || !addr ||
	    inet_pton_with_scope(&init_net, AF_UNSPEC, addr, "7471", &where))
		return -EINVAL;

	body = kzalloc(LARGE, GFP_KERNEL);
	if (!body)
		return -ENOMEM;
	rio_msg_describe(&whole, vec, ARRAY_SIZE(vec), body, LARGE);
	if (test->connects_itself)
		test->run();
	else
		run_connected(test->run);
	kfree(body);
	return failed ? -EBADE : 0;
}

static void __exit api_test_exit(void)
{
}

module_init(api_test_init);
module_exit(api_test_exit);

MODULE_DESCRIPTION("Tests of the riofs transport's API");
MODULE_IMPORT_NS(RIOFS_RIO);
MODULE_LICENSE("GPL");
