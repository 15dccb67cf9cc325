/* SPDX-License-Identifier: GPL-2.0 */
/* The cluster's secret. It is kept only within the crypto API's transforms. */
#ifndef KIO_RPC_KEYS_H
#define KIO_RPC_KEYS_H

#include <linux/spinlock.h>
#include <uapi/kio.h>

#include "proto/rpc/auth.h"

struct kio_keyring {
	spinlock_t lock; /* bottom halves off; within a peer's */
	u32 ids[RPC_KEYS_MAX]; /* by preference; then zeros */
	struct crypto_shash *hmacs[RPC_KEYS_MAX];
};

/* These three may sleep. A failure leaves the old keys. */
void kio_keyring_init(struct kio_keyring *ring);
int kio_keyring_set(struct kio_keyring *ring, const struct kio_keys *keys);
void kio_keyring_destroy(struct kio_keyring *ring);

/* Fills in all of @setup but its ends. False if there is no secret. */
bool kio_keyring_prepare(struct kio_keyring *ring,
			 struct rpc_auth_setup *setup);

/* May a connection go on that was proved with @id, or with nothing (0)? */
bool kio_keyring_honours(struct kio_keyring *ring, u32 id);

#endif
