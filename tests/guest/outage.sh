# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What a reader sees when a server goes away.

LONG+=(restart_buffered)
LONG+=(timeout_slow_path)
LONG+=(timeout_dead_server timeout_stopped_server)

is_reading() {
	local call

	read -r call _ <"/proc/$1/syscall"
	# pread64, of the mount: the reference file is never slow for long.
	[[ $call == 17 ]] && grep -qE 'kio|fuse' "/proc/$1/stack"
}

# read_across_restart METHOD [MOUNT_OPTIONS]
read_across_restart() {
	local size=$((6 * MiB)) reader

	cluster_up 3 "${2-}"
	cold_file data $size
	stop_process "$(server_pid 1)"
	read-check "$1" "$MNT/data" data 0:$size &
	reader=$!
	wait_for 20 is_reading $reader
	kill_process "$(server_pid 1)"
	cluster_up 3 "${2-}"
	wait $reader
	assert_ge "$(counter reconnects)" 1 reconnects
}

test_restart_direct() { read_across_restart direct; }
test_restart_buffered() { read_across_restart buffered; }
test_restart_slow_path() { read_across_restart direct fastpath=off; }

# The default timeout is far above the upper bound.
assert_eio_after_timeout() {
	local start=$SECONDS

	assert_fails 'Input/output error' \
		dd if="$MNT/data" of=/dev/null bs=64k count=1 "$@"
	assert_ge $((SECONDS - start)) 2 "the seconds until EIO"
	assert_le $((SECONDS - start)) 30 "the seconds until EIO"
}

# read_until_timeout kill_process|stop_process [MOUNT_OPTIONS]
read_until_timeout() {
	local options=timeout=3,rpc_timeout=1${2:+,$2} server

	cluster_up 1 "$options"
	cold_file data $((256 * KiB))
	server=$(server_pid 0)
	"$1" "$server"
	assert_eio_after_timeout iflag=direct
	assert_eio_after_timeout

	has_exited "$server" || kill -CONT "$server"
	cluster_up 1 "$options"
	assert_same data "$MNT/data"
	wait_for 10 acks_are_even 1
}

test_timeout_dead_server() { read_until_timeout kill_process; }
test_timeout_stopped_server() { read_until_timeout stop_process; }
test_timeout_slow_path() { read_until_timeout kill_process fastpath=off; }

test_reader_can_be_killed() {
	local method reader

	cluster_up
	cold_file data $MiB
	for method in direct buffered; do
		stop_servers
		read-check $method "$MNT/data" data 0:$MiB &
		reader=$!
		wait_for 20 is_reading $reader
		kill_process $reader
		continue_servers
	done
	assert_same data "$MNT/data"
	wait_for 10 acks_are_even 1
}
