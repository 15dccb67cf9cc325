# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
#
# riofs selftest.

DEADLINE=180
LONG+=(passes_on_the_slow_path wrong_byte_fails_it interruption refusals)
LONG+=(dead_daemon second_signal loads_the_module)

BRIEFLY=(--size 8M --time 100ms)

# start_selftest OPTION...: until its benchmark's file is written.
start_selftest() {
	TMPDIR=$SCRATCH riofs selftest "$CLUSTER" --report report --size 8M "$@" \
		>out 2>&1 &
	SELFTEST=$!
	wait_for 90 grep -qs '^Load ' report
}

selftest_fails() {
	local status=0

	wait "$SELFTEST" || status=$?
	cat out
	assert_eq $status 1 "its status"
	assert_match "$(tail -n 1 report)" "^Failed: $1"
}

assert_no_mounts_left() {
	assert_eq "$(sed -n /riofs-selftest/p /proc/mounts)" "" "its mounts"
	assert_eq "$(find . -maxdepth 1 -name 'riofs-selftest.*')" "" "its mount points"
}

assert_nothing_left() {
	assert_no_mounts_left
	assert_eq "$(ls -A "$MNT")" "${1-}" "what the cluster holds"
}

# passes FASTPATH OPTION...
passes() {
	local report word

	echo kept >"$MNT/kept"
	TMPDIR=$SCRATCH riofs selftest "$CLUSTER" "${BRIEFLY[@]}" "${@:2}"
	report=$(cat riofs-selftest-*.txt)
	assert_match "$report" "$(riofs --version).*## Doctor.*[^0-9]0 failures"
	[[ $report == *"$(uname -r)"* ]] || fail "the report lacks the kernel"
	assert_match "$report" "median us.*write MiB/s.*fastpath +$1.*Log of mount 1"
	for word in buffered direct mapped unaligned holes truncation appends fsync; do
		assert_match "$report" "ok +$word"
	done
	for word in 4k:1 4k:32 64k:8 1m:8 write:4k:32 write:1m:8; do
		assert_match "$report" $'\n'"$word +[1-9][0-9]* "
	done
	assert_match "$report" 'Passed\.$'
	word=$(grep -Eom 1 '[[:xdigit:]]{64}' "$CLUSTER/secret")
	[[ $report != *"$word"* ]] || fail "the report has the secret"
	assert_nothing_left kept
}

test_passes() {
	cluster_up
	passes 1
}

test_passes_on_the_slow_path() {
	start_cluster 2 fastpath=off
	passes 0 -o fastpath=off,local=off -v
}

test_wrong_byte_fails_it() {
	cluster_up
	start_selftest --time 2s
	printf 'not this' | dd of="$(echo "$MNT"/riofs-selftest-*/benchmark)" \
		bs=8 seek=$((5 * MiB / 8 + 100)) conv=notrunc,fsync status=none
	selftest_fails 'Benchmark: .*wrong data: byte 524368[0-7] is 0x'
	assert_nothing_left
}

test_interruption() {
	cluster_up
	start_selftest --time 2s
	kill -TERM "$SELFTEST"
	selftest_fails 'Benchmark: interrupted'
	assert_nothing_left
}

test_dead_daemon() {
	cluster_up
	start_selftest --time 2s -o timeout=2
	# It stays a zombie until the self-test ends, so kill_process would wait.
	kill -KILL "$(pgrep -P "$SELFTEST" -f 'riofs mount .*/1 ')"
	kill -TERM "$SELFTEST"
	selftest_fails 'Benchmark: '
	assert_match "$(<report)" "remove /$(ls "$MNT") from the cluster by hand"
	assert_no_mounts_left
}

cluster_is_empty() {
	[[ ! $(ls -A "$MNT") ]]
}

test_second_signal() {
	local start

	cluster_up
	start_selftest --time 2s
	stop_process "$(pgrep -P "$SELFTEST" -f 'riofs mount .*/2 ')"
	kill -TERM "$SELFTEST"
	wait_for 30 cluster_is_empty
	start=$SECONDS
	kill -TERM "$SELFTEST"
	selftest_fails 'Benchmark: interrupted'
	assert_le $((SECONDS - start)) $((10 * SLOWDOWN)) "its seconds"
	assert_match "$(<report)" "Unmounting: interrupted"
	assert_nothing_left
}

# The guest's modules are not installed, so this modprobe stands in.
test_loads_the_module() {
	start_cluster 1 fastpath=off
	mkdir bin
	printf '#!/bin/sh\ninsmod %s/rio.ko && insmod %s/kio.ko\n' \
		"$RIG_MODULES" "$RIG_MODULES" >bin/modprobe
	chmod +x bin/modprobe
	PATH=$SCRATCH/bin:$PATH passes 1
}

test_refusals() {
	cluster_up
	assert_fails '--size 1M: give a size from 8M to 64G' \
		riofs selftest "$CLUSTER" --size 1M
	assert_fails '--time 1h: give a time' riofs selftest "$CLUSTER" --time 1h
	assert_fails 'cannot write absent/report' \
		riofs selftest "$CLUSTER" --report absent/report
	export TMPDIR=$SCRATCH
	assert_fails 'MiB free; give a smaller --size' \
		riofs selftest "$CLUSTER" --size 64G --time 0.1 --report report
	assert_nothing_left
	cluster_down
	assert_fails 'FAILED: Doctor.*FAILED: Mounting: .*nobody is listening' \
		riofs selftest "$CLUSTER" "${BRIEFLY[@]}" --report report
	assert_no_mounts_left
}
