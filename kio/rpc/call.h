/* SPDX-License-Identifier: GPL-2.0 */
/* What call.c shares with review.c alone. The steps need the peer's lock. */
#ifndef KIO_RPC_CALL_H
#define KIO_RPC_CALL_H

#include "kio/rpc/peer.h"

/* When its caller was killed, or 0. */
static inline unsigned long kio_call_abandoned(const struct kio_call *call)
{
	return call->abandoned ? READ_ONCE(*call->abandoned) : 0;
}

void kio_call_set_state(struct kio_call *call, enum kio_call_state state);
void kio_call_give_attempt_up(struct kio_call *call);
/* Sends it, or moves it to @done, unless the transport still has its request. */
void kio_call_advance(struct kio_call *call, struct list_head *done);

#endif
