# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# kio.ko itself: its device, buffer shapes, checksums, tracing and its pages.

# shellcheck source=tests/guest/lib-kio.sh
. "$TOP/tests/guest/lib-kio.sh"

LONG+=(vectors_are_not_copied_v1)
LONG+=(vectors_are_not_copied writes_across_a_restart)

test_ioctls_are_checked() {
	load_modules
	assert_eq "$(stat -c %a /dev/kio)" 600 "the device's mode"
	chmod 666 /dev/kio
	kio-check
}

test_vectors_are_not_copied() {
	cluster_up 2
	vector-check "$MNT/file"
	assert_ge "$(counter loans_sent)" 1 loans_sent
	assert_eq "$(counter sends_copied)" 0 sends_copied
}

test_vectors_are_not_copied_v1() {
	cluster_up 2 wire=v1
	vector-check "$MNT/file"
	assert_ge "$(counter read_reqs_sent)" 1 read_reqs_sent
	assert_eq "$(counter sends_copied)" 0 sends_copied
}

test_vectors_on_a_small_device() {
	load_module rio max_reg_pages=8 max_sge=1 poll_softirq=0
	cluster_up 2
	vector-check "$MNT/file"
}

test_damaged_block_spares_its_neighbours() {
	local store=$CLUSTER/csd0/data flag at

	cluster_up
	printf '%04095d\n' {0..63} | sed '6s/^0000/MARK/' >data
	dd if=data of="$MNT/data" bs=1M conv=fsync status=none
	drop_caches
	at=$(grep -abo MARK "$store")
	printf X | dd of="$store" bs=1 seek="${at%:*}" conv=notrunc status=none

	for flag in direct nofollow; do
		assert_fails 'Input/output error' \
			dd if="$MNT/data" of=/dev/null bs=4k iflag=$flag
		dd if="$MNT/data" bs=4k skip=6 iflag=$flag status=none |
			cmp - <(tail -c +$((6 * 4096 + 1)) data)
	done
	assert_match "$(dmesg)" 'kio: read of inode [0-9]+ at offset 20480 failed on server'
}

test_one_id_from_call_to_frame() {
	local id

	cluster_up
	cold_file data $((64 * KiB))
	trace_start rio kio
	dd if="$MNT/data" of=/dev/null bs=64k iflag=direct status=none
	trace_stop

	id=$(grep -oP 'kio_call_state.* \Krpc=\S+(?= over)' trace)
	assert_match "$(<trace)" "kio_io_send[^:]*: call=[^ ]+ read inode=[0-9]+ pos=0 len=65536"
	grep -q "rio_msg_send.* $id " trace
	grep -q "rio_msg_incoming.* $id .* receive" trace
	grep -q 'rio_frame_send.* LOAN .* xid=' trace
	grep -q 'rio_frame_receive.* REPLY .* xid=' trace
}

has_lent() {
	(($(counter loans_sent) > $1))
}

# The server holds a key to the writer's pages, and will not ack.
test_killed_writer_gets_its_pages_back() {
	local lent writer

	cluster_up
	cold_file data $MiB
	lent=$(counter loans_sent)
	stop_servers
	dd if=/dev/zero of="$MNT/other" bs=1M count=1 oflag=direct &
	writer=$!
	wait_for 20 has_lent "$lent"
	kill_process $writer
	continue_servers
	assert_same data "$MNT/data"
	assert_eq "$(counter reconnects)" 1 reconnects
}

test_writes_across_a_restart() {
	local writer

	cluster_up 2
	fio --name=w --filename="$MNT/file" --size=24m --bsrange=4k-256k \
		--rw=randwrite --ioengine=libaio --iodepth=32 --direct=1 \
		--rate=,4m --verify=xxhash --verify_fatal=1 >fio.log &
	writer=$!
	wait_for 30 has_lent 20
	kill_process "$(server_pid 1)"
	cluster_up 2
	wait $writer || fail "$(<fio.log)"
	assert_ge "$(counter reconnects)" 1 reconnects
}

test_failed_writeback_reaches_close() {
	cluster_up 1 timeout=2,rpc_timeout=1
	kill_process "$(server_pid 0)"
	assert_fails 'closing output file.*Input/output error' \
		dd if=/dev/zero of="$MNT/file" bs=64k count=1
	cluster_up 1
}

# More I/Os than a server has slots, so that some wait in line.
test_deep_queue() {
	# No variant gets fewer blocks than the queue is deep.
	local mib=$((SLOWDOWN > 1 ? 4 : 8))

	cluster_up
	fio --name=deep --filename="$MNT/file" --size=${mib}m --bs=4k \
		--rw=randwrite --ioengine=libaio --iodepth=1024 --iodepth_batch=1024 \
		--direct=1 --verify=xxhash --verify_fatal=1 >fio.log ||
		fail "$(<fio.log)"
	assert_eq "$(counter rpc_timeouts)" 0 rpc_timeouts
}

# T12: reads and writes get their slots in the order in which they came.
test_line_is_served_in_order() {
	cluster_up
	direct_file $((2 * MiB))
	mv "$MNT/data" "$MNT/fio"
	trace_start kio/kio_call_state
	# The line builds up while the first replies are late.
	server_fault_arm 0 delay_reply times=64 ms=$((1000 * SLOWDOWN))
	run_fio --rw=randrw --bs=4k --iodepth=512 --iodepth_batch=512
	trace_stop
	awk '$NF == "backlog" { place[$(NF - 2)] = ++joined }
	     $NF == "unsent" && place[$(NF - 2)] {
		passed += place[$(NF - 2)] != ++served
		place[$(NF - 2)] = 0
	     }
	     END { print served + 0, passed + 0 }' trace >line
	assert_ge "$(cut -d ' ' -f 1 line)" 100 "the calls that waited"
	assert_eq "$(cut -d ' ' -f 2 line)" 0 "the calls served out of turn"
}

# T12: one connection is stuck, with its slots and credits used up.
test_stuck_connection_spares_another() {
	local reader

	cluster_up 1 wire=v1
	mount_again other fastpath=require
	direct_file $((12 * MiB))
	fault_arm hold_read $HELD
	start_reader buffer $((12 * MiB))
	reader=$IO
	wait_for 20 has_fired hold_read
	cmp -n $MiB data other/data
	is_waiting $reader || fail "the first reader was not held up"
	fault_disarm hold_read
	assert_has_read $reader buffer
}

test_failed_registration_is_retried() {
	cluster_up 1 wire=v1
	fault_arm fail_reg skip=1 times=3
	fio_fill $((4 * MiB))
	assert_eq "$(fault_fired fail_reg)" 3 "the number of faults"
	fio_verify
	assert_acked_in_order
}

# The direct write is held up, so the buffered one comes while it is under way.
test_direct_and_buffered_share_a_page() {
	cluster_up
	cold_file data 4096
	mixed-check "$MNT/data" "$(server_pid 0)"
}

test_completions_in_a_worker() {
	load_module rio poll_softirq=0
	cluster_up 2
	fio --directory="$MNT" --size=4m --bsrange=512-256k --rw=randwrite \
		--iodepth=16 --verify=xxhash --verify_fatal=1 --end_fsync=1 \
		--name=aio --ioengine=libaio --direct=1 \
		--name=cached --ioengine=io_uring >fio.log || fail "$(<fio.log)"
}
