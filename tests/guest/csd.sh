# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The chunk server over RDMA, driven by the bare RPCs of csd-check.

STORE=store
LAUNCHER=()

is_ready() {
	! has_exited "$SERVER" || fail "the server has exited"
	grep -q '^0 ' ready
}

# start_server [OPTION...]
start_server() {
	printf 'meta = meta\nserver = %s\n' "$RIG_ADDR" >config
	: >ready
	"${LAUNCHER[@]}" riofs csd config --dir "$STORE" --listen "${LISTEN:-$RIG_ADDR}" \
		--ready-fd 3 "$@" 3>ready &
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

# scenario NAME [OPTION...]
scenario() {
	start_server --strict-acks "${@:2}"
	check "$1"
	stop_server
}

test_greeting() {
	scenario greeting
}

test_visitor_only_measures() {
	scenario visitor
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

# These fill one pool, and each thread has its own.
test_stalled_readers_delay_nobody() {
	scenario stalled-readers --threads 1
}

test_stalled_readers_lose_the_pool() {
	start_server --threads 1 2>log
	check stalled-mob
	stop_server
	assert_match "$(<log)" 'not acknowledged after .* others wait for memory'
}

test_quiet_clients_are_kept() {
	start_server --client-timeout 1
	check quiet-clients
	stop_server
}

test_short_answers_keep_no_buffer() {
	scenario stalled-short-readers --threads 1
}

# The hard limit leaves two descriptors for connections, and the soft one none.
test_longest_idle_is_evicted() {
	LAUNCHER=(prlimit --nofile=32:70)
	scenario evictions
}

test_eviction_at_the_memlock_limit() {
	LAUNCHER=(setpriv --bounding-set -ipc_lock)
	start_server
	prlimit --pid "$SERVER" --memlock=$MiB
	check evictions
	stop_server
}

test_server_is_an_io_flusher() {
	local memalloc_noio=0x80000 flags

	start_server
	flags=$(cut -d ' ' -f 9 "/proc/$SERVER/stat")
	((flags & memalloc_noio)) || fail "its flags are $flags"
	stop_server

	LAUNCHER=(setpriv --bounding-set -sys_resource)
	start_server 2>log
	assert_match "$(<log)" CAP_SYS_RESOURCE
	stop_server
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
		riofs csd config --dir "$STORE" --listen "$RIG_ADDR:7471"
	check write-unflushed
	stop_server
}

# on_two_servers NAME: a scenario of store-check.
on_two_servers() {
	local first

	STORE=store0 start_server
	first=$SERVER
	STORE=store1 LISTEN=$RIG_ADDR:7471 start_server
	store-check "$RIG_ADDR:7470" "$1"
	stop_server
	SERVER=$first stop_server
}

test_holes_are_punched_and_found() {
	on_two_servers holes
}

test_contents_are_listed_and_verified() {
	on_two_servers contents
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

# throng_is_served_fairly OPTION...: 64 connections. Each may cost 4 MiB, beside
# the server's two pools.
throng_is_served_fairly() {
	local peak

	start_server "$@"
	check throng | tee shares
	peak=$(awk '$1 == "VmHWM:" { print $2 }' "/proc/$SERVER/status")
	echo "The server's memory peaked at $peak KiB."
	is_slow || assert_le "$peak" $(((64 * 4 + 128) * KiB)) "the server's KiB"
	stop_server
}

LONG+=(64_connections)
LONG+=(64_connections_on_few_slots)
LONG+=(full_disk)

test_64_connections() {
	throng_is_served_fairly
}

test_64_connections_on_few_slots() {
	throng_is_served_fairly --flow-slots 4
	assert_match "$(<shares)" ' [1-9][0-9]* loans came back busy'
}
