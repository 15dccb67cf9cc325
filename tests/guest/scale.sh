# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Many files: the daemon's memory, and a metadata file that fills its disk.

DEADLINES['memory_is_returned']=600
LONG+=(memory_is_returned)
LONG+=(nodes_follow_the_inode_cache)

has_nodes_at_most() {
	(($(counter nodes) <= $1))
}

forget_all() {
	drop_caches
	wait_for 60 has_nodes_at_most 2
}

# The daemon's, in KiB.  Its ledger counts as shared.
anonymous_memory() {
	awk '/^Rss(Anon|Shmem):/ { sum += $2 } END { print sum }' \
		"/proc/$(daemon_pid)/status"
}

takes_at_most() {
	(($(anonymous_memory) <= $1))
}

test_nodes_follow_the_inode_cache() {
	local files=200

	cluster_up
	many-files create "$MNT" 0 $files
	assert_eq "$(counter nodes)" $((files + 1))
	forget_all
	many-files stat "$MNT" 0 $files
	assert_eq "$(counter nodes)" $((files + 1))
	many-files delete "$MNT" 0 $files
	assert_eq "$(counter deletes_pending)" 0
	wait_for 30 has_nodes_at_most 1
}

# One directory stays in use, and its node was made last.
test_memory_is_returned() {
	local files=10000 before full

	[[ $RIG_BUILD != ?san ]] || skip "a sanitizer keeps freed memory"
	cluster_up
	mkdir "$MNT/many" "$MNT/last"
	many-files mknod "$MNT/many" 0 $files
	cluster_down
	cluster_up
	before=$(anonymous_memory)
	many-files stat "$MNT/many" 0 $files
	exec 3<"$MNT/last"
	full=$(anonymous_memory)
	assert_ge "$(counter nodes)" $files
	assert_ge $((full - before)) $((files * 100 / KiB)) "the nodes' KiB"
	assert_le $((full - before)) $((files * 600 / KiB)) "the nodes' KiB"
	forget_all
	echo "KiB: $before at first, $full with the nodes, $(anonymous_memory) after"
	wait_for 10 takes_at_most $((before + (full - before) / 3))
	exec 3<&-
}

has_no_pending_deletes() {
	(($(counter deletes_pending) == 0))
}

# fill_disk PATH: to the last block.
fill_disk() {
	assert_fails 'No space left on device' fallocate -l 1G "$1"
	sync -f "$1"
	assert_fails 'No space left on device' \
		dd if=/dev/zero of="$1" bs=4k oflag=append,sync conv=notrunc
}

# create_until_full PREFIX
create_until_full() {
	local i

	for ((i = 0; i < 1000; i++)); do
		: 2>error >"$MNT/$1$i" || break
	done
	assert_match "$(<error)" 'No space left on device'
}

# The chunk server shares the disk.
test_full_disk_under_the_metadata() {
	local long

	printf -v long %0200d 0
	modprobe loop
	truncate -s 96M disk
	mkfs.ext4 -q -m 0 -b 4096 disk
	mkdir "$CLUSTER"
	mount -o loop disk "$CLUSTER"
	defer umount -l "$CLUSTER"
	cluster_up
	random_file data $MiB
	dd if=data of="$MNT/kept" bs=1M conv=fsync status=none
	dd if=data of="$MNT/cut" bs=1M conv=fsync status=none
	dd if=data of="$MNT/deleted" bs=1M conv=fsync status=none
	fill_disk "$CLUSTER/ballast"
	create_until_full "$long"
	assert_fails 'No space left on device' mkdir "$MNT/$long"

	truncate -s 4096 "$MNT/cut"
	rm "$MNT/deleted" "$MNT/$long"*
	wait_for 60 has_no_pending_deletes
	mkdir "$MNT/$long"
	cluster_down
	rm "$CLUSTER/ballast"
	cluster_up
	assert_same data "$MNT/kept"
	assert_eq "$(stat -c %s "$MNT/cut")" 4096
	assert_eq "$(cd "$MNT" && echo *)" "$long cut kept"
}
