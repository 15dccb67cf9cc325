# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
#
# For the tests that disturb kio.ko's requests.

# shellcheck source=tests/guest/lib-fault.sh
. "$TOP/tests/guest/lib-fault.sh"
# shellcheck source=tests/guest/lib-server-fault.sh
. "$TOP/tests/guest/lib-server-fault.sh"

# A hold that lasts until the test ends it.
HELD=ms=3600000

now_ms() {
	echo $((${EPOCHREALTIME/./} / 1000))
}

# has_passed MILLISECONDS SINCE
has_passed() {
	(($(now_ms) - $2 >= $1))
}

# Counters

# counters_mark: "rise" and "has_risen" count from now.
counters_mark() {
	riofs stats "$MNT" >marked
}

# rise KEY
rise() {
	riofs stats "$MNT" | awk -v key="$1" '$1 == key { value[found++] = $2 }
		END { print value[1] - value[0]; exit found != 2 }' marked -
}

# has_risen KEY LEAST
has_risen() {
	(($(rise "$1") >= $2))
}

# Every large message was acked, in order, and the first connection still lives.
assert_acked_in_order() {
	wait_for 20 acks_are_even
	assert_eq "$(counter reconnects)" 0 reconnects
	assert_server_saw_every_ack 0
}

# Synchronous I/O, with pages that outlive the process

# direct_file BYTES: random bytes in "data" and, uncached, in $MNT/data.
direct_file() {
	random_file data "$1"
	dd if=data of="$MNT/data" bs=1M oflag=direct status=none
}

is_waiting() {
	grep -qs kio_waiter_wait "/proc/$1/stack"
}

# start_io read|write BUFFER_FILE: on $MNT/data, as process $IO.  Returns once
# its requests are submitted, so something must hold them up.
start_io() {
	shared-io "$1" "$MNT/data" "$2" &
	IO=$!
	wait_for 20 is_waiting $IO
}

# start_reader BUFFER_FILE BYTES
start_reader() {
	head -c "$2" /dev/zero >"$1"
	start_io read "$1"
}

# assert_has_read PID BUFFER_FILE: it succeeds, with the start of "data".
assert_has_read() {
	wait "$1" || fail "the reader into $2 failed"
	cmp -n "$(stat -c %s "$2")" data "$2" || fail "$2 has the wrong bytes"
}

# kill_promptly PID: a child, which has to be gone within 2 s.
kill_promptly() {
	local start status=0 took

	start=$(now_ms)
	kill -KILL "$1"
	wait "$1" 2>/dev/null || status=$?
	took=$(($(now_ms) - start))
	echo "Process $1 was gone after $took ms."
	assert_eq $status 137 "the status of the killed process"
	assert_le $took $((2000 * SLOWDOWN)) "the milliseconds until it was gone"
}

# reuse_pages BUFFER_FILE: new contents in the same pages, as their next owner
# would put there.
reuse_pages() {
	random_file "$1.reused" "$(stat -c %s "$1")"
	dd if="$1.reused" of="$1" bs=1M conv=notrunc status=none
}

# assert_untouched BUFFER_FILE...: since reuse_pages.
assert_untouched() {
	local buffer

	for buffer; do
		cmp "$buffer" "$buffer.reused" ||
			fail "$buffer was written after its reader had gone"
	done
}

# fio

# run_fio OPTION...: direct and asynchronous, on $MNT/fio.
run_fio() {
	fio --name=job --filename="$MNT/fio" --ioengine=libaio --direct=1 \
		--thread --verify_state_save=0 --output-format=json \
		--output=fio.log "$@"
}

# fio_fill BYTES: blocks of 1 MiB that fio_verify can check.
fio_fill() {
	FIO_BYTES=$1
	FIO_JOB=(--size="$1" --bs=1m --rw=write --verify=xxhash --verify_fatal=1)
	run_fio "${FIO_JOB[@]}" --iodepth=4 --do_verify=0 || fail "$(<fio.log)"
}

# fio_result JQ_PATH
fio_result() {
	sed -n '/^{/,$p' fio.log | jq -e ".jobs[0]$1"
}

# fio_verify [OPTION...]: reads all of it, at depth 32.  fio also succeeds if it
# has verified nothing.
fio_verify() {
	run_fio "${FIO_JOB[@]}" --iodepth=32 --verify_only "$@" ||
		fail "fio: $(head -n 5 fio.log)"
	assert_eq "$(fio_result .read.io_bytes)" "$FIO_BYTES" "the bytes verified"
}

# Tracing

# trace_start EVENT...: each is SYSTEM or SYSTEM/NAME.
trace_start() {
	local event

	TRACING=$SCRATCH/tracing
	mkdir "$TRACING"
	mount -t tracefs tracefs "$TRACING"
	defer umount "$TRACING"
	defer trace_stop
	: >"$TRACING/trace"
	for event; do
		echo 1 >"$TRACING/events/$event/enable"
	done
}

# Leaves the events in the file "trace".
trace_stop() {
	echo 0 >"$TRACING/events/enable"
	cat "$TRACING/trace" >trace
}

# has_traced REGEX
has_traced() {
	grep -qE "$1" "$TRACING/trace"
}

# The kernel's log

# has_logged REGEX
has_logged() {
	[[ $(dmesg) =~ $1 ]]
}
