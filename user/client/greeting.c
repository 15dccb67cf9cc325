// SPDX-License-Identifier: GPL-2.0
#include "user/client/greeting.h"

#include "proto/rpc/rpc.h"
#include "user/auth/binding.h"
#include "user/auth/secret.h"

/* A send fails only with its connection. */
static void greeting_sent(struct rio_msg *msg, int error)
{
}

static void greeting_send(struct greeting *greeting, const struct rpc_hdr *hdr)
{
	struct rio_msg *msg = &greeting->msgs[greeting->nr_sent++];

	*msg = (struct rio_msg){
		.head = hdr,
		.head_len = le32_to_cpu(hdr->len),
		.done = greeting_sent,
	};
	rio_send(greeting->chan, msg);
}

static void greeting_deny(struct greeting *greeting, const char *cause)
{
	struct error text;

	secret_describe(&text);
	error_set(&text, -EACCES, "%s; %s", cause, text.text);
	rio_chan_abort(greeting->chan, -EACCES, text.text);
}

void greeting_start(struct greeting *greeting, struct rio_chan *chan,
		    const struct rpc_hello *hello)
{
	struct rpc_auth_setup setup;

	*greeting = (struct greeting){ .chan = chan, .hello = *hello };
	switch (secret_prepare(&setup)) {
	case SECRET_NONE:
		greeting_send(greeting, &greeting->hello.hdr);
		break;
	case SECRET_AWAITED:
		greeting_deny(greeting, "we cannot prove the cluster's secret");
		break;
	case SECRET_HELD:
		greeting->proving = true;
		rio_chan_bar_memory(chan, BINDING_BAR_CAUSE);
		binding_read(chan, &setup.ends.client, &setup.ends.server);
		rpc_auth_client_start(&greeting->auth, &setup,
				      le64_to_cpu(hello->hdr.origin),
				      le64_to_cpu(hello->hdr.xid));
		greeting_send(greeting, &greeting->auth.challenge.hdr);
		break;
	}
}

static void greeting_prove(struct greeting *greeting,
			   const struct rio_arrival *arrival)
{
	enum rpc_auth_fault fault;

	fault = rpc_auth_client_step(&greeting->auth, arrival->head,
				     arrival->head_len, arrival->len);
	if (fault) {
		greeting_deny(greeting, rpc_auth_fault_text(fault));
	} else if (greeting->auth.auth.state == RPC_AUTH_PROVING) {
		greeting_send(greeting, &greeting->auth.prove.hdr);
	} else {
		greeting->proving = false;
		rio_chan_lift_bar(greeting->chan);
		greeting_send(greeting, &greeting->hello.hdr);
	}
}

static const char *greeting_remedy(u32 status)
{
	switch (status) {
	case RPC_E_VERSION:
		return "run the same version of riofs on both hosts";
	case RPC_E_WRONG_CLUSTER:
		return "correct the address, or give that server an empty directory";
	case RPC_E_WRONG_STORE:
		return "start that server with the directory that it had before";
	default:
		return "see the server's log";
	}
}

static void greeting_refused(struct greeting *greeting, u32 status)
{
	struct error cause;

	if (status == RPC_E_DENIED) {
		greeting_deny(
			greeting,
			"the server asks for the cluster's secret, which is missing here");
		return;
	}
	error_set(&cause, -EREMOTEIO, "%s; %s", rpc_status_text(status),
		  greeting_remedy(status));
	rio_chan_abort(greeting->chan, -EREMOTEIO, cause.text);
}

const struct rpc_hello_response *
greeting_arrived(struct greeting *greeting, const struct rio_arrival *arrival)
{
	const struct rpc_hello_response *response = arrival->head;

	if (greeting->proving)
		greeting_prove(greeting, arrival);
	else if (rpc_response_check(&greeting->hello.hdr, arrival->head,
				    arrival->head_len, arrival->len) < 0 ||
		 response->rsp.hdr.xid != greeting->hello.hdr.xid)
		rio_chan_abort(greeting->chan, -EPROTO, "refused a message");
	else if (response->rsp.status)
		greeting_refused(greeting, le32_to_cpu(response->rsp.status));
	else
		return response;
	return NULL;
}

bool greeting_is_current(const struct greeting *greeting)
{
	return secret_honours(rpc_auth_key_id(&greeting->auth.auth));
}
