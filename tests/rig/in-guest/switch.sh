# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Each of four guests runs this, for rig.switch_joins_cuts_and_limits.

set -euo pipefail

. tests/guest/lib.sh

RATE_KIB=256

# step COMMAND...: guest 3 runs it while the others wait.
step() {
	rig-barrier before
	((RIG_RANK != 3)) || "$@"
	rig-barrier after
}

# reaches ADDRESS [SECONDS]
reaches() {
	ping -q -c1 -W"${2:-20}" -s 8000 -M "do" "$1" >/dev/null
}

echo_requests() {
	nstat -asz IcmpInEchos | awk 'END { print $2 }'
}

has_more_echo_requests() {
	(($(echo_requests) > $1))
}

# assert_reaches_all_but PAIR...: each PAIR is two ranks, such as 02.
assert_reaches_all_but() {
	local peer

	for peer in 0 1 2 3; do
		if [[ " $* " =~ \ ($RIG_RANK$peer|$peer$RIG_RANK)\  ]]; then
			assert_fails '^$' reaches "guest$peer" 1
		else
			reaches "guest$peer"
		fi
	done
}

# has_passed FROM TO BYTES
has_passed() {
	(($(rig-switch passed "$1" "$2") >= $3))
}

# assert_limited RANK: three seconds' worth for that guest, sent at once, takes
# that long to arrive.  A slow host can only make it take longer.
assert_limited() {
	local start before bytes=$((3 * RATE_KIB * KiB))

	before=$(rig-switch passed "$RIG_RANK" "$1")
	start=$(python3 - "guest$1" $bytes <<-EOF
		import socket, sys, time
		out = socket.socket(type=socket.SOCK_DGRAM)
		to = socket.gethostbyname(sys.argv[1]), 9
		print(time.time_ns() // 1000)
		for _ in range(int(sys.argv[2]) // 8192):
		    out.sendto(bytes(8192), to)
	EOF
	)
	wait_for 60 has_passed "$RIG_RANK" "$1" $((before + bytes))
	assert_ge $((${EPOCHREALTIME/./} - start)) 2900000 "the microseconds taken"
}

# common_memory PYTHON: indexes the memory, and may assign to it.
common_memory() {
	python3 -i <<<"import mmap, os
mmap.mmap(os.open('$RIG_COMMON_MEMORY', os.O_RDWR), 4096)$1" 2>/dev/null
}

for addr in $RIG_ADDRS $RIG_ADDRS6 $RIG_ADDRS2; do
	reaches "$addr"
done
assert_eq "$(ls /sys/class/infiniband)" rxe0 "the list of devices"
assert_eq "$(ip route show default && ip -6 route show default)" "" "a way out"
link_events=$(<"/sys/class/net/$RIG_NETDEV/carrier_changes")
for rank in 0 1 2 3; do
	((rank == RIG_RANK)) ||
		ip neighbour change "10.74.70.$((rank + 1))" dev "$RIG_NETDEV" nud permanent
done

step rig-switch cut 0 1,2
assert_reaches_all_but 01 02
assert_ge "$(rig-switch dropped 1 0)" 1 "the frames dropped"
assert_eq "$(rig-switch dropped 3 all)" 0 "the frames dropped elsewhere"
step rig-switch heal 2 0
assert_reaches_all_but 01
step rig-switch heal

# Guest 1's request arrives at guest 0, and guest 0's does not at guest 1.
before=$(echo_requests)
step rig-switch drop 0 1
((RIG_RANK > 1)) || assert_fails '^$' reaches "guest$((1 - RIG_RANK))" 1
((RIG_RANK != 0)) || wait_for 20 has_more_echo_requests "$before"
step true
((RIG_RANK != 1)) || assert_eq "$(echo_requests)" "$before" "the echo requests"
step rig-switch heal
assert_reaches_all_but
assert_eq "$(<"/sys/class/net/$RIG_NETDEV/carrier_changes")" "$link_events"

step rig-switch limit 0 $RATE_KIB
case $RIG_RANK in
0) assert_limited 1 ;;
2) assert_limited 0 ;;
esac
step rig-switch limit all off
assert_reaches_all_but

step common_memory "[0] = 74"
assert_eq "$(common_memory "[0]")" 74 "what guest 3 stored"

step assert_fails 'ranks from 0 to 3' rig-switch cut 0 4
step assert_fails 'takes 1 or 2' rig-switch --link 3 heal
step assert_fails 'KiB a second' rig-switch limit 0 fast
echo "rank $RIG_RANK of $(wc -w <<<"$RIG_ADDRS")"
