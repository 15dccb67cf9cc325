# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The handshake, and the ways of wire version 2, each also switched off.

# shellcheck source=tests/guest/lib-kio.sh
. "$TOP/tests/guest/lib-kio.sh"
# shellcheck source=tests/guest/lib-echo.sh
. "$TOP/tests/guest/lib-echo.sh"

LONG+=(each_feature_off_slow other_terms echo_on_a_small_device)
LONG+=(each_feature_off_fast)
DEADLINE=240

# Around a frame and the longest medium message; and a long one.
ECHO_SIZES=24,$(around 8176 16288 16344 16368 17408),300000,2097177

# assert_mount MOUNTPOINT JQ_CONDITION
assert_mount() {
	riofs stats --json "$1" >stats.json
	jq -e "$2" stats.json >/dev/null ||
		fail "not $2: $(jq -c 'with_entries(select(.value > 0))' stats.json)"
}

# passes_fio MOUNT_OPTIONS JQ_CONDITION: verified I/O of every size, from two jobs.
passes_fio() {
	mount_again other "checksum=off,connections=auto,$1"
	fio --directory=other --size=2m --rw=randwrite --ioengine=libaio --thread \
		--direct=1 --iodepth=32 --iodepth_batch=8 --verify=xxhash \
		--verify_fatal=1 --verify_state_save=0 --unlink=1 \
		--name=small --size=512k --bssplit=4k/80:12k/20 \
		--name=large --bssplit=16k/30:32k/30:64k/30:256k/10 >fio.log ||
		fail "with $1: $(<fio.log)"
	assert_mount other ".reconnects + .frames_refused == 0 and
		.fastpath_read_bytes + .daemon_read_bytes > 2000000 and ($2)"
	umount other
}

each_feature_off() {
	cluster_up
	passes_fio "$1" '.wire_version == 2 and .wire_batch + .wire_medium +
		.wire_lend + .wire_invalidate + .wire_grants == 5 and
		.mediums_sent * .mediums_received * .remote_invalidations > 0 and
		.read_reqs_sent + .read_reqs_received == 0'
	passes_fio "$1,wire_batch=off" \
		'.wire_batch + .batches_sent + .batches_received == 0'
	passes_fio "$1,wire_medium=off" \
		'.wire_medium + .mediums_sent + .mediums_received == 0'
	passes_fio "$1,wire_lend=off" '.wire_lend + .loans_sent == 0 and
		.read_reqs_sent * .read_reqs_received > 0'
	passes_fio "$1,wire_invalidate=off" '.wire_invalidate == 0 and
		.remote_invalidations == 0 and .local_invalidations > 0'
	passes_fio "$1,wire_grants=off" '.wire_grants == 0 and .loans_sent > 0'
}

test_each_feature_off_fast() { each_feature_off fastpath=require; }

test_each_feature_off_slow() {
	needs_rxe "it has no memory windows"
	each_feature_off fastpath=off
}

test_other_terms() {
	local path

	cluster_up
	for path in fastpath={require,off}; do
		passes_fio "$path,wire=v1" '.wire_version == 1 and .wire_depth == 8 and
			.grants_sent + .loans_sent + .mediums_sent == 0'
		passes_fio "$path,wire_depth=2,wire_slots=1,wire_frame=8k" \
			'.wire_depth == 2 and .wire_slots == 1 and .wire_medium == 0'
		passes_fio "$path,wire_depth=128,wire_slots=64,wire_frame=12k" \
			'.wire_depth == 128 and .wire_frame == 12288'
		passes_fio "$path,wire_frame=64k,wire_medium_max=300k" \
			'.wire_frame == 65536 and .loans_sent == 0'
	done
}

# A connection is made when its CPU first asks.
test_connection_by_cpu() {
	local cpu

	(($(nproc) > 1)) || skip "the guest has one CPU"
	cluster_up 1 connections=auto
	assert_eq "$(counter connections)" $(($(nproc) < 4 ? $(nproc) : 4))
	# The daemon's own connection counts too: have it made first.
	stat -f "$MNT" >/dev/null
	counters_mark
	for cpu in 0 1; do
		random_file data $MiB
		taskset -c $cpu dd if=data of="$MNT/data" bs=256k oflag=direct \
			conv=notrunc status=none
		assert_eq "$(rise grants_sent)" $((cpu + 1)) "the connections"
	done
	# Both have used their first slot, which the server must not confuse.
	random_file data $MiB
	taskset -c 0 dd if=data of="$MNT/data" bs=1M oflag=direct status=none
	assert_same data "$MNT/data"
}

# Replies that are ready together share a frame, and so do requests that wait.
test_small_messages_share_frames() {
	cluster_up 1 wire_depth=4
	direct_file $((256 * KiB))
	mv "$MNT/data" "$MNT/fio"
	stop_servers
	run_fio --rw=read --bs=1k --iodepth=256 --iodepth_batch=256 &
	wait_for 30 jq_stats '.sends_queued > 200'
	continue_servers
	wait $!
	assert_mount "$MNT" '.batches_sent * .batches_received > 0 and
		.work_requests < 128 and .immediates_sent > 256'
}

jq_stats() {
	riofs stats --json "$MNT" | jq -e "$1" >/dev/null
}

# user_lends ADDRESS [OPTION...]
user_lends() {
	user_connects "$1" "$ECHO_SIZES" --wire auto "${@:2}"
	assert_ge "$(count_of connector replies_received)" 3 "the replies"
	assert_ge "$(count_of connector mediums_received)" 1 "the medium echoes"
}

kernel_lends() {
	kernel_connects "$ECHO" "$ECHO_SIZES" "$@"
	assert_match "$(dmesg | tail -n 1)" 'loans_sent=[1-9]'
}

echo_in_all_roles() {
	load_module rio strict=1 "$@"
	listener_start "$ECHO" --wire auto --hold-every 3
	kernel_lends layout=pages offset=4095
	kernel_lends layout=gaps
	user_lends "$ECHO" --no-windows --inline 120
	listener_stop
	assert_settled listener

	load_module rio_echo "listen=$ECHO"
	user_lends "$ECHO" --offset 100
	connector "$ECHO" --wire auto --size 100,17000,64k --count 30 --depth 100 \
		--discard-every 2 --hold-every 5
	assert_eq "$(count_of connector returns_received)" 15 "the loans discarded"
	assert_settled connector
}

test_echo() { echo_in_all_roles; }
test_echo_on_a_small_device() { echo_in_all_roles max_sge=1 max_reg_pages=4; }

test_against_version_1() {
	load_module rio
	listener_start "$ECHO" --wire auto
	kernel_connects "$ECHO" 100,20000,65536 wire=v1
	user_connects "$ECHO" 100,20000,65536
	listener_stop
	assert_eq "$(count_of listener read_reqs_received)" 4 read_reqs_received

	load_module rio_echo "listen=$ECHO" wire=v1
	user_connects "$ECHO" 100,20000,65536 --wire auto
	assert_eq "$(count_of connector read_reqs_sent)" 2 read_reqs_sent
}
