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
	assert_eq "$(echo root/*)" "root/lib root/opt root/sbin"
	staged_make uninstall
	assert_eq "$(find root ! -type d -o -name riofs -o -name librio)" "" \
		"what is left"
}
