# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Writing much more than memory holds, with the server on the same host.
# RIOFS_MIB changes how much the long tests write.

# shellcheck source=tests/guest/lib-paths.sh
. "$TOP/tests/guest/lib-paths.sh"

GUEST_MIB=512
# For the page cache.  Beside the hog, the server's buffers come out of it too.
ROOM_MIB=64

for name in small_guest_{buffered,mapped}; do
	LONG+=("$name")
	DEADLINES["$name"]=1800
	MEMORIES["$name"]=${GUEST_MIB}M
done

LONG+=(cgroup_slow)

CGROUPS=/sys/fs/cgroup
LIMITED=$CGROUPS/limited

# The runner fails a test in which the kernel reports one.
report_hung_tasks() {
	local setting=kernel.hung_task_timeout_secs

	defer sysctl -q "$setting=$(sysctl -n $setting)"
	sysctl -q "$setting=$((30 * SLOWDOWN))"
}

# field FILE KEY
field() {
	awk -v key="$2" '$1 == key { print $2; found = 1 } END { exit !found }' "$1"
}

# flood_and_check write|map MIB
flood_and_check() {
	local start=$SECONDS path=fastpath

	[[ $PATH_OPTION != *off ]] || path=daemon
	wire_mark
	flood "$1" "$MNT/$1" "$2"
	assert_crossed $(($2 * MiB))
	assert_ge "$(counter ${path}_write_bytes)" $(($2 * MiB)) "${path}_write_bytes"
	echo "$1: $2 MiB in $((SECONDS - start)) s"
	drop_caches
	flood check "$MNT/$1" "$2"
}

# The server pins its buffers as it first needs them, and may take more than the
# room.  So the limit follows the memory that cannot be reclaimed.
leave_room() {
	local anon

	anon=$(field $LIMITED/memory.stat anon)
	echo $((anon + ROOM_MIB * MiB)) >$LIMITED/memory.max
}

keep_leaving_room() {
	echo $BASHPID >$CGROUPS/test/cgroup.procs
	while sleep 0.5 && [[ ! -e flooded ]]; do
		leave_room
	done
}

# Writer, server and daemon share the limit, so that all of them must reclaim.
in_a_cgroup() {
	local name follower

	report_hung_tasks
	for name in memory io; do
		grep -qw $name $CGROUPS/cgroup.controllers || continue
		echo +$name >$CGROUPS/cgroup.subtree_control
		defer eval "echo -$name >$CGROUPS/cgroup.subtree_control"
	done
	mkdir $LIMITED
	echo $$ >$LIMITED/cgroup.procs
	PATH_OPTION=fastpath=$1
	[[ $1 == off ]] || load_modules
	start_cluster 1 "$PATH_OPTION"
	drop_caches
	leave_room
	keep_leaving_room &
	follower=$!

	flood_and_check write $((3 * ROOM_MIB / 2))
	flood_and_check map $((3 * ROOM_MIB / 2))
	touch flooded
	wait $follower
	assert_ge "$(field $LIMITED/memory.events max)" 1 "the times at the limit"
	assert_eq "$(field $LIMITED/memory.events oom)" 0 "the times out of memory"
	cluster_down
	echo $$ >$CGROUPS/test/cgroup.procs
	wait_for 20 rmdir $LIMITED
}

test_cgroup_fast() {
	in_a_cgroup require
}

test_cgroup_slow() {
	in_a_cgroup off
}

# in_a_small_guest write|map
in_a_small_guest() {
	local available hog

	[[ $RIG_KERNEL == stock && $RIG_BUILD == test ]] ||
		skip "the checkers need more memory than this guest has"
	assert_le "$(field /proc/meminfo MemTotal:)" $((GUEST_MIB * KiB)) MemTotal
	report_hung_tasks
	PATH_OPTION=fastpath=require
	cluster_up
	drop_caches
	available=$(($(field /proc/meminfo MemAvailable:) / KiB))
	flood hog hogging $((available - ROOM_MIB)) &
	hog=$!
	wait_for 30 test -e hogging
	echo "The hog has $((available - ROOM_MIB)) MiB."

	flood_and_check "$1" "${RIOFS_MIB:-$((4 * GUEST_MIB))}"
	assert_ge "$(field /proc/vmstat pgscan_kswapd)" 1 "the pages scanned"
	assert_eq "$(field /proc/vmstat oom_kill)" 0 "the processes killed"
	kill $hog
}

test_small_guest_buffered() {
	in_a_small_guest write
}

test_small_guest_mapped() {
	in_a_small_guest map
}
