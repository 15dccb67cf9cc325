/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A chain, and what its members may do. docs/replication.md has the protocol;
 * rules.h has the manager's side of it.
 */
#ifndef PROTO_CHAIN_CHAIN_H
#define PROTO_CHAIN_CHAIN_H

#include "proto/layout/layout.h"
#include "proto/rpc/dedup.h"

/* One more than the copies, for the member that a copy is moving to. */
#define CHAIN_MEMBERS_MAX (LAYOUT_REPLICAS_MAX + 1)

/* Of a chain that no manager has touched. It has one member, and no table. */
#define CHAIN_VERSION_SOLE 1U

/* A chain lists its members in this order. The first two kinds are active. */
enum chain_state {
	CHAIN_SERVING,
	CHAIN_SYNCING,
	CHAIN_OFFLINE,
};

/* Why a serving member waits for the manager to choose a survivor. */
enum chain_doubt {
	CHAIN_SURE,
	CHAIN_RESTARTED, /* it has forgotten what it was relaying */
	CHAIN_CRASHED, /* that, and unflushed writes */
};

struct chain_member {
	u16 store; /* its index in the table */
	u8 state;
	u8 doubt;
	bool leaving; /* goes once the others are enough */
};

struct chain {
	u32 version; /* rises with every change */
	u32 loss_epoch; /* from 1; rises if unflushed writes may be gone */
	u32 nr_members;
	struct chain_member members[CHAIN_MEMBERS_MAX];
};

/* The other functions need a chain that passed this. */
bool chain_valid(const struct chain *chain, u32 nr_stores);

u32 chain_nr_serving(const struct chain *chain);
u32 chain_nr_active(const struct chain *chain);

/* The position of @store, or CHAIN_MEMBERS_MAX. */
u32 chain_find(const struct chain *chain, u32 store);

enum chain_access {
	CHAIN_READ,
	CHAIN_MUTATE, /* from a client */
	CHAIN_RELAY, /* a mutation from the member before */
	CHAIN_SYNC, /* from the last serving member */
	CHAIN_CONFIRM,
};

/*
 * Whether the member at @position takes a request that carries @version. @known
 * says that the table was made for this very run of its server.
 */
enum rpc_status chain_admit(const struct chain *chain, u32 position, bool known,
			    enum chain_access access, u32 version);

/* Without a lease, all other active members must confirm a read's version. */
static inline bool chain_read_needs_lease(const struct chain *chain)
{
	return chain_nr_active(chain) > 1;
}

/*
 * At a new version. Any other member may have missed one in which it was
 * offline, so it cancels what it has pending, and answers RPC_E_BUSY.
 */
static inline bool chain_keeps_pending(const struct chain *chain, u32 position)
{
	return position < chain_nr_serving(chain);
}

/* At a new version, a syncing member calls dedup_forget() for every client. */
static inline bool chain_is_syncing(const struct chain *chain, u32 position)
{
	return position < chain->nr_members &&
	       chain->members[position].state == CHAIN_SYNCING;
}

/*
 * The member at @position syncs the one behind it, once all that it had pending
 * from earlier versions has ended.
 */
static inline bool chain_is_source(const struct chain *chain, u32 position)
{
	return position + 1 == chain_nr_serving(chain) &&
	       position + 1 < chain_nr_active(chain);
}

enum chain_verdict {
	CHAIN_APPLY,
	CHAIN_APPLIED, /* before: answer success */
	CHAIN_REFUSE,
};

/*
 * For a relayed mutation. The head has judged its epoch and generation, and
 * holds its range; what is left is to tell a late copy of it. Only one that is
 * @insisted on can have been sent before.
 */
enum chain_verdict chain_judge_relayed(const struct dedup_client *client,
				       const struct dedup_id *id,
				       bool insisted);

#define CHAIN_SETTLED_MAX 128U

/* The insisted mutations that have succeeded at a member, in one version. */
struct chain_settled {
	u32 version;
	u32 count; /* may be more than are listed */
	u64 stamps[CHAIN_SETTLED_MAX];
};

/*
 * For each mutation that succeeds after it came insisted, was insisted on here,
 * or was pending at a change of version. Before its range is let go.
 */
void chain_settle(struct chain_settled *settled, u32 version, u64 stamp);

/*
 * A second look at an insisted mutation that chain_judge_relayed() refuses: its
 * client has given it up, and used the slot again. Unless it is settled, its
 * sender still holds the range. So it is applied, at worst over itself.
 */
enum chain_verdict chain_judge_overtaken(const struct chain_settled *settled,
					 u32 version, u64 stamp);

/*
 * Whether a member may refuse a mutation with @status, which says that nobody
 * has applied it. If not, it answers RPC_E_BUSY and asks to be evicted.
 */
bool chain_may_refuse(const struct chain *chain, u32 position, u32 status,
		      bool insisted);

enum chain_outcome {
	CHAIN_COMMIT,
	CHAIN_CANCEL, /* and pass the status on */
	CHAIN_INSIST, /* send it again, to whoever is next by then */
};

/* What the next member's answer to a relayed, ordered mutation means. */
enum chain_outcome chain_relay_outcome(u32 status, bool insisted);

/*
 * What a mutation adds to the stamp of each span that it changes. The head took
 * it under the version @admitted. A sum knows no order, so this tells the retry
 * of a forgotten mutation from the first try, which an offline member may have.
 */
u64 chain_stamp(u64 origin, const struct dedup_id *id, u32 admitted);

/* The stamp of item 0, for a file with these RPC_WORDS @words. */
u64 chain_file_stamp(u64 generation, const u64 *words);

#endif
