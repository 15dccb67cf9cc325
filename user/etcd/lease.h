/* SPDX-License-Identifier: GPL-2.0 */
/* etcd's leases. The keys that are put with one go when it ends. */
#ifndef USER_ETCD_LEASE_H
#define USER_ETCD_LEASE_H

#include "user/etcd/gateway.h"

struct lease {
	u64 id; /* 0 for none */
	u64 ttl_ms;
	u64 renewed_ms; /* etcd has counted @ttl_ms from no earlier than this */
};

/* etcd may grant more than @ttl_ms. */
int lease_grant(struct gateway *gateway, u64 ttl_ms, struct lease *lease);

/* ETCD_NO_LEASE if it has ended. */
int lease_renew(struct gateway *gateway, struct lease *lease);

/* Waits a moment at most: a lease also ends by itself. */
int lease_revoke(struct gateway *gateway, u64 id);

#endif
