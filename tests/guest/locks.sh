# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Locks between two mounts of one metadata file.

# shellcheck source=tests/guest/lib-paths.sh
. "$TOP/tests/guest/lib-paths.sh"
# shellcheck source=tests/guest/lib-locks.sh
. "$TOP/tests/guest/lib-locks.sh"

LONG+=(hold_across_mounts_slow)
LONG+=(hold_across_mounts_fast)

both_hold_across_mounts() {
	mount_other
	probe_locks "$MNT" "$OTHER"
}

test_outlive_the_daemon_but_not_the_mount() {
	local daemon keeper

	cluster_up 2
	mount_again other fastpath=require
	holding "$MNT/file" stop close
	kill_process "$(daemon_pid)"
	assert_locked other/file
	cluster_up 2
	assert_locked other/file
	resume
	flock -n other/file true

	holding "$MNT/file" write:0:5000:1 fsync stop
	daemon=$(daemon_pid)
	keeper=$(keeper_of "$daemon")
	kill -KILL "$keeper" "$daemon"
	flock -w 20 other/file true
	kill -KILL "$PAUSED"
	umount -l "$MNT"
}

# The lock of a file whose servers all answer is released, and no other.
test_dead_server_holds_up_only_its_files() {
	local daemon keeper file free=()

	cluster_up 2
	cluster_down
	echo 'stripes = 1' >>"$CLUSTER/cluster"
	cluster_up 2
	mount_again other fastpath=require
	touch "$MNT"/{a,b}
	exec 7<"$MNT/a" 8<"$MNT/b"
	flock 7
	flock 8
	kill_process "$(server_pid 1)"
	daemon=$(daemon_pid)
	keeper=$(keeper_of "$daemon")
	kill -KILL "$keeper" "$daemon"
	wait_for 30 eval 'flock -n other/a true || flock -n other/b true'
	for file in a b; do
		! flock -n other/$file true || free+=("$file")
	done
	assert_eq ${#free[@]} 1 "the number of files that are free"
	exec 7<&- 8<&-
	cluster_up 2
	flock -w 20 other/a flock -w 20 other/b true
}

define_for_both_paths
