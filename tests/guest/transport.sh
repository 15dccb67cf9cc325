# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The userspace transport, against itself.

# shellcheck source=tests/guest/lib-echo.sh
. "$TOP/tests/guest/lib-echo.sh"

# echo_every_size ADDRESS [OPTION...]: the options are for both ends.
echo_every_size() {
	local sizes=$SMALL_SIZES,$HUGE_SIZES

	listener_start "$@"
	wire_mark
	connector "$@" --size "$sizes" --depth 4
	assert_crossed $((2 * (${sizes//,/+})))
	assert_eq "$(count_of connector echoes)" "$(count_sizes "$sizes")"
	assert_settled connector
	connector "$@" --size "$SMALL_SIZES" --offset 4095 --inline 120
	connector "$@" --size "$SMALL_SIZES" --offset 1 --inline 8152
	listener_stop
	assert_settled listener
}

test_sizes() {
	echo_every_size "$ECHO"
}

test_sizes_ipv6() {
	echo_every_size "$ECHO6"
}

test_sizes_without_windows() {
	echo_every_size "$ECHO" --no-windows
}

# Without windows, only a protection domain keeps peers from each other's keys.
test_own_domain_without_windows() {
	listener_start "$ECHO" --no-windows
	for _ in 1 2; do
		connector "$ECHO" --count 1000000 &
	done
	wait_for 30 has_objects qp 4
	# librdmacm has one more in each of the three processes.
	assert_eq "$(objects pd)" 7 "the number of protection domains"
}

test_discards_and_holds() {
	local q

	listener_start "$ECHO" --hold-every 7
	for q in 2 8 128; do
		connector "$ECHO" --size 100,64k,20000 --count 100 --depth 200 \
			--discard-every 2 --hold-every 5 --queue-depth $q
		assert_eq "$(count_of connector echoes)" 150
		assert_settled connector
	done
	listener_stop
	assert_settled listener
	assert_eq "$(count_of listener read_reqs_discarded)" 300
	assert_ge "$(count_of listener holds)" 100
}

test_replies_carry_the_credits() {
	listener_start "$ECHO"
	connector "$ECHO" --size 4096 --count 500 --depth 8
	listener_stop
	assert_eq "$(count_of listener noops_sent)" 0
}

test_exhausted_pools() {
	listener_start "$ECHO" --pool 8
	connector "$ECHO" --pool 8 --size 3M,24,9000 --count 6 --depth 18 \
		--inline 5000
	connector "$ECHO" --pool 8 --size 8M
	assert_eq "$(count_of connector echoes)" 1
}

# T12: the busy one never leaves the pool empty, and the other needs all of it.
test_busy_connection_starves_nobody() {
	listener_start "$ECHO" --pool 8
	wire_mark
	rio-echo --connect "$ECHO" --size 64k --count 100000000 --depth 64 &
	wait_for 30 is_flowing
	connector "$ECHO" --size 100,8M &
	wait_for 30 has_exited $!
	wait $!
	assert_eq "$(count_of connector echoes)" 2
}

test_api() {
	rio-check "$ECHO"
}

test_killed_peer_costs_only_its_connection() {
	local victim survivor

	listener_start "$ECHO"
	wire_mark
	rio-echo --connect "$ECHO" --size 256k --count 1000000 --depth 16 &
	victim=$!
	wait_for 30 is_flowing
	connector "$ECHO" --size 100,64k --count 200 --depth 8 &
	survivor=$!
	kill -KILL $victim
	wait $survivor
	wait_for 20 has_objects qp 0
	assert_eq "$(objects mr) $(objects cq)" "0 0" "keys and CQs left"
	listener_stop
}

wakeups() {
	awk '/ctxt_switches/ { n += $2 } END { print n }' "/proc/$1/status"
}

is_asleep() {
	local before

	before=$(wakeups "$1")
	sleep 1
	[[ $(wakeups "$1") == "$before" ]] &&
		grep -q '^State:.*sleeping' "/proc/$1/status"
}

test_idle_listener_sleeps() {
	listener_start "$ECHO" --spin 10000
	wire_mark
	rio-echo --connect "$ECHO" --count 100000000 &
	wait_for 30 is_flowing
	stop_process $!
	wait_for 10 is_asleep "$LISTENER"
	has_objects qp 2 || fail "the connection is gone"
}

test_connection_limit() {
	listener_start "$ECHO" --max-conns 1
	rio-echo --connect "$ECHO" --count 100000000 &
	wait_for 30 has_objects qp 2
	assert_fails "$ECHO: rejected: .*out of connections" connector "$ECHO"
	kill -KILL $!
	wait_for 20 has_objects qp 0
	connector "$ECHO"
}

test_errors() {
	assert_fails "$ECHO: nobody is listening" connector "$ECHO"
	assert_fails "127.0.0.1:7500: no RDMA device" \
		rio-echo --listen 127.0.0.1:7500
	assert_fails "127.0.0.1:7500: no RDMA device" connector 127.0.0.1:7500
	assert_fails "memlock limit is 64 KiB.* needs 196608 KiB.*ulimit -l" \
		prlimit --memlock=65536 setpriv --bounding-set -ipc_lock \
		rio-echo --listen "$ECHO"

	listener_start "$ECHO"
	assert_fails "$ECHO: the address is in use" rio-echo --listen "$ECHO"
}

restore_device() {
	[[ -e /sys/class/infiniband/$RIG_DEVICE ]] || device_add
}

# A removal that waits cannot be killed, so the test does not wait with it.
remove_device_promptly() {
	defer restore_device
	device_remove &
	wait_for 10 has_exited $!
	wait $!
}

is_listening_again() {
	(($(grep -c 'listening again' listener.log) == $1))
}

# T19: under load, and then while idle.
test_device_removal() {
	local connector

	listener_start "$ECHO"
	wire_mark
	rio-echo --connect "$ECHO" --size 64k --count 1000000 --depth 8 &
	connector=$!
	wait_for 30 is_flowing

	remove_device_promptly
	wait $connector && fail "the connector did not notice"
	assert_fails "no RDMA device.*rdma link add" connector "$ECHO"
	assert_match "$(<listener.log)" "$ECHO: its RDMA device was removed"
	device_add
	wait_for 10 is_listening_again 1
	connector "$ECHO" --size 100,64k

	remove_device_promptly
	device_add
	wait_for 10 is_listening_again 2
	connector "$ECHO" --size 100,64k
	listener_stop
}

# It has no id on the device, so the connection manager tells it nothing.
test_device_removal_under_a_wildcard_listener() {
	listener_start 0.0.0.0:7500
	connector "$ECHO" --size 100,64k
	wait_for 20 has_objects qp 0
	remove_device_promptly
	device_add
	connector "$ECHO" --size 100,64k
	listener_stop
}
