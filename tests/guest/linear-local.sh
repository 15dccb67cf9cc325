# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Linearizability on one host: a mount on each path, while servers and the manager
# die and stall.  linear.sh has several hosts.

# shellcheck source=tests/guest/lib-linear.sh
. "$TOP/tests/guest/lib-linear.sh"

DEADLINE=300
POLL_SECONDS=0.5
CLUSTER_FLAGS=(--replicas 3)

both_progress() {
	await_progress 0
	await_progress 1
}

# survives kill_process|stop_process PID_FILE
survives() {
	local pid

	echo "$1 $2, after $SECONDS s"
	pid=$(<"$CLUSTER/$2")
	"$1" "$pid"
	both_progress
	if [[ $1 == stop_process ]]; then
		kill -CONT "$pid"
	else
		cluster_up 4
	fi
	wait_for 120 cluster_is_healthy
	both_progress
}

test_kills_and_stops() {
	local server

	cluster_up 4
	mount_again slow fastpath=off
	make_registers "$MNT/registers"
	recorder_start 0 "$MNT/registers" "$SEED" 40
	recorder_start 1 slow/registers "$SEED" 40
	both_progress

	draw server 0 1 2 3
	survives kill_process "csd$server.pid"
	draw server 0 1 2 3
	survives stop_process "csd$server.pid"
	survives kill_process manager.pid

	recorder_stop 0
	recorder_stop 1
	assert_linearizable history0 history1
	assert_eq "$(cat history0 history1 | grep ^failed)" "" "the errors"
}
