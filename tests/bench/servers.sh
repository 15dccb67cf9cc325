# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The rig's servers.  Each keeps its data on /scratch, and acknowledges a write
# from the page cache.  Only nfs-sync, which gets no data, flushes every change.

PERFTEST_PORT=18515

write_config() {
	printf '%s\n' "meta = meta" "server = $SERVER_ADDR:$FIRST_PORT" \
		>"$SCRATCH/config"
}

# One server, as the peers have, and not strict, as in production.
serve_riofs() {
	riofs csd "$SCRATCH/config" --dir "$SCRATCH/csd" \
		--listen "$SERVER_ADDR:$FIRST_PORT" &>"$RIG_LOGS/csd.log" &
	wait_for 30 is_listening "$FIRST_PORT"
}

start_nfsd() {
	mkdir -p /run/rpcbind
	modprobe -a nfsd rpcrdma
	mount -t nfsd nfsd /proc/fs/nfsd
	rpcbind
	rpc.mountd
	rpc.nfsd --no-nfs-version 4 --rdma=20049 8
}

# serve_nfs NAME OPTIONS
serve_nfs() {
	mountpoint -q /proc/fs/nfsd || start_nfsd
	mkdir "$SCRATCH/$1"
	exportfs -o "rw,insecure,no_root_squash,no_subtree_check,$2" \
		"$CLIENT_ADDR:$SCRATCH/$1"
}

serve_nvme() {
	local subsystem=/sys/kernel/config/nvmet/subsystems/bench
	local port=/sys/kernel/config/nvmet/ports/1
	local namespace=$subsystem/namespaces/1

	truncate -s "$FILE_BYTES" "$SCRATCH/namespace"
	modprobe nvmet-rdma
	mkdir $subsystem $namespace $port
	echo 1 >$subsystem/attr_allow_any_host
	echo -n "$SCRATCH/namespace" >$namespace/device_path
	echo 1 >$namespace/buffered_io
	echo 1 >$namespace/enable
	echo rdma >$port/addr_trtype
	echo ipv4 >$port/addr_adrfam
	echo "$SERVER_ADDR" >$port/addr_traddr
	echo 4420 >$port/addr_trsvcid
	ln -s $subsystem $port/subsystems/
}

perftest_listens() {
	[[ -n $(ss -Hltn "sport = $PERFTEST_PORT") ]]
}

# serve_link OPTION...: for one measurement, which await_link ends.
serve_link() {
	ib_read_bw "$@" &>"$RIG_LOGS/perftest.log" &
	PERFTEST_PID=$!
	wait_for 30 perftest_listens
}

await_link() {
	wait "$PERFTEST_PID"
}
