// SPDX-License-Identifier: GPL-2.0
/* The metadata engine, and what the later steps need from it. */
#include <sys/statvfs.h>

#include "user/doctor/exam.h"
#include "user/etcd/alarms.h"
#include "user/meta/admin.h"
#include "user/meta/kv.h"
#include "user/meta/table.h"
#include "user/util/clock.h"
#include "user/util/parallel.h"

#define ENDPOINT_PATIENCE_MS 3000U
#define READ_PATIENCE_MS 15000U

struct endpoint {
	struct config config; /* a shallow copy that has only this one */
	int error;
	struct error why;
};

static void try_endpoint(void *endpoints, u32 index)
{
	struct endpoint *endpoint = (struct endpoint *)endpoints + index;
	struct kv_patience old = kv_limit_wait(ENDPOINT_PATIENCE_MS);
	struct kv *kv;

	endpoint->error = kv_open(&endpoint->config, false, &kv,
				  &endpoint->why);
	if (!endpoint->error)
		kv->engine->close(kv);
	kv_set_patience(old);
}

static void report_endpoint(struct exam *exam, const struct endpoint *endpoint)
{
	const char *url = endpoint->config.etcd.urls[0];
	const char *detail = strchr(endpoint->why.text, '(');

	if (!endpoint->error)
		exam_ok(exam, "metadata", url, "etcd answers");
	else if (endpoint->error == -ETIMEDOUT)
		exam_fail(
			exam, "metadata", url,
			"etcd does not answer%s%s; start etcd there, and most of its other members, or correct the etcd keys of the config file",
			detail ? " " : "", detail ?: "");
	else
		exam_fail(exam, "metadata", url, "%s", endpoint->why.text);
}

/* Leaves those that answer in @config. */
static void examine_endpoints(struct exam *exam, struct config *config)
{
	struct endpoint endpoints[CONFIG_ETCD_URLS_MAX] = {};
	u32 nr = config->etcd.nr_urls;

	for (u32 i = 0; i < nr; i++) {
		endpoints[i].config = *config;
		endpoints[i].config.etcd.urls[0] = config->etcd.urls[i];
		endpoints[i].config.etcd.nr_urls = 1;
	}
	parallel_for(nr, try_endpoint, endpoints);
	config->etcd.nr_urls = 0;
	for (u32 i = 0; i < nr; i++) {
		report_endpoint(exam, &endpoints[i]);
		if (!endpoints[i].error)
			config->etcd.urls[config->etcd.nr_urls++] =
				endpoints[i].config.etcd.urls[0];
	}
}

/* Reads go on under an alarm, so nothing else here would show one. */
static void examine_alarms(struct exam *exam, const struct config *config)
{
	struct kv_patience old = kv_limit_wait(ENDPOINT_PATIENCE_MS);
	struct error why;
	int ret = etcd_find_alarm(&config->etcd, &why);

	kv_set_patience(old);
	if (ret > 0)
		exam_fail(exam, "metadata", config->meta, "%s", why.text);
	else if (ret)
		exam_warn(
			exam, "metadata", config->meta,
			"cannot list etcd's alarms (%s); run \"etcdctl alarm list\"",
			strerror(-ret));
}

static void read_cluster(struct exam *exam, struct meta *meta)
{
	const char *name = exam->config.meta;
	int ret = meta_get_live_manager(meta, &exam->manager) ?:
			  meta_get_table(meta, &exam->table);

	exam->cluster = *meta_cluster(meta);
	if (ret)
		exam_fail(
			exam, "metadata", name,
			"cannot read the chain table (%s); check the engine, and run riofs fsck",
			strerror(-ret));
	else if (meta_is_unsettled(meta) > 0)
		exam_warn(
			exam, "metadata", name,
			"loaded from a dump, and not yet fitted to the servers; start every server, and mount");
	else
		exam_ok(exam, "metadata", name, "%u chain%s of %u cop%s",
			exam->table->nr_chains,
			exam->table->nr_chains == 1 ? "" : "s",
			exam->table->replicas,
			exam->table->replicas == 1 ? "y" : "ies");
}

static void examine_disk(struct exam *exam, const char *path)
{
	struct statvfs fs;

	if (!statvfs(path, &fs))
		examine_space(
			exam, path, (u64)fs.f_bavail * fs.f_frsize,
			(u64)fs.f_blocks * fs.f_frsize,
			"make room on the file system that holds the metadata");
}

void examine_metadata(struct exam *exam)
{
	struct config config = exam->config;
	struct kv_patience old;
	struct meta *meta;
	struct error why;

	if (exam->only_serves) {
		exam_warn(
			exam, "metadata", config.meta,
			"not on this host, which is therefore taken only to serve, so FUSE, the modules, the metadata, the manager, the chains and the servers' membership and space are not checked; if this host is to mount, correct \"meta\" in the config, or else run riofs doctor on the host that mounts too");
		return;
	}
	/* Compaction would be a change. */
	config.etcd.history_ms = 0;
	if (config.etcd.name) {
		examine_endpoints(exam, &config);
		if (!config.etcd.nr_urls)
			return;
		examine_alarms(exam, &config);
	}
	old = kv_limit_wait(READ_PATIENCE_MS);
	if (meta_open_as(&config, META_READER, &meta, &why)) {
		exam_fail(exam, "metadata", config.meta, "%s", why.text);
	} else {
		read_cluster(exam, meta);
		meta_close(meta);
	}
	kv_set_patience(old);
	if (!config.etcd.name)
		examine_disk(exam, config.meta);
}
