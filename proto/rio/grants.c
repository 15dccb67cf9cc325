// SPDX-License-Identifier: GPL-2.0
#include "proto/rio/grants.h"

static struct rio_grant *rio_claim_grant(struct rio_claim *claim)
{
	return container_of(claim, struct rio_grant, claim);
}

static u32 rio_grants_share(const struct rio_grants *grants)
{
	u32 share = grants->budget / grants->table.nr_holders;

	return min_t(u32, max_t(u32, share, grants->least), grants->most);
}

/* Loans that have arrived behind this one are not judged yet, so do not count. */
static u32 rio_bytes_ahead(const struct rio_flow *flow)
{
	const struct rio_borrower *borrower = &flow->borrower;
	const struct rio_input *in;
	const struct rio_loan *loan;
	u32 bytes = borrower->bytes;

	list_for_each_entry(in, &flow->input, link)
		bytes -= in->loan ? in->loan->bytes : 0;
	list_for_each_entry(loan, &borrower->returning, link)
		bytes -= loan->bytes;
	return bytes;
}

static bool rio_grant_has_room(const struct rio_flow *flow,
			       const struct rio_loan *loan)
{
	u32 ahead;

	if (flow->borrower.bytes <= flow->borrower.window)
		return true;
	ahead = rio_bytes_ahead(flow);
	return !ahead || ahead + loan->bytes <= flow->borrower.window;
}

/* 0 if the loan may be served now. */
static u32 rio_grants_wait_us(struct rio_grants *grants,
			      struct rio_grant *grant,
			      const struct rio_loan *loan)
{
	struct rio_slots *table = &grants->table;

	if (grant->claim.state == RIO_CLAIM_IDLE) {
		grant->turn_left = RIO_TURN_LOANS;
		grant->granted_us = 0;
		if (!rio_slots_acquire(table, &grant->claim))
			grant->flow->stats.count[RIO_STAT_SLOT_WAITS]++;
	}
	if (grant->claim.state == RIO_CLAIM_WAITING ||
	    (!grant->turn_left && rio_slots_contended(table)))
		return rio_slots_wait_us(table, &grant->claim);

	grant->unused = false;
	grant->flow->borrower.window = rio_grants_share(grants);
	if (!rio_grant_has_room(grant->flow, loan))
		return 1;
	grant->turn_left -= !!grant->turn_left;
	return 0;
}

bool rio_grants_admit(struct rio_grants *grants, struct rio_grant *grant,
		      struct rio_input *in)
{
	struct rio_flow *flow = grant->flow;
	u32 wait_us;

	if (!(flow->terms.features & RIO_FEATURE_GRANTS))
		return true;
	wait_us = rio_grants_wait_us(grants, grant, in->loan);
	if (!wait_us)
		return true;
	rio_flow_consume(flow, in, true);
	rio_flow_refuse(flow, in->loan, wait_us);
	return false;
}

bool rio_grant_is_spent(const struct rio_grant *grant)
{
	return grant->claim.state == RIO_CLAIM_HOLDING && !grant->unused &&
	       !grant->flow->borrower.nr_loans;
}

struct rio_grant *rio_grants_release(struct rio_grants *grants,
				     struct rio_grant *grant, u64 now_us)
{
	struct rio_claim *claim;
	struct rio_grant *heir;

	if (grant->granted_us && !grant->unused)
		rio_slots_note_turn(&grants->table, now_us - grant->granted_us);
	grant->granted_us = 0;
	grant->unused = false;
	claim = rio_slots_release(&grants->table, &grant->claim);
	if (!claim)
		return NULL;

	heir = rio_claim_grant(claim);
	heir->unused = true;
	heir->granted_us = now_us;
	heir->flow->borrower.window = rio_grants_share(grants);
	heir->flow->borrower.grant_due = true;
	return heir;
}

struct rio_grant *rio_grants_find_idle(struct rio_grants *grants, u64 now_us)
{
	struct rio_claim *claim;

	if (!rio_slots_contended(&grants->table))
		return NULL;
	list_for_each_entry(claim, &grants->table.holders, link) {
		struct rio_grant *grant = rio_claim_grant(claim);

		if (grant->unused && !grant->flow->borrower.nr_loans &&
		    now_us - grant->granted_us >= RIO_GRANT_IDLE_US)
			return grant;
	}
	return NULL;
}
