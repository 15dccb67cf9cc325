// SPDX-License-Identifier: GPL-2.0
/* A model connection's start and end. */
#include <stdio.h>
#include <stdlib.h>

#include "proto/rio/handshake.h"
#include "tests/model/v2/world.h"

static void shake_hands(struct end *connector, struct end *listener)
{
	struct rio_wire_offer offer = {};
	struct rio_wire_terms accept = {};
	enum rio_refusal refusal;

	rio_offer_encode(&offer, &connector->own);
	refusal = rio_offer_parse(&offer, sizeof(offer), true, &listener->own,
				  &listener->agreed);
	require(!refusal, "sim", "a good offer is rejected: %s",
		rio_refusal_text(refusal));
	rio_accept_encode(&accept, &listener->own, &listener->agreed);
	refusal = rio_accept_parse(&accept, sizeof(accept), &connector->own,
				   &connector->agreed);
	require(!refusal, "sim", "a good accept is refused: %s",
		rio_refusal_text(refusal));
}

static void open_end(struct end *end, struct end *peer, char role, u32 depth)
{
	u32 nr_sends = one_in(4) ? random_edgy(1, END_SENDS_MAX) :
				   END_SENDS_MAX;

	snprintf(end->name, sizeof(end->name), "%c%u", role, world.nr_connects);
	end->state = END_CONNECTING;
	end->peer = peer;
	end->books = (struct books){ .window = end->agreed.window };
	end->claim = (struct rio_claim){};
	end->grant = (struct rio_grant){ .flow = &end->flow };
	end->resume_us = 0;
	end->nr_incomplete = 0;
	end->free_keys = random_edgy(RIO_LOAN_RANGES_MAX,
				     one_in(2) ? 8 : LINK_KEYS_MAX);
	rio_flow_init(&end->flow, depth);
	end->flow.borrower.can_invalidate = !one_in(4);
	end->flow.strict_acks = true;
	link_init(&end->qp, &peer->qp, end->name);
	end->qp.frame_size = end->agreed.frame_size;

	INIT_LIST_HEAD(&end->free_sends);
	INIT_LIST_HEAD(&end->consumed);
	INIT_LIST_HEAD(&end->requests);
	for (u32 i = 0; i < nr_sends; i++)
		list_add_tail(&end->sends[i].node, &end->free_sends);

	/* No spare one, though a connector may have some. */
	end->nr_recvs = rio_terms_receives(&end->agreed) -
			(world.flaw == FLAW_LACKS_A_RECEIVE);
	for (u32 i = 0; i < end->nr_recvs; i++) {
		/* Real hosts do not clear this, so the flow must not mind. */
		memset(&end->recvs[i].input, 0xa5, sizeof(struct rio_input));
		link_post(&end->qp, &end->recvs[i].wr, LINK_RECV);
	}
}

static void agree(struct end *end, bool connector)
{
	enum rio_refusal refusal;

	refusal = rio_flow_agree(&end->flow, &end->agreed, end->own.window,
				 connector);
	require(!refusal, end->name, "cannot take its terms: %s",
		rio_refusal_text(refusal));
	end->state = END_UP;
	end->awake = true;
}

void conn_connect(struct end *connector, struct end *listener)
{
	const struct rio_terms *agreed = &listener->agreed;

	world.nr_connects++;
	shake_hands(connector, listener);
	open_end(connector, listener, 'a',
		 rio_terms_base_depth(&connector->own));
	open_end(listener, connector, 'b', agreed->depth);
	agree(listener, false);

	if (!rio_terms_extended(agreed))
		report_event("sim", "falls back to version 1 at depth",
			     agreed->depth);
	else if (agreed->features == RIO_FEATURES_ALL)
		report_event("sim", "agrees on every feature, at depth",
			     agreed->depth);
	else if (!agreed->features)
		report_event("sim", "agrees on no feature, at depth",
			     agreed->depth);
	report_trace(
		connector->name,
		"on node %td has features %#x, depth %u and %u slots, with node %td",
		connector->node - world.nodes, agreed->features, agreed->depth,
		agreed->slots, listener->node - world.nodes);
}

bool conn_take_accept(struct end *end)
{
	if (end->state != END_CONNECTING)
		return false;
	if (end->flow.heard)
		report_event(end->name, "gets the accept behind frames:",
			     end->books.nr_held);
	agree(end, true);
	return true;
}

bool conn_abort(struct end *end)
{
	if (!end_is_live(end))
		return false;
	report_event(end->name, "aborts, with loans out:", end->books.nr_loans);
	end->state = END_DRAINING;
	link_break(&end->qp);
	return true;
}

static void free_frame(struct link_wr *wr)
{
	free(wr->frame);
	wr->frame = NULL;
}

static void note_reclaimed(struct end *end, const struct msg *msg)
{
	if (msg->job.type == RIO_MEDIUM && msg->job.sent)
		report_event(end->name, "reclaims half-sent message", msg->id);
	else if (msg->job.type == RIO_LOAN && msg->lent)
		report_event(end->name, "reclaims lent message", msg->id);
	else
		report_event(end->name, "reclaims message", msg->id);
}

bool conn_close(struct end *end)
{
	struct rio_job *job;

	if (end->state != END_DRAINING || !link_drained(&end->qp))
		return false;
	sharing_leave(end);
	while ((job = rio_flow_reclaim(&end->flow))) {
		note_reclaimed(end, job_msg(job));
		msg_complete(job_msg(job));
	}
	require(!end->nr_incomplete, end->name, "%u messages never complete",
		end->nr_incomplete);

	for (u32 i = 0; i < world.nr_msgs; i++)
		world.msgs[i].may_be_lost |= world.msgs[i].end == end;
	for (u32 i = 0; i < END_SENDS_MAX; i++)
		free_frame(&end->sends[i]);
	for (u32 i = 0; i < end->nr_recvs; i++)
		free_frame(&end->recvs[i].wr);
	end->state = END_CLOSED;
	return true;
}
