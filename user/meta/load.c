// SPDX-License-Identifier: GPL-2.0
/*
 * Loading a dump. The lock record goes in first, and marks what follows as ours
 * to discard. The last commit exchanges it for the cluster record.
 */
#include <stdlib.h>

#include "user/config/config.h"
#include "user/meta/dump.h"
#include "user/meta/table.h"
#include "user/util/crc32c.h"
#include "user/util/progress.h"

struct loader {
	const struct config *config;
	struct error *err;
	struct kv *kv;

	FILE *in;
	const char *name;
	u64 offset;
	u32 crc;
	u64 nr_records;
	struct kv_key key; /* of the record last read */
	size_t len;
	u8 value[KV_VALUE_MAX];
	struct cluster_record cluster;

	u32 nr_ops;
	struct kv_op ops[KV_TXN_OPS_MAX];
	size_t nr_bytes;
	u8 bytes[KV_VALUE_MAX]; /* the values of @ops */
};

static int refuse(struct loader *loader, const char *why)
{
	return error_set(loader->err, -EBADMSG,
			 "%s: %s at byte %llu; load another copy of the dump",
			 loader->name, why, loader->offset);
}

static int store_result(struct loader *loader, int code)
{
	if (code == -EEXIST)
		return error_set(
			loader->err, code,
			"%s: already holds a cluster, which was left as it is; unmount it and move the store away, or name a new one in the config",
			loader->config->meta);
	return code ? cluster_explain(loader->config->meta, code, loader->err) :
		      0;
}

static int get_bytes(struct loader *loader, void *data, size_t len)
{
	size_t got = fread(data, 1, len, loader->in);

	loader->offset += got;
	if (got == len)
		return 0;
	if (ferror(loader->in))
		return error_sys(loader->err, -errno, "%s", loader->name);
	return refuse(loader, "cut short");
}

static int get_summed(struct loader *loader, void *data, size_t len)
{
	int ret = get_bytes(loader, data, len);

	if (!ret)
		loader->crc = crc32c_extend(loader->crc, data, len);
	return ret;
}

static int check_crc(struct loader *loader)
{
	__le32 crc;
	int ret = get_bytes(loader, &crc, sizeof(crc));

	if (!ret && le32_to_cpu(crc) != loader->crc)
		return refuse(loader, "damaged");
	return ret;
}

static int refuse_newer(struct loader *loader)
{
	return error_set(
		loader->err, -EPROTONOSUPPORT,
		"%s: written by a newer riofs; upgrade riofs on this host",
		loader->name);
}

static int read_header(struct loader *loader)
{
	struct dump_header header = {};
	int ret = get_summed(loader, &header, sizeof(header));

	if (!ferror(loader->in) &&
	    memcmp(header.magic, DUMP_MAGIC, sizeof(header.magic)))
		return error_set(
			loader->err, -EBADMSG,
			"%s: not a dump; give a file that riofs dump wrote, uncompressed",
			loader->name);
	ret = ret ?: check_crc(loader);
	if (!ret && le32_to_cpu(header.version) > DUMP_VERSION)
		return refuse_newer(loader);
	return ret;
}

static int read_record(struct loader *loader)
{
	struct dump_record record;
	int ret = get_summed(loader, &record, sizeof(record));

	if (ret)
		return ret;
	loader->key.len = le32_to_cpu(record.key_len);
	loader->len = le32_to_cpu(record.value_len);
	if (loader->key.len > KV_KEY_MAX || loader->len > KV_VALUE_MAX)
		return refuse(loader, "damaged");
	return get_summed(loader, loader->key.bytes, loader->key.len) ?:
		       get_summed(loader, loader->value, loader->len) ?:
		       check_crc(loader);
}

/* It sorts first, so a dump that is of no use is refused before any change. */
static int read_cluster(struct loader *loader)
{
	struct kv_value value = { .data = loader->value };
	struct meta_cluster cluster;
	int ret = read_record(loader);

	if (ret)
		return ret;
	if (loader->key.len != 1 || loader->key.bytes[0] != RECORD_CLUSTER)
		return refuse(loader, "no cluster record");
	value.len = loader->len;
	ret = cluster_decode(&value, &cluster);
	if (ret == -EPROTONOSUPPORT)
		return refuse_newer(loader);
	if (ret)
		return refuse(loader, "a bad cluster record");
	memcpy(&loader->cluster, loader->value, sizeof(loader->cluster));
	loader->nr_records++;
	return 0;
}

/* It sorts second. */
static int check_table(struct loader *loader)
{
	struct chain_table *table;
	int ret;

	if (loader->key.len != 1 || loader->key.bytes[0] != RECORD_TABLE ||
	    chain_table_decode(loader->value, loader->len, true, &table))
		return 0;
	ret = table_check_config(table, loader->config, loader->err);
	free(table);
	return ret;
}

static int check_end(struct loader *loader)
{
	__le64 count = cpu_to_le64(loader->nr_records);

	if (loader->len != sizeof(count) ||
	    memcmp(loader->value, &count, sizeof(count)))
		return refuse(loader, "a wrong number of records");
	return getc(loader->in) == EOF ? 0 :
					 refuse(loader, "more follows its end");
}

static int commit_batch(struct loader *loader)
{
	u32 nr = loader->nr_ops;

	loader->nr_ops = 0;
	loader->nr_bytes = 0;
	return loader->kv->engine->commit(loader->kv, loader->ops, nr);
}

static void add_op(struct loader *loader, enum kv_op_type type,
		   const struct kv_key *key, const void *data, size_t len)
{
	u8 *copy = loader->bytes + loader->nr_bytes;

	if (len)
		memcpy(copy, data, len);
	loader->nr_bytes += len;
	loader->ops[loader->nr_ops++] =
		(struct kv_op){ type, *key, { copy, len, 0 } };
}

static int add_record(struct loader *loader)
{
	u8 kind = loader->key.bytes[0];
	int ret = 0;

	if (kind <= RECORD_CLUSTER || record_is_transient(kind) ||
	    kind == END_KEY->bytes[0])
		return refuse(loader, "a record that no dump has");
	if (loader->nr_ops == KV_TXN_OPS_MAX ||
	    loader->len > sizeof(loader->bytes) - loader->nr_bytes)
		ret = commit_batch(loader);
	add_op(loader, KV_PUT, &loader->key, loader->value, loader->len);
	loader->nr_records++;
	progress_add(1);
	return store_result(loader, ret);
}

/* From the one that has been read on. */
static int copy_records(struct loader *loader)
{
	int ret = 0;

	progress_begin("Loading", "records", 0);
	progress_add(loader->nr_records);
	while (!ret && loader->key.len)
		ret = add_record(loader) ?: read_record(loader);
	progress_end();
	return ret			 ?:
		       check_end(loader) ?:
		       store_result(loader, commit_batch(loader));
}

static int add_deletion(void *arg, const struct kv_key *key,
			const struct kv_value *value)
{
	struct loader *loader = arg;

	if (key->len != 1 || key->bytes[0] != RECORD_LOCK)
		add_op(loader, KV_DELETE, key, NULL, 0);
	return loader->nr_ops == KV_TXN_OPS_MAX;
}

/* Leaves only the lock. */
static int discard_records(struct loader *loader)
{
	struct kv *kv = loader->kv;
	int ret;

	loader->nr_ops = 0;
	do {
		ret = kv->engine->range(kv, FIRST_KEY, END_KEY, add_deletion,
					loader);
		if (ret || !loader->nr_ops)
			return ret;
		ret = commit_batch(loader);
	} while (!ret);
	return ret;
}

static int unlock(struct loader *loader)
{
	add_op(loader, KV_DELETE, SOLE_KEY(RECORD_LOCK), NULL, 0);
	return commit_batch(loader) ?: loader->kv->engine->sync(loader->kv);
}

static int check_no_cluster(struct kv *kv)
{
	struct kv_value value = {};
	int ret = kv->engine->get(kv, SOLE_KEY(RECORD_CLUSTER), &value);

	free(value.data);
	return ret == -ENOENT ? 0 : ret ?: -EEXIST;
}

static int take_store(struct loader *loader)
{
	struct kv *kv = loader->kv;
	int ret = check_no_cluster(kv) ?: access_check_vacant(kv);

	if (ret && ret != -EINPROGRESS)
		return ret;
	/* A format, or another load, may have come first. */
	return access_take(kv, META_SOLE)   ?:
		       check_no_cluster(kv) ?:
					      discard_records(loader);
}

static int fill_store(struct loader *loader)
{
	int ret = store_result(loader, take_store(loader));

	if (ret)
		return ret;
	ret = copy_records(loader);
	if (ret) {
		if (!discard_records(loader))
			unlock(loader);
		return ret;
	}
	add_op(loader, KV_PUT, SOLE_KEY(RECORD_UNSETTLED), NULL, 0);
	add_op(loader, KV_PUT, SOLE_KEY(RECORD_CLUSTER), &loader->cluster,
	       sizeof(loader->cluster));
	return store_result(loader, unlock(loader));
}

int meta_load(const struct config *config, FILE *in, const char *name,
	      u64 *nr_records, struct error *err)
{
	struct loader *loader = calloc(1, sizeof(*loader));
	int ret;

	if (!loader)
		return error_sys(err, -ENOMEM, "%s", name);
	loader->config = config;
	loader->err = err;
	loader->in = in;
	loader->name = name;
	ret = read_header(loader)	   ?:
		      read_cluster(loader) ?:
		      read_record(loader)  ?:
		      check_table(loader)  ?:
		      kv_open(config, true, &loader->kv, err);
	if (!ret) {
		ret = fill_store(loader);
		loader->kv->engine->close(loader->kv);
	}
	*nr_records = loader->nr_records;
	free(loader);
	return ret;
}
