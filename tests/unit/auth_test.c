// SPDX-License-Identifier: GPL-2.0
/* The exchange of proto/rpc/auth.h, between a client and a server in memory. */
#include <stdlib.h>

#include "proto/rpc/rpc.h"
#include "tests/unit/property.h"
#include "user/auth/keyfile.h"

#define ORIGIN 0x1122334455667788ULL
#define NR_MESSAGES 4

struct side {
	struct rpc_keyring ring;
	struct rpc_auth_setup setup;
	enum rpc_auth_fault fault;
};

struct message {
	u32 len;
	u8 bytes[128] __attribute__((aligned(8)));
};

struct exchange {
	struct side client_side, server_side;
	struct rpc_auth_client client;
	struct rpc_auth server;
	struct message sent[NR_MESSAGES];
};

typedef void meddler_fn(u32 number, struct message *message);

static struct exchange now, earlier;
static u32 chosen;

static void give_key(struct side *side, u32 id)
{
	struct rpc_key *key = &side->ring.keys[side->ring.nr_keys];

	key->id = id;
	memset(key->secret, id, RPC_KEY_SIZE);
	side->setup.key_ids[side->ring.nr_keys++] = id;
}

static void prepare_side(struct side *side)
{
	struct rpc_auth_setup *setup = &side->setup;

	*side = (struct side){ .setup = { .hmac = keyring_hmac,
					  .context = &side->ring } };
	rpc_auth_end_set(&setup->ends.client, "\x0a\0\0\x02", 4, 40000);
	rpc_auth_end_set(&setup->ends.server, "\x0a\0\0\x01", 4, 7470);
	for (u32 i = 0; i < RPC_NONCE_SIZE; i++)
		setup->nonce[i] = random_u64();
	give_key(side, 7);
}

static void prepare(void)
{
	prepare_side(&now.client_side);
	prepare_side(&now.server_side);
}

static void put(u32 number, const struct rpc_hdr *hdr)
{
	now.sent[number] = (struct message){ .len = le32_to_cpu(hdr->len) };
	memcpy(now.sent[number].bytes, hdr, now.sent[number].len);
}

/* A copy of the exact size, so that the sanitizer sees a read beyond it. */
static void *carry(u32 number, meddler_fn *meddle, u32 *len)
{
	struct message message = now.sent[number];

	if (meddle)
		meddle(number, &message);
	*len = message.len;
	return memcpy(malloc(*len), message.bytes, *len);
}

static void run(meddler_fn *meddle)
{
	struct side *client = &now.client_side, *server = &now.server_side;
	union rpc_auth_answer answer;
	void *head;
	u32 len;

	rpc_auth_client_start(&now.client, &client->setup, ORIGIN, 9);
	rpc_auth_server_start(&now.server, &server->setup);
	for (u32 i = 0; i < NR_MESSAGES && !client->fault; i += 2) {
		put(i, i ? &now.client.prove.hdr : &now.client.challenge.hdr);
		head = carry(i, meddle, &len);
		server->fault = rpc_auth_server_step(&now.server, head, len,
						     len, &answer);
		free(head);
		put(i + 1, &answer.rsp.hdr);
		head = carry(i + 1, meddle, &len);
		client->fault = rpc_auth_client_step(&now.client, head, len,
						     len);
		free(head);
	}
}

static void assert_faults(enum rpc_auth_fault client,
			  enum rpc_auth_fault server)
{
	assert_int_equal(now.client_side.fault, client);
	assert_int_equal(now.server_side.fault, server);
	assert_int_equal(now.client.auth.state == RPC_AUTH_PROVED, !client);
	if (server)
		assert_int_equal(now.server.state, RPC_AUTH_FAILED);
}

/* HMAC pads a key with zeros, so the short keys of RFC 4231 fit. */
static void hmac_matches_rfc_4231(void **state)
{
	struct rpc_keyring ring = { 2, { { .id = 1 }, { 2, "Jefe" } } };
	u8 proof[RPC_PROOF_SIZE];

	memset(ring.keys[0].secret, 0x0b, 20);
	assert_int_equal(keyring_hmac(&ring, 1, "Hi There", 8, proof), 0);
	assert_memory_equal(
		proof,
		"\xb0\x34\x4c\x61\xd8\xdb\x38\x53\x5c\xa8\xaf\xce\xaf\x0b\xf1\x2b\x88\x1d\xc2\x00\xc9\x83\x3d\xa7\x26\xe9\x37\x6c\x2e\x32\xcf\xf7",
		RPC_PROOF_SIZE);
	assert_int_equal(keyring_hmac(&ring, 2, "what do ya want for nothing?",
				      28, proof),
			 0);
	assert_memory_equal(
		proof,
		"\x5b\xdc\xc1\x46\xbf\x60\x75\x4e\x6a\x04\x24\x26\x08\x95\x75\xc7\x5a\x00\x3f\x08\x9d\x27\x39\x83\x9d\xec\x58\xb9\x64\xec\x38\x43",
		RPC_PROOF_SIZE);
	assert_int_equal(keyring_hmac(&ring, 3, "", 0, proof), -ENOKEY);
}

/* The offsets are those of docs/security.md. */
static void proofs_cover_the_documented_bytes(void **state)
{
	u8 bytes[168] = "riofs client proof", proof[RPC_PROOF_SIZE];

	prepare();
	run(NULL);
	assert_faults(RPC_AUTH_OK, RPC_AUTH_OK);
	assert_int_equal(now.server.state, RPC_AUTH_PROVED);

	memcpy(bytes + 24 + 10, "\xff\xff\x0a\0\0\x02\x40\x9c", 8);
	memcpy(bytes + 44 + 10, "\xff\xff\x0a\0\0\x01\x2e\x1d", 8);
	memcpy(bytes + 64, "\x88\x77\x66\x55\x44\x33\x22\x11", 8);
	bytes[72] = 1;
	bytes[80] = 7;
	memcpy(bytes + 96, now.client_side.setup.nonce, RPC_NONCE_SIZE);
	bytes[128] = 7;
	memcpy(bytes + 136, now.server_side.setup.nonce, RPC_NONCE_SIZE);
	keyring_hmac(&now.client_side.ring, 7, bytes, sizeof(bytes), proof);
	assert_memory_equal(now.sent[2].bytes + 24, proof, sizeof(proof));
	memcpy(bytes + 6, "server", 6);
	keyring_hmac(&now.client_side.ring, 7, bytes, sizeof(bytes), proof);
	assert_memory_equal(now.sent[3].bytes + 32, proof, sizeof(proof));
}

static void an_ipv4_address_equals_its_mapped_form(void **state)
{
	static const u8 mapped[16] = { [10] = 0xff, 0xff, 10, 0, 0, 2 };

	prepare();
	rpc_auth_end_set(&now.server_side.setup.ends.client, mapped, 16, 40000);
	run(NULL);
	assert_faults(RPC_AUTH_OK, RPC_AUTH_OK);
}

static void any_common_key_will_do(void **state)
{
	prepare();
	give_key(&now.client_side, 8);
	give_key(&now.client_side, 9);
	now.server_side.setup.key_ids[0] = 6;
	give_key(&now.server_side, 9);
	give_key(&now.server_side, 8);
	run(NULL);
	assert_faults(RPC_AUTH_OK, RPC_AUTH_OK);
	assert_int_equal(rpc_auth_key_id(&now.server), 8);
	assert_int_equal(rpc_auth_key_id(&now.client.auth), 8);
}

static void other_keys_fail(void **state)
{
	prepare();
	now.server_side.setup.key_ids[0] = 6;
	run(NULL);
	assert_faults(RPC_AUTH_UNKNOWN_KEY, RPC_AUTH_UNKNOWN_KEY);

	prepare();
	now.server_side.ring.keys[0].secret[31] ^= 1;
	run(NULL);
	assert_faults(RPC_AUTH_REJECTED, RPC_AUTH_WRONG_PROOF);

	prepare();
	now.server_side.ring.nr_keys = 0;
	run(NULL);
	assert_faults(RPC_AUTH_REJECTED, RPC_AUTH_KEY_UNUSABLE);
}

static void a_relayed_proof_fails(void **state)
{
	for (u32 i = 0; i < sizeof(struct rpc_auth_ends); i++) {
		prepare();
		((u8 *)&now.server_side.setup.ends)[i] ^= 1;
		run(NULL);
		assert_faults(RPC_AUTH_REJECTED, RPC_AUTH_WRONG_PROOF);
	}
}

static void replay(u32 number, struct message *message)
{
	if (number % 2 == chosen)
		*message = earlier.sent[number];
}

/* Even between the same addresses and ports. */
static void a_replayed_proof_fails(void **state)
{
	prepare();
	run(NULL);
	earlier = now;

	prepare();
	chosen = 0;
	run(replay);
	assert_faults(RPC_AUTH_REJECTED, RPC_AUTH_WRONG_PROOF);

	prepare();
	chosen = 1;
	run(replay);
	assert_int_equal(now.client_side.fault, RPC_AUTH_WRONG_PROOF);
}

static void reflect(u32 number, struct message *message)
{
	if (number == 3)
		memcpy(message->bytes + 32, now.client.prove.proof,
		       RPC_PROOF_SIZE);
}

static void a_reflected_proof_fails(void **state)
{
	prepare();
	run(reflect);
	assert_faults(RPC_AUTH_WRONG_PROOF, RPC_AUTH_OK);
}

static void flip(u32 number, struct message *message)
{
	if (number == chosen / 1024)
		message->bytes[chosen % 1024 / 8] ^= 1 << chosen % 8;
}

/* The transport checks the length, and the loss epoch means nothing here. */
static void every_bit_counts(void **state)
{
	prepare();
	run(NULL);
	earlier = now;
	for (chosen = 0; chosen < NR_MESSAGES * 1024; chosen++) {
		u32 number = chosen / 1024, byte = chosen % 1024 / 8;

		if (byte < 4 || byte >= earlier.sent[number].len ||
		    (number % 2 && byte >= 28 && byte < 32))
			continue;
		prepare();
		run(flip);
		assert_int_equal(now.client.auth.state, RPC_AUTH_FAILED);
	}
}

static void resize(u32 number, struct message *message)
{
	if (number == chosen / 128)
		message->len = chosen % 128;
}

static void every_other_length_fails(void **state)
{
	prepare();
	run(NULL);
	earlier = now;
	for (chosen = 0; chosen < NR_MESSAGES * 128; chosen++) {
		if (chosen % 128 < sizeof(struct rpc_hdr) ||
		    chosen % 128 == earlier.sent[chosen / 128].len)
			continue;
		prepare();
		run(resize);
		assert_int_equal(now.client.auth.state, RPC_AUTH_FAILED);
	}
}

static enum rpc_auth_fault tell_server(const struct message *message)
{
	union rpc_auth_answer answer;
	enum rpc_auth_fault fault;

	fault = rpc_auth_server_step(&now.server, message->bytes, message->len,
				     message->len, &answer);
	assert_int_equal(le32_to_cpu(answer.rsp.status),
			 fault ? RPC_E_DENIED : RPC_OK);
	return fault;
}

static void a_fault_is_final(void **state)
{
	struct message hello = { .len = sizeof(struct rpc_hello) };

	prepare();
	run(NULL);
	rpc_hdr_encode((void *)hello.bytes, RPC_HELLO, hello.len, ORIGIN, 9);

	rpc_auth_server_start(&now.server, &now.server_side.setup);
	assert_int_equal(tell_server(&now.sent[2]), RPC_AUTH_OUT_OF_TURN);
	assert_int_equal(tell_server(&now.sent[0]), RPC_AUTH_OUT_OF_TURN);

	rpc_auth_server_start(&now.server, &now.server_side.setup);
	assert_int_equal(tell_server(&now.sent[0]), RPC_AUTH_OK);
	assert_int_equal(tell_server(&hello), RPC_AUTH_MISSING);
	assert_int_equal(tell_server(&now.sent[2]), RPC_AUTH_OUT_OF_TURN);
}

static void answer_barely(u32 number, struct message *message)
{
	struct rpc_response *rsp = (void *)message->bytes;

	if (number == 1) {
		message->len = sizeof(*rsp);
		rsp->status = cpu_to_le32(chosen);
	}
}

static void a_server_without_a_proof_is_refused(void **state)
{
	prepare();
	chosen = RPC_OK;
	run(answer_barely);
	assert_faults(RPC_AUTH_MISSING, RPC_AUTH_OK);

	prepare();
	chosen = RPC_E_UNKNOWN_TYPE;
	run(answer_barely);
	assert_faults(RPC_AUTH_NO_SECRET, RPC_AUTH_OK);
}

static void a_newer_version_is_named(void **state)
{
	prepare();
	chosen = 8 * offsetof(struct rpc_challenge, offer.version) + 1;
	run(flip);
	assert_faults(RPC_AUTH_OTHER_VERSION, RPC_AUTH_OTHER_VERSION);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(hmac_matches_rfc_4231),
		property_test(proofs_cover_the_documented_bytes),
		property_test(an_ipv4_address_equals_its_mapped_form),
		property_test(any_common_key_will_do),
		property_test(other_keys_fail),
		property_test(a_relayed_proof_fails),
		property_test(a_replayed_proof_fails),
		property_test(a_reflected_proof_fails),
		property_test(every_bit_counts),
		property_test(every_other_length_fails),
		property_test(a_fault_is_final),
		property_test(a_server_without_a_proof_is_refused),
		property_test(a_newer_version_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
