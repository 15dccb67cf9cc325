# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2086
#
# Faults for the cluster of lib-cluster.sh, with victims drawn by the seed.  Each
# inject_FAULT starts one, and leaves commands in PROOFS, which come true once it
# has had its effect, and in CURES.

# Longer than a lease, and than the silence that evicts a server.
PARTITION_SECONDS=5

PROOFS=() CURES=()

# later PROOFS|CURES COMMAND...
later() {
	local -n list=$1

	list+=("$(printf '%q ' "${@:2}")")
}

await_proofs() {
	local proof

	for proof in "${PROOFS[@]}"; do
		eval "wait_for 120 $proof"
	done
	PROOFS=()
}

cure() {
	local command

	for command in "${CURES[@]}"; do
		eval "$command"
	done
	CURES=()
}

# Processes

# kill_service RANK SERVICE
kill_service() {
	echo "kill -9 of $2 in guest $1"
	on_guest "$1" service_do kill_process "$2"
	later CURES on_guest "$1" service_start "$2"
}

# stop_service RANK SERVICE
stop_service() {
	echo "SIGSTOP of $2 in guest $1"
	on_guest "$1" service_do stop_process "$2"
	later CURES on_guest "$1" service_do kill -CONT "$2"
}

# hit_server kill|stop
hit_server() {
	local victim

	draw victim ${HOSTS[csd]}
	"$1_service" "$victim" csd
}

inject_kill_server() {
	hit_server kill
}

inject_stop_server() {
	hit_server stop
}

# leads_elsewhere etcd_leader|elected_manager RANK
leads_elsewhere() {
	local name=${1^^}

	"find_$1" && ((${!name} != $2))
}

# hit_leader kill|stop SERVICE etcd_leader|elected_manager
hit_leader() {
	local name=${3^^}

	wait_for 120 "find_$3"
	later PROOFS leads_elsewhere "$3" "${!name}"
	"$1_service" "${!name}" "$2"
}

inject_kill_manager() {
	hit_leader kill manager elected_manager
}

inject_stop_manager() {
	hit_leader stop manager elected_manager
}

inject_kill_etcd() {
	hit_leader kill etcd etcd_leader
}

inject_stop_etcd() {
	hit_leader stop etcd etcd_leader
}

# The switch

# has_dropped FROM TO FRAMES: more than that many.
has_dropped() {
	(($(rig-switch dropped "$1" "$2") > $3))
}

# sever cut|drop FROM TO
sever() {
	echo "rig-switch $*"
	later PROOFS has_dropped "$2" "$3" "$(rig-switch dropped "$2" "$3")"
	later CURES rig-switch heal "$2" "$3"
	rig-switch "$@"
	nap $PARTITION_SECONDS
}

# sever_pair cut|drop SERVICE: a guest of that service, and another with a server.
sever_pair() {
	local one other order

	draw one ${HOSTS[$2]}
	draw other ${HOSTS[csd]/$one/}
	draw order "$one $other" "$other $one"
	sever "$1" $order
}

inject_cut_servers() {
	sever_pair cut csd
}

inject_drop_servers() {
	sever_pair drop csd
}

inject_cut_client() {
	sever_pair cut mount
}

inject_drop_client() {
	sever_pair drop mount
}

# The clients still reach it, and it does not learn that it has been evicted.
inject_strand_server() {
	local victim

	draw victim ${HOSTS[csd]}
	sever cut "$victim" "${HOSTS[csd]}"
}

# It hears everything, and nobody hears it.
inject_mute_guest() {
	local victim

	draw victim ${HOSTS[csd]}
	sever drop "$victim" all
}

# Clocks

DATE_OFFSET=0
NORMAL_TICK=10000

# set_clock OFFSET TICK: this guest's date is that many seconds off, and all its
# clocks but the raw one count TICK microseconds for each 10,000.
set_clock() {
	local target=$((EPOCHSECONDS + $1 - DATE_OFFSET)) elapsed=$SECONDS

	date -s "@$target" >/dev/null
	SECONDS=$elapsed DATE_OFFSET=$1
	assert_le $(((EPOCHSECONDS - target) ** 2)) 3600 "the square of the date's error"
	busybox adjtimex -qt "$2"
	assert_match "$(busybox adjtimex)" "tick: +$2 "
}

# The kernel lets a clock run a tenth fast or slow, and no more.
skew_a_clock() {
	local victim offset tick

	draw victim "${!ADDRS[@]}"
	draw offset -86400 -600 600 86400
	draw tick 9000 11000
	echo "guest $victim's date is off by $offset s, and its tick is $tick"
	on_guest "$victim" set_clock "$offset" "$tick"
}

reset_clocks() {
	on_guests "${!ADDRS[*]}" set_clock 0 $NORMAL_TICK
}
