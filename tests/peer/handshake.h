/* SPDX-License-Identifier: GPL-2.0 */
/* Connection set-up in both roles, done right or in a named wrong way. */
#ifndef PEER_HANDSHAKE_H
#define PEER_HANDSHAKE_H

#include "link.h"

/* Returns false if no bad handshake has this name, which may be NULL. */
bool handshake_spoil(const char *name);
void handshake_list(void);

/* Both return NULL, with a verdict, if no connection came of it. */
struct link *handshake_connect(void);
struct link *handshake_accept(struct rdma_cm_id *listener, uint32_t *depth);

struct rdma_cm_id *handshake_listen(void);

#endif
