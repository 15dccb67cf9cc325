/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The secret file: "version = 1", and a line "key = ID SECRET" in hexadecimal
 * for each key, the preferred one first. No error quotes the file's contents.
 * Whoever has been given a ring wipes it with keyring_wipe().
 */
#ifndef USER_AUTH_KEYFILE_H
#define USER_AUTH_KEYFILE_H

#include "proto/rpc/auth.h"
#include "user/util/error.h"

#define KEYFILE_VERSION 1
#define KEYFILE_SIZE_MAX 8192

/* Yields at least one key, or fails: with -ENOENT if there is no file. */
int keyfile_read(const char *path, struct rpc_keyring *ring, struct error *err);

/* Both are atomic and stable, with mode 0600. The first may give -EEXIST. */
int keyfile_create(const char *path, const struct rpc_keyring *ring,
		   struct error *err);
int keyfile_replace(const char *path, const struct rpc_keyring *ring,
		    struct error *err);

/* Puts a new, random key first. */
int keyring_add(struct rpc_keyring *ring, struct error *err);

const struct rpc_key *keyring_find(const struct rpc_keyring *ring, u32 id);

/* An rpc_auth_hmac_fn, whose context is a ring. */
int keyring_hmac(void *ring, u32 key_id, const void *data, u32 len, u8 *proof);

static inline void keyring_wipe(struct rpc_keyring *ring)
{
	explicit_bzero(ring, sizeof(*ring));
}

#endif
