/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One block of one chain of docs/replication.md, for Spin. Two clients each send
 * one write, to any server that thinks it is the head, again and again. A block
 * holds a ticket: the number of the admission that wrote it. Whatever could be
 * read counts as read at once, so no step is a read.
 *
 * The manager may evict, readmit and choose an heir as it likes, which includes
 * all that rules.c does.
 *
 * What is left out, and why:
 * - lease.pml shows that an evicted member has no lease. All others have one.
 * - A relay waits at its sender until it is taken, so a loss is only a delay.
 * - Crashes, flushes, refusals, slots and late copies are in the simulator.
 *
 * SERVERS	how many there are
 * COPIES	how many of them serve at first; the others are offline
 * CHANGES	of the chain
 * TICKETS	admissions
 * RESTARTS	of servers
 *
 * Each of these removes a guard:
 * TAKES_ANY_VERSION, READS_WITHOUT_LEASE, READS_PAST_PENDING, NEVER_INSISTS,
 * REPEATS_WRITES, HIDES_RESTART, SERVES_UNSYNCED, SYNCS_PAST_PENDING,
 * SYNCS_WITHOUT_MERGE, KEEPS_SLOTS, KEEPS_PENDING, STAMPS_WITHOUT_VERSION
 */

#define NOBODY SERVERS
#define ONE(n) (1 << (n))
#define each(s) for (s : 0 .. SERVERS - 1)

mtype = { SERVING, SYNCING, OFFLINE, SENT, HELD, ANSWERED,
	  LISTING, COMPARING, COPYING, SYNCED };

/* The manager's table. Active members come first in @order. */
byte version = 1;
byte order[SERVERS];
byte nr_serving = COPIES;
byte nr_active = COPIES;
byte unknown; /* a bit for each server whose restart it has not taken in */

/* What each server's table says. */
byte has_version[SERVERS];
mtype role[SERVERS];
byte next[SERVERS];
byte members[SERVERS]; /* a bit for each active one */
byte heads;
byte restarted; /* a bit for each whose table was made for an earlier run */

byte data[SERVERS];
byte stamp[SERVERS];
byte applied[SERVERS]; /* a bit for each write */
byte pending[SERVERS];
mtype relay[SERVERS];
byte draining; /* a bit for each whose pending write is of an earlier version */

/* The sync of the latest version. */
mtype sync = LISTING;
byte listed;

/* The history. */
byte nr_tickets;
byte nr_restarts;
byte write_of[TICKETS + 1];
byte live[2]; /* each write's ticket, once it is committed */
byte undone; /* a bit for each ticket */
byte acknowledged;
byte floor;

bool stale_read, lost_write, applied_twice;

/* Zeros between steps. */
byte i, j, confirmers, place;

#define source order[nr_serving - 1]
#define target order[nr_serving]
#define is_lone(s) (members[s] == ONE(s))
#define write_bit(ticket) ONE(write_of[ticket])

#ifdef HIDES_RESTART
#define takes_requests(s) (role[s] != OFFLINE)
#else
#define takes_requests(s) (role[s] != OFFLINE && (!(restarted & ONE(s)) || is_lone(s)))
#endif

#ifdef TAKES_ANY_VERSION
#define agree(s, t) true
#else
#define agree(s, t) (has_version[s] == has_version[t])
#endif

#ifdef READS_WITHOUT_LEASE
#define is_member(s) true
#else
#define is_member(s) (place < nr_serving || !(members[s] & ~confirmers))
#endif

#ifdef READS_PAST_PENDING
#define is_settled(s) true
#else
#define is_settled(s) (!pending[s])
#endif

#ifdef REPEATS_WRITES
#define has_applied(s, write) false
#else
#define has_applied(s, write) (applied[s] & ONE(write))
#endif

#ifdef STAMPS_WITHOUT_VERSION
#define hash(ticket) ONE(2 * write_of[ticket])
#else
#define hash(ticket) ONE(2 * (ticket - 1))
#endif

#ifdef KEEPS_PENDING
#define keeps_pending(s) (role[s] != OFFLINE)
#else
#define keeps_pending(s) (role[s] == SERVING)
#endif

#ifdef SYNCS_PAST_PENDING
#define is_drained(s) true
#else
#define is_drained(s) (!(draining & ONE(s)))
#endif

#ifdef SERVES_UNSYNCED
#define is_synced true
#else
#define is_synced (sync == SYNCED)
#endif

#define when(condition, action) if :: condition -> action :: else fi

inline tidy()
{
	i = 0;
	j = 0;
	confirmers = 0;
	place = 0
}

inline find(s)
{
	place = 0;
	do
	:: order[place] != s -> place++
	:: else -> break
	od
}

inline read_at(s)
{
	find(s);
	confirmers = 0;
	each(j) {
		when(has_version[j] == has_version[s], confirmers = confirmers | ONE(j))
	}
	if
	:: role[s] == SERVING && takes_requests(s) && is_settled(s) && is_member(s) ->
		stale_read = data[s] < floor || undone & ONE(data[s]);
		assert(!stale_read);
		floor = data[s];
		/* A head answers a retry of these with success. */
		lost_write = heads & ONE(s) &&
			     (applied[s] & 1 && !live[0] || applied[s] & 2 && !live[1]);
		assert(!lost_write)
	:: else
	fi
}

/* Twice, so that each server is compared with every other. */
inline read_everywhere()
{
	for (i : 0 .. 2 * SERVERS - 1) {
		read_at(i % SERVERS)
	}
	tidy()
}

inline end_pending(s, answer)
{
	each(j) {
		when(next[j] == s && relay[j] == HELD, relay[j] = answer)
	}
	pending[s] = 0;
	relay[s] = 0;
	draining = draining & ~ONE(s)
}

inline commit(s)
{
	if
	:: !(undone & ONE(pending[s])) ->
		applied_twice = role[s] == SERVING && data[s] >= pending[s] ||
				live[write_of[pending[s]]] &&
				live[write_of[pending[s]]] != pending[s];
		assert(!applied_twice);
		live[write_of[pending[s]]] = pending[s]
	:: else
	fi;
	data[s] = pending[s];
	stamp[s] = stamp[s] + hash(pending[s]);
	applied[s] = applied[s] | write_bit(pending[s]);
	if
	:: heads & ONE(s) ->
		lost_write = (undone & ONE(data[s])) != 0;
		assert(!lost_write);
		when(data[s] > acknowledged, acknowledged = data[s]);
		when(data[s] > floor, floor = data[s])
	:: else
	fi;
	end_pending(s, ANSWERED)
}

inline begin(s, ticket)
{
	pending[s] = ticket;
	if
	:: next[s] == NOBODY -> commit(s)
	:: else -> relay[s] = SENT
	fi
}

inline admit(s, write)
{
	nr_tickets++;
	write_of[nr_tickets] = write;
	begin(s, nr_tickets);
	read_everywhere()
}

/* The one exception: what an heir has forgotten is gone, if it had no answer. */
inline succeed(s)
{
	lost_write = data[s] < acknowledged;
	assert(!lost_write);
	for (j : data[s] + 1 .. nr_tickets) {
		undone = undone | ONE(j);
		when(live[write_of[j]] == j, live[write_of[j]] = 0)
	}
	floor = data[s]
}

inline copy_table(s)
{
	find(s);
	has_version[s] = version;
	role[s] = (place < nr_serving -> SERVING :
		   (place < nr_active -> SYNCING : OFFLINE));
	next[s] = (place + 1 < nr_active -> order[place + 1] : NOBODY);
	heads = heads & ~ONE(s) | (place -> 0 : ONE(s));
	members[s] = 0;
	for (j : 0 .. nr_active - 1) {
		when(place < nr_active, members[s] = members[s] | ONE(order[j]))
	}
}

inline take_table(s)
{
	copy_table(s);
	if
	:: restarted & ONE(s) && role[s] == SERVING &&
	   (!(unknown & ONE(s)) || is_lone(s)) -> succeed(s)
	:: else
	fi;
	restarted = restarted & (~ONE(s) | unknown);
#ifndef KEEPS_SLOTS
	when(role[s] == SYNCING, applied[s] = 0);
#endif
	if
	:: !pending[s]
#ifndef NEVER_INSISTS
	:: pending[s] && keeps_pending(s) ->
		draining = draining | ONE(s);
		begin(s, pending[s])
#endif
	:: else -> end_pending(s, SENT)
	fi
}

#define may_admit(s, write) (heads & ONE(s) && takes_requests(s) && !pending[s] && \
			     nr_tickets < TICKETS && !has_applied(s, write))

proctype server(byte s)
{
end:	do
	:: d_step { may_admit(s, 0) -> admit(s, 0) }
	:: d_step { may_admit(s, 1) && nr_tickets -> admit(s, 1) }
	:: d_step {
		relay[s] == SENT && agree(s, next[s]) && takes_requests(next[s]) &&
		!(heads & ONE(next[s])) && !pending[next[s]] ->
		if
		:: has_applied(next[s], write_of[pending[s]]) -> relay[s] = ANSWERED
		:: else -> relay[s] = HELD; begin(next[s], pending[s])
		fi;
		read_everywhere()
	}
	:: d_step { relay[s] == ANSWERED -> commit(s); read_everywhere() }
	:: d_step { has_version[s] < version -> take_table(s); read_everywhere() }
	:: d_step {
		nr_restarts < RESTARTS && role[s] != OFFLINE ->
		nr_restarts++;
		end_pending(s, SENT);
		restarted = restarted | ONE(s);
		unknown = unknown | ONE(s);
		read_everywhere()
	}
	od
}

#define can_sync (nr_serving < nr_active && \
		  has_version[source] == version && takes_requests(source) && \
		  has_version[target] == version && takes_requests(target))

proctype syncer()
{
end:	do
	:: d_step {
		sync == LISTING && can_sync && is_drained(source) ->
#ifndef SYNCS_WITHOUT_MERGE
		applied[target] = applied[target] | applied[source];
#endif
		listed = stamp[source];
		sync = COMPARING
	}
	:: d_step {
		sync == COMPARING && can_sync ->
		sync = (listed == stamp[target] -> SYNCED : COPYING);
		listed = 0
	}
	:: d_step {
		sync == COPYING && can_sync && !pending[source] && !pending[target] ->
		data[target] = data[source];
		stamp[target] = stamp[source];
		sync = SYNCED
	}
	od
}

inline swap(a, b)
{
	i = order[a];
	order[a] = order[b];
	order[b] = i
}

inline evict(s)
{
	find(s);
	when(place < nr_serving, nr_serving--);
	nr_active--;
	for (j : place .. nr_active - 1) {
		swap(j, j + 1)
	}
}

inline publish()
{
	version++;
	sync = LISTING;
	listed = 0;
	tidy()
}

#define at(p) (p < SERVERS && order[p % SERVERS] == s)
#define among(count) (at(0) && 0 < count || at(1) && 1 < count || \
		      at(2) && 2 < count || at(3) && 3 < count)
#define may_change (version <= CHANGES)

/* What the manager may do about one server. */
proctype manager(byte s)
{
end:	do
	:: d_step {
		may_change && among(nr_active) && (nr_serving > 1 || !at(0)) ->
		evict(s);
		unknown = unknown & ~ONE(s);
		publish()
	}
	:: d_step {
		may_change && unknown & ONE(s) && among(nr_serving) ->
		find(s);
		swap(0, place);
		nr_serving = 1;
		nr_active = 1;
		unknown = unknown & ~ONE(s);
		publish()
	}
	:: d_step {
		may_change && !among(nr_active) ->
		find(s);
		swap(nr_active, place);
		nr_active++;
		unknown = unknown & ~ONE(s);
		publish()
	}
	:: d_step {
		may_change && nr_serving < nr_active && target == s && is_synced ->
		nr_serving++;
		publish()
	}
	od
}

init
{
	byte s;

	atomic {
		each(s) {
			order[s] = s
		}
		each(s) {
			d_step { copy_table(s); tidy() }
			run server(s);
			run manager(s)
		}
		run syncer()
	}
}
