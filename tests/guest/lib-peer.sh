# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
#
# For the tests that use v1-peer.  A SIDE is "kernel" for rio_echo.ko, or "user"
# for rio-echo.

# shellcheck source=tests/guest/lib-echo.sh
. "$TOP/tests/guest/lib-echo.sh"
# shellcheck source=tests/guest/lib-fault.sh
. "$TOP/tests/guest/lib-fault.sh"

PEER_LOST=3
PEER_REJECTED=4
PEER_CLOSED=10
PEER_BREACH=11
PEER_ABORTED=12
PEER_PATIENCE=(--timeout $((20 * SLOWDOWN)))

# peer_ends STATUS ADDRESS [OPTION...]: connects, and leaves its output in
# peer.log.
peer_ends() {
	local status=0

	v1-peer connect "$2" "${PEER_PATIENCE[@]}" "${@:3}" >peer.log ||
		status=$?
	((status == $1)) ||
		fail "the peer's status is $status, not $1: $(<peer.log)"
}

# peer_connects ADDRESS [OPTION...]
peer_connects() {
	peer_ends 0 "$@"
}

# peer_listens ADDRESS [OPTION...]: its output goes to served.log.
peer_listens() {
	: >served.log
	v1-peer listen "$1" "${PEER_PATIENCE[@]}" "${@:2}" >served.log &
	PEER=$!
	wait_for 20 test -s served.log
}

# peer_served [STATUS]: waits for the listener, whose output becomes peer.log.
peer_served() {
	local status=0

	wait "$PEER" || status=$?
	mv served.log peer.log
	((status == ${1:-0})) ||
		fail "the peer's status is $status, not ${1:-0}: $(<peer.log)"
}

# assert_verdicts REGEX...: one for each connection in peer.log.
assert_verdicts() {
	local i lines expected=("$@")

	mapfile -t lines < <(grep ': ' peer.log)
	for i in "${!expected[@]}"; do
		assert_match "${lines[i]-}" "^${expected[i]}"
	done
}

# figure NAME: of the first connection in peer.log.
figure() {
	[[ $(<peer.log) =~ (^|[[:space:]])$1=([0-9]+) ]] ||
		fail "no $1 in: $(<peer.log)"
	echo "${BASH_REMATCH[2]}"
}

# assert_figure NAME eq|ge|le VALUE
assert_figure() {
	"assert_$2" "$(figure "$1")" "$3" "the peer's $1"
}

load_rio() {
	[[ -e /sys/module/rio ]] || load_module rio
}

# echo_listens SIDE ADDRESS [OPTION...]: the options are rio-echo's.
echo_listens() {
	if [[ $1 == kernel ]]; then
		load_rio
		load_module rio_echo "listen=$2"
		return
	fi
	: >listener.log
	rio-echo --wire auto --listen "${@:2}" >listener.json 2>listener.log &
	LISTENER=$!
	wait_for 20 grep -q listening listener.log
}

# echo_stops SIDE
echo_stops() {
	if [[ $1 == kernel ]]; then
		rmmod rio_echo
	else
		listener_stop
	fi
}

# echo_connects SIDE ADDRESS SIZES COUNT DEPTH: says why if it fails.
echo_connects() {
	if [[ $1 == user ]]; then
		rio-echo --wire auto --connect "$2" --size "$3" --count "$4" \
			--depth "$5" >connector.json
		return
	fi
	load_rio
	if ! load_module rio_echo "connect=$2" "size=$3" "count=$4" "depth=$5"; then
		dmesg | grep rio_echo: | tail -n 1 >&2
		return 1
	fi
	rmmod rio_echo
}

# read_hold SIDE MS: the listener's next READ completes that late.
read_hold() {
	if [[ $1 == kernel ]]; then
		fault_arm hold_read "ms=$2"
	else
		fault-ctl "$LISTENER" hold_read arm "ms=$2"
	fi
}

# read_was_held SIDE
read_was_held() {
	if [[ $1 == kernel ]]; then
		has_fired hold_read
	else
		(($(fault-ctl "$LISTENER" hold_read fired) > 0))
	fi
}

# repeat COUNT WORD: with commas between.
repeat() {
	local i list=

	for ((i = 0; i < $1; i++)); do
		list+=,$2
	done
	echo "${list#,}"
}
