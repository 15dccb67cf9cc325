// SPDX-License-Identifier: GPL-2.0
#include "user/etcd/lease.h"

#include "user/meta/kv.h"
#include "user/util/clock.h"

#define REVOKE_MS 2500

/* One whose answer is lost has no keys, and runs out. */
int lease_grant(struct gateway *gateway, u64 ttl_ms, struct lease *lease)
{
	struct lease granted = { .renewed_ms = clock_now_ms() };
	struct request request = {};
	struct json_object *reply;
	int ret;

	request_add(&request, "{\"TTL\":%llu}",
		    DIV_ROUND_UP(ttl_ms, MSEC_PER_SEC));
	ret = gateway_call(gateway, "lease/grant", &request, &reply);
	if (ret)
		return ret;
	granted.id = reply_number(reply, "ID");
	granted.ttl_ms = reply_number(reply, "TTL") * MSEC_PER_SEC;
	json_object_put(reply);
	if (!granted.id || !granted.ttl_ms)
		return -EPROTO;
	*lease = granted;
	return 0;
}

int lease_renew(struct gateway *gateway, struct lease *lease)
{
	u64 now = clock_now_ms();
	struct request request = {};
	struct json_object *reply;
	int ret;

	request_add(&request, "{\"ID\":\"%llu\"}", lease->id);
	ret = gateway_call(gateway, "lease/keepalive", &request, &reply);
	if (ret)
		return ret;
	if (reply_number(reply_field(reply, "result"), "TTL"))
		lease->renewed_ms = now;
	else
		ret = ETCD_NO_LEASE;
	json_object_put(reply);
	return ret;
}

int lease_revoke(struct gateway *gateway, u64 id)
{
	struct kv_patience brief = { .deadline_ms = clock_now_ms() +
						    REVOKE_MS };
	struct request request = {};
	struct kv_patience old;
	int ret;

	if (!id)
		return 0;
	old = kv_set_patience(brief);
	request_add(&request, "{\"ID\":\"%llu\"}", id);
	ret = gateway_call(gateway, "lease/revoke", &request, NULL);
	kv_set_patience(old);
	return ret == ETCD_NO_LEASE ? 0 : ret;
}
