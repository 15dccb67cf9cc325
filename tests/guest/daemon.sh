# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The mount daemon and its servers: who is there, and what is said if not.

# shellcheck source=tests/guest/lib-paths.sh
. "$TOP/tests/guest/lib-paths.sh"

LONG+=(servers_change_places_slow)
LONG+=(space_returns_around_a_dead_server)
LONG+=(wiped_server_fast)

both_wiped_server() {
	local output

	fileops "$MNT/file" open write:0:$((3 * MiB)):1 fsync
	cluster_down
	mv "$CLUSTER/csd1" original
	output=$(path_up timeout=1 2>&1)
	assert_match "$output" "$RIG_ADDR:[0-9]+: .*wiped"
	assert_fails 'Input/output error' \
		dd if="$MNT/file" of=/dev/null bs=1M iflag=direct
	cluster_down
	rm -r "$CLUSTER/csd1"
	mv original "$CLUSTER/csd1"
	path_up
	fileops "$MNT/file" open read:0:$((3 * MiB)):1
}

both_servers_change_places() {
	random_file data $((3 * MiB))
	cp data "$MNT/file"
	cluster_down
	mv "$CLUSTER/csd0" aside
	mv "$CLUSTER/csd2" "$CLUSTER/csd0"
	mv aside "$CLUSTER/csd2"
	CLUSTER_ADDR=$RIG_ADDR6 path_up
	assert_same "$MNT/file" data
}

both_counters() {
	local key fast=0

	[[ $PATH_OPTION == *off ]] || fast=1
	fileops "$MNT/file" open:d write:0:$MiB:1 read:0:$MiB:1
	assert_eq "$(counter fastpath)" $fast
	assert_eq "$(counter slowpath_opens)" $((!fast))
	for key in read write; do
		assert_eq "$(counter fastpath_${key}_bytes)" $((fast * MiB))
		assert_eq "$(counter daemon_${key}_bytes)" $((!fast * MiB))
	done
	for key in read_reqs_received read_acks_sent read_reqs_discarded \
		reconnects remote_invalidations local_invalidations; do
		counter $key >/dev/null || fail "no counter $key"
	done
}

test_servers_down() {
	cluster_up 2
	kill_process "$(server_pid 1)"
	assert_match "$(mount_again one 2>&1)" "warning: $RIG_ADDR:[0-9]+: nobody"
	mountpoint -q one || fail "one server down stopped the mount"
	kill_process "$(server_pid 0)"
	assert_fails "no server can be used.*$RIG_ADDR" mount_again two
	umount one
}

test_forget_waits_for_no_server() {
	local i

	cluster_up 1 timeout=600
	for i in {1..20}; do
		echo unflushed >"$MNT/$i"
	done
	stop_servers
	defer continue_servers
	for i in {1..20}; do
		echo 2 >/proc/sys/vm/drop_caches
		timeout -s KILL 20 mkdir "$MNT/dir$i"
		stat "$MNT/$i" >/dev/null
	done
}

test_space_returns_around_a_dead_server() {
	local empty name

	cluster_up 3 timeout=600
	empty=$(stored_bytes)
	for name in a b c; do
		fileops "$MNT/$name" open write:0:$((24 * MiB)):1 fsync
	done
	kill_process "$(server_pid 1)"
	rm "$MNT"/{a,b,c}
	wait_for 40 stores_at_most $((empty + 36 * MiB))
	cluster_up 3
	wait_for 40 stores_at_most $((empty + 16 * MiB))
}

test_down_reports_only_real_losses() {
	cluster_up 1 timeout=1,rpc_timeout=1
	fileops "$MNT/synced" open write:0:4096:1 fsync
	kill_process "$(server_pid 0)"
	cluster_down

	cluster_up 1 timeout=1,rpc_timeout=1
	fileops "$MNT/closed" open write:0:4096:1 close
	kill_process "$(server_pid 0)"
	assert_fails 'not all writes could be made stable' cluster_down
}

test_bad_mount_points() {
	cluster_up
	touch file
	assert_fails 'does not exist' riofs mount "$CLUSTER/cluster" absent
	assert_fails 'not a directory' riofs mount "$CLUSTER/cluster" file
	assert_fails 'already mounted' riofs mount "$CLUSTER/cluster" "$MNT"
	assert_fails 'not a riofs mount' riofs stats --json .
}

test_read_only() {
	cluster_up
	echo text >"$MNT/file"
	mount_again ro ro
	assert_eq "$(cat ro/file)" text
	assert_fails 'Read-only file system' touch ro/new
}

test_slow_reader_can_be_killed() {
	local reader

	start_cluster 1 fastpath=off,timeout=600
	fileops "$MNT/file" open write:0:4096:1 close
	paused "$MNT/file" open:d stop read:0:4096:1
	reader=$PAUSED
	stop_servers
	defer continue_servers
	kill -CONT "$reader"
	wait_for 10 grep -q request_wait_answer "/proc/$reader/wchan"
	kill -KILL "$reader"
	wait_for 10 has_exited "$reader"
}

define_for_both_paths
