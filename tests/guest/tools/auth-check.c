// SPDX-License-Identifier: GPL-2.0
/*
 * Clients that prove the secret in ./secret badly, or not at all, to a running
 * chunk server.
 */
#include "proto/rpc/rpc.h"
#include "tests/guest/tools/check.h"
#include "user/auth/binding.h"
#include "user/auth/keyfile.h"
#include "user/csd/gate.h"

#define ORIGIN 77
#define LENT_SIZE (256U << 10)
#define SURPLUS 8U

struct caller {
	struct rio_chan *chan; /* NULL once it has closed */
	bool established;
	bool sending;
	int send_error;
	u32 nr_answers;
	u32 answer_len;
	union rpc_auth_answer answer;
	struct rpc_auth_client auth;
	struct rio_msg msg;
};

static struct rio_loop *loop;
static struct rpc_keyring ring;
static struct caller first, second, crowd[GATE_UNPROVED_MAX + SURPLUS];

static void stop_loop(struct rio_timer *timer)
{
	rio_loop_stop(loop);
}

static void run_briefly(void)
{
	static struct rio_timer timer = { .fire = stop_loop };

	rio_timer_start(loop, &timer, 5);
	CHECK_EQ(rio_loop_run(loop), 0);
}

static void established(struct rio_chan *chan)
{
	struct caller *caller = rio_chan_context(chan);

	caller->established = true;
}

static enum rio_verdict arrived(struct rio_chan *chan,
				struct rio_arrival *arrival)
{
	struct caller *caller = rio_chan_context(chan);

	CHECK(arrival->len <= sizeof(caller->answer) && !arrival->placed);
	memcpy(&caller->answer, arrival->head, arrival->head_len);
	caller->answer_len = arrival->len;
	caller->nr_answers++;
	return RIO_TAKEN;
}

static void closed(struct rio_chan *chan, int error, const char *why)
{
	struct caller *caller = rio_chan_context(chan);

	caller->chan = NULL;
}

static void sent(struct rio_msg *msg, int error)
{
	struct caller *caller = container_of(msg, struct caller, msg);

	caller->sending = false;
	caller->send_error = error;
}

static void begin(const struct rio_config *config)
{
	if (loop)
		rio_loop_destroy(loop);
	CHECK_EQ(rio_loop_create(config, &loop, NULL), 0);
	CHECK_EQ(keyfile_read("secret", &ring, NULL), 0);
}

static void dial(struct caller *caller, const struct addr *addr)
{
	static const struct rio_chan_ops ops = { established, arrived, closed };
	struct rpc_auth_setup setup = { .hmac = keyring_hmac,
					.context = &ring };

	*caller = (struct caller){};
	CHECK_EQ(rio_connect(loop, addr, &ops, caller, &caller->chan, NULL), 0);
	while (caller->chan && !caller->established)
		run_briefly();
	CHECK(caller->chan);

	setup.key_ids[0] = ring.keys[0].id;
	arc4random_buf(setup.nonce, sizeof(setup.nonce));
	binding_read(caller->chan, &setup.ends.client, &setup.ends.server);
	rpc_auth_client_start(&caller->auth, &setup, ORIGIN, 1);
}

static void await_close(struct caller *caller)
{
	while (caller->chan)
		run_briefly();
}

/* Returns the answer's status, or -1 if the server hangs up instead. */
static int call_with(struct caller *caller, const struct rio_msg *msg)
{
	u32 nr_answers = caller->nr_answers;

	CHECK(caller->chan);
	caller->msg = *msg;
	caller->msg.done = sent;
	caller->sending = true;
	CHECK_EQ(rio_send(caller->chan, &caller->msg), 0);
	while (caller->chan &&
	       (caller->sending || caller->nr_answers == nr_answers))
		run_briefly();
	if (caller->nr_answers == nr_answers)
		return -1;
	return le32_to_cpu(caller->answer.rsp.status);
}

static int call(struct caller *caller, const struct rpc_hdr *hdr)
{
	return call_with(caller, &(struct rio_msg){
					 .head = hdr,
					 .head_len = le32_to_cpu(hdr->len) });
}

static int ask(struct caller *caller, u32 type)
{
	struct rpc_hello request = {};

	rpc_hdr_encode(&request.hdr, type, rpc_request_size(type), ORIGIN, 2);
	return call(caller, &request.hdr);
}

static void take_answer(struct caller *caller)
{
	CHECK_EQ(rpc_auth_client_step(&caller->auth, &caller->answer,
				      caller->answer_len, caller->answer_len),
		 RPC_AUTH_OK);
}

static void challenge(struct caller *caller)
{
	CHECK_EQ(call(caller, &caller->auth.challenge.hdr), RPC_OK);
	take_answer(caller);
}

/* It is the session, behind the gate, that misses the greeting. */
static void check_passed(struct caller *caller)
{
	CHECK_EQ(ask(caller, RPC_PING), RPC_E_NO_HELLO);
}

static void dial_and_prove(struct caller *caller, const struct addr *addr)
{
	dial(caller, addr);
	challenge(caller);
	CHECK_EQ(call(caller, &caller->auth.prove.hdr), RPC_OK);
	take_answer(caller);
	check_passed(caller);
}

static void check_denied(struct caller *caller, int status)
{
	CHECK_EQ(status, RPC_E_DENIED);
	CHECK_EQ(caller->answer_len, sizeof(struct rpc_response));
	CHECK_EQ(ask(caller, RPC_READ), -1);
}

static void missing(const struct addr *addr)
{
	begin(&RIO_CONFIG_DEFAULT);
	dial(&first, addr);
	check_denied(&first, ask(&first, RPC_HELLO));
	dial(&first, addr);
	challenge(&first);
	check_denied(&first, ask(&first, RPC_READ));
}

static void unknown_key(const struct addr *addr)
{
	begin(&RIO_CONFIG_DEFAULT);
	ring.keys[0].id++;
	dial(&first, addr);
	check_denied(&first, call(&first, &first.auth.challenge.hdr));
}

static void wrong(const struct addr *addr)
{
	begin(&RIO_CONFIG_DEFAULT);
	ring.keys[0].secret[0] ^= 1;
	dial(&first, addr);
	challenge(&first);
	check_denied(&first, call(&first, &first.auth.prove.hdr));
}

static void replayed(const struct addr *addr)
{
	begin(&RIO_CONFIG_DEFAULT);
	dial_and_prove(&first, addr);
	dial(&second, addr);
	CHECK_EQ(call(&second, &first.auth.challenge.hdr), RPC_OK);
	check_denied(&second, call(&second, &first.auth.prove.hdr));
}

static void out_of_turn(const struct addr *addr)
{
	begin(&RIO_CONFIG_DEFAULT);
	dial_and_prove(&first, addr);
	dial(&second, addr);
	check_denied(&second, call(&second, &first.auth.prove.hdr));
	CHECK_EQ(call(&first, &first.auth.prove.hdr), -1);
}

/* The key and both nonces are right. Only the connection is another. */
static void relayed(const struct addr *addr)
{
	begin(&RIO_CONFIG_DEFAULT);
	dial(&first, addr);
	dial(&second, addr);
	second.auth = first.auth;
	challenge(&second);
	check_denied(&second, call(&second, &second.auth.prove.hdr));
}

/* The server neither fetches a write's data, nor fills a read's sink. */
static void offer_memory(const struct addr *addr, u32 type)
{
	struct rpc_write request = { .range.len = cpu_to_le32(LENT_SIZE) };
	struct rio_buf buf = {};
	struct rio_msg msg = { &request, rpc_request_size(type),
			       .request = true };

	CHECK(rio_buf_get(loop, &buf, LENT_SIZE, NULL));
	memset(buf.data, 'x', LENT_SIZE);
	if (type == RPC_WRITE) {
		msg.buf = &buf;
		msg.body = buf.data;
		msg.body_len = LENT_SIZE;
	} else {
		msg.sink = &buf;
	}
	rpc_hdr_encode(&request.hdr, type, msg.head_len + msg.body_len, ORIGIN,
		       2);
	dial(&first, addr);
	challenge(&first);
	CHECK_EQ(call_with(&first, &msg), -1);
	CHECK(first.send_error);
	for (u32 i = 0; i < LENT_SIZE; i++)
		CHECK_EQ(((u8 *)buf.data)[i], 'x');
	rio_buf_put(loop, &buf);
}

static void memory(const struct addr *addr)
{
	begin(&RIO_CONFIG_V1);
	offer_memory(addr, RPC_WRITE);
	begin(&RIO_CONFIG_DEFAULT);
	offer_memory(addr, RPC_WRITE);
	offer_memory(addr, RPC_READ);
}

/* For a server with one thread. */
static void silent_crowd(const struct addr *addr)
{
	begin(&RIO_CONFIG_V1);
	dial_and_prove(&first, addr);
	for (u32 i = 0; i < ARRAY_SIZE(crowd); i++)
		dial(&crowd[i], addr);
	for (u32 i = 0; i < SURPLUS; i++)
		await_close(&crowd[i]);
	dial_and_prove(&second, addr);
	for (u32 i = 0; i < ARRAY_SIZE(crowd); i++)
		await_close(&crowd[i]);
	check_passed(&first);
	check_passed(&second);
}

/* For a server with room for three connections. */
static void full_server(const struct addr *addr)
{
	begin(&RIO_CONFIG_V1);
	dial_and_prove(&first, addr);
	dial_and_prove(&second, addr);
	for (u32 i = 0; i < SURPLUS; i++)
		dial(&crowd[i], addr);
	check_passed(&first);
	check_passed(&second);
}

/* Says "proved", and then waits for the server to hang up. */
static void linger(const struct addr *addr)
{
	begin(&RIO_CONFIG_DEFAULT);
	dial_and_prove(&first, addr);
	fputs("proved\n", stderr);
	await_close(&first);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "missing", missing },
		{ "unknown-key", unknown_key },
		{ "wrong", wrong },
		{ "replayed", replayed },
		{ "out-of-turn", out_of_turn },
		{ "relayed", relayed },
		{ "memory", memory },
		{ "silent-crowd", silent_crowd },
		{ "full-server", full_server },
		{ "linger", linger },
	};

	return run_scenarios(scenarios, ARRAY_SIZE(scenarios), argc, argv);
}
