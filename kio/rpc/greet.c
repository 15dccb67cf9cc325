// SPDX-License-Identifier: GPL-2.0
/*
 * From a new channel to a ready one: the proofs of the secret, and then HELLO.
 *
 * No call is sent before that, and whatever arrives is taken from its frame or
 * dropped. So a server that has proved nothing gets no key, and is not read from.
 */
#include "kio/rpc/peer.h"

/* A greeting that fails either way ends with its channel, or its deadline. */
static void kio_greet_sent(struct rio_msg *msg, int err)
{
}

static void kio_greet_send(struct kio_peer *peer, struct rio_msg *msg,
			   const struct rpc_hdr *hdr)
{
	msg->head = hdr;
	msg->head_len = le32_to_cpu(hdr->len);
	msg->done = kio_greet_sent;
	rio_chan_send(peer->chan, msg);
}

static void kio_greet_hello(struct kio_peer *peer)
{
	struct kio_cluster *cluster = peer->cluster;
	struct rpc_hello *hello = &peer->session->hello;

	rpc_hdr_encode(&hello->hdr, RPC_HELLO, sizeof(*hello), cluster->origin,
		       KIO_OWN_XID);
	hello->version = cpu_to_le32(RPC_VERSION);
	memcpy(hello->cluster, cluster->cluster_uuid, KIO_UUID_SIZE);
	memcpy(hello->meta, cluster->meta_uuid, KIO_UUID_SIZE);
	memcpy(hello->store, peer->server->uuid, KIO_UUID_SIZE);
	peer->state = KIO_PEER_GREETING;
	kio_greet_send(peer, &peer->session->hello_tx, &hello->hdr);
}

static void kio_greet_end(struct rpc_auth_end *end,
			  const struct sockaddr_storage *storage)
{
	const union rio_addr *addr = (const union rio_addr *)storage;

	if (addr->sa.sa_family == AF_INET)
		rpc_auth_end_set(end, &addr->in.sin_addr,
				 sizeof(addr->in.sin_addr),
				 ntohs(addr->in.sin_port));
	else
		rpc_auth_end_set(end, &addr->in6.sin6_addr,
				 sizeof(addr->in6.sin6_addr),
				 ntohs(addr->in6.sin6_port));
}

void kio_greet_start(struct kio_peer *peer)
{
	struct kio_session *session = peer->session;
	struct sockaddr_storage local, remote;
	struct rpc_auth_setup setup = {};

	if (rio_chan_ends(peer->chan, &local, &remote))
		return;
	memset(&session->proof, 0, sizeof(session->proof));
	if (!kio_keyring_prepare(&peer->cluster->keys, &setup)) {
		kio_greet_hello(peer);
		return;
	}
	kio_greet_end(&setup.ends.client, &local);
	kio_greet_end(&setup.ends.server, &remote);
	rpc_auth_client_start(&session->proof, &setup, peer->cluster->origin,
			      KIO_OWN_XID);
	peer->state = KIO_PEER_PROVING;
	kio_greet_send(peer, &session->challenge_tx,
		       &session->proof.challenge.hdr);
}

static void kio_greet_deny(struct kio_peer *peer, const char *why)
{
	kio_count(peer->cluster, KIO_COUNT_PROOFS_FAILED, 1);
	peer->state = KIO_PEER_REFUSED;
	rio_chan_abort(peer->chan, -EACCES, why);
}

enum rio_verdict kio_greet_proof(struct kio_peer *peer,
				 const struct rio_incoming *in)
{
	struct kio_session *session = peer->session;
	enum rpc_auth_fault fault;

	fault = rpc_auth_client_step(&session->proof, in->head, in->head_len,
				     in->len);
	if (fault) {
		kio_greet_deny(peer, rpc_auth_fault_text(fault));
		return RIO_DISCARD;
	}
	if (session->proof.auth.state == RPC_AUTH_PROVED)
		kio_greet_hello(peer);
	else
		kio_greet_send(peer, &session->prove_tx,
			       &session->proof.prove.hdr);
	return RIO_RECEIVE;
}

enum rio_verdict kio_greet_answered(struct kio_peer *peer,
				    const struct rio_incoming *in)
{
	const struct rpc_hello_response *rsp = in->head;
	u32 status;

	if (peer->state != KIO_PEER_GREETING ||
	    rpc_response_check(&peer->session->hello.hdr, in->head,
			       in->head_len, in->len) < 0)
		return RIO_REFUSE;

	status = le32_to_cpu(rsp->rsp.status);
	if (!status && memcmp(rsp->store, peer->server->uuid, KIO_UUID_SIZE))
		status = RPC_E_WRONG_STORE;
	if (status == RPC_E_DENIED)
		kio_greet_deny(
			peer,
			"it wants the cluster's secret, and this mount has none; copy the secret file to this host");
	else if (status)
		rio_chan_abort(peer->chan, -EACCES, rpc_status_text(status));
	else
		kio_peer_ready(peer);
	return RIO_RECEIVE;
}

void kio_greet_check_key(struct kio_peer *peer)
{
	u32 id;

	spin_lock_bh(&peer->lock);
	if (peer->state < KIO_PEER_PROVING)
		goto unlock;
	id = rpc_auth_key_id(&peer->session->proof.auth);
	/* One that has yet to agree on a key can only use a current one. */
	if ((id || peer->state != KIO_PEER_PROVING) &&
	    !kio_keyring_honours(&peer->cluster->keys, id))
		rio_chan_abort(peer->chan, -EKEYREVOKED,
			       "the cluster's secret has changed");
unlock:
	spin_unlock_bh(&peer->lock);
}
