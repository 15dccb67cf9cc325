# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# A server's disk fills up, and space comes back.

# shellcheck source=tests/guest/lib-paths.sh
. "$TOP/tests/guest/lib-paths.sh"

LONG+=(fills_and_recovers_slow)
LONG+=(fills_and_recovers_fast)

fills_and_recovers() {
	local flag

	small_disk_for 0
	cluster_up 1 "fastpath=$1"
	random_file data $((4 * MiB))
	dd if=data of="$MNT/kept" bs=1M conv=fsync status=none

	# Without fsync, close has to tell.
	for flag in oflag=direct conv=fsync conv=notrunc; do
		assert_fails 'No space left on device' \
			dd if=/dev/zero of="$MNT/large" bs=1M count=24 $flag
	done
	assert_fails 'No space left on device' \
		dd if=/dev/zero of="$MNT/kept" bs=4M count=1 conv=notrunc,fsync
	assert_le "$(stat -f -c %a "$MNT")" 1024 "the free blocks"
	rm "$MNT/large"
	wait_for 30 has_free_blocks 2048
	dd if=data of="$MNT/new" bs=1M conv=fsync status=none

	cluster_down
	cluster_up 1 "fastpath=$1"
	assert_same data "$MNT/new"
	assert_old_or_zeros
	riofs fsck "$CLUSTER"
}

has_free_blocks() {
	(($(stat -f -c %a "$MNT") >= $1))
}

# Each block of "kept" was overwritten whole, or not at all.
assert_old_or_zeros() {
	python3 -IS - data "$MNT/kept" <<-'END'
		import sys
		old, new = (open(path, "rb").read() for path in sys.argv[1:])
		assert len(new) == len(old)
		for i in range(0, len(old), 4096):
		    assert new[i:i + 4096] in (old[i:i + 4096], bytes(4096)), i
	END
}

test_fills_and_recovers_fast() { fills_and_recovers require; }
test_fills_and_recovers_slow() { fills_and_recovers off; }

test_space_returns_after_a_crash() {
	local empty

	cluster_up 1 timeout=600
	empty=$(stored_bytes)
	fileops "$MNT/file" open write:0:$((8 * MiB)):1 fsync
	stop_servers
	rm "$MNT/file"
	kill_process "$(daemon_pid)"
	kill_process "$(server_pid 0)"
	cluster_down
	assert_ge "$(stored_bytes)" $((8 * MiB))
	cluster_up
	wait_for 30 stores_at_most $((empty + MiB))
}
