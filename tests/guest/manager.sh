# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The manager and its commands, against real servers.

DEADLINE=240
LONG+=(replicas_grow_and_shrink lost_server_is_replaced stopped_manager_is_deposed
	old_metadata_recovers_its_table)
LONG+=(wiped_server_is_refilled)
LONG+=(standby_takes_over)

FILES=60

# status FILTER: of "riofs status", for jq.
status() {
	riofs status "$CLUSTER" --json | jq -r "$1"
}

status_says() {
	[[ $(status "$1") == true ]]
}

# address INDEX
address() {
	echo "$RIG_ADDR:$((7470 + $1))"
}

# of_server INDEX KEY
of_server() {
	status ".servers[] | select(.address == \"$(address "$1")\" and
		.role != \"gone\") | .$2"
}

# up SERVERS REPLICAS [CONFIG_LINE...]: with fewer chains, so that moves are few.
up() {
	local i

	mkdir -p "$CLUSTER"
	{
		printf '%s\n' 'meta = meta' "replicas = $2" 'chains = 60' \
			'chunk_size = 64K' "${@:3}"
		for ((i = 0; i < $1; i++)); do
			echo "server = $(address "$i")"
		done
	} >"$CLUSTER/cluster"
	cluster_up "$1"
	wait_for 30 cluster_is_healthy
}

# Each file starts on the next chain, so these load all 60 evenly.
fill() {
	local i files=()

	for ((i = 0; i < FILES; i++)); do
		files+=("$MNT/$i")
	done
	random_file data $((256 * KiB))
	tee "${files[@]}" <data >/dev/null
	sync
}

read_direct() {
	dd if="$1" bs=256K iflag=direct status=none
}

assert_filled() {
	drop_caches
	assert_eq "$(md5sum "$MNT"/[0-9]* | grep -c "^$(md5sum <data | cut -c-32)")" \
		$FILES "the number of intact files"
}

verify_until_stopped() {
	local round

	for ((round = 0; ; round++)); do
		random_file latest $((256 * KiB))
		dd if=latest of="$MNT/busy" bs=256K oflag=direct \
			conv=notrunc,fsync status=none
		read_direct "$MNT/busy" | assert_same latest -
		read_direct "$MNT/$((round % FILES))" | assert_same data -
		[[ ! -e stop ]] || break
	done
}

start_load() {
	rm -f stop
	verify_until_stopped &
	LOAD=$!
}

stop_load() {
	touch stop
	wait "$LOAD" || fail "the load met an error"
}

start_fifth() {
	riofs csd "$CLUSTER/cluster" --dir "$CLUSTER/fifth" \
		--listen "$(address 4)" 2>"$CLUSTER/fifth.log" &
	wait_for 20 is_listening 7474
}

assert_scrub_is_clean() {
	riofs scrub "$CLUSTER"
	riofs fsck "$CLUSTER"
}

test_wiped_server_is_refilled() {
	local uuid used

	up 4 3
	fill
	uuid=$(of_server 1 uuid)
	start_load
	kill_process "$(server_pid 1)"
	rm -r "$CLUSTER/csd1"
	cluster_up 4
	wait_for 120 cluster_is_healthy
	stop_load
	[[ $(of_server 1 uuid) != "$uuid" ]] || fail "the store is the old one"
	assert_eq "$(status '.servers | length')" 4 "the number of stores"
	assert_eq "$(of_server 1 serving)" 45
	used=$(of_server 1 used_bytes)
	assert_ge "$used" $((FILES * 256 * KiB * 3 / 4)) "the refilled bytes"
	riofs scrub "$CLUSTER"

	# Now some chains have no other copy.
	kill_process "$(server_pid 0)"
	kill_process "$(server_pid 2)"
	assert_filled
}

test_resync_copies_the_difference_at_its_rate() {
	local began copied

	up 2 2 'resync_rate = 512K'
	fill
	kill_process "$(server_pid 1)"
	wait_for 20 status_says '.servers[1].serving == 0'
	assert_match "$(riofs status "$CLUSTER")" \
		'60 degraded, 0 unavailable.*too few copies'
	random_file missed $((3 * MiB))
	dd if=missed of="$MNT/missed" bs=1M conv=fsync status=none
	began=$SECONDS
	cluster_up 2
	wait_for 60 cluster_is_healthy
	assert_ge $((SECONDS - began)) 4 "the seconds that 3 MiB took"
	copied=$(of_server 0 copied_bytes)
	assert_ge "$copied" $((3 * MiB)) "the copied bytes"
	assert_le "$copied" $((4 * MiB)) "the copied bytes"
	kill_process "$(server_pid 0)"
	read_direct "$MNT/missed" | assert_same missed -
}

test_lost_server_is_replaced() {
	up 4 3 'replace_after = 6'
	fill
	start_load
	kill_process "$(server_pid 3)"
	wait_for 120 status_says '.healthy and .servers[3].chains == 0'
	stop_load
	riofs server remove "$CLUSTER" "$(of_server 3 uuid)"
	assert_scrub_is_clean
	assert_fails 'would leave 2 servers for 3 copies' \
		riofs server remove "$CLUSTER" "$(address 0)"
	kill_process "$(server_pid 0)"
	kill_process "$(server_pid 1)"
	assert_filled
}

# grow_and_shrink REPLICAS
grow_and_shrink() {
	local all moved

	up 4 "$1"
	fill
	assert_fails 'nobody is listening' \
		riofs server add "$CLUSTER" "$(address 4)"
	start_fifth
	start_load
	riofs server add "$CLUSTER" "$(address 4)" --progress 2>progress
	stop_load
	assert_match "$(<progress)" "Filling: $((12 * $1)) chains, done"
	wait_for 20 cluster_is_healthy
	all=$((FILES * 256 * KiB * $1))
	moved=$(status '[.servers[].copied_bytes] | add')
	assert_ge "$moved" $((all * 18 / 100)) "the moved bytes"
	assert_le "$moved" $((all * 24 / 100)) "the moved bytes"

	start_load
	riofs server drain "$CLUSTER" "$(address 0)" --json >outcome
	stop_load
	assert_eq "$(jq -c '[.done, .chains]' outcome)" '[true,0]'
	assert_eq "$(of_server 0 used_bytes)" 0 "the bytes on the drained server"
	riofs server remove "$CLUSTER" "$(address 0)"
	kill_process "$(server_pid 0)"
	assert_filled
	assert_scrub_is_clean

	# The config still lists the removed server, and not the new one.
	mount_again second
	assert_same data second/7
	umount second
}

test_one_copy_grows_and_shrinks() {
	grow_and_shrink 1
	assert_eq "$(status .manager)" null
	assert_fails 'last usable copy of 15 chains; first run riofs server drain' \
		riofs server remove "$CLUSTER" "$(address 1)"
}

test_replicas_grow_and_shrink() {
	grow_and_shrink 3
}

# Sets STANDBY.
start_standby() {
	riofs manager "$CLUSTER/cluster" 2>"$CLUSTER/standby.log" &
	STANDBY=$!
	wait_for 20 grep -q 'standing by' "$CLUSTER/standby.log"
}

test_standby_takes_over() {
	up 3 3
	fill
	start_standby
	start_load
	kill_process "$(<"$CLUSTER/manager.pid")"
	kill_process "$(server_pid 2)"
	wait_for 30 status_says ".manager.pid == $STANDBY and
		.servers[2].serving == 0"
	stop_load

	kill "$STANDBY"
	wait "$STANDBY"
	assert_match "$(<"$CLUSTER/standby.log")" resigned
	mount_again second 2>warnings
	assert_match "$(<warnings)" \
		'other servers have its chunks.*no manager is running'
	assert_same data second/3
	umount second
}

test_stopped_manager_is_deposed() {
	local first version

	up 3 3
	fill
	first=$(<"$CLUSTER/manager.pid")
	version=$(status .table_version)
	start_load
	stop_process "$first"
	sleep 4
	kill -CONT "$first"
	wait_for 20 grep -q 'was held up' "$CLUSTER/manager.log"
	wait_for 20 cluster_is_healthy

	start_standby
	stop_process "$first"
	wait_for 30 status_says ".manager.pid == $STANDBY"
	kill -CONT "$first"
	wait_for 20 grep -q 'has taken over' "$CLUSTER/manager.log"
	stop_load
	assert_eq "$(status .table_version)" "$version" "the table's version"
}

test_old_metadata_recovers_its_table() {
	up 4 2
	fill
	riofs dump "$CLUSTER" dump
	start_fifth
	riofs server add "$CLUSTER" "$(address 4)"
	riofs server drain "$CLUSTER" "$(address 0)"
	cluster_down
	rm "$CLUSTER/meta"
	riofs load "$CLUSTER" dump
	cluster_up 4
	wait_for 60 cluster_is_healthy
	assert_eq "$(of_server 4 serving)" 30
	assert_filled
	assert_scrub_is_clean
}
