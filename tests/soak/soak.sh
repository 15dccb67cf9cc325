# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The soak, as both guests run it: verified fio under one fault after another.
#
# A cycle has each kind of fault once.  Their order, sides and lengths follow
# from the seed alone.  After the warm-up and after each cycle the load pauses,
# and counters, tasks and memory are judged.

# shellcheck source=tests/guest/lib-fabric.sh
. "$TOP/tests/guest/lib-fabric.sh"
# shellcheck source=tests/guest/lib-load.sh
. "$TOP/tests/guest/lib-load.sh"
# shellcheck source=tests/guest/lib-server-fault.sh
. "$TOP/tests/guest/lib-server-fault.sh"
# shellcheck source=tests/soak/faults.sh
. "$TOP/tests/soak/faults.sh"
# shellcheck source=tests/soak/fio.sh
. "$TOP/tests/soak/fio.sh"
# shellcheck source=tests/soak/memory.sh
. "$TOP/tests/soak/memory.sh"

# From a fault's end until every lane has ended a round.
RESUME_SECONDS=60

PEER_TIMEOUT=$((SLOWDOWN > 1 ? 15 : 6))
RPC_TIMEOUT=$((PEER_TIMEOUT / 3))
# Longer than any outage, so that an I/O error is never right.
IO_TIMEOUT=$((300 * SLOWDOWN))

# Rounds are long, so that fio spends its time on I/O and not on starting.
LOAD_KIB=$(scaled 8192)

# These reach what is allocated once and kept, such as threads and netem itself.
WARM_UP=(long_partition client_device)

declare -A RUNS=() EFFECTS=() SLOWEST=()

# draw LEAST MOST: sets DRAWN.  $RANDOM would differ between versions of bash.
draw() {
	DICE=$(((DICE * 1103515245 + 12345) % 2147483648))
	DRAWN=$(($1 + (DICE >> 16) % ($2 - $1 + 1)))
}

# Sets CYCLE.
shuffle_faults() {
	local last kind

	CYCLE=("${FAULTS[@]}")
	for ((last = ${#CYCLE[@]} - 1; last > 0; last--)); do
		draw 0 $last
		kind=${CYCLE[DRAWN]}
		CYCLE[DRAWN]=${CYCLE[last]}
		CYCLE[last]=$kind
	done
}

note() {
	printf '%3d:%02d %s\n' $((SECONDS / 60)) $((SECONDS % 60)) "$*"
}

# mounts_count KEY...: the sum of these counters over both mounts.
mounts_count() {
	local mount keys="${*/#/.}"

	for mount in "${MOUNTS[@]}"; do
		riofs stats --json "$mount"
	done | jq -se "map(${keys// /, }) | add"
}

check_kernel_log() {
	! dmesg | rig-warnings || fail "the kernel gave a warning"
}

run_fault() {
	local kind=$1 before after ended

	before=$("effect_of_$kind")
	"fault_$kind"
	ended=$SECONDS
	load_advances $RESUME_SECONDS 1
	((SECONDS - ended <= ${SLOWEST[$kind]:-0})) ||
		SLOWEST[$kind]=$((SECONDS - ended))
	after=$("effect_of_$kind")
	RUNS[$kind]=$((${RUNS[$kind]:-0} + 1))
	EFFECTS[$kind]=$((${EFFECTS[$kind]:-0} + (after > before)))
}

no_task_is_blocked() {
	ps -eLo state=,tid=,comm= | awk '$1 == "D"' >blocked
	[[ ! -s blocked ]]
}

# A task may be caught in a short wait, but not time after time.
check_tasks() {
	(wait_for 20 no_task_is_blocked) || fail "a hang: $(<blocked)"
}

# check_server INDEX: its counters end with its process.
check_server() {
	server_counters_say "$1" '.read_acks_out_of_order + .frames_refused == 0' ||
		fail "server $1 had an ack out of order or a bad frame:" \
			"$(server_counters "$1")"
}

check_counters() {
	local key index

	for key in read_acks_out_of_order frames_refused checksum_errors; do
		assert_eq "$(mounts_count $key)" 0 "the mounts' $key"
	done
	for index in "${SERVERS[@]}"; do
		on_server check_server "$index"
	done
}

# quiet_point NAME
quiet_point() {
	load_stop $RESUME_SECONDS
	check_victim
	on both check_kernel_log
	on both check_tasks
	check_counters
	measure_memory >"memory.$1"
	check_growth memory.first "memory.$1" >growth ||
		fail "growth in memory:"$'\n'"$(<growth)"
	note "quiet: $(load_verified_mib) MiB verified," \
		"$(mounts_count reconnects) reconnects"
}

check_effects() {
	local kind

	for kind in "${FAULTS[@]}"; do
		((${RUNS[$kind]:-0})) || fail "the fault $kind never ran"
		((EFFECTS[$kind])) || fail "the fault $kind had no effect"
	done
}

# summarize RECONNECTS
summarize() {
	local kind row='%-24s %8s %8s %18s\n'

	echo
	# shellcheck disable=SC2059
	{
		printf "$row" fault runs effects 'slowest recovery'
		for kind in "${FAULTS[@]}"; do
			printf "$row" "$kind" "${RUNS[$kind]}" "${EFFECTS[$kind]}" \
				"${SLOWEST[$kind]:-0} s"
		done
	}
	echo
	cat growth
	echo
	echo "Seed $SEED passed: $(load_verified_mib) MiB verified in" \
		"$((SECONDS / 60)) min $((SECONDS % 60)) s, with $1 reconnects" \
		"between the first and the last measure of memory."
}

# At least one whole cycle runs, however few the MINUTES.
soak() {
	local end=$((SECONDS + MINUTES * 60)) cycle kind reconnects

	DICE=$SEED
	note "seed $SEED"
	fabric_up "connections=auto,peer_timeout=$PEER_TIMEOUT,rpc_timeout=$RPC_TIMEOUT,timeout=$IO_TIMEOUT"
	prepare_faults
	load_start "$LOAD_KIB"
	load_advances $RESUME_SECONDS 1
	for kind in "${WARM_UP[@]}"; do
		run_fault "$kind"
	done
	quiet_point first
	reconnects=$(mounts_count reconnects)

	for ((cycle = 0; cycle == 0 || SECONDS < end; cycle++)); do
		shuffle_faults
		load_start "$LOAD_KIB"
		load_advances $RESUME_SECONDS 1
		for kind in "${CYCLE[@]}"; do
			((cycle == 0 || SECONDS < end)) || break
			run_fault "$kind"
		done
		quiet_point last
	done
	check_effects
	reconnects=$(($(mounts_count reconnects) - reconnects))

	fabric_down
	unload_modules
	on both check_kernel_log
	summarize $reconnects
}

keep_logs() {
	rdma resource show qp >queue-pairs.log
	find . -maxdepth 2 -fstype fuse.riofs -prune -o -name '*.log' \
		-exec cp -t "$RIG_LOGS" {} +
}

test_soak() {
	defer keep_logs
	as_client soak
}
