# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What one mount sees of another's changes to names.

# shellcheck source=tests/guest/lib-paths.sh
. "$TOP/tests/guest/lib-paths.sh"

LONG+=(unlinked_file_stays_for_its_users_slow)
LONG+=(unlinked_file_stays_for_its_users_fast)

test_caches_last_as_long_as_asked() {
	cluster_up
	mount_again never attr_timeout=0,entry_timeout=0
	mount_again long attr_timeout=1h,entry_timeout=1h
	mkdir -m 700 "$MNT"/{dir,old}
	stat {never,long}/{dir,old} >/dev/null
	chmod 755 "$MNT/dir"
	mv "$MNT/old" "$MNT/new"
	assert_eq "$(stat -c %a never/dir)" 755
	assert_fails 'No such file' stat never/old

	# By then the default lifetime has passed.
	mkdir "$MNT/clock"
	rmdir never/clock
	wait_for 10 test ! -e "$MNT/clock"
	assert_eq "$(stat -c %a long/dir)" 700
	stat long/old >/dev/null
}

both_unlinked_file_stays_for_its_users() {
	local size=$((4 * MiB)) empty mapper

	mount_other
	empty=$(stored_bytes)
	fileops "$OTHER/open" open write:0:$size:1 fsync
	fileops "$OTHER/mapped" open write:0:$size:2 fsync
	fileops "$OTHER/unused" open write:0:$size:3 fsync
	paused "$MNT/mapped" open map:$size close stop load:0:$size:2
	mapper=$PAUSED
	paused "$MNT/open" open stop read:0:$size:1

	# The collector has had its round once the last of them is gone.
	rm "$OTHER"/{open,mapped,unused}
	wait_for 30 stores_at_most $((empty + 2 * size + MiB))
	resume
	PAUSED=$mapper
	resume
	wait_for 30 stores_at_most $((empty + MiB))
}

define_for_both_paths
