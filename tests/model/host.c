// SPDX-License-Identifier: GPL-2.0
#include "tests/model/host.h"

#include <stdint.h>

#include "tests/model/report.h"

static struct host_msg *job_msg(struct rio_job *job)
{
	return container_of(job, struct host_msg, job);
}

/* Every step that did something ends here. */
static bool stepped(const struct host_end *end)
{
	check_state(&end->books);
	return true;
}

void host_init(struct host *host)
{
	host->current = NULL;
	host->nr_msgs = 0;
	INIT_LIST_HEAD(&host->free);
	INIT_LIST_HEAD(&host->failed);
}

void host_open(struct host_end *end, struct host_end *peer, struct host *host,
	       u32 depth)
{
	const struct host_config *config = &end->config;
	u32 nr_recvs = rio_recv_depth(depth, depth);

	rio_flow_init(&end->flow, depth);
	link_init(&end->qp, &peer->qp, end->name);
	check_open(&end->books, &peer->books, &end->flow, depth, end->name);
	end->flow.strict_acks = config->strict_acks;
	end->books.strict_acks = config->strict_acks;
	end->flow.last_xid += config->xids_used;
	end->books.last_xid = config->xids_used;

	host->current = end;
	end->host = host;
	end->state = HOST_UP;
	end->free_keys = config->keys;
	end->free_read_slots = config->read_slots;
	end->free_allocations = config->allocations;
	end->waits_for_memory = false;
	end->nr_finished = 0;
	INIT_LIST_HEAD(&end->free_sends);
	INIT_LIST_HEAD(&end->consumed);
	INIT_LIST_HEAD(&end->pulls_to_post);
	for (u32 i = 0; i < config->send_buffers; i++)
		list_add_tail(&end->sends[i].node, &end->free_sends);
	for (u32 i = 0; i < depth; i++)
		end->pulls[i].busy = false;

	require(nr_recvs <= HOST_RECVS_MAX, end->name, "too many receives");
	nr_recvs -= config->flaw == HOST_LACKS_A_RECEIVE;
	for (u32 i = 0; i < nr_recvs; i++) {
		/* Real hosts do not clear this, so the flow must not mind. */
		memset(&end->recvs[i].input, 0xa5, sizeof(struct rio_input));
		link_post(&end->qp, &end->recvs[i].wr, LINK_RECV);
	}
}

/* Sending */

static struct host_msg *take_msg(struct list_head *list)
{
	struct host_msg *msg;

	msg = list_first_entry_or_null(list, struct host_msg, node);
	if (msg)
		list_del_init(&msg->node);
	return msg;
}

static bool can_queue(const struct host *host)
{
	return host->current->state == HOST_UP &&
	       check_nr_msgs() < CHECK_MSGS_MAX;
}

static void queue(struct host_end *end, struct host_msg *msg)
{
	u32 least = msg->large ? RIO_IMMEDIATE_MAX + 1 : 0;

	rio_flow_queue(&end->flow, &msg->job, msg->head_len,
		       max_t(u32, msg->len, least));
	msg->end = end;
	msg->id = check_queued(&end->books, &msg->job, msg->len, msg->large);
	msg->body = check_body(msg->id);
	stepped(end);
}

struct host_msg *host_submit(struct host *host, u32 len, u32 head_len)
{
	struct host_msg *msg;

	if (!can_queue(host))
		return NULL;
	msg = take_msg(&host->free);
	if (!msg) {
		if (host->nr_msgs == HOST_MSGS_MAX)
			return NULL;
		msg = &host->msgs[host->nr_msgs++];
		msg->job = (struct rio_job){};
	}
	msg->len = len;
	msg->large = head_len || len > RIO_IMMEDIATE_MAX;
	msg->head_len = !msg->large ? len : head_len ?: RIO_MSG_HDR_SIZE;
	queue(host->current, msg);
	return msg;
}

struct host_msg *host_retry(struct host *host)
{
	struct host_msg *msg = can_queue(host) ? take_msg(&host->failed) : NULL;

	if (msg) {
		report_event(host->current->name, "retries message", msg->id);
		queue(host->current, msg);
	}
	return msg;
}

/* The client has @msg back, and at once puts its memory to another use. */
static void complete(struct host_end *end, struct host_msg *msg, bool failed)
{
	check_completed(&end->books, msg->id);
	msg->end = NULL;
	msg->body = 0;
	list_add(&msg->node, failed ? &end->host->failed : &end->host->free);
}

static void cancel(struct host_end *end, struct host_msg *msg)
{
	int err = rio_flow_cancel(&end->flow, &msg->job);

	check_cancelled(&end->books, msg->id, err);
	if (!err)
		complete(end, msg, false);
}

/* A cancel may come late, when @msg and even its connection have ended. */
bool host_cancel(struct host *host, struct host_msg *msg)
{
	struct host_end *end = msg->end ?: host->current;

	if (end->state == HOST_CLOSED)
		return false;
	cancel(end, msg);
	return stepped(end);
}

static void lend(struct host_end *end, struct host_msg *msg, struct rio_tx *tx)
{
	tx->remote = (struct rio_remote){
		.addr = (uintptr_t)&msg->body,
		.rkey = LINK_LASTING_KEY,
		.len = msg->len - msg->head_len,
	};
	if (!end->config.deployed) {
		link_register(&end->qp, &tx->remote, LINK_READ);
		end->free_keys--;
	}
	msg->invalidate.remote = tx->remote;
	if (end->config.flaw == HOST_REUSES_EARLY)
		msg->body = 0;
}

static void fill(struct host_end *end, struct rio_tx *tx, void *frame)
{
	struct check_header *header = frame + rio_frame_fixed_size(tx->type);
	struct host_msg *msg = job_msg(tx->job);

	header->len = cpu_to_le32(msg->len);
	header->id = msg->id;
	if (tx->type == RIO_READ_REQ)
		lend(end, msg, tx);
}

/* The flow says when an ack may go, and the deployed peer says which. */
static void reverse_ack(struct host_end *end, struct rio_wire_read_ack *ack)
{
	ack->xid = cpu_to_le64(end->finished[--end->nr_finished]);
}

static void post_frame(struct host_end *end, struct rio_tx *tx)
{
	struct link_wr *wr = link_take(&end->free_sends);
	struct rio_job *copied;

	if (tx->job)
		fill(end, tx, wr->data);
	wr->len = rio_flow_emit(&end->flow, tx, wr->data);
	check_emitted(&end->books, tx, wr->data, wr->len);
	if (tx->type == RIO_READ_ACK && end->config.deployed)
		reverse_ack(end, (void *)wr->data);
	link_post(&end->qp, wr, LINK_SEND);
	copied = rio_flow_take_copied(&end->flow);
	require(copied == (tx->type == RIO_IMMEDIATE ? tx->job : NULL),
		end->name, "the wrong job counts as copied");
	if (copied)
		complete(end, job_msg(copied), false);
}

bool host_send(struct host_end *end, bool registration_fails)
{
	struct rio_tx tx;
	bool any;

	if (end->state != HOST_UP)
		return false;
	any = rio_flow_next_tx(&end->flow, end->free_keys, &tx);
	check_choice(&end->books, end->free_keys, any ? &tx : NULL);
	if (!any)
		return false;

	if (list_empty(&end->free_sends)) {
		report_event(end->name,
			     "has no send buffer for a frame of type", tx.type);
		return false;
	}
	if (tx.type == RIO_READ_REQ && registration_fails) {
		report_event(end->name, "fails to register message",
			     job_msg(tx.job)->id);
		cancel(end, job_msg(tx.job));
	} else {
		post_frame(end, &tx);
	}
	return stepped(end);
}

static void take_ack(struct host_end *end, struct host_msg *msg)
{
	if (end->config.deployed)
		complete(end, msg, false);
	else
		link_post(&end->qp, &msg->invalidate, LINK_INVALIDATE);
}

/* Receiving */

static void note_if_late(const struct host_end *end, const struct link_wr *wr)
{
	if (end == end->host->current || wr->flushed)
		return;
	if (wr->op == LINK_RECV)
		report_event(end->name, "is replaced, and gets a frame of size",
			     wr->len);
	else if (wr->op == LINK_READ)
		report_event(end->name,
			     "is replaced, and ends a READ of length",
			     wr->remote.len);
}

static void receive(struct host_end *end, struct host_recv *recv)
{
	struct rio_input *in = &recv->input;
	enum rio_refusal refusal;

	refusal = rio_flow_receive(&end->flow, in, recv->wr.data, recv->wr.len,
				   NULL);
	check_received(&end->books, in, refusal);
	if (refusal) {
		host_abort(end);
		return;
	}
	if (!rio_frame_has_msg(&in->frame))
		link_post(&end->qp, &recv->wr, LINK_RECV);
	if (in->acked)
		take_ack(end, job_msg(in->acked));
}

bool host_poll_recv(struct host_end *end)
{
	struct link_wr *wr = link_take(&end->qp.recv_cq);

	if (!wr)
		return false;
	note_if_late(end, wr);
	if (wr->flushed) {
		host_abort(end);
		/* Only flushed ones follow, and they say no more. */
		INIT_LIST_HEAD(&end->qp.recv_cq);
	} else if (end->state == HOST_UP) {
		receive(end, container_of(wr, struct host_recv, wr));
	} else {
		report_event(end->name, "drains a frame of size", wr->len);
	}
	return stepped(end);
}

bool host_throttle(struct host_end *end, bool throttled)
{
	if (end->state == HOST_CLOSED || end->books.throttled == throttled)
		return false;
	end->flow.throttled = throttled;
	end->waits_for_memory = false;
	check_throttled(&end->books, throttled);
	return true;
}

static void finish(struct host_end *end, u64 xid)
{
	if (end->config.deployed)
		end->finished[end->nr_finished++] = xid;
}

static void queue_pull(struct host_end *end, const struct rio_input *in)
{
	struct host_pull *pull;

	require(in->slot < end->books.depth && !end->pulls[in->slot].busy,
		end->name, "slot %u of the ack ring is not free", in->slot);
	pull = &end->pulls[in->slot];
	pull->busy = true;
	pull->id = check_frame_id(&in->frame);
	pull->xid = in->frame.xid;
	pull->wr.remote = in->frame.remote;
	list_add_tail(&pull->wr.node, &end->pulls_to_post);
	end->free_allocations--;
}

static void consume(struct host_end *end, struct rio_input *in, bool discard)
{
	struct host_recv *recv = container_of(in, struct host_recv, input);
	bool must_read = rio_flow_consume(&end->flow, in, discard);

	check_consumed(&end->books, in, discard, must_read);
	if (must_read)
		queue_pull(end, in);
	else if (in->frame.type == RIO_READ_REQ)
		finish(end, in->frame.xid);
	list_add_tail(&recv->wr.node, &end->consumed);
}

static void lack_memory(struct host_end *end, struct rio_input *in)
{
	u32 id = check_frame_id(&in->frame);

	if (end->config.holds_without_memory) {
		report_event(end->name, "has no memory, and holds message", id);
		host_throttle(end, true);
		end->waits_for_memory = true;
	} else {
		report_event(end->name, "has no memory, and drops message", id);
		consume(end, in, true);
	}
}

bool host_offer(struct host_end *end, enum host_verdict verdict)
{
	struct rio_input *in;

	if (end->state != HOST_UP)
		return false;
	in = rio_flow_next_input(&end->flow);
	check_offered(&end->books, in);
	if (!in)
		return false;

	if (verdict == HOST_HOLD) {
		report_event(end->name, "holds message",
			     check_frame_id(&in->frame));
		host_throttle(end, true);
	} else if (verdict == HOST_RECEIVE && in->frame.type == RIO_READ_REQ &&
		   !end->free_allocations) {
		lack_memory(end, in);
	} else {
		consume(end, in, verdict == HOST_DISCARD);
	}
	return stepped(end);
}

bool host_repost(struct host_end *end)
{
	if (end->state != HOST_UP || list_empty(&end->consumed))
		return false;
	link_post(&end->qp, link_take(&end->consumed), LINK_RECV);
	rio_flow_reposted(&end->flow);
	check_reposted(&end->books);
	return stepped(end);
}

bool host_post_read(struct host_end *end)
{
	struct host_pull *pull;

	pull = list_first_entry_or_null(&end->pulls_to_post, struct host_pull,
					wr.node);
	if (end->state != HOST_UP || !pull)
		return false;
	if (!end->free_read_slots) {
		report_event(end->name, "has no READ slot for message",
			     pull->id);
		return false;
	}
	report_event(end->name, "posts the READ of message", pull->id);
	end->free_read_slots--;
	link_post(&end->qp, link_take(&end->pulls_to_post), LINK_READ);
	return true;
}

static void pulled(struct host_end *end, struct host_pull *pull)
{
	if (end->config.flaw == HOST_LOSES_READS)
		return;
	check_read(&end->books, pull->id, pull->wr.data[0]);
	rio_flow_read_done(&end->flow, pull - end->pulls);
	finish(end, pull->xid);
	pull->busy = false;
	end->free_read_slots++;
	end->free_allocations++;
	if (end->waits_for_memory)
		host_throttle(end, false);
}

bool host_poll_send(struct host_end *end)
{
	struct link_wr *wr = link_take(&end->qp.send_cq);

	if (!wr)
		return false;
	note_if_late(end, wr);
	if (wr->flushed)
		host_abort(end);

	if (wr->op == LINK_SEND) {
		list_add_tail(&wr->node, &end->free_sends);
	} else if (wr->op == LINK_INVALIDATE) {
		end->free_keys++;
		complete(end, container_of(wr, struct host_msg, invalidate),
			 false);
	} else if (wr->flushed) {
		report_event(end->name, "drains a failed READ of length",
			     wr->remote.len);
	} else {
		pulled(end, container_of(wr, struct host_pull, wr));
	}
	return stepped(end);
}

/* The way down */

bool host_abort(struct host_end *end)
{
	if (end->state != HOST_UP)
		return false;
	report_event(end->name,
		     "aborts, with messages lent:", end->books.nr_lent);
	end->state = HOST_DRAINING;
	link_break(&end->qp);
	return true;
}

bool host_close(struct host_end *end)
{
	struct rio_job *job;

	if (end->state != HOST_DRAINING || !link_drained(&end->qp))
		return false;
	do {
		job = rio_flow_reclaim(&end->flow);
		check_reclaimed(&end->books, job);
		if (job)
			complete(end, job_msg(job), true);
		stepped(end);
	} while (job);
	check_closed(&end->books);
	report_trace(end->name, "is closed");
	end->state = HOST_CLOSED;
	return true;
}

void host_check_at_rest(const struct host_end *end)
{
	u32 slow = end->qp.nr_slow;

	/* If slow READs have every READ slot, all the others wait for them. */
	if (slow == end->config.read_slots)
		slow = end->books.nr_reading;
	check_at_rest(&end->books, end->free_keys, slow);
}
