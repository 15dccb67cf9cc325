# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The soak's faults.  fault_KIND causes one and ends it; effect_of_KIND prints a
# count that has risen, once the load has recovered, if the fault was felt.

FAULTS=(loss reordering duplication short_partition long_partition server_kill
	server_stop killed_readers client_device server_device)

# The other server lives throughout, so that what it leaks adds up.
KILLED_SERVER=1

# draw_time LEAST MOST: in seconds.  Sets TIME, to a tenth.
draw_time() {
	draw $(($1 * 10)) $(($2 * 10))
	TIME=$((DRAWN / 10)).$((DRAWN % 10))
}

# disturb_link NETEM_ARGUMENT...: for $TIME, in one direction or both.
disturb_link() {
	local sides=(client server both) side

	draw 0 2
	side=${sides[DRAWN]}
	note "netem $* on $side for $TIME s"
	on "$side" netem "$@"
	nap "$TIME"
	on "$side" heal
}

fault_loss() {
	draw_time 3 6
	draw 1 10
	disturb_link loss "$DRAWN%"
}

effect_of_loss() { link_packets dropped; }

fault_reordering() {
	draw_time 3 6
	draw 10 25
	disturb_link delay 3ms reorder "$DRAWN%"
}

effect_of_reordering() { link_packets reordered; }

fault_duplication() {
	draw_time 3 6
	draw 2 25
	disturb_link duplicate "$DRAWN%"
}

effect_of_duplication() { link_packets duplicated; }

fault_short_partition() {
	draw_time 1 $((PEER_TIMEOUT / 2))
	disturb_link loss 100%
}

effect_of_short_partition() { link_packets dropped; }

fault_long_partition() {
	draw_time $((PEER_TIMEOUT + 1)) $((2 * PEER_TIMEOUT))
	disturb_link loss 100%
}

effect_of_long_partition() { mounts_count reconnects; }

# kill_server INDEX
kill_server() {
	local pid

	check_server "$1"
	pid=$(server_pid "$1")
	disown "$pid"
	kill_process "$pid"
}

fault_server_kill() {
	draw_time 0 3
	note "server $KILLED_SERVER is killed, and restarts after $TIME s"
	on_server kill_server $KILLED_SERVER
	nap "$TIME"
	on_server server_start $KILLED_SERVER
}

effect_of_server_kill() { mounts_count reconnects; }

# Long enough to time requests out, and at times to be declared dead.
fault_server_stop() {
	local index pid

	draw 0 $((${#SERVERS[@]} - 1))
	index=$DRAWN
	draw_time $((RPC_TIMEOUT + 1)) $((PEER_TIMEOUT + 2))
	note "server $index is stopped for $TIME s"
	pid=$(on_server server_pid "$index")
	on_server stop_process "$pid"
	nap "$TIME"
	on_server kill -CONT "$pid"
}

effect_of_server_stop() { mounts_count rpc_timeouts reconnects; }

KILLED_IN_READ=0

prepare_faults() {
	random_file victim $((4 * MiB))
	dd if=victim of=fast/victim bs=1M conv=fsync status=none
}

# This also makes each mount's connection to each server, if it has none.
check_victim() {
	local mount

	for mount in "${MOUNTS[@]}"; do
		dd if="$mount/victim" bs=1M iflag=direct status=none | cmp - victim
	done
}

is_in_a_read() {
	grep -qE 'kio.*read|fuse.*read|fuse_direct_io' "/proc/$1/stack"
}

# The servers are stopped meanwhile, so each reader dies with a request out.
fault_killed_readers() {
	local mount readers=() reader

	draw 2 10
	note "readers of $((1 << DRAWN)) KiB are killed"
	on_server stop_servers
	for mount in "${MOUNTS[@]}"; do
		dd if="$mount/victim" of=/dev/null bs=$((1 << DRAWN))k iflag=direct &
		readers+=($!)
		disown
	done
	for reader in "${readers[@]}"; do
		wait_for 20 is_in_a_read "$reader"
	done
	kill -KILL "${readers[@]}"
	for reader in "${readers[@]}"; do
		wait_for 5 has_exited "$reader"
		((++KILLED_IN_READ))
	done
	on_server continue_servers
}

effect_of_killed_readers() { echo $KILLED_IN_READ; }

# remove_device client|server
remove_device() {
	draw_time 0 4
	note "the $1's device is removed for $TIME s"
	on "$1" device_remove_in_time
	nap "$TIME"
	on "$1" device_add
}

fault_client_device() { remove_device client; }
effect_of_client_device() { mounts_count reconnects; }

fault_server_device() { remove_device server; }
effect_of_server_device() { mounts_count reconnects; }
