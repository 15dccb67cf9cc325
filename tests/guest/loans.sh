# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Pages that are lent until the reply: their keys, their flow slots, and servers
# that are slow, busy or wrong.

# shellcheck source=tests/guest/lib-kio.sh
. "$TOP/tests/guest/lib-kio.sh"

LONG+=(reply_held_for_12_seconds idle_grant_is_taken_back)
LONG+=(wrong_key_slow server_faults_slow)
LONG+=(busy_server)

SIZE=$((256 * KiB))

# up [MOUNT_OPTIONS]
up() {
	cluster_up 1 "$@"
	direct_file $SIZE
	counters_mark
}

# read_into BUFFER_FILE [read|readv] [FILE]
read_into() {
	head -c $SIZE /dev/zero >"$1"
	shared-io "${2:-read}" "${3:-$MNT/data}" "$1"
	assert_same data "$1"
}

# assert_invalidations REMOTE LOCAL: since the last time.
assert_invalidations() {
	assert_eq "$(rise remote_invalidations)" "$1" remote_invalidations
	assert_eq "$(rise local_invalidations)" "$2" local_invalidations
	counters_mark
}

test_who_invalidates() {
	load_module rio strict=1
	up peer_timeout=1h
	read_into buffer
	assert_eq "$(rise work_requests)" 2 "a registration and a SEND"
	assert_invalidations 1 0
	read_into buffer readv
	assert_invalidations 0 2
	shared-io write "$MNT/data" buffer
	assert_invalidations 1 0
}

# The reply is in its frame, while the two keys are still valid.
test_short_reply_to_two_keys() {
	load_module rio strict=1
	cluster_up
	direct_file 1000
	truncate -s $SIZE data "$MNT/data"
	counters_mark
	read_into buffer readv
	assert_invalidations 0 2
}

test_reply_held_for_12_seconds() {
	local start

	up rpc_timeout=2
	server_fault_arm 0 delay_reply ms=12000
	start=$(now_ms)
	start_reader buffer $SIZE
	wait_for 20 has_passed 11000 "$start"
	is_waiting "$IO" || fail "the reader has its pages back"
	assert_invalidations 0 0
	assert_has_read "$IO" buffer
	assert_eq "$(counter reconnects)" 0 reconnects
	assert_eq "$(counter rpc_timeouts)" 0 rpc_timeouts
	assert_eq "$(server_counter 0 loans_received)" 2 "a write and a read"
}

# breaks_connection FAULT COUNTER MOUNT_OPTIONS: a reply meets the fault while
# another read's pages are lent.  Both are served anew.
breaks_connection() {
	local first

	up "$3"
	server_fault_arm 0 delay_reply $HELD
	read_into first &
	first=$!
	wait_for 20 server_has_fired 0 delay_reply
	server_fault_arm 0 "$1"
	read_into second
	wait $first
	assert_server_fired 0 "$1"
	assert_eq "$(rise reconnects)" 1 reconnects
	assert_eq "$(rise "$2")" 1 "$2"
	assert_invalidations 2 0
}

test_wrong_key_fast() {
	load_module rio strict=1
	breaks_connection wrong_key frames_refused fastpath=require
	assert_match "$(dmesg)" 'it invalidated the wrong key'
}

test_wrong_key_slow() {
	needs_rxe "it has no memory windows"
	breaks_connection wrong_key frames_refused fastpath=off
}

test_stale_generation() {
	breaks_connection stale_reply stale_replies fastpath=require
}

# T7: the stopped server holds a key to write to the reader's pages.
test_killed_readers_key_is_dead() {
	up
	stop_servers
	start_reader victim $SIZE
	kill_promptly "$IO"
	reuse_pages victim
	continue_servers
	read_into other
	wait_for 20 server_counters_say 0 '.requests == 0'
	assert_untouched victim
}

# A loan comes back without a reply, and the rest end with their connection.
server_faults() {
	local fault

	up "$1,peer_timeout=1h,rpc_timeout=$((500 * SLOWDOWN))ms"
	for fault in drop_reply fail_alloc fail_reg fail_post; do
		random_file data $SIZE
		server_fault_arm 0 $fault
		shared-io write "$MNT/data" data
		assert_server_fired 0 $fault
		server_fault_arm 0 $fault
		read_into buffer
		assert_server_fired 0 $fault
	done
	assert_eq "$(rise returns_received)" 4 returns_received
	wait_for 20 server_counters_say 0 '.requests + .buffer_bytes == 0'
}

test_server_faults_fast() { server_faults fastpath=require; }
test_server_faults_slow() { server_faults fastpath=off; }

# A body is sent again, and a reply is pulled.
test_failed_registrations() {
	up
	fault_arm fail_reg
	shared-io write "$MNT/data" data
	assert_fired fail_reg
	fault_arm fail_reg
	read_into buffer
	assert_eq "$(rise read_reqs_received)" 1 read_reqs_received
	assert_eq "$(rise reconnects)" 0 reconnects
}

# Eight servers, and so eight connections.  Each has a request, and they come in
# the order of the stripes.
test_two_slots_for_eight_connections() {
	load_module rio flow_slots=2
	cluster_up 8
	direct_file $((8 * MiB))
	counters_mark
	trace_start rio/rio_msg_send rio/rio_frame_send
	stop_servers
	start_reader buffer $((8 * MiB))
	wait_for 20 has_risen loans_sent 2
	assert_eq "$(rise loans_sent)" 2 "the loans while the servers are stopped"
	continue_servers
	assert_has_read "$IO" buffer
	trace_stop

	assert_ge "$(rise slot_waits)" 6 slot_waits
	grep -oP 'rio_msg_send.* \Kchan=\S+(?=.* len=72$)' trace >asked
	grep -oP 'rio_frame_send.* \Kchan=\S+(?= LOAN)' trace >lent
	# Two that get their slots together may send in either order.
	awk 'NR == FNR { place[$1] = NR; next }
	     place[$1] > FNR + 1 { passed++ }
	     END { exit passed || FNR != 8 }' asked lent ||
		fail "out of turn: $(paste asked lent)"
}

# busy_server: it has one flow slot, and a read of $MNT holds that.
busy_server() {
	restart_server --flow-slots 1 --threads 1
	server_fault_arm 0 delay_reply "$1"
	start_reader holder $SIZE
	HOLDER=$IO
	wait_for 20 server_has_fired 0 delay_reply
}

was_told_busy() {
	(($(counter busy_received "$1") >= $2))
}

# The waiter backs off, is not timed out, and small reads go on meanwhile.
test_busy_server() {
	up
	mount_again other fastpath=require,rpc_timeout=0.5
	busy_server "ms=$((4000 * SLOWDOWN))"
	read_into buffer read other/data &
	wait_for 20 was_told_busy other 3
	dd if=other/data of=/dev/null bs=4k count=1 iflag=direct status=none
	is_waiting $HOLDER || fail "the small read has waited for the slot"
	wait $!
	assert_has_read $HOLDER holder
	assert_le "$(counter busy_received other)" $((20 + 4 * SLOWDOWN)) busy_received
	assert_eq "$(counter grants_received other)" 1 grants_received
	assert_eq "$(counter rpc_timeouts other)" 0 rpc_timeouts
}

test_idle_grant_is_taken_back() {
	local took_back='took back a flow slot that it has not used' daemon

	up fastpath=require
	mount_again other fastpath=off
	daemon=$(pgrep -nf 'riofs mount .* other')
	busy_server "ms=$((5000 + 3000 * SLOWDOWN))"
	read_into buffer read other/data &
	wait_for 20 was_told_busy other 1
	stop_process "$daemon"
	defer kill -CONT "$daemon"
	assert_has_read $HOLDER holder
	assert_match "$(server_log 0)" 'all 1 flow slots have been taken for 5 s'
	assert_eq "$(server_log 0 | grep -c "$took_back")" 0 "those taken under a loan"

	read_into second
	assert_match "$(server_log 0)" "$took_back"
	kill -CONT "$daemon"
	wait $!
}

# Each server has ten chunks, and the stopped one's window takes eight.
test_stopped_server_spares_another() {
	cluster_up 2 peer_timeout=1h
	direct_file $((20 * MiB))
	counters_mark
	stop_process "$(server_pid 0)"
	start_reader buffer $((20 * MiB))
	wait_for 30 has_risen replies_received 10
	assert_eq "$(rise loans_sent)" 18 loans_sent
	continue_servers
	assert_has_read "$IO" buffer
}
