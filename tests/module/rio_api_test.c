// SPDX-License-Identifier: GPL-2.0
/*
 * The parts of the transport's API that no other client shows. Both ends are in
 * this module; loading it runs the case that name= gives, and fails with it.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/inet.h>
#include <linux/delay.h>
#include <linux/module.h>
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

static struct rio_listener *listener;
static struct test_end client, server;
static struct test_msg msgs[NR_MSGS];
static struct bio_vec vec[LARGE / PAGE_SIZE + 1];
static void *body;
static bool failed, refusing;
static atomic_t nr_seen;

static bool check(bool good, int line)
{
	if (!good) {
		pr_err("line %d failed\n", line);
		failed = true;
	}
	return good;
}

static enum rio_verdict on_incoming(struct rio_chan *chan, void *priv,
				    struct rio_incoming *in)
{
	const struct rpc_hdr *hdr = in->head;

	expect(le64_to_cpu(hdr->xid) == atomic_fetch_inc(&nr_seen));
	return RIO_DISCARD;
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
	attr->ops = &ops;
	attr->priv = &server;
	WRITE_ONCE(server.chan, chan);
	return 0;
}

static void on_done(struct rio_msg *msg, int err)
{
	struct test_msg *test = container_of(msg, struct test_msg, msg);

	expect(!READ_ONCE(client.err));
	test->err = err;
	atomic_inc_return(&test->completions);
}

static struct rio_msg *prepare(u32 index, u32 body_len)
{
	struct test_msg *test = &msgs[index];

	rpc_hdr_encode(&test->hdr, RPC_DISCARD, sizeof(test->hdr) + body_len, 1,
		       index);
	test->msg.head = &test->hdr;
	test->msg.head_len = sizeof(test->hdr);
	test->msg.done = on_done;
	expect(rio_msg_describe(&test->msg.body, vec, ARRAY_SIZE(vec), body,
				body_len) >= 0);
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

static const struct test_case {
	const char *name;
	void (*run)(void);
} cases[] = {
	{ "throttle", test_throttle }, { "ack_deadline", test_ack_deadline },
	{ "abort", test_abort },       { "bad_messages", test_bad_messages },
	{ "refusal", test_refusal },
};

static void run_case(const struct test_case *test, const struct sockaddr *where)
{
	const struct rio_listener_attr listen = { .accept = on_accept };
	const struct rio_chan_attr attr = {
		.ops = &ops,
		.priv = &client,
		.ack_timeout_ms = ACK_TIMEOUT_MS,
	};

	refusing = test->run == test_refusal;
	listener = rio_listener_create(&init_net, where, &listen);
	if (!expect(!IS_ERR(listener)))
		return;
	client.chan = rio_chan_connect(&init_net, where, &attr);
	if (expect(!IS_ERR(client.chan))) {
		test->run();
		rio_chan_close(client.chan);
	}
	rio_listener_destroy(listener);
	if (server.chan)
		rio_chan_close(server.chan);
}

static int __init api_test_init(void)
{
	const struct test_case *test = NULL;
	struct sockaddr_storage where = {};

	for (size_t i = 0; name && i < ARRAY_SIZE(cases); i++)
		if (!strcmp(cases[i].name, name))
			test = &cases[i];
	if (!test || !addr ||
	    inet_pton_with_scope(&init_net, AF_UNSPEC, addr, "7471", &where))
		return -EINVAL;

	body = kzalloc(LARGE, GFP_KERNEL);
	if (!body)
		return -ENOMEM;
	run_case(test, (struct sockaddr *)&where);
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
