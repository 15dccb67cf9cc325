# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Direct reads and writes from two hosts are linearizable, whatever fails.

# shellcheck source=tests/guest/lib-cluster.sh
. "$TOP/tests/guest/lib-cluster.sh"
# shellcheck source=tests/guest/lib-linear.sh
. "$TOP/tests/guest/lib-linear.sh"
# shellcheck source=tests/guest/lib-nemesis.sh
. "$TOP/tests/guest/lib-nemesis.sh"

PAUSE_MS=400
DEADLINE=600
DEADLINES['some_faults']=900
DEADLINES['every_fault']=3600
DEADLINES['two_faults_at_once']=3600
LONG+=(some_faults every_fault two_faults_at_once)
LONG+=(rejects_a_server_without_the_version_check)

SERVER_FAULTS=(kill_server stop_server)
LEADER_FAULTS=(kill_manager stop_manager kill_etcd stop_etcd)
PARTITIONS=(cut_servers drop_servers cut_client drop_client strand_server
	mute_guest)

# A client's recorder has its rank as its ID.

record_here() {
	recorder_start "$RIG_RANK" "$MNT/registers" "$@"
}

progress_here() {
	await_progress "$RIG_RANK"
}

hand_in_history() {
	recorder_stop "$RIG_RANK"
	cp "history$RIG_RANK" "$CALLS"
}

# on_clients COMMAND...
on_clients() {
	on_guests "${HOSTS[mount]}" "$@"
}

# endure FAULT[+FAULT]: I/O must go on after it, and also while one process is lost.
endure() {
	local fault

	echo "After $SECONDS s: $1"
	skew_a_clock
	for fault in ${1//+/ }; do
		"inject_$fault"
	done
	[[ ! $1 =~ ^(kill|stop)_[a-z]+$ ]] || on_clients progress_here
	await_proofs
	cure
	on_clients progress_here
	wait_for 180 cluster_is_healthy
}

# withstand FAULT...
withstand() {
	local fault

	services_up
	mounts_up
	make_registers "$MNT/registers"
	on_clients record_here "$SEED" 40
	on_clients progress_here
	for fault; do
		endure "$fault"
	done
	on_clients hand_in_history
	reset_clocks
	assert_linearizable "$CALLS"/history*
	mounts_down
}

test_some_faults() {
	in_cluster withstand kill_server drop_servers kill_manager kill_etcd
}

test_every_fault() {
	local faults=("${SERVER_FAULTS[@]}" "${LEADER_FAULTS[@]}" "${PARTITIONS[@]}")

	in_cluster withstand "${faults[@]}" "${faults[@]}"
}

# Each fault of a process, during a partition.  Nothing need get done until the
# cure, so there is no leader to find or to replace.
test_two_faults_at_once() {
	local faults=("${PARTITIONS[@]/#/kill_server+}" "${PARTITIONS[@]/%/+stop_server}")

	in_cluster withstand "${faults[@]}" kill_manager+kill_server \
		stop_manager+stop_server kill_etcd+kill_server
}

# The guest that has a server and nothing else, and the two clients.
STALE=3 READER=4 WRITER=5

# strand_reader failed|read: the reader and the stale server reach only each
# other.  The writer goes on, and then the reader has such events.
strand_reader() {
	make_registers "$MNT/registers"
	on_guest $READER record_here "$SEED" 0
	record_here "$SEED" 50
	on_guest $READER await_events $READER read $LINEAR_GROUPS
	rig-switch cut $STALE,$READER 0,1,2,$WRITER
	progress_here
	progress_here
	on_guest $READER await_events $READER "$1" 2
	rig-switch heal
	on_clients hand_in_history
}

# version_check arm|fired...
version_check() {
	fault-ctl "$(service_pid csd)" skip_version_check "$@"
}

reject_without_version_check() {
	services_up
	on_guest $READER mount_start timeout=$((3 * SLOWDOWN))
	mount_start

	strand_reader failed
	assert_linearizable "$CALLS"/history*
	wait_for 180 cluster_is_healthy

	rm "$MNT/registers"
	on_guest $STALE version_check arm times=-1
	strand_reader read
	assert_ge "$(on_guest $STALE version_check fired)" 1 "the checks skipped"
	assert_fails 'NOT linearizable: each of two values' \
		linear-check "$CALLS"/history*
	mounts_down
}

test_rejects_a_server_without_the_version_check() {
	HOSTS[etcd]=0 HOSTS[manager]=1
	in_cluster reject_without_version_check
}
