# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# riofs top, while I/O flows and while it is stuck.

# shellcheck source=tests/guest/lib-kio.sh
. "$TOP/tests/guest/lib-kio.sh"
# shellcheck source=tests/guest/lib-monitor.sh
. "$TOP/tests/guest/lib-monitor.sh"

LONG+=(held_read_slow rates_fast rates_slow states_fast states_slow 4096_servers)
LONG+=(every_thread_is_stuck all_mounts_on_a_terminal connections_come_and_go)
LONG+=(down_ends_with_a_greeting no_socket_and_a_stopped_daemon)

# The completion of one READ is held, so no later reply can be acked.
assert_incident_is_shown() {
	local server owed

	server=$(awk '$1 == "server" { print $3 }' "$CLUSTER/cluster")
	wait_for 20 top_shows '.oldest_work_request_seconds >= 1'
	riofs top "$MNT" --updates 1 --interval 100ms | tee table
	owed=$(riofs stats --json "$MNT" |
		jq '.read_reqs_received - .read_acks_sent')
	assert_top ".servers | length == 1 and .[0].server == \"$server\""
	assert_top '.servers[0] | .oldest_work_request == "READ" and
		.oldest_work_request_seconds < 60 and .requests >= 1 and
		.oldest_request_seconds >= 1'
	assert_top ".servers[0].pending_acks | . >= 2 and . == $owed"
	assert_match "$(grep -F "$server" table)" " $owed READ [0-9.]+s\$"
}

assert_at_rest() {
	wait_for 20 top_shows '.pending_acks == 0 and .requests == 0 and
		.oldest_work_request == null and .queued_messages == 0'
}

test_held_read_fast() {
	local reader

	cluster_up 1 "wire=v1,rpc_timeout=600,peer_timeout=600"
	direct_file $((4 * MiB))
	fault_arm hold_read $HELD
	start_reader copy $((4 * MiB))
	reader=$IO
	assert_incident_is_shown
	assert_fired hold_read
	fault_disarm hold_read
	assert_has_read $reader copy
	assert_at_rest
}

test_held_read_slow() {
	local reader

	start_cluster 1 "fastpath=off,wire=v1,rpc_timeout=600,peer_timeout=600"
	direct_file $((4 * MiB))
	server_fault_arm daemon hold_read ms=$((10000 * SLOWDOWN))
	dd if="$MNT/data" of=copy bs=4M iflag=direct status=none &
	reader=$!
	wait_for 10 server_has_fired daemon hold_read
	dd if="$MNT/data" of=later bs=1M count=1 iflag=direct status=none
	assert_incident_is_shown
	wait $reader
	assert_same data copy
	assert_at_rest
}

# rates MOUNT_OPTION: fio keeps to 20 reads of 64 KiB a second.
rates() {
	local fio

	cluster_up 2 "$1"
	direct_file $((8 * MiB))
	fio --name=job --filename="$MNT/data" --rw=randread --bs=64k --direct=1 \
		--rate_iops=20 --time_based --runtime=1h --thread >fio.log &
	fio=$!
	wait_for 30 top_shows '.read.iops > 0'
	TOP_INTERVAL=3s top_shows '.servers | length == 2' || fail "$(<top.json)"
	assert_top '.read.iops > 15 and .read.iops < 25 and .write.iops == 0'
	assert_top '.read | .bytes_per_second / .iops | round == 65536'
	assert_top '([.servers[].read.iops] | add) - .read.iops | fabs < 0.001'
	assert_top '.read | .p50_seconds > 0.00001 and .p50_seconds < 0.05 and
		.p99_seconds >= .p50_seconds'
	assert_top '.credits > 0'
	kill -INT $fio
	wait $fio || true
}

test_rates_fast() {
	rates fastpath=require
	assert_top .fastpath
}

test_rates_slow() {
	rates fastpath=off
	assert_top '.fastpath | not'
}

states() {
	local reader

	cluster_up 1 "$1"
	direct_file $MiB
	top_shows '.servers[0].state == "up"' || fail "$(<top.json)"
	exec 3<"$MNT/data"
	stop_servers
	dd of=copy bs=1M iflag=direct status=none <&3 &
	reader=$!
	wait_for 10 top_shows '.servers[0] | .state == "silent" and .requests > 0'
	kill_process "$(server_pid 0)"
	wait_for 20 top_shows '.servers[0] | .state == "down" and .credits == null'
	cluster_up 1 "$1"
	wait $reader
	assert_same data copy
	wait_for 10 top_shows '.servers[0].state == "up"'
}

test_states_fast() {
	states fastpath=require
}

test_states_slow() {
	states fastpath=off
}

# Only the kernel's connection is used again; the daemon's stays failed.
test_down_ends_with_a_greeting() {
	cluster_up 1 idle_timeout=5
	direct_file $MiB
	stat -f "$MNT" >/dev/null
	kill_process "$(server_pid 0)"
	wait_for 20 top_shows '.servers[0].state == "down"'
	cluster_up 1 idle_timeout=5
	dd if="$MNT/data" of=copy bs=1M iflag=direct status=none
	wait_for 30 top_shows '.servers[0].state == "idle"'
}

test_no_socket_and_a_stopped_daemon() {
	cluster_up
	rm "/run/riofs/monitor-$(mountpoint -d "$MNT")"
	stop_process "$(daemon_pid)"
	assert_fails 'cannot reach' timeout -s KILL 20 riofs top "$MNT" --json
	assert_fails 'cannot reach' timeout -s KILL 20 riofs metrics "$MNT"
	kill -CONT "$(daemon_pid)"
}

# The daemon has 256 threads for FUSE.
test_every_thread_is_stuck() {
	local readers

	start_cluster 1 fastpath=off,peer_timeout=600,timeout=600
	direct_file $MiB
	mkfifo gate
	python3 - "$MNT/data" <<-'END' &
		import mmap, os, sys, threading
		fd = os.open(sys.argv[1], os.O_RDONLY | os.O_DIRECT)
		open("gate").read()
		for _ in range(300):
		    threading.Thread(target=os.preadv, args=(fd, [mmap.mmap(-1, 4096)], 0)).start()
	END
	readers=$!
	exec 3>gate
	stop_servers
	exec 3>&-
	wait_for 60 top_shows '.requests >= 256'
	riofs metrics "$MNT" >text
	assert_ge "$(metric text riofs_mount_server_requests)" 256 requests
	continue_servers
	wait $readers
}

test_all_mounts_on_a_terminal() {
	local other=$SCRATCH/$'a "b"\n\033[2J'

	assert_fails 'not mounted' riofs top
	assert_fails 'not a riofs mount' riofs top /scratch
	assert_fails 'No such file' riofs top /nowhere
	assert_fails 'from 100ms to 1h' riofs top --interval 1ms
	assert_fails 'give a number' riofs top --updates x
	LOCAL=auto cluster_up 1
	direct_file $MiB
	mount_again "$other"
	defer umount "$other"

	riofs top --json --updates 2 --interval 100ms >top.json
	assert_eq "$(wc -l <top.json)" 2 "the number of updates"
	assert_eq "$(jq -nr 'input.mounts[1].mountpoint' top.json)" "$other"
	assert_top '.servers[0].paths[0].link == "shm"'
	riofs top --updates 2 --interval 100ms >piped
	assert_eq "$(grep -c ^SERVER piped)" 4 "the number of tables"
	assert_fails '' grep -q $'\033' piped
	TERM=vt100 python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' \
		riofs top --updates 2 --interval 100ms </dev/null >drawn
	assert_eq "$(grep -cF $'\033[H\033[J' drawn)" 2 "the number of redraws"

	stop_process "$(daemon_pid)"
	assert_fails 'has not answered' riofs top "$MNT" --json
	kill -CONT "$(daemon_pid)"
}

test_4096_servers() {
	load_modules
	sample-check
}

# Readers of the figures race with failed posts, and with the unmount.
test_connections_come_and_go() {
	local fio top

	cluster_up 2 connections=2,metrics=9470
	fio_fill $((8 * MiB))
	riofs top "$MNT" --json --updates 0 --interval 100ms >updates &
	top=$!
	while scrape 9470 >/dev/null; do :; done 2>/dev/null &
	run_fio "${FIO_JOB[@]}" --iodepth=8 --rw=randread --bs=256k --verify=0 \
		--time_based --runtime=1h || true &
	fio=$!
	counters_mark
	until has_risen reconnects 8; do
		fault_arm fail_post skip=5
		wait_for 30 has_fired fail_post
	done
	fault_disarm fail_post
	kill -INT "$(pgrep -P $fio -x fio)"
	wait $fio
	assert_eq "$(fio_result .error)" 0 "the error of fio"
	cluster_down
	wait_for 10 grep -q '"error"' updates
	kill $top
	assert_ge "$(grep -c '"state": "up"' updates)" 5 "the number of updates"
}
