# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
#
# Two guests and the link between them.  Guest 1, the client, runs the test;
# guest 0, the server, runs what the client asks of it.

# shellcheck source=tests/guest/lib-calls.sh
. "$TOP/tests/guest/lib-calls.sh"

SERVER_ADDR=${RIG_ADDRS-} SERVER_ADDR=${SERVER_ADDR%% *}
SERVER_ADDR2=${RIG_ADDRS2-} SERVER_ADDR2=${SERVER_ADDR2%% *}
CLIENT_ADDR=${RIG_ADDRS-} CLIENT_ADDR=${CLIENT_ADDR##* }
FIRST_PORT=7470
SERVERS=(0 1)
# Where they listen.
SERVER_HOSTS=("$SERVER_ADDR")

# Each is a directory in $SCRATCH, with a .log and a .pid beside it.
MOUNTS=(fast slow)

# on_server COMMAND...
on_server() {
	on_guest 0 "$@"
}

# on client|server|both COMMAND...
on() {
	[[ $1 == client ]] || on_server "${@:2}"
	[[ $1 == server ]] || "${@:2}"
}

# as_client COMMAND...: the body of a test, which both guests call.
as_client() {
	mkdir -p "$CLUSTER"
	heal
	as_driver "$@"
}

# Makes the test NAME of each function client_NAME.
define_client_tests() {
	local name

	for name in $(compgen -A function client_); do
		eval "test_${name#client_}() { as_client $name; }"
	done
}

# A cluster across the link

# addresses_of INDEX
addresses_of() {
	local IFS=+

	echo "${SERVER_HOSTS[*]/%/:$((FIRST_PORT + $1))}"
}

write_fabric_config() {
	local index

	echo "meta = meta"
	for index in "${SERVERS[@]}"; do
		echo "server = $(addresses_of "$index")"
	done
} >config

# server_start INDEX
server_start() {
	local port=$((FIRST_PORT + $1))

	riofs csd config --dir "$CLUSTER/csd$1" --strict-acks \
		--listen "$(addresses_of "$1")" &>>"$CLUSTER/csd$1.log" &
	echo $! >"$CLUSTER/csd$1.pid"
	wait_for 30 is_listening $port
}

servers_start() {
	local index

	for index in "${SERVERS[@]}"; do
		server_start "$index"
	done
}

servers_end() {
	local index pid

	for index in "${SERVERS[@]}"; do
		pid=$(server_pid "$index")
		kill -TERM "$pid"
		wait "$pid" || fail "server $index ended with status $?"
	done
}

# fabric_up [MOUNT_OPTIONS]
fabric_up() {
	local -A fastpath=([fast]=require [slow]=off)
	local mount

	load_modules
	write_fabric_config
	riofs format config >/dev/null
	share_config 0 "$SCRATCH/config"
	on_server servers_start
	for mount in "${MOUNTS[@]}"; do
		mkdir "$mount"
		riofs mount config "$mount" --log-file "$SCRATCH/$mount.log" \
			--pid-file "$SCRATCH/$mount.pid" \
			-o "local=off,connections=1,fastpath=${fastpath[$mount]}${1:+,$1}"
	done
}

fabric_unmount() {
	local mount pid

	for mount in "${MOUNTS[@]}"; do
		pid=$(<"$mount.pid")
		umount "$mount"
		wait_for 60 has_exited "$pid"
	done
}

fabric_down() {
	fabric_unmount
	on_server servers_end
}

# mount_log fast|slow: of whoever moves its data.
mount_log() {
	if [[ $1 == fast ]]; then
		dmesg
	else
		cat slow.log
	fi
}

# says REGEX COMMAND...: a line of its output matches.
says() {
	"${@:2}" | grep -E -- "$1" >/dev/null
}

# mounts_say SECONDS REGEX: both logs come to have such a line.
mounts_say() {
	local mount

	for mount in "${MOUNTS[@]}"; do
		wait_for "$1" says "$2" mount_log "$mount"
	done
}

# The link, as this guest sends on it

# netem ARGUMENT...: Soft-RoCE breaks a queue pair whose packet the host refuses,
# and never mends the connection manager's own.  A full queue refuses packets,
# and so does a link whose root qdisc is being exchanged.  So netem is put there
# once, before any traffic, and after that is only changed.
netem() {
	tc qdisc replace dev "$RIG_NETDEV" root handle 1: netem limit 100000 "$@"
}

partition() {
	netem loss 100%
}

# As a switch with an MTU of 1500 does.  Behind netem, the sender is not told.
drop_large_packets() {
	tc qdisc add dev "$RIG_NETDEV" parent 1:1 bfifo limit 1514
}

pass_large_packets() {
	tc qdisc delete dev "$RIG_NETDEV" parent 1:1
}

heal() {
	netem
}

# device_remove_in_time [LINK]: removal waits for every user of the device, and
# cannot be interrupted.
device_remove_in_time() {
	device_remove "${1:-1}" &
	wait_for 15 has_exited $!
	wait $!
}

# What the link has done to packets

# packets dropped|reordered|duplicated: a count that rises when this guest's
# netem drops one, or when its transport receives one of the others.
packets() {
	local rxe=/sys/class/infiniband/rxe0/ports/1/hw_counters

	case $1,$RIG_DRIVER in
	dropped,*) tc -s -j qdisc show dev "$RIG_NETDEV" root | jq '.[0].drops' ;;
	reordered,rxe) cat $rxe/out_of_seq_request ;;
	duplicated,rxe) cat $rxe/duplicate_request ;;
	reordered,siw) nstat -asz TcpExtTCPOFOQueue | awk 'END { print $2 }' ;;
	duplicated,siw) nstat -asz TcpExtTCPDSACKOldSent | awk 'END { print $2 }' ;;
	esac
}

# link_packets dropped|reordered|duplicated: the sum for both guests.
link_packets() {
	local theirs

	theirs=$(on_server packets "$1")
	echo $((theirs + $(packets "$1")))
}

# rdma_objects: this guest's connection ids, and its connections' queue pairs.
rdma_objects() {
	{ rdma resource show cm_id && rdma resource show qp; } |
		awk '/ cm-idn / { ids++ } / type RC / { qps++ }
		     END { print ids + 0, "ids and", qps + 0, "queue pairs" }'
}

# holds IDS QUEUE_PAIRS
holds() {
	[[ $(rdma_objects) == "$1 ids and $2 queue pairs" ]]
}
