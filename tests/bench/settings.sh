# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The settings: their defaults, their spelling and their limits.

SETTINGS=(TARGETS LOADS ROUNDS RUNTIME FILE_MIB FILES GUESTS PROFILE OUT)

READS='4k:1 4k:32 64k:8 1m:8'
DEFAULT_LOADS="$READS 16k:8 4k:32x4 write:4k:32 write:1m:8 cold:1m"
NAME_LOADS='create stat list list-l delete'

# The default targets.  Unless LOADS is set, one with a list runs only those.
DEFAULT_ROWS=(
	fast
	"fast-crc $READS write:1m:8"
	"slow $READS"
	nfs
	nfs-sync
	nvme
	link
	"local $READS write:4k:32 write:1m:8"
	"ext4 $READS write:4k:32 write:1m:8"
	"ext4-cached $READS"
	"fast+wire=v1 $READS"
	"fast+wire_batch=off 4k:32 write:4k:32"
	"fast+wire_medium=off 16k:8"
	"fast+wire_lend=off 64k:8 1m:8"
	"fast+wire_invalidate=off 64k:8"
	"fast+wire_grants=off write:1m:8"
	"fast+connections=1 1m:8 4k:32x4"
)

targets=() loads=()

# By target: riofs, peer, link or disk; its only loads; its directory, if it has one.
declare -A KINDS=() ONLY_LOADS=() DIRS=()

refuse() {
	echo "bench: $*" >&2
	exit 2
}

# check_range WHAT VALUE LEAST MOST
check_range() {
	if ! [[ $2 =~ ^[1-9][0-9]{0,8}$ ]] || (($2 < $3 || $2 > $4)); then
		refuse "$1 is a whole number from $3 to $4, not \"$2\""
	fi
}

# parse_load LOAD: sets ACCESS to read, write or cold, and BLOCK, DEPTH and JOBS;
# or to names, and VERB and OTHERS.
parse_load() {
	local size='([1-9][0-9]{0,8})([km]?)'
	local -A unit=([b]=1 [kb]=$KiB [mb]=$MiB)

	if [[ $1 =~ ^(${NAME_LOADS// /|})(:([1-9][0-9]{0,8}))?$ ]]; then
		ACCESS=names VERB=${BASH_REMATCH[1]} OTHERS=${BASH_REMATCH[3]:-0}
		return
	elif [[ $1 =~ ^(write:)?$size:([0-9]+)(x([0-9]+))?$ ]]; then
		ACCESS=${BASH_REMATCH[1]:-read}
		DEPTH=${BASH_REMATCH[4]} JOBS=${BASH_REMATCH[6]:-1}
	elif [[ $1 =~ ^(cold:)$size$ ]]; then
		ACCESS=cold DEPTH=1 JOBS=1
	else
		refuse "\"$1\" is no load; write one as 64k:8, 4k:32x4," \
			"write:1m:8, cold:1m, create or stat:10000"
	fi
	ACCESS=${ACCESS%:}
	BLOCK=$((BASH_REMATCH[2] * ${unit[${BASH_REMATCH[3]}b]}))
}

check_shape() {
	check_range "the depth of $1" "$DEPTH" 1 1024
	check_range "the number of jobs of $1" "$JOBS" 1 256
	((BLOCK % 512 == 0 && BLOCK <= FILE_BYTES)) ||
		refuse "the size of $1 must be a multiple of 512 bytes, and at" \
			"most the file's $FILE_MIB MiB"
}

add_load() {
	parse_load "$1"
	if [[ $ACCESS == names ]]; then
		((OTHERS == 0)) || check_range "the number in $1" "$OTHERS" 1 1000000
	else
		check_shape "$1"
	fi
	[[ " ${loads[*]} " != *" $1 "* ]] || refuse "LOADS has $1 twice"
	loads+=("$1")
}

# add_target NAME KIND
add_target() {
	[[ -z ${KINDS[$1]-} ]] || refuse "the target $1 is named twice"
	targets+=("$1")
	KINDS[$1]=$2
}

# runs_load TARGET LOAD
runs_load() {
	parse_load "$2"
	[[ " ${ONLY_LOADS[$1]:-$2} " == *" $2 "* ]] || return 1
	case ${GUESTS:+$1} in
	link) [[ $ACCESS == read && $JOBS == 1 ]] ;;
	nvme) [[ $ACCESS != names ]] ;;
	nfs-sync) [[ $ACCESS == names ]] ;;
	local*) ((GUESTS == 1)) ;;
	ext4) [[ $ACCESS == read || $ACCESS == write ]] ;;
	ext4-cached) [[ $ACCESS == read ]] ;;
	esac
}

# runs_any TARGET ACCESS...
runs_any() {
	local load

	for load in "${loads[@]}"; do
		if runs_load "$1" "$load" && [[ " ${*:2} " == *" $ACCESS "* ]]; then
			return 0
		fi
	done
	return 1
}

# split_list ARRAY TEXT: at commas and white space.
split_list() {
	IFS=$', \t\n' read -rd '' -a "$1" <<<"$2" || true
}

# read_common_settings MOST_FILE_MIB
read_common_settings() {
	local load verb words

	: "${TARGETS=}" "${LOADS=}" "${PROFILE=}" "${ROUNDS:=5}" "${FILE_MIB:=128}"
	if [[ -n $PROFILE ]]; then
		[[ $PROFILE =~ ^[^:,\ ]+:[^,\ ]+$ ]] ||
			refuse "PROFILE is TARGET:LOAD, as in fast:4k:1, not \"$PROFILE\""
		TARGETS=${PROFILE%%:*} LOADS=${PROFILE#*:}
		: "${RUNTIME:=20}"
	fi
	check_range ROUNDS "$ROUNDS" 1 1000
	check_range RUNTIME "${RUNTIME:=2}" 1 3600
	check_range FILE_MIB "$FILE_MIB" 1 "$1"
	FILE_BYTES=$((FILE_MIB * MiB))
	check_range FILES "${FILES:=300}" 1 1000000
	split_list words "${LOADS:-$DEFAULT_LOADS $NAME_LOADS}"
	((${#words[@]})) || refuse "LOADS names no load"
	for load in "${words[@]}"; do
		load=${load,,}
		if [[ $load =~ ^names(:.*)?$ ]]; then
			for verb in $NAME_LOADS; do
				add_load "$verb${load#names}"
			done
		else
			add_load "$load"
		fi
	done
	[[ -z $PROFILE ]] || ((${#loads[@]} == 1)) ||
		refuse "PROFILE takes one load; choose from $NAME_LOADS"
}

make_output_directory() {
	OUT=$(realpath -m -- "${OUT:-$TOP/build/bench}")
	if ! mkdir -p "$OUT" || [[ ! -w $OUT ]]; then
		refuse "cannot write the results to $OUT; set OUT to a directory"
	fi
}

add_rig_target() {
	local options='(\+[a-z_]+=[A-Za-z0-9._-]+)*'

	if [[ $1 =~ ^(fast|fast-crc|slow|local)$options$ ]]; then
		add_target "$1" riofs
	elif [[ $1 =~ ^(nfs|nfs-sync|nvme)$ ]]; then
		add_target "$1" peer
	elif [[ $1 =~ ^ext4(-cached)?$ ]]; then
		add_target "$1" disk
	elif [[ $1 == link ]]; then
		add_target link link
	else
		refuse "\"$1\" is no target; they are nfs, nfs-sync, nvme, link, ext4," \
			"ext4-cached, and fast, fast-crc, slow or local with any +OPTION=VALUE"
	fi
}

has_work() {
	local target

	for target in "${targets[@]}"; do
		! runs_any "$target" read write cold names || return 0
	done
	return 1
}

read_rig_settings() {
	local target row words

	# Three copies, and a client's cache, have to fit in a guest's memory.
	read_common_settings 256
	check_range GUESTS "${GUESTS:=1}" 1 2
	split_list words "${TARGETS:-${DEFAULT_ROWS[*]%% *}}"
	((${#words[@]})) || refuse "TARGETS names no target"
	for target in "${words[@]}"; do
		add_rig_target "$target"
	done
	for row in "${DEFAULT_ROWS[@]}"; do
		[[ -n $LOADS || $row != *' '* ]] || ONLY_LOADS[${row%% *}]=${row#* }
	done
	has_work || refuse "none of the targets runs these loads: link runs only" \
		"direct reads with one job, nfs-sync only names, nvme no names," \
		"ext4 only direct I/O, ext4-cached only reads, and local one guest"
	make_output_directory
}
