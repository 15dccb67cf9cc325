# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What a client does while nobody uses its mount.  threads.sh has the server.

LONG+=(client)

# shellcheck source=tests/guest/lib-kio.sh
. "$TOP/tests/guest/lib-kio.sh"

IDLE_SECONDS=5

# The modules have no process to charge, so their wake-ups are counted instead.
test_client() {
	local daemons before

	cluster_up
	mount_again slow fastpath=off
	direct_file $MiB
	assert_same data slow/data
	mapfile -t daemons < <(daemon_pid && pgrep -nf 'riofs mount .* slow')

	trace_start workqueue/workqueue_execute_start timer/timer_expire_entry \
		rio/rio_frame_send
	before=$(cpu_ticks "${daemons[@]}")
	sleep $IDLE_SECONDS
	assert_idle $(($(cpu_ticks "${daemons[@]}") - before)) $IDLE_SECONDS
	trace_stop

	assert_ge "$(grep -c rio_frame_send trace)" 1 "the pings"
	assert_le "$(grep -cE 'rio_|kio_|rcore_' trace)" $((3 * IDLE_SECONDS)) \
		"the modules' work items, timers and frames"
}
