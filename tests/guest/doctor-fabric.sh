# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
#
# riofs doctor, across a link.

# shellcheck source=tests/guest/lib-fabric.sh
. "$TOP/tests/guest/lib-fabric.sh"
# shellcheck source=tests/guest/lib-doctor.sh
. "$TOP/tests/guest/lib-doctor.sh"

GUESTS=2
LONG+=(mtu_of_the_path interface_without_rdma)

SERVERS=(0)
SERVER=$SERVER_ADDR:$FIRST_PORT

server_up() {
	needs_rxe "TCP agrees on a segment size"
	write_fabric_config
	echo 'fastpath = off' >>config
	riofs format config >/dev/null
	share_config 0 "$SCRATCH/config"
	on_server servers_start
}

set_mtu() {
	ip link set "$RIG_NETDEV" mtu "$1"
}

client_mtu_of_the_ends() {
	server_up
	on_server set_mtu 1500
	doctor 1 config
	finds "failure mtu $SERVER: .*MTU mismatch: .*smaller MTU.* => .*ip link set"
	has_failures 1
	on_server set_mtu 9000
	doctor 0 config
	on_server servers_end
}

client_mtu_of_the_path() {
	server_up
	drop_large_packets
	doctor 1 config
	finds "failure mtu $SERVER: .*large ones to it do not: an MTU mismatch.* => .*switch"
	pass_large_packets

	on_server drop_large_packets
	doctor 1 config
	finds "failure mtu $SERVER: .*large ones from it do not"
	on_server pass_large_packets

	on both partition
	doctor 1 config
	finds "failure path $SERVER"
	has_failures 1
	on both heal
	doctor 0 config
	on_server servers_end
}

client_interface_without_rdma() {
	local plain=${RIG_ADDR%.*}.201

	server_up
	ip link add plain0 up type dummy
	defer ip link delete plain0
	ip address add "$plain/24" dev plain0 metric 1000
	doctor 0 config
	finds "warning path $SERVER: by $plain > .*has no RDMA device"
	riofs ping config --count 1
	doctor 1 config -o "source=$RIG_ADDR+$plain"
	finds "failure path $SERVER: by $plain > "
	on_server servers_end
}

define_client_tests
