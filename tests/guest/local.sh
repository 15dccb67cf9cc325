# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The contract of "riofs local up" and "riofs local down".

up() {
	riofs local up "$CLUSTER" --addr "$RIG_ADDR" "$@"
}

mounts() {
	grep -c ' fuse\.riofs ' /proc/self/mounts || true
}

processes() {
	pgrep -cx -r D,R,S,T riofs || true
}

assert_running() {
	assert_eq "$(processes)" "$1" "the number of riofs processes"
	assert_eq "$(mounts)" "$2" "the number of mounts"
}

ports_of() {
	sed -n 's/^server = .*://p' "$1/cluster" | xargs
}

arguments_of() {
	xargs -0 <"/proc/$1/cmdline"
}

# Enough to reach each of three servers.
store_data() {
	random_file data 3M
	dd if=data of="$MNT/file" bs=1M conv=fsync status=none
}

assert_data() {
	drop_caches
	assert_same data "$MNT/file"
}

test_up_and_down() {
	local i

	CLUSTER="$SCRATCH/new/a dir, #1\\"
	MNT=$CLUSTER/mnt
	load_modules
	# A child that kept either descriptor would keep cat waiting.
	up --servers 3 -o fastpath=require 2>&1 9>&1 | cat
	assert_running 4 1
	for i in 0 1 2; do
		[[ -d $CLUSTER/csd$i ]] || fail "no csd$i/"
		assert_match "$(arguments_of "$(server_pid $i)")" \
			"^riofs csd .*csd$i --listen $RIG_ADDR:747$i"
		assert_eq "$(ps -o sid= "$(server_pid $i)" | xargs)" \
			"$(server_pid $i)" "the server's session"
	done
	assert_match "$(arguments_of "$(daemon_pid)")" '^riofs mount '
	assert_eq "$(grep -c fastpath "$CLUSTER/cluster")" 0 "stored options"
	store_data

	cluster_down
	rmmod kio rio
	assert_running 0 0
	assert_eq "$(find "$CLUSTER" -name '*.pid')" "" "the list of pid files"
	cluster_down

	load_modules
	riofs local up "$CLUSTER"
	assert_running 4 1
	assert_data
}

test_restarts_only_what_has_died() {
	local first second daemon

	cluster_up 2
	store_data
	first=$(server_pid 0) second=$(server_pid 1) daemon=$(daemon_pid)
	up
	assert_eq "$(server_pid 0) $(server_pid 1) $(daemon_pid)" \
		"$first $second $daemon"
	assert_match "$(up -o ro 2>&1)" 'mounted already, so -o ro has no effect'

	# As a script would: without waiting for the death.
	kill -KILL "$second"
	up
	assert_eq "$(server_pid 0) $(daemon_pid)" "$first $daemon"
	assert_running 3 1
	assert_match "$(arguments_of "$first")" '--strict-acks$'
	assert_match "$(arguments_of "$(server_pid 1)")" '--ready-fd=3$'
	assert_data

	second=$(server_pid 1)
	exec 7<"$MNT"
	kill -KILL "$daemon"
	up
	exec 7<&-
	assert_eq "$(server_pid 0) $(server_pid 1)" "$first $second"
	assert_running 3 1
	assert_data

	umount "$MNT"
	up
	assert_running 3 1
	assert_data
}

test_runs_a_manager_for_replicas() {
	local manager

	load_modules
	up --servers 2 --replicas 2
	grep -qx 'replicas = 2' "$CLUSTER/cluster"
	assert_running 4 1
	manager=$(<"$CLUSTER/manager.pid")
	assert_match "$(arguments_of "$manager")" '^riofs manager '
	up
	assert_eq "$(<"$CLUSTER/manager.pid")" "$manager"
	kill -KILL "$manager"
	up
	assert_running 4 1
	store_data
	stop_process "$(<"$CLUSTER/manager.pid")"
	cluster_down
	assert_running 0 0
	assert_eq "$(find "$CLUSTER" -name '*.pid')" "" "the list of pid files"
}

test_down_clears_a_dead_daemons_mount() {
	cluster_up
	store_data
	kill -KILL "$(daemon_pid)"
	cluster_down
	rmmod kio rio
	assert_running 0 0
}

test_down_tells_of_writes_that_are_not_stable() {
	cluster_up 1 timeout=2
	echo data >"$MNT/file"
	kill_process "$(server_pid 0)"
	assert_fails 'stopped: .*not all writes.*mount.log' cluster_down
	assert_running 0 0
}

test_down_stops_stopped_processes() {
	cluster_up 2
	random_file data 3M
	cp data "$MNT/file"
	stop_servers
	stop_process "$(daemon_pid)"
	cluster_down
	rmmod kio rio
	assert_running 0 0
	cluster_up 2
	assert_data
}

test_down_leaves_a_busy_mount_running() {
	cluster_up
	store_data
	exec 7<"$MNT/file"
	assert_fails "$MNT is busy.*try again" cluster_down
	assert_running 2 1
	assert_data
	exec 7<&-
	cluster_down
	assert_running 0 0
}

test_stale_pid_files_harm_nobody() {
	local stranger other

	riofs local up other --addr "$RIG_ADDR" -o fastpath=off
	other=$(<other/csd0.pid)
	cluster_up 3
	cluster_down
	sleep 600 &
	stranger=$!
	defer kill "$stranger"

	for command in cluster_down up; do
		echo "$stranger" >"$CLUSTER/csd0.pid"
		echo "$other" >"$CLUSTER/csd1.pid"
		echo -1 >"$CLUSTER/csd2.pid"
		cp other/mount.pid "$CLUSTER/mount.pid"
		$command
		kill -0 "$stranger" "$other" "$(<other/mount.pid)"
	done
	assert_running 6 2
}

test_concurrent_runs_start_one_cluster() {
	local runs=() run

	load_modules
	for _ in 1 2 3; do
		up --servers 2 &
		runs+=($!)
	done
	for run in "${runs[@]}"; do
		wait "$run"
	done
	assert_running 3 1
	cluster_down
	assert_running 0 0
}

test_clusters_share_a_host() {
	cluster_up 2 timeout=5
	store_data
	assert_eq "$(ports_of "$CLUSTER")" "7470 7471"

	# Its own port is taken while it is mounted, and then while it is down.
	kill_process "$(server_pid 0)"
	riofs local up other --addr "$RIG_ADDR" --servers 2
	assert_eq "$(ports_of other)" "7470 7472"
	assert_fails "took $RIG_ADDR:7470.*riofs local down" up
	cluster_down
	up
	assert_eq "$(ports_of "$CLUSTER")" "7473 7471"
	assert_data
	assert_eq "$(ls other/mnt)" ""
}

test_follows_a_changed_address() {
	cluster_up 2
	store_data
	echo 'timeout = 30 # ours' >>"$CLUSTER/cluster"
	riofs local up "$CLUSTER" --addr "$RIG_ADDR6"
	assert_running 3 1
	assert_eq "$(grep -cF "[$RIG_ADDR6]:" "$CLUSTER/cluster")" 2
	grep -qx 'timeout = 30 # ours' "$CLUSTER/cluster"
	assert_data
}

test_refuses_what_it_cannot_do() {
	assert_fails '--replicas 2: .*--servers 2 or more' up --replicas 2
	assert_fails '--replicas 6: .*1 to 5' up --servers 6 --replicas 6
	assert_fails '--servers 0: .*1 to 64' up --servers 0
	assert_fails 'needs --addr' riofs local up "$CLUSTER"
	assert_fails 'not an address of this host' \
		riofs local up "$CLUSTER" --addr 0.0.0.0
	[[ ! -e $CLUSTER ]] || fail "a refusal created $CLUSTER"
	assert_fails 'holds no cluster' riofs local down "$SCRATCH"

	up --servers 2 --replicas 1
	assert_fails '--servers 3: .* has 2' up --servers 3
	assert_fails '--etcd: .*in a file' up --etcd
	assert_fails '--replicas 2: .* has 1' up --replicas 2
	assert_running 3 1
}

test_a_failed_up_leaves_nothing_running() {
	mkdir "$CLUSTER"
	touch "$CLUSTER/csd1"
	assert_fails "server 1: .*$CLUSTER/csd1" up --servers 2
	assert_running 0 0

	# Nothing was formatted, so the number of servers is still open.
	assert_fails 'kio' up --servers 1 -o fastpath=require
	assert_running 0 0
	up
	assert_running 2 1
}
