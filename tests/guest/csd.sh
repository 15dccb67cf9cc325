# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The chunk server over RDMA, driven by the bare RPCs of csd-check.

STORE=store

is_ready() {
	! has_exited "$SERVER" || fail "the server has exited"
	grep -q '^0 ' ready
}

# start_server [OPTION...]
start_server() {
	printf 'meta = meta\nserver = %s\n' "$RIG_ADDR" >config
	: >ready
	riofs csd config --dir $STORE --listen "$RIG_ADDR" --ready-fd 3 "$@" \
		3>ready &
	SERVER=$!
	wait_for 20 is_ready
}

stop_server() {
	kill -TERM "$SERVER"
	wait "$SERVER" || fail "the server exited with status $?"
}

kill_server() {
	kill -KILL "$SERVER"
	wait "$SERVER" || true
}

check() {
	csd-check "$RIG_ADDR:7470" "$1"
}

scenario() {
	start_server --strict-acks
	check "$1"
	stop_server
}

test_greeting() {
	scenario greeting
}

test_sizes_around_every_limit() {
	scenario sizes
}

test_stale_and_repeated_mutations() {
	scenario fences
}

test_malformed_requests() {
	scenario malformed
}

test_flood_holds_only_its_sender() {
	scenario flood
}

test_strict_acks_close_one_connection() {
	scenario strict-acks
}

test_acks_out_of_order_are_counted() {
	start_server
	check lenient-acks
	stop_server
}

test_kill_loses_no_answered_write() {
	start_server
	check write-unflushed
	kill_server
	start_server
	drop_caches
	check read-back
	stop_server
}

test_second_server_is_refused() {
	start_server
	assert_fails 'another chunk server is using it' \
		riofs csd config --dir $STORE --listen "$RIG_ADDR:7471"
	check write-unflushed
	stop_server
}

test_full_disk() {
	mkdir small
	modprobe loop
	mkfs.ext4 -q -b 4096 -m 0 image 24m
	mount -o loop image small
	defer umount -l small
	STORE=small/store
	start_server
	check fill-disk
	assert_fails 'No space left' dd if=/dev/zero of=small/rest bs=4k
	kill_server
	start_server
	check read-back
	check delete-filler
	check read-back
	stop_server
}
