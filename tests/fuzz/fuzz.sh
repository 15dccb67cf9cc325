# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Each fuzzer briefly, from a fixed seed.  "make fuzz" runs them for longer.

DEADLINE=300

# fuzz NAME RUNS
fuzz() {
	local program=$BUILD/fuzz/bin/$1 fixed=(setarch -R)

	# Addresses steer the search too. Some containers insist on random ones.
	"${fixed[@]}" true || fixed=()
	flock "$TOP/$BUILD/lock" make -s -C "$TOP" -j"$(nproc)" \
		BUILD="$BUILD" "$program"
	"${fixed[@]}" "$TOP/tests/fuzz/run" "$TOP/$program" "$SCRATCH" \
		0 -seed=1 -runs="$2" | tee summary
	assert_match "$(<summary)" "clean after $2 runs"
}

test_handshake() {
	fuzz handshake 300000
}

test_frames() {
	fuzz frames 100000
}

test_paths() {
	fuzz paths 40000
}

test_ring() {
	fuzz ring 40000
}

test_rpc() {
	fuzz rpc 300000
}

test_ioctl() {
	fuzz ioctl 100000
}

test_disk() {
	fuzz disk 3500
}

test_config() {
	fuzz config 30000
}

test_table() {
	fuzz table 50000
}
