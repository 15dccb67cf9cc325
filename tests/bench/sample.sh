# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# One sample: a load on a target, between two readings of the meters.  It is a
# line of samples.tsv, where "-" stands for what was not measured.
#
# in-rig.sh and on-host.sh each supply read_meters, which sets PACKETS and
# SERVER_TICKS, and settle, which waits for the servers' writeback.

# fio runs this just before and after its I/O, which leaves its start-up out.
# shellcheck disable=SC2016
PRINT_CPU='read -r line </proc/stat; echo $line'

# busy_ticks FILE: of a copy of /proc/stat.
busy_ticks() {
	local user nice system irq softirq

	read -r _ user nice system _ _ irq softirq _ <"$1"
	echo $((user + nice + system + irq + softirq))
}

# read_counters TARGET: sets WORK_REQUESTS, and MOVED to the bytes of file data.
read_counters() {
	local json key

	WORK_REQUESTS=- MOVED=-
	[[ ${KINDS[$1]} == riofs ]] || return 0
	json=$(riofs stats --json "${DIRS[$1]}")
	if [[ $json =~ \"work_requests\":\ *([0-9]+) ]]; then
		WORK_REQUESTS=${BASH_REMATCH[1]}
	fi
	MOVED=0
	for key in {fastpath,daemon}_{read,write}_bytes; do
		[[ $json =~ \"$key\":\ *([0-9]+) ]] || fail "$1 has no counter $key"
		MOVED=$((MOVED + BASH_REMATCH[1]))
	done
}

# In a second, at most: the other targets keep their connections alive.
IDLE_PACKETS=100

METERS=(PACKETS SERVER_TICKS WORK_REQUESTS MOVED)
declare -A MARKS=()

start_meters() {
	local name

	read_counters "$1"
	read_meters
	for name in "${METERS[@]}"; do
		MARKS[$name]=${!name}
	done
}

# Leaves in each meter how much it has risen.
stop_meters() {
	local name

	read_meters
	read_counters "$1"
	for name in "${METERS[@]}"; do
		[[ ${!name} == - ]] ||
			printf -v "$name" %d $((${!name} - ${MARKS[$name]}))
	done
}

# measure_fio TARGET [OPTION...]
measure_fio() {
	local direction=${ACCESS/cold/read} timed=()

	[[ $ACCESS == cold ]] || timed=(--time_based --runtime="$RUNTIME")
	shape_load
	run_fio "$1" "${SHAPE[@]}" "${timed[@]}" "${@:2}" \
		--exec_prerun="$PRINT_CPU" --exec_postrun="$PRINT_CPU"
	read_fio_report "$direction"
	TICKS=$(($(busy_ticks bench.postrun.txt) - $(busy_ticks bench.prerun.txt)))
}

# prepare TARGET LOAD: what must come before the timed part.
prepare() {
	parse_load "$2"
	[[ $ACCESS != names ]] || prepare_names "$1"
}

# measure TARGET LOAD: the timed part.  A write has a PATTERN of its own.
measure() {
	parse_load "$2"
	start_meters "$1"
	if [[ ${KINDS[$1]} == link ]]; then
		measure_link
	elif [[ $ACCESS == names ]]; then
		measure_names
	elif [[ $ACCESS == write ]]; then
		printf -v PATTERN 0x%04x%04x $((RANDOM | 0x8000)) $RANDOM
		measure_fio "$1" --buffer_pattern="$PATTERN"
	else
		measure_fio "$1"
	fi
	stop_meters "$1"
	[[ $TICKS == - ]] || TICKS=$((TICKS + SERVER_TICKS))
}

# conclude TARGET LOAD: checks a measurement, and leaves the target as it was.
conclude() {
	if [[ $ACCESS == names ]]; then
		conclude_names
		return
	fi
	IOS=$((BYTES / BLOCK))
	assert_ge "$BYTES" "$BLOCK" "the number of bytes of $2 on $1"
	if [[ $PACKETS == - ]]; then
		:
	elif [[ $1 == local* || ${KINDS[$1]} == disk ]]; then
		assert_le "$PACKETS" $((IDLE_PACKETS * RUNTIME)) "the packets of $2 on $1"
	else
		assert_ge $((PACKETS * RDMA_MTU)) "$BYTES" \
			"the most that can have crossed the wire for $2 on $1"
	fi
	[[ $MOVED == - ]] || assert_ge "$MOVED" "$BYTES" \
		"what riofs exchanged with its servers for $2 on $1"
	case $ACCESS in
	write)
		verify_written "$1" "$PATTERN" $((BYTES / BLOCK))
		settle
		;;
	cold) rewrite "$1" ;;
	esac
}

# take_sample ROUND TARGET LOAD: prints its line.
take_sample() {
	prepare "$2" "$3"
	measure "$2" "$3"
	conclude "$2" "$3"
	printf '%s\t' "$@" "$IOS" "$BYTES" "$MILLISECONDS" "$P99_US" "$TICKS" \
		"$PACKETS"
	echo "$WORK_REQUESTS"
}
