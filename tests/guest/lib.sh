# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What every shell test can use.  docs/testing.md says how to write one.

KiB=1024
# shellcheck disable=SC2034
MiB=$((1024 * KiB))

# How many times slower than the stock guest this variant is; tests/run sets it.
: "${SLOWDOWN:=1}"

is_slow() {
	((SLOWDOWN >= 4))
}

# scaled N: a size or a count, made smaller for a slow variant.
scaled() {
	if is_slow; then
		echo $((($1 + 3) / 4))
	else
		echo "$1"
	fi
}

# Ending a test

fail() {
	local frame

	echo "FAILED: $*" >&2
	for ((frame = 1; frame < ${#FUNCNAME[@]} - 1; frame++)); do
		echo "  in ${FUNCNAME[frame]}" \
			"(${BASH_SOURCE[frame]##*/}:${BASH_LINENO[frame - 1]})" >&2
	done
	exit 1
}

skip() {
	echo "$*"
	exit 77
}

# needs_rxe WHY
needs_rxe() {
	[[ $RIG_DRIVER == rxe ]] || skip "not on $RIG_DRIVER: $*"
}

DEFERRED=()

# defer COMMAND...: runs it when the test ends, the latest first.
defer() {
	DEFERRED=("$(printf '%q ' "$@")" "${DEFERRED[@]}")
}

run_deferred() {
	local command

	for command in "${DEFERRED[@]}"; do
		eval "$command" || fail "deferred: $command"
	done
}

# Assertions

# assert_eq ACTUAL EXPECTED [WHAT]
assert_eq() {
	[[ $1 == "$2" ]] || fail "${3:-the value} is \"$1\", not \"$2\""
}

# assert_ge ACTUAL LEAST [WHAT]
assert_ge() {
	[ "$1" -ge "$2" ] || fail "${3:-the value} is $1, less than $2"
}

# assert_le ACTUAL MOST [WHAT]
assert_le() {
	[ "$1" -le "$2" ] || fail "${3:-the value} is $1, more than $2"
}

# assert_match TEXT REGEX
assert_match() {
	[[ $1 =~ $2 ]] || fail "nothing matches /$2/ in: $1"
}

# assert_fails REGEX COMMAND...: it fails, and its output says REGEX.
assert_fails() {
	local regex=$1 output

	shift
	if output=$("$@" 2>&1); then
		fail "this should have failed: $*"
	fi
	assert_match "$output" "$regex"
}

# assert_same FILE FILE
assert_same() {
	cmp -- "$1" "$2" || fail "$1 and $2 differ"
}

POLL_SECONDS=0.1

# wait_for SECONDS COMMAND...: until it succeeds.
wait_for() {
	local seconds=$(($1 * SLOWDOWN))
	local deadline=$((SECONDS + seconds))

	shift
	until "$@"; do
		((SECONDS <= deadline)) || fail "not true after $seconds s: $*"
		sleep "$POLL_SECONDS"
	done
}

# Processes

has_exited() {
	! kill -0 "$1" 2>/dev/null
}

is_stopped() {
	! grep -h '^State:' /proc/"$1"/task/*/status | grep -qv 'T (stopped)'
}

# Returns once every thread has stopped.
stop_process() {
	kill -STOP "$1"
	wait_for 20 is_stopped "$1"
}

kill_process() {
	kill -KILL "$1"
	wait_for 20 has_exited "$1"
}

# Modules

# load_module NAME [PARAMETER...]: also with those of the kernel's command line,
# as modprobe would.
load_module() {
	local word words given=()

	read -ra words </proc/cmdline
	for word in "${words[@]}"; do
		[[ $word != "$1".* ]] || given+=("${word#*.}")
	done
	insmod "$RIG_MODULES/$1.ko" "${given[@]}" "${@:2}"
}

load_modules() {
	[[ -e /sys/module/rio ]] || load_module rio
	[[ -e /sys/module/kio ]] || load_module kio
}

is_unused() {
	(($(<"/sys/module/$1/refcnt") == 0))
}

# The kernel closes a dead process's files a moment after it has gone.
unload_modules() {
	local module

	for module in rio_echo kio rio; do
		[[ -e /sys/module/$module ]] || continue
		wait_for 10 is_unused "$module"
		rmmod "$module" || fail "rmmod $module"
	done
}

# A cluster, in $CLUSTER and mounted at $MNT

# With more, what a test counts would depend on the CPUs that it ran on.
CONNECTIONS=1

# Whether its mounts use shared memory. The variant "local" sets it too.
: "${LOCAL:=off}"
# More options for "riofs local up", such as --replicas 3 or --etcd.
CLUSTER_FLAGS=()

# start_cluster [SERVERS [MOUNT_OPTIONS]]: without loading the modules.
start_cluster() {
	riofs local up "$CLUSTER" --addr "${CLUSTER_ADDR:-$RIG_ADDR}" \
		--servers "${1:-1}" --strict-acks "${CLUSTER_FLAGS[@]}" \
		-o "local=$LOCAL,connections=$CONNECTIONS${2:+,$2}"
}

# cluster_up [SERVERS [MOUNT_OPTIONS]]: on the fast path, unless the options say
# otherwise.  Run again, it restarts what has died.
cluster_up() {
	local options=${2-}

	[[ $options == *fastpath=* ]] || options=fastpath=require${2:+,$2}
	load_modules
	start_cluster "${1:-1}" "$options"
}

cluster_down() {
	riofs local down "$CLUSTER"
}

# cluster_is_healthy [CONFIG]: every member of every chain is up and serving.
cluster_is_healthy() {
	riofs status "${1:-$CLUSTER/cluster}" --json |
		jq -en 'input.healthy' >/dev/null
}

# mount_again MOUNTPOINT [MOUNT_OPTIONS]
mount_again() {
	mkdir -p "$1"
	riofs mount "$CLUSTER/cluster" "$1" \
		-o "local=$LOCAL,connections=$CONNECTIONS${2:+,$2}"
}

daemon_pid() {
	cat "$CLUSTER/mount.pid"
}

# cpu_ticks PID...: the time that they have run, together.
cpu_ticks() {
	local pid

	for pid; do
		cat "/proc/$pid/stat"
	done | awk '{ sum += $14 + $15 } END { print sum }'
}

# assert_idle TICKS SECONDS: that is under 1% of a core.
assert_idle() {
	assert_le "$1" $((SLOWDOWN * $2 * $(getconf CLK_TCK) / 100 - 1)) \
		"the clock ticks of $2 idle seconds"
}

# server_pid INDEX
server_pid() {
	cat "$CLUSTER/csd$1.pid"
}

# is_listening PORT: for RDMA connections.
is_listening() {
	[[ $(rdma resource show cm_id) =~ LISTEN[^$'\n']*:$1([^0-9]|$) ]]
}

stop_servers() {
	local file

	for file in "$CLUSTER"/csd*.pid; do
		stop_process "$(<"$file")"
	done
}

continue_servers() {
	cat "$CLUSTER"/csd*.pid | xargs kill -CONT
}

# counter KEY [MOUNTPOINT]: a key of "riofs stats".
counter() {
	riofs stats --json "${2:-$MNT}" | jq -e --arg key "$1" '.[$key]'
}

# acks_are_even [LOST]: every read request so far has been acked, and every loan
# has come back, but for at most LOST that ended with their connection.
acks_are_even() {
	riofs stats --json "$MNT" | jq -e --argjson lost "${1:-0}" '
		(.loans_sent - .replies_received - .returns_received -
		 .busy_received) as $out |
		.read_reqs_received != null and
		.read_acks_sent == .read_reqs_received and
		$out >= 0 and $out <= $lost' >/dev/null
}

# Data

# random_file PATH BYTES
random_file() {
	head -c "$2" /dev/urandom >"$1"
}

# fadvise does not reach kio's page cache, so cold reads need this.
drop_caches() {
	sync
	echo 3 >/proc/sys/vm/drop_caches
}

# cold_file NAME BYTES: random bytes in NAME and, uncached, in $MNT/NAME.
cold_file() {
	random_file "$1" "$2"
	dd if="$1" of="$MNT/$1" bs=1M conv=fsync status=none
	drop_caches
	wire_mark
}

# The devices.  A LINK is 1, the default, or 2.

# of_link LINK FIRST SECOND: prints the one that is LINK's.
of_link() {
	[[ $1 == [12] ]] || fail "there is no link \"$1\""
	echo "${@:$1+1:1}"
}

# device_of LINK
device_of() {
	of_link "$1" "$RIG_DEVICE" "$RIG_DEVICE2"
}

# netdev_of LINK
netdev_of() {
	of_link "$1" "$RIG_NETDEV" "$RIG_NETDEV2"
}

# device_remove [LINK]
device_remove() {
	rdma link delete "$(device_of "${1:-1}")"
}

# device_has_its_address DEVICE
device_has_its_address() {
	[[ $RIG_DRIVER != rxe ]] ||
		grep -qs ':ffff:' "/sys/class/infiniband/$1"/ports/1/gids/*
}

# device_add [LINK]
device_add() {
	local device

	device=$(device_of "${1:-1}")
	rdma link add "$device" type "$RIG_DRIVER" netdev "$(netdev_of "${1:-1}")"
	wait_for 20 device_has_its_address "$device"
}

RDMA_MTU=4096

# wire_bytes [LINK]: the most that its device can have received.  rxe counts
# packets only, and its traffic to the guest's own address reaches no netdev; the
# kernel caches a reading for "lifespan" milliseconds.  siw counts nothing, but
# uses TCP, so there a guest's traffic to itself counts for both links.
wire_bytes() {
	local counters

	if [[ $RIG_DRIVER == siw ]]; then
		awk '{ sum += $1 } END { print sum }' \
			/sys/class/net/{lo,"$(netdev_of "${1:-1}")"}/statistics/rx_bytes
		return
	fi
	counters=/sys/class/infiniband/$(device_of "${1:-1}")/ports/1/hw_counters
	echo 0 >"$counters/lifespan"
	sleep 0.01
	echo $(($(<"$counters/rcvd_pkts") * RDMA_MTU))
}

wire_mark() {
	WIRE_MARK=$(wire_bytes)
}

# assert_crossed BYTES: since wire_mark, the device has received enough to carry
# them.  Beside shared memory, it has received nothing.
assert_crossed() {
	if [[ $LOCAL == auto ]]; then
		assert_eq "$(wire_bytes)" "$WIRE_MARK" "what $RIG_DEVICE has received"
		return
	fi
	assert_ge $(($(wire_bytes) - WIRE_MARK)) "$1" \
		"the most that $RIG_DEVICE can have received"
}
