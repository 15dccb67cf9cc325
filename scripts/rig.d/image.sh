# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What a guest boots from.  Guests never change these files: QEMU keeps their
# writes in a temporary one.

# What Debian's kernels need to mount the root disk.
BOOT_MODULES=(virtio_pci virtio_blk ext4 fuse)

# Those that a guest can load later, if the root disk does not have its kernel.
# Each is a name or an alias, in one kernel at least.
GUEST_MODULES=(9p 9pnet_virtio overlay virtio_net dummy configfs crc32_generic
	libcrc32c rdma_rxe rdma_ucm ib_uverbs hmac sha256 loop dm-log-writes veth
	bonding sch_netem sch_ingress act_mirred act_gact cls_u32 cls_matchall)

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

# module_files NAME...: with those that they need, in the order of loading.
module_files() {
	{
		modprobe -q -d "$KERNEL_ROOT" -S "$(ls "$KERNEL_ROOT/lib/modules")" \
			--show-depends -a "$@" || true
	} | awk '$1 == "insmod" && !seen[$2]++ { print $2 }'
}

# Numbered in the order of loading.
add_boot_modules() {
	local module number=100

	while read -r module; do
		xz -dcf "$module" >"$1/$number.ko"
		((++number))
	done < <(module_files "${BOOT_MODULES[@]}")
}

# All of them would fill a small guest's memory.
add_guest_modules() {
	local module

	for module in "$KERNEL_TREE"/*/modules.* $(module_files "${GUEST_MODULES[@]}"); do
		install -D -m 644 "$module" "$1/${module#*/lib/modules/}"
	done
}

make_initramfs() {
	local image=$1 tree

	tree=$(mktemp -d)
	mkdir "$tree"/{bin,dev,modules,root}
	cp /usr/bin/busybox "$tree/bin"
	install "$RIG_LIB/guest/early-init" "$tree/init"
	if [[ -z $KERNEL_ROOT ]]; then
		cp -r "$KERNEL_TREE" "$tree/tree"
	else
		add_boot_modules "$tree/modules"
		[[ -z $KERNEL_TREE ]] || add_guest_modules "$tree/tree"
	fi
	(cd "$tree" && find . | cpio --quiet -o -H newc -R 0:0) >"$image"
	rm -r "$tree"
}
