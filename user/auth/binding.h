/* SPDX-License-Identifier: GPL-2.0 */
/* What ties a proof to one connection. */
#ifndef USER_AUTH_BINDING_H
#define USER_AUTH_BINDING_H

#include "proto/rpc/auth.h"
#include "user/rio/rio.h"

#define BINDING_BAR_CAUSE \
	"missing proof of the cluster's secret, yet it offered memory"

static inline void binding_set_end(struct rpc_auth_end *end,
				   const struct addr *addr)
{
	if (addr->sa.sa_family == AF_INET6)
		rpc_auth_end_set(end, &addr->in6.sin6_addr,
				 sizeof(addr->in6.sin6_addr), addr_port(addr));
	else
		rpc_auth_end_set(end, &addr->in.sin_addr,
				 sizeof(addr->in.sin_addr), addr_port(addr));
}

static inline void binding_read(const struct rio_chan *chan,
				struct rpc_auth_end *own,
				struct rpc_auth_end *peer)
{
	struct addr own_addr, peer_addr;

	rio_chan_ends(chan, &own_addr, &peer_addr);
	binding_set_end(own, &own_addr);
	binding_set_end(peer, &peer_addr);
}

#endif
