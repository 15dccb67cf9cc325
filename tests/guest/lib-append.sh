# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Appends to the file "log" through fast and slow mounts of $CLUSTER, while the
# head of its first chain dies.

# shellcheck source=tests/guest/lib-server-fault.sh
. "$TOP/tests/guest/lib-server-fault.sh"

APPENDERS=()

# first_head INODE: the index of the server that heads its first chain.
first_head() {
	word-op "$CLUSTER/cluster" "$1" head
}

# start_appenders FIRST_WRITER COUNT: two more mounts, each with a writer.
start_appenders() {
	mount_again "$SCRATCH/fast$1" fastpath=require
	mount_again "$SCRATCH/slow$1" fastpath=off
	[[ -e $SCRATCH/start ]] || mkfifo "$SCRATCH/start"
	when_released "fast$1" fast "$1" "$2" &
	APPENDERS+=($!)
	when_released "slow$1" write $(($1 + 1)) "$2" &
	APPENDERS+=($!)
}

# when_released MOUNT ARGUMENT...
when_released() {
	: <"$SCRATCH/start"
	exec append-check "$SCRATCH/$1/log" "${@:2}"
}

# The pipe stays open, for a writer that is late.
release_appenders() {
	exec 9<>"$SCRATCH/start"
}

await_appenders() {
	local appender

	for appender in "${APPENDERS[@]}"; do
		wait "$appender" || fail "a writer has failed"
	done
}

# doom_head INDEX ANSWERS: after so many, it does the work and answers no more.
doom_head() {
	server_fault_arm "$1" drop_reply times=-1 skip="$2"
}

# kill_doomed_head INDEX REQUESTS: once so many have gone without an answer.
kill_doomed_head() {
	wait_for 120 has_dropped "$@"
	kill_process "$(server_pid "$1")"
}

has_dropped() {
	(($(server_fault_fired "$1" drop_reply) >= $2))
}

# Once the dead server has been started again.  A scrub compares the words too.
assert_replicas_agree() {
	wait_for 90 cluster_is_healthy
	riofs scrub "$CLUSTER/cluster"
	riofs fsck "$CLUSTER/cluster"
}
