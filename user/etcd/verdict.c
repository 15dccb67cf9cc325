// SPDX-License-Identifier: GPL-2.0
#include "user/etcd/verdict.h"

#include "proto/base.h"

#define HTTP_TOO_MANY_REQUESTS 429
#define HTTP_SERVER_ERROR 500

enum grpc_code {
	GRPC_CANCELLED = 1,
	GRPC_UNKNOWN = 2,
	GRPC_DEADLINE_EXCEEDED = 4,
	GRPC_INTERNAL = 13,
	GRPC_UNAVAILABLE = 14,
};

#define TOO_LARGE \
	"leave its --max-txn-ops and --max-request-bytes at 128 and 1.5 MiB, or higher"

/* Several errors share a code, so etcd's own client goes by the words too. */
static const struct {
	const char *words;
	struct verdict verdict;
} known[] = {
	{ "too many requests", { ETCD_LOST, NULL } },
	{ "not leader", { ETCD_LOST, NULL } },
	{ "not supported for learner", { ETCD_LOST, NULL } },
	{ "is a future revision", { ETCD_LOST, NULL } },
	{ "requested lease not found", { ETCD_NO_LEASE, NULL } },
	{ "has been compacted", { ETCD_COMPACTED, NULL } },
	{ "invalid auth token", { ETCD_NO_TOKEN, NULL } },
	{ "revision of auth store is old", { ETCD_NO_TOKEN, NULL } },
	{ "user name is empty", { ETCD_NO_TOKEN, NULL } },
	{ "authentication is not enabled", { ETCD_NO_AUTH, NULL } },
	{ "authentication failed",
	  { -EACCES,
	    "correct etcd_user, or the password in etcd_password_file" } },
	{ "permission denied",
	  { -EACCES, "grant etcd_user readwrite on the prefix /riofs/NAME/" } },
	{ "CommonName of client",
	  { -EACCES, "give etcd_cert a certificate without a common name" } },
	{ "database space exceeded", { -ENOSPC, ETCD_NOSPACE_REMEDY } },
	{ "too many operations", { -E2BIG, TOO_LARGE } },
	{ "request is too large", { -E2BIG, TOO_LARGE } },
	{ "message larger than max", { -E2BIG, TOO_LARGE } },
	{ "corrupt cluster",
	  { -EIO,
	    "see \"etcdctl alarm list\", and replace the damaged member" } },
};

struct verdict etcd_verdict(long http_status, int grpc_code,
			    const char *message)
{
	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		if (strstr(message, known[i].words))
			return known[i].verdict;
	switch (grpc_code) {
	case GRPC_CANCELLED:
	case GRPC_UNKNOWN:
	case GRPC_DEADLINE_EXCEEDED:
	case GRPC_INTERNAL:
	case GRPC_UNAVAILABLE: /* no leader, a new one, or a timeout */
		return (struct verdict){ ETCD_LOST, NULL };
	case 0:
		if (http_status >= HTTP_SERVER_ERROR ||
		    http_status == HTTP_TOO_MANY_REQUESTS)
			return (struct verdict){ ETCD_LOST, NULL };
		return (struct verdict){
			-EPROTO,
			"give the client URL of an etcd 3.4 or later, with its gRPC gateway on"
		};
	default:
		return (struct verdict){ -EIO, "see its log" };
	}
}
