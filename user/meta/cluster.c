// SPDX-License-Identifier: GPL-2.0
/* The cluster as a whole: formatting, opening, and its stores and chains. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uuid/uuid.h>

#include "user/config/config.h"
#include "user/meta/access.h"
#include "user/meta/format.h"

struct store_record {
	u8 uuid[META_UUID_SIZE];
	char address[80]; /* padded with zeros */
};

struct chain_record {
	__le32 version;
	__le16 nr_members;
	__le16 members[LAYOUT_REPLICAS_MAX];
};

static_assert(sizeof(struct store_record) == sizeof(struct meta_store));
static_assert(sizeof(struct chain_record) * LAYOUT_CHAINS_MAX <= KV_VALUE_MAX);
static_assert(LAYOUT_STORES_MAX * META_CHAINS_PER_STORE <= LAYOUT_CHAINS_MAX);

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
			"%s: already holds a cluster, which was left as it is; mount it, or name a new metadata file in the config",
			path);
	case -EINPROGRESS:
		return error_set(
			err, code,
			"%s: holds only part of a dump; run riofs load again, or remove the file",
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

/* Chain c starts on store c % nr_stores, so neighbours never share a store. */
static int put_first_table(struct kv_txn *txn, u32 nr_stores, u32 nr_chains)
{
	struct store_record *stores = calloc(nr_stores, sizeof(*stores));
	struct chain_record *chains = calloc(nr_chains, sizeof(*chains));
	int ret = stores && chains ? 0 : -ENOMEM;

	for (u32 i = 0; !ret && i < nr_chains; i++) {
		chains[i].version = cpu_to_le32(1);
		chains[i].nr_members = cpu_to_le16(1);
		chains[i].members[0] = cpu_to_le16(i % nr_stores);
	}
	if (!ret) {
		kv_txn_put(txn, SOLE_KEY(RECORD_STORES), stores,
			   nr_stores * sizeof(*stores));
		kv_txn_put(txn, SOLE_KEY(RECORD_CHAINS), chains,
			   nr_chains * sizeof(*chains));
	}
	free(chains);
	free(stores);
	return ret;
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
	u32 nr_stores;
};

static int format_body(struct kv_txn *txn, void *arg)
{
	const struct format_args *args = arg;
	u32 nr_chains = args->nr_stores * META_CHAINS_PER_STORE;
	struct cluster_record record = {
		.version = cpu_to_le32(META_FORMAT_VERSION),
		.nr_stores = cpu_to_le32(args->nr_stores),
		.nr_chains = cpu_to_le32(nr_chains),
	};
	struct kv_value old;
	int ret = kv_txn_get(txn, SOLE_KEY(RECORD_CLUSTER), &old);

	if (ret != -ENOENT)
		return ret ?: -EEXIST;
	/* A load that begins from here on makes the commit fail. */
	kv_txn_get(txn, SOLE_KEY(RECORD_LOCK), &old);
	ret = access_check_vacant(args->kv);
	if (ret)
		return ret;
	uuid_generate_random(record.uuid);
	uuid_generate_random(record.meta_uuid);
	kv_txn_put(txn, SOLE_KEY(RECORD_CLUSTER), &record, sizeof(record));
	put_root(txn);
	return put_first_table(txn, args->nr_stores, nr_chains);
}

int meta_format(const struct config *config, struct error *err)
{
	struct format_args args = { .nr_stores = config->nr_servers };
	int ret;

	if (config->replicas > 1)
		return error_set(
			err, -EOPNOTSUPP,
			"%s: this riofs keeps one copy of each chunk; set replicas = 1",
			config->path);
	ret = kv_lmdb_open(config->meta, true, &args.kv, err);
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
	cluster->nr_stores = le32_to_cpu(record.nr_stores);
	cluster->nr_chains = le32_to_cpu(record.nr_chains);
	if (value->len != sizeof(record) || !cluster->nr_stores ||
	    cluster->nr_stores > LAYOUT_STORES_MAX ||
	    cluster->nr_chains < cluster->nr_stores ||
	    cluster->nr_chains > LAYOUT_CHAINS_MAX)
		return -EUCLEAN;
	return 0;
}

int cluster_check_config(const struct meta_cluster *cluster,
			 const struct config *config, struct error *err)
{
	if (config->nr_servers == cluster->nr_stores)
		return 0;
	return error_set(
		err, -EINVAL,
		"%s: the number of servers is %u, but the cluster was formatted with %u; list exactly its servers, since none can be added or removed",
		config->path, config->nr_servers, cluster->nr_stores);
}

static int open_body(struct kv_txn *txn, void *cluster)
{
	struct kv_value value;

	return kv_txn_get(txn, SOLE_KEY(RECORD_CLUSTER), &value) ?:
		       cluster_decode(&value, cluster);
}

static int load_cluster(struct meta *meta, const struct config *config,
			enum meta_access access, struct error *err)
{
	int ret = kv_transact(meta->kv, open_body, &meta->cluster);
	u32 nr_stores = meta->cluster.nr_stores;

	if (ret == -ENOENT)
		ret = access_check_vacant(meta->kv) ?: -ENOENT;
	if (!ret && cluster_check_config(&meta->cluster, config, err))
		return -EINVAL;
	ret = ret ?: access_take(meta->kv, access);
	if (ret)
		return cluster_explain(config->meta, ret, err);
	meta->chunk_shift = config->chunk_shift;
	meta->nr_stripes = min_t(u32, config->stripes, nr_stores);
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
	ret = kv_lmdb_open(config->meta, false, &meta->kv, err) ?:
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
	if (meta->kv)
		meta->kv->engine->close(meta->kv);
	free(meta);
}

int meta_sync(struct meta *meta)
{
	return meta->kv->engine->sync(meta->kv);
}

const struct meta_cluster *meta_cluster(const struct meta *meta)
{
	return &meta->cluster;
}

/* The table @kind, which must have @size bytes. */
static int get_table(struct kv_txn *txn, enum record_kind kind, size_t size,
		     struct kv_value *value)
{
	int ret = kv_txn_get(txn, SOLE_KEY(kind), value);

	return ret == -ENOENT || (!ret && value->len != size) ? -EUCLEAN : ret;
}

static int chain_decode(const struct chain_record *record, u32 nr_stores,
			struct meta_chain *chain)
{
	*chain = (struct meta_chain){
		.version = le32_to_cpu(record->version),
		.nr_members = le16_to_cpu(record->nr_members),
	};
	if (!chain->nr_members || chain->nr_members > LAYOUT_REPLICAS_MAX)
		return -EUCLEAN;
	for (u32 i = 0; i < chain->nr_members; i++) {
		chain->members[i] = le16_to_cpu(record->members[i]);
		if (chain->members[i] >= nr_stores)
			return -EUCLEAN;
	}
	return 0;
}

struct table_args {
	const struct meta_cluster *cluster;
	void *table;
};

static int get_chains_body(struct kv_txn *txn, void *arg)
{
	const struct table_args *args = arg;
	struct meta_chain *chains = args->table;
	u32 nr = args->cluster->nr_chains;
	const struct chain_record *records;
	struct kv_value value;
	int ret = get_table(txn, RECORD_CHAINS, nr * sizeof(*records), &value);

	records = ret ? NULL : value.data;
	for (u32 i = 0; !ret && i < nr; i++)
		ret = chain_decode(&records[i], args->cluster->nr_stores,
				   &chains[i]);
	return ret;
}

int meta_get_chains(struct meta *meta, struct meta_chain *chains)
{
	struct table_args args = { &meta->cluster, chains };

	return kv_transact(meta->kv, get_chains_body, &args);
}

static int get_stores_body(struct kv_txn *txn, void *arg)
{
	const struct table_args *args = arg;
	struct meta_store *stores = args->table;
	u32 nr = args->cluster->nr_stores;
	struct kv_value value;
	int ret = get_table(txn, RECORD_STORES, nr * sizeof(*stores), &value);

	if (ret)
		return ret;
	memcpy(stores, value.data, value.len);
	for (u32 i = 0; i < nr; i++)
		if (!memchr(&stores[i].address, 0, sizeof(stores[i].address)))
			return -EUCLEAN;
	return 0;
}

int meta_get_stores(struct meta *meta, struct meta_store *stores)
{
	struct table_args args = { &meta->cluster, stores };

	return kv_transact(meta->kv, get_stores_body, &args);
}

static int set_stores_body(struct kv_txn *txn, void *arg)
{
	const struct table_args *args = arg;
	const struct meta_store *stores = args->table;
	u32 nr = args->cluster->nr_stores;
	const struct store_record *old;
	struct kv_value value;
	int ret = get_table(txn, RECORD_STORES, nr * sizeof(*old), &value);

	if (ret)
		return ret;
	old = value.data;
	for (u32 i = 0; i < nr; i++)
		if (!uuid_is_null(old[i].uuid) &&
		    uuid_compare(old[i].uuid, stores[i].uuid))
			return -EEXIST;
	if (memcmp(old, stores, value.len))
		kv_txn_put(txn, SOLE_KEY(RECORD_STORES), stores, value.len);
	return 0;
}

int meta_set_stores(struct meta *meta, const struct meta_store *stores)
{
	struct table_args args = { &meta->cluster, (void *)stores };

	return kv_transact(meta->kv, set_stores_body, &args) ?: meta_sync(meta);
}
