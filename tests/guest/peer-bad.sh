# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# T17: each bad handshake and frame of v1-peer is refused, with its reason, and
# costs no other connection anything.

# shellcheck source=tests/guest/lib-peer.sh
. "$TOP/tests/guest/lib-peer.sh"
# shellcheck source=tests/guest/lib-server-fault.sh
. "$TOP/tests/guest/lib-server-fault.sh"

LONG+=(chunk_server kio_meets_a_bad_server)

# Each is a name for --bad, the reason to expect, and further options.
BAD_CONNECTS=(
	'connect-magic|wrong magic'
	'connect-version-2|protocol version'
	'connect-depth-0|queue depth'
	'connect-depth-1|queue depth'
	'connect-depth-129|queue depth'
	'connect-depth-wraps|queue depth'
	'connect-frame-small|frame size'
	'connect-frame-large|frame size'
	# RoCE pads these two with zeros, and iWARP does not.
	'connect-empty|(wrong magic|fewer bytes)'
	'connect-short|(frame size|fewer bytes)'
)

BAD_FRAMES=(
	'magic|wrong magic'
	'version|protocol version'
	'type|unknown frame type'
	'type-flag|unknown frame type'
	'size-above-frame|wrong size'
	'size-below-header|wrong size'
	'size-beyond-bytes|fewer bytes'
	'frame-empty|fewer bytes'
	'frame-short|fewer bytes'
	'credits-above-8|more credits'
	'credits-above-depth|more credits|--depth 4'
	'credits-flag|more credits'
	'message-short|header is not wholly'
	'message-length-over|length disagrees'
	'message-length-under|length disagrees'
	'request-short|wrong size'
	'request-inline-empty|header is not wholly'
	'request-inline-short|header is not wholly'
	'request-length-over|length disagrees'
	'request-length-under|length disagrees'
	'request-length-wraps|length disagrees'
	'request-oversized|longer than'
	'ack-stray|no outstanding request'
	'ack-short|wrong size'
	'ack-long|wrong size'
	'overdraw-credits|without a credit|--sink --count 4000 --window 4000 --withhold-credits 3600000'
)

# These need a large message from the other side.
BAD_ACKS=(
	'ack-unknown|no outstanding request|--count 1 --sizes 20000'
	'ack-failed|reports a failure|--count 1 --sizes 20000'
	'ack-duplicate|no outstanding request|--count 1 --sizes 20000'
)

REASONS=()

# The kernel and the server log ten lines of a kind in 5 s.
UNDER_LOG_LIMIT=510

# commit ADDRESS DELAY CASE...: the peer wants a reject, or a disconnect, for
# each.
commit() {
	local case name reason options arguments=() verdicts=() status=0

	for case in "${@:3}"; do
		name=${case%%|*} reason=${case#*|} options=()
		if [[ $reason == *'|--'* ]]; then
			read -ra options <<<"${reason##*|}"
			reason=${reason%|*}
		fi
		REASONS+=("$reason")
		arguments+=(--then "${PEER_PATIENCE[@]}" --delay "$2" --bad "$name"
			"${options[@]}")
		if [[ $name == connect-* ]]; then
			status=$PEER_REJECTED
			verdicts+=('rejected: .*errno 22$')
		else
			verdicts+=("passed: disconnected after $name")
		fi
	done
	peer_ends "$status" "$1" "${arguments[@]:1}"
	assert_verdicts "${verdicts[@]}"
}

refusals_in() {
	"$@" | grep -E 'refused a (frame|connection)|connection rejected'
}

has_every_refusal() {
	(($(refusals_in "$@" | wc -l) >= ${#REASONS[@]}))
}

# assert_reasons COMMAND...: the log that it prints has the peer's address and
# the reason for each case, in order.
assert_reasons() {
	local i lines

	wait_for 10 has_every_refusal "$@"
	mapfile -t lines < <(refusals_in "$@")
	assert_eq ${#lines[@]} ${#REASONS[@]} "the number of refusals logged"
	for i in "${!REASONS[@]}"; do
		assert_match "${lines[i]}" "$RIG_ADDR:[0-9]+: .*${REASONS[i]}"
	done
}

# It draws no READ, so that it cannot take a hold that is meant for another.
bystander_starts() {
	v1-peer connect "$ECHO" "${PEER_PATIENCE[@]}" --sizes 64,20000d \
		--count 100000 --pace 200 >bystander.log &
	BYSTANDER=$!
	wait_for 20 has_objects qp "$1"
}

# The peer never reconnects, so its one connection has lasted.
bystander_ends() {
	kill -TERM "$BYSTANDER" || fail "the bystander: $(<bystander.log)"
	wait "$BYSTANDER" || fail "the bystander: $(<bystander.log)"
	mv bystander.log peer.log
	assert_figure echoes_verified ge 2
}

# echo_refuses SIDE DELAY
echo_refuses() {
	commit "$ECHO" 0 "${BAD_CONNECTS[@]}"
	commit "$ECHO" "$2" "${BAD_FRAMES[@]}" "${BAD_ACKS[@]}"

	# The device refuses these, not the transport.
	peer_connects "$ECHO" --bad frame-long --then --bad request-rkey \
		--then --bad request-address

	# Last: the hold stays armed if the refusal precedes every READ.
	read_hold "$1" $((20000 * SLOWDOWN))
	commit "$ECHO" "$2" 'overdraw-slots|without a slot|--count 9 --sizes 20000'
}

test_kernel_listener() {
	echo_listens kernel "$ECHO"
	bystander_starts 1
	echo_refuses kernel $UNDER_LOG_LIMIT
	bystander_ends
	echo_stops kernel
	assert_reasons dmesg
	assert_match "$(dmesg)" "with ${#BAD_CONNECTS[@]} connects refused"
}

# needs_reads SIDE LOG_COMMAND...: apart from BAD_CONNECTS, for the log's limit.
needs_reads() {
	echo_listens "$1" "$ECHO"
	commit "$ECHO" 0 'connect-no-reads|no RDMA READs'
	connector "$ECHO" --size 64k
	echo_stops "$1"
	assert_reasons "${@:2}"
}

test_kernel_needs_reads() { needs_reads kernel dmesg; }
test_user_needs_reads() { needs_reads user cat listener.log; }

test_user_listener() {
	echo_listens user "$ECHO" --strict-acks
	bystander_starts 2
	commit "$ECHO" 0 'ack-skipped|out of order|--count 2 --sizes 20000'
	peer_connects "$ECHO" --bad message-type
	echo_refuses user 0
	bystander_ends
	echo_stops user
	assert_reasons cat listener.log
	assert_eq "$(count_of listener frames_refused)" ${#REASONS[@]}
}

server_address() {
	sed -n 's/^server *= *//p' "$CLUSTER/cluster" | grep -o "$RIG_ADDR:[0-9]*"
}

copy_until_told() {
	until [[ -e enough ]]; do
		dd if=data of="$MNT/busy" bs=64k oflag=direct conv=notrunc \
			status=none
		dd if="$MNT/busy" bs=64k iflag=direct status=none | cmp - data
		echo >>rounds
		sleep 1
	done
}

test_chunk_server() {
	local copier

	# Otherwise the server hangs up on the peer before it overdraws credits.
	cluster_up 1 wire=v1
	cluster_down
	rm "$CLUSTER/secret"
	cluster_up 1 wire=v1
	random_file data $((128 * KiB))
	copy_until_told &
	copier=$!
	commit "$(server_address)" 0 "${BAD_CONNECTS[@]}"
	commit "$(server_address)" $UNDER_LOG_LIMIT "${BAD_FRAMES[@]}"
	touch enough
	wait $copier
	assert_ge "$(wc -l <rounds)" 2 "the rounds of I/O meanwhile"
	assert_eq "$(counter reconnects)" 0 reconnects
	assert_reasons server_log 0
	assert_eq "$(server_counter 0 frames_refused)" ${#REASONS[@]}
}

test_bad_listener() {
	local side case

	for side in kernel user; do
		for case in 'size-beyond-bytes|fewer bytes' \
			'credits-above-8|more credits' \
			'ack-failed|reports a failure' \
			'ack-unknown|no outstanding request'; do
			peer_listens "$ECHO" --sink --bad "${case%|*}"
			assert_fails "$ECHO: .*${case#*|}" \
				echo_connects $side "$ECHO" 20000 1 1
			peer_served
		done
	done
}

kernel_log_has() {
	[[ $(dmesg) =~ $1 ]]
}

# The peer takes a dead server's address.  A read waits for the real one.
test_kio_meets_a_bad_server() {
	local address reader case

	cluster_up 1 wire=v1
	address=$(server_address)
	cold_file data $MiB
	exec 3<"$MNT/data"
	kill_process "$(server_pid 0)"
	cmp data - <&3 &
	reader=$!
	for case in 'magic|wrong magic' 'request-oversized|message is longer' \
		'ack-stray|ack for no outstanding'; do
		peer_listens "$address" --sink --bad "${case%|*}" --connections 100
		wait_for 20 kernel_log_has "frame from $address: ${case#*|}"
		kill_process "$PEER"
	done
	cluster_up 1 wire=v1
	wait $reader
	assert_ge "$(counter frames_refused)" 3 frames_refused
}
