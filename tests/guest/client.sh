# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The userspace RPC client, against the mock servers of client-check.

scenario() {
	client-check "$RIG_ADDR:7500" "$1"
}

test_ranges_and_holes() {
	scenario ranges-and-holes
}

test_stripes_are_all_told() {
	scenario stripes-are-all-told
}

test_late_reply_is_acked() {
	scenario late-reply-is-acked
}

test_retry_is_the_same_mutation() {
	scenario retry-is-the-same-mutation
}

test_timeout_raises_the_epoch() {
	scenario timeout-raises-the-epoch
}

test_statuses() {
	scenario statuses
}

test_lost_writes_fail_the_flush() {
	scenario lost-writes-fail-the-flush
}

test_damage_is_an_error() {
	scenario damage-is-an-error
}

test_answers_without_progress_are_errors() {
	scenario no-progress
}

test_reconnects() {
	scenario reconnects
}

test_cancel() {
	scenario cancel
}

test_requests_follow_the_table() {
	scenario requests-follow-the-table
}

test_greeting_and_usage() {
	scenario greeting-and-usage
}
