# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The clean Debian root, in the rig's cache.  It has nothing of riofs.  All of
# this needs privilege and a mount namespace of its own.

clean_packages() {
	sed 's/#.*//' "$HERE/packages" | xargs -n1 | LC_ALL=C sort -u
}

make_clean_root() {
	local root=$1 log=${1%/*}/root.log

	install_host_packages mmdebstrap debian-archive-keyring e2fsprogs
	say "building a Debian $SUITE root with systemd in ${root%/*}, once"
	INITRD=No unshare --mount mmdebstrap --mode=root --variant=apt \
		--format=directory --include="$(clean_packages | paste -sd,)" \
		--aptopt='Acquire::Retries "3"' --dpkgopt=force-unsafe-io \
		"$SUITE" "$root" ${RIG_MIRROR:+"$RIG_MIRROR"} \
		</dev/null >"$log" 2>&1 || die "cannot build the root; see $log"
}

# Sets ROOT.
prepare_clean_root() {
	ROOT=$CACHE/$SUITE-systemd-$(clean_packages | digest)/root
	mkdir -p "${ROOT%/*}"
	cached "$ROOT" make_clean_root
}

# mount_copy DIR: DIR/root is then $ROOT, with its changes in memory.
mount_copy() {
	mkdir -p "$1"
	mount -t tmpfs copy "$1"
	mkdir "$1"/{upper,work,root}
	mount -t overlay copy "$1/root" \
		-o "lowerdir=$ROOT,upperdir=$1/upper,workdir=$1/work"
}

# make_boot_files DIR
make_boot_files() {
	local tree=$1/initramfs module number=100

	mkdir -p "$tree"/{bin,dev,modules,root}
	cp "$ROOT/usr/bin/busybox" "$tree/bin"
	install "$HERE/early-init" "$tree/init"
	while read -r module; do
		chroot "$ROOT" xz -dc "$module" >"$tree/modules/$number.ko"
		((++number))
	done < <(chroot "$ROOT" modprobe -S "$(ls "$ROOT/usr/lib/modules")" \
		--show-depends -a virtio_blk ext4 |
		awk '$1 == "insmod" && !seen[$2]++ { print $2 }')
	(cd "$tree" && find . | bin/busybox cpio -o -H newc) >"$1/initrd" 2>/dev/null
	rm -r "$tree"
	cp "$ROOT"/boot/vmlinuz-* "$1/vmlinuz"
}
