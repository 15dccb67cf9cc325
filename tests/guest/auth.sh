# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The cluster's secret: real servers against auth-check's clients, real mounts
# against auth-impostor's servers, and the life of a key.

ADDR=${RIG_ADDR-}:7470
LAUNCHER=()
LONG+=(rotation_evicts_no_replica)
LONG+=(first_key_and_rotation_under_load)
LONG+=(unproved_connections_are_limited servers_without_a_good_proof_fast)
LONG+=(servers_without_a_good_proof_slow)

write_config() {
	printf '%s\n' 'meta = meta' "server = $ADDR" "$@" >config
}

is_ready() {
	! has_exited "$SERVER" || fail "the server has exited: $(<csd.log)"
	grep -q '^0 ' ready
}

# start_server [LISTEN]
start_server() {
	: >ready
	"${LAUNCHER[@]}" riofs csd config --dir store --listen "${1:-$ADDR}" \
		--threads 1 --ready-fd 3 3>ready 2>>csd.log &
	SERVER=$!
	wait_for 20 is_ready
}

stop_server() {
	kill -TERM "$SERVER"
	wait "$SERVER" || fail "the server exited with status $?"
}

secret_server() {
	write_config
	riofs key init config
	start_server "$@"
}

# mount_with FASTPATH
mount_with() {
	[[ $1 == off ]] || load_modules
	mkdir -p mnt
	riofs mount config mnt --log-file "$SCRATCH/mount.log" \
		--pid-file "$SCRATCH/mnt.pid" -o "local=off,connections=1,fastpath=$1"
}

# The daemon needs its server until it has ended.
unmount() {
	local daemon

	daemon=$(<"$1.pid")
	umount "$1"
	wait_for 30 has_exited "$daemon"
}

# assert_untold SECRET_FILE LOG...: neither those nor the kernel log has a key.
assert_untold() {
	awk '$1 == "key" { print substr($4, 1, 16) }' "$1" >needles
	[[ -s needles ]] || fail "$1 holds no key"
	dmesg >kernel.log
	! grep -lFf needles kernel.log "${@:2}" || fail "a key is shown there"
}

# denied SCENARIO REGEX
denied() {
	: >csd.log
	auth-check "$ADDR" "$1"
	wait_for 5 grep -Eq "$RIG_ADDR:[0-9]+: .*$2" csd.log
}

test_clients_without_a_good_proof() {
	secret_server
	denied missing 'missing proof'
	denied unknown-key 'unknown key'
	denied wrong 'wrong proof'
	denied replayed 'wrong proof.*replayed'
	denied relayed 'wrong proof.*relayed'
	denied out-of-turn 'out of turn'
	stop_server
	start_server
	denied memory 'missing proof.*offered memory'
	stop_server
}

test_unproved_connections_are_limited() {
	secret_server
	denied silent-crowd 'too many connections'
	grep -q 'its time is up' csd.log
	stop_server

	LAUNCHER=(prlimit --nofile=73)
	start_server
	denied full-server 'needs its room'
	stop_server
}

test_any_address_and_ipv6() {
	secret_server 0.0.0.0
	auth-check "$ADDR" replayed
	stop_server
	start_server '[::]'
	auth-check "[$RIG_ADDR6]:7470" replayed
	stop_server
}

client_has_logged() {
	if [[ $FASTPATH == off ]]; then
		grep -Eq "$ADDR: .*$1" mount.log
	else
		[[ $(dmesg) =~ kio:[^$'\n']*$1 ]]
	fi
}

# impostor SCENARIO REGEX
impostor() {
	: >mount.log
	auth-impostor "$ADDR" "$1"
	wait_for 10 client_has_logged "$2"
}

# A read and a write wait throughout, and end well once the server is back.
meet_impostors() {
	local reader writer

	FASTPATH=$1
	write_config 'timeout = 120'
	start_server
	riofs format config
	mount_with "$FASTPATH"
	random_file data $MiB
	dd if=data of=mnt/old bs=1M oflag=direct conv=fsync status=none
	: >mnt/new
	stop_server
	dd if=mnt/old of=read bs=1M iflag=direct status=none &
	reader=$!
	dd if=data of=mnt/new bs=1M oflag=direct conv=notrunc status=none &
	writer=$!

	impostor wrong 'wrong proof'
	impostor no-secret 'the server has none'
	impostor replayed 'wrong proof.*replayed'
	impostor missing "missing proof of the cluster's secret; copy"
	impostor memory '(offered memory|malformed proof)'
	[[ ! -s read ]] || fail "the read has ended"

	start_server
	wait $reader
	wait $writer
	assert_same data read
	assert_same data mnt/new
	unmount mnt
	stop_server
}

test_servers_without_a_good_proof_fast() {
	meet_impostors require
}

test_servers_without_a_good_proof_slow() {
	meet_impostors off
}

test_a_mount_says_what_is_wrong_with_its_secret() {
	local mount=(riofs mount host/config mnt -o fastpath=off)

	write_config
	riofs format config
	assert_eq "$(stat -c %a secret)" 600 "the secret's mode"
	start_server
	mkdir host mnt
	sed "s|= meta|= $SCRATCH/meta|" config >host/config
	riofs fsck host/config

	riofs key list host/config | grep -qx "$SCRATCH/secret:"
	mv secret aside
	assert_fails "$ADDR: .*secret.*copy.* to $SCRATCH/host/secret" "${mount[@]}"
	riofs key init host/config
	assert_fails "$ADDR: unknown key" "${mount[@]}"
	awk '$1 == "key" { $4 = sprintf("%064d", 0) } 1' aside >host/secret
	assert_fails "$ADDR: .*proof.*wrong" "${mount[@]}"
	cat aside >host/secret
	chmod 644 host/secret
	assert_fails "chmod 600 $SCRATCH/host/secret" "${mount[@]}"
	chmod 600 host/secret
	riofs fsck host/config

	grep -q 'keys read earlier stay in use' csd.log
	stop_server
	start_server
	assert_fails "$ADDR: .*the server has none" "${mount[@]}"
	grep -q 'we have no secret' csd.log
	stop_server
	assert_untold aside csd.log
}

test_a_server_waits_for_the_secret_that_its_config_names() {
	write_config 'secret = key'
	start_server
	grep -q 'no connection is made or accepted' csd.log
	cp config other
	sed -i '/^secret/d' other
	riofs key init other
	auth-check "$ADDR" unknown-key
	cp -p secret key
	auth-check "$ADDR" replayed
	stop_server
}

test_key_commands() {
	write_config 'secret = none'
	riofs format config
	[[ ! -e secret ]] || fail "format made a secret"
	assert_fails 'secret = none.*remove' riofs key init config
	write_config
	assert_fails 'missing.*riofs key init' riofs key add config
	riofs key init config >said
	cp -p secret first
	assert_fails 'exists.*key rotate' riofs key init config
	assert_fails 'only one key' riofs key retire config
	assert_same first secret

	for _ in 1 2 3; do
		riofs key add config >>said
	done
	assert_fails 'at most 4 keys.*key retire' riofs key add config
	riofs key list config >before
	assert_eq "$(grep -c ' older$' before)" 3 "the older keys"
	assert_untold secret said before
	riofs key retire config
	assert_eq "$(riofs key list config)" "$(grep -v ' older$' before)"
	assert_eq "$(stat -c %a secret)" 600 "the secret's mode"

	write_config 'server = 192.0.2.1'
	assert_fails '192.0.2.1.*another host.*key add' riofs key rotate config
}

# Each round writes new bytes and verifies them.
run_fio() {
	until [[ -e stop ]]; do
		fio --name=job --filename="$1/$1" --size=1M --bs=64k --rw=randwrite \
			--direct=1 --ioengine=libaio --iodepth=4 --verify=xxhash \
			--verify_fatal=1 --verify_state_save=0 --randrepeat=0 \
			--thread --loops=3 >"$1.fio"
		echo >>"$1.rounds"
	done
}

has_rounds() {
	[[ -e $1.rounds ]] && (($(wc -l <"$1.rounds") >= $2))
}

await_fio() {
	rm -f mnt.rounds slow.rounds
	wait_for 40 has_rounds mnt "$1"
	wait_for 40 has_rounds slow "$1"
}

test_first_key_and_rotation_under_load() {
	local fast slow lingerer

	write_config 'secret = none'
	riofs format config
	write_config
	start_server
	grep -q 'no secret.*riofs key init' csd.log
	assert_match "$(mount_with require 2>&1)" 'no secret.*riofs key init'
	mkdir slow
	riofs mount config slow -o fastpath=off --log-file "$SCRATCH/slow.log" \
		--pid-file "$SCRATCH/slow.pid"
	run_fio mnt &
	fast=$!
	run_fio slow &
	slow=$!
	await_fio 1

	riofs key init config
	cp -p secret first
	auth-check "$ADDR" missing
	auth-check "$ADDR" linger 2>lingerer &
	lingerer=$!
	wait_for 20 grep -q proved lingerer
	await_fio 1

	riofs key rotate config
	wait $lingerer
	grep -q 'key that it proved has been retired' csd.log
	await_fio 2
	: >stop
	wait $fast
	wait $slow

	assert_eq "$(counter daemon_read_bytes mnt)" 0 daemon_read_bytes
	riofs stats mnt >counters
	ps -eo args >arguments
	assert_untold first ./*.log counters arguments
	assert_untold secret ./*.log counters arguments
	unmount mnt
	unmount slow
	stop_server
}

table_version() {
	riofs status "$CLUSTER/cluster" --json | jq -e .table_version
}

# The servers and the manager renew their links to each other too.
test_rotation_evicts_no_replica() {
	local version writer

	CLUSTER_FLAGS=(--replicas 3)
	cluster_up 3
	wait_for 60 cluster_is_healthy
	version=$(table_version)
	ln -s "$MNT" mnt
	run_fio mnt &
	writer=$!
	wait_for 40 has_rounds mnt 1
	riofs key rotate "$CLUSTER/cluster"
	rm mnt.rounds
	wait_for 60 has_rounds mnt 2
	: >stop
	wait $writer
	cluster_is_healthy
	assert_eq "$(table_version)" "$version" "the table's version"
}

has_no_connection() {
	[[ $(rdma resource show cm_id) != *CONNECT* ]]
}

test_an_unused_connection_closes_quietly() {
	write_config 'idle_timeout = 1'
	riofs format config
	start_server
	mount_with off
	random_file data $MiB
	dd if=data of=mnt/file bs=1M conv=fsync status=none
	wait_for 20 has_no_connection
	dd if=mnt/file bs=1M iflag=direct status=none | cmp - data
	assert_eq "$(counter reconnects mnt)" 0 reconnects
	assert_eq "$(counter connects_failed mnt)" 0 connects_failed
	! grep -E 'connect(ion|ed) to' mount.log || fail "the log is not quiet"
	unmount mnt
	stop_server
}
