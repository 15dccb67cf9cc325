# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Punching holes, when servers and other mounts get in the way.

# shellcheck source=tests/guest/lib-paths.sh
. "$TOP/tests/guest/lib-paths.sh"

LONG+=({punch_spares_other_writers,unfinished_punch}_slow)

# extents FILE: "START-END" for each run of data.
extents() {
	python3 - "$1" <<-'EOF'
		import os, sys
		fd, end, runs = os.open(sys.argv[1], os.O_RDONLY), 0, []
		try:
		    while True:
		        start = os.lseek(fd, end, os.SEEK_DATA)
		        end = os.lseek(fd, start, os.SEEK_HOLE)
		        runs.append(f"{start}-{end}")
		except OSError:
		    print(*runs)
	EOF
}

both_punch_frees_whole_blocks() {
	local file=$MNT/file full

	fileops "$file" open write:0:$((12 * MiB)):1 write:0:4096:1 fsync
	full=$(stored_bytes)
	fallocate -p -o 5000 -l $((11 * MiB)) "$file"
	fileops "$file" open size:$((12 * MiB)) read:0:5000:1 read:5000:$MiB:0 \
		read:$((11 * MiB)):5000:0 read:$((11 * MiB + 5000)):5000:1
	assert_eq "$(extents "$file")" "0-8192 $((11 * MiB + 4096))-$((12 * MiB))"
	assert_eq "$(stat -c %b "$file")" $(((MiB + 4096) / 512))
	wait_for 20 stores_at_most $((full - 10 * MiB))
}

both_punch_spares_other_writers() {
	mount_other
	fileops "$MNT/file" open write:0:$MiB:1 close
	paused "$OTHER/file" open:d write:$MiB:4096:2 stop \
		write:8192:4096:3 size:$((MiB + 4096)) close
	fallocate -p -o 4096 -l 65536 "$MNT/file"
	resume
	fileops "$MNT/file" open size:$((MiB + 4096)) read:4096:4096:0 \
		read:8192:4096:3 read:12288:4096:0 read:$MiB:4096:2
}

both_unfinished_punch() {
	cluster_down
	path_up timeout=1,rpc_timeout=0.5
	fileops "$MNT/file" open write:0:$((3 * MiB)):1 fsync
	paused "$MNT/file" open stop
	kill_process "$(server_pid 1)"
	assert_fails 'Input/output error' \
		fallocate -p -o 4096 -l $((3 * MiB - 8192)) "$MNT/file"
	path_up 2>/dev/null
	fileops "$MNT/file" open read:0:4096:1 read:4096:$((3 * MiB - 8192)):0 \
		read:$((3 * MiB - 4096)):4096:1 write:8192:10:2 fsync
	resume
}

define_for_both_paths
