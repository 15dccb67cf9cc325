# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
#
# Tests with several guests.  The last guest is the driver: it runs the test, and
# the others run what it asks of them.

CALLS=/share/${SCRATCH##*/}.calls
DRIVER_GUEST=$((${RIG_GUESTS:-1} - 1))
CALL_POLL_SECONDS=0.07

read -ra ADDRS <<<"${RIG_ADDRS-}"

# nap SECONDS: sleep(1) costs an emulated guest too much to poll with.
nap() {
	read -rt "$1" <>"$SCRATCH/silence" || true
}

serve_calls() {
	local number call

	for ((number = 1; ; number++)); do
		call=$CALLS/$RIG_RANK-$number
		until [[ -e $call.asked ]]; do
			[[ ! -e $CALLS/ended ]] || return 0
			nap "$CALL_POLL_SECONDS"
		done
		eval "$(<"$call.command")" >"$call.output"
		: >"$call.done"
	done
}

# on_guest RANK COMMAND...: prints its output.  If it fails, so do all guests.  A
# guest takes one call at a time.
on_guest() {
	if (($1 == RIG_RANK)); then
		"${@:2}"
	else
		call_guest "$@"
	fi
}

call_guest() {
	local number call

	read -r number <"$SCRATCH/calls$1"
	echo $((++number)) >"$SCRATCH/calls$1"
	call=$CALLS/$1-$number
	printf '%q ' "${@:2}" >"$call.command"
	: >"$call.asked"
	until [[ -e $call.done ]]; do
		[[ ! -e $CALLS/ended ]] || fail "in guest $1: ${*:2}"
		nap "$CALL_POLL_SECONDS"
	done
	[[ ! -s $call.output ]] || cat "$call.output"
}

# on_guests "RANK..." COMMAND...: in all of them at once.
on_guests() {
	local rank job jobs=()

	for rank in $1; do
		((rank != RIG_RANK)) || continue
		call_guest "$rank" "${@:2}" &
		jobs+=($!)
	done
	[[ " $1 " != *" $RIG_RANK "* ]] || "${@:2}"
	for job in "${jobs[@]}"; do
		wait "$job"
	done
}

# share_config "RANK..." CONFIG: copies it, and the secret beside it, to the same
# place in those guests.
share_config() {
	local file

	for file in "$2" "${2%/*}/secret"; do
		cp "$file" "$CALLS/file"
		on_guests "$1" install -Dm 600 "$CALLS/file" "$file"
	done
}

# as_driver COMMAND...: the body of a test, which every guest calls.
as_driver() {
	local rank

	mkdir -p "$CALLS"
	mkfifo "$SCRATCH/silence"
	for ((rank = 0; rank < DRIVER_GUEST; rank++)); do
		echo 0 >"$SCRATCH/calls$rank"
	done
	defer touch "$CALLS/ended"
	if ((RIG_RANK == DRIVER_GUEST)); then
		"$@"
	else
		serve_calls
	fi
}
