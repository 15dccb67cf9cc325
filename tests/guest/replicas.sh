# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What the members of a chain do among themselves.

# shellcheck source=tests/guest/lib-paths.sh
. "$TOP/tests/guest/lib-paths.sh"

CLUSTER_FLAGS=(--replicas 3)
LONG+=(behave_as_ext4 a_ring_of_large_writes_goes_on)
LONG+=(a_returning_member_follows_cuts)
DEADLINES['behave_as_ext4']=600
DEADLINES['a_ring_of_large_writes_goes_on']=600

direct_read() {
	dd if="$1" of=back bs=1M iflag=direct status=none
}

# The manager's absence is the point, so nothing here may wait for it.
test_go_on_without_a_manager() {
	cluster_up 3 timeout=4
	random_file data $((3 * MiB))
	cp data "$MNT/old"
	kill_process "$(<"$CLUSTER/manager.pid")"
	# A lease lasts 2 s.
	sleep 2
	dd if=data of="$MNT/new" bs=1M oflag=direct conv=fsync status=none
	direct_read "$MNT/new"
	assert_same data back

	# Nobody can tell whether the silent one was left out of a newer chain.
	stop_process "$(server_pid 2)"
	assert_fails 'Input/output error' direct_read "$MNT/old"
	start_cluster 3
	wait_for 30 direct_read "$MNT/old"
	assert_same data back
	kill -CONT "$(server_pid 2)"
}

test_one_full_disk_refuses_for_all() {
	small_disk_for 1
	cluster_up 3
	assert_fails 'No space left on device' \
		dd if=/dev/zero of="$MNT/large" bs=1M count=24 oflag=direct
	cluster_is_healthy
	riofs scrub "$CLUSTER/cluster"

	# The full one still follows the manager.
	kill_process "$(server_pid 0)"
	direct_read "$MNT/large"
	rm "$MNT/large"
	random_file data "$MiB"
	wait_for 30 dd if=data of="$MNT/new" bs=1M conv=fsync status=none
	direct_read "$MNT/new"
	assert_same data back
}

# A cut, a punch and a deletion that one member misses, and a restart of all.
test_a_returning_member_follows_cuts() {
	local i

	cluster_up 3
	random_file data $((4 * MiB))
	for i in cut punched deleted; do
		cp data "$MNT/$i"
	done
	kill_process "$(server_pid 0)"
	cp data cut
	cp data punched
	for i in . "$MNT"; do
		truncate -s 1500001 "$i/cut"
		truncate -s 3M "$i/cut"
		fallocate -p -o 5000 -l 2M "$i/punched"
	done
	rm "$MNT/deleted"
	start_cluster 3
	wait_for 60 cluster_is_healthy
	cluster_down

	cluster_up 3
	wait_for 60 cluster_is_healthy
	kill_process "$(server_pid 1)"
	kill_process "$(server_pid 2)"
	assert_same cut "$MNT/cut"
	assert_same punched "$MNT/punched"
	wait_for 30 has_at_most "$CLUSTER/csd0/data" $((4 * MiB))
	start_cluster 3
}

has_at_most() {
	(($(du -B1 "$1" | cut -f1) <= $2))
}

# More is under way than the servers' pools hold, and each waits for the others.
test_a_ring_of_large_writes_goes_on() {
	CONNECTIONS=4 cluster_up 3 checksum=off,timeout=120,rpc_timeout=120
	fio --name=ring --directory="$MNT" --rw=write --bs=1M --size=64M \
		--numjobs=4 --ioengine=libaio --iodepth=64 --direct=1 \
		--verify=pattern --verify_pattern=%o --group_reporting
	assert_eq "$(counter requests_expired)" 0
}

test_behave_as_ext4() {
	local run=(differ --seed 7 --operations "$(scaled 3000)" ext4 "$MNT")

	cluster_up 4
	echo "chunk_size = 64K" >>"$CLUSTER/cluster"
	cluster_down
	cluster_up 4
	mkdir ext4
	"${run[@]}" --keep-going
	wait_for 60 cluster_is_healthy
	riofs scrub "$CLUSTER/cluster"
	riofs fsck "$CLUSTER/cluster"
	"${run[@]}" --compare
}
