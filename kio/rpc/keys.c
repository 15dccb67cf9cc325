// SPDX-License-Identifier: GPL-2.0
/* A synchronous hash never sleeps, so a proof is made where its turn comes. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <crypto/hash.h>
#include <crypto/sha2.h>
#include <linux/random.h>

#include "kio/rpc/keys.h"

static_assert(KIO_KEYS_MAX == RPC_KEYS_MAX && KIO_KEY_SIZE == RPC_KEY_SIZE);
static_assert(RPC_PROOF_SIZE == SHA256_DIGEST_SIZE);

void kio_keyring_init(struct kio_keyring *ring)
{
	spin_lock_init(&ring->lock);
}

/* Freeing a transform wipes it. */
static void kio_hmacs_free(struct crypto_shash **hmacs)
{
	for (u32 i = 0; i < RPC_KEYS_MAX && hmacs[i]; i++)
		crypto_free_shash(hmacs[i]);
}

static int kio_hmac_create(const struct kio_key *key,
			   struct crypto_shash **result)
{
	struct crypto_shash *hmac = crypto_alloc_shash("hmac(sha256)", 0, 0);

	if (IS_ERR(hmac)) {
		pr_warn_ratelimited(
			"cannot use hmac(sha256): %pe; the cluster's secret needs CONFIG_CRYPTO_HMAC and CONFIG_CRYPTO_SHA256\n",
			hmac);
		return PTR_ERR(hmac);
	}
	*result = hmac;
	return crypto_shash_setkey(hmac, key->secret, sizeof(key->secret));
}

int kio_keyring_set(struct kio_keyring *ring, const struct kio_keys *keys)
{
	struct crypto_shash *hmacs[RPC_KEYS_MAX] = {};
	int err = 0;

	for (u32 i = 0; !err && i < keys->nr_keys; i++)
		err = kio_hmac_create(&keys->keys[i], &hmacs[i]);
	if (!err) {
		spin_lock_bh(&ring->lock);
		for (u32 i = 0; i < RPC_KEYS_MAX; i++) {
			ring->ids[i] = hmacs[i] ? keys->keys[i].id : 0;
			swap(ring->hmacs[i], hmacs[i]);
		}
		spin_unlock_bh(&ring->lock);
	}
	kio_hmacs_free(hmacs);
	return err;
}

void kio_keyring_destroy(struct kio_keyring *ring)
{
	kio_hmacs_free(ring->hmacs);
}

static struct crypto_shash *kio_keyring_find(struct kio_keyring *ring, u32 id)
{
	lockdep_assert_held(&ring->lock);
	for (u32 i = 0; i < RPC_KEYS_MAX; i++)
		if (ring->ids[i] == id)
			return ring->hmacs[i];
	return NULL;
}

static int kio_keyring_hmac(void *context, u32 key_id, const void *data,
			    u32 len, u8 *proof)
{
	struct kio_keyring *ring = context;
	struct crypto_shash *hmac;
	int err;

	spin_lock_bh(&ring->lock);
	hmac = kio_keyring_find(ring, key_id);
	err = hmac ? crypto_shash_tfm_digest(hmac, data, len, proof) : -ENOKEY;
	spin_unlock_bh(&ring->lock);
	return err;
}

bool kio_keyring_prepare(struct kio_keyring *ring, struct rpc_auth_setup *setup)
{
	setup->hmac = kio_keyring_hmac;
	setup->context = ring;
	get_random_bytes(setup->nonce, sizeof(setup->nonce));

	spin_lock_bh(&ring->lock);
	memcpy(setup->key_ids, ring->ids, sizeof(setup->key_ids));
	spin_unlock_bh(&ring->lock);
	return setup->key_ids[0];
}

bool kio_keyring_honours(struct kio_keyring *ring, u32 id)
{
	bool honoured;

	spin_lock_bh(&ring->lock);
	honoured = id ? !!kio_keyring_find(ring, id) : !ring->ids[0];
	spin_unlock_bh(&ring->lock);
	return honoured;
}
