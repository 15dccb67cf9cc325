# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What the benchmark reads from.  Each target serves a copy of $DATA from a file
# on /scratch, through the page cache, and names it in FILES.

ALL_TARGETS=(fast fast-crc slow nfs nvme link)
declare -A FILES=()

DATA=/scratch/data
CLUSTER=/scratch/cluster
MNT=$CLUSTER/mnt

# One server, as the peers have, and not strict, as in production.
set_up_cluster() {
	load_modules
	riofs local up $CLUSTER --addr "$RIG_ADDR" \
		-o local=off,fastpath=require,checksum=on >/dev/null
	dd if=$DATA of=$MNT/data bs=1M oflag=direct conv=fsync status=none
}

# set_up_riofs TARGET MOUNT_OPTIONS
set_up_riofs() {
	[[ -e $CLUSTER ]] || set_up_cluster
	mount_again "/mnt/$1" "$2"
	FILES[$1]=/mnt/$1/data
}

set_up_nfs() {
	mkdir -p /scratch/export /mnt/nfs /run/rpcbind
	cp $DATA /scratch/export/data
	modprobe -a nfsd rpcrdma
	mount -t nfsd nfsd /proc/fs/nfsd
	rpcbind
	exportfs -o rw,insecure,no_root_squash,no_subtree_check,fsid=1 \
		"$RIG_ADDR:/scratch/export"
	rpc.mountd
	rpc.nfsd --no-nfs-version 4 --rdma=20049 8
	mount -t nfs -o vers=3,proto=rdma,port=20049,mountproto=tcp,nolock \
		"$RIG_ADDR:/scratch/export" /mnt/nfs
	FILES[nfs]=/mnt/nfs/data
}

set_up_nvme() {
	local subsystem=/sys/kernel/config/nvmet/subsystems/bench
	local port=/sys/kernel/config/nvmet/ports/1
	local namespace=$subsystem/namespaces/1
	local uuid=74700000-0000-4000-8000-000000000001

	cp $DATA /scratch/namespace
	modprobe -a nvmet-rdma nvme-rdma
	mkdir $subsystem $namespace $port
	echo 1 >$subsystem/attr_allow_any_host
	echo -n /scratch/namespace >$namespace/device_path
	echo 1 >$namespace/buffered_io
	echo 1 >$namespace/enable
	echo rdma >$port/addr_trtype
	echo ipv4 >$port/addr_adrfam
	echo "$RIG_ADDR" >$port/addr_traddr
	echo 4420 >$port/addr_trsvcid
	ln -s $subsystem $port/subsystems/
	nvme connect -t rdma -a "$RIG_ADDR" -s 4420 -n bench --hostid $uuid \
		--hostnqn nqn.2014-08.org.nvmexpress:uuid:$uuid >/dev/null
	FILES[nvme]=/dev/nvme0n1
	wait_for 30 test -b /dev/nvme0n1
}

set_up_target() {
	case $1 in
	fast) set_up_riofs fast fastpath=require,checksum=off ;;
	fast-crc) set_up_riofs fast-crc fastpath=require,checksum=on ;;
	slow) set_up_riofs slow fastpath=off,checksum=off ;;
	nfs) set_up_nfs ;;
	nvme) set_up_nvme ;;
	esac
}

# Each mount was read by the path that its name says, and by no other.
check_riofs_paths() {
	local target unused

	for target in "${!FILES[@]}"; do
		case $target in
		fast*) unused=daemon_read_bytes ;;
		slow) unused=fastpath_read_bytes ;;
		*) continue ;;
		esac
		assert_eq "$(counter $unused "/mnt/$target")" 0 "$target's $unused"
	done
}
