/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How client and server prove the cluster's secret to each other, before HELLO.
 * docs/security.md gives the reasons.
 *
 *   CHALLENGE: key ids, client nonce  -->
 *                                     <--  the key chosen, server nonce
 *   PROVE: the client's proof         -->
 *                                     <--  the server's proof
 *
 * A proof is the HMAC-SHA-256 of a struct rpc_auth_transcript. The first fault
 * is final, and the host then closes the connection. A client without a secret
 * starts with HELLO.
 */
#ifndef PROTO_RPC_AUTH_H
#define PROTO_RPC_AUTH_H

#include "proto/rpc/wire.h"

#define RPC_AUTH_VERSION 1
#define RPC_KEYS_MAX 4U
#define RPC_KEY_SIZE 32U
#define RPC_NONCE_SIZE 32U
#define RPC_PROOF_SIZE 32U

struct rpc_key {
	u32 id; /* random, never 0, and no secret */
	u8 secret[RPC_KEY_SIZE];
};

/* The preferred key comes first. A cluster without a secret has none. */
struct rpc_keyring {
	u32 nr_keys;
	struct rpc_key keys[RPC_KEYS_MAX];
};

struct rpc_auth_offer {
	__le32 version;
	__le32 reserved;
	__le32 key_ids[RPC_KEYS_MAX]; /* by preference; then zeros */
	u8 nonce[RPC_NONCE_SIZE];
};

struct rpc_auth_choice {
	__le32 key_id;
	__le32 reserved;
	u8 nonce[RPC_NONCE_SIZE];
};

/*
 * A server without a secret answers RPC_E_UNKNOWN_TYPE, and one with none of
 * the keys RPC_E_DENIED.
 */
struct rpc_challenge {
	struct rpc_hdr hdr;
	struct rpc_auth_offer offer;
};

struct rpc_challenge_response {
	struct rpc_response rsp;
	struct rpc_auth_choice choice;
};

struct rpc_prove {
	struct rpc_hdr hdr;
	u8 proof[RPC_PROOF_SIZE];
};

struct rpc_prove_response {
	struct rpc_response rsp;
	u8 proof[RPC_PROOF_SIZE];
};

/* One end of a connection, as the RDMA connection manager has it. */
struct rpc_auth_end {
	u8 ip[16]; /* IPv4 as ::ffff:a.b.c.d */
	__le16 port;
	__le16 reserved;
};

struct rpc_auth_ends {
	struct rpc_auth_end client;
	struct rpc_auth_end server;
};

struct rpc_auth_transcript {
	char label
		[24]; /* "riofs client proof" or "riofs server proof"; zeros */
	struct rpc_auth_ends ends;
	__le64 origin;
	struct rpc_auth_offer offer;
	struct rpc_auth_choice choice;
};

static_assert(sizeof(struct rpc_challenge) == 80);
static_assert(sizeof(struct rpc_challenge_response) == 72);
static_assert(sizeof(struct rpc_prove) == 56);
static_assert(sizeof(struct rpc_prove_response) == 64);
static_assert(sizeof(struct rpc_auth_transcript) == 168);

enum rpc_auth_fault {
	RPC_AUTH_OK,
	RPC_AUTH_MISSING,
	RPC_AUTH_MALFORMED,
	RPC_AUTH_OUT_OF_TURN,
	RPC_AUTH_OTHER_VERSION,
	RPC_AUTH_UNKNOWN_KEY,
	RPC_AUTH_WRONG_PROOF,
	RPC_AUTH_KEY_UNUSABLE, /* the HMAC callback failed */
	RPC_AUTH_NO_SECRET, /* only a client finds these two */
	RPC_AUTH_REJECTED,
	RPC_AUTH_NR_FAULTS,
};

enum rpc_auth_state {
	RPC_AUTH_CHALLENGING, /* CHALLENGE, or the answer to it, is awaited */
	RPC_AUTH_PROVING, /* PROVE, or the answer to it, is */
	RPC_AUTH_PROVED,
	RPC_AUTH_FAILED,
};

/*
 * Puts the HMAC-SHA-256 of @data under key @key_id into @proof, and returns 0;
 * or a negative errno, as when that key is gone. It runs within the steps below.
 */
typedef int rpc_auth_hmac_fn(void *context, u32 key_id, const void *data,
			     u32 len, u8 *proof);

/* What a host brings to one exchange. Nothing in it is secret. */
struct rpc_auth_setup {
	rpc_auth_hmac_fn *hmac;
	void *context;
	struct rpc_auth_ends ends;
	u32 key_ids[RPC_KEYS_MAX]; /* by preference; then zeros */
	u8 nonce[RPC_NONCE_SIZE]; /* fresh, from a cryptographic generator */
};

struct rpc_auth {
	enum rpc_auth_state state;
	struct rpc_auth_setup setup;
	struct rpc_auth_transcript transcript;
};

/* An answer can overtake a send's completion, so each request has its room. */
struct rpc_auth_client {
	struct rpc_auth auth;
	struct rpc_challenge challenge;
	struct rpc_prove prove;
};

union rpc_auth_answer {
	struct rpc_response rsp;
	struct rpc_challenge_response challenge;
	struct rpc_prove_response prove;
};

/* @ip has 4 or 16 bytes, in network order. @port is in the host's. */
void rpc_auth_end_set(struct rpc_auth_end *end, const void *ip, u32 ip_len,
		      u16 port);

/* Then send @client->challenge. Both requests carry @xid. */
void rpc_auth_client_start(struct rpc_auth_client *client,
			   const struct rpc_auth_setup *setup, u64 origin,
			   u64 xid);

/*
 * For every message that arrives before RPC_AUTH_PROVED; @head is its inline
 * part and @len its whole length. After RPC_AUTH_OK, send @client->prove in
 * state RPC_AUTH_PROVING, and HELLO in state RPC_AUTH_PROVED.
 */
enum rpc_auth_fault rpc_auth_client_step(struct rpc_auth_client *client,
					 const void *head, u32 head_len,
					 u32 len);

void rpc_auth_server_start(struct rpc_auth *auth,
			   const struct rpc_auth_setup *setup);

/*
 * The same for a server; @head has at least a header. It always fills in
 * @answer, whose header has its length.
 */
enum rpc_auth_fault rpc_auth_server_step(struct rpc_auth *auth,
					 const void *head, u32 head_len,
					 u32 len,
					 union rpc_auth_answer *answer);

/* The key that was agreed on, or 0. */
static inline u32 rpc_auth_key_id(const struct rpc_auth *auth)
{
	return le32_to_cpu(auth->transcript.choice.key_id);
}

/* A constant string about the peer, with the remedy. */
const char *rpc_auth_fault_text(enum rpc_auth_fault fault);

#endif
