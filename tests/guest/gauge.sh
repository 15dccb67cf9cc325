# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# riofs ping and riofs perf, to a server with two addresses.

LINKS=2
LONG+=(every_path_has_a_row)

ONE=${RIG_ADDR-}:7470
TWO=${RIG_ADDR2-}:7470

# The metadata store is out of reach, and the server's store is blank.
server_up() {
	printf 'meta = /absent/meta\nserver = %s\n' "$ONE+$TWO" >config
	riofs key init config >/dev/null
	: >ready
	riofs csd config --dir store --listen "$ONE+$TWO" --strict-acks \
		--ready-fd 3 3>ready &
	wait_for 20 grep -q '^0 ' ready
}

# rows FILTER: the path of each row of out.json that passes it.
rows() {
	jq -r "[.paths[] | select($1) | .path] | join(\",\")" out.json
}

store_digest() {
	find store -type f -size -1024k -exec md5sum {} + | sort
}

test_every_path_has_a_row() {
	local before link least
	local -A mark

	server_up
	before=$(store_digest)
	riofs ping config --count 20 --json >out.json
	assert_eq "$(rows '.count == 20 and 0 < .min_us and .min_us <= .median_us and
		.median_us <= .p99_us and .p99_us <= .max_us')" \
		"shared memory,$ONE,$TWO"

	for link in 1 2; do
		mark[$link]=$(wire_bytes $link)
	done
	riofs perf config "$RIG_ADDR2" --size '128 KiB' --depth 4 --time 100ms \
		--json >out.json
	assert_eq "$(rows '.write_bytes >= 524288 and .read_bytes >= 524288 and
		.write_bytes_per_s > 0 and .read_bytes_per_s > 0')" \
		"shared memory,$ONE,$TWO,all RDMA paths"
	for link in 1 2; do
		least=$(jq ".paths[$link] | .write_bytes + .read_bytes" out.json)
		assert_ge $(($(wire_bytes $link) - mark[$link])) "$least" \
			"what link $link carried"
	done
	assert_match "$(riofs ping config --count 1 --size 1M)" \
		"^Server $ONE +min us.*shared memory( +[0-9.]+){4}"

	riofs perf config --depth 64 --size 20k --time 0.1 >out.txt
	assert_match "$(<out.txt)" 'read MiB/s.*all RDMA paths( +[0-9.]+){2}$'

	echo $'local = off\nwire = v1' >>config
	riofs perf config --size 20000 --time 0.1 --json >out.json
	assert_eq "$(rows '.read_bytes > 0')" "$ONE,$TWO"
	assert_eq "$(store_digest)" "$before" "the store"
}

test_dead_path_is_named() {
	riofs local up "$CLUSTER" --addr "$RIG_ADDR+$RIG_ADDR2" -o fastpath=off
	device_remove 2
	defer device_add 2
	assert_fails "$TWO +failed: $TWO: .*RDMA.*1 of 3 paths failed" \
		riofs ping "$CLUSTER" --count 3
	assert_fails '1 of 3 paths failed' \
		sh -c "riofs perf $CLUSTER --size 4k --time 0.1 --json >out.json"
	assert_eq "$(rows .error)" "$TWO"
	assert_eq "$(rows '.read_bytes > 0')" "shared memory,$ONE"
	cluster_down
}

test_refusals() {
	server_up
	mkdir other
	cp config other
	assert_fails 'secret.*3 of 3 paths failed' riofs ping other/config
	assert_fails 'nobody is listening' riofs ping config "$RIG_ADDR:7471"
	assert_fails '--count 0: give a number from 1' riofs ping config --count 0
	assert_fails '--size 2M: give a size from 1 to 1M' riofs perf config --size 2M
	assert_fails 'CONFIG is missing' riofs perf
	assert_fails 'No such file' sh -c "riofs ping 'a\"b' --json >out.json"
	assert_match "$(jq -r .error out.json)" 'a"b'
}
