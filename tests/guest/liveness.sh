# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# kio.ko's deadlines and pings (T13): who is declared dead, and who is not.

# shellcheck source=tests/guest/lib-kio.sh
. "$TOP/tests/guest/lib-kio.sh"

LONG+=(idle_stopped_server_is_found_by_default)

DEAD="kio: no connection to server ${RIG_ADDR-}:[0-9]+: no answer to pings"

# In seconds: a peer_timeout that is quick to test with.
SHORT=$((3 * SLOWDOWN))

# logged_ms REGEX: the time of the first such line in the kernel's log.
logged_ms() {
	dmesg | awk -F '[][]' -v regex="$1" \
		'!seen && $0 ~ regex { seen = 1; printf "%d", $2 * 1000 }'
}

stop_and_log() {
	stop_servers
	echo "the test has stopped the server" >/dev/kmsg
}

# assert_found_within SECONDS: of stop_and_log.
assert_found_within() {
	local took

	wait_for $(($1 + 5)) has_logged "$DEAD"
	took=$(($(logged_ms "$DEAD") - $(logged_ms 'has stopped the server')))
	echo "The server was found after $took ms."
	assert_le $took $(($1 * 1000)) "the milliseconds until it was found"
}

assert_connection_lived() {
	! has_logged 'kio: no connection' || fail "$(dmesg | grep kio:)"
	assert_eq "$(counter reconnects)" 0 reconnects
}

test_idle_stopped_server_is_found_by_default() {
	cluster_up
	direct_file 4096
	stop_and_log
	assert_found_within 15
	assert_ge "$(counter peers_declared_dead)" 1 peers_declared_dead

	continue_servers
	assert_same data "$MNT/data"
	assert_eq "$(dmesg | grep -cE "$DEAD")" 1 "the number of log lines"
	assert_match "$(dmesg)" 'kio: connected to server'
}

# The slots are full and the credits spent.  The connects that follow hang.
test_busy_stopped_server_ends_in_eio() {
	local timeout=$((2 * SHORT + 1)) fio

	cluster_up 1 peer_timeout=$SHORT,rpc_timeout=1,timeout=$timeout
	truncate -s 2M "$MNT/fio"
	server_fault_arm 0 drop_reply times=1000000
	run_fio --rw=read --bs=4k --size=2m --iodepth=300 --iodepth_batch=300 \
		2>errors || exit &
	fio=$!
	wait_for 30 server_has_fired 0 drop_reply
	stop_and_log
	assert_found_within $SHORT

	! wait $fio || fail "fio succeeded"
	assert_eq "$(fio_result .error)" 5 "fio's errno"
	assert_ge "$(fio_result .job_runtime)" $((timeout * 1000 - 100)) "fio's ms"
	assert_le "$(fio_result .job_runtime)" $((timeout * 1500)) "fio's ms"
	assert_ge "$(counter requests_expired)" 300 requests_expired
	wait_for 10 has_logged 'no answer to the connect'
	assert_ge "$(counter connects_failed)" 1 connects_failed
}

# Four pings in each peer_timeout, and nothing else.
test_idle_connection_lives() {
	local pings

	cluster_up 1 peer_timeout=$SHORT
	direct_file 4096
	trace_start rio/rio_msg_send
	sleep $((SHORT * 3 / 2))
	trace_stop
	pings=$(grep -c 'rio_msg_send.* len=24$' trace)
	assert_ge "$pings" 3 "the number of pings"
	assert_le "$pings" 8 "the number of pings"
	assert_ge "$(counter pings_sent)" "$pings" pings_sent
	assert_eq "$(counter immediates_discarded)" 0 immediates_discarded
	assert_connection_lived
}

# Behind the READ the send buffers run out, so no ping can leave.
test_ping_stuck_behind_a_slow_read() {
	local reader small

	cluster_up 1 wire=v1,peer_timeout=$SHORT
	direct_file $MiB
	fault_arm hold_read $HELD
	start_reader buffer $MiB
	reader=$IO
	wait_for 20 has_fired hold_read
	counters_mark
	dd if="$MNT/data" of=/dev/null bs=4k count=64 iflag=direct status=none &
	small=$!
	wait_for 30 has_risen sends_queued 1
	sleep $((SHORT * 3 / 2))
	assert_connection_lived

	fault_disarm hold_read
	wait $small
	assert_has_read $reader buffer
	assert_connection_lived
}

test_lost_reply_is_retried_on_the_same_connection() {
	cluster_up 1 rpc_timeout=1
	direct_file 4096
	server_fault_arm 0 drop_reply
	assert_same data "$MNT/data"
	assert_server_fired 0 drop_reply
	assert_ge "$(counter rpc_timeouts)" 1 rpc_timeouts
	assert_connection_lived
}

# Every reply is later than rpc_timeout.
test_slow_server_gets_through() {
	cluster_up 1 wire=v1,rpc_timeout=0.5,timeout=$((10 * SLOWDOWN))
	direct_file $((64 * KiB))
	server_fault_arm 0 delay_reply times=1000 ms=800
	dd if="$MNT/data" bs=64k iflag=direct status=none | cmp - data
	assert_ge "$(counter rpc_timeouts)" 1 rpc_timeouts
	assert_connection_lived
}
