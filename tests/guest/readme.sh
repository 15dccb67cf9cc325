# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The README's commands for real hosts: guest 0 is the server, guest 1 the
# client.  A comment before each block there says where it runs.

. "$TOP/tests/guest/lib-manual.sh"

GUESTS=2
DEADLINE=900
LONG+=(real_hosts)

README_SERVER=10.0.0.1

# readme_blocks WHERE
readme_blocks() {
	blocks_of README.md "run on: $1" |
		sed "s/${README_SERVER//./\\.}/${RIG_ADDRS%% *}/g"
}

# Guests are root, and reach no mirror: what would be installed must be there.
make_stand_ins() {
	mkdir bin
	cat >bin/sudo <<-'EOF'
		#!/bin/sh
		exec "$@"
	EOF
	cat >bin/apt <<-'EOF'
		#!/bin/sh
		test "$1" = install && shift && dpkg -s "$@" >/dev/null
	EOF
	cat >bin/scp <<-'EOF'
		#!/bin/sh -e
		cp "$1" "$2" /share/readme.file
		echo "${3#*:}${2##*/}" >/share/readme.target
		rig-barrier sent
		rig-barrier received
	EOF
	chmod +x bin/*
}

# The rig's own build is up to date, which spares the guest a compilation.
run_readme() {
	readme_blocks "$1" >"$1.sh"
	PATH=$SCRATCH/bin:$PATH BUILD=build/test TESTING=y V='' \
		env -C "$TOP" bash -euxo pipefail "$SCRATCH/$1.sh"
}

received_bytes() {
	cat "/sys/class/net/$RIG_NETDEV/statistics/rx_bytes"
}

check_client() {
	local size=$((4 * MiB)) before

	MNT=$(findmnt -nt fuse.riofs -o TARGET)
	cold_file data $size
	before=$(received_bytes)
	assert_same data "$MNT/data"
	assert_crossed $size
	assert_ge $(($(received_bytes) - before)) $size "the bytes on the link"
	assert_ge "$(counter fastpath_read_bytes)" $size fastpath_read_bytes
	assert_eq "$(counter daemon_read_bytes)" 0 daemon_read_bytes
	umount "$MNT"
}

test_real_hosts() {
	[[ $RIG_KERNEL-$RIG_BUILD == stock-test ]] ||
		skip "the README builds for Debian's kernel, without sanitizers"
	make_stand_ins
	rm /usr/local/bin/riofs
	defer install /run/rig/stage/bin/riofs /usr/local/bin
	defer rm -rf /etc/riofs /var/lib/riofs "/lib/modules/$(uname -r)/updates"
	run_readme "every host"
	if ((RIG_RANK == 0)); then
		run_readme "the server" &
		wait_for 60 is_listening 7470
	fi
	rig-barrier listening
	if ((RIG_RANK == 1)); then
		run_readme "the client"
		check_client
	else
		rig-barrier sent
		cp -p /share/readme.file "$(</share/readme.target)"
		rig-barrier received
	fi
	rig-barrier unmounted
}
