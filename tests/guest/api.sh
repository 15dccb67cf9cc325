# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The transport's kernel API, through tests/module/rio_api_test.c.

DEADLINE=90

run_api_case() {
	load_module rio
	load_module rio_api_test addr="$RIG_ADDR" name="$1" || fail "$(dmesg)"
	rmmod rio_api_test
}

test_throttle() { run_api_case throttle; }
test_ack_deadline() { run_api_case ack_deadline; }
test_abort() { run_api_case abort; }
test_bad_messages() { run_api_case bad_messages; }
test_refusal() { run_api_case refusal; }
