# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# kio.ko's page cache: large folios, and how far it reads ahead.

# shellcheck source=tests/guest/lib-kio.sh
. "$TOP/tests/guest/lib-kio.sh"

LONG+=(as_large_as_a_chunk mixed_sizes)
LONG+=(readahead_reaches_every_server)

# cluster_with SERVERS CHUNK_SIZE [MOUNT_OPTIONS]
cluster_with() {
	cluster_up "$1"
	umount "$MNT"
	wait_for 20 test ! -e "$CLUSTER/mount.pid"
	echo "chunk_size = $2" >>"$CLUSTER/cluster"
	cluster_up "$1" "${3-}"
}

# Follows kio's requests, and the folios that $MNT/data gets.
watch_data() {
	INODE=$(stat -c %i "$MNT/data")
	trace_start kio/kio_io_send filemap/mm_filemap_add_to_page_cache
}

forget_trace() {
	: >"$TRACING/trace"
}

# kio's mount is anonymous, so its major number is 0.
largest_order() {
	awk -v file="dev 0:[0-9]+ ino $(printf %x "$INODE") " '
		$0 ~ file && sub(/.* order=/, "") && $0 + 0 > most { most = $0 + 0 }
		END { print most + 0 }' "$TRACING/trace"
}

# requests read|write: prints the offset and length of each.
requests() {
	sed -En "s/.* $1 inode=$INODE pos=([0-9]+) len=([0-9]+) .*/\1 \2/p" \
		"$TRACING/trace"
}

# assert_requests_fit CHUNK_BYTES
assert_requests_fit() {
	{ requests read && requests write; } | awk -v chunk="$1" -v most=$MiB '
		$2 > most || $1 % chunk + $2 > chunk { print; bad = 1 }
		END { exit bad || !NR }' || fail "a request passes its chunk, or 1 MiB"
}

# put FILE OFFSET BYTES: the same random bytes into FILE and "data".
put() {
	local file

	random_file piece "$3"
	for file in "$1" data; do
		dd if=piece of="$file" bs=4M seek="$2" oflag=seek_bytes conv=notrunc \
			status=none
	done
}

# put_mapped OFFSET: some bytes into $MNT/data and "data", through mappings.
put_mapped() {
	python3 -IS - "$1" "$MNT/data" data <<-'END'
		import mmap, sys
		for name in sys.argv[2:]:
		    with open(name, "r+b") as file, mmap.mmap(file.fileno(), 0) as data:
		        data.seek(int(sys.argv[1]))
		        data.write(b"mapped")
	END
}

assert_stored() {
	sync "$MNT/data"
	dd if="$MNT/data" bs=1M iflag=direct status=none | cmp - data
}

# check_large_folios CHUNK_BYTES ORDER
check_large_folios() {
	local size=$((8 * MiB + 12345))

	: >"$MNT/data"
	watch_data
	put "$MNT/data" 0 $size
	assert_eq "$(largest_order)" "$2" "the largest order of a written folio"
	# Single pages, then large folios, in one run.
	put "$MNT/data" $((size + 5000)) $((3 * MiB))
	assert_stored
	assert_requests_fit "$1"

	drop_caches
	forget_trace
	assert_same data "$MNT/data"
	assert_eq "$(largest_order)" "$2" "the largest order of a folio read ahead"
	assert_requests_fit "$1"

	# A cut within a large folio leaves zeros behind it.
	truncate -s $((6 * MiB + 40001)) data "$MNT/data"
	truncate -s $((7 * MiB)) data "$MNT/data"
	assert_same data "$MNT/data"
	assert_stored
}

test_as_large_as_a_chunk() {
	cluster_with 2 64K checksum=off
	check_large_folios $((64 * KiB)) 4
}

test_as_large_as_a_request() {
	cluster_with 1 4M
	check_large_folios $((4 * MiB)) 8
}

# Each write lands in a clean folio of 1 MiB, beside bytes that another mount has
# changed meanwhile.
test_small_writes_stay_small() {
	cluster_up
	mount_again other fastpath=require
	: >"$MNT/data"
	watch_data
	exec 3<>"$MNT/data"
	put "$MNT/data" 0 $((3 * MiB))
	sync "$MNT/data"
	assert_eq "$(largest_order)" 8 "the largest order"
	put other/data $((MiB / 2)) 100
	sync other/data

	forget_trace
	random_file piece 100
	dd if=piece bs=100 seek=5000 oflag=seek_bytes conv=notrunc status=none >&3
	dd if=piece of=data bs=100 seek=5000 oflag=seek_bytes conv=notrunc status=none
	assert_eq "$(requests read)" "" "what was read for a write to a cached folio"
	exec 3>&-
	assert_eq "$(requests write)" "4096 4096" "what a small write sent"
	assert_stored
}

test_mapped_writes_stay_small() {
	cluster_up
	: >"$MNT/data"
	watch_data
	put "$MNT/data" 0 $((3 * MiB))
	sync "$MNT/data"
	assert_eq "$(largest_order)" 8 "the largest order"

	forget_trace
	put_mapped $((MiB + 9000))
	sync "$MNT/data"
	assert_eq "$(requests write)" "$((MiB + 8192)) 4096" "what a store sent"
	assert_same data "$MNT/data"
	assert_stored
}

# Verified random writes of every size, through write() and a mapping, on folios
# that are large and still dirty, or large and clean.
test_mixed_sizes() {
	local job=(--filename="$MNT/data" --size=4m --thread --verify_state_save=0)
	local engine

	cluster_up 2 checksum=off
	for engine in psync mmap; do
		fio "${job[@]}" --output=fio.log \
			--name=large --rw=write --bs=1m --invalidate=0 \
			--name=mixed --stonewall --ioengine=$engine --rw=randwrite \
			--bsrange=1k-256k --verify=xxhash --verify_fatal=1 \
			--invalidate=0 --end_fsync=1 || fail "$(<fio.log)"
		cat "$MNT/data" >data
		assert_stored
		rm "$MNT/data"
	done
}

# stripes_reached OFFSET: of the six, by the reads from there on.
stripes_reached() {
	requests read | awk -v from="$1" -v chunk=$MiB '
		$1 >= from { stripes[int($1 / chunk) % 6] } END { print length(stripes) }'
}

# The reader stops at 12 MiB, and what lies beyond was read ahead.
test_readahead_reaches_every_server() {
	cluster_up 6 checksum=off
	cold_file data $((24 * MiB))
	watch_data
	dd if="$MNT/data" bs=128k count=96 status=none | cmp -n $((12 * MiB)) - data
	assert_eq "$(stripes_reached $((12 * MiB)))" 6 "the servers read ahead from"
	assert_same data "$MNT/data"
}
