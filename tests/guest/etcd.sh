# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Mounts whose metadata is in the etcd of "riofs local up --etcd".

# shellcheck source=tests/guest/lib-paths.sh
. "$TOP/tests/guest/lib-paths.sh"
# shellcheck source=tests/guest/lib-locks.sh
. "$TOP/tests/guest/lib-locks.sh"

# shellcheck disable=SC2034
CLUSTER_FLAGS=(--etcd)
DEADLINE=180
LONG+=(locks_hold_across_mounts load_moves_a_cluster_there)
LONG+=(lease_ends_locks_after_a_fence)
LONG+=(a_signal_ends_the_wait_for_a_lock_without_it)
LONG+=(repair_fences_a_mount_that_is_cut_off)

etcd_pid() {
	cat "$CLUSTER/etcd.pid"
}

waits_for_daemon() {
	grep -qs request_wait_answer "/proc/$1/wchan"
}

# outage COMMAND...: which takes etcd away, from a mount on each path.
outage() {
	local dir job users=() waiters=()

	for dir in "$MNT" slow; do
		paused "$dir/$1-buffered-${dir##*/}" open write:0:4096:1 fsync stop \
			write:4096:5000:2 read:4096:5000:2 tail:9096 stop close
		users+=("$PAUSED")
		paused "$dir/$1-direct-${dir##*/}" open:d stop \
			write:0:8192:3 read:0:8192:3 stop close
		users+=("$PAUSED")
	done
	"$@" "$(etcd_pid)"
	for job in "${users[@]}"; do
		kill -CONT "$job"
		wait_for 20 is_stopped "$job"
	done

	for dir in "$MNT" slow; do
		mkdir "$dir/$1-${dir##*/}" &
		waiters+=($!)
		stat "$dir/missing" &
		job=$!
		wait_for 10 waits_for_daemon $job
		kill -KILL $job
		wait_for 10 has_exited $job
	done
	for job in "${waiters[@]}"; do
		kill -0 "$job" || fail "mkdir did not wait"
	done

	kill -CONT "$(etcd_pid)" 2>/dev/null || cluster_up
	kill -CONT "${users[@]}"
	for job in "${waiters[@]}" "${users[@]}"; do
		wait "$job"
	done
	fileops "slow/$1-buffered-mnt" open size:9096 read:4096:5000:2
	fileops "$MNT/$1-direct-slow" open size:8192 read:0:8192:3
}

test_open_files_go_on_without_it() {
	local etcd

	cluster_up
	mount_again slow fastpath=off
	outage kill_process
	outage stop_process
	grep -q 'etcd does not answer' "$CLUSTER/mount.log"
	umount slow
	riofs fsck "$CLUSTER/cluster"

	etcd=$(etcd_pid)
	cluster_down
	wait_for 10 has_exited "$etcd"
	assert_eq "$(find "$CLUSTER" -name '*.pid' -o -name meta)" ""
}

# A mount that has a lock and is idle: once it is gone, a lease has passed.
outlast_a_lease() {
	mkdir -p clock
	riofs mount "$CLUSTER/cluster" clock -o fastpath=off,lease="$1" \
		--pid-file "$SCRATCH/clock.pid"
	holding clock/clock stop
	kill -KILL "$(keeper_of "$(<clock.pid)")" "$(<clock.pid)" "$PAUSED"
	umount -l clock
	flock -w 60 other/clock true
}

test_lease_ends_locks_after_a_fence() {
	local lease=$((6 * SLOWDOWN)) holder

	cluster_up 1 lease=$lease
	mount_again other fastpath=require
	holding "$MNT/file" write:0:4096:1 fsync stop write:0:4096:2 fsync
	holder=$PAUSED

	# The keeper renews the lease of a dead daemon.
	kill_process "$(daemon_pid)"
	outlast_a_lease $((lease + 2))
	assert_locked other/file
	cluster_up 1 lease=$lease
	assert_locked other/file

	stop_process "$(daemon_pid)"
	flock -w 60 other/file true
	kill -CONT "$(daemon_pid)"
	PAUSED=$holder
	assert_holder_is_fenced
	fileops other/file open:d read:0:4096:1
	wait_for 30 grep -q 'lease has expired.*mount again' "$CLUSTER/mount.log"
	assert_fails 'Input/output' mkdir "$MNT/dir"
	assert_fails 'Input/output' flock -n "$MNT/file" true

	umount "$MNT"
	cluster_up
	flock -n "$MNT/file" mkdir "$MNT/dir"
}

test_repair_fences_a_mount_that_is_cut_off() {
	cluster_up 1 lease=$((6 * SLOWDOWN))
	holding "$MNT/file" write:0:4096:1 fsync stop write:0:4096:2 fsync
	stop_process "$(daemon_pid)"
	wait_for 60 riofs fsck --repair "$CLUSTER/cluster"
	kill -CONT "$(daemon_pid)"
	assert_holder_is_fenced
	umount "$MNT"
	cluster_up
	fileops "$MNT/file" open:d read:0:4096:1
}

test_a_signal_ends_the_wait_for_a_lock_without_it() {
	local waiter

	cluster_up
	holding "$MNT/file" stop
	python3 -IS -c 'import fcntl, os, signal, sys
signal.signal(signal.SIGUSR1, lambda *_: os.write(1, b"interrupted") and sys.exit())
fd = os.open(sys.argv[1], os.O_RDONLY)
os.write(1, b"waiting ")
fcntl.flock(fd, fcntl.LOCK_EX)' "$MNT/file" >said &
	waiter=$!
	wait_for 30 grep -q waiting said
	wait_for 10 waits_for_daemon $waiter
	assert_locked "$MNT/file"
	stop_process "$(etcd_pid)"
	wait_for 30 grep -q 'etcd does not answer' "$CLUSTER/mount.log"
	kill -USR1 $waiter
	wait_for 10 grep -q interrupted said
	kill -CONT "$(etcd_pid)" "$PAUSED"
	wait $waiter "$PAUSED"
}

test_locks_hold_across_mounts() {
	cluster_up
	mount_again slow fastpath=off
	probe_locks "$MNT" "$SCRATCH/slow"
}

test_load_moves_a_cluster_there() {
	CLUSTER_FLAGS=()
	cluster_up
	cold_file file "$MiB"
	cluster_down
	riofs dump "$CLUSTER/cluster" dump
	rm "$CLUSTER"/meta*

	riofs local up spare --addr "$RIG_ADDR" --etcd
	sed -i 's/^meta = .*/meta = etcd:moved/' "$CLUSTER/cluster"
	grep '^etcd = ' spare/cluster >>"$CLUSTER/cluster"
	riofs load "$CLUSTER/cluster" dump
	cluster_up
	assert_same file "$MNT/file"
	riofs fsck "$CLUSTER/cluster"
	cluster_down
}
