// SPDX-License-Identifier: GPL-2.0
/*
 * A server that proves the secret in ./secret badly, or not at all, in the way
 * that its scenario names. It ends once a client has hung up on that, and fails
 * if the client sends anything but its own proof, or offers memory.
 */
#include "proto/rpc/rpc.h"
#include "tests/guest/tools/check.h"
#include "user/auth/binding.h"
#include "user/auth/keyfile.h"

#define BAIT_SIZE (256U << 10)

struct visit {
	struct rio_chan *chan;
	struct rpc_auth auth;
	u32 nr_answers;
	union rpc_auth_answer answers[2];
	struct rio_msg msgs[2];
	struct rio_buf bait;
	bool cheated;
};

/* Spoils @msg, the right answer to @request. Returns true if it has. */
typedef bool cheat_fn(struct visit *visit, const struct rpc_hdr *request,
		      union rpc_auth_answer *answer, struct rio_msg *msg);

static struct rio_loop *loop;
static struct rpc_keyring ring;
static cheat_fn *cheat;

static bool is_prove(const struct rpc_hdr *request)
{
	return le32_to_cpu(request->type) == RPC_PROVE;
}

static void *accept_visit(void *context, struct rio_chan *chan)
{
	struct rpc_auth_setup setup = { .hmac = keyring_hmac,
					.context = &ring };
	struct visit *visit = calloc(1, sizeof(*visit));

	CHECK(visit);
	setup.key_ids[0] = ring.keys[0].id;
	arc4random_buf(setup.nonce, sizeof(setup.nonce));
	binding_read(chan, &setup.ends.server, &setup.ends.client);
	rpc_auth_server_start(&visit->auth, &setup);
	visit->chan = chan;
	return visit;
}

static void sent(struct rio_msg *msg, int error)
{
	/* Without an error it would have been acked. */
	CHECK(!msg->body_len || error);
}

static enum rio_verdict arrived(struct rio_chan *chan,
				struct rio_arrival *arrival)
{
	struct visit *visit = rio_chan_context(chan);
	union rpc_auth_answer *answer = &visit->answers[visit->nr_answers];
	struct rio_msg *msg = &visit->msgs[visit->nr_answers];

	CHECK(!visit->cheated && visit->nr_answers++ < 2);
	CHECK(!arrival->loan && arrival->head_len == arrival->len);
	CHECK_EQ(rpc_auth_server_step(&visit->auth, arrival->head,
				      arrival->head_len, arrival->len, answer),
		 RPC_AUTH_OK);
	*msg = (struct rio_msg){ .head = answer,
				 .head_len = le32_to_cpu(answer->rsp.hdr.len),
				 .done = sent };
	visit->cheated = cheat(visit, arrival->head, answer, msg);
	answer->rsp.hdr.len = cpu_to_le32(msg->head_len + msg->body_len);
	rio_send(chan, msg);
	return RIO_TAKEN;
}

static void closed(struct rio_chan *chan, int error, const char *why)
{
	struct visit *visit = rio_chan_context(chan);

	if (visit->cheated)
		rio_loop_stop(loop);
	rio_buf_put(loop, &visit->bait);
	free(visit);
}

static bool has_no_secret(struct visit *visit, const struct rpc_hdr *request,
			  union rpc_auth_answer *answer, struct rio_msg *msg)
{
	answer->rsp.status = cpu_to_le32(RPC_E_UNKNOWN_TYPE);
	msg->head_len = sizeof(answer->rsp);
	return true;
}

static bool omits_proof(struct visit *visit, const struct rpc_hdr *request,
			union rpc_auth_answer *answer, struct rio_msg *msg)
{
	if (is_prove(request))
		msg->head_len = sizeof(answer->rsp);
	return is_prove(request);
}

static bool errs(struct visit *visit, const struct rpc_hdr *request,
		 union rpc_auth_answer *answer, struct rio_msg *msg)
{
	if (is_prove(request))
		answer->prove.proof[RPC_PROOF_SIZE - 1] ^= 1;
	return is_prove(request);
}

/* It keeps the answers of its first visit, which it cuts short, for the next. */
static bool replays(struct visit *visit, const struct rpc_hdr *request,
		    union rpc_auth_answer *answer, struct rio_msg *msg)
{
	static struct visit recorded;

	if (!recorded.nr_answers && is_prove(request)) {
		recorded = *visit;
		rio_chan_abort(visit->chan, -ECANCELED, "recorded");
	} else if (recorded.nr_answers && !is_prove(request)) {
		answer->challenge.choice = recorded.auth.transcript.choice;
		visit->auth.transcript.choice = answer->challenge.choice;
	} else if (recorded.nr_answers) {
		memcpy(answer->prove.proof, recorded.answers[1].prove.proof,
		       RPC_PROOF_SIZE);
		return true;
	}
	return false;
}

static bool baits(struct visit *visit, const struct rpc_hdr *request,
		  union rpc_auth_answer *answer, struct rio_msg *msg)
{
	CHECK(rio_buf_get(loop, &visit->bait, BAIT_SIZE, NULL));
	msg->buf = &visit->bait;
	msg->body = visit->bait.data;
	msg->body_len = BAIT_SIZE;
	return true;
}

int main(int argc, char **argv)
{
	static const struct rio_listener_ops ops = {
		.accept = accept_visit,
		.chan = { .arrived = arrived, .closed = closed },
	};
	static const struct {
		const char *name;
		cheat_fn *cheat;
	} ways[] = {
		{ "no-secret", has_no_secret },
		{ "missing", omits_proof },
		{ "wrong", errs },
		{ "replayed", replays },
		{ "memory", baits },
	};
	struct rio_listener *listener;
	struct addr addr;

	for (size_t i = 0; argc == 3 && i < ARRAY_SIZE(ways); i++)
		if (!strcmp(argv[2], ways[i].name))
			cheat = ways[i].cheat;
	if (!cheat || addr_parse(&addr, argv[1], 0, NULL)) {
		fprintf(stderr, "Usage: %s IP:PORT SCENARIO\n", argv[0]);
		return 2;
	}
	set_deadline(SCENARIO_TIMEOUT_S);
	CHECK_EQ(keyfile_read("secret", &ring, NULL), 0);
	CHECK_EQ(rio_loop_create(&RIO_CONFIG_DEFAULT, &loop, NULL), 0);
	CHECK_EQ(rio_listen(loop, &addr, &ops, NULL, &listener, NULL), 0);
	CHECK_EQ(rio_loop_run(loop), 0);
	rio_loop_destroy(loop);
	return 0;
}
