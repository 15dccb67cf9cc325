# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What a network does: connects that fail (T18), packets that are lost, late,
# doubled or too large (T20), and peers that vanish (T13).

# shellcheck source=tests/guest/lib-echo.sh
. "$TOP/tests/guest/lib-echo.sh"
# shellcheck source=tests/guest/lib-fabric.sh
. "$TOP/tests/guest/lib-fabric.sh"
# shellcheck source=tests/guest/lib-load.sh
. "$TOP/tests/guest/lib-load.sh"

GUESTS=2
DEADLINE=300
LONG+=(connect_unanswered address_changes vanished_client mtu_of_the_path_v1)

ECHO=$SERVER_ADDR:7500
A_SERVER="$SERVER_ADDR:747[01]"
PATH_MTU="small packets got through.*MTU mismatch"

# connects_fail KERNEL_CAUSE USER_CAUSE [SIZE]: and leave nothing behind.
connects_fail() {
	local size=${3:-24} user

	dmesg -C
	assert_fails "$ECHO: .*($2)" connector "$ECHO" --size "$size" &
	user=$!
	assert_fails insmod load_module rio_echo "connect=$ECHO" "size=$size"
	assert_match "$(dmesg)" "rio_echo: $ECHO: [^(]*($1)"
	wait $user
	wait_for 5 holds 0 0
}

connects_work() {
	connector "$ECHO" --size 24,4096,64k
	load_module rio_echo "connect=$ECHO" size=24,4096,64k
	rmmod rio_echo
}

forget_neighbours() {
	ip neighbour flush dev "$RIG_NETDEV"
}

# T18
client_connect_errors() {
	load_module rio
	connects_fail 'nobody is listening' 'nobody is listening'

	on_server listener_start "$ECHO"
	ip route add unreachable "$SERVER_ADDR"
	connects_fail 'no route|resolve|reaches that address' 'unreachable'
	ip route delete unreachable "$SERVER_ADDR"

	# Nobody answers ARP.  iWARP resolves the address as part of its connect.
	on_server partition
	forget_neighbours
	connects_fail 'reaches that address|answer' 'unreachable|no answer'
	on_server heal
	forget_neighbours
	connects_work
}

is_connecting() {
	says "state CONNECT .*dst-addr $1" rdma resource show cm_id
}

# Nothing interrupts siw's TCP connect in the kernel, so this ends it after 7 s.
shorten_tcp_connects() {
	local setting

	for setting in net.ipv4.tcp_syn_{retries=2,linear_timeouts=0}; do
		defer sysctl -qw "${setting%=*}=$(sysctl -n "${setting%=*}")"
		sysctl -qw "$setting"
	done
}

# Its address stays resolved, so a connect waits for an answer.
server_falls_silent() {
	[[ $RIG_DRIVER != siw ]] || shorten_tcp_connects
	ping -qc 1 -W 10 "$SERVER_ADDR" >/dev/null
	ip neighbour change "$SERVER_ADDR" dev "$RIG_NETDEV" nud permanent
	defer ip neighbour delete "$SERVER_ADDR" dev "$RIG_NETDEV"
	on_server partition
	defer on_server heal
}

# T18
client_connect_unanswered() {
	load_module rio
	server_falls_silent
	connects_fail 'answer' 'no answer'
}

# kill_connecting COMMAND...: well before the connect would time out.
kill_connecting() {
	local -A seconds=([rxe]=3 [siw]=10)

	"$@" &
	wait_for 20 is_connecting "$ECHO"
	kill -KILL $!
	wait_for "${seconds[$RIG_DRIVER]}" has_exited $!
	wait_for 3 holds 0 0
}

# T18
client_connect_interrupted() {
	load_module rio
	server_falls_silent
	kill_connecting insmod "$RIG_MODULES/rio_echo.ko" "connect=$ECHO"
	assert_match "$(dmesg)" "rio_echo: $ECHO: interrupted"
	kill_connecting rio-echo --connect "$ECHO"
}

# read_in_background MOUNT [DD_ARGUMENT...]: sets READERS[MOUNT].
declare -A READERS
read_in_background() {
	dd if="$1/data" of="$1.copy" bs=1M iflag=direct status=none "${@:2}" &
	READERS[$1]=$!
}

# The slow mount writes it, so the kernel has yet to make its connections.
write_data() {
	random_file data $((2 * MiB))
	dd if=data of=slow/data bs=1M conv=fsync status=none
}

start_readers() {
	read_in_background fast
	read_in_background slow
}

readers_get_the_data() {
	local mount

	for mount in "${MOUNTS[@]}"; do
		wait_for 40 has_exited "${READERS[$mount]}"
		wait "${READERS[$mount]}"
		assert_same data "$mount.copy"
	done
}

# T18
client_rmmod_while_connecting() {
	fabric_up
	write_data
	server_falls_silent
	read_in_background fast
	wait_for 20 says "state CONNECT .*comm \[" rdma resource show cm_id
	kill_process "${READERS[fast]}"
	fabric_unmount
	unload_modules
	holds 0 0 || fail "$(rdma_objects) are left"
}

# readdress OLD NEW
readdress() {
	ip address delete "$1/24" dev "$RIG_NETDEV"
	ip address add "$2/24" dev "$RIG_NETDEV"
}

# T18: first the client's, for good; then the server's, for a while.
client_address_changes() {
	local other=${CLIENT_ADDR%.*}.100

	fabric_up peer_timeout=$((4 * SLOWDOWN))
	load_start 512
	load_advances 30 1
	readdress "$CLIENT_ADDR" "$other"
	mounts_say 80 "connection to (server )?$A_SERVER: ."
	load_advances 40
	readdress "$other" "$CLIENT_ADDR"
	load_advances 40

	dmesg -C
	: >slow.log
	on_server readdress "$SERVER_ADDR" "$other"
	mounts_say 80 "connection to (server )?$A_SERVER: ."
	on_server readdress "$other" "$SERVER_ADDR"
	load_advances 40
	load_stop 30
	fabric_down
}

# load_survives dropped|duplicated NETEM_ARGUMENT...
load_survives() {
	local before

	on both netem "${@:2}"
	before=$(link_packets "$1")
	load_start 512
	load_advances 60 1
	load_stop 60
	assert_ge $(($(link_packets "$1") - before)) 1 "the number of packets $1"
	on both heal
}

# Soft-RoCE cannot take a late ACK among the answers to a READ: rxe_completer()
# forgets that the READ has begun, warns at its next packet, and completes it as
# a success with bytes missing.  So this reorders only what the guest that posts
# the READs sends: the server during writes, and the client during reads.
# copy_reordered NETEM_ARGUMENT...
copy_reordered() {
	local file files=("${MOUNTS[@]/%//reordered}")

	random_file reordered $MiB
	on_server netem "$@"
	for file in "${files[@]}"; do
		dd if=reordered of="$file" bs=32k oflag=direct conv=notrunc status=none
	done
	on_server heal
	netem "$@"
	for file in "${files[@]}"; do
		dd if="$file" bs=32k iflag=direct status=none | cmp - reordered
		# Each of these is a SEND of two packets, which can change places.
		dd if=reordered of="$file" bs=4k count=32 oflag=direct conv=notrunc \
			status=none
	done
	heal
	for file in "${files[@]}"; do
		assert_same reordered "$file"
	done
}

# T20.  Without checksums, nothing above the transport can mend a byte.  There
# may be reconnects: when Soft-RoCE retransmits, it also repeats the
# registrations queued behind the lost packet, and that breaks the queue pair.
client_loss_reordering_duplication() {
	local before

	fabric_up checksum=off
	load_survives dropped loss 1%
	before=$(link_packets reordered)
	copy_reordered delay 10ms reorder 25%
	assert_ge $(($(link_packets reordered) - before)) 1 "the packets reordered"
	load_survives duplicated duplicate 10%
	fabric_down
}

set_mtu() {
	ip link set "$RIG_NETDEV" mtu "$1"
}

# T20
client_mtu_of_the_ends() {
	local theirs="MTU mismatch: the peer's interface has a smaller"
	local ours="$CLIENT_ADDR:[0-9]+: .*MTU mismatch: its interface has a larger"

	needs_rxe "TCP agrees on a segment size"
	on both load_module rio
	on_server set_mtu 1500
	on_server listener_start "$ECHO"
	connects_fail "$theirs" "$theirs" 64k
	on_server says "$ours" cat listener.log
	on_server listener_stop

	on_server load_module rio_echo "listen=$ECHO"
	connects_fail "$theirs" "$theirs" 64k
	on_server says "$ours" dmesg

	# The connector chooses the packets' size, so it may have the smaller MTU.
	set_mtu 1500
	connects_work
	on_server set_mtu 9000
	connects_work
	set_mtu 9000
}

# loses_large_packets MOUNT_OPTIONS CHECK...: the server's, until CHECK is done.
loses_large_packets() {
	needs_rxe "its packets are TCP's"
	fabric_up "checksum=off,$1"
	write_data
	on_server drop_large_packets
	start_readers
	"${@:2}"
	on_server pass_large_packets
	readers_get_the_data
	fabric_down
}

# T20: first WRITEs are dropped, then SENDs.
client_mtu_of_the_path() {
	loses_large_packets wire=auto on_server wait_for 20 \
		says "$CLIENT_ADDR:[0-9]+: $PATH_MTU" cat "$CLUSTER"/csd{0,1}.log

	on_server listener_start "$ECHO"
	drop_large_packets
	connector "$ECHO" --size 1000
	connects_fail "$PATH_MTU" "$PATH_MTU" 4096
	pass_large_packets
}

# T20: the answers to READs are dropped.
client_mtu_of_the_path_v1() {
	loses_large_packets wire=v1 mounts_say 20 "$A_SERVER: $PATH_MTU"
}

# T13.  The mounts are idle, so only their pings can find it out.
client_vanished_server() {
	local timeout=$((4 * SLOWDOWN)) limit start

	limit=$((timeout + 2 * SLOWDOWN))
	fabric_up peer_timeout=$timeout
	write_data
	start_readers
	readers_get_the_data

	on both partition
	start=$SECONDS
	mounts_say $limit "connection to (server )?$A_SERVER: ."
	assert_le $((SECONDS - start)) $limit "the seconds until it was found"
	assert_eq "$({ dmesg && cat slow.log; } | grep 'MTU mismatch')" "" "the blame"
	start_readers
	on both heal
	readers_get_the_data
	fabric_down
}

# T13: nothing tells the servers that these connections have ended.
client_vanished_client() {
	local -A seconds=([rxe]=40 [siw]=180)

	fabric_up
	write_data
	on both partition
	fabric_unmount
	on_server wait_for "${seconds[$RIG_DRIVER]}" holds ${#SERVERS[@]} 0
	on both heal
	on_server servers_end
}

define_client_tests
