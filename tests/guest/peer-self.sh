# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# v1-peer against itself: each of its checks fires, with the right verdict.

# shellcheck source=tests/guest/lib-peer.sh
. "$TOP/tests/guest/lib-peer.sh"

# The listener's verdict on each misdeed of the connector.
declare -A VERDICTS=(
	[connect-magic]='closed: .*wrong magic'
	[connect-version-2]='closed: .*wrong version'
	[connect-depth-129]='closed: .*wrong depth'
	[connect-frame-small]='closed: .*wrong frame size'
	[connect-depth-1]='breach: a depth of 1'
	[connect-no-reads]='breach: .*no READ'
	[magic]='closed: a wrong magic'
	[version]='closed: a wrong version'
	[type]='closed: an unknown frame type'
	[size-above-frame]='closed: a size out of range'
	[size-below-header]='closed: a size out of range'
	[size-beyond-bytes]='closed: a size beyond'
	[frame-short]='closed: a frame shorter'
	[credits-above-8]='closed: credits above 8'
	[noop-empty]='breach: a NOOP with too few'
	[message-short]='closed: .*not inline'
	[message-length-over]='closed: a length that disagrees'
	[message-type]='closed: .*unknown type'
	[request-inline-empty]='closed: .*not inline'
	[request-length-wraps]='closed: a length that disagrees'
	[request-oversized]='closed: .*too large'
	[ack-long]='closed: an ack of the wrong size'
)

test_closes() {
	local name arguments=() verdicts=()

	for name in "${!VERDICTS[@]}"; do
		arguments+=(--then --zero-padding --bad "$name")
		verdicts+=("${VERDICTS[$name]}")
	done
	peer_listens "$ECHO" --zero-padding --connections ${#VERDICTS[@]}
	peer_ends $PEER_REJECTED "$ECHO" "${arguments[@]:1}"
	wait "$PEER" && fail "the listener's status hides its verdicts"
	mv served.log peer.log
	assert_verdicts "${verdicts[@]}"
}

# judges STATUS REGEX 'LISTENER_OPTIONS' CONNECTOR_OPTION...
judges() {
	local options

	read -ra options <<<"$3"
	peer_listens "$ECHO" --zero-padding "${options[@]}"
	# How the connector fares is beside the point.
	v1-peer connect "$ECHO" --lenient "${@:4}" >connector.log || true
	peer_served "$1"
	assert_match "$(<peer.log)" "$2"
}

test_aborts() {
	local large=(--zero-padding --sizes 20000 --count 3)

	judges $PEER_ABORTED 'out of order: xid 3 before 1' '' "${large[@]}" \
		--pause 3
	judges $PEER_ABORTED 'out of order: xid 2 before 1' '' "${large[@]}" \
		--bad ack-skipped
	judges $PEER_ABORTED 'nothing outstanding' '' "${large[@]}" --count 1 \
		--bad ack-duplicate
	judges $PEER_ABORTED 'nothing outstanding' '' --bad ack-stray
	judges $PEER_ABORTED 'starts in a header' '--header 120' "${large[@]}"
	judges $PEER_ABORTED 'at depth 0' --lenient --depth 0 --count 1 \
		--bad overdraw-credits
	judges $PEER_CLOSED 'a failed ack' '' "${large[@]}" --bad ack-failed
}

test_breaches() {
	local many=(--lenient --zero-padding --count 20)

	peer_listens "$ECHO" --withhold-credits 3600000 \
		--then --withhold-acks 3600000 --then --connections 5
	peer_ends $PEER_LOST "$ECHO" "${many[@]}" --bad overdraw-credits \
		--then "${many[@]}" --sizes 20000d --bad overdraw-slots \
		--then "${many[@]}" --odd unearned-credits \
		--then "${many[@]}" --odd empty-range \
		--then "${many[@]}" --odd trailing-bytes \
		--then "${many[@]}" --odd noop-body --count 8 --pause 8 \
		--then --lenient --sizes 20000 --count 20
	peer_served $PEER_BREACH
	assert_verdicts 'breach: a '{'message without a credit','request without a slot'} \
		'breach: '{unearned,'.*empty range','bytes beyond'} \
		'breach: '{'a NOOP with a body','an ack with garbage'}

	peer_listens "$ECHO" --reject 22
	peer_ends $PEER_BREACH "$ECHO"
	peer_served
}

# The deployed peer's own figures, and what it tolerates.
test_behaves_as_deployed() {
	judges 0 ' noops_sent=25 ' '' --sizes 64d --count 100 --window 1 --pace 1
	judges 0 ' requests_received=1 ' '' --zero-padding --sizes 5104,5105 \
		--count 2
	judges 0 ' echoes_served=20 ' --lenient --count 20 --sizes 100,20000 \
		--odd tiny-range --odd wild-xids --odd trailing-bytes \
		--odd noop-body --odd extension --odd ack-unread
}
