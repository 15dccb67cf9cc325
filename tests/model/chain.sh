# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The simulators of replication, which chain/world.h introduces, and of placement.

# shellcheck source=tests/model/lib.sh
. "$TOP/tests/model/lib.sh"

DEADLINE=300
LONG+=(a_million_seeds)
DEADLINES['a_million_seeds']=1800

WRONG_DATA='(stale (read|word)|lost write|applied twice|out of order|(replicas|stamps) differ)'

# assert_found FLAW REGEX: some seed fails without this guard, and passes with it.
assert_found() {
	local seed

	if run_sim chain-sim --flaw "$1" --seeds 200000 >found; then
		fail "no seed finds it"
	fi
	assert_match "$(<found)" "^FAILED at [0-9.]+ [a-z0-9]+: $2"
	seed=$(sed -n 's/.*make sim MODEL=chain SEED=\([0-9]*\) .*/\1/p' found)
	assert_fails "$(head -n 1 found)" \
		"$TOP/$BUILD/model/chain-sim" --flaw "$1" --seed "$seed"
	"$TOP/$BUILD/model/chain-sim" --seed "$seed" >trace
	cat found
}

test_ten_thousand_seeds() {
	run_sim chain-sim-san --seeds 10000
}

test_a_million_seeds() {
	run_sim chain-sim --seeds 1000000
}

test_a_thousand_servers_are_balanced() {
	run_sim place-sim --seeds 1
}

test_finds_an_imbalance() {
	assert_fails 'out of balance' run_sim place-sim --flaw never-moves
}

test_finds_no_version_check() {
	assert_found takes-any-version "$WRONG_DATA"
}

test_finds_no_lease_check() {
	assert_found reads-without-lease 'stale read'
}

test_finds_a_read_that_does_not_wait() {
	assert_found reads-past-pending 'stale read'
}

test_finds_an_atomic_that_does_not_wait() {
	assert_found fetches-on-arrival 'stale word'
}

test_finds_no_insisting() {
	assert_found never-insists "$WRONG_DATA"
}

test_finds_no_deduplication() {
	assert_found repeats-writes 'applied twice'
}

test_finds_a_late_copy() {
	assert_found takes-late-copies 'out of order'
}

test_finds_endless_evictions() {
	assert_found refuses-overtaken 'no recovery'
}

test_finds_an_epoch_not_raised() {
	assert_found keeps-epoch 'late write'
}

test_finds_a_hidden_restart() {
	assert_found hides-restart "$WRONG_DATA"
}

test_finds_a_hidden_crash() {
	assert_found hides-losses 'silent loss'
}

test_finds_a_dropped_commit() {
	assert_found drops-failed-commit "$WRONG_DATA"
}

test_finds_a_fence_that_does_not_wait() {
	assert_found fences-past-pending 'fence passed'
}

test_finds_no_sync() {
	assert_found serves-unsynced "$WRONG_DATA"
}

test_finds_a_sync_that_does_not_wait() {
	assert_found syncs-past-pending "$WRONG_DATA"
}

test_finds_no_merge() {
	assert_found syncs-without-merge 'applied twice'
}

test_finds_a_merge_without_results() {
	assert_found syncs-without-results 'wrong answer'
}

test_finds_no_flush_after_a_sync() {
	assert_found syncs-without-flush '(lost write|silent loss)'
}

test_finds_a_copy_among_writes() {
	assert_found copies-without-hold "$WRONG_DATA"
}

test_finds_slots_kept_through_a_sync() {
	assert_found keeps-slots "$WRONG_DATA"
}

test_finds_writes_kept_through_an_eviction() {
	assert_found keeps-pending "$WRONG_DATA"
}

test_finds_stamps_without_a_version() {
	assert_found stamps-without-version "$WRONG_DATA"
}

test_finds_an_eviction_under_a_lease() {
	assert_found evicts-leased 'stale read'
}

test_finds_a_lease_from_a_deposed_manager() {
	assert_found grants-past-term 'stale read'
}

test_finds_a_lease_during_an_eviction() {
	assert_found grants-during-commit 'stale read'
}

test_finds_clocks_beyond_the_bound() {
	assert_found clocks-too-fast 'stale read'
}

test_finds_no_readmission() {
	assert_found never-readmits 'no recovery'
}

test_finds_a_long_pause() {
	assert_found evicts-late 'long pause'
}
