// SPDX-License-Identifier: GPL-2.0
/* Writing a dump: one range, and so one snapshot. */
#include "user/meta/dump.h"

#include "user/util/crc32c.h"
#include "user/util/progress.h"

struct writer {
	FILE *out;
	int error; /* the first */
	u32 crc;
	u64 nr_records;
};

static void put_bytes(struct writer *writer, const void *data, size_t len)
{
	if (!writer->error && len && fwrite(data, len, 1, writer->out) != 1)
		writer->error = -errno ?: -EIO;
}

static void put_summed(struct writer *writer, const void *data, size_t len)
{
	writer->crc = crc32c_extend(writer->crc, data, len);
	put_bytes(writer, data, len);
}

static void put_crc(struct writer *writer)
{
	__le32 crc = cpu_to_le32(writer->crc);

	put_bytes(writer, &crc, sizeof(crc));
}

static void put_record(struct writer *writer, const struct kv_key *key,
		       const void *value, size_t len)
{
	struct dump_record record = { cpu_to_le32(key->len), cpu_to_le32(len) };

	put_summed(writer, &record, sizeof(record));
	put_summed(writer, key->bytes, key->len);
	put_summed(writer, value, len);
	put_crc(writer);
}

static int dump_one(void *arg, const struct kv_key *key,
		    const struct kv_value *value)
{
	struct writer *writer = arg;

	if (record_is_transient(key->bytes[0]))
		return 0;
	put_record(writer, key, value->data, value->len);
	writer->nr_records++;
	progress_add(1);
	return !!writer->error;
}

int meta_dump(struct meta *meta, FILE *out, const char *name, u64 *nr_records,
	      struct error *err)
{
	struct dump_header header = { .version = cpu_to_le32(DUMP_VERSION) };
	struct writer writer = { .out = out };
	__le64 count;
	int ret;

	memcpy(header.magic, DUMP_MAGIC, sizeof(header.magic));
	put_summed(&writer, &header, sizeof(header));
	put_crc(&writer);
	progress_begin("Dumping", "records", 0);
	ret = meta->kv->engine->range(meta->kv, FIRST_KEY, END_KEY, dump_one,
				      &writer);
	progress_end();
	if (ret == -EUCLEAN)
		return error_set(
			err, ret,
			"the metadata is damaged; keep your older dumps, and run riofs fsck");
	if (ret)
		return error_sys(err, ret, "reading the metadata");
	count = cpu_to_le64(writer.nr_records);
	put_record(&writer, &(struct kv_key){}, &count, sizeof(count));
	if (!writer.error && fflush(out))
		writer.error = -errno;
	*nr_records = writer.nr_records;
	return writer.error ? error_sys(err, writer.error, "%s", name) : 0;
}
