# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# mount(8), umount(8) and fstab, and what a service manager sees.

LONG+=(a_user_mounts umount_tells_of_a_failed_flush status_of_a_failed_flush)

# A cluster that is not mounted, whose config is $CONFIG.
set_up() {
	local name

	for name in mount.riofs mount.fuse.riofs umount.fuse.riofs; do
		ln -s "$(command -v riofs)" /sbin/$name
		defer rm /sbin/$name
	done
	cp /etc/fstab fstab.old
	defer cp "$SCRATCH/fstab.old" /etc/fstab
	cluster_up
	umount "$MNT"
	CONFIG=$CLUSTER/cluster MNT=$SCRATCH/mnt
	mkdir "$MNT"
}

helper_pid() {
	pgrep -x mount.riofs
}

is_gone() {
	[[ ! -e /proc/$1/fd/0 ]]
}

is_unmounted() {
	! grep -q " $MNT " /proc/mounts
}

test_lines_and_options() {
	local odd='a b,c\d' options

	set_up
	cp "$CONFIG" "$CLUSTER/$odd"
	cat >/etc/fstab <<-EOF
		$CLUSTER/a\\040b,c\\134d $MNT riofs defaults,_netdev,nofail,noexec,noatime,x-a=b,comment=c,fastpath=require 0 0
		/missing $SCRATCH riofs nofail 0 0
		/missing $CLUSTER riofs noauto 0 0
	EOF
	assert_match "$(mount -a 2>&1 && echo ok)" '/missing does not exist.*ok$'
	sed -i /missing/d /etc/fstab
	mount -a
	assert_eq "$(findmnt -J "$MNT" | jq -r '.filesystems[] | .fstype, .source')" \
		"fuse.riofs"$'\n'"$CLUSTER/$odd"
	cp /bin/true "$MNT"
	assert_fails 'Permission denied' "$MNT/true"
	assert_ge "$(counter fastpath_write_bytes)" 1
	assert_fails 'remount is not supported' mount -o remount,ro "$MNT"

	exec 3<"$MNT/true"
	kill_process "$(helper_pid)"
	mount "$MNT"
	assert_same /bin/true /dev/fd/3
	exec 3<&-
	umount "$MNT"

	assert_fails 'O_SYNC' mount -t riofs -o sync "$CONFIG" "$MNT"
	assert_fails 'nearest valid one is "timeout"' \
		mount -t riofs -o timeuot=5 "$CONFIG" "$MNT"
	mount.riofs "$CONFIG" "$MNT" -f -n -t riofs
	is_unmounted
	echo 'ro = on' >>"$CONFIG"
	assert_match "$(mount -s -t fuse.riofs -o odd,relatime,dev "$CONFIG" "$MNT" 2>&1)" \
		'unknown option "odd".*read-only.*noatime'
	options=$(findmnt -no VFS-OPTIONS "$MNT")
	assert_eq "$options" ro,nosuid,noatime
	"$MNT/true"
	umount -a -t fuse.riofs
	is_unmounted
}

test_umount_waits_for_the_flush() {
	local daemon umount

	set_up
	mount -t riofs -o _netdev "$CONFIG" "$MNT"
	daemon=$(helper_pid)
	echo data >"$MNT/file"
	mkdir bound
	mount --bind "$MNT" bound
	timeout 20 umount -c "$SCRATCH/bound"

	stop_servers
	umount "$MNT" &
	umount=$!
	wait_for 20 is_unmounted
	wait_for 20 grep -q -- '-> FLOCK' /proc/locks
	kill -0 $umount
	continue_servers
	wait $umount
	is_gone "$daemon" || fail "the daemon outlived umount"
}

test_umount_tells_of_a_failed_flush() {
	set_up
	mount -t riofs -o _netdev,timeout=2 "$CONFIG" "$MNT"
	echo data >"$MNT/file"
	kill_process "$(server_pid 0)"
	assert_fails 'not all writes could be made stable' umount "$MNT"
	is_unmounted
}

test_status_of_a_failed_flush() {
	local daemon status=0

	set_up
	riofs mount "$CONFIG" "$MNT" -f -o timeout=2 &
	daemon=$!
	wait_for 20 grep -q " $MNT " /proc/mounts
	echo data >"$MNT/file"
	kill_process "$(server_pid 0)"
	umount -i "$MNT"
	wait $daemon || status=$?
	assert_eq $status 3 "the status after which riofs-mount@ stays down"
}

test_a_dead_mount_is_replaced() {
	local daemon

	set_up
	mount -t riofs "$CONFIG" "$MNT"
	mkdir "$MNT/dir"
	exec 3<"$MNT/dir"
	daemon=$(helper_pid)
	pgrep -P "$daemon" | xargs -r kill -KILL
	kill_process "$daemon"
	assert_fails 'not connected' ls "$MNT"
	assert_fails 'daemon has died' riofs mount "$CONFIG" "$MNT/dir"
	assert_match "$(riofs mount "$CONFIG" "$MNT/" 2>&1 3<&-)" 'detached a mount'
	assert_eq "$(ls "$MNT")" dir
	exec 3<&-
	umount "$MNT"
	is_unmounted
}

test_a_user_mounts() {
	local user=(setpriv --reuid 65534 --regid 65534 --clear-groups)

	set_up
	chown -R 65534 "$CLUSTER" "$MNT"
	echo "$CONFIG $MNT riofs noauto,user 0 0" >/etc/fstab
	"${user[@]}" mount "$MNT"
	assert_match "$(findmnt -no OPTIONS "$MNT")" 'noexec.*user_id=65534'
	"${user[@]}" ls "$MNT"
	"${user[@]}" umount "$MNT"
	is_unmounted
}

test_readiness_and_the_journal() {
	set_up
	kill_process "$(server_pid 0)"
	python3 "$TOP/tests/guest/service-probe.py" "$CONFIG" "$MNT" "$RIG_ADDR"
}
