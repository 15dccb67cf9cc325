# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
#
# A cluster over several guests, on the switch.  A guest runs at most one of each
# service: csd, etcd and manager.  Each has a .log and a .pid in $CLUSTER.

# shellcheck source=tests/guest/lib-calls.sh
. "$TOP/tests/guest/lib-calls.sh"

GUESTS=6
MEMORY=768M

# So many guests would spend the host's cores on polling.
POLL_SECONDS=1
CALL_POLL_SECONDS=0.3

# Which guests run what.
declare -A HOSTS=([csd]="0 1 2 3" [etcd]="0 1 2" [manager]="1 2" [mount]="4 5")

# Each chain that syncs costs an emulated etcd a commit.
CLUSTER_SETTINGS=("replicas = 3" "chains = 4")

CSD_PORT=7470
ETCD_PORT=2379
ETCD_PEER_PORT=2380

# In each guest

# An emulated guest can miss etcd's default election timeout of one second.  No
# guest loses power here, so etcd need not flush.
exec_etcd() {
	local rank members='' peer=http://$RIG_ADDR:$ETCD_PEER_PORT
	local client=http://$RIG_ADDR:$ETCD_PORT

	for rank in ${HOSTS[etcd]}; do
		members+=,guest$rank=http://${ADDRS[rank]}:$ETCD_PEER_PORT
	done
	GOGC=400 exec nice -n -10 etcd --name "guest$RIG_RANK" \
		--data-dir "$CLUSTER/etcd" --unsafe-no-fsync \
		--listen-client-urls "$client" --advertise-client-urls "$client" \
		--listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" \
		--initial-cluster "${members#,}" --log-level error \
		--heartbeat-interval $((500 * SLOWDOWN)) \
		--election-timeout $((3000 * SLOWDOWN))
}

exec_csd() {
	exec riofs csd "$CLUSTER/cluster" --dir "$CLUSTER/csd" \
		--listen "$RIG_ADDR:$CSD_PORT"
}

exec_manager() {
	exec nice -n -10 riofs manager "$CLUSTER/cluster"
}

# service_start SERVICE
service_start() {
	"exec_$1" &>>"$CLUSTER/$1.log" &
	echo $! >"$CLUSTER/$1.pid"
	disown
	[[ $1 != csd ]] || wait_for 60 is_listening $CSD_PORT
}

service_pid() {
	cat "$CLUSTER/$1.pid"
}

# service_do COMMAND... SERVICE: runs COMMAND with its process id.
service_do() {
	"${@:1:$#-1}" "$(service_pid "${!#}")"
}

# mount_start [MOUNT_OPTIONS]
mount_start() {
	load_modules
	mkdir -p "$MNT"
	riofs mount "$CLUSTER/cluster" "$MNT" --log-file "$CLUSTER/mount.log" \
		--pid-file "$CLUSTER/mount.pid" \
		-o "fastpath=require,connections=$CONNECTIONS${1:+,$1}"
}

mount_end() {
	local pid

	pid=$(daemon_pid)
	umount "$MNT"
	wait_for 60 has_exited "$pid"
}

keep_cluster_logs() {
	local log

	for log in "$CLUSTER"/*.log; do
		[[ ! -e $log ]] || cp "$log" "$RIG_LOGS"
	done
}

# in_cluster COMMAND...: the body of a test, which every guest calls.
in_cluster() {
	mkdir -p "$CLUSTER"
	defer keep_cluster_logs
	as_driver "$@"
}

# In the driver

write_cluster_config() {
	local rank

	echo "meta = etcd:test"
	for rank in ${HOSTS[etcd]}; do
		echo "etcd = http://${ADDRS[rank]}:$ETCD_PORT"
	done
	for rank in ${HOSTS[csd]}; do
		echo "server = ${ADDRS[rank]}:$CSD_PORT"
	done
	printf '%s\n' "${CLUSTER_SETTINGS[@]}"
} >"$CLUSTER/cluster"

# Sets ETCD_LEADER to the guest whose member says that it leads.
find_etcd_leader() {
	for ETCD_LEADER in ${HOSTS[etcd]}; do
		curl -sm 3 -d {} "${ADDRS[ETCD_LEADER]}:$ETCD_PORT/v3/maintenance/status" |
			jq -en 'input | .leader and .leader == .header.member_id' \
				&>/dev/null && return
	done
	return 1
}

# Sets ELECTED_MANAGER to its guest.
find_elected_manager() {
	ELECTED_MANAGER=$(riofs status "$CLUSTER/cluster" --json |
		jq -re '.manager.host // empty | ltrimstr("guest")')
}

# services_up: all but the mounts.
services_up() {
	on_guests "${HOSTS[etcd]}" service_start etcd
	wait_for 120 find_etcd_leader
	write_cluster_config
	riofs format "$CLUSTER/cluster"
	share_config "${!ADDRS[*]}" "$CLUSTER/cluster"
	on_guests "${HOSTS[csd]}" service_start csd
	on_guests "${HOSTS[manager]}" service_start manager
	wait_for 120 cluster_is_healthy
}

# mounts_up [MOUNT_OPTIONS]
mounts_up() {
	on_guests "${HOSTS[mount]}" mount_start "$@"
}

# Each guest takes itself down after a test, so the mounts must go before that.
mounts_down() {
	on_guests "${HOSTS[mount]}" mount_end
}
