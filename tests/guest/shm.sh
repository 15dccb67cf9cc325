# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The link through shared memory.  "make test ON=local" runs the file system's own
# tests over it.

# shellcheck source=tests/guest/lib-kio.sh
. "$TOP/tests/guest/lib-kio.sh"
# shellcheck source=tests/guest/lib-paths.sh
. "$TOP/tests/guest/lib-paths.sh"

LOCAL=auto
LONG+=(differential_slow)
LONG+=(cluster_needs_no_device silent_listener_is_passed_by)
LONG+=(listener_spoils_its_ring killed_server_leaks_nothing_slow)
LONG+=(killed_client_leaks_nothing_slow)
LONG+=(proof_cannot_be_relayed)

# Around each size at which a message begins to travel in another way.
SIZES=(1 1024 1025 4096 8000 8193 16384 17000 $((MiB + 5)))

# exchange MOUNTPOINT: direct writes and reads of each size, and cached ones.
exchange() {
	local size

	random_file data $((3 * MiB))
	for size in "${SIZES[@]}"; do
		dd if=data of="$1/$size" bs="$size" count=2 oflag=direct status=none
		dd if="$1/$size" bs="$size" iflag=direct status=none |
			cmp - <(head -c $((2 * size)) data)
	done
	cp data "$1/cached"
	drop_caches
	assert_same data "$1/cached"
}

both_no_packet_moves() {
	needs_rxe "it counts no packets"
	wire_mark
	exchange "$MNT"
	assert_crossed 0
	assert_ge "$(counter local_bytes)" $((10 * MiB)) "the bytes copied just once"
	assert_eq "$(counter work_requests)" 0 work_requests
}

both_differential() {
	local run=(differ --seed 7 --operations "$(scaled 1000)" ext4 "$MNT")

	mkdir ext4
	"${run[@]}" --keep-going
	assert_ge "$(counter local_links)" 1 local_links
	remount
	"${run[@]}" --compare
}

# reads_over_rdma MOUNTPOINT
reads_over_rdma() {
	wire_mark
	dd if="$1/data" bs=1M iflag=direct status=none | cmp - data
	LOCAL=off assert_crossed "$(stat -c %s data)"
}

test_off_and_version_1_use_rdma() {
	local options

	cluster_up
	direct_file $MiB
	for options in local=off wire=v1 wire_lend=off local=off,fastpath=off; do
		mount_again "$options" "$options"
		reads_over_rdma "$options"
		assert_eq "$(counter local_links "$options")" 0 "local_links with $options"
	done
}

test_cluster_needs_no_device() {
	device_remove
	defer plug_in
	CLUSTER_FLAGS=(--replicas 3)
	cluster_up 3
	wait_for 60 cluster_is_healthy
	mount_again slow fastpath=off
	exchange "$MNT"
	assert_same data slow/cached
	riofs scrub "$CLUSTER"
	assert_match "$(server_log 0)" 'only this host is served'
	assert_fails 'no RDMA device' mount_again remote local=off

	plug_in
	wait_for 20 is_listening 7472
	direct_file $MiB
	mount_again remote local=off
	reads_over_rdma remote
}

plug_in() {
	[[ -e /sys/class/infiniband/$RIG_DEVICE ]] || device_add
}

test_server_without_the_device_file() {
	cluster_up
	direct_file $MiB
	mv /dev/rio /dev/rio.hidden
	defer mv /dev/rio.hidden /dev/rio
	mount_again second
	reads_over_rdma second
	assert_match "$(server_log 0)" 'cannot share memory through /dev/rio'
}

# The server does not listen on this host, so that its socket's name is free.
rdma_only_server_up() {
	cluster_up
	direct_file $MiB
	cluster_down
	cp "$CLUSTER/cluster" "$CLUSTER/near"
	echo "local = off" >>"$CLUSTER/cluster"
	cluster_up 1 local=off
}

# mock_up MODE [ARGUMENT]
mock_up() {
	python3 "$TOP/tests/guest/shm-mock.py" "$1" "$RIG_ADDR" 7470 "${@:2}" \
		>mock.log 2>&1 &
	MOCK=$!
	wait_for 30 grep -q listening mock.log
}

# bad_listener MODE WHY: the mock checks what /dev/rio allows it, and then misbehaves.
bad_listener() {
	cluster_up
	cluster_down
	echo "secret = none" >>"$CLUSTER/cluster"
	rdma_only_server_up
	mock_up "$1"
	mount_again second checksum=off
	reads_over_rdma second
	wait $MOCK || fail "$(<mock.log)"
	assert_match "$(dmesg)" "$2"
}

test_listener_spoils_its_ring() { bad_listener spoil 'its ring in shared memory is corrupt'; }
test_listener_leaves_pages_unwritten() { bad_listener idle 'claims to have written more'; }

# idle_mounts_up [MOUNT_OPTIONS]: "fast" and "slow", which will connect anew.
idle_mounts_up() {
	mount_again fast "fastpath=require${1:+,$1}"
	mount_again slow "fastpath=off,idle_timeout=0.1${1:+,$1}"
	wait_for 20 server_counters_say 0 '.sessions <= 2'
}

test_silent_listener_is_passed_by() {
	rdma_only_server_up
	idle_mounts_up peer_timeout=2
	mock_up mute
	reads_over_rdma fast
	reads_over_rdma slow
}

# It passes everything on to a socket of the real server, descriptors included.
test_proof_cannot_be_relayed() {
	local path

	rdma_only_server_up
	riofs csd "$CLUSTER/near" --dir elsewhere --listen 127.0.0.1:7470 \
		2>elsewhere.log &
	wait_for 20 grep -q serving elsewhere.log
	idle_mounts_up
	mock_up relay 127.0.0.1
	for path in fast slow; do
		reads_over_rdma $path
	done
	assert_ge "$(grep -c 'denied: wrong proof' elsewhere.log)" 2 "the denials"
}

# A daemon that dials while its server is away tries RDMA too, and keeps these.
files_of_rdma() {
	echo infiniband
	awk 'NR > 1 { print "socket:[" $NF "]" }' /proc/net/netlink
}

# open_files PID: how many others it has, and how many mappings of rings.
open_files() {
	local files

	mapfile -t files < <(readlink "/proc/$1/fd"/* | grep -vFf <(files_of_rdma))
	echo "${#files[@]} $(grep -c 'rio' <(awk '{ print $6 }' "/proc/$1/maps" |
		grep -E '^/(dev/|memfd:)') || true)"
}

# start_copying MOUNTPOINT: large transfers in both directions, as process $COPY.
start_copying() {
	local before

	before=$(counter local_bytes "$1")
	fio --name=job --filename="$1/copy" --size=16m --bs=1m --iodepth=8 \
		--ioengine=libaio --direct=1 --thread --rw=randwrite --loops=100000 \
		--verify=xxhash --verify_backlog=8 --verify_fatal=1 \
		--verify_state_save=0 &>fio.log &
	COPY=$!
	wait_for 60 has_copied "$1" $((before + 24 * MiB))
}

has_copied() {
	(($(counter local_bytes "$1") >= $2))
}

restart_server() {
	kill_process "$(server_pid 0)"
	path_up
	wait_for 60 has_copied "$MNT" $(($(counter local_bytes) + 24 * MiB))
	stat -f "$MNT" >/dev/null
}

both_killed_server_leaks_nothing() {
	local before

	start_copying "$MNT"
	stat -f "$MNT" >/dev/null
	before=$(open_files "$(daemon_pid)")
	restart_server
	restart_server
	restart_server
	! has_exited $COPY || fail "$(<fio.log)"
	kill_process $COPY
	assert_ge "$(counter reconnects)" 3 reconnects
	riofs fsck "$CLUSTER" >/dev/null
	wait_for 20 holds_at_most "$(daemon_pid)" "$before"
}

holds_at_most() {
	local now before

	read -ra now <<<"$(open_files "$1")"
	read -ra before <<<"$2"
	((now[0] <= before[0] && now[1] <= before[1]))
}

both_killed_client_leaks_nothing() {
	local before round

	stat -f "$MNT" >/dev/null
	start_copying "$MNT"
	kill_process $COPY
	before=$(open_files "$(server_pid 0)")
	for round in 1 2; do
		mkdir "mount$round"
		riofs mount "$CLUSTER/cluster" "mount$round" -o "$PATH_OPTION" \
			--pid-file "$SCRATCH/pid"
		start_copying "mount$round"
		kill -KILL "$(<pid)" $COPY
		echo 1 >"/sys/fs/fuse/connections/$(connection_of "mount$round")/abort"
		wait_for 20 has_exited $COPY
		umount -l "mount$round"
	done
	wait_for 60 holds_at_most "$(server_pid 0)" "$before"
}

connection_of() {
	awk -v dir="$SCRATCH/$1" '$5 == dir { sub(/.*:/, "", $3); print $3 }' \
		/proc/self/mountinfo
}

# T7
test_stopped_server_cannot_reach_a_dead_reader() {
	cluster_up
	direct_file $MiB
	server_fault_arm 0 delay_reply ms=3000
	start_reader buffer $MiB
	wait_for 20 server_has_fired 0 delay_reply
	stop_servers
	kill_promptly $IO
	reuse_pages buffer
	continue_servers
	dd if="$MNT/data" bs=1M iflag=direct status=none | cmp - data
	wait_for 20 server_counters_say 0 '.requests == 0'
	assert_untouched buffer
}

test_bad_and_lost_replies() {
	local point

	cluster_up 1 rpc_timeout=1,peer_timeout=1h
	direct_file $MiB
	for point in drop_reply stale_reply fail_post; do
		server_fault_arm 0 $point
		dd if="$MNT/data" bs=1M iflag=direct status=none | cmp - data
		assert_server_fired 0 $point
	done
	assert_eq "$(counter stale_replies)" 1 stale_replies
}

define_for_both_paths
