# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The commands of docs/deployment.md and docs/operations.md.  The host 10.0.0.N
# is port 747N of this guest, and its disk is srv/N.

. "$TOP/tests/guest/lib-manual.sh"

DEADLINE=400
LONG+=(replace_a_disk replace_the_only_copy add_and_remove back_up_and_restore
	add_and_remove_with_one_copy upgrade)

MNT=$SCRATCH/mnt/riofs
CONFIG=$SCRATCH/etc/riofs/cluster
declare -A PID_OF=()

# step PAGE NAME [SED_SCRIPT]
step() {
	run_step "$1" "$2" "${3-}
		s/10\\.0\\.0\\.([0-9])/$RIG_ADDR:747\\1/"
}

# start_server N [DIRECTORY]
start_server() {
	mkdir -p "srv/$1"
	step deployment server "s/^/exec /; s/0\\.0\\.1/0.0.$1/
		s#/srv/#/srv/${2:-$1}/#" &
	PID_OF[$1]=$!
	wait_for 20 is_listening "747$1"
}

start_manager() {
	step deployment manager 's/^/exec /' &
	PID_OF[manager]=$!
}

stop() {
	kill -TERM "${PID_OF[$1]}"
	wait "${PID_OF[$1]}"
}

# deploy [REPLICAS]
deploy() {
	local replicas=${1:-2} n

	mkdir run
	step deployment format "s/replicas = 2/replicas = $replicas/"
	for n in 1 2 3; do
		start_server $n
	done
	((replicas == 1)) || start_manager
	step deployment mount
	step operations wait
	random_file data $((8 * MiB))
	dd if=data of="$MNT/data" bs=1M conv=fsync status=none
}

assert_intact() {
	dd if="$MNT/data" bs=1M iflag=direct status=none | assert_same data -
}

# assert_holds_data N
assert_holds_data() {
	riofs status "$CONFIG" --json | jq -e --arg address "$RIG_ADDR:747$1" '
		.servers[] | select(.address == $address) | .used_bytes > 0'
}

test_replace_a_disk() {
	deploy
	stop 2
	rm -r srv/2
	start_server 2
	step operations wait
	step operations scrub
	assert_holds_data 2
	stop 1
	assert_intact
}

test_replace_the_only_copy() {
	deploy 1
	stop 2
	mkdir srv/new-disk
	step operations 'copy a store' 's#/srv/chunks#/srv/2/chunks#'
	rm -r srv/2
	start_server 2 new-disk
	assert_intact
}

# add_and_remove REPLICAS
add_and_remove() {
	local replicas=$1

	deploy "$replicas"
	# Each starts on the next chain, so every chain has one.
	echo small | tee "$MNT"/small{1..240} >/dev/null
	start_server 4
	step operations add
	echo "server = $RIG_ADDR:7474" >>"$CONFIG"
	assert_holds_data 4
	step operations remove
	stop 1
	sed -i '/:7471$/d' "$CONFIG"
	step operations wait
	umount "$MNT"
	step deployment mount
	((replicas == 1)) || stop 2
	assert_eq "$(cat "$MNT"/small* | grep -cx small)" 240 "the intact files"
	assert_intact
}

test_add_and_remove() {
	add_and_remove 2
}

test_add_and_remove_with_one_copy() {
	add_and_remove 1
}

test_back_up_and_restore() {
	deploy
	mkdir backup
	step operations 'back up'
	assert_same data backup/files/data
	assert_same etc/riofs/secret backup/riofs/secret
	touch "$MNT/later"
	step operations restore
	wait_for 30 has_exited "${PID_OF[manager]}"
	start_manager
	step deployment mount
	riofs fsck "$CONFIG"
	assert_eq "$(ls "$MNT")" data "the restored names"
	assert_intact
}

# The job keeps one descriptor through it all.
test_upgrade() {
	local n daemon job

	deploy
	mkfifo lines
	cat lines >"$MNT/job" &
	job=$!
	exec 7>lines
	for n in 1 2 3; do
		stop $n
		start_server $n 7>&-
		echo $n >&7
		step operations wait
	done
	stop manager
	start_manager 7>&-
	daemon=$(<run/riofs.pid)
	step operations 'new daemon' 7>&-
	[[ $(<run/riofs.pid) != "$daemon" ]] || fail "the daemon is the old one"
	echo 4 >&7
	exec 7>&-
	wait $job
	step operations 'new modules'
	step deployment mount
	assert_eq "$(<"$MNT/job")" "$(seq 4)" "what the job wrote"
	assert_intact
}
