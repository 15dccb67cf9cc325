# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# T19: the RDMA device is removed under load, on either side of the link.

# shellcheck source=tests/guest/lib-echo.sh
. "$TOP/tests/guest/lib-echo.sh"
# shellcheck source=tests/guest/lib-fabric.sh
. "$TOP/tests/guest/lib-fabric.sh"
# shellcheck source=tests/guest/lib-load.sh
. "$TOP/tests/guest/lib-load.sh"

GUESTS=2
DEADLINE=180
LONG+=(returns)
LONG+=(stays_away)

ECHO=$SERVER_ADDR:7500

client_returns() {
	local side mount
	local -A before

	fabric_up checksum=off
	load_start 1024
	load_advances 30 1
	for side in client server; do
		for mount in "${MOUNTS[@]}"; do
			before[$mount]=$(counter reconnects "$mount")
		done
		on $side device_remove_in_time
		on $side device_add
		load_advances 40
		for mount in "${MOUNTS[@]}"; do
			assert_ge "$(counter reconnects "$mount")" \
				$((before[$mount] + 1)) "the $mount mount's reconnects"
		done
	done
	load_stop 30
	mounts_say 1 "$SERVER_ADDR:747[01]: the RDMA device (was removed|is gone)"
	fabric_down
}

read_until_error() {
	while dd if="$1/data" of=/dev/null bs=1M iflag=direct status=none; do
		: >"$1.reading"
	done 2>"$1.error"
}

# io_fails_without_device client|server
io_fails_without_device() {
	local mount readers=()

	for mount in "${MOUNTS[@]}"; do
		rm -f "$mount.reading"
		read_until_error "$mount" &
		readers+=($!)
		wait_for 30 test -e "$mount.reading"
	done
	on "$1" device_remove_in_time
	wait_for 20 has_exited "${readers[0]}"
	wait_for 20 has_exited "${readers[1]}"
	for mount in "${MOUNTS[@]}"; do
		assert_match "$(<"$mount.error")" 'Input/output error'
	done
	on "$1" device_add
	for mount in "${MOUNTS[@]}"; do
		wait_for 30 dd if="$mount/data" of=copy bs=1M iflag=direct status=none
		assert_same data copy
	done
}

client_stays_away() {
	fabric_up timeout=$((3 * SLOWDOWN))
	random_file data $((2 * MiB))
	dd if=data of=slow/data bs=1M conv=fsync status=none
	io_fails_without_device client
	io_fails_without_device server
	fabric_down
}

client_under_kernel_listener() {
	local flood

	on_server load_module rio
	on_server load_module rio_echo "listen=$ECHO"
	wire_mark
	rio-echo --connect "$ECHO" --size 256k --count 1000000 --depth 8 \
		2>flood.log &
	flood=$!
	wait_for 30 is_flowing

	on_server device_remove_in_time
	wait_for 20 has_exited $flood
	assert_match "$(<flood.log)" "$ECHO: ."
	on_server device_add
	on_server wait_for 20 is_listening 7500
	connector "$ECHO" --size 24,4096,1M
}

define_client_tests
