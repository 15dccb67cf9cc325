// SPDX-License-Identifier: GPL-2.0
#include "user/etcd/alarms.h"

#include "user/etcd/gateway.h"

static int describe(struct json_object *alarm, struct error *err)
{
	const char *name = reply_string(alarm, "alarm");

	if (name && !strcmp(name, "NOSPACE"))
		return error_set(
			err, 1,
			"etcd has the alarm NOSPACE, so nothing can be changed or mounted; %s",
			ETCD_NOSPACE_REMEDY);
	return error_set(
		err, 1,
		"etcd has an alarm, so it refuses changes; see \"etcdctl alarm list\"");
}

int etcd_find_alarm(const struct config_etcd *config, struct error *err)
{
	struct json_object *reply = NULL;
	struct request request = {};
	atomic_bool silent = false;
	struct gateway *gateway;
	int ret = gateway_create(config, &silent, &gateway, err);

	if (ret)
		return ret;
	request_add(&request, "{\"action\":\"GET\"}");
	ret = gateway_call(gateway, "maintenance/alarm", &request, &reply);
	if (ret)
		error_sys(err, ret, "listing etcd's alarms");
	else if (reply_count(reply, "alarms"))
		ret = describe(reply_item(reply, "alarms", 0), err);
	json_object_put(reply);
	gateway_destroy(gateway);
	return ret;
}
