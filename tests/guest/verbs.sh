# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# rdma_core/ when the device is slow, refuses something or goes away.

# shellcheck source=tests/guest/lib-echo.sh
. "$TOP/tests/guest/lib-echo.sh"
# shellcheck source=tests/guest/lib-fault.sh
. "$TOP/tests/guest/lib-fault.sh"

LONG+=(every_allocation_fails)
DEADLINES["every_allocation_fails"]=600

# fails_cleanly POINT SKIP REGEX: a stream of large messages ends with REGEX in
# the log, nothing is left of it, and the next one works.
fails_cleanly() {
	local before

	load_module rio strict=1
	listener_start "$ECHO"
	before=$(kernel_objects)
	fault_arm "$1" "skip=$2"
	assert_fails "allocate memory" load_module rio_echo "connect=$ECHO" \
		wire=v1 size=64k count=50 depth=8
	assert_fired "$1"
	assert_match "$(dmesg)" "rio_echo: $ECHO: $3"
	wait_for 20 has_kernel_objects "$before"
	kernel_connects "$ECHO" 64,65536
}

test_post_fails() {
	fails_cleanly fail_post 10 "cannot post a work request"
}

test_receive_post_fails() {
	fails_cleanly fail_recv 30 "cannot post a receive"
}

test_registration_fails() {
	fails_cleanly fail_reg 10 "a message failed"
}

# walk_allocations STEP: fails each STEPth allocation of a listener and of both
# ends of a connection, until there is none left to fail.
walk_allocations() {
	local before skip

	load_module rio strict=1 register_reads=1
	before=$(kernel_objects)
	for ((skip = 0; ; skip += $1)); do
		fault_arm fail_alloc skip=$skip
		load_module rio_echo "listen=$ECHO" "connect=$ECHO" 2>error &&
			break
		assert_fired fail_alloc
		assert_match "$(<error)" "allocate memory|refused"
	done
	assert_eq "$(fault_fired fail_alloc)" 0 "the faults that went unnoticed"
	# Each link has over 100 frames to allocate and map, and over 40 keys.
	assert_ge $skip 600 "the number of allocations"
	rmmod rio_echo
	wait_for 20 has_kernel_objects "$before"
}

test_allocations_fail() {
	walk_allocations 47
}

test_every_allocation_fails() {
	walk_allocations 1
}

# T21.  A READ goes on under another key; a body to lend is copied.
test_short_registration() {
	load_module rio strict=1 register_reads=1
	listener_start "$ECHO"
	fault_arm short_reg
	kernel_connects "$ECHO" 65536 layout=pages offset=100
	assert_fired short_reg
	assert_match "$(dmesg)" "sends_copied=1"
	assert_eq "$(strict_count sink_reads)" 1 "the number of READs"

	fault_arm short_reg skip=1 times=2
	kernel_connects "$ECHO" 65536 layout=pages offset=100
	assert_eq "$(fault_fired short_reg)" 2
	assert_eq "$(strict_count sink_reads)" 3 "the number of READs"
}

test_slow_read_is_logged() {
	local line="rio: $RIG_ADDR:[0-9]+: slow RDMA READ on $RIG_DEVICE"
	local connector

	load_module rio slow_ms=0
	load_module rio_echo "listen=$ECHO"
	fault_arm hold_read ms=600000
	connector "$ECHO" --size 64k --count 20 --depth 8 &
	connector=$!
	wait_for 30 has_fired hold_read
	echo 1000 >/sys/module/rio/parameters/slow_ms
	wait_for 10 is_logged "$line: still pending after [0-9]{4,} ms"
	fault_disarm hold_read
	wait $connector
	assert_settled connector
	assert_match "$(dmesg)" "$line: completed after [0-9]{4,} ms"
	# All the READs behind it were slow too.
	assert_le "$(dmesg | grep -c 'slow .*completed')" "$SLOWDOWN" "the lines"
}

is_quiet() {
	wire_mark
	sleep 0.2
	(($(wire_bytes) == WIRE_MARK))
}

# pause_between_signals PID: stops it; the latest SEND to it must be unsignaled.
pause_between_signals() {
	kill -CONT "$1"
	sleep 0.1
	stop_process "$1"
	wait_for 10 is_quiet
	(($(strict_count requests) % 16))
}

# The last SENDs of an idle link are unsignaled, and stay unretired.
test_idle_link_is_not_slow() {
	load_module rio strict=1 slow_ms=0
	load_module rio_echo "listen=$ECHO"
	rio-echo --connect "$ECHO" --size 100 --count 10000000 &
	wait_for 30 pause_between_signals $!
	echo 1 >/sys/module/rio/parameters/slow_ms
	# Two rounds of the worker that looks.
	sleep 2.5
	! is_logged "slow" || fail "$(dmesg)"
}

test_rmmod_during_a_hold() {
	local start

	load_module rio strict=1
	load_module rio_echo "listen=$ECHO"
	fault_arm hold_read ms=600000
	rio-echo --connect "$ECHO" --size 64k --count 20 --depth 8 &
	wait_for 30 has_fired hold_read
	start=$SECONDS
	rmmod rio_echo rio
	assert_le $((SECONDS - start)) $((10 * SLOWDOWN)) "the seconds for rmmod"
	wait $! && fail "the connector did not notice"
	has_exited $!
}

# T19
test_listener_comes_back() {
	load_module rio
	load_module rio_echo "listen=$ECHO"
	device_remove
	device_add
	wait_for 10 is_logged "listening on $ECHO again"
	user_connects "$ECHO" 100,65536
}

# T18.  The connection manager reports a moved address when a bond fails over.
test_listener_follows_a_bond() {
	local address=10.74.71.1 port

	modprobe bonding max_bonds=0
	ip link add bond9 type bond mode active-backup fail_over_mac active
	defer ip link delete bond9
	for port in port1 port2; do
		ip link add $port type dummy
		defer ip link delete $port
		ip link set $port master bond9
	done
	ip address add $address/24 dev bond9
	ip link set bond9 up
	rdma link add bonded type "$RIG_DRIVER" netdev bond9
	defer rdma link delete bonded

	load_module rio
	wait_for 10 load_module rio_echo listen=$address:7500
	ip link set bond9 type bond active_slave port2
	wait_for 10 is_logged "address change.*listening on $address:7500 again"
	user_connects $address:7500 100,65536
}

test_poll_in_a_worker() {
	load_module rio poll_softirq=0
	kernel_connects "$ECHO" 100,9000,300000 "listen=$ECHO" count=10 depth=8
}
