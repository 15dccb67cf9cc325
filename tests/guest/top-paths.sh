# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# riofs top, with a server that has an address on each of two links.

# shellcheck source=tests/guest/lib-fabric.sh
. "$TOP/tests/guest/lib-fabric.sh"
# shellcheck source=tests/guest/lib-monitor.sh
. "$TOP/tests/guest/lib-monitor.sh"

GUESTS=2
LINKS=2
LONG+=(a_link_is_cut)

SERVERS=(0)
SERVER_HOSTS=("$SERVER_ADDR" "$SERVER_ADDR2")
TOP_INTERVAL=1s

client_a_link_is_cut() {
	local mount fio

	defer rig-switch heal
	fabric_up
	fio --direct=1 --thread --size=1m --rw=randwrite --bs=4k --rate_iops=20 \
		--time_based --runtime=1h --name=fast --directory=fast \
		--name=slow --directory=slow >fio.log &
	fio=$!
	for mount in "${MOUNTS[@]}"; do
		wait_for 40 top_shows '[.servers[0].paths[]? |
			select(.write.iops > 0 and .write.p50_seconds > 0)] |
			length == 2' "$mount"
		assert_top ".servers[0].paths[1].remote == \"$SERVER_ADDR2:7470\""
	done
	rig-switch --link 1 cut all all
	for mount in "${MOUNTS[@]}"; do
		wait_for 40 top_shows '.servers[0] | .state == "up" and (.paths |
			.[0].connections == 0 and .[0].write.iops == 0 and
			.[1].write.iops > 0)' "$mount"
		riofs top "$mount" --updates 1 | tee table
		assert_match "$(<table)" ">$SERVER_ADDR:7470 +closed"
	done
	rig-switch heal
	kill -INT $fio
	wait $fio || true
	fabric_down
}

define_client_tests
