# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The options of docs/fabrics.md, as the wire shows them, on both paths.

# shellcheck source=tests/guest/lib-fabric.sh
. "$TOP/tests/guest/lib-fabric.sh"

GUESTS=2
LINKS=2
LONG+=(source_chooses_the_link)

SERVERS=(0)
SERVER_HOSTS=("$SERVER_ADDR" "$SERVER_ADDR2")

move_data() {
	local mount

	random_file data $((128 * KiB))
	for mount in "${MOUNTS[@]}"; do
		dd if=data of="$mount/$mount" bs=128k oflag=direct status=none
		dd if="$mount/$mount" bs=128k iflag=direct status=none | cmp - data
	done
}

client_packets_are_as_asked() {
	needs_rxe "it reads RoCE packets"
	python3 "$TOP/tests/guest/roce-watch.py" "$RIG_NETDEV" >seen &
	wait_for 20 grep -q watching seen
	fabric_up "source=$RIG_ADDR,tos=0x68,ack_timeout=2s,retry_count=7,rnr_retry_count=0"
	move_data
	fabric_down
	assert_eq "$(sort seen)" "connect $CLIENT_ADDR retries=7 rnr_retries=0 ack_exponent=19
data $SERVER_ADDR tos=104
data $CLIENT_ADDR tos=104
watching" "the kinds of packet"
}

# keeps_to_link_2 OPTION
keeps_to_link_2() {
	local mount

	fabric_up "$1"
	move_data
	assert_eq "$(rdma resource show cm_id | grep -c "link $RIG_DEVICE/" || true)" 0 \
		"the connections on link 1"
	for mount in "${MOUNTS[@]}"; do
		assert_eq "$(counter paths_open "$mount")" 1 "the paths of $mount"
	done
	echo "$1" >>config
	riofs ping config --count 1 --json >pings
	assert_eq "$(jq -r '.paths[].path' pings)" "$RIG_ADDR2 > $SERVER_ADDR2:7470"
	fabric_down
}

client_source_chooses_the_link() { keeps_to_link_2 "source=$RIG_ADDR2"; }

client_device_chooses_the_link() {
	local mount=(riofs mount config fast -o)

	keeps_to_link_2 "device=mlx5_9+$RIG_DEVICE2"
	assert_fails "no RDMA device mlx5_9 with an IP address" "${mount[@]}" device=mlx5_9
	assert_fails "$RIG_ADDR is no address of the chosen devices" \
		"${mount[@]}" "source=$RIG_ADDR"
	assert_fails "192.0.2.1 is no address of this host" \
		"${mount[@]}" device=auto,source=192.0.2.1
	assert_fails "no address of that IP version" "${mount[@]}" "source=[$RIG_ADDR2_6]"
}

define_client_tests
