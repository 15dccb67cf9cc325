// SPDX-License-Identifier: GPL-2.0
/* Keys and values as etcd has them. */
#include "user/etcd/store.h"
#include "user/util/crc32c.h"

#define ENVELOPE_VERSION 1

/* Goes before every value, since etcd checks nothing that it reads. */
struct envelope {
	__le32 crc; /* of the key and of all that follows */
	__le32 version;
};

void add_key(struct request *request, const struct etcd_store *store,
	     const char *field, enum space space, const void *rest, size_t len)
{
	u8 key[PREFIX_SIZE + KV_KEY_MAX + 1];
	u8 *end = mempcpy(key, store->prefix, strlen(store->prefix));

	*end++ = space;
	end = mempcpy(end, rest, len);
	request_add_bytes(request, field, key, end - key);
}

static u32 envelope_crc(const struct kv_key *key, const u8 *stored, size_t len)
{
	return crc32c_extend(crc32c(key->bytes, key->len),
			     stored + sizeof(__le32), len - sizeof(__le32));
}

void add_record(struct request *request, const struct etcd_store *store,
		const struct kv_op *op)
{
	size_t len = sizeof(struct envelope) + op->value.len;
	struct envelope *envelope = malloc(len);

	if (!envelope) {
		request->failed = true;
		return;
	}
	envelope->version = cpu_to_le32(ENVELOPE_VERSION);
	if (op->value.len)
		memcpy(envelope + 1, op->value.data, op->value.len);
	envelope->crc =
		cpu_to_le32(envelope_crc(&op->key, (u8 *)envelope, len));
	add_key(request, store, "key", SPACE_RECORDS, op->key.bytes,
		op->key.len);
	request_add_bytes(request, "value", envelope, len);
	free(envelope);
}

int read_key(const struct etcd_store *store, struct json_object *item,
	     struct kv_key *key)
{
	size_t lead = strlen(store->prefix) + 1, len;
	u8 *bytes;
	int ret = reply_bytes(item, "key", &bytes, &len);

	if (ret)
		return ret;
	if (len <= lead || len - lead > KV_KEY_MAX) {
		ret = -EUCLEAN;
	} else {
		key->len = len - lead;
		memcpy(key->bytes, bytes + lead, key->len);
	}
	free(bytes);
	return ret;
}

static int check_envelope(const struct kv_key *key, const u8 *stored,
			  size_t len)
{
	const struct envelope *envelope = (const void *)stored;

	if (len < sizeof(*envelope) || len > sizeof(*envelope) + KV_VALUE_MAX ||
	    le32_to_cpu(envelope->crc) != envelope_crc(key, stored, len))
		return -EUCLEAN;
	if (le32_to_cpu(envelope->version) > ENVELOPE_VERSION)
		return -EPROTONOSUPPORT;
	return 0;
}

int read_value(struct json_object *item, const struct kv_key *key,
	       struct kv_value *value)
{
	u64 revision = reply_number(item, "mod_revision");
	u8 *stored;
	size_t len;
	int ret = reply_bytes(item, "value", &stored, &len);

	if (ret)
		return ret;
	ret = revision ? check_envelope(key, stored, len) : -EPROTO;
	if (ret) {
		free(stored);
		return ret;
	}
	value->len = len - sizeof(struct envelope);
	value->data = memmove(stored, stored + sizeof(struct envelope),
			      value->len);
	value->revision = revision;
	return 0;
}
