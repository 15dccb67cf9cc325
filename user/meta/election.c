// SPDX-License-Identifier: GPL-2.0
#include "user/meta/election.h"

#include "user/meta/access.h"

struct manager_record {
	__le64 id;
	__le64 idle_version;
	__le32 pid;
	char host[68];
};

struct candidacy {
	struct meta *meta;
	const struct meta_manager *own;
	u64 revision;
};

/* A record that makes no sense is a stranger's, and expires like any other. */
static int get_body(struct kv_txn *txn, void *arg)
{
	struct meta_manager *manager = arg;
	struct manager_record record = {};
	struct kv_value value;
	int ret = kv_txn_get(txn, SOLE_KEY(RECORD_MANAGER), &value);

	*manager = (struct meta_manager){};
	if (ret)
		return ret == -ENOENT ? 0 : ret;
	memcpy(&record, value.data, min_t(size_t, value.len, sizeof(record)));
	manager->id = (le64_to_cpu(record.id) & META_MANAGER_ID_MAX) ?: 1;
	manager->idle_version = le64_to_cpu(record.idle_version);
	manager->pid = le32_to_cpu(record.pid);
	for (size_t i = 0; i + 1 < sizeof(record.host) && record.host[i]; i++)
		manager->host[i] = record.host[i] > ' ' &&
						   record.host[i] <= '~' ?
					   record.host[i] :
					   '?';
	manager->revision = value.revision;
	return 0;
}

int meta_get_manager(struct meta *meta, struct meta_manager *manager)
{
	return kv_transact(meta->kv, get_body, manager);
}

int meta_get_live_manager(struct meta *meta, struct meta_manager *manager)
{
	int ret = meta_get_manager(meta, manager);

	if (!ret && manager->id &&
	    !meta_held(meta, meta_manager_hold(manager->id)))
		*manager = (struct meta_manager){};
	return ret;
}

static int check_cluster(struct meta *meta, struct kv_txn *txn)
{
	struct meta_cluster cluster;
	struct kv_value value;
	int ret = kv_txn_get(txn, SOLE_KEY(RECORD_CLUSTER), &value) ?:
			  cluster_decode(&value, &cluster);

	if (ret == -ENOENT ||
	    (!ret && memcmp(cluster.uuid, meta->cluster.uuid, META_UUID_SIZE)))
		return -ENOMEDIUM;
	return ret;
}

static int elect_body(struct kv_txn *txn, void *arg)
{
	const struct candidacy *candidacy = arg;
	const struct meta_manager *own = candidacy->own;
	struct manager_record record = {
		.id = cpu_to_le64(own->id),
		.idle_version = cpu_to_le64(own->idle_version),
		.pid = cpu_to_le32(own->pid),
	};
	struct meta_manager current;
	int ret = check_cluster(candidacy->meta, txn) ?:
							get_body(txn, &current);

	if (ret)
		return ret;
	if (current.id != own->id && current.revision != candidacy->revision)
		return -ESTALE;
	memcpy(record.host, own->host, sizeof(record.host));
	kv_txn_put(txn, SOLE_KEY(RECORD_MANAGER), &record, sizeof(record));
	return 0;
}

int meta_elect(struct meta *meta, const struct meta_manager *own, u64 revision)
{
	struct candidacy candidacy = { meta, own, revision };

	return kv_transact(meta->kv, elect_body, &candidacy);
}

int election_check(struct kv_txn *txn, u64 id)
{
	struct meta_manager current;

	return get_body(txn, &current) ?: current.id == id ? 0 : -ESTALE;
}

static int resign_body(struct kv_txn *txn, void *id)
{
	int ret = election_check(txn, *(u64 *)id);

	if (!ret)
		kv_txn_delete(txn, SOLE_KEY(RECORD_MANAGER));
	return ret;
}

int meta_resign(struct meta *meta, u64 id)
{
	return kv_transact(meta->kv, resign_body, &id);
}
