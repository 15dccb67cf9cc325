# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The fault points of the cluster's processes, and its servers' own counters.
# WHO is a server's index, or "daemon" for the mount's.  user/util/fault.h lists
# the points.

fault_pid() {
	if [[ $1 == daemon ]]; then
		daemon_pid
	else
		server_pid "$1"
	fi
}

# server_fault_arm WHO POINT [times=N] [skip=N] [ms=N]: once, unless "times"
# says otherwise.  Its count starts again at 0.
server_fault_arm() {
	fault-ctl "$(fault_pid "$1")" "$2" arm "${@:3}"
}

# server_fault_disarm WHO POINT
server_fault_disarm() {
	fault-ctl "$(fault_pid "$1")" "$2" disarm
}

# server_fault_fired WHO POINT: prints how often.
server_fault_fired() {
	fault-ctl "$(fault_pid "$1")" "$2" fired
}

# server_has_fired WHO POINT: for wait_for.
server_has_fired() {
	(($(server_fault_fired "$@") > 0))
}

# assert_server_fired WHO POINT
assert_server_fired() {
	server_has_fired "$@" || fail "the fault point $2 of $1 has not fired"
}

# restart_server OPTION...: server 0, since "local up" cannot pass them.
restart_server() {
	kill_process "$(server_pid 0)"
	riofs csd "$CLUSTER/cluster" --dir "$CLUSTER/csd0" \
		--listen "$RIG_ADDR:7470" "$@" 2>>"$CLUSTER/csd0.log" &
	echo $! >"$CLUSTER/csd0.pid"
	wait_for 20 is_listening 7470
}

# server_log INDEX
server_log() {
	cat "$CLUSTER/csd$1.log"
}

counter_lines() {
	grep -c ' counters: ' "$CLUSTER/csd$1.log" || true
}

has_more_counter_lines() {
	(($(counter_lines "$1") > $2))
}

# server_counters INDEX: one JSON object, from a server that is running.
server_counters() {
	local before

	before=$(counter_lines "$1")
	kill -USR1 "$(server_pid "$1")"
	wait_for 20 has_more_counter_lines "$1" "$before"
	sed -n 's/.* counters: //p' "$CLUSTER/csd$1.log" | tail -n 1
}

# server_counter INDEX KEY
server_counter() {
	server_counters "$1" | jq -e --arg key "$2" '.[$key]'
}

# server_counters_say INDEX JQ_CONDITION
server_counters_say() {
	server_counters "$1" | jq -e "$2" >/dev/null
}

# assert_server_saw_every_ack INDEX: it has sent large messages, and has had an
# ack for each, in order.
assert_server_saw_every_ack() {
	wait_for 20 server_counters_say "$1" \
		'.read_acks_received == .read_reqs_sent'
	server_counters_say "$1" '.read_acks_received > 0 and
		.read_acks_out_of_order == 0 and .frames_refused == 0' ||
		fail "server $1's counters: $(server_counters "$1")"
}
