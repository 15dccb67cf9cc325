# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# A client of four servers with three replicas, while they die, stall and rot.

# shellcheck source=tests/guest/lib-kio.sh
. "$TOP/tests/guest/lib-kio.sh"

LONG+=(each_killed_fast each_stopped_fast each_killed_slow each_stopped_slow)
LONG+=(stalled_server_leaves_slots_to_others)
LONG+=(one_killed_and_one_stopped)
LONG+=(reads_spread_and_a_slow_replica_is_hedged)
LONG+=(connections_open_on_demand_and_close_when_idle)

DEADLINE=600

PAUSE_MAX_MS=$((5000 * SLOWDOWN))

# replicas_up [MOUNT_OPTIONS]
replicas_up() {
	CLUSTER_FLAGS=(--replicas 3)
	cluster_up 4 "$@"
	wait_for 60 cluster_is_healthy
}

assert_replicas_agree() {
	riofs scrub "$CLUSTER/cluster" >scrub.log 2>&1 || fail "$(<scrub.log)"
}

# Outages

bytes_written() {
	echo $(($(counter fastpath_write_bytes) + $(counter daemon_write_bytes)))
}

has_written_since() {
	(($(bytes_written) > $1))
}

# Writes that travel in frames and writes that lend their pages, each read back
# soon; and reads of both kinds from a file that does not change.
start_load() {
	local common=(--directory="$MNT" --ioengine=libaio --direct=1 --thread
		--size=4m --verify=xxhash --verify_fatal=1 --verify_state_save=0)
	local before

	fio "${common[@]}" --name=old --filename=old --rw=write --bs=128k \
		--do_verify=0 >fio.log || fail "$(<fio.log)"
	before=$(bytes_written)
	fio "${common[@]}" --time_based --runtime=1h --iodepth=4 \
		--output-format=json --output=fio.log \
		--name=small --rw=randwrite --bs=4k --verify_backlog=8 --rate_iops=20 \
		--name=large --rw=randwrite --bs=128k --verify_backlog=4 --rate_iops=4 \
		--name=old --filename=old --rw=randread --bs=128k --rate_iops=8 \
		2>fio.errors &
	LOAD=$!
	wait_for 60 has_written_since $((before + 256 * KiB))
}

assert_load_was_undisturbed() {
	local longest

	! has_exited "$LOAD" || fail "fio has ended: $(cat fio.errors fio.log)"
	kill -INT "$LOAD"
	wait "$LOAD" || true
	sed -n '/^{/,$p' fio.log >fio.json
	jq -e '.jobs | length == 3 and all(.error == 0 and .read.io_bytes > 0)' \
		fio.json >/dev/null || fail "$(cat fio.errors fio.log)"
	longest=$(jq '[.jobs[] | .read, .write | .lat_ns.max] | max / 1e6 | ceil' fio.json)
	echo "The longest request took $longest ms."
	assert_le "$longest" $((PAUSE_MAX_MS - 1)) "the longest pause, in ms"
	assert_eq "$(counter requests_expired)" 0 requests_expired
	assert_eq "$(counter checksum_errors)" 0 checksum_errors
}

# outage kill|stop INDEX MOUNT_OPTIONS: it lasts longer than a pause may, so that
# the server's return cannot be what ends one.
outage() {
	local pid start

	pid=$(server_pid "$2")
	"$1_process" "$pid"
	start=$(now_ms)
	wait_for 60 has_passed $((PAUSE_MAX_MS + 1000)) "$start"
	if [[ $1 == stop ]]; then
		kill -CONT "$pid"
	else
		cluster_up 4 "$3"
	fi
	wait_for 90 cluster_is_healthy
}

# each_in_turn kill|stop MOUNT_OPTIONS
each_in_turn() {
	local i

	replicas_up "$2"
	for i in 0 1 2 3; do
		start_load
		outage "$1" $i "$2"
		assert_load_was_undisturbed
		assert_replicas_agree
	done
}

test_each_killed_fast() { each_in_turn kill fastpath=require; }
test_each_stopped_fast() { each_in_turn stop fastpath=require; }
test_each_killed_slow() { each_in_turn kill fastpath=off; }
test_each_stopped_slow() { each_in_turn stop fastpath=off; }

# Without hedges, only a new table can get a lent read off the stopped server.
test_one_killed_and_one_stopped() {
	replicas_up hedge=off
	start_load
	outage kill 0 hedge=off
	outage stop 1
	assert_load_was_undisturbed
	assert_ge "$(counter failovers)" 2 failovers
	assert_eq "$(counter hedges_sent)" 0 hedges_sent
	assert_replicas_agree
}

# Reads

# read_often COUNT BLOCK_SIZE: the start of $MNT/data, one read at a time.
read_often() {
	fio --name=often --filename="$MNT/data" --direct=1 --thread --rw=read \
		--bs="$2" --size="$2" --loops="$1" >fio.log || fail "$(<fio.log)"
}

# The shortest delay counts a server's answers.
count_answers() {
	local i

	for i in 0 1 2 3; do
		server_fault_arm $i delay_reply times=1000000 ms=1
	done
}

# Prints "ANSWERS INDEX" for each server, the busiest first.
answers() {
	local i

	for i in 0 1 2 3; do
		echo "$(server_fault_fired $i delay_reply) $i"
		server_fault_disarm $i delay_reply
	done | sort -rn
}

test_reads_spread_and_a_slow_replica_is_hedged() {
	local slow start reads=0

	replicas_up
	direct_file $((256 * KiB))
	count_answers
	read_often 150 256k
	answers | tee answers
	assert_ge "$(awk 'NR == 3 { print $1 }' answers)" 20 "the third replica's reads"

	# It has a key to the reader's pages, and does not answer.
	slow=$(awk 'NR == 1 { print $2 }' answers)
	counters_mark
	server_fault_arm "$slow" delay_reply times=1000000 ms=50000
	until server_has_fired "$slow" delay_reply; do
		start=$(now_ms)
		dd if="$MNT/data" bs=256k iflag=direct status=none | cmp - data
		assert_le $(($(now_ms) - start)) 20000 "the milliseconds of a read"
		((++reads < 200)) || fail "the slow replica got no read"
	done
	assert_ge "$(rise hedges_won)" 1 hedges_won
	wait_for 10 has_logged 'much slower than another replica'
}

# damage INDEX: its copy of the marked block, if it has one.
damage() {
	local store=$CLUSTER/csd$1/data at

	at=$(grep -abo -m 1 MARK "$store") || return
	printf X | dd of="$store" bs=1 seek="${at%:*}" conv=notrunc status=none
}

has_mended() {
	dd if="$MNT/data" bs=64k iflag=direct status=none | cmp - data ||
		fail "a read of the damaged block"
	riofs status "$CLUSTER/cluster" --json |
		jq -e --argjson least "$1" \
			'[.servers[].mended_blocks] | add >= $least' >/dev/null
}

test_damage_is_read_around_and_mended() {
	local i damaged=0

	replicas_up
	printf '%04095d\n' {0..15} | sed '6s/^0000/MARK/' >data
	dd if=data of="$MNT/data" bs=64k oflag=direct conv=fsync status=none
	for i in 0 1 2 3; do
		if ((damaged < 2)) && damage $i; then
			damaged=$((damaged + 1))
		fi
	done
	assert_eq $damaged 2 "the copies damaged"
	wait_for 60 has_mended 2
	assert_ge "$(counter repairs_asked)" 2 repairs_asked
	assert_replicas_agree

	for i in 0 1 2 3; do
		damage $i || true
	done
	assert_fails 'Input/output error' \
		dd if="$MNT/data" of=/dev/null bs=64k iflag=direct
}

# Connections and slots

counter_is() {
	(($(counter "$1") == $2))
}

test_connections_open_on_demand_and_close_when_idle() {
	cluster_up 2 idle_timeout=$((3 * SLOWDOWN))
	assert_eq "$(counter idle_closes)" 0 "idle_closes before any I/O"
	direct_file 4096
	wait_for 30 counter_is idle_closes 1
	wait_for 10 counter_is connections_open 0
	dd if="$MNT/data" bs=4k iflag=direct status=none | cmp - data
	wait_for 30 counter_is idle_closes 2
	assert_eq "$(counter reconnects)" 0 reconnects
	assert_eq "$(counter connects_failed)" 0 connects_failed
	! has_logged 'kio: (no connection|connected)' || fail "$(dmesg | grep kio:)"
}

# Each server gets 1,536 writes at once, and there are 1,024 slots.
test_stalled_server_leaves_slots_to_others() {
	local fio

	cluster_up 2 peer_timeout=1h,timeout=1h
	direct_file $((2 * MiB))
	truncate -s 12M "$MNT/fio"
	counters_mark
	stop_process "$(server_pid 0)"
	run_fio --rw=write --bs=4k --size=12m --iodepth=3072 \
		--iodepth_batch=3072 --verify=xxhash --verify_fatal=1 &
	fio=$!
	wait_for 90 has_risen fastpath_write_bytes $((6 * MiB))
	continue_servers
	wait $fio || fail "$(<fio.log)"
}
