// SPDX-License-Identifier: GPL-2.0
/* The cluster as a whole: formatting and opening. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uuid/uuid.h>

#include "user/config/config.h"
#include "user/meta/access.h"
#include "user/meta/format.h"
#include "user/meta/table.h"

int cluster_explain(const char *path, int code, struct error *err)
{
	switch (code) {
	case -ENOENT:
		return error_set(
			err, code,
			"%s: holds no cluster; create one with riofs format",
			path);
	case -EEXIST:
		return error_set(
			err, code,
			"%s: already holds a cluster, which was left as it is; mount it, or name a new metadata store in the config",
			path);
	case -EINPROGRESS:
		return error_set(
			err, code,
			"%s: holds only part of a dump; run riofs load again, or remove it",
			path);
	case -EBUSY:
		return error_set(
			err, code,
			"%s: riofs load or riofs fsck --repair is at work on it; wait until that has ended",
			path);
	case -EUSERS:
		return error_set(
			err, -EBUSY,
			"%s: the cluster is mounted; unmount it everywhere, and leave the servers running",
			path);
	case -EPROTONOSUPPORT:
		return error_set(
			err, code,
			"%s: written by a newer riofs, in a format above version %d; upgrade riofs on this host",
			path, META_FORMAT_VERSION);
	case -EUCLEAN:
		return error_set(
			err, code,
			"%s: damaged, or another program's database; move it away and restore a dump with riofs load, or correct the key meta in the config file",
			path);
	default:
		return error_sys(err, code, "%s", path);
	}
}

static void put_root(struct kv_txn *txn)
{
	__le64 next_ino = cpu_to_le64(META_ROOT + 1);
	struct timespec now = meta_now();
	struct meta_inode root = {
		.ino = META_ROOT,
		.mode = S_IFDIR | 0755,
		.nlink = 2,
		.uid = geteuid(),
		.gid = getegid(),
		.atime = now,
		.mtime = now,
		.ctime = now,
		.parent = META_ROOT,
		.next_cookie = META_FIRST_COOKIE,
	};

	inode_put(txn, &root);
	kv_txn_put(txn, SOLE_KEY(RECORD_NEXT_INO), &next_ino, sizeof(next_ino));
}

struct format_args {
	struct kv *kv;
	const struct config *config;
};

static int format_body(struct kv_txn *txn, void *arg)
{
	const struct format_args *args = arg;
	struct cluster_record record = {
		.version = cpu_to_le32(META_FORMAT_VERSION),
	};
	struct kv_value old;
	u32 nr_chains;
	int ret = kv_txn_get(txn, SOLE_KEY(RECORD_CLUSTER), &old);

	if (ret != -ENOENT)
		return ret ?: -EEXIST;
	/* A load that begins from here on makes the commit fail. */
	kv_txn_get(txn, SOLE_KEY(RECORD_LOCK), &old);
	ret = access_check_vacant(args->kv) ?:
		      table_format(txn, args->config, &nr_chains);
	if (ret)
		return ret;
	record.nr_chains = cpu_to_le32(nr_chains);
	uuid_generate_random(record.uuid);
	uuid_generate_random(record.meta_uuid);
	kv_txn_put(txn, SOLE_KEY(RECORD_CLUSTER), &record, sizeof(record));
	put_root(txn);
	return 0;
}

int meta_format(const struct config *config, struct error *err)
{
	struct format_args args = { .config = config };
	int ret;

	if (config->replicas > config->nr_servers)
		return error_set(
			err, -EINVAL,
			"%s: %u replicas need as many servers, and it lists %u; list more, or lower replicas",
			config->path, config->replicas, config->nr_servers);
	ret = kv_open(config, true, &args.kv, err);
	if (ret)
		return ret;
	ret = kv_transact(args.kv, format_body, &args) ?:
		      args.kv->engine->sync(args.kv);
	args.kv->engine->close(args.kv);
	return ret ? cluster_explain(config->meta, ret, err) : 0;
}

int cluster_decode(const struct kv_value *value, struct meta_cluster *cluster)
{
	struct cluster_record record = {};

	memcpy(&record, value->data, min_t(size_t, value->len, sizeof(record)));
	if (le32_to_cpu(record.version) > META_FORMAT_VERSION)
		return -EPROTONOSUPPORT;
	memcpy(cluster->uuid, record.uuid, META_UUID_SIZE);
	memcpy(cluster->meta_uuid, record.meta_uuid, META_UUID_SIZE);
	cluster->nr_chains = le32_to_cpu(record.nr_chains);
	if (value->len != sizeof(record) || !cluster->nr_chains ||
	    cluster->nr_chains > LAYOUT_CHAINS_MAX)
		return -EUCLEAN;
	return 0;
}

static int open_body(struct kv_txn *txn, void *cluster)
{
	struct kv_value value;

	return kv_txn_get(txn, SOLE_KEY(RECORD_CLUSTER), &value) ?:
		       cluster_decode(&value, cluster);
}

/* A damaged table is for its users to report, and must not keep fsck out. */
static int fit_table(struct meta *meta, const struct config *config,
		     struct error *err)
{
	struct chain_table *table;
	u32 nr_in_use = 0;
	int ret;

	meta->nr_stripes = 1;
	if (meta_get_table(meta, &table))
		return 0;
	for (u32 i = 0; i < table->nr_stores; i++)
		nr_in_use += table->stores[i].role == STORE_IN_USE;
	meta->nr_stripes = min_t(u32, config->stripes, nr_in_use ?: 1);
	ret = table_check_config(table, config, err);
	free(table);
	return ret;
}

static int load_cluster(struct meta *meta, const struct config *config,
			enum meta_access access, struct error *err)
{
	int ret = kv_transact(meta->kv, open_body, &meta->cluster);

	if (ret == -ENOENT)
		ret = access_check_vacant(meta->kv) ?: -ENOENT;
	if (!ret && fit_table(meta, config, err))
		return -EINVAL;
	if (access == META_SHARED) {
		meta->kv->readmit = roll_readmit;
		meta->kv->readmit_arg = meta;
	}
	ret = ret ?: access_take(meta->kv, access);
	if (ret)
		return cluster_explain(config->meta, ret, err);
	if (access == META_SOLE)
		roll_expel_all(meta);
	meta->chunk_shift = config->chunk_shift;
	meta->next_chain = arc4random_uniform(meta->cluster.nr_chains);
	return 0;
}

int meta_open_as(const struct config *config, enum meta_access access,
		 struct meta **result, struct error *err)
{
	struct meta *meta = calloc(1, sizeof(*meta));
	int ret;

	if (!meta)
		return error_sys(err, -ENOMEM, "%s", config->meta);
	pthread_mutex_init(&meta->lock, NULL);
	pthread_mutex_init(&meta->slots_lock, NULL);
	meta->leased = config->etcd.name;
	meta->path = strdup(config->meta);
	ret = meta->path ? 0 : error_sys(err, -ENOMEM, "%s", config->meta);
	ret = ret					     ?:
		      kv_open(config, false, &meta->kv, err) ?:
		      load_cluster(meta, config, access, err);
	if (ret)
		meta_close(meta);
	else
		*result = meta;
	return ret;
}

int meta_open(const struct config *config, struct meta **meta,
	      struct error *err)
{
	return meta_open_as(config, META_SHARED, meta, err);
}

void meta_close(struct meta *meta)
{
	if (meta->scratch)
		meta->scratch->engine->close(meta->scratch);
	if (meta->kv)
		meta->kv->engine->close(meta->kv);
	free(meta->path);
	free(meta);
}

int meta_sync(struct meta *meta)
{
	return meta->kv->engine->sync(meta->kv);
}

bool meta_is_silent(struct meta *meta)
{
	return meta->kv->silent;
}

const struct meta_cluster *meta_cluster(const struct meta *meta)
{
	return &meta->cluster;
}
