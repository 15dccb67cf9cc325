# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The chunk server's threads.

LONG+=(connections_spread_and_then_idle)

# shellcheck source=tests/guest/lib-server-fault.sh
. "$TOP/tests/guest/lib-server-fault.sh"

MOUNTS=("$MNT")

# up THREADS MOUNTS: each mount has connected, and made a file, before the next.
up() {
	local i

	start_cluster 1 fastpath=off
	restart_server --threads "$1"
	for ((i = 0; i < $2; i++)); do
		if ((i)); then
			MOUNTS+=("$PWD/mnt$i")
			mount_again "mnt$i" fastpath=off
		fi
		echo $i | dd of="${MOUNTS[i]}/file$i" conv=fsync status=none
	done
}

# All mounts write at once, and then each reads its neighbour's file.
exchange_files() {
	local i next pid pids=()

	for i in "${!MOUNTS[@]}"; do
		random_file "data$i" $((MiB + 1000 * i))
		dd if="data$i" of="${MOUNTS[i]}/file$i" bs=100k conv=fsync \
			status=none &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do wait "$pid"; done
	pids=()
	drop_caches
	for i in "${!MOUNTS[@]}"; do
		next=$(((i + 1) % ${#MOUNTS[@]}))
		cmp "data$next" "${MOUNTS[i]}/file$next" &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do wait "$pid"; done
}

sessions_are() {
	server_counters_say 0 ".sessions_by_thread == $1"
}

# wakeups NUMBER: of one of the server's threads, from 1.
wakeups() {
	local comm

	comm=$(grep -lx "csd-$1" "/proc/$(server_pid 0)"/task/*/comm)
	awk '/^voluntary_ctxt_switches/ { print $2 }' "${comm%comm}status"
}

test_connections_spread_and_then_idle() {
	local before seconds=5

	up 3 4
	wait_for 20 sessions_are '[2,1,1]'
	exchange_files
	wait_for 20 server_counters_say 0 '.requests == 0 and .frames_refused == 0'

	before=$(cpu_ticks "$(server_pid 0)")
	sleep $seconds
	assert_idle $(($(cpu_ticks "$(server_pid 0)") - before)) $seconds

	umount mnt1
	wait_for 20 sessions_are '[2,0,1]'
	mount_again mnt1 fastpath=off
	assert_same data0 mnt1/file0
	wait_for 20 sessions_are '[2,1,1]'
}

test_thread_without_connections_sleeps() {
	local before

	up 2 1
	before=$(wakeups 1)
	exchange_files
	rm "$MNT/file0"
	stat -f "$MNT" >/dev/null
	sessions_are '[1,0]'
	assert_eq "$(wakeups 1)" "$before" "the spare thread's wake-ups"
}

test_every_thread_lets_go_of_the_device() {
	up 3 3
	wait_for 20 sessions_are '[1,1,1]'
	timeout $((20 * SLOWDOWN)) rdma link delete "$RIG_DEVICE"
	wait_for 20 sessions_are '[0,0,0]'
	device_add
	wait_for 20 is_listening 7470
	exchange_files
	wait_for 20 sessions_are '[1,1,1]'
}

# serve [OPTION...]: becomes the server, under $LAUNCHER.
serve() {
	printf 'meta = meta\nserver = %s\n' "$RIG_ADDR" >config
	exec "${LAUNCHER[@]}" riofs csd config --dir store \
		--listen "$RIG_ADDR" "$@"
}

# scenario NAME THREADS [OPTION...]: one of csd-check's, and then a clean stop
# whose counters show so many threads.
scenario() {
	local server

	serve "${@:3}" 2>log &
	server=$!
	wait_for 20 is_listening 7470
	csd-check "$RIG_ADDR:7470" "$1"
	kill -TERM $server
	wait $server || fail "the server exited with status $?: $(<log)"
	assert_eq "$(sed -n 's/.* counters: //p' log |
		jq '.sessions_by_thread | length')" "$2" "the number of threads"
}

# There is room for two, and the idlest is never on the listener's thread.
test_idlest_of_all_threads_is_evicted() {
	LAUNCHER=(prlimit --nofile=70)
	scenario evictions 3 --threads 3
}

test_usage_counts_all_threads() {
	LAUNCHER=()
	scenario strict-acks 64 --threads 64 --strict-acks
}

test_default_suits_the_host() {
	LAUNCHER=()
	scenario write-unflushed "$(($(nproc) < 8 ? $(nproc) : 8))"
	LAUNCHER=(taskset -c 0)
	scenario read-back 1
	LAUNCHER=(prlimit --memlock=$((319 * MiB))
		setpriv --bounding-set -ipc_lock)
	scenario read-back 1
	assert_fails 'memlock limit .* needs 327680 KiB' serve --threads 2
}

test_bad_thread_counts() {
	local count status

	LAUNCHER=()
	for count in 0 65 -1 two 1.5 4294967297 99999999999999999999; do
		status=0
		(serve --threads $count) 2>log || status=$?
		assert_eq $status 2 "the status for $count"
		assert_match "$(<log)" "--threads $count: give a number from 1 to 64"
	done
	[[ ! -e store ]] || fail "a store was made"
}
