# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
#
# Appends from two hosts, each of which has a server too.

# shellcheck source=tests/guest/lib-cluster.sh
. "$TOP/tests/guest/lib-cluster.sh"
# shellcheck source=tests/guest/lib-append.sh
. "$TOP/tests/guest/lib-append.sh"

GUESTS=2
MEMORY=2G
DEADLINE=600
LONG+=(four_mounts_across_a_failover)
HOSTS=([csd]="0 1" [etcd]=0 [manager]=1)
CLUSTER_SETTINGS=("replicas = 2" "chains = 4")

RECORDS=1000

# A server's index is its guest's rank.
server_pid() {
	service_pid csd
}

append_from_both() {
	local rank head

	services_up
	on_guests "0 1" load_modules
	for rank in 0 1; do
		on_guest $rank start_appenders $((2 * rank)) $RECORDS
	done
	touch fast2/log
	head=$(first_head "$(stat -c %i fast2/log)")
	on_guest "$head" doom_head "$head" $((2 * RECORDS))
	on_guests "0 1" release_appenders
	on_guest "$head" kill_doomed_head "$head" 4
	on_guests "0 1" await_appenders
	append-check fast2/log verify 4 $RECORDS
	on_guest 0 append-check slow0/log verify 4 $RECORDS

	on_guest "$head" service_start csd
	assert_replicas_agree
	umount fast2 slow2
	on_guest 0 umount fast0 slow0
}

test_four_mounts_across_a_failover() {
	in_cluster append_from_both
}
