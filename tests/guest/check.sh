# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# fsck, scrub, dump and load, against real servers.

LONG+=(fsck_beside_a_long_load checks_beside_writers_of_replicas)
LONG+=(load_after_unfinished_work)
LONG+=(fsck_repairs_an_old_copy_and_a_lost_inode)
LONG+=(scrub_mends_and_compares_replicas)

# tool STATUS COMMAND [ARGUMENT...]: on the cluster, into the file "report".
tool() {
	local status=0

	riofs "$2" "$CLUSTER" --json "${@:3}" >report 2>stderr || status=$?
	assert_eq $status "$1" "the status of $2 ($(<report) $(<stderr))"
}

# assert_found LINE...: the report's kinds and paths, in any order.
assert_found() {
	assert_eq "$(jq -r '.findings[] | "\(.kind) \(.path // "-")"' report |
		sort -u)" "$(printf '%s\n' "$@" | sort)" "the findings"
}

total() {
	jq -e ".$1" report
}

unmount() {
	local daemon

	daemon=$(daemon_pid)
	umount "$MNT"
	wait_for 20 has_exited "$daemon"
}

has_no_deletes() {
	tool 0 fsck
	(($(total pending_deletes) == 0))
}

# flip FILE REGEX SKIP: spoils the byte SKIP behind the start of each match.
flip() {
	local offsets offset

	offsets=$(LC_ALL=C grep -obUaP "$2" "$1" | cut -d: -f1)
	for offset in $offsets; do
		printf '\377' | dd of="$1" bs=1 seek=$((offset + $3)) \
			conv=notrunc status=none
	done
}

# Files that change_files then changes, with what they will hold in "./".
make_files() {
	local name

	random_file kept $((3 * MiB))
	for name in kept cut deleted longer; do
		cp kept "$MNT/$name"
	done
}

change_files() {
	echo short | tee cut >"$MNT/cut"
	cp kept longer
	echo more | tee -a longer >>"$MNT/longer"
	rm "$MNT/deleted"
	cp kept "$MNT/made"
	wait_for 20 has_no_deletes
}

assert_files_work() {
	local name

	for name in kept cut longer; do
		assert_same $name "$MNT/$name"
		echo again | tee -a $name >>"$MNT/$name"
		assert_same $name "$MNT/$name"
	done
}

test_load_fits_a_dump_to_the_servers() {
	local made

	cluster_up 2
	make_files
	tool 0 dump dump
	assert_eq "$(stat -c %a dump)" 600
	change_files
	made=$(stat -c %i "$MNT/made")
	tool 1 load dump
	assert_match "$(total error)" 'already holds a cluster'
	tool 1 fsck --repair
	assert_match "$(total error)" 'is mounted; unmount'
	unmount

	rm "$CLUSTER/meta"
	tool 0 load - <dump
	assert_found 'generation /cut' 'size /longer'
	cluster_up 2
	assert_files_work
	assert_fails 'Stale file handle|Input/output error' cat "$MNT/deleted"
	touch "$MNT/new"
	assert_ge "$(stat -c %i "$MNT/new")" $((made + 1))
	tool 1 fsck
	assert_found 'deleted /deleted' 'orphan -'

	unmount
	tool 0 fsck --repair
	assert_found 'deleted /deleted' 'orphan -'
	tool 0 fsck
	assert_eq "$(total clean)" true
}

# Neither can be told from what a dump shows, and neither may cost data.
test_load_after_unfinished_work() {
	cluster_up 2 timeout=1,rpc_timeout=1
	make_files
	python3 -IS - "$MNT" "$CLUSTER" <<-'END'
		import os, subprocess, sys
		top = os.open(sys.argv[1], os.O_RDONLY)
		fd = os.open(sys.argv[1], os.O_TMPFILE | os.O_RDWR)
		subprocess.run(["riofs", "dump", sys.argv[2], "dump"], check=True)
		os.write(fd, b"published")
		os.link(f"/proc/self/fd/{fd}", "named", dst_dir_fd=top)
		os.fsync(fd)
	END
	kill_process "$(server_pid 1)"
	assert_fails 'Input/output error' truncate -s 0 "$MNT/cut"
	cluster_down || true
	rm "$CLUSTER/meta"
	tool 0 load dump
	cluster_up 2
	assert_eq "$(cat "$MNT"/lost+found/*)" published
	tool 1 fsck
	assert_found 'partly-cut /cut'
}

test_first_mount_finishes_a_load() {
	cluster_up 2 fastpath=off
	make_files
	riofs dump "$CLUSTER/cluster" - --progress >piped 2>progress
	assert_match "$(<progress)" 'Dumping: [1-9][0-9]* records, done'
	change_files
	cluster_down
	rm "$CLUSTER/meta"
	tool 0 load piped
	assert_eq "$(total pending_load)" 1
	assert_fails 'after riofs load, every server must answer' \
		mount_again second
	cluster_up 2 fastpath=off
	assert_files_work
}

test_fsck_repairs_an_old_copy_and_a_lost_inode() {
	local ino

	cluster_up 3
	make_files
	ino=$(stat -c %i "$MNT/kept")
	unmount
	cp "$CLUSTER/meta" old
	cluster_up 3
	change_files
	unmount
	cp old "$CLUSTER/meta"
	flip "$CLUSTER/meta" "$(printf 'i\\x00{7}\\x%02x' "$ino")" 30
	echo good >dump
	tool 1 dump dump
	assert_eq "$(<dump)" good "the earlier dump"

	tool 1 fsck
	assert_found 'lost-inode /kept' 'generation /cut' 'size /longer' \
		'deleted /deleted' 'orphan -' 'counter -'
	tool 0 fsck --repair
	assert_eq "$(total faults)" 0
	cluster_up 3
	mv "$MNT/lost+found/#$ino" "$MNT/kept"
	assert_files_work
	tool 0 fsck
}

churn() {
	while [[ ! -e stop ]]; do
		cp data "$1/a"
		cat data >>"$1/a"
		truncate -s 100 "$1/a"
		mv "$1/a" "$1/b"
		cp data "$1/a"
	done
}

# fsck_beside_writers ROUNDS
fsck_beside_writers() {
	local round writer

	cluster_up 2
	random_file data $((MiB + 5000))
	churn "$MNT" &
	writer=$!
	# It has data behind its size for as long as dd has it open.
	exec 6> >(exec dd of="$MNT/growing" bs=4096 oflag=direct status=none)
	head -c 4096 data >&6
	for ((round = 0; round < $1; round++)); do
		tool 0 fsck
	done
	tool 0 scrub
	touch stop
	wait $writer
	exec 6>&-
}

test_fsck_beside_writers() {
	fsck_beside_writers 4
}

test_fsck_beside_a_long_load() {
	fsck_beside_writers "$(scaled 60)"
}

test_scrub_names_files() {
	local name=$'a "b"\n\xff' store

	cluster_up 2
	mkdir "$MNT/dir"
	{ head -c $((MiB + 8192)) /dev/zero && echo marker; } >data
	cp data "$MNT/dir/$name"
	echo small >"$MNT/small"
	touch "$MNT/empty"
	mount_again plain checksum=off
	echo unchecked >plain/unchecked
	umount plain
	tool 0 scrub
	assert_eq "$(total checked_bytes)" $((MiB + 4 * 4096))
	assert_eq "$(total unchecked_bytes)" 4096
	rm "$MNT/unchecked"

	store=$(grep -la marker "$CLUSTER"/csd?/data)
	flip "$store" marker 0
	tool 1 scrub
	assert_eq "$(jq -c '.findings[] | [.kind, .path_hex, .inode, .ranges]' report)" \
		"[\"damaged-data\",\"2f6469722f61202262220aff\",$(stat -c %i "$MNT/dir/$name"),[[$((MiB + 8192)),$((MiB + 8199))]]]"
	assert_fails 'damaged-data: /dir/a "b"\\x0a\\xff, inode [0-9]+, on ' \
		riofs scrub "$CLUSTER"
	mv "$MNT/dir/$name" "$MNT/large"
	assert_fails 'mount point.*config file' riofs scrub "$MNT"

	cluster_down
	tool 1 scrub
	assert_found 'server-down -' 'at-risk /large' 'at-risk /small'
	rm -r "$CLUSTER/csd1"
	cluster_up 2
	tool 1 fsck
	assert_found 'server-wiped -'
	tool 1 scrub
	jq -e '.findings | any(.kind == "at-risk" and .path == "/large")' report
}

test_dump_harms_nothing() {
	printf 'meta = meta\nchains = 1\nserver = %s\n' "$RIG_ADDR" >config
	riofs format config
	assert_fails 'the cluster needs this file' riofs dump config meta
	assert_fails 'the cluster needs this file' riofs dump config ./config
	assert_fails 'cannot both go' riofs dump config - --json
	assert_fails 'No space left' riofs dump config /dev/full
	mkdir small
	mount -t tmpfs -o size=4k tmpfs small
	defer umount "$PWD/small"
	riofs dump config small/dump
	cp small/dump good
	assert_fails 'No space left' riofs dump config small/dump
	assert_same good small/dump
	assert_eq "$(ls -A small)" dump
	assert_fails 'not a dump' riofs load config config
}

test_scrub_mends_and_compares_replicas() {
	local ino

	CLUSTER_FLAGS=(--replicas 2)
	cluster_up 2
	{ head -c $((MiB + 8192)) /dev/zero && echo marker; } >data
	cp data "$MNT/checked"
	mount_again plain checksum=off
	echo telltale >plain/unchecked
	umount plain
	ino=$(stat -c %i "$MNT/unchecked")
	tool 0 scrub
	assert_eq "$(total compared_bytes)" $((3 * MiB))

	flip "$CLUSTER/csd1/data" marker 0
	tool 0 scrub
	assert_eq "$(jq -c '.findings[] | [.kind, .path, .repaired]' report)" \
		'["damaged-data","/checked",true]'
	assert_eq "$(total mended_bytes)" 4096

	flip "$CLUSTER/csd0/data" telltale 0
	tool 1 scrub
	assert_eq "$(jq -c '.findings[] | [.kind, .inode, .ranges]' report)" \
		"[\"replicas-differ\",$ino,[[0,$MiB]]]"
	rm "$MNT/unchecked"
	wait_for 20 has_no_deletes

	kill_process "$(server_pid 0)"
	tool 1 scrub
	assert_found 'server-down -'
}

test_checks_beside_writers_of_replicas() {
	CLUSTER_FLAGS=(--replicas 2)
	fsck_beside_writers 2
}
