# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The incident that riofs exists for, and its kin (T1 to T8): a slow READ, late
# replies and killed callers, on wire version 1.

# shellcheck source=tests/guest/lib-kio.sh
. "$TOP/tests/guest/lib-kio.sh"

LONG+=(unacked_write_at_the_default_deadline)

# v1_up [MOUNT_OPTIONS]: one server, with --strict-acks.
v1_up() {
	cluster_up 1 "wire=v1,peer_timeout=$((15 * SLOWDOWN))${1:+,$1}"
}

# T1: the requests behind the READ time out, and their replies come late.
test_read_held_for_12_seconds() {
	v1_up rpc_timeout=2
	fio_fill $((40 * MiB))
	fault_arm hold_read skip=2 ms=12000
	fio_verify

	assert_eq "$(fault_fired hold_read)" 1 "the number of READs held"
	assert_ge "$(fio_result .read.clat_ns.max)" 12000000000 "the slowest read"
	riofs stats "$MNT" | grep -E 'read_(reqs|acks)|timeouts|reconnects'
	assert_ge "$(counter read_reqs_discarded)" 1 read_reqs_discarded
	assert_acked_in_order
}

# T1, T7.  The first reader's request is at the server, and still current.  The
# second's has timed out.  The third's has no credit to leave with.
test_server_stopped_for_4_seconds() {
	local stopped current retried unsent fio

	v1_up rpc_timeout=2
	fio_fill $((32 * MiB))
	direct_file $MiB
	# fio is slow to start, so it waits at a gate.
	mkfifo gate
	fio_verify --exec_prerun='head -n 1 gate' &
	fio=$!
	exec 3>gate
	counters_mark
	stop_servers
	stopped=$(now_ms)

	start_reader retried $MiB
	retried=$IO
	start_reader current $MiB
	current=$IO
	kill_promptly $current
	reuse_pages current
	echo >&3
	wait_for 20 has_risen sends_queued 1
	start_reader unsent $MiB
	unsent=$IO
	wait_for 20 has_risen rpc_timeouts 2
	kill_promptly $retried
	kill_promptly $unsent
	reuse_pages retried
	reuse_pages unsent
	wait_for 20 has_passed 4000 "$stopped"
	continue_servers
	echo "The server was stopped for $(($(now_ms) - stopped)) ms."

	wait $fio
	assert_ge "$(rise read_reqs_discarded)" 2 read_reqs_discarded
	assert_acked_in_order
	assert_untouched current retried unsent
}

test_read_across_kill_and_restart() {
	local fio

	v1_up
	fio_fill $((16 * MiB))
	# The hold makes sure that the kill meets transfers in every state.
	fault_arm hold_read skip=2 $HELD
	fio_verify &
	fio=$!
	wait_for 30 has_fired hold_read
	kill_process "$(server_pid 0)"
	wait_for 20 has_logged 'kio: no connection to server'
	v1_up
	wait $fio
	assert_ge "$(counter reconnects)" 1 reconnects
	assert_eq "$(counter requests_expired)" 0 requests_expired
	assert_server_saw_every_ack 0
}

# T2: live, discarded, live, discarded, live, discarded.
test_live_and_discarded_alternate() {
	local size=$((256 * KiB)) live=() i

	v1_up rpc_timeout=600
	direct_file $size
	counters_mark
	fault_arm hold_read $HELD
	start_reader live0 $size
	live+=("$IO")
	wait_for 20 has_fired hold_read

	stop_servers
	for i in 1 2 3; do
		start_reader dead $size
		kill_promptly "$IO"
		((i < 3)) || break
		start_reader live$i $size
		live+=("$IO")
	done
	wire_mark
	continue_servers
	wait_for 20 has_risen read_reqs_received 6
	wait_for 10 has_crossed $((2 * size))
	assert_eq "$(rise read_reqs_discarded)" 3 read_reqs_discarded
	assert_eq "$(rise read_acks_sent)" 0 "the acks that passed the slow READ"

	fault_disarm hold_read
	for i in 0 1 2; do
		assert_has_read "${live[i]}" live$i
	done
	assert_acked_in_order
}

has_crossed() {
	(($(wire_bytes) - WIRE_MARK >= $1))
}

# T3: at a message's first READ, and when some of its READs are posted already.
test_pages_cannot_be_mapped() {
	local skip

	v1_up
	direct_file $((4 * MiB))
	for skip in 0 3; do
		counters_mark
		fault_arm fail_map skip=$skip times=3
		read-check direct "$MNT/data" data 0:$((4 * MiB))
		assert_eq "$(fault_fired fail_map)" 3 "the number of faults"
		assert_acked_in_order
		assert_eq "$(rise receives_failed)" 3 receives_failed
	done
}

# T5
test_no_ack_before_the_read_completes() {
	v1_up
	direct_file $MiB
	counters_mark
	fault_arm hold_read $HELD
	start_reader buffer $MiB
	wait_for 20 has_fired hold_read

	# A round trip, after which an early ack would have arrived.
	dd if="$MNT/data" of=/dev/null bs=512 count=1 iflag=direct status=none
	assert_eq "$(rise read_acks_sent)" 0 "the acks sent during the READ"
	server_counters_say 0 '.read_acks_received == .read_reqs_sent - 1' ||
		fail "the server has had its ack"

	fault_disarm hold_read
	assert_has_read "$IO" buffer
	assert_acked_in_order
}

# T6: the server answers pings, and never acks.
test_unacked_write_ends_at_the_timeout() {
	v1_up timeout=$((2 * SLOWDOWN))
	direct_file $MiB
	server_fault_arm 0 hold_read $HELD
	cp data buffer
	assert_fails 'Input/output error' \
		timeout $((10 * SLOWDOWN)) shared-io write "$MNT/data" buffer
	assert_server_fired 0 hold_read
	wait_for 10 has_logged 'a transfer outlasted the timeout'
	assert_same data "$MNT/data"
}

# T6: the transport's own deadline, after which the write is sent again.
test_unacked_write_at_the_default_deadline() {
	local start=$SECONDS

	v1_up timeout=600
	restart_server --client-timeout 1h
	direct_file $MiB
	server_fault_arm 0 hold_read $HELD
	random_file buffer $MiB
	shared-io write "$MNT/data" buffer
	assert_server_fired 0 hold_read
	assert_ge $((SECONDS - start)) 60 "the seconds until the abort"
	assert_match "$(dmesg)" 'a message was never acked'
	assert_same buffer "$MNT/data"
}

# T7: only a drain gives the pages back, and the other reader is served anew.
test_reader_killed_during_its_read() {
	local victim

	v1_up
	direct_file $MiB
	fault_arm hold_read $HELD
	start_reader victim $MiB
	victim=$IO
	wait_for 20 has_fired hold_read
	start_reader other $MiB

	kill_promptly $victim
	reuse_pages victim
	wait_for 10 has_logged "a killed task's transfer is stuck"
	assert_has_read "$IO" other
	assert_eq "$(counter reconnects)" 1 reconnects
	assert_untouched victim
}

# T7: the reply is in, but its READ waits for room.  So no drain is needed.
test_reader_killed_before_its_read() {
	local other

	# With this, READs of 4 MiB fill the pool where sinks are registered too.
	load_module rio max_reg_pages=64
	v1_up rpc_timeout=600
	direct_file $((7 * MiB))
	counters_mark
	fault_arm hold_read $HELD
	start_reader other $((7 * MiB))
	other=$IO
	wait_for 20 has_risen read_reqs_received 7
	start_reader victim $MiB
	wait_for 20 has_risen read_reqs_received 8
	assert_fired hold_read

	kill_promptly "$IO"
	reuse_pages victim
	fault_disarm hold_read
	assert_has_read $other other
	assert_acked_in_order
	assert_untouched victim
	assert_eq "$(rise read_reqs_discarded)" 1 read_reqs_discarded
}

# The stopped server holds a key to the writer's pages, and then tries to use it.
# assert_key_is_dead_after COMMAND MOUNT_OPTIONS
assert_key_is_dead_after() {
	v1_up "checksum=off,$2"
	direct_file $MiB
	cp data buffer
	stop_servers
	start_io write buffer
	"$1" "$IO"
	reuse_pages buffer
	continue_servers
	wait_for 20 server_counters_say 0 '.requests == 0'
	cmp data "$MNT/data" || fail "the server read pages that were given back"
}

wait_for_failure() {
	! wait "$1" || fail "process $1 succeeded"
}

# T7
test_killed_writers_key_is_dead() {
	assert_key_is_dead_after kill_promptly timeout=600
}

test_timed_out_writers_key_is_dead() {
	assert_key_is_dead_after wait_for_failure timeout=$((2 * SLOWDOWN))
}

read_a_block_until_held() {
	dd if="$MNT/data" of=/dev/null bs=512 count=4 iflag=direct status=none
	has_fired hold_send
}

# T8: the write's reply is in, but its key's invalidation has not completed.
test_reply_overtakes_the_send() {
	v1_up
	direct_file $((64 * KiB))
	fault_arm hold_send $HELD
	wait_for 20 read_a_block_until_held
	random_file buffer $((64 * KiB))
	trace_start kio

	shared-io write "$MNT/data" buffer &
	wait_for 20 has_traced 'kio_call_state.* over'
	! has_traced kio_io_end || fail "the write ended before its send"
	is_waiting $! || fail "the writer has gone on"

	fault_disarm hold_send
	wait $!
	assert_same buffer "$MNT/data"
	assert_acked_in_order
}
