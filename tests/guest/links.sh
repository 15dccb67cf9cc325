# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The rig's two links, on which the tests of several paths rely.  These need the
# same guests as those do, and so share their boot.

# shellcheck source=tests/guest/lib-fabric.sh
. "$TOP/tests/guest/lib-fabric.sh"

GUESTS=2
LINKS=2
LONG+=(are_apart are_cut_silently lose_their_devices_singly)

# server_on LINK
server_on() {
	of_link "$1" "${RIG_ADDRS%% *}" "${RIG_ADDRS2%% *}"
}

# reaches ADDRESS [SECONDS]
reaches() {
	ping -q -c1 -W"${2:-20}" -s 8000 -M "do" "$1" >/dev/null
}

carrier_changes() {
	cat /sys/class/net/{"$RIG_NETDEV","$RIG_NETDEV2"}/carrier_changes
}

pong() {
	rping -s -a "$1" -p 7500 -S 60000 -C "$2" &
	wait_for 20 is_listening 7500
}

# move_by_rdma LINK ROUNDS: each is 60,000 bytes in each direction.
move_by_rdma() {
	on_server pong "$(server_on "$1")" "$2"
	rping -c -a "$(server_on "$1")" -p 7500 -S 60000 -C "$2" -V
	on_server wait_for 20 holds 0 0
}

# assert_carries_alone LINK OTHER
assert_carries_alone() {
	local here other passed

	here=$(wire_bytes "$1") other=$(wire_bytes "$2")
	passed=$(rig-switch --link "$2" passed all all)
	move_by_rdma "$1" 10
	assert_ge $(($(wire_bytes "$1") - here)) 600000 "what link $1 received"
	assert_le $(($(wire_bytes "$2") - other)) 60000 "what link $2 received"
	assert_le $(($(rig-switch --link "$2" passed all all) - passed)) 60000 \
		"what the switch of link $2 passed"
}

client_are_apart() {
	reaches "${RIG_ADDRS2_6%% *}"
	assert_carries_alone 1 2
	assert_carries_alone 2 1
	assert_fails '100% packet loss' ping -c1 -W1 -I "$RIG_NETDEV" "$(server_on 2)"
}

client_are_cut_silently() {
	local events link

	events=$(carrier_changes)
	defer rig-switch heal
	for link in 1 2; do
		rig-switch --link $link cut 0 1
		assert_fails '^$' reaches "$(server_on $link)" 1
		wait_for 20 reaches "$(server_on $((3 - link)))"
		rig-switch heal
	done
	rig-switch cut 0 1
	assert_fails '^$' reaches "$(server_on 1)" 1
	assert_fails '^$' reaches "$(server_on 2)" 1
	rig-switch heal
	wait_for 20 reaches "$(server_on 1)"
	wait_for 20 reaches "$(server_on 2)"
	assert_eq "$(carrier_changes)" "$events" "the carriers' changes"
}

# At 1 KiB a second, each large ping holds the link for eight seconds.
client_are_limited_singly() {
	defer rig-switch limit all off
	rig-switch --link 2 limit 0 1
	reaches "$(server_on 2)"
	assert_fails '^$' reaches "$(server_on 2)" 1
	ping -q -c5 -i0.01 -w4 -s 8000 "$(server_on 1)"
	rig-switch limit all off
	reaches "$(server_on 2)"
}

client_lose_their_devices_singly() {
	local link

	for link in 1 2; do
		device_remove $link
		assert_eq "$(ls /sys/class/infiniband)" "$(device_of $((3 - link)))"
		move_by_rdma $((3 - link)) 1
		device_add $link
	done
	move_by_rdma 2 1
}

define_client_tests
