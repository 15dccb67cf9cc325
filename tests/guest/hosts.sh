# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Mounts on two hosts.  Guest 0 has etcd and the server, and guest 1 a clock that
# is a day behind.

# shellcheck source=tests/guest/lib-fabric.sh
. "$TOP/tests/guest/lib-fabric.sh"
# shellcheck source=tests/guest/lib-locks.sh
. "$TOP/tests/guest/lib-locks.sh"

GUESTS=2
DEADLINE=240
ETCD_PORT=2379

serve_all() {
	local url=http://$SERVER_ADDR:$ETCD_PORT

	etcd --data-dir "$SCRATCH/etcd" --listen-client-urls "$url" \
		--advertise-client-urls "$url" &>"$CLUSTER/etcd.log" &
	printf '%s\n' 'meta = etcd:hosts' "etcd = $url" 'secret = none' \
		"server = $SERVER_ADDR:$FIRST_PORT" >config
	server_start 0
	wait_for 60 grep -q 'serving client traffic' "$CLUSTER/etcd.log"
	riofs format config
}

mount_here() {
	load_modules
	mkdir -p mnt
	riofs mount config mnt --log-file "$CLUSTER/mount.log" \
		-o "fastpath=require,connections=1,lease=$((8 * SLOWDOWN))"
}

# RDMA goes on, so the mount can still write unless it is fenced.
etcd_route() {
	ip rule "$1" to "$SERVER_ADDR" ipproto tcp dport $ETCD_PORT prohibit
}

client_cut_off_host_loses_its_lock() {
	on_server serve_all
	on_server cat "$SCRATCH/config" >config
	date -s '1 day ago' >/dev/null
	defer date -s '1 day'
	on both mount_here

	fileops mnt/file open write:0:8192:1
	on_server fileops mnt/file open size:8192 read:0:8192:1 write:0:4096:2
	fileops mnt/file open read:0:4096:2

	# Without claims or locks, a mount that has lost its lease goes on.
	umount mnt
	mount_here
	etcd_route add
	wait_for 30 grep -q 'etcd does not answer' "$CLUSTER/mount.log"
	wait_for 60 on_server_leases_at_most 1
	etcd_route delete
	mkdir mnt/dir

	fileops mnt/file open:d flock write:8192:4096:3 stop write:0:4096:4 \
		2>error &
	PAUSED=$!
	wait_for 30 is_stopped $PAUSED
	on_server assert_locked mnt/file
	etcd_route add
	on_server flock -w 60 mnt/file true
	on_server fileops mnt/file open size:12288 read:8192:4096:3
	kill -CONT $PAUSED
	wait_for 30 grep -q 'write:0:4096:4: Input/output' error
	etcd_route delete
	assert_holder_is_fenced
	on_server fileops mnt/file open:d read:0:4096:2
	wait_for 30 grep -q 'lease has expired' "$CLUSTER/mount.log"
	on both umount mnt
}

# Prints how many processes have holds.
count_holders() {
	etcdctl --endpoints "http://$SERVER_ADDR:$ETCD_PORT" get --prefix \
		/riofs/hosts/h -w json | jq '[.kvs[].lease] | unique | length'
}

on_server_leases_at_most() {
	(($(on_server count_holders) <= $1))
}

define_client_tests
