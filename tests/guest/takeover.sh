# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The daemon dies: what waits, what the next one inherits, and what is left if
# none comes.

# shellcheck source=tests/guest/lib-paths.sh
. "$TOP/tests/guest/lib-paths.sh"
# shellcheck source=tests/guest/lib-server-fault.sh
. "$TOP/tests/guest/lib-server-fault.sh"

LONG+=(under_fio_slow many_kills_fast many_kills_slow)
LONG+=({nobody_takes_over,size_after_a_dead_mount}_slow)
LONG+=(open_files_go_on_fast changes_happen_once resent_fsync_keeps_its_error)
DEADLINES['many_kills_fast']=400
DEADLINES['many_kills_slow']=400

restart_daemon() {
	kill -KILL "$(daemon_pid)"
	path_up "$@" >/dev/null 2>&1
}

waits_for_daemon() {
	grep -qs request_wait_answer "/proc/$1/wchan"
}

bytes_written() {
	echo $(($(counter fastpath_write_bytes) + $(counter daemon_write_bytes)))
}

has_written_more_than() {
	(($(bytes_written) > $1))
}

# kills_under_fio N: fio verifies until it is told to stop.
kills_under_fio() {
	local fio i

	fio --directory="$MNT" --size=1m --bs=16k --rw=randwrite --verify=crc32c \
		--verify_backlog=16 --verify_fatal=1 --time_based --runtime=1h \
		--output-format=json --output=fio.json \
		--name=direct --ioengine=libaio --iodepth=8 --direct=1 \
		--name=fsync --fsync=4 \
		--name=sync --sync=1 \
		--name=mapped --ioengine=mmap --fsync=8 >fio.log 2>&1 &
	fio=$!
	for ((i = 0; i <= $1; i++)); do
		((i == 0)) || restart_daemon
		wait_for 60 has_written_more_than $(($(bytes_written) + MiB))
	done
	kill -INT $fio || fail "fio has ended: $(cat fio.log fio.json)"
	wait $fio || true
	sed -n '/^{/,$p' fio.json | jq -e '[.jobs[] | select(.error == 0 and
		.read.io_bytes > 0 and .write.io_bytes > 0)] | length == 4' \
		>/dev/null || fail "fio: $(cat fio.log; head -n 30 fio.json)"
}

both_under_fio() {
	kills_under_fio 3
}

both_many_kills() {
	kills_under_fio 40
}

# Each daemon dies while it reads the requests that have waited for it.
test_kills_during_large_requests() {
	local writer i

	PATH_OPTION=fastpath=off
	path_up
	fio --name=large --filename="$MNT/file" --size=32m --bs=1m --rw=write \
		--ioengine=libaio --iodepth=32 --direct=1 --time_based \
		--runtime=1h >fio.log 2>&1 &
	writer=$!
	wait_for 60 has_written_more_than 0
	for ((i = 0; i < 12; i++)); do
		restart_daemon
	done
	wait_for 60 has_written_more_than $((8 * MiB))
	kill -INT $writer || fail "fio has ended: $(<fio.log)"
	wait $writer || true
	assert_match "$(<fio.log)" 'err= 0'
}

both_open_files_go_on() {
	local empty named nameless

	empty=$(stored_bytes)
	paused "$MNT/named" open write:0:5000:1 stop size:5000 read:0:5000:1 \
		write:5000:10:2 fsync close
	named=$PAUSED
	paused "$MNT/nameless" open write:0:$((8 * MiB)):3 fsync stop \
		read:$((7 * MiB)):4096:3
	nameless=$PAUSED
	rm "$MNT/nameless"
	restart_daemon
	restart_daemon
	# A second mount's collector must find the file still held.
	mount_other
	umount "$OTHER"
	drop_caches
	PAUSED=$named resume
	PAUSED=$nameless resume
	wait_for 30 stores_at_most $((empty + 4 * MiB))
	remount
	fileops "$MNT/named" open size:5010 read:0:5000:1 read:5000:10:2
}

# unanswered COMMAND...: the daemon dies when it has done that, and not answered.
unanswered() {
	local command daemon

	daemon=$(daemon_pid)
	server_fault_arm daemon die_unanswered
	"$@" &
	command=$!
	wait_for 20 has_exited "$daemon"
	path_up >/dev/null
	wait $command || fail "across a takeover: $*"
}

test_changes_happen_once() {
	PATH_OPTION=fastpath=require
	path_up
	cd "$MNT" || return
	echo first >a
	echo second >b
	unanswered mv --exchange a b
	assert_eq "$(cat a b | xargs)" "second first"
	unanswered mkdir dir
	unanswered ln a dir/link
	assert_eq "$(stat -c %h a)" 2
	unanswered dd if=a of=new conv=excl status=none
	unanswered setfattr -n user.name -v value new
	unanswered setfattr -x user.name new
	unanswered truncate -s 3 new
	unanswered mv new dir/moved
	unanswered rm dir/link
	assert_eq "$(echo dir/* "$(<dir/moved)")" "dir/moved sec"
	cd /
}

test_resent_fsync_keeps_its_error() {
	cluster_up 1 timeout=4,rpc_timeout=1
	paused "$MNT/file" open stop write:0:4096:1 close-copy stop fsync 2>said
	kill_process "$(server_pid 0)"
	kill -CONT "$PAUSED"
	wait_for 30 grep -q 'close-copy: Input/output error' said
	wait_for 30 is_stopped "$PAUSED"
	cluster_up
	server_fault_arm daemon die_unanswered
	kill -CONT "$PAUSED"
	wait_for 20 has_exited "$(daemon_pid)"
	cluster_up
	! wait "$PAUSED" || fail "fsync succeeded after the write was lost"
	assert_match "$(<said)" 'fsync: Input/output error'
}

test_cut_is_finished() {
	local truncate

	PATH_OPTION=fastpath=require
	path_up
	paused "$MNT/file" open:d write:0:$((3 * MiB)):1 stop truncate:100 \
		truncate:$MiB read:0:100:1 read:100:8000:0 fsync
	truncate=$PAUSED
	stop_servers
	kill -CONT "$truncate"
	wait_for 10 waits_for_daemon "$truncate"
	mount_size() { [[ $(size_of "$MNT/file") == 100 ]]; }
	wait_for 10 mount_size
	kill_process "$(daemon_pid)"
	continue_servers
	path_up
	wait "$truncate"
}

both_nobody_takes_over() {
	local reader sleeper

	cluster_down
	path_up timeout=6
	paused "$MNT/file" open write:0:5000:1 stop
	sleeper=$PAUSED
	# The kernel cannot kill a task whose request the daemon has read.
	server_fault_arm daemon die_unanswered
	mkdir "$MNT/dir" &
	reader=$!
	wait_for 20 has_exited "$(daemon_pid)"
	waits_for_daemon $reader || fail "mkdir does not wait"
	kill -KILL $reader "$sleeper"
	wait_for 3 has_exited $reader
	wait_for 3 has_exited "$sleeper"
	assert_fails 'daemon has died.*takes it over' riofs stats "$MNT"
	assert_fails 'not connected' stat "$MNT/other"
	umount "$MNT"
	wait_for 10 grep -q 'unmounted without a daemon' "$CLUSTER/mount.log"
}

test_refusals_leave_the_mount() {
	cluster_up
	echo text >"$MNT/file"
	riofs local up other --addr "$RIG_ADDR" -o fastpath=off 2>/dev/null
	kill_process "$(daemon_pid)"
	assert_fails 'another cluster' riofs mount other/cluster "$MNT"
	assert_fails 'on the fast path' mount_again "$MNT" fastpath=off
	assert_fails 'give -o rw' mount_again "$MNT" ro
	riofs mount "$CLUSTER/cluster" "$MNT" --pid-file pid
	assert_fails 'already mounted' mount_again "$MNT"
	assert_eq "$(<"$MNT/file")" text
	riofs local down other

	kill -TERM "$(<pid)"
	wait_for 20 test ! -e pid
	assert_fails 'not a mountpoint' mountpoint "$MNT"
}

both_size_after_a_dead_mount() {
	local mtime

	fileops "$MNT/closed" open write:0:100:1 close
	touch -d @1000 "$MNT/closed"
	paused "$MNT/file" open:d write:0:4096:1 fsync \
		write:$((2 * MiB)):4096:2 stop
	kill_process "$(daemon_pid)"
	kill_process "$PAUSED"
	cluster_down
	path_up
	assert_eq "$(stat -c '%s %b' "$MNT/file")" "$((2 * MiB + 4096)) 16"
	fileops "$MNT/file" open read:$((2 * MiB)):4096:2
	mtime=$(stat -c %Y "$MNT/closed")
	assert_eq "$mtime" 1000 "the time of a file that was closed"
}

define_for_both_paths
