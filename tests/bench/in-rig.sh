# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The targets in the rig.  Guest 0 has the servers, and the last guest has fio,
# the mounts and the metadata store.

SCRATCH=/scratch/bench

# shellcheck source=tests/guest/lib-fabric.sh
. "$TOP/tests/guest/lib-fabric.sh"
# shellcheck source=tests/bench/servers.sh
. "$BENCH/servers.sh"

RXE_COUNTERS=/sys/class/infiniband/rxe0/ports/1/hw_counters

# What riofs reads ahead in a file on one server.  The peers get the same.
READAHEAD_KIB=2048

declare -A RIOFS_OPTIONS=(
	[fast]="fastpath=require,checksum=off"
	[fast-crc]="fastpath=require,checksum=on"
	[slow]="fastpath=off,checksum=off"
	[local]="fastpath=require,checksum=off,local=auto"
)

print_meters() {
	echo "$(<"$RXE_COUNTERS/rcvd_pkts") $(busy_ticks /proc/stat)"
}

# Each packet is counted once, where it arrives.
read_meters() {
	local theirs='0 0'

	((RIG_GUESTS == 1)) || theirs=$(on_server print_meters)
	PACKETS=$(($(<"$RXE_COUNTERS/rcvd_pkts") + ${theirs% *}))
	SERVER_TICKS=${theirs#* }
}

settle() {
	on_server sync -f /scratch
}

# ib_read_bw spins and tells no latency at depth, so it has only a rate.
measure_link() {
	local options=(-d rxe0 -x 1 -F -s "$BLOCK" -t "$DEPTH" -D "$RUNTIME" -f 0)
	local reads speed

	on_server serve_link "${options[@]}"
	ib_read_bw "${options[@]}" "$SERVER_ADDR" &>perftest.log ||
		fail "$(<perftest.log)"
	on_server await_link
	read -r _ reads _ speed _ < <(grep -E "^ *$BLOCK " perftest.log)
	BYTES=$((reads * BLOCK)) P99_US=- TICKS=-
	MILLISECONDS=$(bc -l <<<"scale = 3; 1000 * $BYTES / ($speed * $MiB)")
}

set_up_cluster() {
	load_modules
	write_config
	riofs format "$SCRATCH/config" >/dev/null
	((RIG_GUESTS == 1)) || share_config 0 "$SCRATCH/config"
	on_server serve_riofs
}

# All mounts share one file.
set_up_riofs() {
	local base=${1%%+*} dir=/mnt/$1 more

	more=${1#"$base"}
	[[ -e $SCRATCH/meta ]] || set_up_cluster
	mkdir "$dir"
	riofs mount "$SCRATCH/config" "$dir" --log-file "$RIG_LOGS/mount.log" \
		-o "local=off,${RIOFS_OPTIONS[$base]}${more//+/,}" ||
		refuse "cannot mount the target $1"
	[[ -e $dir/data ]] || truncate -s "$FILE_BYTES" "$dir/data"
	DIRS[$1]=$dir
	use_file "$1" "$dir/data" riofs
	use_directory "$1" "$dir"
}

# mount_nfs NAME EXPORT_OPTIONS
mount_nfs() {
	on_server serve_nfs "$@"
	modprobe rpcrdma
	mkdir "/mnt/$1"
	mount -t nfs -o vers=3,proto=rdma,port=20049,mountproto=tcp,nolock \
		"$SERVER_ADDR:$SCRATCH/$1" "/mnt/$1"
	use_directory "$1" "/mnt/$1"
}

set_up_nfs_sync() {
	mount_nfs nfs-sync sync,fsid=2
}

set_up_nfs() {
	mount_nfs nfs async,fsid=1
	echo "$READAHEAD_KIB" \
		>"/sys/class/bdi/$(mountpoint -d /mnt/nfs)/read_ahead_kb"
	truncate -s "$FILE_BYTES" /mnt/nfs/data
	use_file nfs /mnt/nfs/data
}

set_up_nvme() {
	local uuid=74700000-0000-4000-8000-000000000001

	on_server serve_nvme
	modprobe nvme-rdma
	nvme connect -t rdma -a "$SERVER_ADDR" -s 4420 -n bench --hostid $uuid \
		--hostnqn nqn.2014-08.org.nvmexpress:uuid:$uuid >/dev/null
	wait_for 30 test -b /dev/nvme0n1
	echo "$READAHEAD_KIB" >/sys/block/nvme0n1/queue/read_ahead_kb
	use_file nvme /dev/nvme0n1
}

set_up_ext4() {
	truncate -s "$FILE_BYTES" "$SCRATCH/ext4"
	use_file ext4 "$SCRATCH/ext4"
}

# As the servers read theirs.
set_up_ext4_cached() {
	truncate -s "$FILE_BYTES" "$SCRATCH/ext4-cached"
	use_file ext4-cached "$SCRATCH/ext4-cached"
	OWN_OPTIONS['ext4-cached']="--direct=0 --invalidate=0"
}

# Each mount moved its data by the path that its name says, and by no other.
check_riofs_paths() {
	local target unused key

	for target in "${!DIRS[@]}"; do
		unused=daemon
		[[ $target != slow* ]] || unused=fastpath
		for key in "$unused"_{read,write}_bytes; do
			assert_eq "$(counter "$key" "${DIRS[$target]}")" 0 "$target's $key"
		done
	done
}

run_client() {
	local target

	for target in "${targets[@]}"; do
		case ${KINDS[$target]} in
		riofs) set_up_riofs "$target" ;;
		peer | disk) "set_up_${target//-/_}" ;;
		esac
	done
	benchmark
	check_riofs_paths
}

# as_first_driver COMMAND...: /share may still have an earlier run's calls.
as_first_driver() {
	((RIG_RANK > 0)) || rm -rf "$CALLS"
	rig-barrier calls
	as_driver "$@"
}

run_in_rig() {
	OUT=/share GUESTS=$RIG_GUESTS
	read_rig_settings
	enter_work_directory
	mkdir "$SCRATCH"
	# Or the kernel would give readings that it has cached.
	echo 0 >"$RXE_COUNTERS/lifespan"
	if ((RIG_GUESTS == 1)); then
		run_client
		return
	fi

	as_first_driver run_client
}
