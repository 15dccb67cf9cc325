/* SPDX-License-Identifier: GPL-2.0 */
/*
 * proto/chain/lease.h and the managers' election, for Spin: a server never has a
 * lease once it is evicted. It never hears of that, which is the worst case. Two
 * managers take over from each other, without end.
 *
 * Every time is a count of the ticks that are left. A lease and a term run on
 * the slowest clock, and the waits for them on the fastest.
 *
 * LASTS	the ticks of LEASE_MS, and of LEASE_TERM_MS
 * WAITS	those of LEASE_EVICTION_MS, and of LEASE_FAILOVER_MS
 *
 * Clocks within their bound make LASTS no more than WAITS. Each of these removes
 * a guard:
 * EVICTS_LEASED, EVICTS_AT_ELECTION, EVICTS_DEPOSED, GRANTS_PAST_TERM,
 * GRANTS_DURING_COMMIT, TAKES_LATE_GRANTS
 */

mtype = { CANDIDATE, ELECTED, COMMITTING, ASKED, ANSWERED, REVOKING, REVOKED };

/* The metadata. */
bit holder;
byte failover = WAITS; /* until the other may claim the record */
bool evicted;

/* The server. */
byte lease;
byte granted; /* the best of the grants that are on their way */

typedef Manager {
	mtype state;
	mtype heartbeat;
	byte answer; /* the stamp that is on its way */
	byte stamp;
	byte silence; /* LEASE_EVICTION_MS from the last answer */
	byte leased;
	byte renewal; /* the term that the renewal under way would give */
	byte term
};

Manager managers[2];

#define leased_and_evicted (lease && evicted)
#define self managers[m]
#define count_down(ticks) ticks = (ticks -> ticks - 1 : 0)
#define raise(ticks, least) ticks = (ticks > least -> ticks : least)

#ifdef GRANTS_PAST_TERM
#define in_term true
#else
#define in_term self.term
#endif

#ifdef GRANTS_DURING_COMMIT
#define may_grant (self.state != CANDIDATE && in_term)
#else
#define may_grant (self.state == ELECTED && in_term)
#endif

#ifdef EVICTS_LEASED
#define may_evict true
#else
#define may_evict (!self.leased)
#endif

#ifdef EVICTS_DEPOSED
#define may_commit true
#else
#define may_commit (holder == m)
#endif

inline age(m)
{
	count_down(self.answer);
	count_down(self.stamp);
	count_down(self.silence);
	count_down(self.leased);
	count_down(self.renewal);
	count_down(self.term)
}

/* lease_give_up(): no earlier stamp counts. */
inline give_up()
{
	lease = 0;
#ifndef TAKES_LATE_GRANTS
	granted = 0;
	managers[0].answer = 0;
	managers[0].stamp = 0;
	managers[1].answer = 0;
	managers[1].stamp = 0
#endif
}

inline step_down(m)
{
	self.state = CANDIDATE;
	self.heartbeat = 0;
	self.answer = 0;
	self.stamp = 0;
	self.silence = 0;
	self.leased = 0;
	self.renewal = 0;
	self.term = 0
}

proctype manager(bit m)
{
	do
	/* A heartbeat, which gives up the one before. */
	:: d_step {
		self.state != CANDIDATE ->
		self.heartbeat = ASKED;
		self.answer = 0;
		if
		:: may_grant ->
			raise(self.leased, self.silence);
			raise(granted, self.stamp)
		:: else
		fi
	}
	:: d_step {
		self.state != CANDIDATE -> self.heartbeat = REVOKING; self.answer = 0
	}
	:: d_step {
		self.heartbeat == ASKED -> self.heartbeat = ANSWERED; self.answer = LASTS
	}
	:: d_step { self.heartbeat == REVOKING -> self.heartbeat = REVOKED; give_up() }
	:: d_step {
		self.heartbeat == ANSWERED || self.heartbeat == REVOKED ->
		self.leased = (self.heartbeat == REVOKED -> 0 : self.leased);
		self.stamp = self.answer;
		self.silence = WAITS;
		self.heartbeat = 0;
		self.answer = 0
	}

	:: d_step { self.state == ELECTED && may_evict -> self.state = COMMITTING }
	:: d_step {
		self.state == COMMITTING && may_commit && !evicted ->
		evicted = true;
		assert(!leased_and_evicted)
	}

	:: d_step { self.state != CANDIDATE -> self.renewal = LASTS }
	:: d_step {
		self.renewal && holder == m ->
		self.term = self.renewal;
		self.renewal = 0;
		failover = WAITS
	}
	/* One that is elected after the eviction grants for a later table. */
	:: d_step {
		holder != m && !failover && !evicted ->
		step_down(m);
		holder = m;
		failover = WAITS;
		self.state = ELECTED;
		self.term = LASTS;
#ifndef EVICTS_AT_ELECTION
		self.leased = WAITS
#endif
	}
	od
}

init
{
	atomic {
		managers[0].state = ELECTED;
		managers[1].state = CANDIDATE;
		run manager(0);
		run manager(1)
	}
	do
	:: d_step {
		granted > lease -> lease = granted; assert(!leased_and_evicted)
	}
	:: d_step {
		count_down(failover);
		count_down(lease);
		count_down(granted);
		age(0);
		age(1)
	}
	od
}
