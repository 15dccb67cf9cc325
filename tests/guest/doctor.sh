# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
#
# riofs doctor, on one host.

# shellcheck source=tests/guest/lib-paths.sh
. "$TOP/tests/guest/lib-paths.sh"
# shellcheck source=tests/guest/lib-doctor.sh
. "$TOP/tests/guest/lib-doctor.sh"

LONG+=(replicas many_dead_servers hanging_step stores_are_told_apart)
LONG+=(needs_of_a_host)
LONG+=(etcd_down etcd_alarm kernels_without_the_fast_path)

FIRST=${RIG_ADDR-}:7470
SECOND=${RIG_ADDR-}:7471

# serve DIR ADDRESS: leaves its process id in $SERVER.
serve() {
	: >ready
	riofs csd config --dir "$1" --listen "$2" --ready-fd 3 3>ready &
	SERVER=$!
	wait_for 20 grep -q '^0 ' ready
}

end_server() {
	kill "$1"
	wait "$1"
}

port_is() {
	grep -q "$1" "/sys/class/infiniband/$RIG_DEVICE/ports/1/state"
}

link_up() {
	ip link set "$RIG_NETDEV" up
	ip address replace "$RIG_ADDR6/64" dev "$RIG_NETDEV" nodad
	wait_for 20 port_is ACTIVE
	wait_for 20 device_has_its_address "$RIG_DEVICE"
}

test_faults_of_the_host() {
	doctor 1
	finds 'failure module kio.ko: not loaded.* => .*modprobe kio'
	has_failures 1
	[[ ! -e /sys/module/kio ]] || fail "it has loaded the module"

	load_modules
	doctor 0
	finds "ok port $RIG_DEVICE/1: active"

	LAUNCHER=(prlimit --memlock=65536 setpriv --bounding-set=-ipc_lock)
	doctor 1
	finds 'failure memlock .*limit is 64 KiB.* => .*ulimit -l 196608'
	has_failures 1
	LAUNCHER=()

	defer link_up
	ip link set "$RIG_NETDEV" down
	wait_for 20 port_is DOWN
	doctor 1
	finds "failure port $RIG_DEVICE/1: the port is down => .*ip link set"
	has_failures 1

	device_remove
	defer device_add
	defer ip link set "$RIG_NETDEV" up
	doctor 1
	finds 'failure device .*no RDMA device => .*rdma link add'
	has_failures 1
}

test_faults_of_the_servers() {
	small_disk_for 0
	cluster_up 2
	doctor 0 "$CLUSTER"
	finds "ok path $SECOND: by RDMA: .*wire version 2"
	finds "ok path $SECOND: by shared memory"
	[[ $FINDINGS != *ack_deferred* ]] || fail "that counts no errors"
	finds "ok member $SECOND"
	finds "ok space $FIRST: .* MiB free"

	doctor 1 "$CLUSTER" -o "device=$RIG_DEVICE+absent0"
	finds 'failure path this host: .*no RDMA device absent0'
	has_failures 1
	doctor 1 "$CLUSTER" -o "source=$RIG_ADDR+${RIG_ADDR%.*}.200"
	finds 'failure path this host: .*200 is no address of this host'

	LAUNCHER=(setpriv --bounding-set=-sys_admin)
	doctor 1 "$CLUSTER" -o fastpath=require
	finds 'failure module kio.ko: .*may not open'
	doctor 0 "$CLUSTER" -o fastpath=auto
	LAUNCHER=()

	mkdir other
	grep ^server "$CLUSTER/cluster" >other/config
	printf 'meta = %s\nsecret = wrong\n' "$CLUSTER/meta" >>other/config
	riofs key init other/config >/dev/null
	doctor 1 other/config
	finds "failure secret $FIRST: by RDMA: unknown key.* => .*other/wrong"

	head -c $((24 * MiB)) /dev/zero >"$CLUSTER/csd0/ballast" || :
	kill_process "$(server_pid 1)"
	doctor 1 "$CLUSTER"
	finds "failure space $FIRST: the disk is full.* => delete files"
	finds "failure path $SECOND: by RDMA: nobody is listening => start the server"
	has_failures 3
	assert_fails "FAIL +path +$SECOND: [^"$'\n'"]*"$'\n'" +Remedy: start" \
		riofs doctor "$CLUSTER"
}

test_bad_input() {
	doctor 1 $'a"\nb\xff'
	assert_eq "$(jq -r '.findings[0] | .check + .thing' findings.json)" \
		$'configa"\nb\xef\xbf\xbd'
	assert_fails 'FAIL +config +a\?b: .*No such file' riofs doctor $'a\nb'
	assert_fails '-o needs CONFIG' riofs doctor -o fastpath=off
}

test_needs_of_a_host() {
	start_cluster 1 fastpath=off
	doctor 0 "$CLUSTER" -o fastpath=off

	sed 's|^meta.*|meta = /elsewhere/meta|' "$CLUSTER/cluster" >"$CLUSTER/server"
	doctor 0 "$CLUSTER/server"
	finds 'warning metadata /elsewhere/meta: not on this host.*not checked => .*correct "meta"'
	kill_process "$(server_pid 0)"
	{ cat "$CLUSTER/cluster" && echo 'local = off'; } >config
	cp "$CLUSTER/secret" .
	serve "$CLUSTER/csd0" "$FIRST"
	doctor 0 "$CLUSTER" -o fastpath=off
	finds "warning path $FIRST: by shared memory: .*use RDMA"
	cluster_down
	end_server "$SERVER"

	device_remove
	defer device_add
	riofs local up alone --addr 127.0.0.1 -o fastpath=off
	doctor 0 alone -o fastpath=off
	doctor 1 alone -o fastpath=off,local=off
	finds 'failure device'
	riofs local down alone
}

test_stores_are_told_apart() {
	local before one two

	printf 'meta = meta\nfastpath = off\nserver = %s\nserver = %s\n' \
		"$FIRST" "$SECOND" >config
	riofs key init config >/dev/null
	serve one "$FIRST" && one=$SERVER
	serve two "$SECOND" && two=$SERVER
	before=$(find one two -type f -size -1024k -exec md5sum {} + | sort)
	doctor 1 config
	finds 'failure member .*no server has joined a cluster => run riofs format'
	riofs format config >/dev/null
	doctor 0 config
	finds "warning member $FIRST: has not joined the cluster yet"
	assert_eq "$(find one two -type f -size -1024k -exec md5sum {} + | sort)" \
		"$before" "the blank stores"

	mkdir mnt
	riofs mount config mnt
	umount mnt
	end_server "$one"
	end_server "$two"
	serve two "$FIRST" && two=$SERVER
	serve one "$SECOND" && one=$SERVER
	doctor 0 config
	finds "ok member $FIRST"

	end_server "$one"
	serve wiped "$SECOND"
	doctor 1 config
	finds "failure member $SECOND: .*wiped or exchanged => .*original directory"
	has_failures 1

	sed 's/^meta = meta/meta = other/' config >other.conf
	riofs format other.conf >/dev/null
	doctor 1 other.conf
	finds "failure member $FIRST: the store belongs to another cluster => correct"
	finds "warning member $SECOND: has not joined"
}

test_etcd_down() {
	CLUSTER_FLAGS=(--etcd)
	cluster_up
	doctor 0 "$CLUSTER"
	finds 'ok metadata http://127.0.0.1:[0-9]+: etcd answers'

	stop_process "$(<"$CLUSTER/etcd.pid")"
	doctor 1 "$CLUSTER"
	finds 'failure metadata http://127.0.0.1:[0-9]+: etcd does not answer.* => start etcd'
	kill_process "$(<"$CLUSTER/etcd.pid")"
	doctor 1 "$CLUSTER"
	finds 'failure metadata http://127.0.0.1:[0-9]+: etcd does not answer.* => start etcd'
	finds "ok path $FIRST"
	has_failures 1
	cluster_up
	cluster_down
}

test_etcd_alarm() {
	local url

	CLUSTER_FLAGS=(--etcd)
	cluster_up
	url=$(grep -Eom 1 'http://127.0.0.1:[0-9]+' "$CLUSTER/cluster")
	curl -fsS --noproxy '*' "$url/v3/maintenance/alarm" \
		-d '{"action": "ACTIVATE", "memberID": "1", "alarm": "NOSPACE"}'
	doctor 1 "$CLUSTER"
	finds 'failure metadata .*alarm NOSPACE.* => .*alarm disarm'
	has_failures 1
	etcdctl --endpoints "$url" alarm disarm
	doctor 0 "$CLUSTER"
	[[ $FINDINGS != *"cannot list"* ]] || fail "it has not read the alarms"
	cluster_down
}

# blames_the_kernel REGEX: the doctor and a mount both do.
blames_the_kernel() {
	doctor 0
	finds "warning kernel .*$1"
	assert_fails "$1" "${LAUNCHER[@]}" riofs mount "$CLUSTER/cluster" mnt \
		-o fastpath=require
}

test_kernels_without_the_fast_path() {
	start_cluster 1 fastpath=off
	mkdir -p mnt /boot
	LAUNCHER=(setarch --uname-2.6)
	blames_the_kernel 'too old for kio.ko'

	LAUNCHER=()
	mount -t tmpfs boot /boot
	defer umount /boot
	echo '# CONFIG_FUSE_PASSTHROUGH is not set' >"/boot/config-$(uname -r)"
	blames_the_kernel CONFIG_FUSE_PASSTHROUGH
}

test_replicas() {
	CLUSTER_FLAGS=(--replicas 2)
	cluster_up 2
	wait_for 30 cluster_is_healthy
	doctor 0 "$CLUSTER"
	finds 'ok manager'
	finds 'ok chains'

	cp "$CLUSTER/cluster" "$CLUSTER/stale"
	sed -i "s/$SECOND/$RIG_ADDR:7479/" "$CLUSTER/stale"
	doctor 0 "$CLUSTER/stale"
	finds "warning member $RIG_ADDR:7479: no member"
	finds "ok member $SECOND"

	kill_process "$(<"$CLUSTER/manager.pid")"
	kill_process "$(server_pid 1)"
	doctor 1 "$CLUSTER"
	finds 'failure manager .*no manager is running.* => start riofs manager'
	finds 'failure chains .* chains are degraded.* => bring their servers back'
}

# Nobody has those addresses of the guest's own link.
test_many_dead_servers() {
	local start=$SECONDS port

	{
		echo 'meta = meta'
		for ((port = 7000; port < 7600; port++)); do
			echo "server = ${RIG_ADDR%.*}.200:$port"
		done
	} >config
	doctor 1 config >/dev/null
	assert_eq "$(grep -c '^failure path .* => check' <<<"$FINDINGS")" 600
	assert_le $((SECONDS - start)) $((25 * SLOWDOWN)) "its seconds"
}

test_hanging_step() {
	mkfifo config
	doctor 1 config
	finds 'failure doctor the config file.*: no answer within 30 s'
}
