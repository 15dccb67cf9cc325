# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Both transports against v1-peer while it keeps the rules.  It checks the order
# of acks, the credits and every byte, so a run that ends well says all that.

# shellcheck source=tests/guest/lib-peer.sh
. "$TOP/tests/guest/lib-peer.sh"

LONG+=(kernel_is_never_acked)

LARGE=20000
SIZES=24,25,$(around 5104 8152 8176 8192),12312,65536,$((MiB + 120))
# Longer than any silence of a side that is merely slow.
SILENCE=$((1500 * SLOWDOWN))

# Each size meets each of the peer's four inline parts, as their counts have no
# common factor.
both_roles() {
	local side=$1 address count

	count=$(count_sizes "$SIZES")
	for address in "$ECHO" "$ECHO6"; do
		echo_listens "$side" "$address"
		peer_connects "$address" --sizes "$SIZES" --count $((4 * count))
		assert_figure echoes_verified eq $((4 * count))
		peer_connects "$address" --sizes 64,64d,$LARGE --count 60 --depth 2
		echo_stops "$side"

		peer_listens "$address"
		echo_connects "$side" "$address" "$SIZES" 2 16
		peer_served
		assert_figure echoes_served eq $((2 * count))
	done
}

test_kernel_in_both_roles() { both_roles kernel; }
test_user_in_both_roles() { both_roles user; }

oddities() {
	local side=$1 odd

	echo_listens "$side" "$ECHO"
	for odd in big-immediate tiny-range same-xid ack-unread; do
		peer_connects "$ECHO" --odd $odd --count 42 \
			--sizes 24,25,64d,8152,8176,8177,$LARGE
	done
	odd=(--odd big-inline --odd wild-xids --odd noop-body
		--odd trailing-bytes --odd extension)
	peer_connects "$ECHO" "${odd[@]}" --count 48 --pause 4 \
		--sizes 64,64,64,64,8153,$LARGE
	assert_figure noops_sent ge 1
	echo_stops "$side"

	peer_listens "$ECHO" "${odd[@]}"
	echo_connects "$side" "$ECHO" 64,8177,$LARGE 16 16
	peer_served
}

test_kernel_takes_oddities() { oddities kernel; }
test_user_takes_oddities() { oddities user; }

reverse_acks() {
	local side=$1

	peer_listens "$ECHO" --pause 8
	echo_connects "$side" "$ECHO" $LARGE,100 32 16
	peer_served
	assert_figure acks_reversed ge 8

	echo_listens "$side" "$ECHO"
	peer_connects "$ECHO" --pause 3 --sizes $LARGE --count 30
	assert_figure acks_reversed ge 8
}

test_kernel_takes_reverse_acks() { reverse_acks kernel; }

test_user_takes_reverse_acks() {
	reverse_acks user
	assert_ge "$(count_of connector read_acks_out_of_order)" 8
}

has_crossed() {
	(($(wire_bytes) - WIRE_MARK >= $1))
}

# T1, T2.  Four live requests fit in the peer's slots, and all are read while
# the first is held.
discards_behind_a_slow_read() {
	local side=$1 size=$((256 * KiB)) hold=$((3000 * SLOWDOWN)) peer
	local start

	echo_listens "$side" "$ECHO"
	read_hold "$side" $hold
	wire_mark
	peer_connects "$ECHO" --sizes $size,${LARGE}d --count 32 &
	peer=$!
	wait_for 20 read_was_held "$side"
	start=${EPOCHREALTIME/./}
	wait_for 20 has_crossed $((4 * size))
	assert_le $(((${EPOCHREALTIME/./} - start) / 1000)) $((hold * 2 / 3)) \
		"the milliseconds that the later READs took"
	wait $peer
	assert_figure acks_received eq 32
	assert_figure echoes_verified eq 16
	assert_figure first_ack_ms ge $((hold - 50))
}

test_kernel_discards_behind_a_slow_read() { discards_behind_a_slow_read kernel; }
test_user_discards_behind_a_slow_read() { discards_behind_a_slow_read user; }

# T3.  The small messages go as requests with rlen 0.
empty_ranges() {
	echo_listens "$1" "$ECHO"
	read_hold "$1" 300
	peer_connects "$ECHO" --odd empty-range --count 50 \
		--sizes $LARGE,24,100d,8152,100
	read_was_held "$1"
	assert_figure acks_received eq 50
	assert_figure echoes_verified eq 40
}

test_kernel_acks_empty_ranges() { empty_ranges kernel; }
test_user_acks_empty_ranges() { empty_ranges user; }

# T4, T10.  Without credits the echoes pile up, until the listener holds its
# input: then both sides are out of credits.  ROOM is how many it takes first.
held_frames() {
	local side=$1 room=$2

	echo_listens "$side" "$ECHO"
	peer_connects "$ECHO" --withhold-credits $SILENCE --sizes $LARGE \
		--count 100 --window 100
	assert_figure echoes_overtaken eq 0
	assert_figure sent_before_release ge $((8 + room + 2))
	assert_figure sent_before_release le $((8 + room + 8))
}

test_kernel_replays_oldest_first() { held_frames kernel 16; }
test_user_replays_oldest_first() { held_frames user 64; }

# T5.  At each ack the peer overwrites the range, or also revokes its key.
ack_follows_read() {
	echo_listens "$1" "$ECHO"
	peer_connects "$ECHO" --sizes $MiB,$LARGE --count 8
	peer_connects "$ECHO" --sizes $MiB,$LARGE --count 8 --deregister
	read_hold "$1" 1000
	peer_connects "$ECHO" --sizes $LARGE --count 1
	read_was_held "$1"
	assert_figure first_ack_ms ge 950
}

test_kernel_acks_after_reading() { ack_follows_read kernel; }
test_user_acks_after_reading() { ack_follows_read user; }

# T6
never_acked() {
	local ms=$1

	peer_ends $PEER_LOST "$ECHO" --withhold-acks 3600000 --sizes $LARGE \
		--count 12 --timeout $((ms / 1000 + 10 * SLOWDOWN))
	assert_figure requests_received ge 1
	assert_figure acks_sent eq 0
	assert_figure lifetime_ms ge $((ms - 50))
	peer_connects "$ECHO" --sizes $LARGE --count 12
}

test_kernel_is_never_acked() {
	echo_listens kernel "$ECHO"
	never_acked 60000
}

test_user_is_never_acked() {
	echo_listens user "$ECHO" --ack-timeout $SILENCE
	never_acked $SILENCE
	echo_stops user
	assert_match "$(<listener.log)" "$RIG_ADDR:[0-9]+: [^"$'\n'"]*ack"
}

# siw has no RNR: a missing receive ends the connection.
rnr_events() {
	local counters=/sys/class/infiniband/rxe0/ports/1/hw_counters

	[[ $RIG_DRIVER == rxe ]] || return 0
	echo 0 >$counters/lifespan
	sleep 0.01
	cat $counters/{rcvd,send}_rnr_err
}

# T9.  A pause fills the peer's receives, and its end the other side's.
no_rnr() {
	local side=$1 before count

	before=$(rnr_events)
	count=$(scaled 400)
	peer_listens "$ECHO" --rnr-retry 0 --pause 8
	echo_connects "$side" "$ECHO" 64,$LARGE $((count / 2)) 64
	peer_served

	echo_listens "$side" "$ECHO"
	peer_connects "$ECHO" --rnr-retry 0 --count "$count" --window 200 \
		--sizes 64,$LARGE,64d,${LARGE}d,64
	peer_connects "$ECHO" --rnr-retry 0 --count "$count" --window 200 \
		--sizes 64,$LARGE --pause 8
	assert_eq "$(rnr_events)" "$before" "the device's count of RNR events"
}

test_kernel_without_rnr_retry() {
	load_module rio rnr_retry=0
	no_rnr kernel
	assert_figure own_rnr_retry eq 0
}

test_user_without_rnr_retry() { no_rnr user; }

# T10.  Eight echoes use up the listener's credits, and two more wait.  The
# peer can send the rest only if NOOPs and acks pass those two.
starved() {
	echo_listens "$1" "$ECHO"
	peer_connects "$ECHO" --withhold-credits $SILENCE --count 32 \
		--sizes "$(repeat 10 64),$(repeat 12 64d),$(repeat 10 ${LARGE}d)"
	assert_figure sent_before_release eq 32
	assert_figure noops_while_starved ge 1
	assert_figure acks_while_starved eq 10
}

test_kernel_acks_without_credits() { starved kernel; }
test_user_acks_without_credits() { starved user; }

# T18.  rejected SIDE REGEX OPTION...
rejected() {
	peer_listens "$ECHO" "${@:3}"
	assert_fails "$ECHO: .*($2)" echo_connects "$1" "$ECHO" 64 1 1
	peer_served
}

rejects() {
	local bad

	rejected "$1" version --reject 22
	rejected "$1" 'no room|out of connections' --reject 12
	for bad in magic error-huge empty; do
		rejected "$1" 'reject|listening' --bad reject-$bad
	done
}

test_kernel_is_rejected() { rejects kernel; }
test_user_is_rejected() { rejects user; }
