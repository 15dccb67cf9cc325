# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The disks of --disk: raw files of the user's, which outlive the guests.

MAX_DISKS=8
MIN_DISK_SIZE=1M
MAX_DISK_SIZE=8T
DISK_SIZE=4G
SECTOR=512

# add_disk FILE[:SIZE]: a colon belongs to FILE if that exists, or a slash follows.
add_disk() {
	local file=$1 mib=

	if [[ ! -e $1 && ${1##*/} == *:* ]]; then
		file=${1%:*}
		mib=$(size "--disk FILE:SIZE" "${1##*:}" $MIN_DISK_SIZE $MAX_DISK_SIZE)
	fi
	[[ -n $file ]] || die "--disk \"$1\": name a FILE"
	((${#DISK_FILES[@]} < MAX_DISKS)) ||
		die "a guest takes at most $MAX_DISKS of --disk"
	DISK_FILES+=("$file") DISK_SIZES+=("$mib")
}

# check_disk FILE [MIB]
check_disk() {
	local file=$1 mib=$2 bytes

	if [[ ! -e $file ]]; then
		[[ -d ${file%/*}/ ]] ||
			die "--disk $file: no such directory; create it first"
		return
	fi
	[[ -f $file ]] || die "--disk $file: not a regular file"
	[[ -r $file && -w $file ]] || die "--disk $file: you may not write to it"
	bytes=$(stat -c %s "$file")
	((bytes % SECTOR == 0)) ||
		die "--disk $file: its $bytes bytes are not whole sectors of" \
			"$SECTOR; name a raw disk image, or a new file"
	[[ -z $mib ]] || ((bytes == 0 || bytes == mib << 20)) ||
		die "--disk $file has $bytes bytes, not $mib MiB; leave the size" \
			"out, or change it with truncate(1)"
}

# On the host.  Makes the missing files once all have passed, and sets DISKS to
# the paths in the root: NR_DISKS for each guest, by rank.
prepare_disks() {
	local rank i file other files=() sizes=()

	NR_DISKS=${#DISK_FILES[@]} DISKS=()
	for ((rank = 0; rank < GUESTS; rank++)); do
		for i in "${!DISK_FILES[@]}"; do
			file=${DISK_FILES[i]}
			((rank == 0)) || file+=.$rank
			file=$(realpath -m -- "$file")
			for other in "${files[@]}"; do
				[[ $file != "$other" && ! $file -ef $other ]] ||
					die "--disk $file is given twice"
			done
			check_disk "$file" "${DISK_SIZES[i]}"
			files+=("$file") sizes+=("${DISK_SIZES[i]}")
		done
	done
	for i in "${!files[@]}"; do
		[[ -s ${files[i]} ]] ||
			truncate -s "${sizes[i]:-$(in_mib $DISK_SIZE)}M" "${files[i]}" ||
			die "--disk ${files[i]}: cannot make it; see above"
		flock -n "${files[i]}" true ||
			die "--disk ${files[i]} is in use; wait for the run that has it"
		DISKS+=("$BOUND_DIR/$i")
	done
	BOUND_FILES=("${files[@]}")
	[[ -z ${RIG_INSIDE-} ]] || DISKS=("${files[@]}")
}

# Until the run ends.
lock_disks() {
	local disk lock

	for disk in "${DISKS[@]}"; do
		exec {lock}<"$disk"
		flock -n "$lock" || die "another run has just taken a --disk"
	done
}

# describe_drives RANK: sets DRIVES to QEMU's arguments.  A flush by the guest
# syncs the file.
describe_drives() {
	local disk options=format=raw,if=virtio,cache=writeback,discard=unmap

	DRIVES=()
	for disk in "${DISKS[@]:$1 * NR_DISKS:NR_DISKS}"; do
		DRIVES+=(-drive "$options,werror=report,file=${disk//,/,,}")
	done
}

# The same for a guest that is saved, which must serve for any disks.
describe_stand_ins() {
	local i

	DRIVES=()
	for ((i = 0; i < NR_DISKS; i++)); do
		DRIVES+=(-drive "driver=null-co,read-zeroes=on,if=virtio")
	done
}
