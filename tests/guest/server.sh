# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Faults in the chunk server and in the daemon's transport, under a mount.

# shellcheck source=tests/guest/lib-server-fault.sh
. "$TOP/tests/guest/lib-server-fault.sh"

LONG+=(late_reply_is_acked_fast dropped_reply_is_retried_slow)
LONG+=(failed_allocation_is_acked_slow failed_posts_reconnect_slow)
LONG+=(held_client_hears_life_slow)
LONG+=(held_client_hears_life_fast)

# up fast|slow [MOUNT_OPTIONS]: one server, with the files "data" and "other".
# No ping takes a fault, unless the options say otherwise.
up() {
	local options=wire=v1,peer_timeout=1h${2:+,$2}

	if [[ $1 == fast ]]; then
		cluster_up 1 "$options"
	else
		start_cluster 1 "fastpath=off,$options"
	fi
	random_file data $((256 * KiB))
	cp data "$MNT/data"
	cp data "$MNT/other"
	sync "$MNT/data" "$MNT/other"
}

# seconds N: in this variant's time, as milliseconds.
seconds() {
	echo $(($1 * 1000 * SLOWDOWN))
}

# read_back [NAME]
read_back() {
	dd if="$MNT/${1:-data}" bs=1M iflag=direct status=none | cmp - data
}

# write_data [NAME]
write_data() {
	dd if=data of="$MNT/${1:-data}" bs=1M oflag=direct conv=notrunc \
		status=none
}

renew_data() {
	random_file data $((256 * KiB))
}

# stats_say JQ_CONDITION
stats_say() {
	riofs stats --json "$MNT" | jq -e "$1" >/dev/null
}

assert_stats() {
	stats_say "$1" || fail "not $1: $(riofs stats --json "$MNT")"
}

assert_server_holds_nothing() {
	wait_for 20 server_counters_say 0 '.requests + .buffer_bytes == 0'
}

# T1
late_reply_is_acked() {
	up "$1" "rpc_timeout=$(seconds 1)ms"
	server_fault_arm 0 delay_reply "ms=$(seconds 2)"
	read_back
	assert_server_fired 0 delay_reply
	wait_for 20 stats_say '.read_reqs_discarded > 0'
	read_back
	assert_server_saw_every_ack 0
	assert_stats '.rpc_timeouts > 0 and .reconnects == 0'
	assert_server_holds_nothing
}

test_late_reply_is_acked_fast() { late_reply_is_acked fast; }
test_late_reply_is_acked_slow() { late_reply_is_acked slow; }

# T1, T2: the retry's reply is read at once, and its ack waits for the first.
test_held_read_in_the_daemon() {
	up slow "rpc_timeout=$(seconds 1)ms"
	server_fault_arm daemon hold_read "ms=$(seconds 4)"
	read_back
	assert_server_fired daemon hold_read
	assert_stats '.read_acks_sent < .read_reqs_received'
	assert_server_saw_every_ack 0
	assert_stats '.rpc_timeouts > 0 and .reconnects == 0'
	assert_match "$(<"$CLUSTER/mount.log")" \
		"$RIG_ADDR:7470: slow: an RDMA READ has not completed after [0-9]+ ms"
}

dropped_reply_is_retried() {
	up "$1" "rpc_timeout=$(seconds 1)ms"
	renew_data
	server_fault_arm 0 drop_reply
	write_data
	assert_server_fired 0 drop_reply
	server_fault_arm 0 drop_reply
	read_back
	assert_server_fired 0 drop_reply
	assert_stats '.rpc_timeouts >= 2 and .reconnects == 0'
	assert_server_holds_nothing
}

test_dropped_reply_is_retried_fast() { dropped_reply_is_retried fast; }
test_dropped_reply_is_retried_slow() { dropped_reply_is_retried slow; }

# T3, T5: the write that finds no memory is behind one whose READ is slow.
failed_allocation_is_acked() {
	up "$1" "rpc_timeout=$(seconds 4)ms"
	renew_data
	server_fault_arm 0 hold_read "ms=$(seconds 3)"
	write_data &
	wait_for 20 server_has_fired 0 hold_read
	server_fault_arm 0 fail_alloc
	write_data other
	wait $!
	assert_server_fired 0 fail_alloc
	read_back
	read_back other
	assert_eq "$(server_counter 0 read_reqs_discarded)" 1 "the discards"
	assert_stats '.read_acks_received == .read_reqs_sent and
		.read_acks_out_of_order + .reconnects == 0'
	assert_server_holds_nothing
	assert_match "$(server_log 0)" \
		"$RIG_ADDR:[0-9]+: slow: an RDMA READ has not completed after"
}

test_failed_allocation_is_acked_fast() { failed_allocation_is_acked fast; }
test_failed_allocation_is_acked_slow() { failed_allocation_is_acked slow; }

# survives WHO POINT: a write, and then a read, each meet the fault.  It fires
# twice, since a probe of an idle connection may take it once.
survives() {
	renew_data
	server_fault_arm "$1" "$2" times=2
	write_data
	assert_server_fired "$1" "$2"
	server_fault_arm "$1" "$2" times=2
	read_back
	assert_server_fired "$1" "$2"
}

failed_posts_reconnect() {
	up "$1"
	survives 0 fail_post
	survives 0 fail_reg
	assert_stats '.reconnects >= 4'
	assert_server_holds_nothing
}

test_failed_posts_reconnect_fast() { failed_posts_reconnect fast; }
test_failed_posts_reconnect_slow() { failed_posts_reconnect slow; }

test_faults_in_the_daemon() {
	up slow "rpc_timeout=$(seconds 1)ms"
	server_fault_arm daemon fail_alloc
	read_back
	assert_server_fired daemon fail_alloc
	assert_stats '.reconnects == 0'
	survives daemon fail_post
	survives daemon fail_reg
	assert_stats '.reconnects >= 4'
	assert_server_holds_nothing
}

# T6
test_unacked_reply_is_freed() {
	up slow rpc_timeout=1h
	restart_server --client-timeout "$(seconds 2)ms"
	server_fault_arm daemon hold_read ms=3600000
	read_back &
	wait_for 20 server_has_fired daemon hold_read
	wait_for 20 has_exited $!
	wait $!
	assert_match "$(server_log 0)" \
		"closed a connection: $RIG_ADDR:[0-9]+: a message is not acknowledged"
	assert_server_holds_nothing
}

test_read_that_never_ends_is_given_up() {
	up slow rpc_timeout=1h
	restart_server --client-timeout "$(seconds 2)ms"
	renew_data
	server_fault_arm 0 hold_read ms=3600000
	write_data &
	wait_for 20 has_exited $!
	wait $!
	assert_server_fired 0 hold_read
	assert_match "$(server_log 0)" \
		'closed a connection: [0-9.:]+ an RDMA READ has not completed'
	read_back
}

# T13
test_stopped_server_is_found_by_pings() {
	up slow "rpc_timeout=1h,peer_timeout=$(seconds 2)ms"
	wait_for 20 stats_say '.pings_sent > 5'
	assert_stats '.peers_declared_dead == 0'
	stop_servers
	defer continue_servers
	read_back &
	wait_for 3 stats_say '.peers_declared_dead == 1'
	continue_servers
	wait $!
	assert_stats '.reconnects == 1 and .requests_expired == 0'
}

# T13: it owes the server nothing, and its device still acks.
test_stopped_idle_client_is_dropped() {
	up slow
	restart_server --client-timeout 1
	read_back
	assert_eq "$(server_counter 0 sessions)" 1 "the sessions"
	stop_process "$(daemon_pid)"
	defer kill -CONT "$(daemon_pid)"
	wait_for 20 server_counters_say 0 '.sessions == 0'
	kill -CONT "$(daemon_pid)"
	read_back
}

# Behind a slow disk the server holds the client's input, pings included.
held_client_hears_life() {
	up "$1" "rpc_timeout=1h,peer_timeout=$(seconds 2)ms"
	server_fault_arm 0 delay_reply times=64 "ms=$(seconds 5)"
	fio --name=read --filename="$MNT/data" --rw=read --direct=1 --bs=2k \
		--ioengine=libaio --iodepth=128 --output=fio.log &
	wait_for 30 server_counters_say 0 '.requests == 64'
	wait $!
	assert_stats '.peers_declared_dead + .reconnects == 0'
}

test_held_client_hears_life_fast() { held_client_hears_life fast; }
test_held_client_hears_life_slow() { held_client_hears_life slow; }
