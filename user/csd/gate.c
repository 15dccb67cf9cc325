// SPDX-License-Identifier: GPL-2.0
/*
 * A client that has failed gets its answer, and stays among the unproved until
 * it hangs up, sends more or runs out of time: closing at once could lose the
 * answer, and with it the reason.
 */
#include "user/csd/gate.h"

#include "user/auth/binding.h"
#include "user/auth/secret.h"
#include "user/util/log.h"

static void gate_shut(struct csd_gate *gate, const char *cause)
{
	gate->passed = false;
	list_del_init(&gate->link);
	rio_chan_abort(gate->chan, -EACCES, cause);
}

static void gate_review_passed(struct csd_gate *gate, u64 now)
{
	u32 key_id = rpc_auth_key_id(&gate->auth);

	if (secret_honours(key_id))
		gate->deadline_ms = 0;
	else if (!gate->deadline_ms)
		gate->deadline_ms = now + GATE_RETIREMENT_GRACE_MS;
	else if (now >= gate->deadline_ms)
		gate_shut(
			gate,
			key_id ?
				"the key that it proved has been retired" :
				"the cluster now has a secret, which it has not proved");
}

static void gates_review(struct rio_timer *timer)
{
	struct csd_gates *gates = container_of(timer, struct csd_gates, timer);
	struct csd_gate *gate, *next;
	u64 now = rio_now_ms();

	list_for_each_entry_safe(gate, next, &gates->unproved, link)
		if (now >= gate->deadline_ms)
			gate_shut(
				gate,
				"missing proof of the cluster's secret: its time is up");
	list_for_each_entry_safe(gate, next, &gates->passed, link)
		gate_review_passed(gate, now);
	rio_timer_start(gates->loop, timer, SECRET_REFRESH_MS);
}

/* Each local link has an address of its own. */
static bool gates_share_a_host(const struct csd_gate *a,
			       const struct csd_gate *b)
{
	const struct rpc_auth_end *host = &a->auth.setup.ends.client;

	return (rio_chan_is_local(a->chan) && rio_chan_is_local(b->chan)) ||
	       !memcmp(b->auth.setup.ends.client.ip, host->ip,
		       sizeof(host->ip));
}

static u32 gates_count_host(struct csd_gates *gates, const struct csd_gate *of)
{
	struct csd_gate *gate;
	u32 count = 0;

	list_for_each_entry(gate, &gates->unproved, link)
		count += gates_share_a_host(gate, of);
	return count;
}

/* So a host that floods us displaces only its own connections. */
static void gates_limit_unproved(struct csd_gates *gates)
{
	struct csd_gate *gate, *victim = NULL;
	u32 total = 0, most = 0;

	list_for_each_entry(gate, &gates->unproved, link) {
		u32 count = gates_count_host(gates, gate);

		total++;
		if (count > most) {
			most = count;
			victim = gate;
		}
	}
	if (victim && total > GATE_UNPROVED_MAX)
		gate_shut(
			victim,
			"too many connections have yet to prove the cluster's secret");
}

static void gate_pass(struct csd_gate *gate)
{
	gate->passed = true;
	gate->deadline_ms = 0;
	list_move_tail(&gate->link, &gate->gates->passed);
	rio_chan_lift_bar(gate->chan);
}

void csd_gate_enter(struct csd_gate *gate, struct csd_gates *gates,
		    struct rio_loop *loop, struct rio_chan *chan)
{
	struct rpc_auth_setup setup;
	enum secret_state state = secret_prepare(&setup);

	*gate = (struct csd_gate){
		.gates = gates,
		.chan = chan,
		.deadline_ms = rio_now_ms() + GATE_PROOF_TIMEOUT_MS,
	};
	if (state == SECRET_AWAITED)
		memset(setup.key_ids, 0, sizeof(setup.key_ids));
	binding_read(chan, &setup.ends.server, &setup.ends.client);
	rpc_auth_server_start(&gate->auth, &setup);
	rio_chan_bar_memory(chan, BINDING_BAR_CAUSE);
	list_add_tail(&gate->link, &gates->unproved);
	if (state == SECRET_NONE)
		gate_pass(gate);
	gates_limit_unproved(gates);

	gates->loop = loop;
	if (!rio_timer_running(&gates->timer))
		rio_timer_start(loop, &gates->timer, SECRET_REFRESH_MS);
}

void csd_gate_leave(struct csd_gate *gate)
{
	struct csd_gates *gates = gate->gates;

	list_del_init(&gate->link);
	if (list_empty(&gates->unproved) && list_empty(&gates->passed))
		rio_timer_stop(&gates->timer);
}

static void gate_log_refusal(struct csd_gate *gate, const char *cause)
{
	struct error ours;

	secret_describe(&ours);
	log_warn_ratelimited("%s: denied: %s; %s", rio_chan_peer(gate->chan),
			     cause, ours.text);
}

static void gate_answer_sent(struct rio_msg *msg, int error)
{
}

/* The exchange is over, one way or the other, after two messages. */
static void gate_step(struct csd_gate *gate, const struct rio_arrival *arrival)
{
	union rpc_auth_answer *answer = &gate->answers[gate->nr_answers];
	struct rio_msg *msg = &gate->msgs[gate->nr_answers++];
	enum rpc_auth_fault fault;

	fault = rpc_auth_server_step(&gate->auth, arrival->head,
				     arrival->head_len, arrival->len, answer);
	*msg = (struct rio_msg){
		.head = answer,
		.head_len = le32_to_cpu(answer->rsp.hdr.len),
		.done = gate_answer_sent,
	};
	rio_send(gate->chan, msg);
	if (fault)
		gate_log_refusal(gate, rpc_auth_fault_text(fault));
	else if (gate->auth.state == RPC_AUTH_PROVED)
		gate_pass(gate);
}

bool csd_gate_takes(struct csd_gate *gate, const struct rio_arrival *arrival)
{
	const struct rpc_hdr *hdr = arrival->head;
	u32 type = le32_to_cpu(hdr->type);

	if (gate->passed && type != RPC_CHALLENGE && type != RPC_PROVE)
		return false;
	/* The session's refusal of an unknown type tells the client so. */
	if (gate->passed && gate->auth.state != RPC_AUTH_PROVED) {
		gate_log_refusal(gate,
				 "it asks for a proof, and we have no secret");
		return false;
	}
	if (gate->auth.state == RPC_AUTH_FAILED)
		gate_shut(gate, "it went on after it had been denied");
	else if (gate->auth.state == RPC_AUTH_PROVED)
		gate_shut(gate, rpc_auth_fault_text(RPC_AUTH_OUT_OF_TURN));
	else
		gate_step(gate, arrival);
	return true;
}

void csd_gates_init(struct csd_gates *gates)
{
	*gates = (struct csd_gates){ .timer.fire = gates_review };
	INIT_LIST_HEAD(&gates->unproved);
	INIT_LIST_HEAD(&gates->passed);
}
