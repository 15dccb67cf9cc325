# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The way down (T14), and the way up again (T16).  rio.ko warns at its removal
# if one of its objects is left.

# shellcheck source=tests/guest/lib-kio.sh
. "$TOP/tests/guest/lib-kio.sh"
# shellcheck source=tests/guest/lib-echo.sh
. "$TOP/tests/guest/lib-echo.sh"

LONG+=(1000_aborts)
DEADLINES[1000_aborts]=600

device_objects() {
	rdma resource show "$RIG_DEVICE"
}

device_objects_are() {
	[[ $(device_objects) == "$1" ]]
}

# abort_cycles COUNT SEED
abort_cycles() {
	local before

	load_module rio
	before=$(device_objects)
	load_module rio_api_test addr="$RIG_ADDR" name=cycles cycles="$1" \
		seed="$2" || fail "$(dmesg | tail)"
	rmmod rio_api_test
	dmesg | grep 'rio_api_test: '
	wait_for 10 device_objects_are "$before"
}

test_aborts() { abort_cycles "$(scaled 60)" "${RIOFS_SEED:-1}"; }
test_1000_aborts() { abort_cycles 1000 "${RIOFS_SEED:-$RANDOM}"; }

# rmmod_under_load COMMAND: it runs while reads and writes are in flight.
rmmod_under_load() {
	local before load

	before=$(device_objects)
	cluster_up 2 timeout=$((2 * SLOWDOWN))
	counters_mark
	fio --directory="$MNT" --size=1m --bsrange=4k-256k --rw=randrw --thread \
		--time_based --runtime=600 --iodepth=16 --ioengine=io_uring \
		--name=direct --direct=1 --name=cached >fio.log 2>&1 &
	load=$!
	wait_for 60 has_risen replies_received 20
	assert_fails 'in use' rmmod kio

	"$1"
	umount -l "$MNT"
	kill -KILL $load
	wait_for 30 rmmod kio 2>/dev/null
	rmmod rio
	continue_servers
	cluster_down
	wait_for 10 device_objects_are "$before"
}

test_rmmod_kio_under_load() { rmmod_under_load true; }
test_rmmod_kio_with_stopped_servers() { rmmod_under_load stop_servers; }

# The READ's completion is due in a link that has gone.
test_rmmod_during_a_held_read() {
	load_module rio
	load_module rio_echo "listen=$ECHO"
	fault_arm hold_read $HELD
	connector "$ECHO" --size 64k --count 100 --depth 16 || exit &
	wait_for 20 has_fired hold_read
	rmmod rio_echo rio
	! wait $! || fail "the connector did not notice"
}

# The echo needs a copy, which cannot be begun, or cannot be finished.
test_copy_without_memory() {
	local skip

	load_module rio max_reg_pages=4
	load_module rio_echo "listen=$ECHO"
	for skip in 0 2; do
		wire_mark
		connector "$ECHO" --size 64k --count 1000000 --depth 1 || exit &
		wait_for 30 is_flowing
		fault_arm fail_alloc skip=$skip times=-1
		! wait $! || fail "the connector succeeded"
		assert_fired fail_alloc
		fault_disarm fail_alloc
	done
	connector "$ECHO" --size 64k
}

# T16: the old connection dies with its credits spent and its keys lent.
test_reconnect_starts_afresh() {
	local writer

	cluster_up 1 wire=v1,rpc_timeout=600,peer_timeout=600
	direct_file $((12 * MiB))
	random_file buffer $((12 * MiB))
	counters_mark
	stop_servers
	start_io write buffer
	writer=$IO
	wait_for 20 has_risen read_reqs_sent 8
	trace_start rio/rio_frame_send
	kill_process "$(server_pid 0)"
	cluster_up 1 wire=v1,rpc_timeout=600,peer_timeout=600
	wait_for 20 has_exited $writer
	wait $writer
	trace_stop

	assert_match "$(grep -m 1 rio_frame_send trace)" 'IMMEDIATE .* send_credits=7 '
	assert_match "$(grep -m 1 READ_REQ trace)" ' xid=1 '
	assert_eq "$(counter rpc_timeouts)" 0 rpc_timeouts
	assert_same buffer "$MNT/data"
	assert_server_saw_every_ack 0
}
