# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Recording histories, for linear-check.  A recorder has an ID from 0 to 7, and
# leaves historyID in its guest's $SCRATCH.

# Those of tools/linear-record.c.
LINEAR_GROUPS=4
LINEAR_GROUP_BLOCKS=8

# Leaves an emulated cluster time for its leases and elections.
PAUSE_MS=40

SEED=${RIOFS_SEED:-$((SRANDOM % 1000000))}

# make_registers FILE
make_registers() {
	echo "To repeat the choices of this run: RIOFS_SEED=$SEED"
	RANDOM=$SEED
	truncate -s $((LINEAR_GROUPS * MiB)) "$1"
}

# draw VARIABLE WORD...: one of them, by the seed.
draw() {
	local index=$((RANDOM % ($# - 1) + 2))

	printf -v "$1" %s "${!index}"
}

# recorder_start ID FILE SEED WRITE_PERCENT
recorder_start() {
	local clock=${RIG_COMMON_MEMORY:-$SCRATCH/clock}

	[[ -e $clock ]] || truncate -s 4096 "$clock"
	: >"history$1"
	linear-record "$2" "$clock" "$1" "$3" "$4" $((PAUSE_MS * SLOWDOWN)) \
		>>"history$1" &
	echo $! >"recorder$1.pid"
}

# recorder_stop ID
recorder_stop() {
	local pid

	pid=$(<"recorder$1.pid")
	kill -TERM "$pid"
	wait_for 60 has_exited "$pid"
	wait "$pid"
}

# has_recorded ID OFFSET KIND GROUPS: from that byte of its history on, there are
# such events in that many groups of blocks.
has_recorded() {
	tail -c "+$(($2 + 1))" "history$1" |
		awk -v kind="$3" -v groups="$4" -v size=$LINEAR_GROUP_BLOCKS '
			NF == 5 && $1 == kind && !seen[int($2 / size)]++ { groups-- }
			END { exit groups > 0 }'
}

# await_events ID KIND GROUPS: from now on.
await_events() {
	local offset

	offset=$(stat -c %s "history$1")
	wait_for 120 has_recorded "$1" "$offset" "$2" "$3"
}

# await_progress ID: from now on, a write and a read succeed in every group.
await_progress() {
	local offset kind

	offset=$(stat -c %s "history$1")
	for kind in wrote read; do
		wait_for 120 has_recorded "$1" "$offset" $kind $LINEAR_GROUPS
	done
}

# assert_linearizable HISTORY...
assert_linearizable() {
	linear-check "$@" && return
	cp "$@" "$RIG_LOGS"
	fail "the checker does not accept the histories, which the rig's logs have"
}
