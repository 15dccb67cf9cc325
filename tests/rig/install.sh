# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# "make install" and "make uninstall".  tests/package/ has the long tests.

DEADLINE=900

staged_make() {
	flock "$TOP/$BUILD/lock" make -s -j"$(nproc)" -C "$TOP" \
		DESTDIR="$SCRATCH/root" PREFIX=/opt/rio "$@"
}

test_is_undone_by_uninstall() {
	local unit

	staged_make install
	assert_match "$(root/opt/rio/bin/riofs --version)" '^riofs '
	assert_eq "$(readlink root/sbin/mount.riofs)" /opt/rio/bin/riofs
	ls root/lib/modules/*/updates/riofs/{rio,kio}.ko root/opt/rio/lib/librio.so.1
	for unit in csd@ manager mount@; do
		grep -q '^ExecStart=/opt/rio/bin/riofs ' \
			"root/opt/rio/lib/systemd/system/riofs-$unit.service"
	done
	assert_eq "$(echo root/*)" "root/lib root/opt root/sbin root/var"
	mkdir root/var/lib/riofs/chunks
	staged_make uninstall-system
	rmdir root/var/lib/riofs/chunks
	staged_make uninstall
	assert_eq "$(find root ! -type d -o -name riofs -o -name librio)" "" \
		"what is left"
}

# assert_status STATUS REGEX ARGUMENT...
assert_status() {
	local output status=0

	output=$(./mount.riofs "${@:3}" 2>&1) || status=$?
	assert_match "$output" "$2"
	assert_eq $status "$1" "the status of: ${*:3}"
}

test_mount_helper_has_the_statuses_of_mount() {
	staged_make riofs
	ln -s "$TOP/$BUILD/bin/riofs" mount.riofs
	printf 'meta = meta\nserver = 127.0.0.1\n' >config
	assert_status 0 '^Usage: mount.riofs' --help
	assert_status 0 '^$' config . -fnv -o ro -o _netdev, -t riofs
	assert_status 0 '"a".*"b=1"' config . -sf -o a,b=1,ro
	assert_status 1 'timeout: "x"' config . -sf -o a,timeout=x
	assert_status 1 'give CONFIG and MOUNTPOINT' config
	assert_status 1 'unknown option -z' config . -z
	assert_status 1 'unknown option --zed' config . --zed
	assert_status 1 '-o needs a value' config . -o
	assert_status 1 'the type is riofs' config . -t nfs
	assert_status 1 nsenter config . -N /proc/self/ns/mnt
	assert_status 1 'longer than 4095' config . -o "$(printf %4096s ro)"
	assert_status 32 'cannot read the config file' missing . -f
	assert_status 32 'does not exist' config missing
}
