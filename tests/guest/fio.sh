# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# fio with verification on three servers.  Each test writes every shape below,
# with one job and with several on one file, and reads it back three times:
# at once, cold, and by the other path.

DEADLINE=240
CONNECTIONS=auto
LONG+=(psync_direct psync_buffered libaio_buffered io_uring_direct)
LONG+=(slow_path_writes io_uring_buffered)

# Block size and number of blocks, for each job.
ALIGNED=(512:32 4096:16 65536:8 1048576:2 4194304:1)
UNALIGNED=(513:32 4095:16 65537:8 1048577:2 4194303:1)
JOBS=(1 4)
if is_slow; then
	unset 'ALIGNED[-1]' 'UNALIGNED[-1]'
	JOBS=(2)
fi

# Neighbouring jobs' ranges touch, so unaligned ones share a page and a block.
# print_shapes JOBS SHIFT SHAPE...
print_shapes() {
	local jobs=$1 shift=$2 shape size bytes

	for shape in "${@:3}"; do
		size=${shape%:*}
		bytes=$((size * ${shape#*:}))
		cat <<-EOF
			[$size-by-$jobs]
			stonewall
			filename=$size-by-$jobs
			numjobs=$jobs
			bs=$size
			size=$bytes
			offset=$shift
			offset_increment=$bytes
			iomem_align=$shift
			iodepth=$((${shape#*:} < 8 ? ${shape#*:} : 8))
		EOF
		total=$((total + jobs * bytes))
	done
}

# write_job_file ENGINE DIRECT: sets "total" to the bytes that it covers.
write_job_file() {
	local jobs

	total=0
	cat <<-EOF
		[global]
		directory=$MNT
		ioengine=$1
		direct=$2
		rw=randwrite
		verify=xxhash
		verify_fatal=1
		verify_state_save=0
		group_reporting
		thread
	EOF
	for jobs in "${JOBS[@]}"; do
		print_shapes "$jobs" 0 "${ALIGNED[@]}"
		print_shapes "$jobs" 123 "${UNALIGNED[@]}"
	done
} >jobs.fio

# fio also succeeds when it has verified nothing, so its reads are counted.
run_jobs() {
	fio --output-format=json --output=result "$@" jobs.fio
	assert_eq "$(sed -n '/^{/,$p' result |
		jq '[.jobs[].read.io_bytes] | add')" "$total" "the bytes verified"
}

# run_matrix ENGINE DIRECT [THIS_PATH OTHER_PATH]
run_matrix() {
	local file

	cluster_up 3 "fastpath=${3:-require}"
	write_job_file "$1" "$2"
	wire_mark
	run_jobs
	drop_caches
	run_jobs --verify_only
	assert_crossed $((2 * total))

	mount_again other "fastpath=${4:-off}"
	for file in "$MNT"/*; do
		assert_same "$file" "other/${file##*/}"
	done
}

check_paths() {
	local fast=$1 slow=$2

	assert_eq "$(counter daemon_read_bytes "$fast")" 0 daemon_read_bytes
	assert_ge "$(counter fastpath_read_bytes "$fast")" "$total"
	assert_eq "$(counter fastpath_read_bytes "$slow")" 0 fastpath_read_bytes
	assert_ge "$(counter daemon_read_bytes "$slow")" "$total"
	assert_eq "$(counter reconnects "$fast")" 0 reconnects
	assert_eq "$(counter reconnects "$slow")" 0 reconnects
}

fast_matrix() {
	run_matrix "$1" "$2"
	check_paths "$MNT" other
}

test_psync_direct() { fast_matrix psync 1; }
test_psync_buffered() { fast_matrix psync 0; }
test_libaio_direct() { fast_matrix libaio 1; }
test_libaio_buffered() { fast_matrix libaio 0; }
test_io_uring_direct() { fast_matrix io_uring 1; }
test_io_uring_buffered() { fast_matrix io_uring 0; }

test_slow_path_writes() {
	run_matrix libaio 1 off require
	check_paths other "$MNT"
}

# F12: what fio does unasked is fallocate, fadvise and invalidate.
test_defaults() {
	local mode size

	size=$(scaled $((2 * MiB)))
	cluster_up 3
	for mode in read write randread randrw; do
		fio --name=$mode --directory="$MNT" --rw=$mode --size="$size"
		assert_eq "$(stat -c %s "$MNT/$mode.0.0")" "$size"
	done
	fio --name=shared --filename="$MNT/shared" --rw=randrw --size=512k \
		--numjobs="$(scaled 16)" --fsync=32 --group_reporting
	assert_eq "$(counter daemon_read_bytes)" 0 daemon_read_bytes
}

# fio carries on when fallocate fails, but says so.
test_fallocate_modes() {
	local mode

	cluster_up 3
	for mode in native posix keep truncate none; do
		fio --name=$mode --directory="$MNT" --rw=write --bs=64k --size=2m \
			--fallocate=$mode --verify=xxhash --verify_state_save=0 \
			--end_fsync=1 2>errors
		assert_eq "$(<errors)" "" "fio's complaint about $mode"
	done
}
