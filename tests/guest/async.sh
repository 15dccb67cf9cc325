# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Direct reads are asynchronous, and own their pages until they end (F10).

CONNECTIONS=auto

pinned_pages() {
	echo 1 >/proc/sys/vm/stat_refresh
	awk '/^nr_foll_pin_acquired/ { pinned += $2 }
	     /^nr_foll_pin_released/ { pinned -= $2 }
	     END { print pinned }' /proc/vmstat
}

pins_are_back_to() {
	(($(pinned_pages) == $1))
}

# check_async CASE
check_async() {
	local engine pinned

	pinned=$(pinned_pages)
	cluster_up
	cold_file data $((2 * MiB))
	for engine in libaio io_uring; do
		echo "$engine"
		wire_mark
		async-check "$1" $engine "$MNT/data" data "$(server_pid 0)"
		assert_crossed $((2 * MiB))
	done
	assert_eq "$(counter daemon_read_bytes)" 0 daemon_read_bytes
	wait_for 10 acks_are_even
	wait_for 10 cluster_down
	wait_for 10 pins_are_back_to "$pinned"
}

test_submission_does_not_wait() { check_async plain; }
test_across_fork() { check_async fork; }
test_across_munmap() { check_async munmap; }
test_across_exit() { check_async exit; }
test_pages_are_dirtied() { check_async dirty; }
