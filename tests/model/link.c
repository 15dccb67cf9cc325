// SPDX-License-Identifier: GPL-2.0
#include "tests/model/link.h"

#include <stdint.h>

#include "tests/model/report.h"

void link_init(struct link_qp *qp, struct link_qp *peer, const char *name)
{
	*qp = (struct link_qp){ .name = name,
				.peer = peer,
				.frame_size = RIO_FRAME_SIZE };
	for (u32 op = 0; op < ARRAY_SIZE(qp->posted); op++)
		INIT_LIST_HEAD(&qp->posted[op]);
	INIT_LIST_HEAD(&qp->recv_cq);
	INIT_LIST_HEAD(&qp->send_cq);
}

struct link_wr *link_take(struct list_head *list)
{
	struct link_wr *wr;

	wr = list_first_entry_or_null(list, struct link_wr, node);
	if (wr)
		list_del_init(&wr->node);
	return wr;
}

void link_register(struct link_qp *qp, struct rio_remote *range,
		   enum link_op access)
{
	for (u32 tries = 0; tries < LINK_KEYS_MAX; tries++) {
		u32 rkey = ++qp->registrations;

		if (qp->keys[rkey % LINK_KEYS_MAX].rkey)
			continue;
		range->rkey = rkey;
		qp->keys[rkey % LINK_KEYS_MAX] = *range;
		qp->access[rkey % LINK_KEYS_MAX] = access;
		return;
	}
	report_fail(qp->name, "more keys are live than the device has");
}

bool link_key_is_live(const struct link_qp *qp, u32 rkey)
{
	return !qp->broken && qp->keys[rkey % LINK_KEYS_MAX].rkey == rkey;
}

static void end_key(struct link_qp *qp, u32 rkey)
{
	require(link_key_is_live(qp, rkey), qp->name,
		"key %u is invalidated, and is not live", rkey);
	qp->keys[rkey % LINK_KEYS_MAX].rkey = 0;
}

/* The word that @wr reaches. A READ takes all of a range, a WRITE its start. */
static u64 *reach(const struct link_qp *qp, const struct link_wr *wr)
{
	const struct rio_remote *want = &wr->remote;
	u32 index = want->rkey % LINK_KEYS_MAX;
	const struct rio_remote *key = &qp->peer->keys[index];
	bool fits = wr->op == LINK_READ ? want->len == key->len :
					  want->len <= key->len;

	require(want->rkey == LINK_LASTING_KEY ||
			(link_key_is_live(qp->peer, want->rkey) && fits &&
			 want->addr == key->addr &&
			 qp->peer->access[index] == wr->op),
		qp->name, "remote access error: key %u does not cover a %s",
		want->rkey, wr->op == LINK_READ ? "READ" : "WRITE");
	return (u64 *)(uintptr_t)want->addr;
}

static void complete(struct link_qp *qp, struct link_wr *wr)
{
	wr->flushed = qp->broken;
	list_add_tail(&wr->node,
		      wr->op == LINK_RECV ? &qp->recv_cq : &qp->send_cq);
}

void link_post(struct link_qp *qp, struct link_wr *wr, enum link_op op)
{
	wr->op = op;
	wr->slow = false;
	if (qp->broken)
		complete(qp, wr);
	else
		list_add_tail(&wr->node,
			      &qp->posted[op == LINK_WRITE ? LINK_SEND : op]);
}

void link_break(struct link_qp *qp)
{
	struct link_wr *wr;

	qp->broken = true;
	qp->nr_slow = 0;
	for (u32 op = 0; op < ARRAY_SIZE(qp->posted); op++)
		while ((wr = link_take(&qp->posted[op])))
			complete(qp, wr);
}

bool link_drained(const struct link_qp *qp)
{
	return qp->broken && list_empty(&qp->recv_cq) &&
	       list_empty(&qp->send_cq);
}

bool link_notice_disconnect(struct link_qp *qp)
{
	if (qp->broken || !qp->peer->broken)
		return false;
	report_event(qp->name, "lost its peer, with slow READs:", qp->nr_slow);
	link_break(qp);
	return true;
}

bool link_carry_frame(struct link_qp *qp)
{
	struct list_head *receives = &qp->peer->posted[LINK_RECV];
	struct link_wr *send, *recv;

	if (list_empty(&qp->posted[LINK_SEND]))
		return false;
	if (link_notice_disconnect(qp))
		return true;

	send = link_take(&qp->posted[LINK_SEND]);
	if (send->op == LINK_WRITE) {
		*reach(qp, send) = send->data[0];
		complete(qp, send);
		return true;
	}
	recv = link_take(receives);
	require(recv, qp->peer->name, "RNR: a frame found no receive");
	require(send->len <= qp->peer->frame_size, qp->name,
		"a frame of %u bytes overruns its receive", send->len);
	if (list_empty(receives))
		report_event(qp->peer->name,
			     "its last receive takes a frame of size",
			     send->len);
	else
		report_trace(qp->peer->name, "a frame of size %u arrives",
			     send->len);
	memcpy(recv->data, send->data, sizeof(recv->data));
	recv->len = send->len;
	recv->frame = send->frame;
	send->frame = NULL;
	recv->invalidates = send->invalidates;
	if (send->invalidates)
		end_key(qp->peer, send->invalidates);
	complete(qp->peer, recv);
	complete(qp, send);
	return true;
}

bool link_invalidate(struct link_qp *qp)
{
	struct link_wr *wr = link_take(&qp->posted[LINK_INVALIDATE]);

	if (!wr)
		return false;
	report_event(qp->name, "invalidates key", wr->remote.rkey);
	end_key(qp, wr->remote.rkey);
	complete(qp, wr);
	return true;
}

static struct link_wr *choose_read(struct link_qp *qp, u32 skip)
{
	struct link_wr *wr, *chosen = NULL;

	list_for_each_entry(wr, &qp->posted[LINK_READ], node) {
		if (wr->slow)
			continue;
		chosen = wr;
		if (!skip--)
			break;
	}
	return chosen;
}

bool link_run_read(struct link_qp *qp, u32 skip)
{
	struct link_wr *wr = choose_read(qp, skip);

	if (!wr)
		return false;
	if (link_notice_disconnect(qp))
		return true;

	if (qp->posted[LINK_READ].next == &wr->node)
		report_event(qp->name, "its oldest READ runs, of length",
			     wr->remote.len);
	else
		report_event(qp->name, "a READ passes another, of length",
			     wr->remote.len);
	wr->data[0] = *reach(qp, wr);
	list_del_init(&wr->node);
	complete(qp, wr);
	return true;
}

bool link_hold_read(struct link_qp *qp, u32 skip)
{
	struct link_wr *wr = choose_read(qp, skip);

	if (!wr)
		return false;
	report_event(qp->name, "a READ turns slow, of length", wr->remote.len);
	wr->slow = true;
	qp->nr_slow++;
	return true;
}

bool link_release_reads(struct link_qp *qp)
{
	struct link_wr *wr;

	if (!qp->nr_slow)
		return false;
	report_event(qp->name, "slow READs go on:", qp->nr_slow);
	list_for_each_entry(wr, &qp->posted[LINK_READ], node)
		wr->slow = false;
	qp->nr_slow = 0;
	return true;
}
