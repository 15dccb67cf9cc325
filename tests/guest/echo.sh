# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# rio_echo.ko against the userspace transport, in both roles.

# shellcheck source=tests/guest/lib-echo.sh
. "$TOP/tests/guest/lib-echo.sh"

kernel_connects_at_every_size() {
	load_module rio
	listener_start "$1"
	kernel_connects "$1" "$SMALL_SIZES,$HUGE_SIZES"
	listener_stop
	assert_settled listener
}

kernel_listens_at_every_size() {
	load_module rio
	load_module rio_echo "listen=$1"
	user_connects "$1" "$SMALL_SIZES,$HUGE_SIZES"
	user_connects "$1" "$SMALL_SIZES" --offset 4095 --inline 120
	user_connects "$1" "$SMALL_SIZES" --inline 8152 --no-windows
}

test_kernel_connects() {
	kernel_connects_at_every_size "$ECHO"
}

test_kernel_connects_ipv6() {
	kernel_connects_at_every_size "$ECHO6"
}

test_kernel_listens() {
	kernel_listens_at_every_size "$ECHO"
}

test_kernel_listens_ipv6() {
	kernel_listens_at_every_size "$ECHO6"
}

test_kernel_to_kernel() {
	load_module rio
	kernel_connects "$ECHO" "$SMALL_SIZES,$HUGE_SIZES" "listen=$ECHO"
}

# Starting mid-page, a body of 512 pages touches 513.
test_mid_page_starts_and_gaps() {
	load_module rio
	listener_start "$ECHO"
	every_shape "$SMALL_SIZES,2097175,2097176"
	kernel_connects "$ECHO" 4194304 layout=gaps offset=100
}

test_shrunken_device_limits() {
	local sizes

	sizes=$SMALL_SIZES,$(around 16408),1048576
	load_module rio max_reg_pages=4 max_sge=1
	listener_start "$ECHO"
	every_shape "$sizes"
	listener_stop
	load_module rio_echo "listen=$ECHO"
	user_connects "$ECHO" "$sizes" --offset 100
}

# Live and discarded requests alternate, and the peer checks the acks' order.
test_discards_and_holds() {
	local q

	load_module rio
	load_module rio_echo "listen=$ECHO"
	for q in 2 8 128; do
		connector "$ECHO" --size 100,64k,20000 --count 100 --depth 200 \
			--discard-every 2 --hold-every 5 --queue-depth $q
		assert_eq "$(count_of connector echoes)" 150
		assert_eq "$(count_of connector read_acks_received)" 200
		assert_settled connector
	done
	rmmod rio_echo

	listener_start "$ECHO" --hold-every 3
	kernel_connects "$ECHO" 100,65536 count=100 depth=64
	listener_stop
	assert_ge "$(count_of listener holds)" 50
}

test_rmmod_under_load() {
	local sizes pids pid

	load_module rio
	for _ in 1 2 3; do
		load_module rio_echo "listen=$ECHO"
		pids=()
		for sizes in 24,4096 9000,64k 1M,100; do
			rio-echo --connect "$ECHO" --size $sizes --count 1000000 \
				--depth 16 2>>connectors.log &
			pids+=($!)
		done
		wait_for 30 has_objects qp 3
		wire_mark
		wait_for 30 is_flowing
		rmmod rio_echo
		for pid in "${pids[@]}"; do
			wait "$pid" && fail "a connector did not notice"
		done
	done
	assert_eq "$(grep -c "^rio-echo: $ECHO: " connectors.log)" 9
	rmmod rio
	assert_eq "$(rdma -j resource show qp | jq 'map(select(.type == "RC"))')" []
}

test_listener_dies_under_load() {
	local insmod

	load_module rio
	listener_start "$ECHO"
	wire_mark
	load_module rio_echo "connect=$ECHO" size=256k count=1000000 depth=16 &
	insmod=$!
	wait_for 30 is_flowing
	kill -KILL "$LISTENER"
	wait $insmod && fail "insmod succeeded"
	assert_match "$(dmesg)" "rio_echo: $ECHO: "
}

test_nobody_listens() {
	load_module rio
	assert_fails "refused" load_module rio_echo "connect=$ECHO"
	assert_match "$(dmesg)" "rio_echo: $ECHO: .*listen"
}
