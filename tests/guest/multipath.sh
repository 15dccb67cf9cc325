# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# A server with an address on each of two links, and a mount on each path.

# shellcheck source=tests/guest/lib-fabric.sh
. "$TOP/tests/guest/lib-fabric.sh"

GUESTS=2
LINKS=2
DEADLINE=240
LONG+=(first_link_is_cut second_devices_are_removed small_frames_and_no_loans)
LONG+=(stopped_server_costs_no_path echo_modules_lose_a_link)
LONG+=(mounts_without_the_first_link)

SERVERS=(0)
SERVER_HOSTS=("$SERVER_ADDR" "$SERVER_ADDR2")
PAUSE_MAX_MS=$((3000 * SLOWDOWN))

# has_paths N: on both mounts.
has_paths() {
	local mount

	for mount in "${MOUNTS[@]}"; do
		(($(counter paths_open "$mount") == $1)) || return 1
	done
}

carried_by() {
	rig-switch --link "$1" passed all all
}

# has_carried LINK BYTES
has_carried() {
	(($(carried_by "$1") >= $2))
}

# assert_in_use LINK: within 10 s, it carries far more than probes.
assert_in_use() {
	wait_for 10 has_carried "$1" $(($(carried_by "$1") + 256 * KiB))
}

# Writes that travel in frames and writes that lend their pages, each read back.
load_start() {
	local mount jobs=()

	defer rig-switch heal
	fabric_up "$@"
	for mount in "${MOUNTS[@]}"; do
		jobs+=(--name="$mount-small" --directory="$mount" --bs=4k --rate_iops=20)
		jobs+=(--name="$mount-large" --directory="$mount" --bs=128k --rate_iops=4)
	done
	fio --ioengine=libaio --direct=1 --thread --size=2m --verify=xxhash \
		--verify_fatal=1 --verify_state_save=0 --verify_backlog=4 --iodepth=4 \
		--rw=randwrite --time_based --runtime=1h --output-format=json \
		--output=fio.log "${jobs[@]}" 2>fio.errors &
	LOAD=$!
	wait_for 60 has_paths 2
}

load_end() {
	local longest mount key

	! has_exited "$LOAD" || fail "fio has ended: $(cat fio.errors fio.log)"
	kill -INT "$LOAD"
	wait "$LOAD" || true
	sed -n '/^{/,$p' fio.log >fio.json
	jq -e '.jobs | length == 4 and all(.error == 0 and .read.io_bytes > 0)' \
		fio.json >/dev/null || fail "$(cat fio.errors fio.log)"
	longest=$(jq '[.jobs[] | .read, .write | .lat_ns.max] | max / 1e6 | ceil' fio.json)
	echo "The longest request took $longest ms."
	assert_le "$longest" "${1:-$PAUSE_MAX_MS}" "the longest pause, in ms"
	for mount in "${MOUNTS[@]}"; do
		for key in reconnects rpc_timeouts frames_refused checksum_errors; do
			assert_eq "$(counter $key "$mount")" 0 "$key of $mount"
		done
	done
	fabric_down
}

# outage LINK "BEGIN..." "END...": two commands.
outage() {
	local start

	assert_in_use "$1"
	$2
	wait_for 20 has_paths 1
	assert_in_use $((3 - $1))
	$3
	start=$SECONDS
	wait_for 10 has_paths 2
	assert_in_use "$1"
	echo "After \"$3\", link $1 was in use within $((SECONDS - start + 1)) s."
	assert_le $((SECONDS - start)) $((10 * SLOWDOWN)) "the seconds until its use"
}

# cuts LINK [MOUNT_OPTIONS]
cuts() {
	local mount

	needs_rxe "its connect over a cut link holds the daemon up"
	load_start "${@:2}"
	outage "$1" "rig-switch --link $1 cut 0 1" "rig-switch heal"
	outage "$1" "rig-switch --link $1 drop 0 1" "rig-switch heal"
	for mount in "${MOUNTS[@]}"; do
		assert_ge "$(counter messages_moved "$mount")" 1 "what $mount has moved"
	done
	mounts_say 10 "no path to ${SERVER_HOSTS[$1 - 1]}:7470"
	mounts_say 10 "the path to ${SERVER_HOSTS[$1 - 1]}:7470 is in use"
	load_end
}

client_first_link_is_cut() { cuts 1; }
client_second_link_is_cut() { cuts 2; }
client_small_frames_and_no_loans() { cuts 1 wire_frame=8k,wire_lend=off,wire_depth=2; }

removals() {
	load_start
	outage "$1" "device_remove_in_time $1" "device_add $1"
	outage "$1" "on_server device_remove_in_time $1" "on_server device_add $1"
	load_end
}

client_first_devices_are_removed() { removals 1; }
client_second_devices_are_removed() { removals 2; }

client_stopped_server_costs_no_path() {
	local mount

	load_start
	on_server stop_servers
	sleep 3
	on_server continue_servers
	assert_in_use 1
	assert_in_use 2
	for mount in "${MOUNTS[@]}"; do
		assert_eq "$(counter paths_lost "$mount")" 0 "the paths that $mount has lost"
	done
	load_end $((10000 * SLOWDOWN))
}

client_mounts_without_the_first_link() {
	local mount

	defer rig-switch heal
	rig-switch --link 1 cut 0 1
	fabric_up
	random_file data $MiB
	for mount in "${MOUNTS[@]}"; do
		dd if=data of="$mount/$mount" bs=1M oflag=direct status=none
		assert_same data "$mount/$mount"
	done
	rig-switch heal
	wait_for 10 has_paths 2
	fabric_down
}

# copy_input FROM TO: what one interface receives, the other sends too.
copy_input() {
	tc qdisc add dev "$1" ingress
	defer tc qdisc delete dev "$1" ingress
	tc filter add dev "$1" ingress matchall action mirred egress mirror dev "$2"
}

# A second port of the client on the first link, with the rule that it needs.  A
# macvlan will not do: its addresses count as those of the first RDMA device.
add_twin_port() {
	ip link add twin mtu 9000 type veth peer hub mtu 9000
	defer ip link delete twin
	echo 1 >/proc/sys/net/ipv4/conf/hub/arp_ignore
	ip link set hub up
	ip link set "$RIG_NETDEV" promisc on
	defer ip link set "$RIG_NETDEV" promisc off
	copy_input "$RIG_NETDEV" hub
	copy_input hub "$RIG_NETDEV"
	echo 1 >/proc/sys/net/ipv4/conf/twin/arp_ignore
	ip link set twin up
	ip address add "$1/24" dev twin metric 10
	ip route add "${1%.*}.0/24" dev twin table 7
	ip rule add from "$1" table 7
	defer ip rule delete table 7
	rdma link add twin type "$RIG_DRIVER" netdev twin
}

twin_packets() {
	cat /sys/class/infiniband/twin/ports/1/hw_counters/rcvd_pkts
}

client_two_ports_on_one_subnet() {
	local twin=${CLIENT_ADDR%.*}.50 mount before

	needs_rxe "it counts a device's packets"
	SERVER_HOSTS=("$SERVER_ADDR")
	add_twin_port "$twin"
	fabric_up
	assert_match "$(riofs ping config --count 1)" "$twin > $SERVER_ADDR"
	random_file data $((2 * MiB))
	for mount in "${MOUNTS[@]}"; do
		dd if=data of="$mount/$mount" bs=1M oflag=direct status=none
	done
	wait_for 10 has_paths 2
	for mount in "${MOUNTS[@]}"; do
		before=$(twin_packets)
		dd if="$mount/$mount" bs=128k iflag=direct status=none | cmp - data
		assert_ge $(($(twin_packets) - before)) 128 "the twin's packets, of 512"
	done
	fabric_down
}

client_echo_modules_lose_a_link() {
	local sizes=24,5000,17000,200k echoes

	defer rig-switch heal
	on both load_module rio
	on_server load_module rio_echo listen=0.0.0.0:7000
	rig-switch limit 0 2048
	defer rig-switch limit all off
	load_module rio_echo connect="$SERVER_ADDR:7000+$SERVER_ADDR2:7000" \
		size=$sizes,$sizes count=20 depth=8 &
	echoes=$!
	wait_for 60 has_carried 2 $(($(carried_by 2) + MiB))
	rig-switch --link 2 cut 0 1
	wait $echoes || fail "$(dmesg)"
	assert_match "$(dmesg)" '160 echoes match.* paths_lost=1'
}

define_client_tests
