# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The namespace and attributes, on both paths.

# shellcheck source=tests/guest/lib-paths.sh
. "$TOP/tests/guest/lib-paths.sh"

LONG+=({tree,times,permissions,as_on_ext4,space_returns}_slow)
LONG+=({unlink_while_open,orphan_of_a_dead_mount}_slow)
LONG+=(large_directory)

as_nobody() {
	setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
}

both_tree() {
	local long

	long=$(printf 'n%.0s' {1..255})
	cd "$MNT" || fail "no mount"
	mkdir -p a/b c/full
	echo one >a/one
	echo two >c/two
	echo long >"$long"
	ln a/one c/hard
	ln -s ../a/one c/soft
	mkfifo c/fifo
	assert_fails 'File name too long' touch "${long}n"
	assert_fails 'Directory not empty' rmdir a
	assert_fails 'Directory not empty' mv -T a c
	assert_fails 'File exists' fileops a/one rename:c/two
	mv a/b c/
	mv c/two c/hard
	cd "$SCRATCH" || fail "no scratch"
	remount
	assert_eq "$(cd "$MNT" && find a c -printf '%p:%y:%n\n' | sort | xargs)" \
		"$(printf '%s\n' a:d:2 a/one:f:1 c:d:4 c/b:d:2 c/fifo:p:1 \
			c/full:d:2 c/hard:f:1 c/soft:l:1 | sort | xargs)"
	assert_eq "$(cat "$MNT"/{c/soft,c/hard,"$long"} | xargs)" "one two long"
	rm -r "${MNT:?}"/*
	assert_eq "$(ls -A "$MNT")" ""
}

test_large_directory() {
	cluster_up
	mkdir "$MNT/dir"
	seq -f "$MNT/dir/a-name-long-enough-to-fill-pages-%g" "$(scaled 600)" |
		sort >wanted
	xargs touch <wanted
	find "$MNT/dir" -type f | sort >listed
	assert_same listed wanted
	find "$MNT/dir" -delete
	assert_eq "$(ls -A "$MNT")" ""
}

both_times() {
	local file=$MNT/file start

	start=$(($(date +%s) - 1))
	fileops "$file" open write:0:5000:1 mtime:1000 close
	assert_eq "$(stat -c %Y "$file")" 1000 "the time set after a write"

	paused "$file" open mtime:2000 write:0:10:2 stop close
	assert_ge "$(stat -c %Y "$file")" "$start" "the time before close"
	resume
	remount
	assert_ge "$(stat -c %Y "$file")" "$start" "the committed time"

	touch -d @-1234.000000567 "$file"
	assert_eq "$(cat "$file" >/dev/null && stat -c %.9Y "$file")" \
		-1234.000000567
	truncate -s 1 "$file"
	assert_ge "$(stat -c %Y "$file")" "$start" "the time of a truncate"
}

both_permissions() {
	local file=$MNT/file step

	chmod a+x "$SCRATCH" "$CLUSTER"
	fileops "$file" open write:0:4096:1
	chown 12:34 "$file"
	chmod 640 "$file"
	assert_fails 'Permission denied' as_nobody cat "$file"
	assert_fails 'Permission denied' as_nobody touch "$MNT/new"

	for step in "open write:0:1:2" "open:d write:0:4096:2" "open truncate:9"
	do
		chmod 6777 "$file"
		# shellcheck disable=SC2086 # two steps
		as_nobody fileops "$file" $step
		assert_eq "$(stat --cached=never -c %a:%u:%g "$file")" 777:12:34 \
			"the mode after $step"
	done
	chmod 6777 "$file"
	fileops "$file" open write:0:1:3 truncate:5
	assert_eq "$(stat --cached=never -c %a "$file")" 6777 "after root wrote"
	chown 13 "$file"
	assert_eq "$(stat -c %a "$file")" 777 "the mode after chown"

	install -d -m 2777 -g 34 "$MNT/shared"
	as_nobody mkdir -m 755 "$MNT/shared/sub"
	assert_eq "$(stat -c %a:%u:%g "$MNT/shared/sub")" 2755:65534:34
}

# as_on_ext4 TOPIC...: of names-probe.py.
as_on_ext4() {
	local probe=$TOP/tests/guest/names-probe.py

	assert_eq "$(findmnt -no FSTYPE -T "$SCRATCH")" ext4
	python3 -IS "$probe" "$SCRATCH" "$@" >on-ext4
	python3 -IS "$probe" "$MNT" "$@" >on-riofs
	assert_eq "$(grep -c '^# ' on-ext4)" $# "the number of topics"
	diff -u on-ext4 on-riofs
}

test_as_on_ext4_fast() {
	cluster_up
	as_on_ext4 xattrs acls renames shared_directories times_and_names \
		listings tmpfiles setid locks
}

test_as_on_ext4_slow() {
	start_cluster 1 fastpath=off
	as_on_ext4 tmpfiles setid locks
}

# Each write asks whether the file has capabilities, unless the kernel knows.
check_writes_ask_for_no_xattrs() {
	local flags before

	for flags in open open:d; do
		before=$(counter xattr_requests)
		fileops "$MNT/$flags" "$flags" write:0:4096:{1..40}
		assert_le $(($(counter xattr_requests) - before)) 1 \
			"the requests for xattrs after $flags"
	done
	getfattr -d "$MNT/open"
	assert_ge "$(counter xattr_requests)" $((before + 1)) "the counter"
}

check_named_tmpfile_outlives_forget() {
	python3 -IS - "$MNT" <<-'END'
		import mmap, os, sys
		top = os.open(sys.argv[1], os.O_RDONLY)
		fd = os.open(sys.argv[1], os.O_TMPFILE | os.O_RDWR)
		os.write(fd, b"written")
		os.link(f"/proc/self/fd/{fd}", "named", dst_dir_fd=top)
		os.setxattr(fd, "user.large", bytes(range(256)) * 256)
		data = mmap.mmap(fd, 0, trackfd=False)
		os.close(fd)
		data[:] = b"mapped!"
	END
	echo 2 >/proc/sys/vm/drop_caches
	remount
	assert_eq "$(cat "$MNT/named")" 'mapped!'
	assert_eq "$(getfattr --only-values -n user.large "$MNT/named" | wc -c)" \
		65536
}

both_xattr_requests_and_tmpfile() {
	check_writes_ask_for_no_xattrs
	check_named_tmpfile_outlives_forget
}

has_no_holds() {
	(($(counter deletes_pending) == 0))
}

# A removed file is held until the kernel has returned every reference to it.
test_listing_counts_references() {
	start_cluster 1 fastpath=off
	mkdir "$MNT/dir"
	mkfifo "$MNT/dir/$(printf 'n%.0s' {1..200})"{1..40}
	echo 2 >/proc/sys/vm/drop_caches
	assert_eq "$(find "$MNT/dir" -type p -links 1 | wc -l)" 40
	ls -l "$MNT/dir" >/dev/null
	exec 3<"$MNT/dir"
	rm -r "$MNT/dir"
	! has_no_holds || fail "the open directory is not held"
	exec 3<&-
	wait_for 10 has_no_holds
}

test_suid_and_dev() {
	start_cluster 1 fastpath=off
	mount_again other fastpath=off,suid,dev
	chmod a+x "$SCRATCH" "$CLUSTER"
	install -m 4755 /usr/bin/id "$MNT/id"
	mknod "$MNT/zero" c 1 5
	assert_eq "$(as_nobody "$MNT/id" -u)" 65534
	assert_fails 'Permission denied' head -c 3 "$MNT/zero"
	assert_eq "$(as_nobody other/id -u)" 0
	assert_eq "$(head -c 3 other/zero | wc -c)" 3
}

test_statfs() {
	local disk

	cluster_up 3
	disk=$(df -B1M --output=size "$CLUSTER" | tail -1)
	assert_ge "$(df -B1M --output=size "$MNT" | tail -1)" $((3 * disk * 9 / 10))
	assert_le "$(df -B1M --output=size "$MNT" | tail -1)" $((3 * disk))
	assert_ge "$(stat -f -c %a "$MNT")" 1 "the number of free blocks"
	assert_eq "$(stat -f -c %l "$MNT")" 255 "the longest name"
}

both_unlink_while_open() {
	local empty len=$((24 * MiB))

	empty=$(stored_bytes)
	paused "$MNT/file" open write:0:$len:7 fsync stop \
		write:$len:100:8 size:$((len + 100)) truncate:$((len + 50)) \
		close
	exec 3<"$MNT/file"
	rm "$MNT/file"
	assert_eq "$(stat -L -c %h /dev/fd/3)" 0 "the link count"
	resume

	# Another mount's collector has had its rounds, and left it alone.
	mkdir other
	riofs mount "$CLUSTER/cluster" other --foreground 3<&- &
	wait_for 20 mountpoint -q other
	kill $!
	wait $!
	drop_caches
	fileops /dev/fd/3 open read:0:$len:7 read:$len:50:8
	exec 3<&-
	wait_for 30 stores_at_most $((empty + len / 3))
}

both_space_returns() {
	local empty len=$((24 * MiB)) name

	empty=$(stored_bytes)
	for name in removed replaced cut; do
		fileops "$MNT/$name" open write:0:$len:1 fsync
	done
	assert_ge "$(stored_bytes)" $((3 * len))
	rm "$MNT/removed"
	echo small >"$MNT/new"
	mv "$MNT/new" "$MNT/replaced"
	truncate -s 1 "$MNT/cut"
	wait_for 30 stores_at_most $((empty + len * 2 / 3))
}

both_orphan_of_a_dead_mount() {
	local empty len=$((24 * MiB))

	empty=$(stored_bytes)
	fileops "$MNT/file" open write:0:$len:1 fsync
	paused "$MNT/file" open stop
	rm "$MNT/file"
	kill_process "$(daemon_pid)"
	kill_process "$PAUSED"
	assert_ge "$(stored_bytes)" $len
	remount
	wait_for 30 stores_at_most $((empty + len / 3))
}

define_for_both_paths
