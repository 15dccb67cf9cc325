/* SPDX-License-Identifier: GPL-2.0 */
/* A store as it lies on disk. docs/storage.md describes it. */
#ifndef USER_CSD_DISK_H
#define USER_CSD_DISK_H

#include "proto/rpc/request.h"

#define DISK_MAGIC "riofscsd"
#define DISK_VERSION 1

#define DISK_SUPER_NAME "super"
#define DISK_TABLE_NAME "table"
#define DISK_DATA_NAME "data"
#define DISK_JOURNAL_PREFIX "journal."

#define DISK_BLOCK ((u64)RPC_BLOCK_SIZE)

/* A place is a block's number in the data file. */
#define DISK_PLACES_MAX 0xffffffc0U

/* No journal gets this far, and one that starts here cannot wrap around. */
#define DISK_POSITION_MAX (1ULL << 62)

/* An address is a block's name in its file: its chunk, then its number. */
#define DISK_CHUNK_BLOCKS (RPC_CHUNK_SIZE_MAX / DISK_BLOCK)
#define DISK_ADDRESS_MAX ((RPC_CHUNKS_MAX + 1) * DISK_CHUNK_BLOCKS)

static inline u64 disk_address(u64 chunk_index, u32 offset)
{
	return chunk_index * DISK_CHUNK_BLOCKS + offset / DISK_BLOCK;
}

/* A part is what a store has of one file on one chain. */
#define DISK_CHAIN_SHIFT 48

static inline u64 disk_part(u32 chain, u64 inode)
{
	return (u64)chain << DISK_CHAIN_SHIFT | inode;
}

static inline u32 part_chain(u64 part)
{
	return part >> DISK_CHAIN_SHIFT;
}

static inline u64 part_inode(u64 part)
{
	return part & RPC_INODE_MAX;
}

/* Where the first @len bytes of the block at @address end. */
static inline struct rpc_position disk_position(u64 address, u32 len)
{
	u32 offset = address % DISK_CHUNK_BLOCKS * DISK_BLOCK + len;

	return (struct rpc_position){
		.index = cpu_to_le64(address / DISK_CHUNK_BLOCKS),
		.offset = cpu_to_le32(offset),
	};
}

enum disk_state {
	DISK_STOPPED = 1,
	DISK_RUNNING = 2,
	DISK_SYNC_FAILED = 3,
};

/* Rewritten in place, which is atomic because it lies within one sector. */
struct disk_super {
	char magic[8];
	__le32 version;
	__le32 state;
	u8 store[RPC_UUID_SIZE];
	u8 cluster[RPC_UUID_SIZE]; /* zeros until the store has joined one */
	u8 meta[RPC_UUID_SIZE];
	u8 boot[RPC_UUID_SIZE]; /* of the host, when the store was opened */
	__le64 inode_high_water;
	__le64 journal_start;
	__le64 journal_stable; /* the records before this, and their data, are */
	__le32 loss_epoch;
	__le32 crc; /* of all the above */
};

enum block_state {
	BLOCK_HOLE = 0,
	BLOCK_UNCHECKED = 1,
	BLOCK_CHECKED = 2,
	BLOCK_LOST = 3, /* it was written, and the data file no longer has it */
};

struct disk_block {
	__le32 place;
	__le32 crc; /* of the whole block, whatever @len is */
	__le16 len; /* the bytes behind these read as zeros */
	__le16 state;
};

enum record_type {
	/*
	 * Sets the blocks from @address on. A disk_block follows for each.
	 * Without a client they lie in one span, and @value is its stamp.
	 */
	RECORD_BLOCKS = 1,
	/*
	 * Drops all that is behind the first @value bytes at @address, and
	 * clears RPC_WORD_END.
	 */
	RECORD_TRUNCATE = 2,
	/* Deletes @inode + n for every bit n in @value. */
	RECORD_DELETE = 3,
	/* The chain @address has reached version @value. */
	RECORD_CHAIN = 4,
	/*
	 * Only the client's fields, with the result in @value; or those, and the
	 * first slots' sequences, each with its chain in the bits above.
	 */
	RECORD_CLIENT = 5,
	/* Drops the blocks from @address up to the address in @value. */
	RECORD_PUNCH = 6,
	/* Replaces the span at @address with these blocks, and stamp @value. */
	RECORD_SPAN = 7,
	/* Sets the part's words, and its generation, even to a lower one. */
	RECORD_GENERATION = 8,
	/* Drops the part, and leaves no tombstone. */
	RECORD_DROP = 9,
	/* The last mutations on the chain @address count as new again. */
	RECORD_FORGET = 10,
	/* Sets the part's words. @value is the result for the client, if any. */
	RECORD_WORDS = 11,
	/* The results of a client's first slots, as far as those are known. */
	RECORD_RESULTS = 12,
};

struct disk_record {
	__le32 crc; /* of its position in the journal, and of all that follows */
	__le16 size; /* with the payload */
	__le16 size_inverted; /* tells a damaged size from a torn record */
	__le16 type;
	__le16 slot;
	__le32 epoch;
	__le64 client; /* 0 if it is no client's mutation */
	__le64 sequence;
	__le64 inode; /* with the chain: a part */
	__le64 generation;
	__le64 address;
	__le64 value;
	__le32 admitted; /* for the stamp */
	__le32 reserved;
};

/* A record with room for any payload. */
struct record {
	struct disk_record head;
	union {
		struct disk_block blocks[RPC_PIECES_MAX];
		__le64 sequences[RPC_SLOTS];
		__le64 results[RPC_SLOTS];
		__le64 words[RPC_WORDS];
	};
};

static inline u32 record_size(const struct record *record)
{
	return le16_to_cpu(record->head.size);
}

static inline void record_init(struct record *record, enum record_type type,
			       u32 payload_size)
{
	record->head = (struct disk_record){
		.size = cpu_to_le16(sizeof(record->head) + payload_size),
		.type = cpu_to_le16(type),
	};
}

static inline void record_init_words(struct record *record,
				     enum record_type type, const u64 *words)
{
	record_init(record, type, sizeof(record->words));
	for (u32 i = 0; i < RPC_WORDS; i++)
		record->words[i] = cpu_to_le64(words[i]);
}

static_assert(RPC_SEQUENCE_MAX >> DISK_CHAIN_SHIFT == 0);
static_assert(sizeof(struct disk_super) == 112);
static_assert(sizeof(struct disk_block) == 12);
static_assert(sizeof(struct disk_record) == 72);

#endif
