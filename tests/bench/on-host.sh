# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The targets on a real host: directories that are mounted already.  Each gets
# one new file and one new directory, which are removed at the end.

# The servers are out of reach, and adapters have no common counter of packets.
read_meters() {
	PACKETS=- SERVER_TICKS=0
}

settle() {
	:
}

# add_directory NAME KIND PATH
add_directory() {
	[[ $1 =~ ^[A-Za-z0-9][A-Za-z0-9._-]{0,23}$ ]] ||
		refuse "a peer's name is up to 24 letters, digits and \"._-\", not \"$1\""
	[[ -d $3 ]] || refuse "$1: \"$3\" is not a directory"
	[[ -w $3 ]] || refuse "$1: cannot create a file in \"$3\""
	add_target "$1" "$2"
	DIRS[$1]=$(realpath -- "$3")
}

check_room() {
	local blocks size

	read -r blocks size < <(stat -f -c '%a %S' "${DIRS[$1]}")
	((blocks * size >= FILE_BYTES)) ||
		refuse "$1: ${DIRS[$1]} has no room for $FILE_MIB MiB; lower FILE_MIB"
}

check_for_names() {
	local remedy='or leave the loads on names out of LOADS'

	PATH+=:$TOP/build/tools
	command -v many-files >/dev/null ||
		refuse "many-files is not built; run \"make tools\", $remedy"
	[[ -w /proc/sys/vm/drop_caches ]] ||
		refuse "cannot drop the kernel's inodes; run this as root, $remedy"
}

read_host_settings() {
	local peer program target

	[[ -z ${TARGETS-}${GUESTS-} ]] ||
		refuse "TARGETS and GUESTS are for the rig; here the arguments are the targets"
	read_common_settings $((1024 * 1024))
	for program in fio jq riofs ${PROFILE:+perf gawk}; do
		command -v "$program" >/dev/null || refuse "$program is not installed"
	done
	add_directory riofs riofs "$1"
	riofs stats --json "${DIRS[riofs]}" >/dev/null ||
		refuse "the first argument is the mount point of a riofs, not \"$1\""
	for peer in "${@:2}"; do
		[[ $peer == *=* ]] || refuse "a peer is NAME=DIRECTORY, not \"$peer\""
		add_directory "${peer%%=*}" peer "${peer#*=}"
	done
	if [[ -n $PROFILE ]]; then
		[[ -n ${KINDS[$TARGETS]-} ]] ||
			refuse "PROFILE names \"$TARGETS\"; the targets are: ${targets[*]}"
		targets=("$TARGETS")
	fi
	for target in "${targets[@]}"; do
		check_room "$target"
	done
	! runs_any "${targets[0]}" names || check_for_names
	make_output_directory
}

run_on_host() {
	local target file

	read_host_settings "$@"
	enter_work_directory
	for target in "${targets[@]}"; do
		file=$(mktemp -p "${DIRS[$target]}" riofs-bench.XXXXXXXX)
		defer rm -f "$file"
		truncate -s "$FILE_BYTES" "$file"
		use_file "$target" "$file"
		use_directory "$target" "${DIRS[$target]}"
		defer rm -rf "${NAME_DIRS[$target]}"
	done
	benchmark
}
