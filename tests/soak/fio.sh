# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The soak's round, for lib-load.sh.  It writes one file buffered and reads it
# back direct, and another the other way round, so that every byte read has
# crossed the link twice.  Each 4 KiB holds its offset and the round's own
# pattern: a stale or misplaced block is as wrong as a damaged one.

ROUND=fio_round

# run_fio_jobs FILE BLOCK_KIB KIB: even a short range has a chunk's end in it.
run_fio_jobs() {
	local offset=$(($3 < 2048 ? 1024 - $3 / 2 : 0)) pattern

	[[ -e $1.a ]] || truncate -s $((offset + $3))K "$1".{a,b} || return
	printf -v pattern 0x%08x%06x $SRANDOM $((SRANDOM >> 8))
	fio --output-format=terse --thread --clocksource=clock_gettime \
		--disk_util=0 --ioengine=libaio --iodepth=8 --bs="$2k" \
		--size="$3k" --offset=${offset}k --fallocate=none \
		--verify_pattern="$pattern" --verify_interval=4k \
		--verify_fatal=1 --verify_state_save=0 \
		--name=write-buffered --filename="$1.a" --rw=randwrite \
		--do_verify=0 --end_fsync=1 \
		--name=write-direct --filename="$1.b" --rw=randwrite \
		--do_verify=0 --direct=1 \
		--name=read-direct --filename="$1.a" --rw=randread \
		--wait_for=write-buffered --direct=1 \
		--name=read-buffered --filename="$1.b" --rw=randread \
		--wait_for=write-direct
}

# fio also succeeds when it has verified nothing, so its reads are counted.
fio_round() {
	run_fio_jobs "$@" | awk -F ';' -v wanted=$((2 * $3)) '
		$1 == 3 { kib += $6; next }
		{ print }
		END {
			if (kib != wanted)
				print "fio read", kib + 0, "KiB of", wanted
			exit kib != wanted
		}'
}
