# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The command line of "rig run", on the host.  It becomes a directory for the
# run, whose file "settings" both run.sh and the guests read.

MAX_GUESTS=8
MAX_CPUS=64
MIN_MEMORY=512M
MAX_MEMORY=256G
MAX_TIMEOUT=604800

# number OPTION VALUE MIN MAX
number() {
	if ! [[ $2 =~ ^[0-9]{1,9}$ ]] || ((10#$2 < $3 || 10#$2 > $4)); then
		die "$1 takes a whole number from $3 to $4, not \"$2\""
	fi
	echo $((10#$2))
}

# one_of OPTION VALUE CHOICE...
one_of() {
	local choice choices="${*:3}"

	for choice in "${@:3}"; do
		[[ ${2,,} != "$choice" ]] || { echo "$choice" && return; }
	done
	die "$1 takes one of ${choices// /, }; not \"$2\""
}

set_option() {
	case $1 in
	--kernel) KERNEL=$(one_of "$1" "$2" stock debug oldest latest) ;;
	--build) FLAVOUR=$(one_of "$1" "$2" plain test asan tsan) ;;
	--device) DEVICE=$(one_of "$1" "$2" rxe siw rxe-mended) ;;
	--append) APPEND+=("$2") ;;
	--guests) GUESTS=$(number "$1" "$2" 1 $MAX_GUESTS) ;;
	--links) LINKS=$(number "$1" "$2" 1 2) ;;
	--cpus) CPUS=$(number "$1" "$2" 1 $MAX_CPUS) ;;
	--memory) MEMORY=$(size "$1" "$2" $MIN_MEMORY $MAX_MEMORY) ;;
	--disk) add_disk "$2" ;;
	--timeout) TIMEOUT=$(number "$1 (seconds)" "${2%s}" 1 $MAX_TIMEOUT) ;;
	--share)
		[[ -d $2 ]] || die "--share $2: no such directory; create it first"
		SHARE=$(realpath -- "$2")
		;;
	--env)
		[[ $2 =~ ^[A-Za-z_][A-Za-z0-9_]*= ]] ||
			die "--env takes NAME=VALUE, not \"$2\""
		SCRIPT_ENV+=("$2")
		;;
	*) die "unknown option $1; see scripts/rig --help" ;;
	esac
}

parse_options() {
	GUESTS=1 LINKS=1 CPUS='' MEMORY=2048 TIMEOUT=900 SHARE='' SCRIPT_ENV=()
	KERNEL=stock FLAVOUR=plain DEVICE=rxe APPEND=() DISK_FILES=() DISK_SIZES=()
	while [[ ${1-} == -?* ]]; do
		case $1 in
		--) shift && break ;;
		-h | --help) usage && exit ;;
		--*=*)
			set_option "${1%%=*}" "${1#*=}"
			shift
			;;
		*)
			(($# > 1)) || die "$1 needs a value; see scripts/rig --help"
			set_option "$1" "$2"
			shift 2
			;;
		esac
	done
	(($#)) || die "name a SCRIPT to run; see scripts/rig --help"
	SCRIPT=$1 SCRIPT_ARGS=("${@:2}")
	[[ $SCRIPT != - ]] || SCRIPT=/dev/stdin
	[[ -r $SCRIPT && ! -d $SCRIPT ]] || die "cannot read the script $SCRIPT"
	[[ $DEVICE == rxe || $KERNEL == stock || $KERNEL == debug ]] ||
		die "$DEVICE is built from the stock kernel's source, and does not" \
			"fit --kernel $KERNEL"
	DRIVER=${DEVICE%-mended}
	SWITCHED=$((GUESTS > 2 || (GUESTS == 2 && LINKS == 2)))
	[[ -n $CPUS ]] || CPUS=$(($(nproc) >= 2 * GUESTS ? 2 : 1))
}

# Sets SCRIPT to its path in the guest.  A script that guests can see runs where
# it is, beside the files that it may source; any other is copied.
place_script() {
	local dir=$1 path

	path=$(realpath -q -- "$SCRIPT") || path=
	if [[ ! -f $path ]] || grep -q $'\r$' "$path"; then
		path=
	fi
	if [[ -n $SHARE && $path == "$SHARE"/* ]]; then
		SCRIPT=/share/${path#"$SHARE"/}
	elif [[ $path == "$TOP"/* ]]; then
		SCRIPT=/src/${path#"$TOP"/}
	else
		LC_ALL=C sed '1s/^\xef\xbb\xbf//; s/\r$//' <"$SCRIPT" >"$dir/script"
		SCRIPT=/run/rig/script
	fi
}

# Prints a command that repeats the run, even if its script came from a pipe.
rerun_command() {
	local dir=$1 words=("$0" run "${@:2}")
	local script=$((${#words[@]} - ${#SCRIPT_ARGS[@]} - 1))

	[[ -f ${words[script]} && ${words[script]} != /dev/* ]] ||
		words[script]=$dir/script
	printf '%q ' "${words[@]}"
}

start_run() {
	local dir share

	parse_options "$@"
	prepare_disks
	mkdir -p "$TOP/$BUILD/runs"
	dir=$(mktemp -d "$TOP/$BUILD/runs/$(date +%m%d-%H%M%S)-XXX")
	place_script "$dir"
	RERUN=$(rerun_command "$dir" "$@")
	LOGS=$dir
	share=$SHARE
	[[ -n ${RIG_INSIDE-} && -n $SHARE ]] || SHARE=/share
	declare -p GUESTS CPUS MEMORY TIMEOUT SHARE SCRIPT SCRIPT_ARGS \
		SCRIPT_ENV KERNEL FLAVOUR DEVICE DRIVER APPEND RERUN LOGS \
		LINKS SWITCHED NR_DISKS DISKS >"$dir/settings"
	cd "$TOP" || exit
	in_root "$share" scripts/rig _run "/src/${dir#"$TOP"/}"
}
