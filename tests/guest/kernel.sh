# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What must work on every kernel, by whichever path it allows.  $SLOW_BECAUSE
# matches the cause that a mount must announce, if it cannot have the fast one.

LONG+=(main_job runs_a_program write_drops_set_id_bits)

[[ ${RIG_KERNEL-} != oldest ]] || SLOW_BECAUSE='this kernel has no FUSE passthrough'

best_cluster_up() {
	if [[ -z ${SLOW_BECAUSE-} ]]; then
		cluster_up 3
		return
	fi
	[[ ! -e $RIG_MODULES/kio.ko ]] || load_modules
	assert_fails "fastpath=require.*$SLOW_BECAUSE" start_cluster 3 fastpath=require
	assert_match "$(start_cluster 3 2>&1)" "slow path.*$SLOW_BECAUSE"
}

# verify_with_fio OPTION...: 8 MiB in all.
verify_with_fio() {
	fio --directory="$MNT" --rw=randwrite --verify=xxhash --verify_fatal=1 \
		--verify_state_save=0 --output-format=json --output=result "$@" \
		--name=large --size=4m --bs=1m --ioengine=libaio --direct=1 --iodepth=4 \
		--name=small --size=1m --bs=4k --ioengine=io_uring --direct=1 --iodepth=16 \
		--name=buffered --size=2m --bs=16k --end_fsync=1 \
		--name=mapped --size=1m --bs=64k --ioengine=mmap
	assert_eq "$(sed -n '/^{/,$p' result | jq '[.jobs[].read.io_bytes] | add')" \
		$((8 * MiB)) "the bytes verified"
}

test_main_job() {
	local used=fastpath unused=daemon

	[[ -z ${SLOW_BECAUSE-} ]] || used=daemon unused=fastpath
	best_cluster_up
	verify_with_fio
	drop_caches
	wire_mark
	verify_with_fio --verify_only
	assert_crossed $((8 * MiB))
	assert_ge "$(counter ${used}_read_bytes)" $((8 * MiB)) ${used}_read_bytes
	assert_eq "$(counter ${unused}_read_bytes)" 0 ${unused}_read_bytes
}

# Later kernels mark an internal mount noexec, which must not reach ours.
test_runs_a_program() {
	best_cluster_up
	cp /usr/bin/echo "$MNT"
	sync "$MNT/echo"
	drop_caches
	assert_eq "$("$MNT/echo" ran)" ran
}

# Without HANDLE_KILLPRIV_V2 this is the kernel's job, and with it the daemon's.
test_write_drops_set_id_bits() {
	local flag

	best_cluster_up
	for flag in sync direct; do
		install -m 6777 /dev/null "$MNT/$flag"
		setpriv --reuid=1000 --regid=1000 --clear-groups \
			dd if=/dev/zero of="$MNT/$flag" bs=4k count=1 conv=notrunc oflag=$flag
		assert_eq "$(stat --cached=never -c %a "$MNT/$flag")" 777 "the mode after $flag"
	done
}
