# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The simulator: proto/rio/ at both ends of a model link.  sim.h introduces it,
# v2/world.h the one for wire version 2, and paths/world.h that of a channel.

# shellcheck source=tests/model/lib.sh
. "$TOP/tests/model/lib.sh"

LONG+=(a_million_seeds v2_a_million_seeds paths_many_seeds)
DEADLINES['paths_many_seeds']=1800
DEADLINES['v2_a_million_seeds']=3600
DEADLINES['a_million_seeds']=1800

# run_cases REGEX: the scripted cases whose names match.
run_cases() {
	local names name

	names=$(run_sim rio-sim-san --list | grep -E "$1")
	for name in $names; do
		"$TOP/$BUILD/model/rio-sim-san" --case "$name" >trace ||
			fail "$(tail -n 80 trace)"
		tail -n 1 trace
	done
}

# assert_found FLAW REGEX: the seeds find this bug of a host, and the command
# that they print traces the same failure.
assert_found() {
	local failure command

	if run_sim rio-sim-san --flaw "$1" >found; then
		fail "no seed finds it"
	fi
	failure=$(grep ^FAILED found)
	assert_match "$failure" "^FAILED at [ab][0-9]+: $2"
	read -ra command < <(sed -n 's/^To replay seed .* trace: //p' found)
	assert_match "${command[*]}" "^make sim SEED=[0-9]+ FLAW=$1\$"

	if (cd "$TOP" && "${command[@]}") >trace; then
		fail "the replay passed"
	fi
	assert_eq "$(grep ^FAILED trace)" "$failure" "the replay's failure"
	assert_match "$(<trace)" 'sends READ_REQ, xid'
}

# assert_found_v2 FLAW REGEX
assert_found_v2() {
	assert_fails "FAILED at [ab][0-9]+: $2.*make sim WIRE=2 SEED=[0-9]+ FLAW=$1" \
		run_sim rio-sim2-san --flaw "$1"
}

# assert_found_paths FLAW REGEX
assert_found_paths() {
	assert_fails "FAILED at [a-z]+: $2.*make sim MODEL=paths SEED=[0-9]+ FLAW=$1" \
		run_sim paths-sim-san --seeds 2000 --flaw "$1"
}

test_paths() {
	run_sim paths-sim-san
}

test_paths_many_seeds() {
	run_sim paths-sim --seeds 200000
}

test_paths_finds_flaws() {
	assert_found_paths no-dedup 'message [0-9]+ is offered twice'
	assert_found_paths no-evacuation 'no progress'
	assert_found_paths no-fence 'two copies'
	assert_found_paths no-order misorder
	assert_found_paths no-ends '(a stranger is trusted|loss)'
	assert_found_paths no-probe-receives RNR
	assert_found_paths no-doubt 'path [0-9] stays'
	assert_found_paths no-release 'no progress'
}

test_v2_three_thousand_seeds() {
	run_sim rio-sim2-san --seeds 3000
}

test_v2_a_million_seeds() {
	run_sim rio-sim2 --seeds 1000000
}

test_v2_finds_flaws() {
	assert_found_v2 lacks-a-receive RNR
	assert_found_v2 completes-early 'released early'
	assert_found_v2 returns-early '(remote access error|wrong bytes)'
	assert_found_v2 misplaces-parts 'wrong bytes'
	assert_found_v2 serves-busy 'message [0-9]+ is (lent|delivered) twice'
	assert_found_v2 keeps-loans 'no progress: [0-9]+ loans never go back'
	assert_found_v2 forgets-heirs 'no progress'
}

test_ten_thousand_seeds() {
	run_sim rio-sim-san --seeds 10000
}

test_a_million_seeds() {
	run_sim rio-sim --seeds 1000000
}

test_t1_unwanted_reply() {
	run_cases ^t1_
}

test_t2_alternating_discards() {
	run_cases ^t2_
}

test_t3_empty_range_or_no_memory() {
	run_cases ^t3_
}

test_t4_replay_order() {
	run_cases ^t4_
}

test_t5_ack_after_read() {
	run_cases ^t5_
}

test_t9_credit_after_receive() {
	run_cases ^t9_
}

test_t10_both_ends_stuck() {
	run_cases ^t10_
}

test_t16_reconnect() {
	run_cases ^t16_
}

test_other_cases() {
	run_cases '^([^t]|t[^0-9])'
}

test_finds_wrong_bytes() {
	assert_found reuses-early 'wrong bytes'
}

test_finds_rnr() {
	assert_found lacks-a-receive RNR
}

test_finds_lack_of_progress() {
	assert_found loses-reads 'no progress'
}

test_fails_on_a_gap_in_coverage() {
	assert_fails 'NEVER .*a kind of event never happened' \
		run_sim rio-sim-san --seeds 1
}
