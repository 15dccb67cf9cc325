/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The simulator of docs/replication.md. Its servers, managers and clients stand
 * for the real ones, and decide with proto/chain/ and proto/rpc/dedup.c.
 *
 * A block holds a ticket: the number that history.c gave a write when a head
 * admitted it. Only history.c looks into tickets. Each write stands for an atomic
 * swap of its first block too, and its ticket for the answer to that.
 */
#ifndef TESTS_MODEL_CHAIN_WORLD_H
#define TESTS_MODEL_CHAIN_WORLD_H

#include "proto/chain/rules.h"
#include "tests/model/report.h"
#include "tests/unit/property.h"

#define STORES 8 /* a wiped server comes back as another */
#define MANAGERS 2
#define CLIENTS 3
#define SLOTS 2 /* of a client; each has one request at a time */
#define CHAINS 2
#define SPANS 2
#define SPAN_BLOCKS 2
#define BLOCKS (SPANS * SPAN_BLOCKS)

/* All sources of a sync count as one more client, with a slot for each chain. */
#define SOURCE CLIENTS
#define ORIGINS (CLIENTS + 1)

/* The nodes. The stores come first. */
enum {
	FIRST_MANAGER = STORES,
	META = FIRST_MANAGER + MANAGERS,
	FIRST_CLIENT,
	NATURE = FIRST_CLIENT + CLIENTS, /* which has the faults' timers */
	NODES,
};

/* Each removes one guard. */
enum flaw {
	FLAW_NONE,
	FLAW_TAKES_ANY_VERSION,
	FLAW_READS_WITHOUT_LEASE,
	FLAW_READS_PAST_PENDING,
	FLAW_FETCHES_ON_ARRIVAL,
	FLAW_NEVER_INSISTS,
	FLAW_REPEATS_WRITES,
	FLAW_TAKES_LATE_COPIES,
	FLAW_REFUSES_OVERTAKEN,
	FLAW_KEEPS_EPOCH,
	FLAW_HIDES_RESTART,
	FLAW_HIDES_LOSSES,
	FLAW_DROPS_FAILED_COMMIT,
	FLAW_FENCES_PAST_PENDING,
	FLAW_SERVES_UNSYNCED,
	FLAW_SYNCS_PAST_PENDING,
	FLAW_SYNCS_WITHOUT_MERGE,
	FLAW_SYNCS_WITHOUT_RESULTS,
	FLAW_SYNCS_WITHOUT_FLUSH,
	FLAW_COPIES_WITHOUT_HOLD,
	FLAW_KEEPS_SLOTS,
	FLAW_KEEPS_PENDING,
	FLAW_STAMPS_WITHOUT_VERSION,
	FLAW_EVICTS_LEASED,
	FLAW_GRANTS_PAST_TERM,
	FLAW_GRANTS_DURING_COMMIT,
	FLAW_CLOCKS_TOO_FAST,
	FLAW_NEVER_READMITS,
	FLAW_EVICTS_LATE,
	NR_FLAWS,
};

enum kind {
	TIMER,
	TICK,
	READ,
	WRITE,
	FLUSH,
	FENCE,
	CONFIRM,
	MERGE,
	STAMPS,
	COPY,
	SYNC_FLUSH,
	HEARTBEAT,
	TABLE,
	META_LOOK,
	META_CLAIM,
	META_RENEW,
	META_COMMIT,
	FAULT,
	RESTART,
};

/* As a status: the connection broke. The request may have arrived, or yet may. */
#define BROKEN RPC_NR_STATUSES

struct span {
	u64 stamp;
	u16 tickets[SPAN_BLOCKS];
};

struct slot {
	u64 sequence;
	u16 chain;
	u16 ticket;
};

/* What a server remembers of a client. */
struct memory {
	u32 epoch;
	struct slot slots[SLOTS];
};

struct io {
	struct dedup_id id;
	u32 admitted;
	u16 write;
	u16 ticket;
	u8 origin;
	u8 blocks; /* a bit for each */
	bool relayed;
	bool insisted;
	u8 span_index; /* of STAMPS */
	struct span span;
};

struct heartbeat {
	u64 stamp;
	u32 incarnation;
	u32 synced[CHAINS]; /* versions */
	u32 faulty[CHAINS];
	u8 unreachable; /* a bit for each store */
	bool revoke;
};

/* Never changed once another node can see it. */
struct table {
	u32 version;
	struct chain chains[CHAINS];
	u32 incarnations[STORES];
	u32 loss_epochs[STORES];
};

struct election {
	u32 term;
	u32 revision;
};

struct message {
	u8 kind;
	u8 from;
	u8 to;
	u8 status;
	u8 chain;
	u8 handle; /* the caller's */
	bool is_answer;
	u32 token; /* of the call or timer */
	u32 version;
	u32 loss_epoch;
	const struct table *table;
	union {
		struct io io;
		struct heartbeat beat;
		struct election election;
		struct {
			u8 origin;
			struct memory memory;
		} merge;
	};
};

struct node {
	bool is_up;
	bool is_wiped;
	u32 stopped_until;
	u32 clock_rate; /* 1024 is true */
	u32 clock_offset;
	u32 cut_until[NODES]; /* what it sends there is lost */
	u32 cut_since[NODES];
};

struct world {
	enum flaw flaw;
	u32 now; /* in milliseconds */
	u32 serial; /* orders all that happens, and makes tokens */
	u32 replicas;
	u32 nr_stores;
	u32 nr_chains;
	u32 nr_blocks;
	/* One failure, true clocks and a good network: pauses are limited. */
	bool is_gentle;
	u32 calm_at; /* every fault has ended */
	u32 cuts_end_at;
	/* Until then, these happen so many times in 256. */
	u32 lose_odds;
	u32 delay_odds;
	u32 give_up_odds;
	u32 slow_kinds; /* a bit for each kind of message that is often delayed */
	u32 moves_wanted; /* a bit for each chain */
	const struct table *table; /* in the metadata */
	struct node nodes[NODES];
};

extern struct world world;

static inline u32 roll(u32 count)
{
	return (random_u64() >> 32) * count >> 32;
}

static inline bool is_calm(void)
{
	return world.now >= world.calm_at;
}

static inline bool by_odds(u32 odds)
{
	return odds && !is_calm() && roll(256) < odds;
}

static inline bool has_flaw(enum flaw flaw)
{
	return world.flaw == flaw;
}

static inline u64 clock_of(u32 node)
{
	const struct node *self = &world.nodes[node];

	return self->clock_offset + ((u64)world.now * self->clock_rate >> 10);
}

static inline bool is_cut(u32 from, u32 to)
{
	return world.now < world.nodes[from].cut_until[to];
}

#define for_each_set_bit(bit, mask)                         \
	for (u32 __rest = (mask), bit;                      \
	     __rest && (bit = __builtin_ctz(__rest), true); \
	     __rest &= __rest - 1)

/* net.c. A call gets one answer, which may be BROKEN, while its caller lives. */
const char *who(u32 node);
void net_reset(void);
u32 net_call(u32 from, u32 to, struct message *request);
void net_answer(const struct message *request, u32 status);
u32 net_timer(u32 node, enum kind kind, u32 handle, u32 delay);
void net_next(struct message *message);

/* server.c */
void server_create(u32 store, const struct table *table);
void server_start(u32 store);
void server_kill(u32 store, bool crash);
void server_break_disk(u32 store, u32 status, u32 until);
void server_receive(const struct message *message);
bool server_is_at_rest(u32 store, u32 chain);
const struct span *server_spans(u32 store, u32 chain);

/* meta.c */
struct table *meta_reset(void);
struct table *meta_draft(const struct table *table);
void meta_receive(const struct message *request);

/* manager.c */
void manager_start(u32 node, bool is_elected);
void manager_receive(const struct message *message);

/* client.c */
void clients_start(void);
void clients_nudge(u32 chain, u32 blocks);
void client_receive(const struct message *message);
bool client_is_waiting_for(u32 chain);

/* faults.c */
void faults_start(void);
void faults_tempt(u32 store);
void faults_receive(const struct message *message);

#endif
