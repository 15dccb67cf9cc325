# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Atomics, and the appends that rest on them.

# shellcheck source=tests/guest/lib-paths.sh
. "$TOP/tests/guest/lib-paths.sh"
# shellcheck source=tests/guest/lib-append.sh
. "$TOP/tests/guest/lib-append.sh"

# replicas_up [MOUNT_OPTIONS]: with an empty "log", $INODE, whose head is $HEAD.
replicas_up() {
	CLUSTER_FLAGS=(--replicas 3)
	cluster_up 3 "$@"
	wait_for 60 cluster_is_healthy
	find_head
}

find_head() {
	touch "$MNT/log"
	INODE=$(stat -c %i "$MNT/log")
	HEAD=$(first_head "$INODE")
}

# word add|swap|cas WORD OPERAND BOUND: prints what it held.
word() {
	word-op "$CLUSTER/cluster" "$INODE" "$@"
}

test_atomics_count_once_across_a_failover() {
	local dead

	replicas_up
	assert_eq "$(word add 1 5 0) $(word add 1 1 10) $(word swap 1 20 0)" "0 5 11"
	assert_eq "$(word cas 1 30 19) $(word cas 1 40 20)" "20 20"

	dead=$HEAD
	doom_head "$dead" 0
	word add 1 2 0 >old &
	kill_doomed_head "$dead" 1
	wait $!
	assert_eq "$(<old) $(word swap 2 7 0)" "40 0"

	# It lacks a word, and a whole file.  In the end it has the only copy.
	fileops "$MNT/new" open:a write:0:100:1
	cluster_up 3
	assert_replicas_agree
	kill_process "$(server_pid $(((dead + 1) % 3)))"
	kill_process "$(server_pid $(((dead + 2) % 3)))"
	assert_eq "$(word add 1 0 0) $(word add 2 0 0)" "42 7"
	assert_eq "$(INODE=$(stat -c %i "$MNT/new") word add 0 0 0)" 100
	assert_eq "$(size_of "$MNT/log")" 0
}

test_four_mounts_across_a_failover() {
	replicas_up
	start_appenders 0 100
	start_appenders 2 100
	doom_head "$HEAD" 300
	release_appenders
	kill_doomed_head "$HEAD" 4
	await_appenders
	append-check "$MNT/log" verify 4 100
	cluster_up 3
	assert_replicas_agree
}

both_dropped_reply_reserves_once() {
	cluster_down
	path_up rpc_timeout=1
	find_head
	paused "$MNT/log" open:a write:0:100:1 stop write:0:100:2 write:0:100:3 \
		size:300 read:0:100:1 read:100:100:2 read:200:100:3
	server_fault_arm "$HEAD" drop_reply
	resume
	assert_server_fired "$HEAD" drop_reply
}

# The other mount commits nothing, and ours has the last page dirty and mapped.
both_cached_pages_spare_other_records() {
	local ours

	mount_other
	fileops "$MNT/log" open write:0:100:1
	paused "$MNT/log" open:a map:4096 load:0:100:1 no-append write:0:10:2 append \
		stop write:0:100:4 read:100:5000:3 load:100:3996:3 read:5100:100:4 \
		size:5200 store:10:10:5 fsync
	ours=$PAUSED
	paused "$OTHER/log" open:a write:0:5000:3 stop write:0:100:6
	PAUSED=$ours resume
	resume
	fileops "$MNT/log" open size:5300 read:0:10:2 read:10:10:5 read:20:80:1 \
		read:100:5000:3 read:5100:100:4 read:5200:100:6
}

# FUSE puts such a record into its cache, where it takes the end to be.
test_flag_set_by_fcntl_slow() {
	PATH_OPTION=fastpath=off
	path_up
	mount_other
	paused "$MNT/log" open write:0:100:1 fsync read:0:100:1 append stop \
		write:0:100:3 stop read:100:100:2 read:200:100:3
	fileops "$OTHER/log" open:a write:0:100:2
	kill -CONT "$PAUSED"
	wait_for 30 is_stopped "$PAUSED"
	resume
}

both_follows_the_size() {
	mount_other
	fileops "$MNT/log" open:a write:0:100:1 truncate:300 write:0:100:2 \
		no-append write:500:100:3 append write:0:100:4 size:700 \
		read:300:100:2 read:600:100:4 truncate:50 write:0:100:5 size:150

	# A punch leaves what is reserved, and a truncate does not.
	truncate -s 8K "$MNT/log"
	paused "$MNT/log" open:a write:0:100:6 stop write:0:100:8 size:110
	fallocate -p -l 4K "$OTHER/log"
	fileops "$OTHER/log" open:a write:0:100:7 read:8192:100:6 read:8292:100:7 \
		truncate:10
	resume
	fileops "$OTHER/log" open size:110 read:10:100:8
}

both_truncate_voids_a_reservation() {
	mount_other
	find_head
	paused "$MNT/log" open:a write:0:100:1 stop write:0:100:2 write:0:100:3
	server_fault_arm "$HEAD" delay_reply ms=$((4000 * SLOWDOWN))
	kill -CONT "$PAUSED"
	wait_for 20 server_has_fired "$HEAD" delay_reply
	: >"$OTHER/log"
	wait "$PAUSED"
	fileops "$OTHER/log" open size:200 read:0:100:2 read:100:100:3
}

both_one_mount_is_as_ext4() {
	local action

	for action in failing large mapped; do
		[[ $action == large ]] || append-check $action $action
		append-check "$MNT/$action" $action
	done
}

full_disk_leaves_no_gap() {
	local size

	small_disk_for 0
	cluster_up 1 "fastpath=$1"
	fileops "$MNT/ballast" open write:0:$((4 * MiB)):1 fsync
	assert_fails 'No space left on device' \
		dd if=/dev/zero of="$MNT/log" bs=1M count=24 oflag=append conv=notrunc
	size=$(size_of "$MNT/log")
	: >"$MNT/ballast"
	fileops "$MNT/log" open:a write:0:100:2 size:$((size + 100))
}

test_full_disk_leaves_no_gap_fast() { full_disk_leaves_no_gap require; }
test_full_disk_leaves_no_gap_slow() { full_disk_leaves_no_gap off; }

test_resent_request_appends_once() {
	local daemon

	start_cluster 1 fastpath=off
	daemon=$(daemon_pid)
	paused "$MNT/log" open:a write:0:100:1 stop write:0:100:2 write:0:100:3
	server_fault_arm daemon die_unanswered
	kill -CONT "$PAUSED"
	wait_for 20 has_exited "$daemon"
	start_cluster 1 fastpath=off
	wait "$PAUSED"
	fileops "$MNT/log" open size:300 read:100:100:2 read:200:100:3
}

both_local_reserves_nothing() {
	cluster_down
	path_up append=local
	find_head
	fileops "$MNT/log" open:a write:0:100:1 write:0:100:2 size:200
	assert_eq "$(word add 0 0 0)" 0
}

define_for_both_paths
