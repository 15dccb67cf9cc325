# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The job that both kinds of guest run.

# verified_fio FILE [OPTION...]
verified_fio() {
	fio --name=job --filename="$1" --size=8M --bs=64k --rw=randwrite \
		--ioengine=libaio --iodepth=8 --direct=1 --verify=crc32c \
		--verify_fatal=1 --verify_state_save=0 --minimal "${@:2}" >/dev/null
}

# main_job MOUNTPOINT
main_job() {
	verified_fio "$1/verified"
	assert_ge "$(counter fastpath_read_bytes "$1")" $((8 * MiB))
	assert_eq "$(counter daemon_read_bytes "$1")" 0
}
