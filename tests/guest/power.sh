# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Power cuts.  A cluster works on a disk whose writes are logged.  Each point
# then rebuilds the disk as a cut would have left it, and starts the cluster.
# RIOFS_SEED repeats a workload, though not its timing, and RIOFS_POINTS changes
# the number of points.

# shellcheck source=tests/guest/lib-paths.sh
. "$TOP/tests/guest/lib-paths.sh"

DEADLINE=180
DEADLINES['200_cuts_fast']=2400
DEADLINES['200_cuts_slow']=2400
LONG+=(200_cuts_fast 200_cuts_slow)
LONG+=(cuts_slow)

BOOT_ID=/proc/sys/kernel/random/boot_id
DISK_BYTES=$((128 * MiB))

# To the servers that start from now on, the host has been down.
change_boot_id() {
	cat /proc/sys/kernel/random/uuid >boot_id
	mount --bind boot_id $BOOT_ID
	defer umount $BOOT_ID
}

power_up() {
	start_cluster 2 "$PATH_OPTION" &>up.log || fail "$(<up.log)"
}

# record_workload SEED STEPS: into ram/log.
record_workload() {
	local disk log

	truncate -s $DISK_BYTES ram/disk
	truncate -s 1G ram/log
	disk=$(losetup -f --show ram/disk)
	log=$(losetup -f --show ram/log)
	dmsetup create --noudevsync power \
		--table "0 $((DISK_BYTES / 512)) log-writes $disk $log"
	dmsetup mknodes
	mke2fs -q -t ext4 -b 4096 -N 256 -E nodiscard,assume_storage_prezeroed=1 \
		/dev/mapper/power
	mount /dev/mapper/power "$CLUSTER"
	printf '%s\n' 'meta = meta' "server = $RIG_ADDR:"{7470,7471} \
		'chunk_size = 64K' >"$CLUSTER/cluster"
	sync "$CLUSTER/cluster"
	power_up
	power-work "$MNT" "$1" "$2" power
	cluster_down
	umount "$CLUSTER"
	dmsetup remove --noudevsync power
	dmsetup mknodes
	losetup -d "$disk" "$log"
}

stores_are_empty() {
	[[ $(stat -c %b "$CLUSTER"/csd{0,1}/data) == $'0\n0' ]]
}

# check_point SEED STEPS POINT POINTS
check_point() {
	local cut

	rm ram/disk
	truncate -s $DISK_BYTES ram/disk
	cut=$(log-replay ram/log ram/disk "$1" "$3" "$4")
	echo "Point $3: after step ${cut/ /, at }"
	mount -t ext4 -o loop ram/disk "$CLUSTER"
	power_up
	riofs fsck "$CLUSTER" >fsck.log || fail "$(<fsck.log)"
	power-check "$MNT" "$1" "$2" "${cut%% *}"
	wait_for 20 stores_are_empty
	cluster_down
	umount "$CLUSTER"
}

# survives_cuts require|off STEPS POINTS
survives_cuts() {
	local steps=$2 points=${RIOFS_POINTS:-$(scaled "$3")} point
	local seed=${RIOFS_SEED:-$SRANDOM}

	modprobe -a loop dm-log-writes || skip "this kernel has no dm-log-writes"
	PATH_OPTION=fastpath=$1
	[[ $1 == off ]] || load_modules
	mkdir ram "$CLUSTER"
	mount -t tmpfs ram ram
	defer umount -l ram
	record_workload "$seed" "$steps"
	change_boot_id
	for ((point = 0; point < points; point++)); do
		echo -n "[$SECONDS] RIOFS_SEED=$seed "
		check_point "$seed" "$steps" $point "$points"
	done
}

test_cuts_fast() {
	survives_cuts require 120 3
}

test_cuts_slow() {
	survives_cuts off 120 3
}

test_200_cuts_fast() {
	survives_cuts require 1000 200
}

test_200_cuts_slow() {
	survives_cuts off 1000 200
}

# The servers' host goes down, and the writer's does not.
lost_writes_fail_fsync() {
	local block=$((4 * KiB))

	PATH_OPTION=fastpath=$1
	[[ $1 == off ]] || load_modules
	power_up
	paused "$MNT/file" open:d write:0:$block:1 fsync write:$block:$block:2 \
		stop fsync 2>error
	kill_process "$(server_pid 0)"
	kill_process "$(server_pid 1)"
	change_boot_id
	power_up
	! resume || fail "fsync has promised a write that the server may have lost"
	assert_match "$(<error)" 'fsync: Input/output error'
	fileops "$MNT/file" open:d read:0:$block:1 write:$block:$block:3 fsync \
		read:$block:$block:3
}

test_lost_writes_fail_fsync_fast() {
	lost_writes_fail_fsync require
}

test_lost_writes_fail_fsync_slow() {
	lost_writes_fail_fsync off
}
