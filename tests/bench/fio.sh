# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The fio commands.  A target's file is reached by the link file.TARGET in the
# working directory, since fio gives ":" and "$" in a name a meaning.

CHECKSUMS=(--verify=xxhash --verify_interval=4k)
WHOLE_FILE=(--bs=1m --iodepth=8 --ioengine=libaio --direct=1)
BLOCKS_VERIFIED=128

# Each target's store, which several may share; the stores that hold the data.
declare -A STORES=() FILLED=()
# By target: options that override those of its reads.
declare -A OWN_OPTIONS=()

# use_file TARGET PATH [STORE]: it has its size, or fio would replace the link.
use_file() {
	ln -s -- "$2" "file.$1"
	STORES[$1]=${3:-$1}
}

# run_fio TARGET OPTION...: leaves a terse report in fio.out.
run_fio() {
	local own=()

	[[ " $* " == *" --rw=write "* ]] || read -ra own <<<"${OWN_OPTIONS[$1]-}"
	fio --output-format=terse --terse-version=3 --output=fio.out --name=bench \
		--filename="file.$1" --size="$FILE_BYTES" --allow_file_create=0 \
		--fadvise_hint=0 --verify_state_save=0 --group_reporting \
		--lat_percentiles=1 --percentile_list=99 "${@:2}" "${own[@]}" ||
		fail "fio on $1, with ${*:2}"
}

# read_fio_report read|write: sets BYTES, MILLISECONDS and P99_US.
read_fio_report() {
	local field first=5

	[[ $1 == read ]] || first=46
	while IFS=';' read -ra field; do
		[[ ${field[0]-} == 3 ]] || continue
		BYTES=$((field[first] * KiB))
		MILLISECONDS=${field[first + 3]}
		P99_US=${field[first + 12]#*=}
		return
	done <fio.out
	fail "fio gave no report: $(<fio.out)"
}

# Sets SHAPE to the options of the load that was parsed last.
shape_load() {
	SHAPE=(--bs="$BLOCK")
	if [[ $ACCESS == cold ]]; then
		SHAPE+=(--rw=read --ioengine=psync)
	else
		SHAPE+=(--rw="rand$ACCESS" --ioengine=libaio --direct=1
			--iodepth="$DEPTH" --numjobs="$JOBS")
	fi
}

# rewrite TARGET [OPTION...]: direct writes take the file out of the client's
# cache, and leave it in the server's.  fadvise does not reach riofs's cache, and
# drop_caches would also chill a server on the same host.
rewrite() {
	run_fio "$1" "${WHOLE_FILE[@]}" --rw=write --end_fsync=1 "${@:2}"
	settle
}

fill() {
	rewrite "$1" "${CHECKSUMS[@]}" --do_verify=0
}

# The whole file, then some blocks in the shape of each load that reads.
verify_target() {
	local target=$1 store=${STORES[$1]} load

	[[ -n ${FILLED[$store]-} ]] || fill "$target"
	FILLED[$store]=y
	run_fio "$target" "${WHOLE_FILE[@]}" --rw=read "${CHECKSUMS[@]}"
	for load in "${loads[@]}"; do
		runs_load "$target" "$load" || continue
		parse_load "$load"
		if [[ $ACCESS == write || $ACCESS == names ]] || ((BLOCK % 4096)); then
			continue
		fi
		shape_load
		run_fio "$target" "${SHAPE[@]}" "${CHECKSUMS[@]}" \
			--number_ios=$((BLOCK < MiB ? BLOCKS_VERIFIED : 16))
		[[ $ACCESS != cold ]] || fill "$target"
	done
}

# verify_written TARGET PATTERN BLOCKS: reads what a load wrote first.  fio draws
# the same offsets in every run.
verify_written() {
	local blocks=$((BLOCK < MiB ? BLOCKS_VERIFIED : 16))

	# Of several jobs, one may have had far less than its share.
	((blocks <= $3 / JOBS / 4)) || blocks=$(($3 / JOBS / 4 + 1))
	run_fio "$1" "${SHAPE[@]}" --rw=randread --number_ios=$blocks \
		--verify=pattern --verify_pattern="$2"
}
