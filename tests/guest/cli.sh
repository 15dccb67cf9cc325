# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Help, exit statuses, and errors that name the thing, the cause and the remedy.

# assert_exits STATUS REGEX COMMAND...: with REGEX on stderr.
assert_exits() {
	local status=0

	"${@:3}" >stdout 2>stderr || status=$?
	assert_eq $status "$1" "the status of \"${*:3}\" ($(<stderr))"
	assert_match "$(<stderr)" "$2"
}

write_config() {
	printf 'meta = meta\nserver = %s\n' "$RIG_ADDR" >config
	mkdir -p mnt
}

test_help_and_version() {
	local command

	assert_match "$(riofs --version)" '^riofs [0-9]+\.[0-9]+\.[0-9]+$'
	for command in 'local up' 'local down' format csd mount stats fsck scrub \
		dump load; do
		assert_match "$(riofs --help)" "  $command "
		# shellcheck disable=SC2086
		assert_match "$(riofs $command --help)" "^Usage: riofs $command "
		grep -q "riofs $command" "$TOP/docs/usage.md"
	done
	assert_exits 1 'cannot write' sh -c 'riofs --help >/dev/full'
}

test_bad_option() {
	write_config
	assert_exits 2 'Usage: riofs' riofs
	assert_exits 2 '"mont".*"mount"' riofs mont
	assert_exits 2 '"--jsno".*--json' riofs stats --jsno mnt
	assert_exits 2 'MOUNTPOINT is missing' riofs mount config
	assert_exits 2 'unexpected argument "b"' riofs format a b
	assert_exits 2 '--listen IP\[:PORT\] is missing' riofs csd config --dir d
	assert_exits 2 '--dir needs a value' riofs csd config --dir --listen ::1
	assert_exits 2 'bad port' riofs csd config --dir=d --listen "$RIG_ADDR:0"
	assert_exits 2 '"fastpth".*"fastpath"' riofs mount config mnt -o fastpth=off
	assert_exits 2 'checksum: "maybe".*on or off' \
		riofs local up dir --addr "$RIG_ADDR" -o ro -ochecksum=maybe
	assert_exits 2 '"a\\x1bb"' riofs $'a\eb'

	echo 'stipes = 2' >>config
	assert_exits 1 'config, line 3: .*"stipes".*"stripes"' riofs format config
	assert_exits 1 '"stipes"' riofs csd config --dir d --listen "$RIG_ADDR"
	assert_exits 1 '"stipes"' riofs mount config mnt
	[[ ! -e meta && ! -e d && ! -e dir ]] || fail "a refusal left files"
}

test_format_once() {
	write_config
	assert_exits 1 'meta.*riofs format' riofs mount config mnt
	riofs format config
	assert_exits 1 'meta.*already' riofs format config
	riofs format config --if-missing
}

test_a_server_needs_only_a_copy_of_the_config() {
	local server

	printf 'meta = /absent/meta\nserver = %s\n' "$RIG_ADDR" >config
	mkfifo ready
	riofs csd config --dir store --listen "$RIG_ADDR" --ready-fd 5 5>ready &
	server=$!
	assert_eq "$(<ready)" '0 ready'
	assert_exits 1 "$RIG_ADDR:7470: .*in use.*another port" \
		riofs csd config --dir second --listen "$RIG_ADDR"
	kill -TERM $server
	wait $server
	[[ ! -e /absent ]] || fail "the server made a metadata store"
}

test_stats() {
	local key

	assert_exits 1 "$SCRATCH.*riofs mount" riofs stats --json "$SCRATCH"
	cluster_up
	riofs stats --json "$MNT" >json
	for key in fastpath_read_bytes daemon_read_bytes read_reqs_received \
		read_acks_sent read_reqs_discarded reconnects \
		remote_invalidations local_invalidations; do
		assert_eq "$(jq -r ".$key | type" json)" number "$key"
	done
	assert_eq "$(riofs stats "$MNT" | awk '{ print $1 }')" \
		"$(jq -r 'keys_unsorted[]' json)"
	for key in $(jq -r 'keys[]' json); do
		grep -q "\`$key\`" "$TOP/docs/usage.md" ||
			fail "docs/usage.md lacks the counter $key"
	done
}

test_no_rdma_device() {
	local message='no RDMA device.*rdma link add'

	write_config
	echo "local = off" >>config
	riofs format config
	assert_exits 1 '127.0.0.1.*no RDMA device' \
		riofs csd config --dir d --listen 127.0.0.1

	device_remove
	defer device_add
	assert_exits 1 "$message" riofs csd config --dir d --listen "$RIG_ADDR"
	assert_exits 1 "$message" riofs mount config mnt
	assert_exits 1 "$message" riofs local up dir --addr "$RIG_ADDR" -o local=off
}

test_low_memlock_limit() {
	local message='memlock limit is 64 KiB.*ulimit -l'
	local limited=(prlimit --memlock=65536 setpriv --bounding-set=-ipc_lock)

	write_config
	riofs format config
	assert_exits 1 "$message" "${limited[@]}" \
		riofs csd config --dir d --listen "$RIG_ADDR"
	assert_exits 1 "$message" "${limited[@]}" riofs mount config mnt
	assert_exits 1 "$message" "${limited[@]}" \
		riofs local up dir --addr "$RIG_ADDR"
}

test_nobody_listening() {
	write_config
	riofs format config
	assert_exits 1 "$RIG_ADDR:7470.*nobody is listening.*start" \
		riofs mount config mnt
	assert_fails 'not a mountpoint' mountpoint mnt
}

test_missing_module() {
	local message='kio.*modprobe kio'

	assert_exits 1 "$message" start_cluster 1 fastpath=require
	assert_exits 0 "$message" start_cluster
	assert_match "$(<"$CLUSTER/mount.log")" "$message"
}
