// SPDX-License-Identifier: GPL-2.0
#include "proto/rpc/auth.h"

#include "proto/rpc/rpc.h"

static const char rpc_client_label[24] = "riofs client proof";
static const char rpc_server_label[24] = "riofs server proof";

static const char *const rpc_auth_fault_texts[RPC_AUTH_NR_FAULTS] = {
	[RPC_AUTH_OK] = "the secret is proved",
	[RPC_AUTH_MISSING] =
		"missing proof of the cluster's secret; copy the secret file to that host",
	[RPC_AUTH_MALFORMED] = "malformed proof of the cluster's secret",
	[RPC_AUTH_OUT_OF_TURN] =
		"a proof of the cluster's secret came out of turn, as a replayed one does",
	[RPC_AUTH_OTHER_VERSION] =
		"unknown version of authentication; run the same version of riofs on both hosts",
	[RPC_AUTH_UNKNOWN_KEY] =
		"unknown key: the secret files of the two hosts have no key in common; copy the current one to both",
	[RPC_AUTH_WRONG_PROOF] =
		"wrong proof of the cluster's secret: made with another secret, or replayed or relayed from another connection",
	[RPC_AUTH_KEY_UNUSABLE] =
		"our key was retired or could not be used during the proof",
	[RPC_AUTH_NO_SECRET] =
		"missing proof of the cluster's secret: the server has none; copy the secret file to that host",
	[RPC_AUTH_REJECTED] =
		"the server found our proof of the cluster's secret wrong; give both hosts the same secret file, and translate no addresses between them",
};

const char *rpc_auth_fault_text(enum rpc_auth_fault fault)
{
	return rpc_auth_fault_texts[fault];
}

void rpc_auth_end_set(struct rpc_auth_end *end, const void *ip, u32 ip_len,
		      u16 port)
{
	*end = (struct rpc_auth_end){
		.ip = { [10] = 0xff, [11] = 0xff },
		.port = cpu_to_le16(port),
	};
	if (ip_len == sizeof(end->ip))
		memcpy(end->ip, ip, sizeof(end->ip));
	else
		memcpy(end->ip + 12, ip, 4);
}

static void rpc_auth_start(struct rpc_auth *auth,
			   const struct rpc_auth_setup *setup)
{
	*auth = (struct rpc_auth){
		.state = RPC_AUTH_CHALLENGING,
		.setup = *setup,
		.transcript.ends = setup->ends,
	};
}

static enum rpc_auth_fault rpc_auth_advance(struct rpc_auth *auth,
					    enum rpc_auth_fault fault)
{
	if (fault)
		auth->state = RPC_AUTH_FAILED;
	else if (auth->state == RPC_AUTH_CHALLENGING)
		auth->state = RPC_AUTH_PROVING;
	else
		auth->state = RPC_AUTH_PROVED;
	return fault;
}

static bool rpc_auth_has_key(const struct rpc_auth *auth, __le32 id)
{
	for (u32 i = 0; id && i < RPC_KEYS_MAX; i++)
		if (auth->setup.key_ids[i] == le32_to_cpu(id))
			return true;
	return false;
}

static enum rpc_auth_fault rpc_proof_make(struct rpc_auth *auth,
					  const char *label, u8 *proof)
{
	struct rpc_auth_transcript *transcript = &auth->transcript;

	memcpy(transcript->label, label, sizeof(transcript->label));
	if (auth->setup.hmac(auth->setup.context, rpc_auth_key_id(auth),
			     transcript, sizeof(*transcript), proof))
		return RPC_AUTH_KEY_UNUSABLE;
	return RPC_AUTH_OK;
}

/* It takes the same time wherever the proofs differ. */
static enum rpc_auth_fault rpc_proof_check(struct rpc_auth *auth,
					   const char *label, const u8 *proof)
{
	u8 expected[RPC_PROOF_SIZE];
	enum rpc_auth_fault fault = rpc_proof_make(auth, label, expected);
	u8 difference = 0;

	if (fault)
		return fault;
	for (u32 i = 0; i < RPC_PROOF_SIZE; i++) {
		difference |= expected[i] ^ proof[i];
		OPTIMIZER_HIDE_VAR(difference);
	}
	return difference ? RPC_AUTH_WRONG_PROOF : RPC_AUTH_OK;
}

void rpc_auth_client_start(struct rpc_auth_client *client,
			   const struct rpc_auth_setup *setup, u64 origin,
			   u64 xid)
{
	struct rpc_auth_offer *offer = &client->auth.transcript.offer;

	rpc_auth_start(&client->auth, setup);
	client->auth.transcript.origin = cpu_to_le64(origin);
	offer->version = cpu_to_le32(RPC_AUTH_VERSION);
	for (u32 i = 0; i < RPC_KEYS_MAX; i++)
		offer->key_ids[i] = cpu_to_le32(setup->key_ids[i]);
	memcpy(offer->nonce, setup->nonce, RPC_NONCE_SIZE);

	rpc_hdr_encode(&client->challenge.hdr, RPC_CHALLENGE,
		       sizeof(client->challenge), origin, xid);
	client->challenge.offer = *offer;
	rpc_hdr_encode(&client->prove.hdr, RPC_PROVE, sizeof(client->prove),
		       origin, xid);
}

static enum rpc_auth_fault rpc_refusal_fault(u32 type, u32 status)
{
	switch (status) {
	case RPC_E_UNKNOWN_TYPE:
	case RPC_E_NO_HELLO:
		return RPC_AUTH_NO_SECRET;
	case RPC_E_VERSION:
		return RPC_AUTH_OTHER_VERSION;
	case RPC_E_DENIED:
		return type == RPC_CHALLENGE ? RPC_AUTH_UNKNOWN_KEY :
					       RPC_AUTH_REJECTED;
	default:
		return RPC_AUTH_MISSING;
	}
}

/* @rsp is a whole message of @len bytes. A success has @size. */
static enum rpc_auth_fault rpc_answer_check(const struct rpc_hdr *request,
					    const struct rpc_response *rsp,
					    u32 len, u32 size)
{
	u32 type = le32_to_cpu(request->type);

	if (len < sizeof(*rsp))
		return RPC_AUTH_MALFORMED;
	if (le32_to_cpu(rsp->hdr.type) != (type | RPC_RESPONSE) ||
	    rsp->hdr.origin != request->origin || rsp->hdr.xid != request->xid)
		return RPC_AUTH_OUT_OF_TURN;
	if (rsp->status)
		return rpc_refusal_fault(type, le32_to_cpu(rsp->status));
	if (len == sizeof(*rsp))
		return RPC_AUTH_MISSING;
	return len == size ? RPC_AUTH_OK : RPC_AUTH_MALFORMED;
}

static enum rpc_auth_fault
rpc_client_take_choice(struct rpc_auth_client *client,
		       const struct rpc_challenge_response *answer, u32 len)
{
	struct rpc_auth *auth = &client->auth;
	enum rpc_auth_fault fault;

	fault = rpc_answer_check(&client->challenge.hdr, &answer->rsp, len,
				 sizeof(*answer));
	if (fault)
		return fault;
	if (!rpc_auth_has_key(auth, answer->choice.key_id))
		return RPC_AUTH_UNKNOWN_KEY;
	auth->transcript.choice = answer->choice;
	return rpc_proof_make(auth, rpc_client_label, client->prove.proof);
}

static enum rpc_auth_fault
rpc_client_take_proof(struct rpc_auth_client *client,
		      const struct rpc_prove_response *answer, u32 len)
{
	enum rpc_auth_fault fault;

	fault = rpc_answer_check(&client->prove.hdr, &answer->rsp, len,
				 sizeof(*answer));
	if (fault)
		return fault;
	return rpc_proof_check(&client->auth, rpc_server_label, answer->proof);
}

enum rpc_auth_fault rpc_auth_client_step(struct rpc_auth_client *client,
					 const void *head, u32 head_len,
					 u32 len)
{
	enum rpc_auth_fault fault = RPC_AUTH_OUT_OF_TURN;

	if (head_len != len)
		fault = RPC_AUTH_MALFORMED;
	else if (client->auth.state == RPC_AUTH_CHALLENGING)
		fault = rpc_client_take_choice(client, head, len);
	else if (client->auth.state == RPC_AUTH_PROVING)
		fault = rpc_client_take_proof(client, head, len);
	return rpc_auth_advance(&client->auth, fault);
}

void rpc_auth_server_start(struct rpc_auth *auth,
			   const struct rpc_auth_setup *setup)
{
	rpc_auth_start(auth, setup);
}

static enum rpc_auth_fault
rpc_server_take_offer(struct rpc_auth *auth,
		      const struct rpc_challenge *request, u32 len,
		      struct rpc_challenge_response *answer)
{
	struct rpc_auth_choice *choice = &auth->transcript.choice;
	const struct rpc_auth_offer *offer = &request->offer;

	if (auth->state != RPC_AUTH_CHALLENGING)
		return RPC_AUTH_OUT_OF_TURN;
	if (len < offsetof(struct rpc_challenge, offer.reserved))
		return RPC_AUTH_MALFORMED;
	if (le32_to_cpu(offer->version) != RPC_AUTH_VERSION)
		return RPC_AUTH_OTHER_VERSION;
	if (len != sizeof(*request))
		return RPC_AUTH_MALFORMED;

	for (u32 i = 0; !choice->key_id && i < RPC_KEYS_MAX; i++)
		if (rpc_auth_has_key(auth, offer->key_ids[i]))
			choice->key_id = offer->key_ids[i];
	if (!choice->key_id)
		return RPC_AUTH_UNKNOWN_KEY;
	memcpy(choice->nonce, auth->setup.nonce, RPC_NONCE_SIZE);
	auth->transcript.origin = request->hdr.origin;
	auth->transcript.offer = *offer;
	answer->choice = *choice;
	return RPC_AUTH_OK;
}

static enum rpc_auth_fault
rpc_server_take_proof(struct rpc_auth *auth, const struct rpc_prove *request,
		      u32 len, struct rpc_prove_response *answer)
{
	enum rpc_auth_fault fault;

	if (auth->state != RPC_AUTH_PROVING)
		return RPC_AUTH_OUT_OF_TURN;
	if (len != sizeof(*request) ||
	    request->hdr.origin != auth->transcript.origin)
		return RPC_AUTH_MALFORMED;
	fault = rpc_proof_check(auth, rpc_client_label, request->proof);
	return fault ?: rpc_proof_make(auth, rpc_server_label, answer->proof);
}

enum rpc_auth_fault rpc_auth_server_step(struct rpc_auth *auth,
					 const void *head, u32 head_len,
					 u32 len, union rpc_auth_answer *answer)
{
	const struct rpc_hdr *hdr = head;
	u32 type = le32_to_cpu(hdr->type);
	u32 size = sizeof(answer->rsp);
	enum rpc_auth_fault fault;

	memset(answer, 0, sizeof(*answer));
	if (type != RPC_CHALLENGE && type != RPC_PROVE)
		fault = RPC_AUTH_MISSING;
	else if (head_len != len)
		fault = RPC_AUTH_MALFORMED;
	else if (type == RPC_CHALLENGE)
		fault = rpc_server_take_offer(auth, head, len,
					      &answer->challenge);
	else
		fault = rpc_server_take_proof(auth, head, len, &answer->prove);

	if (fault == RPC_AUTH_OTHER_VERSION)
		answer->rsp.status = cpu_to_le32(RPC_E_VERSION);
	else if (fault)
		answer->rsp.status = cpu_to_le32(RPC_E_DENIED);
	else if (type == RPC_CHALLENGE)
		size = sizeof(answer->challenge);
	else
		size = sizeof(answer->prove);
	rpc_hdr_encode(&answer->rsp.hdr, type | RPC_RESPONSE, size,
		       le64_to_cpu(hdr->origin), le64_to_cpu(hdr->xid));
	return rpc_auth_advance(auth, fault);
}
