// SPDX-License-Identifier: GPL-2.0
/*
 * A commit compares what its transaction has read, so a stale record from here
 * costs one more round trip, and a current one saves one.
 */
#include "user/etcd/store.h"
#include "user/util/crc32c.h"

#define MEMORY_SLOTS 4096
#define MEMORY_VALUE_MAX 1024

struct memo {
	struct kv_key key;
	u64 revision;
	size_t len;
	u8 data[];
};

struct etcd_memory {
	pthread_mutex_t lock;
	struct memo *slots[MEMORY_SLOTS];
};

struct etcd_memory *memory_create(void)
{
	struct etcd_memory *memory = calloc(1, sizeof(*memory));

	if (memory)
		pthread_mutex_init(&memory->lock, NULL);
	return memory;
}

void memory_destroy(struct etcd_memory *memory)
{
	for (u32 i = 0; i < MEMORY_SLOTS; i++)
		free(memory->slots[i]);
	free(memory);
}

static struct memo **slot_of(struct etcd_memory *memory,
			     const struct kv_key *key)
{
	return &memory->slots[crc32c(key->bytes, key->len) % MEMORY_SLOTS];
}

static void replace(struct etcd_memory *memory, const struct kv_key *key,
		    struct memo *memo)
{
	struct memo **slot = slot_of(memory, key);

	pthread_mutex_lock(&memory->lock);
	free(*slot);
	*slot = memo;
	pthread_mutex_unlock(&memory->lock);
}

void memory_note(struct etcd_memory *memory, const struct kv_key *key,
		 const struct kv_value *value)
{
	struct memo *memo = NULL;

	if (value->len <= MEMORY_VALUE_MAX)
		memo = malloc(sizeof(*memo) + value->len);
	if (memo)
		*memo = (struct memo){ *key, value->revision, value->len };
	if (memo && value->len)
		memcpy(memo->data, value->data, value->len);
	replace(memory, key, memo);
}

void memory_forget(struct etcd_memory *memory, const struct kv_key *key)
{
	replace(memory, key, NULL);
}

bool memory_recall(struct etcd_memory *memory, const struct kv_key *key,
		   struct kv_value *value)
{
	struct memo **slot = slot_of(memory, key), *memo;
	bool found;

	*value = (struct kv_value){};
	pthread_mutex_lock(&memory->lock);
	memo = *slot;
	found = memo && kv_key_equal(&memo->key, key);
	if (found && memo->revision) {
		value->data = malloc(memo->len ?: 1);
		found = value->data;
	}
	if (value->data) {
		memcpy(value->data, memo->data, memo->len);
		value->len = memo->len;
		value->revision = memo->revision;
	}
	pthread_mutex_unlock(&memory->lock);
	return found;
}
