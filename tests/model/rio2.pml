/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What wire version 2 adds to proto/rio/, for Spin: medium messages, loans, BUSY
 * and GRANT, with the credits and receives that they use. End A connects and
 * lends. End B borrows, and shares its one flow slot with a rival connection.
 * Each d_step is one step of a host. The clients never stop, so a search covers
 * runs of any length.
 *
 * What is left out, and why:
 * - A frame takes its receive as it is sent, which is the worst case for RNR.
 * - A throttle, or a lack of keys or of window, is a step not taken.
 * - Any job that can go may be next, which includes the order of their turns.
 * - A BATCH goes the way of an IMMEDIATE. rio.pml has READ_REQs.
 * - Loans are only counted. The simulator has tags, keys, bytes and turns.
 *
 * DEPTH	credits
 * SLOTS	loans at a time
 * LOANS	how many loans A's client may have, queued or lent
 * FRAMES_A	the frames of A's other messages: 0 for none, or 1, or more
 * FRAMES_B	and of B's
 * RIVAL	the flow slot is contended
 *
 * These make it wrong, and so do more frames than rio_terms_agree() allows:
 * RECEIVES	how many are posted, if not rio_recv_depth()
 * NO_GRANT	B does not tell A that its wait is over
 */

#define NOOP_THRESHOLD (DEPTH / 2)
#ifndef RECEIVES
#define RECEIVES (DEPTH + SLOTS + DEPTH / NOOP_THRESHOLD)
#endif
#define A 0
#define B 1
#define frames(e) (e == A -> FRAMES_A : FRAMES_B)

/* MSG is an IMMEDIATE, or a MEDIUM if it has parts. */
mtype = { NOOP, MSG, PART, LOAN, REPLY, RETURN, BUSY, GRANT };

/* enum rio_claim_state */
#define IDLE 0
#define WAITING 1
#define HOLDING 2

typedef End {
	/* struct rio_credits */
	byte ours = DEPTH;
	byte theirs = DEPTH;
	byte owed;
	/* frames of its own message to send, and of the peer's to come */
	byte unsent;
	byte lacks;
	bool grant_due;
	/* the host's receives */
	byte posted = RECEIVES;
	byte consumed;
};

End ends[2];

/* Frames that an end has not polled: type and credits. */
chan cq[2] = [RECEIVES] of { mtype, byte };
/* flow->input */
chan input[2] = [DEPTH] of { mtype };

/* A's loans. */
byte queued, lent;
bool paused;

/* B's loans: in all, and by what they wait for. */
byte borrowed, served, replies, returns, refusals;
bool muted = true;

/* B's table, and struct rio_grant. */
byte claim, rival;
bool unused;

/* Scratch. Each step clears it, so that it adds no states. */
byte type, credits;

/* A failed assertion names one of these. */
bool rnr, refused, credits_lost, loans_lost, deadlock;

#define never_be(fault, condition) fault = (condition); assert(!fault)

#define me ends[e]
#define peer ends[1 - e]
#define costs_credit(t) (t != NOOP && t != RETURN && t != BUSY)

/* rio_flow_next_tx(): each of these is false while one above it is true. */
#define speaks(e) (e == A || !muted)
#define owes_return(e) (e == B && returns + refusals > 0)
#define can_pay(e) (speaks(e) && !owes_return(e) && ends[e].ours > 0)
#define is_started(e) (ends[e].unsent > 0 && ends[e].unsent < frames(e))
#define part_goes(e) (can_pay(e) && is_started(e))
#define grant_goes(e) (can_pay(e) && !is_started(e) && ends[e].grant_due)
#define job_may_go(e) (can_pay(e) && !is_started(e) && !ends[e].grant_due)
/* But these three are alike. */
#define msg_goes(e) \
	(job_may_go(e) && ends[e].unsent > 0 && ends[e].unsent <= ends[e].ours)
#define loan_goes(e) \
	(e == A && job_may_go(e) && queued > 0 && !paused && lent < SLOTS)
#define reply_goes(e) (e == B && job_may_go(e) && replies > 0)
/* A loan or a reply may have to wait behind a medium message, or for a key. */
#define noop_goes(e) \
	(speaks(e) && !owes_return(e) && !part_goes(e) && !grant_goes(e) && \
	 !msg_goes(e) && ends[e].owed >= NOOP_THRESHOLD)
#define has_tx(e) \
	(owes_return(e) || part_goes(e) || grant_goes(e) || msg_goes(e) || \
	 loan_goes(e) || reply_goes(e) || noop_goes(e))

/* rio_flow_emit() and the post. */
inline send(e, frame)
{
	never_be(rnr, peer.posted == 0);
	peer.posted--;
	cq[1 - e]!frame, me.owed;
	me.ours = me.ours - costs_credit(frame);
	me.theirs = me.theirs + me.owed;
	me.owed = 0
}

/* rio_flow_receive(), and the repost of a buffer that holds no message. */
inline receive(e)
{
	cq[e]?type, credits;
	never_be(refused,
		 credits > DEPTH - me.ours ||
		 (costs_credit(type) && me.theirs == 0) ||
		 (costs_credit(type) && type != GRANT &&
		  (type == PART) != (me.lacks > 0)) ||
		 (type == LOAN && borrowed == SLOTS) ||
		 ((type == REPLY || type == RETURN || type == BUSY) &&
		  lent == 0));
	me.ours = me.ours + credits;
	me.theirs = me.theirs - costs_credit(type);
	muted = muted && e == A;
	if
	:: type == MSG || type == PART ->
		me.lacks = (type == MSG -> frames(1 - e) : me.lacks) - 1;
		if
		:: me.lacks == 0 -> input[e]!MSG
		:: else
		fi
	:: type == LOAN -> borrowed++; input[e]!LOAN
	:: type == REPLY -> lent--; input[e]!REPLY
	:: type == RETURN -> lent--; me.posted++
	:: type == BUSY -> lent--; queued++; paused = true; me.posted++
	:: type == GRANT -> paused = paused && e == B; me.owed++; me.posted++
	:: type == NOOP -> me.posted++
	fi;
	type = 0;
	credits = 0
}

/* rio_grants_admit() */
inline admit()
{
	if
	:: claim == IDLE -> claim = (rival == HOLDING -> WAITING : HOLDING)
	:: else
	fi;
	if
	:: claim == WAITING -> refusals++
	:: else -> served++; unused = false
	fi
}

/* rio_flow_next_input() and rio_flow_consume() */
inline consume(e)
{
	input[e]?type;
	me.consumed = me.consumed + (type == MSG -> frames(1 - e) : 1);
	if
	:: type == LOAN -> admit()
	:: else
	fi;
	type = 0
}

/* rio_grants_release(), of our connection and of the rival */
inline release()
{
	claim = IDLE;
	unused = false;
	rival = (rival == WAITING -> HOLDING : rival)
}

inline release_rival()
{
	rival = IDLE;
	if
	:: claim == WAITING ->
		claim = HOLDING;
		unused = true;
#ifndef NO_GRANT
		ends[B].grant_due = true
#endif
	:: else
	fi
}

#define is_spent (claim == HOLDING && !unused && borrowed == 0)
#define is_idle_grant (unused && borrowed == 0 && rival == WAITING)

inline transport_steps(e)
{
	if
	:: d_step { part_goes(e) || msg_goes(e) ->
		    type = (is_started(e) -> PART : MSG);
		    me.unsent--; send(e, type); type = 0 }
	:: d_step { grant_goes(e) -> me.grant_due = false; send(e, GRANT) }
	:: d_step { noop_goes(e) -> send(e, NOOP) }
	:: d_step { len(cq[e]) > 0 -> receive(e) }
	:: d_step { me.consumed > 0 -> me.consumed--; me.posted++; me.owed++ }
	fi
}

inline loan_steps()
{
	if
	:: d_step { loan_goes(A) -> queued--; lent++; send(A, LOAN) }
	:: d_step { reply_goes(B) -> replies--; borrowed--; send(B, REPLY) }
	:: d_step { returns > 0 -> returns--; borrowed--; send(B, RETURN) }
	:: d_step { refusals > 0 -> refusals--; borrowed--; send(B, BUSY) }
	:: d_step { is_spent -> release() }
	fi
}

/* None of those can be taken. */
#define rests(e) (!has_tx(e) && len(cq[e]) == 0 && ends[e].consumed == 0)

inline client_steps(e)
{
	if
	:: d_step { me.unsent == 0 && frames(e) > 0 -> me.unsent = frames(e) }
	:: d_step { me.unsent > 0 && !is_started(e) -> me.unsent = 0 }
	:: d_step { len(input[e]) > 0 -> consume(e) }
	fi
}

/* Queue, cancel, answer or give back; the two timers; and the rival. */
inline loan_client_steps()
{
	if
	:: d_step { queued + lent < LOANS -> queued++ }
	:: d_step { queued > 0 -> queued-- }
	:: d_step { served > 0 -> served--; replies++ }
	:: d_step { served > 0 -> served--; returns++ }
	:: d_step { replies > 0 -> replies--; returns++ }
	:: d_step { paused -> paused = false }
	:: d_step { is_idle_grant -> release() }
#ifdef RIVAL
	:: d_step { rival == IDLE ->
		    rival = (claim == HOLDING -> WAITING : HOLDING) }
	:: d_step { rival == HOLDING -> release_rival() }
#endif
	fi
}

/*
 * The transport has no step left, and the clients and timers owe it none. So a
 * frame that waits must have the peer's held input to blame, and a pause the
 * rival.
 */
#define peer_holds_input(e) (len(input[1 - e]) > 0)

inline check_at_rest(e)
{
	never_be(credits_lost,
		 !peer_holds_input(e) && me.ours + peer.owed != DEPTH);
	never_be(deadlock,
		 peer.lacks > 0 ||
		 (!peer_holds_input(e) && (me.unsent > 0 || me.grant_due)))
}

inline check_loans_at_rest()
{
	never_be(loans_lost, lent != borrowed);
	never_be(deadlock,
		 muted ||
		 (replies > 0 && !peer_holds_input(B)) ||
		 (queued > 0 && !paused && lent < SLOTS &&
		  !peer_holds_input(A)) ||
		 (claim == WAITING && rival != HOLDING) ||
		 (paused && claim != WAITING && !ends[B].grant_due))
}

active proctype hosts()
{
	ends[A].grant_due = true;
	do
	:: transport_steps(A)
	:: transport_steps(B)
	:: loan_steps()
	:: client_steps(A)
	:: client_steps(B)
	:: loan_client_steps()
	:: d_step { rests(A) && rests(B) && !is_spent ->
		    check_at_rest(A); check_at_rest(B); check_loans_at_rest() }
	od
}
