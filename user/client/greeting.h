/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How a connection to a chunk server begins: both sides prove the process's
 * secret (user/auth/secret.h), if it has one, and then comes HELLO. Until that is
 * answered the connection's owner sends nothing, and it keeps the deadline.
 */
#ifndef USER_CLIENT_GREETING_H
#define USER_CLIENT_GREETING_H

#include "proto/rpc/auth.h"
#include "user/rio/rio.h"

/* It stays in place until its connection has closed. */
struct greeting {
	/* private: */
	struct rio_chan *chan;
	bool proving;
	struct rpc_auth_client auth;
	struct rpc_hello hello;
	u32 nr_sent;
	struct rio_msg msgs[3];
};

/* From rio_chan_ops.established. @hello is complete, and is copied. */
void greeting_start(struct greeting *greeting, struct rio_chan *chan,
		    const struct rpc_hello *hello);

/*
 * For each arrival, whose verdict is RIO_TAKEN, until this returns the answer
 * to a HELLO that succeeded. A failure aborts the connection with the cause and
 * the remedy: -EACCES if it concerns the secret, -EREMOTEIO if HELLO is refused.
 */
const struct rpc_hello_response *
greeting_arrived(struct greeting *greeting, const struct rio_arrival *arrival);

/*
 * False once the key that the server proved is retired, or a first one is made.
 * The owner asks every SECRET_REFRESH_MS, and then connects anew.
 */
bool greeting_is_current(const struct greeting *greeting);

#endif
