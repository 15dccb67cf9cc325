/* SPDX-License-Identifier: GPL-2.0 */
/* What etcd's errors mean to us. */
#ifndef USER_ETCD_VERDICT_H
#define USER_ETCD_VERDICT_H

#include <errno.h>

/* Try again, elsewhere. The request may have been carried out, or yet be. */
#define ETCD_LOST (-ECOMM)
#define ETCD_NO_LEASE (-ENOLINK)
#define ETCD_COMPACTED (-ETIME)
#define ETCD_NO_TOKEN (-EKEYEXPIRED)
#define ETCD_NO_AUTH (-ENOKEY) /* it has authentication off */

#define ETCD_NOSPACE_REMEDY \
	"compact and defragment it or raise its --quota-backend-bytes, then run \"etcdctl alarm disarm\""

struct verdict {
	int code; /* one of those, -ENOSPC, -E2BIG, -EACCES, -EIO or -EPROTO */
	const char *remedy; /* or NULL, if the user need not hear of it */
};

/* @grpc_code is 0 if the answer is not etcd's own. */
struct verdict etcd_verdict(long http_status, int grpc_code,
			    const char *message);

#endif
