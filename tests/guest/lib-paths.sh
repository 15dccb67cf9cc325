# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# For tests that must hold on the fast and on the slow path.

# Makes the tests NAME_fast and NAME_slow of each function both_NAME.  They
# start with three servers up, and with their mount option in $PATH_OPTION.
define_for_both_paths() {
	local name

	for name in $(compgen -A function both_); do
		eval "test_${name#both_}_fast() { on_path require $name; }"
		eval "test_${name#both_}_slow() { on_path off $name; }"
	done
}

# path_up [MOUNT_OPTIONS]: the slow path runs without the modules.
path_up() {
	[[ $PATH_OPTION == *off ]] || load_modules
	start_cluster 3 "$PATH_OPTION${1:+,$1}"
}

on_path() {
	PATH_OPTION=fastpath=$1
	path_up
	"$2"
}

# A second mount, at $OTHER.
mount_other() {
	OTHER=$SCRATCH/other
	mount_again "$OTHER" "$PATH_OPTION"
}

remount() {
	cluster_down
	path_up
}

# paused PATH STEP...: runs fileops, as process $PAUSED, up to its step "stop".
paused() {
	fileops "$@" &
	PAUSED=$!
	wait_for 30 is_stopped $PAUSED
}

resume() {
	kill -CONT "$PAUSED"
	wait "$PAUSED"
}

size_of() {
	stat --cached=never -c %s "$1"
}

# small_disk_for INDEX: that server gets 24 MiB, once it is started.
small_disk_for() {
	modprobe loop
	truncate -s 24M disk
	mkfs.ext4 -q -m 0 -b 4096 -J size=4 disk
	mkdir -p "$CLUSTER/csd$1"
	mount -o loop disk "$CLUSTER/csd$1"
	defer umount -l "$CLUSTER/csd$1"
}

# What the servers' directories take on disk.
stored_bytes() {
	du -scB1 "$CLUSTER"/csd*/ | awk 'END { print $1 }'
}

stores_at_most() {
	(($(stored_bytes) <= $1))
}
