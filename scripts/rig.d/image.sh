# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What a guest boots from.  Guests never change these files: QEMU keeps their
# writes in a temporary one.

# What the kernel needs to mount the root disk.
BOOT_MODULES=(virtio_blk ext4)

# make_root_disk ROOT IMAGE.  Needs privilege, to read all of ROOT.
make_root_disk() {
	say "making the guests' disk"
	mke2fs -q -t ext4 -O ^has_journal -E lazy_itable_init=0 -m 0 \
		-d "$1" "$2" 6G >/dev/null
}

make_scratch_disk() {
	mke2fs -q -t ext4 -E lazy_itable_init=0,lazy_journal_init=0 -m 0 \
		"$1" 4G >/dev/null
}

kernel_release() {
	ls /usr/lib/modules
}

initramfs_key() {
	cat "$RIG_LIB/image.sh" "$RIG_LIB/guest/early-init" | digest
}

make_initramfs() {
	local image=$1 tree module number=100

	tree=$(mktemp -d)
	mkdir "$tree"/{bin,dev,modules,root}
	cp /usr/bin/busybox "$tree/bin"
	install "$RIG_LIB/guest/early-init" "$tree/init"
	# Numbered in the order of loading.
	while read -r module; do
		xz -dc "$module" >"$tree/modules/$number.ko"
		((++number))
	done < <(modprobe -S "$(kernel_release)" --show-depends \
		-a "${BOOT_MODULES[@]}" |
		awk '$1 == "insmod" && !seen[$2]++ { print $2 }')
	(cd "$tree" && find . | cpio --quiet -o -H newc -R 0:0) >"$image"
	rm -r "$tree"
}
