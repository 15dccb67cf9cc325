# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Real programs work on a mount, on both paths.

# shellcheck source=tests/guest/lib-paths.sh
. "$TOP/tests/guest/lib-paths.sh"

CONNECTIONS=auto
for name in {build,stress_ng}_{fast,slow}; do
	LONG+=("$name")
	DEADLINES["$name"]=2400
done
LONG+=(dbench_{fast,slow} {git,rsync,sqlite,ext4_on_loop}_slow)
LONG+=(git_fast rsync_fast)

both_git() {
	export GIT_{AUTHOR,COMMITTER}_NAME=test GIT_{AUTHOR,COMMITTER}_EMAIL=test@invalid
	git init -q origin
	cp -r "$TOP/proto" origin
	git -C origin add .
	git -C origin commit -qm first
	git clone -q --no-local origin "$MNT/clone"
	cp -r "$TOP/rio" "$MNT/clone"
	git -C "$MNT/clone" add .
	git -C "$MNT/clone" commit -qm second
	git -C "$MNT/clone" gc -q --prune=now
	remount
	git -C "$MNT/clone" fsck --full --strict
	assert_eq "$(git -C "$MNT/clone" status --porcelain)" ""
	diff -r "$TOP/proto" "$MNT/clone/proto"
}

# The program that was built then runs from the mount.
both_build() {
	tar -C "$TOP" --exclude=./build --exclude=./.git -cf source.tar .
	mkdir "$MNT/source"
	tar -C "$MNT/source" -xf source.tar
	make -C "$MNT/source" -s -j2 CFLAGS=-O0 riofs
	remount
	tar -C "$MNT/source" -df source.tar
	make -C "$MNT/source" CFLAGS=-O0 riofs >again
	assert_eq "$(grep -c CC again || true)" 0 "the files compiled again"
	"$MNT/source/build/bin/riofs" fsck "$CLUSTER"
}

both_rsync() {
	local sync=(rsync -aHAXS -i --modify-window=-1 tree/ "$MNT/tree")

	mkdir -p tree/shared
	cp -a "$TOP/kio" tree
	random_file tree/large $((3 * MiB + 1))
	truncate -s 20M tree/large
	ln tree/large tree/shared/hard
	ln -s ../large tree/shared/soft
	mkfifo tree/fifo
	mknod tree/null c 1 3
	touch -d @1234.567890123 tree/$'odd \n\xff'
	chown 12:34 tree/large
	chmod 4751 tree/large
	setfattr -n user.colour -v blue tree/large
	setfacl -m u:56:rw tree/large
	setfacl -m d:g:78:rx tree/shared
	"${sync[@]}" >/dev/null
	remount
	assert_eq "$("${sync[@]}" --checksum)" "" "the second pass"
	assert_eq "$(stat -c %h "$MNT/tree/large")" 2
	assert_match "$(getfacl -pn "$MNT/tree/shared")" default:group:78:r-x
	assert_eq "$(getfattr --only-values -n user.colour "$MNT/tree/large")" blue
}

# insert_rows WRITER
insert_rows() {
	local i

	echo '.timeout 60000'
	for ((i = 0; i < 20; i++)); do
		echo "INSERT INTO t SELECT $1, randomblob(900) FROM generate_series(1, 25);"
		((i % 7)) || echo 'PRAGMA wal_checkpoint;'
	done
}

both_sqlite() {
	local db=$MNT/db writers=() writer

	assert_eq "$(sqlite3 "$db" 'PRAGMA journal_mode=WAL' \
		'CREATE TABLE t(writer, data)' 'CREATE INDEX i ON t(data)')" wal
	for writer in 1 2 3; do
		insert_rows $writer | sqlite3 -bail "$db" >/dev/null &
		writers+=($!)
	done
	for writer in "${writers[@]}"; do
		wait "$writer"
	done
	sqlite3 -bail "$db" 'DELETE FROM t WHERE writer = 2' VACUUM
	remount
	assert_eq "$(sqlite3 "$db" 'PRAGMA integrity_check' \
		'SELECT count(*) FROM t' | xargs)" "ok 1000"
}

both_ext4_on_loop() {
	local loop

	modprobe loop
	truncate -s 64M "$MNT/image"
	loop=$(losetup -f --show "$MNT/image")
	mkfs.ext4 -q "$loop"
	mkdir inner
	mount "$loop" inner
	cp -r "$TOP/proto" "$TOP/rio" inner
	sync -f inner
	rm -r inner/rio
	fstrim inner
	umount inner
	losetup -d "$loop"
	remount

	loop=$(losetup -f --show --direct-io=on "$MNT/image")
	e2fsck -fn "$loop"
	mount -o ro "$loop" inner
	diff -r "$TOP/proto" inner/proto
	umount inner
	losetup -d "$loop"
}

both_dbench() {
	dbench -D "$MNT" -t 15 2 | tee output
	assert_match "$(<output)" 'Throughput [0-9.]*[1-9]'
	# It takes the first semaphore of a boot, whose id is 0, for a failure.
	! grep -v semaphore output | grep -i 'error\|failed' ||
		fail "dbench has complained"
	riofs fsck "$CLUSTER"
}

both_stress_ng() {
	stress-ng --class filesystem --sequential 1 --timeout 2 --verify \
		--temp-path "$MNT" --log-file log
	assert_match "$(<log)" 'failed: 0'
	riofs fsck "$CLUSTER"
}

define_for_both_paths
