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
LONG+=(a_link_is_cut a_path_is_removed)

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

# lists_paths MOUNT N: after a write.
lists_paths() {
	dd if=/dev/zero of="$1/$1" bs=4k count=1 oflag=direct status=none
	TOP_INTERVAL=100ms top_shows ".servers[0].paths | length == $2" "$1"
}

# Another interface on the server's subnet is a path, even if it leads nowhere.
client_a_path_is_removed() {
	local mount

	ip link add spare type veth peer spare-end
	defer ip link delete spare
	ip link set spare-end up
	ip link set spare up
	ip address add "${CLIENT_ADDR%.*}.50/24" dev spare metric 10
	fabric_up
	for mount in "${MOUNTS[@]}"; do
		wait_for 20 lists_paths "$mount" 3
	done
	ip address flush dev spare
	on_server servers_end
	on_server servers_start
	# The kernel learns of its paths with a table, which a new daemon sends.
	kill_process "$(<fast.pid)"
	riofs mount config fast --log-file "$SCRATCH/fast.log" \
		--pid-file "$SCRATCH/fast.pid" -o local=off,connections=1
	for mount in "${MOUNTS[@]}"; do
		wait_for 20 lists_paths "$mount" 2
	done
	fabric_down
}

define_client_tests
