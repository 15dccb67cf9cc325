# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What connections cost the client.  The servers are in the other guest, so that
# their own memory is not counted.

# shellcheck source=tests/guest/lib-echo.sh
. "$TOP/tests/guest/lib-echo.sh"

GUESTS=2
DEADLINE=240

SERVERS=8

# All that is in use and is no process's or file's page, in KiB.  Pages on the
# processors' own free lists are free too.
kernel_memory() {
	drop_caches
	echo 1 >/proc/sys/vm/stat_refresh
	awk '$1 == "MemTotal:" { used += $2 }
	     $1 ~ /^(MemFree|Buffers|Cached|AnonPages):$/ { used -= $2 }
	     $1 == "count:" { used -= 4 * $2 }
	     END { print used }' /proc/meminfo /proc/zoneinfo
}

no_shadows() {
	(($(strict_count shadow_pages) == 0))
}

kernel_connections() {
	rdma resource show qp | grep -c 'type RC state RTS .* comm \[' || true
}

no_connections() {
	[[ $(rdma resource show qp) != *'type RC'* ]]
}

mount_client() {
	riofs mount config "$MNT" -o local=off,connections=1,fastpath=require
}

# The whole mount is charged to its connections, so this errs on the high side.
# Strict mode's copies of the mapped buffers are not.
measure_client() {
	local before each shadows

	load_modules
	riofs format config
	install -m 600 secret /share/memory.secret
	rig-barrier formatted
	rig-barrier copied
	mkdir -p "$MNT"
	# After a write the daemon counts the blocks, over connections of its own.
	mount_client
	cold_file data $((SERVERS * MiB))
	umount "$MNT"
	wait_for 20 no_connections
	before=$(kernel_memory)
	mount_client
	assert_same data "$MNT/data"
	shadows=$((4 * $(strict_count shadow_pages)))
	each=$((($(kernel_memory) - before - shadows) / SERVERS))
	echo "An idle connection holds $each KiB."
	assert_ge "$(kernel_connections)" $SERVERS "the number of connections"
	assert_le $each 4095 "the KiB of an idle connection"
	umount "$MNT"
	wait_for 10 no_shadows
}

test_idle_connection() {
	local index server=${RIG_ADDRS%% *}

	[[ $RIG_KERNEL != debug ]] ||
		skip "the checkers' own memory would be counted"
	echo "meta = meta" >config
	for ((index = 0; index < SERVERS; index++)); do
		echo "server = $server:$((7470 + index))" >>config
		((RIG_RANK == 0)) || continue
		riofs csd config --dir "csd$index" --strict-acks \
			--listen "$server:$((7470 + index))" &
		wait_for 30 is_listening $((7470 + index))
	done
	rig-barrier listening
	if ((RIG_RANK == 0)); then
		rig-barrier formatted
		install -m 600 /share/memory.secret secret
		rig-barrier copied
	else
		measure_client
	fi
}
