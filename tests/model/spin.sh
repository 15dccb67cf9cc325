# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Spin's searches of the models here.  Each stores every state in full, and
# goes breadth first, so that a counterexample is a shortest one.

DEADLINE=300
LONG+=(depth_2_both_ways depth_5 v2_everything chain_four_changes)
DEADLINES['depth_2_both_ways']=3600
DEADLINES['depth_5']=3600
DEADLINES['v2_everything']=3600
DEADLINES['chain_four_changes']=3600

MODEL=rio.pml
MEMORY_MB=6000
# A small search takes less time than optimising its verifier would.
OPTIMISE=-O0

# search MACRO...: leaves the verifier's report in "report".
search() {
	MACROS=("${@/#/-D}")
	cp "$TOP/tests/model/$MODEL" .
	spin "${MACROS[@]}" -a $MODEL
	gcc $OPTIMISE -w -DSAFETY -DBFS -DNOREDUCE -DMEMLIM=$MEMORY_MB \
		-o pan pan.c
	report=$(./pan -n -w22)
	echo "$*"
	grep -E 'pan:1|errors:|states, stored|total actual|elapsed' <<<"$report"
}

# The verifier says "errors: 0", with status 0, even when it has given up.
assert_complete() {
	assert_match "$report" 'Full statespace search'
	assert_match "$report" 'assertion violations[[:space:]]+\+'
	[[ ! $report =~ not\ completed|too\ small|MEMLIM|out\ of\ memory ]] ||
		fail "the search was cut short: $report"
}

# assert_correct MACRO...
assert_correct() {
	search "$@"
	assert_match "$report" $'errors: 0\n'
	assert_complete
}

# assert_wrong FAULT MACRO...: sets "verdicts" to those of the counterexample.
assert_wrong() {
	search "${@:2}"
	assert_match "$report" "assertion violated +!\\($1\\)"
	verdicts=$(spin "${MACROS[@]}" -t $MODEL |
		sed -n 's/^ *request: //p' | xargs)
}

test_depth_2() {
	assert_correct DEPTH=2 JOBS_A=3 JOBS_B=0
}

test_depth_2_with_requests() {
	assert_correct DEPTH=2 JOBS_A=1 JOBS_B=1 SMALL_FROM_B
}

test_depth_3() {
	assert_correct DEPTH=3 JOBS_A=2 JOBS_B=0
}

test_depth_4() {
	assert_correct DEPTH=4 JOBS_A=1 JOBS_B=0
}

test_depth_2_both_ways() {
	OPTIMISE=-O2
	assert_correct DEPTH=2 JOBS_A=1 JOBS_B=1
}

test_depth_5() {
	OPTIMISE=-O2
	assert_correct DEPTH=5 JOBS_A=1 JOBS_B=0
}

# It also loses a slot, which the search would find first.
test_unacked_discard_breaks_the_order() {
	assert_wrong wrong_order UNACKED_DISCARD ORDER_ONLY \
		DEPTH=2 JOBS_A=1 JOBS_B=0
	assert_eq "$verdicts" 'discarded live'
}

test_two_counters_deadlock() {
	assert_wrong deadlock TWO_COUNTERS DEPTH=4 JOBS_A=1 JOBS_B=0
	assert_eq "$verdicts" 'live discarded live discarded'
}

test_one_receive_less_is_rnr() {
	assert_wrong rnr RECEIVES=5 DEPTH=2 JOBS_A=1 JOBS_B=1 SMALL_FROM_B
}

test_a_search_cut_short_fails() {
	MEMORY_MB=36
	assert_fails 'cut short' assert_correct DEPTH=3 JOBS_A=2 JOBS_B=0
}

test_v2_loans_and_grants() {
	MODEL=rio2.pml
	assert_correct DEPTH=2 SLOTS=2 LOANS=2 FRAMES_A=0 FRAMES_B=0 RIVAL
}

test_v2_medium_and_loans() {
	MODEL=rio2.pml
	assert_correct DEPTH=4 SLOTS=1 LOANS=1 FRAMES_A=2 FRAMES_B=0
}

test_v2_medium_both_ways() {
	MODEL=rio2.pml
	assert_correct DEPTH=4 SLOTS=1 LOANS=0 FRAMES_A=2 FRAMES_B=2
}

test_v2_everything() {
	MODEL=rio2.pml OPTIMISE=-O2
	assert_correct DEPTH=2 SLOTS=1 LOANS=2 FRAMES_A=1 FRAMES_B=1 RIVAL
	assert_correct DEPTH=3 SLOTS=1 LOANS=1 FRAMES_A=0 FRAMES_B=0 RIVAL
	assert_correct DEPTH=4 SLOTS=1 LOANS=1 FRAMES_A=0 FRAMES_B=2 RIVAL
}

test_v2_wrong_variants_fail() {
	MODEL=rio2.pml
	assert_wrong rnr RECEIVES=4 \
		DEPTH=2 SLOTS=1 LOANS=1 FRAMES_A=1 FRAMES_B=1
	assert_wrong deadlock DEPTH=4 SLOTS=1 LOANS=0 FRAMES_A=4 FRAMES_B=0
	assert_wrong deadlock NO_GRANT \
		DEPTH=2 SLOTS=1 LOANS=1 FRAMES_A=0 FRAMES_B=0 RIVAL
}

TWO_SERVERS=(SERVERS=2 COPIES=2 CHANGES=6 TICKETS=3 RESTARTS=1)
WITH_A_SPARE=(SERVERS=3 COPIES=2 CHANGES=3 TICKETS=2 RESTARTS=1)

test_chain_of_two() {
	MODEL=chain.pml
	assert_correct "${TWO_SERVERS[@]}"
}

test_chain_with_a_spare() {
	MODEL=chain.pml
	assert_correct "${WITH_A_SPARE[@]}"
}

test_chain_of_three() {
	MODEL=chain.pml
	assert_correct SERVERS=3 COPIES=3 CHANGES=3 TICKETS=2 RESTARTS=1
}

test_chain_four_changes() {
	local copies

	MODEL=chain.pml OPTIMISE=-O2
	for copies in 1 2 3; do
		assert_correct SERVERS=3 COPIES=$copies CHANGES=4 TICKETS=2 RESTARTS=1
	done
}

test_chain_wrong_reads_and_writes_fail() {
	MODEL=chain.pml
	assert_wrong applied_twice TAKES_ANY_VERSION "${TWO_SERVERS[@]}"
	assert_wrong stale_read READS_WITHOUT_LEASE "${TWO_SERVERS[@]}"
	assert_wrong stale_read READS_PAST_PENDING "${TWO_SERVERS[@]}"
	assert_wrong stale_read NEVER_INSISTS "${TWO_SERVERS[@]}"
	assert_wrong applied_twice REPEATS_WRITES "${TWO_SERVERS[@]}"
	assert_wrong stale_read HIDES_RESTART "${TWO_SERVERS[@]}"
}

test_chain_wrong_syncs_fail() {
	MODEL=chain.pml
	assert_wrong stale_read SERVES_UNSYNCED "${TWO_SERVERS[@]}"
	assert_wrong applied_twice SYNCS_WITHOUT_MERGE "${TWO_SERVERS[@]}"
	assert_wrong lost_write KEEPS_SLOTS "${TWO_SERVERS[@]}"
	assert_wrong stale_read STAMPS_WITHOUT_VERSION "${TWO_SERVERS[@]}"
	assert_wrong stale_read SYNCS_PAST_PENDING "${WITH_A_SPARE[@]}"
	assert_wrong applied_twice KEEPS_PENDING \
		SERVERS=3 COPIES=1 CHANGES=7 TICKETS=2 RESTARTS=0
}

test_lease() {
	MODEL=lease.pml OPTIMISE=-O1
	assert_correct LASTS=2 WAITS=2
}

test_lease_wrong_variants_fail() {
	local variant

	MODEL=lease.pml
	for variant in EVICTS_{LEASED,AT_ELECTION,DEPOSED} \
		GRANTS_{PAST_TERM,DURING_COMMIT} TAKES_LATE_GRANTS; do
		assert_wrong '\(lease&&evicted\)' "$variant" LASTS=2 WAITS=2
	done
	assert_wrong '\(lease&&evicted\)' LASTS=2 WAITS=1
}
