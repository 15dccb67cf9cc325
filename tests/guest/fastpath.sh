# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Data moves between kio.ko and the servers, and never silently any other way.

# read_without_daemon METHOD
read_without_daemon() {
	local size=20000000

	cluster_up 3
	cold_file data $size
	read-check --stop "$(daemon_pid)" "$1" "$MNT/data" data 0:$size
	assert_crossed $size
	assert_eq "$(counter daemon_read_bytes)" 0 daemon_read_bytes
	assert_ge "$(counter fastpath_read_bytes)" $size fastpath_read_bytes
	assert_ge "$(counter replies_received)" 1 replies_received
	wait_for 10 acks_are_even
}

test_stopped_daemon_buffered() { read_without_daemon buffered; }
test_stopped_daemon_direct() { read_without_daemon direct; }

test_over_ipv6() {
	CLUSTER_ADDR=$RIG_ADDR6 cluster_up 2
	cold_file data $((3 * MiB))
	assert_same data "$MNT/data"
	assert_crossed $((3 * MiB))
}

check_slow_path_serves() {
	cold_file data $MiB
	assert_same data "$MNT/data"
	assert_eq "$(counter fastpath)" 0 fastpath
	assert_eq "$(counter fastpath_read_bytes)" 0 fastpath_read_bytes
	assert_ge "$(counter daemon_read_bytes)" $MiB daemon_read_bytes
	assert_ge "$(counter slowpath_opens)" 1 slowpath_opens
}

# F1
test_missing_module_is_announced() {
	local said

	said=$(start_cluster 2>&1) || fail "$said"
	assert_match "$said" 'slow path.*kio'
	assert_match "$(<"$CLUSTER/mount.log")" 'slow path.*kio'
	check_slow_path_serves
}

test_off_is_announced() {
	local said

	said=$(cluster_up 1 fastpath=off 2>&1) || fail "$said"
	assert_match "$said" 'slow path.*fastpath=off'
	check_slow_path_serves
}

test_require_needs_the_module() {
	assert_fails 'fastpath=require.*kio' start_cluster 1 fastpath=require
	assert_eq "$(findmnt -nt fuse.riofs)" "" "what is mounted"
}

test_auto_takes_the_fast_path() {
	cluster_up 1 fastpath=auto
	cold_file data $MiB
	assert_same data "$MNT/data"
	assert_eq "$(counter fastpath)" 1 fastpath
	assert_eq "$(counter daemon_read_bytes)" 0 daemon_read_bytes
}

# F2: FUSE gives EIO if two opens of an inode name different backing files.
test_second_open() {
	cluster_up
	cold_file data $MiB
	exec 3<"$MNT/data"
	exec 4<>"$MNT/data"
	exec 5>>"$MNT/data"
	read-check direct "$MNT/data" data 0:$MiB
	read-check mmap "$MNT/data" data 0:$MiB

	exec 3<&-
	drop_caches
	mv "$MNT/data" "$MNT/renamed"
	echo more >>data
	echo more >&5
	assert_same data "$MNT/renamed"
	assert_same data - <&4

	exec 4<&- 5>&-
	drop_caches
	assert_same data "$MNT/renamed"
	assert_eq "$(counter daemon_read_bytes)" 0 daemon_read_bytes
}

open_repeatedly() {
	local round line

	for ((round = 0; round < 200; round++)); do
		read -r line <"$MNT/file"
		assert_eq "$line" text
	done
}

# F2: an open races with another's last close, and with the inode's eviction.
test_racing_opens() {
	local pid pids=()

	cluster_up
	echo text >"$MNT/file"
	for _ in 1 2 3 4; do
		open_repeatedly &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do
		until has_exited "$pid"; do
			echo 2 >/proc/sys/vm/drop_caches
		done
		wait "$pid"
	done
	assert_eq "$(counter daemon_read_bytes)" 0 daemon_read_bytes
}
