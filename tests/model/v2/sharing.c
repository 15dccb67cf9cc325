// SPDX-License-Identifier: GPL-2.0
/* A model host's use of its two tables: wakes and timers. */
#include "tests/model/v2/world.h"

static void wake_lender(struct rio_claim *claim)
{
	container_of(claim, struct end, claim)->awake = true;
}

static void wake_heir(struct rio_claim *heir)
{
	if (heir && world.flaw != FLAW_FORGETS_HEIRS)
		wake_lender(heir);
}

void sharing_settle_lender(struct end *end)
{
	struct rio_slots *table = &end->node->lending;
	bool was_contended = rio_slots_contended(table);
	struct rio_claim *holder;

	end->flow.lender.contended = was_contended;
	if (!rio_flow_slot_due(&end->flow))
		return;
	wake_heir(rio_flow_settle_slot(&end->flow, table, &end->claim));
	if (rio_slots_contended(table) && !was_contended)
		list_for_each_entry(holder, &table->holders, link)
			wake_lender(holder);
	rules_check_lines(end->node);
}

static void release_grant(struct end *end)
{
	struct rio_grant *heir;

	heir = rio_grants_release(&end->node->grants, &end->grant,
				  world.now_us);
	if (heir)
		container_of(heir, struct end, grant)->awake = true;
	rules_check_lines(end->node);
}

void sharing_settle_borrower(struct end *end)
{
	if (rio_grant_is_spent(&end->grant))
		release_grant(end);
}

bool sharing_admit(struct end *end, struct rio_input *in)
{
	bool admitted = rio_grants_admit(&end->node->grants, &end->grant, in);

	rules_check_lines(end->node);
	if (admitted)
		return true;
	if (end->grant.claim.state == RIO_CLAIM_WAITING)
		report_event(end->name, "has no flow slot, and estimates",
			     in->loan->wait_us);
	else if (!end->grant.turn_left &&
		 rio_slots_contended(&end->node->grants.table))
		report_event(end->name, "ends its peer's turn, and estimates",
			     in->loan->wait_us);
	else
		report_event(end->name, "refuses a loan beyond the window of",
			     end->flow.borrower.window);
	return false;
}

void sharing_leave(struct end *end)
{
	if (end->claim.state == RIO_CLAIM_WAITING)
		report_event(end->name, "leaves the line for flow slot",
			     end->claim.slot);
	wake_heir(rio_slots_release(&end->node->lending, &end->claim));
	release_grant(end);
}

bool sharing_resume(struct end *end)
{
	if (end->state != END_UP || !end->resume_us)
		return false;
	if (end->flow.lender.paused)
		report_event(end->name, "resumes by itself, after refusals:",
			     end->flow.lender.refusals);
	world.now_us = max_t(u64, world.now_us, end->resume_us);
	end->resume_us = 0;
	end->books.paused = false;
	end->awake = true;
	rio_flow_resume(&end->flow);
	return true;
}

bool sharing_review(struct node *node)
{
	struct rio_grant *idle;
	struct end *end;

	world.now_us += RIO_GRANT_IDLE_US;
	idle = rio_grants_find_idle(&node->grants, world.now_us);
	if (!idle)
		return false;
	end = container_of(idle, struct end, grant);
	report_event(end->name, "takes back idle flow slot", idle->claim.slot);
	require(!end->flow.borrower.nr_loans, end->name,
		"takes back a flow slot that has loans");
	release_grant(end);
	return true;
}
