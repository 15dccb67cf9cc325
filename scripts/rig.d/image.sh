# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What a guest boots from.  Guests never change these files: QEMU keeps their
# writes in a temporary one.

# What the stock kernel needs to mount the root disk.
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

initramfs_key() {
	cat "$RIG_LIB/image.sh" "$RIG_LIB/guest/early-init" - <<<"$KERNEL_TREE" |
		digest
}

# Numbered in the order of loading.
add_boot_modules() {
	local module number=100

	while read -r module; do
		xz -dc "$module" >"$1/$number.ko"
		((++number))
	done < <(modprobe -S "$(stock_release)" --show-depends \
		-a "${BOOT_MODULES[@]}" |
		awk '$1 == "insmod" && !seen[$2]++ { print $2 }')
}

make_initramfs() {
	local image=$1 tree

	tree=$(mktemp -d)
	mkdir "$tree"/{bin,dev,modules,root}
	cp /usr/bin/busybox "$tree/bin"
	install "$RIG_LIB/guest/early-init" "$tree/init"
	if [[ -n $KERNEL_TREE ]]; then
		cp -r "$KERNEL_TREE" "$tree/tree"
	else
		add_boot_modules "$tree/modules"
	fi
	(cd "$tree" && find . | cpio --quiet -o -H newc -R 0:0) >"$image"
	rm -r "$tree"
}
