# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Reads give the file's bytes and nothing else, by every method, and the bytes
# outlive the programs and the modules.

LONG+=(survives_a_restart)

CONNECTIONS=auto

# put OFFSET BYTES: the same random bytes into "file" and $MNT/file.
put() {
	local file

	random_file piece "$2"
	for file in file "$MNT/file"; do
		dd if=piece of="$file" bs=1M seek="$1" oflag=seek_bytes \
			conv=notrunc,fsync status=none
	done
}

# check_ranges OFFSET:LENGTH...
check_ranges() {
	local method

	for method in direct buffered mmap; do
		drop_caches
		read-check $method "$MNT/file" file "$@"
	done
}

# F4.  Chunks are of 1 MiB: this has a short chunk, a missing one, a hole inside
# one, and a tail that no server has heard of.
check_holes() {
	local size=$((6 * MiB + 777))

	put 0 5000
	put $((2 * MiB + 300 * KiB + 1)) 70000
	put $((3 * MiB - 100)) 200
	truncate -s $size file "$MNT/file"
	check_ranges 0:$((8 * MiB)) 4096:4096 4999:2 5000:100000 $MiB:4096 \
		$((MiB - 512)):$((2 * MiB)) $((2 * MiB)):$((300 * KiB + 2)) \
		$((3 * MiB)):65536 $((5 * MiB)):$MiB $((size - 1)):4096
}

test_holes() {
	cluster_up 3
	check_holes
}

test_holes_without_checksums() {
	cluster_up 3 checksum=off
	check_holes
}

test_holes_on_the_slow_path() {
	cluster_up 3 fastpath=off
	check_holes
}

# F4
test_end_of_file() {
	local size

	cluster_up 3
	for size in 1 4095 4096 70001 $MiB $((MiB + 1)); do
		rm -f file "$MNT/file"
		put 0 "$size"
		check_ranges 0:$((2 * MiB)) $((size - 1)):65536 "$size":4096 \
			$((size + 3 * MiB)):4096 0:0
	done
}

test_old_bytes_do_not_return() {
	cluster_up 3
	put 0 $((3 * MiB))
	truncate -s 70001 file "$MNT/file"
	truncate -s $((3 * MiB)) file "$MNT/file"
	assert_same file "$MNT/file"
	check_ranges 0:$((3 * MiB)) 70000:2
}

test_mmap() {
	local size=$((8 * MiB + 123))

	cluster_up 3
	cold_file data $size
	read-check mmap "$MNT/data" data $((5 * MiB - 1)):2 4096:1 0:$size
	assert_crossed $size
	assert_eq "$(counter daemon_read_bytes)" 0 daemon_read_bytes
}

test_runs_a_program() {
	cluster_up
	cp /usr/bin/echo "$MNT"
	drop_caches
	assert_eq "$("$MNT/echo" hello)" hello
}

test_survives_a_restart() {
	cluster_up 3
	mkdir -p tree/a/b
	random_file tree/large $((9 * MiB + 1))
	random_file "tree/a/b/with a space" 5000
	: >tree/a/empty
	# No fsync: taking the cluster down must do.
	cp -a tree "$MNT"
	cluster_down
	unload_modules
	drop_caches

	cluster_up 3
	wire_mark
	diff -r tree "$MNT/tree"
	assert_crossed $((9 * MiB))
	assert_eq "$(stat -c '%a %y' "$MNT/tree/large")" \
		"$(stat -c '%a %y' tree/large)" "the mode and time"
}
