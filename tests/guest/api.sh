# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The transport's kernel API, through tests/module/rio_api_test.c.

# shellcheck source=tests/guest/lib-fault.sh
. "$TOP/tests/guest/lib-fault.sh"

DEADLINE=90

run_api_case() {
	[[ -e /sys/module/rio ]] || load_module rio
	load_module rio_api_test addr="$RIG_ADDR" name="$1" || fail "$(dmesg)"
	rmmod rio_api_test
}

test_throttle() { run_api_case throttle; }
test_replay_has_a_budget() { run_api_case budget; }
test_probe() { run_api_case probe; }
test_listener_first() { run_api_case listener_first; }
test_ack_deadline() { run_api_case ack_deadline; }
test_abort() { run_api_case abort; }
test_bad_messages() { run_api_case bad_messages; }
test_refusal() { run_api_case refusal; }

# T5
test_read_between_probes() {
	load_module rio
	fault_arm hold_read ms=1000
	run_api_case read_between_probes
	assert_fired hold_read
}

test_ordered_messages_wait_and_others_pass() {
	load_module rio
	fault_arm hold_read ms=$((1000 * SLOWDOWN))
	run_api_case order
	assert_fired hold_read
}

# It waits for both paths before each round, so no failure can end the last.
test_messages_move_off_a_failed_path() {
	local skip

	load_module rio
	for skip in 20 33 46; do
		fault_arm fail_post skip=$skip
		load_module rio_api_test addr="$RIG_ADDR" name=moves cycles=30 ||
			fail "$(dmesg)"
		rmmod rio_api_test
		assert_fired fail_post
	done
}
