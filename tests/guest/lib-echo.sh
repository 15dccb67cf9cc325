# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
#
# For the tests that use rio-echo.

ECHO=${RIG_ADDR-}:7500
ECHO6=[${RIG_ADDR6-}]:7500

# around LIMIT...: each limit and its neighbours, with commas between.
around() {
	local limit sizes=

	for limit; do
		sizes+=,$((limit - 1)),$limit,$((limit + 1))
	done
	echo "${sizes#,}"
}

# The frame's limits, ours and the deployed peers', and whole pages both of the
# message and of what follows its header.
SMALL_SIZES=24,25,$(around 104 112 4096 5104 8152 8176 8192 8216 12288 12312 \
	16384 65536 65560)

# Soft-RoCE registers at most 512 pages at a time.
HUGE_SIZES=$(around 2097152 2097176),1048696,4194304

count_sizes() {
	tr , '\n' <<<"$1" | wc -l
}

# listener_start ADDRESS [OPTION...]
listener_start() {
	: >listener.log
	rio-echo --listen "$1" --strict-acks "${@:2}" >listener.json \
		2>listener.log &
	LISTENER=$!
	wait_for 20 grep -q listening listener.log
}

# Leaves its counters in listener.json.
listener_stop() {
	kill -TERM "$LISTENER"
	wait "$LISTENER" || fail "the listener failed: $(<listener.log)"
}

# connector ADDRESS [OPTION...]: leaves its counters in connector.json.
connector() {
	rio-echo --connect "$1" --strict-acks "${@:2}" >connector.json
}

# count_of listener|connector KEY
count_of() {
	jq -e --arg key "$2" '.[$key]' "$1.json"
}

# assert_settled listener|connector: nothing was refused, and no ack or key is
# outstanding.
assert_settled() {
	jq -e '.read_acks_sent == .read_reqs_received and
		.loans_sent ==
			.replies_received + .returns_received + .busy_received and
		(.loans_sent > 0 or .local_invalidations == .read_acks_received) and
		.read_acks_out_of_order + .frames_refused == 0' "$1.json" \
		>/dev/null || fail "the $1's counters: $(<"$1.json")"
}

# is_flowing: since wire_mark, more has crossed than a connect needs.
is_flowing() {
	(($(wire_bytes) - WIRE_MARK > 4 * MiB))
}

# objects qp|cq|mr|pd: how many of them processes hold.
objects() {
	rdma -j resource show "$1" | jq 'map(select(.pid)) | length'
}

has_objects() {
	(($(objects "$1") == $2))
}

# kernel_connects ADDRESS SIZES [PARAMETER...]: insmod checks every byte.
kernel_connects() {
	wire_mark
	load_module rio_echo "connect=$1" "size=$2" "${@:3}" ||
		fail "rio_echo $*: $(dmesg | tail -n 3)"
	assert_crossed $((2 * (${2//,/+})))
	rmmod rio_echo
}

# user_connects ADDRESS SIZES [OPTION...]
user_connects() {
	connector "$1" --size "$2" --depth 4 "${@:3}"
	assert_eq "$(count_of connector echoes)" "$(count_sizes "$2")"
	assert_settled connector
}

# every_shape SIZES
every_shape() {
	local layout offset

	for layout in vmalloc pages gaps; do
		for offset in 1 4095; do
			kernel_connects "$ECHO" "$1" layout=$layout offset=$offset
		done
	done
}

# strict_count requests|shadows|shadow_pages|sink_reads|most_slots: what strict
# mode has seen.
strict_count() {
	cat "/sys/kernel/debug/rio/strict/$1"
}

# kernel_objects: how many queue pairs, CQs, keys, domains and ids there are.
kernel_objects() {
	rdma -j resource show | jq -c 'map({qp, cq, mr, pd, cm_id})'
}

has_kernel_objects() {
	[[ $(kernel_objects) == "$1" ]]
}

# is_logged REGEX: by the kernel.
is_logged() {
	[[ $(dmesg) =~ $1 ]]
}
