/* SPDX-License-Identifier: GPL-2.0 */
/*
 * proto/rio/flow.c at both ends of one connection, for Spin: credits, acks,
 * NOOPs, receives and the job queue. Names are those of the C code, and each
 * d_step is one step of a host, as flow.h lists them. The clients never stop,
 * so a search covers runs of any length.
 *
 * What is left out, and why that loses nothing:
 * - A frame takes its receive as it is sent, which is the worst case for RNR.
 * - A throttle, or a lack of send buffers or READ slots, is a step not taken.
 * - A request with rlen 0 goes the way of a discarded one.
 * - xids count modulo DEPTH, since no more are outstanding.
 *
 * DEPTH	Q
 * JOBS_A	how many jobs may wait at end a
 * JOBS_B	and at b; with 0, b only receives
 * SMALL_FROM_B	b sends no large message, like a client that only reads
 * ORDER_ONLY	do not look for deadlocks
 *
 * These make it wrong, to show that the search finds what it is meant to:
 * UNACKED_DISCARD  a discarded request is forgotten
 * TWO_COUNTERS	    a discard waits for ongoing == 0, a READ for ack_pending == 0
 * RECEIVES	    how many are posted, if not rio_recv_depth()
 */

#define NOOP_THRESHOLD (DEPTH / 2)
#ifndef RECEIVES
#define RECEIVES (2 * DEPTH + DEPTH / NOOP_THRESHOLD)
#endif
#define NO_SLOT DEPTH
#ifdef SMALL_FROM_B
#define B_LENDS false
#else
#define B_LENDS true
#endif

mtype = { IMMEDIATE, NOOP, READ_REQ, READ_ACK };

/* enum rio_ack_state, and three more for the wrong variants. */
#define FREE 0
#define ARRIVED 1
#define READING 2
#define PENDING 3
#define FORGOTTEN 4
#define READ_WAITS 5
#define DISCARD_WAITS 6

typedef End {
	/* struct rio_credits */
	byte ours = DEPTH;
	byte theirs = DEPTH;
	byte owed;
	/* struct rio_flow; acks are strict, so the lent xids are consecutive */
	byte large_slots = DEPTH;
	byte next_xid;
	/* struct rio_ack_ring */
	byte head;
	byte used;
	byte state[DEPTH];
	byte xid[DEPTH];
	/* the host's receives */
	byte posted = RECEIVES;
	byte consumed;
	/* by xid: the peer may still READ this end's memory */
	bool unread[DEPTH];
};

End ends[2];

/* Frames that an end has not polled: type, credits and xid. */
chan cq[2] = [RECEIVES] of { mtype, byte, byte };
/* flow->input: each message's slot in the ack ring. */
chan input[2] = [DEPTH] of { byte };
/* flow->small and flow->large, merged in the order of their turns. */
chan jobs[2] = [JOBS_A] of { mtype };

/* Scratch. Each step clears it, so that it adds no states. */
byte type, credits, number, slot, i, ongoing, ack_pending;

inline clear_scratch()
{
	type = 0; credits = 0; number = 0; slot = 0;
	i = 0; ongoing = 0; ack_pending = 0
}

/* A failed assertion names one of these. */
bool rnr, wrong_order, early_ack, refused, credits_lost, deadlock;

#define never_be(fault, condition) fault = (condition); assert(!fault)

#define me ends[e]
#define peer ends[1 - e]
#define ring_slot(n) ((me.head + (n)) % DEPTH)
#define oldest_lent ((me.next_xid + me.large_slots) % DEPTH)

/* rio_flow_next_tx() */
#define ack_ready(e) (ends[e].state[ends[e].head] == PENDING)
#define large_goes(e, can_lend) \
	(ends[e].ours > 0 && can_lend && ends[e].large_slots > 0 && \
	 jobs[e]?[READ_REQ])
#define small_goes(e) (ends[e].ours > 0 && jobs[e]??[IMMEDIATE])
#define need_noop(e) (ends[e].owed >= NOOP_THRESHOLD)
#define has_tx(e, can_lend) \
	(ack_ready(e) || large_goes(e, can_lend) || small_goes(e) || \
	 need_noop(e))

inline ring_pop(e)
{
	me.state[me.head] = FREE;
	me.xid[me.head] = 0;
	me.head = ring_slot(1);
	me.used--
}

#if defined(UNACKED_DISCARD)

#define AFTER_RECEIVE READING
#define AFTER_DISCARD FORGOTTEN

inline ring_changed(e)
{
	do
	:: me.state[me.head] == FORGOTTEN -> ring_pop(e)
	:: else -> break
	od;
	skip
}

#elif defined(TWO_COUNTERS)

#define AFTER_RECEIVE READ_WAITS
#define AFTER_DISCARD DISCARD_WAITS

/* Run the jobs that wait, oldest first, until one has to wait on. */
inline ring_changed(e)
{
	ongoing = 0;
	ack_pending = 0;
	for (i : 0 .. DEPTH - 1) {
		ongoing = ongoing + (me.state[i] == READING);
		ack_pending = ack_pending + (me.state[i] == DISCARD_WAITS)
	}
	for (i : 0 .. DEPTH - 1) {
		slot = ring_slot(i);
		if
		:: me.state[slot] == DISCARD_WAITS && ongoing == 0 ->
			me.state[slot] = PENDING;
			ack_pending--
		:: me.state[slot] == READ_WAITS && ack_pending == 0 ->
			me.state[slot] = READING;
			ongoing++
		:: me.state[slot] < READ_WAITS
		:: else -> break
		fi
	}
	skip
}

#else

#define AFTER_RECEIVE READING
#define AFTER_DISCARD PENDING
#define ring_changed(e) skip

#endif

/* rio_flow_next_tx(), rio_flow_emit() and the post. */
inline send(e, can_lend)
{
	number = 0;
	if
	:: ack_ready(e) ->
		type = READ_ACK;
		number = me.xid[me.head];
		never_be(early_ack, peer.unread[number]);
		ring_pop(e);
		ring_changed(e)
	:: !ack_ready(e) && large_goes(e, can_lend) ->
		type = READ_REQ;
		jobs[e]?READ_REQ;
		me.ours--;
		me.large_slots--;
		number = me.next_xid;
		me.next_xid = (number + 1) % DEPTH;
		me.unread[number] = true
	:: !ack_ready(e) && !large_goes(e, can_lend) && small_goes(e) ->
		type = IMMEDIATE;
		jobs[e]??IMMEDIATE;
		me.ours--
	:: else ->
		type = NOOP
	fi;
	never_be(rnr, peer.posted == 0);
	peer.posted--;
	cq[1 - e]!type, me.owed, number;
	me.theirs = me.theirs + me.owed;
	me.owed = 0;
	clear_scratch()
}

/* rio_flow_receive(), and the repost of a NOOP's or an ack's buffer. */
inline receive(e)
{
	cq[e]?type, credits, number;
	never_be(refused, credits > DEPTH - me.ours);
	me.ours = me.ours + credits;
	if
	:: type == IMMEDIATE ->
		never_be(refused, me.theirs == 0);
		me.theirs--;
		input[e]!NO_SLOT
	:: type == READ_REQ ->
		never_be(refused, me.theirs == 0 || me.used == DEPTH);
		me.theirs--;
		slot = ring_slot(me.used);
		me.used++;
		me.state[slot] = ARRIVED;
		me.xid[slot] = number;
		input[e]!slot
	:: type == READ_ACK ->
		never_be(wrong_order,
			 me.large_slots == DEPTH || number != oldest_lent);
		me.large_slots++;
		me.posted++
	:: type == NOOP ->
		me.posted++
	fi;
	clear_scratch()
}

/* rio_flow_next_input() and rio_flow_consume() */
inline consume(e, discard)
{
	input[e]?slot;
	me.consumed++;
	if
	:: slot != NO_SLOT && discard ->
		printf("request: discarded\n");
		me.state[slot] = AFTER_DISCARD;
		peer.unread[me.xid[slot]] = false
	:: slot != NO_SLOT && !discard ->
		printf("request: live\n");
		me.state[slot] = AFTER_RECEIVE
	:: else
	fi;
	ring_changed(e);
	clear_scratch()
}

/* The repost, and rio_flow_reposted(). */
inline repost(e)
{
	me.consumed--;
	me.posted++;
	me.owed++
}

/* rio_flow_read_done(); READs complete in any order. */
#define is_reading(e, n) (n < DEPTH && ends[e].state[n % DEPTH] == READING)

inline read_done(e, n)
{
	me.state[n % DEPTH] = PENDING;
	peer.unread[me.xid[n % DEPTH]] = false;
	ring_changed(e);
	clear_scratch()
}

/*
 * The transport has no step left, and the clients owe it none: they may stay
 * throttled, and never send again. So whatever of this end's still waits must
 * have the peer's held input to blame.
 */
inline check_at_rest(e)
{
	never_be(credits_lost,
		 me.ours + len(input[1 - e]) + peer.owed != DEPTH);
#ifndef ORDER_ONLY
	never_be(deadlock,
		 (me.large_slots < DEPTH && peer.state[peer.head] != ARRIVED) ||
		 (len(jobs[e]) > 0 && len(input[1 - e]) == 0))
#endif
}

#if DEPTH > 6
#error "transport_steps() has a line for each slot"
#endif

inline transport_steps(e)
{
	if
	:: d_step { has_tx(e, true) -> send(e, true) }
	:: d_step { has_tx(e, false) -> send(e, false) }
	:: d_step { len(cq[e]) > 0 -> receive(e) }
	:: d_step { me.consumed > 0 -> repost(e) }
	:: d_step { is_reading(e, 0) -> read_done(e, 0) }
	:: d_step { is_reading(e, 1) -> read_done(e, 1) }
	:: d_step { is_reading(e, 2) -> read_done(e, 2) }
	:: d_step { is_reading(e, 3) -> read_done(e, 3) }
	:: d_step { is_reading(e, 4) -> read_done(e, 4) }
	:: d_step { is_reading(e, 5) -> read_done(e, 5) }
	fi
}

/* None of those can be taken. */
#define rests(e) \
	(!has_tx(e, true) && len(cq[e]) == 0 && ends[e].consumed == 0 && \
	 !is_reading(e, 0) && !is_reading(e, 1) && !is_reading(e, 2) && \
	 !is_reading(e, 3) && !is_reading(e, 4) && !is_reading(e, 5))

/* rio_flow_queue(), rio_flow_cancel(), and the verdict on a message. */
inline client_steps(e, most_jobs, lends)
{
	if
	:: d_step { len(jobs[e]) < most_jobs && lends -> jobs[e]!READ_REQ }
	:: d_step { len(jobs[e]) < most_jobs -> jobs[e]!IMMEDIATE }
	:: d_step { jobs[e]??[READ_REQ] -> jobs[e]??READ_REQ }
	:: d_step { jobs[e]??[IMMEDIATE] -> jobs[e]??IMMEDIATE }
	:: d_step { len(input[e]) > 0 -> consume(e, false) }
	:: d_step { len(input[e]) > 0 -> consume(e, true) }
	fi
}

active proctype hosts()
{
	do
	:: transport_steps(0)
	:: transport_steps(1)
	:: client_steps(0, JOBS_A, true)
	:: client_steps(1, JOBS_B, B_LENDS)
	:: d_step { rests(0) && rests(1) -> check_at_rest(0); check_at_rest(1) }
	od
}
