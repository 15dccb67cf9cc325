/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The process's one secret, which follows its file. Any thread may call anything
 * here. Once there are keys, a file that vanishes or turns bad is logged and
 * leaves them in use.
 */
#ifndef USER_AUTH_SECRET_H
#define USER_AUTH_SECRET_H

#include <limits.h>

#include "user/auth/keyfile.h"

/* How often a process that holds connections calls secret_refresh(). */
#define SECRET_REFRESH_MS 1000U

struct config;

enum secret_state {
	SECRET_NONE, /* nothing is proved, or asked for; also before the setup */
	SECRET_HELD,
	SECRET_AWAITED, /* there should be one, so no connection is good */
};

/*
 * The config's "secret", or else the file "secret" beside the config; if that is
 * missing and there is one beside the LMDB store, that one. Empty for "none".
 */
int secret_path(const struct config *config, char path[PATH_MAX],
		struct error *err);

/*
 * Before the first connection. Fails if the file is bad. If the config names it
 * and it is missing, that is -ENOENT, after which a server may go on and wait.
 */
int secret_setup(const struct config *config, struct error *err);

/* Logs a warning, with the remedy, unless the state is SECRET_HELD. */
void secret_warn_if_none(void);

/*
 * Looks at the file, at the cost of a stat(2). Returns a number that changes
 * whenever the state or the keys do.
 */
u32 secret_refresh(void);

/* For the kernel client. The caller wipes @ring. */
enum secret_state secret_copy(struct rpc_keyring *ring);

/* Refreshes, and fills in all of @setup but its ends. */
enum secret_state secret_prepare(struct rpc_auth_setup *setup);

/*
 * May a connection go on that was proved with @key_id, or with nothing (0)?
 * Refreshes, unless that has just been done.
 */
bool secret_honours(u32 key_id);

/* Says where this host's file is or would be, or why it is of no use. */
void secret_describe(struct error *text);

/* Makes a first secret in @path, or gives -EEXIST. */
int secret_create(const char *path, struct error *err);

#endif
