# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# For the tests of locks between mounts.

probe_locks() {
	python3 "$TOP/tests/guest/locks-probe.py" "$1" "$2"
}

assert_locked() {
	local status=0

	flock -nE 9 "$1" true || status=$?
	assert_eq $status 9 "the status of flock -n $1"
}

keeper_of() {
	pgrep -P "$1" riofs-keeper
}

# holding FILE STEP...: as paused, with a flock on FILE.
holding() {
	fileops "$1" open flock "${@:2}" &
	PAUSED=$!
	wait_for 30 is_stopped $PAUSED
}

# The holder, continued, finds that its next write is refused.
assert_holder_is_fenced() {
	local status=0

	kill -CONT "$PAUSED"
	wait "$PAUSED" || status=$?
	assert_eq $status 1 "the status of the old holder"
}
