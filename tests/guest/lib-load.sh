# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Verified I/O in the background, on the mounts of lib-fabric.sh.
#
# Each mount has two lanes, of small and of large blocks, and a lane runs rounds.
# One stuck I/O keeps its round from ending.

LANES=({fast,slow}-{small,large})

# $ROUND FILE BLOCK_KIB KIB: writes new bytes, and checks twice KIB of reads.
ROUND=dd_round

dd_round() {
	local data=load/${1#*/}.data

	random_file "$data" $(($3 * KiB)) &&
		dd if="$data" of="$1" bs="$2k" oflag=direct conv=notrunc status=none &&
		dd if="$1" bs="$2k" iflag=direct status=none | cmp - "$data" &&
		cmp "$1" "$data"
}

# run_lane LANE BLOCK_KIB KIB: adds a line to its .rounds for each.
run_lane() {
	until [[ -e load/stop ]]; do
		if ! $ROUND "${1%-*}/$1" "$2" "$3" &>"load/$1.output"; then
			echo "$1: $(head "load/$1.output")" >>load/failed
			return
		fi
		echo $((2 * $3)) >>"load/$1.rounds"
	done
}

# load_start KIB: the size of the large lanes' files, a power of two from 512.
load_start() {
	local large=$1 lane

	mkdir -p load
	rm -f load/stop
	LANE_PIDS=()
	for lane in "${LANES[@]}"; do
		: >>"load/$lane.rounds"
		if [[ $lane == *small ]]; then
			run_lane "$lane" 4 $((large / 16)) &
		else
			run_lane "$lane" $((large < 2048 ? large / 2 : 1024)) "$large" &
		fi
		LANE_PIDS+=($!)
	done
}

load_check() {
	[[ ! -e load/failed ]] || fail "a wrong byte or an I/O error: $(<load/failed)"
}

rounds_of() {
	local rounds

	mapfile rounds <"load/$1.rounds"
	ROUNDS=${#rounds[@]}
}

# load_advances SECONDS [ROUNDS]: every lane ends that many more.  The default,
# two, has one that both began and ended after this call.
load_advances() {
	local seconds=$(($1 * SLOWDOWN)) start=$SECONDS lane ROUNDS
	local -A goal

	for lane in "${LANES[@]}"; do
		rounds_of "$lane"
		goal[$lane]=$((ROUNDS + ${2:-2}))
	done
	for lane in "${LANES[@]}"; do
		while load_check && rounds_of "$lane" && ((ROUNDS < goal[$lane])); do
			((SECONDS - start <= seconds)) ||
				fail "a hang: $lane is stuck after $seconds s"
			nap 0.2
		done
	done
}

# load_stop SECONDS: lets the rounds end.
load_stop() {
	local pid

	: >load/stop
	for pid in "${LANE_PIDS[@]}"; do
		wait_for "$1" has_exited "$pid"
		wait "$pid"
	done
	load_check
}

load_verified_mib() {
	awk '{ kib += $1 } END { print int(kib / 1024) }' load/*.rounds
}
