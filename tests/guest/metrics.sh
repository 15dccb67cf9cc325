# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The metrics of mounts and servers, as Prometheus gets them.

# shellcheck source=tests/guest/lib-monitor.sh
. "$TOP/tests/guest/lib-monitor.sh"
# shellcheck source=tests/guest/lib-server-fault.sh
. "$TOP/tests/guest/lib-server-fault.sh"

LONG+=(ports takeover_is_a_whole_reset)

names_in() {
	grep -ohE 'riofs_(mount|server)_[a-z_]+' "$@" | sort -u
}

test_accepted() {
	local odd=$SCRATCH/$'a"b\\c\nd\xff\xc3 e' text

	cluster_up
	restart_server --metrics 9471
	mount_again "$odd" metrics=9470
	defer umount "$odd"
	dd if=/dev/zero of="$odd/file" bs=1M count=3 oflag=direct conv=fsync \
		status=none
	dd if="$odd/file" of=/dev/null bs=1M count=2 iflag=direct status=none
	scrape 9470 >mount
	scrape 9471 >server
	riofs metrics "$odd" >once
	cat mount server | promtool check metrics
	assert_eq "$(sed 's/ [^ ]*$//' once)" "$(sed 's/ [^ ]*$//' mount)" series
	grep -qF $'/a\\"b\\\\c\\nd\xef\xbf\xbd\xef\xbf\xbd e"} 1' mount ||
		fail "the label is wrong: $(grep fastpath mount)"

	for text in mount server; do
		assert_eq "$(metric $text "riofs_${text}_io_bytes_total.*write")" \
			$((3 * MiB)) "the bytes that the $text wrote"
		assert_eq "$(metric $text "riofs_${text}_io_bytes_total.*read")" \
			$((2 * MiB)) "the bytes that the $text read"
		assert_ge "$(metric $text '.*_bucket.*read",le="50"')" 2 reads
		assert_eq "$(metric $text '.*_bucket.*read",le="0.000001"')" 0
		assert_ge "$(metric $text '.*_count.*flush')" 1 flushes
	done
	assert_eq "$(metric server riofs_server_used_bytes)" $((3 * MiB))
	assert_eq "$(metric server riofs_server_size_bytes)" \
		$(($(stat -f -c '%b * %S' "$CLUSTER/csd0")))

	names_in mount server >exported
	assert_eq "$(names_in "$TOP"/monitoring/* | comm -23 - exported)" "" \
		"what the examples use, and is not exported"
	assert_eq "$(names_in "$TOP/docs/monitoring.md")" \
		"$(grep -h '^# TYPE' mount server | names_in)" "the documented names"
}

test_takeover_is_a_whole_reset() {
	local written='riofs_mount_io_bytes_total.*write'
	local events=riofs_mount_transport_events_total

	cluster_up
	dd if=/dev/zero of="$MNT/file" bs=4k count=256 oflag=direct conv=fsync \
		status=none
	riofs metrics "$MNT" >before
	assert_eq "$(metric before "$written")" $MiB
	kill_process "$(daemon_pid)"
	cluster_up
	dd if=/dev/zero of="$MNT/file" bs=4k count=1 oflag=direct conv=notrunc \
		status=none
	riofs metrics "$MNT" >after
	assert_le "$(metric after $events)" $(($(metric before $events) / 2)) events
	assert_eq "$(metric after "$written")" 4096
	assert_eq "$(counter fastpath_write_bytes)" $((MiB + 4096))
}

test_ports() {
	cluster_up 1 metrics=9470
	assert_eq "$(ss -Hltn 'sport = 9470' | awk '{ print $4 }')" 127.0.0.1:9470

	assert_fails '127.0.0.1:9470: the port is in use' \
		mount_again other metrics=9470
	assert_fails '' mountpoint -q other
	assert_fails 'give off, a port' mount_again other metrics=70000
	assert_fails 'the port is in use' riofs csd "$CLUSTER/cluster" \
		--dir spare --listen "$RIG_ADDR:7600" --metrics 9470
	assert_fails '' test -e spare

	kill_process "$(daemon_pid)"
	assert_fails 'takes it over' riofs metrics "$MNT"
	cluster_up 1 metrics=9470
	scrape 9470 >text
	assert_eq "$(metric text riofs_mount_fastpath)" 1
	riofs metrics "$MNT" >text

	mount_again other "metrics=$RIG_ADDR:9472"
	scrape "$RIG_ADDR:9472" >text
	umount other
	mount_again other "metrics=$RIG_ADDR:9472"
	scrape "$RIG_ADDR:9472" >text
	umount other

	restart_server --threads 2 --metrics "[::1]:9471"
	scrape '[::1]:9471' >text
	cluster_down
	assert_eq "$(ss -Hltn '( sport = 9470 or sport = 9471 )')" "" listeners
}
