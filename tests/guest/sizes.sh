# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Sizes, commits and consistency between mounts, on both paths.

# shellcheck source=tests/guest/lib-paths.sh
. "$TOP/tests/guest/lib-paths.sh"

CONNECTIONS=auto
LONG+=({size_before_close,shrink_and_regrow,fallocate,append}_slow)
LONG+=({truncated,unlinked}_by_another_mount_slow racing_mounts_slow)
LONG+=({interrupted_truncate,write_behind_an_abandoned_cut}_slow)
LEN=$((3 * MiB + 1234))

both_size_before_close() {
	paused "$MNT/file" open write:0:100:1 size:100 write:$LEN:1:2 \
		size:$((LEN + 1)) stop close
	assert_eq "$(size_of "$MNT/file")" $((LEN + 1))
	resume
	fileops "$MNT/direct" open:d write:$MiB:4096:1 size:$((MiB + 4096))
	remount
	fileops "$MNT/file" open size:$((LEN + 1)) read:0:100:1 \
		read:100:$((LEN - 100)):0 read:$LEN:1:2
}

both_shrink_and_regrow() {
	local cut sync

	for cut in 0 1000 $MiB $((2 * MiB + 5000)); do
		for sync in size:$LEN fsync; do
			fileops "$MNT/$cut-$sync" open write:0:$LEN:1 "$sync" \
				truncate:"$cut" size:"$cut" truncate:$LEN \
				read:"$cut":$((LEN - cut)):0 write:$LEN:9:2 close
		done
		fileops wanted-"$cut" open write:0:"$cut":1 write:$LEN:9:2
	done
	remount
	for cut in 0 1000 $MiB $((2 * MiB + 5000)); do
		assert_same "$MNT/$cut-fsync" wanted-"$cut"
		assert_same "$MNT/$cut-size:$LEN" wanted-"$cut"
	done
	echo short >"$MNT/0-fsync"
	assert_eq "$(cat "$MNT/0-fsync")" short "the file after O_TRUNC"
}

both_fallocate() {
	local file=$MNT/file huge=$((1 << 50))

	fileops "$file" open write:0:10:1
	fallocate -l $LEN "$file"
	fallocate -l 5 "$file"
	fallocate --keep-size -l $((2 * LEN)) "$file"
	assert_fails 'unsupported|not supported' fallocate -c -l 4096 "$file"
	assert_fails 'No space left' fallocate -l 1T "$file"
	fileops "$file" open size:$LEN read:0:10:1 read:10:$((LEN - 10)):0
	assert_fails 'File too large' truncate -s 2E "$file"
	fileops "$file" open truncate:$huge write:$huge:3:4 close
	remount
	fileops "$file" open size:$((huge + 3)) read:$huge:3:4
}

both_append() {
	local writer pids=()

	for writer in 1 2 3 4; do
		# shellcheck disable=SC2046 # many steps
		fileops "$MNT/log" open:a $(yes write:0:1000:6$writer | head -50) &
		pids+=($!)
	done
	for writer in "${pids[@]}"; do
		wait "$writer"
	done
	remount
	assert_eq "$(size_of "$MNT/log")" 200000
	assert_eq "$(fold -w 1000 "$MNT/log" | sort | uniq -c |
		awk '{ print $1 }' | xargs)" "50 50 50 50" "the whole records"

	fileops "$MNT/file" open:a write:0:100:1 write:0:100:2 no-append \
		write:0:100:3 size:200 read:0:100:3 read:100:100:2
}

# Neither writer closes its file before daemon and servers are killed.
both_synced_writes_survive() {
	local writers=() server writer

	paused "$MNT/fsync" open write:0:$LEN:1 fsync stop
	writers+=("$PAUSED")
	paused "$MNT/sync" open:s write:0:$LEN:2 stop
	writers+=("$PAUSED")
	paused "$MNT/direct" open:sd write:0:$MiB:3 stop
	writers+=("$PAUSED")
	kill_process "$(daemon_pid)"
	for server in 0 1 2; do
		kill_process "$(server_pid $server)"
	done
	for writer in "${writers[@]}"; do
		kill -KILL "$writer"
		wait "$writer" || true
	done
	remount
	fileops "$MNT/fsync" open size:$LEN read:0:$LEN:1
	fileops "$MNT/sync" open size:$LEN read:0:$LEN:2
	fileops "$MNT/direct" open size:$MiB read:0:$MiB:3
}

both_close_to_open() {
	local round

	mount_other
	for round in 1 2 3; do
		fileops "$MNT/file" open write:0:$LEN:$round close
		fileops "$OTHER/file" open size:$LEN read:0:$LEN:$round
	done
	fileops "$MNT/file" open truncate:10 close
	fileops "$OTHER/file" open size:10 write:20:5:9 close
	fileops "$MNT/file" open size:25 read:10:10:0 read:20:5:9

	for round in 1 2 3; do
		echo "a$round" >>"$MNT/log"
		echo "b$round" >>"$OTHER/log"
	done
	assert_eq "$(xargs <"$MNT/log")" "a1 b1 a2 b2 a3 b3"

	echo new >"$OTHER/next"
	mv "$OTHER/next" "$OTHER/log"
	assert_eq "$(cat "$MNT/log")" new "the file that was replaced"
}

both_truncated_by_another_mount() {
	mount_other
	paused "$MNT/file" open write:0:$LEN:1 fsync stop write:8192:4096:2 close
	truncate -s 100 "$OTHER/file"
	resume
	fileops "$OTHER/file" open size:12288 read:0:100:1 read:100:8092:0 \
		read:8192:4096:2
}

# No call may fail, and in the end both mounts see the same.
both_racing_mounts() {
	local dir pids=() pid steps=() round

	mount_other
	for round in {1..30}; do
		steps+=("write:$((round * 70000)):70000:$round" fsync)
		steps+=("truncate:$((round * 50000))")
	done
	for dir in "$MNT" "$OTHER"; do
		(touch "$dir"/{1..50} && fileops "$dir/file" open "${steps[@]}" close) &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do
		wait "$pid"
	done
	assert_eq "$(find "$MNT" -type f | wc -l)" 51 "the number of files"
	assert_same "$MNT/file" "$OTHER/file"
	fileops "$MNT/file" open size:1500000 truncate:$LEN \
		read:1500000:$((LEN - 1500000)):0
}

both_unlinked_by_another_mount() {
	fileops "$MNT/file" open write:0:$LEN:1 close
	paused "$MNT/file" open:d stop read:0:$((3 * MiB)):1
	mkdir other
	riofs mount "$CLUSTER/cluster" other --foreground &
	wait_for 20 mountpoint -q other
	rm other/file
	umount other
	wait $!
	resume
}

both_unmount_with_dirty_data() {
	local daemon

	daemon=$(daemon_pid)
	fileops "$MNT/mapped" open truncate:$LEN map:$LEN close \
		store:0:$LEN:5 unmap
	umount "$MNT"
	wait_for 30 has_exited "$daemon"
	path_up
	fileops "$MNT/mapped" open read:0:$LEN:5

	daemon=$(daemon_pid)
	paused "$MNT/open" open write:0:$LEN:6 stop
	kill -TERM "$daemon"
	wait_for 30 has_exited "$daemon"
	assert_eq "$(awk '/fuse.riofs/' /proc/mounts)" "" "the list of mounts"
	resume
	path_up
	fileops "$MNT/open" open size:$LEN read:0:$LEN:6
}

both_interrupted_truncate() {
	fileops "$MNT/file" open write:0:$LEN:1 fsync
	cluster_down
	path_up timeout=1,rpc_timeout=1
	kill_process "$(server_pid 1)"
	assert_fails 'Input/output error' truncate -s 100 "$MNT/file"
	kill_process "$(daemon_pid)"
	path_up
	fileops "$MNT/file" open size:100 truncate:$LEN read:0:100:1 \
		read:100:$((LEN - 100)):0
}

both_failed_write_is_reported() {
	cluster_down
	path_up timeout=1,rpc_timeout=1
	kill_process "$(server_pid 1)"
	assert_fails 'Input/output error' \
		fileops "$MNT/closed" open write:0:$MiB:1 write:$MiB:$MiB:1 \
		write:$((2 * MiB)):$MiB:1 close
	assert_fails 'Input/output error' \
		fileops "$MNT/synced" open write:0:$MiB:1 write:$MiB:$MiB:1 \
		write:$((2 * MiB)):$MiB:1 fsync
	path_up
}

# As when a forked child exits.
test_close_of_a_copy_keeps_the_error() {
	cluster_up 1 timeout=1,rpc_timeout=1
	paused "$MNT/file" open stop write:0:4096:1 close-copy stop fsync 2>said
	kill_process "$(server_pid 0)"
	kill -CONT "$PAUSED"
	wait_for 30 grep -q 'close-copy: Input/output error' said
	wait_for 30 is_stopped "$PAUSED"
	cluster_up
	if resume; then
		fail "fsync succeeded after the write was lost"
	fi
	assert_match "$(<said)" 'fsync: Input/output error'
}

both_write_behind_an_abandoned_cut() {
	local server

	fileops "$MNT/file" open write:0:$LEN:1 fsync
	OTHER=$SCRATCH/other
	mount_again "$OTHER" "$PATH_OPTION,timeout=1,rpc_timeout=1"
	paused "$MNT/file" open:d stop write:$MiB:4096:2 fsync 2>said
	for server in 0 1 2; do
		kill_process "$(server_pid $server)"
	done
	assert_fails 'Input/output error' fileops "$OTHER/file" open truncate:100
	path_up
	if resume; then
		fail "fsync succeeded for a write that the cut drops"
	fi
	assert_match "$(<said)" 'fsync: Input/output error'
	fileops "$MNT/file" open size:100 write:$MiB:10:3 fsync read:$MiB:10:3
}

define_for_both_paths
