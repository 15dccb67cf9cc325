# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# A server's files are damaged.  A read then gives the right bytes or an error,
# and a scrub says what is affected.

# shellcheck source=tests/guest/lib-paths.sh
. "$TOP/tests/guest/lib-paths.sh"

LONG+=(data_is_cut_short_and_deleted_slow)

BLOCK=4096
SIZE=$((64 * BLOCK))
BAD=$((20 * BLOCK))

# One server has "file", whose copy is here, and "small" before it.
store_files() {
	PATH_OPTION=fastpath=$1
	STORE=$CLUSTER/csd0
	store_up
	echo small >small
	random_file file $SIZE
	printf marker | dd of=file bs=1 seek=$BAD conv=notrunc status=none
	for name in small file; do
		dd if=$name of="$MNT/$name" bs=1M conv=fsync status=none
	done
	drop_caches
}

store_up() {
	[[ $PATH_OPTION == fastpath=off* ]] || load_modules
	start_cluster 1 "$PATH_OPTION"
}

# flip FILE OFFSET
flip() {
	local byte

	byte=$(xxd -s "$2" -l 1 -p "$1")
	printf %02x $((0x$byte ^ 0x10)) | xxd -r -p |
		dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

# scrub_finds LINE...: "KIND PATH RANGES" for each finding.
scrub_finds() {
	riofs scrub "$CLUSTER" --json >report || true
	assert_eq "$(jq -r '.findings[] | "\(.kind) \(.path) \(.ranges)"' report |
		sort)" "$(printf '%s\n' "$@" | sort)" "the findings"
}

# assert_unreadable OFFSET
assert_unreadable() {
	local read=(dd "if=$MNT/file" "bs=$BLOCK" "skip=$(($1 / BLOCK))" count=1)

	assert_fails 'Input/output error' "${read[@]}" of=got
	assert_fails 'Input/output error' "${read[@]}" of=got iflag=direct
	assert_fails 'Input/output error' cp "$MNT/file" got
	cmp -n "$(stat -c %s got)" got file
}

flipped_data() {
	local ino method

	store_files "$1"
	ino=$(stat -c %i "$MNT/file")
	flip "$STORE/data" "$(grep -obUa marker "$STORE/data" | cut -d: -f1)"
	assert_unreadable $BAD
	assert_match "$(dmesg && cat "$CLUSTER/mount.log")" \
		"inode $ino(,| at) offset ${BAD}[^0-9].*$RIG_ADDR:[0-9]+"
	for method in buffered mmap direct; do
		drop_caches
		read-check $method "$MNT/file" file 0:$BAD \
			$((BAD + BLOCK)):$((SIZE - BAD - BLOCK))
	done
	scrub_finds "damaged-data /file [[$BAD,$((BAD + BLOCK))]]"

	# A new checksum over the old bytes would hide the damage.
	assert_fails 'Input/output error' \
		fileops "$MNT/file" open:d write:$((BAD + 100)):10:1
	dd if=file of="$MNT/file" bs=$BLOCK skip=20 seek=20 count=1 \
		conv=notrunc oflag=direct status=none
	assert_same file "$MNT/file"
	scrub_finds
}

test_flipped_data_fast() { flipped_data require; }
test_flipped_data_slow() { flipped_data off; }

# The journal is the index, and has the checksums: here a block's, its place, and
# the first record's head.
test_flipped_checksum_or_index() {
	local journal size offset

	store_files require
	cluster_down
	journal=$(echo "$STORE"/journal.*)
	size=$(stat -c %s "$journal")
	for offset in $((size - 6)) $((size - 12)) 40; do
		flip "$journal" "$offset"
		assert_fails 'journal.*damaged' store_up
		scrub_finds 'server-down null null' 'at-risk /'{file,small}' null'
		flip "$journal" "$offset"
	done

	store_up
	flip "$journal" $((size - 6))
	assert_same file "$MNT/file"
	scrub_finds 'damaged-store null null'
	cluster_down
	store_up
	assert_same file "$MNT/file"
	scrub_finds
}

data_is_cut_short_and_deleted() {
	local cut=$((BAD + 100))

	store_files "$1"
	truncate -s $((BLOCK + cut)) "$STORE/data"
	assert_unreadable $BAD
	assert_unreadable $((SIZE - BLOCK))
	# Later writes make the data file long again.
	fileops "$MNT/new" open write:0:$((2 * SIZE)):0 fsync
	assert_unreadable $((SIZE - BLOCK))
	cluster_down
	PATH_OPTION+=,checksum=off
	store_up
	assert_unreadable $((SIZE - BLOCK))
	read-check buffered "$MNT/file" file 0:$BAD
	scrub_finds "damaged-data /file [[$BAD,$SIZE]]"

	cluster_down
	rm "$STORE/data"
	assert_fails 'data.*(missing|No such file)' store_up
	touch "$STORE/data"
	store_up
	assert_unreadable 0
	scrub_finds "damaged-data /file [[0,$SIZE]]" 'damaged-data /small [[0,6]]' \
		"damaged-data /new [[0,$((2 * SIZE))]]"
}

test_data_is_cut_short_and_deleted_fast() {
	data_is_cut_short_and_deleted require
}

test_data_is_cut_short_and_deleted_slow() {
	data_is_cut_short_and_deleted off
}

flushes_have_sent() {
	sync "$MNT/file"
	(($(counter fastpath_write_bytes) >= $1))
}

# A store waits for its page's writeback, so no checksum comes out wrong.
test_mapping_changes_under_writeback() {
	local writer

	store_files require
	fio --name=store --filename="$MNT/file" --ioengine=mmap --rw=randwrite \
		--size=$SIZE --bs=512 --refill_buffers --invalidate=0 --thread \
		--time_based --runtime=1h >/dev/null 2>&1 &
	writer=$!
	wait_for 60 flushes_have_sent $((12 * SIZE))
	kill_process $writer
	sync "$MNT/file"
	assert_eq "$(counter checksum_errors)" 0 checksum_errors
	cp "$MNT/file" cached
	drop_caches
	assert_same cached "$MNT/file"
	scrub_finds
}
