# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The commands of docs/quickstart.md, and what it says of them.

. "$TOP/tests/guest/lib-manual.sh"

CLUSTER=$SCRATCH/srv/demo
MNT=$CLUSTER/mnt

step() {
	run_step quickstart "$1" "s/10\\.0\\.0\\.1/$RIG_ADDR/; s/eth0/$RIG_NETDEV/
		s/rxe0 type rxe/$RIG_DEVICE type $RIG_DRIVER/" >output
	cat output
}

restore_device() {
	[[ -e /sys/class/infiniband/$RIG_DEVICE ]] || device_add
}

test_every_step() {
	mkdir srv
	defer sed -n 'w /dev/stderr' output
	defer restore_device
	device_remove

	step start
	assert_match "$(<output)" "fastpath_write_bytes +$((8 * MiB))"
	step 'lose a server'
	assert_match "$(<output)" 'too few copies'
	step 'bring it back'
	step 'use RDMA'
	assert_ge "$(counter fastpath_read_bytes)" $((8 * MiB)) fastpath_read_bytes
	assert_eq "$(counter local_links)" 0 local_links
	step stop
	assert_fails 'not a mountpoint' mountpoint "$MNT"
}
