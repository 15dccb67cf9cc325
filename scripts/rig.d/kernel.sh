# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The guests' kernels, in the root: Debian's own, and what we build from
# Debian's source.

stock_release() {
	ls /usr/lib/modules
}

# unpack_source DIR [PATTERN...]
unpack_source() {
	mkdir -p "$1"
	xz -T0 -dc /usr/src/linux-source-*.tar.xz |
		tar -x -C "$1" --strip-components=1 --wildcards "${@:2}"
}

debug_options() {
	grep '^CONFIG_' "$RIG_LIB/debug.config"
}

# Leaves the image, a tree of modules, and the headers in "build".
make_debug_kernel() {
	local out=$1 source=$1/source missing

	say "building the debug kernel; this takes about 20 minutes, once"
	unpack_source "$source"
	debug_options >"$out/options"
	make -s -C "$source" KCONFIG_ALLCONFIG="$out/options" allnoconfig >&2
	! missing=$(grep -vxFf "$source/.config" "$out/options") ||
		die "the debug kernel does not take these options: $missing"
	make -s -C "$source" -j"$(nproc)" bzImage modules >&2 ||
		die "the debug kernel did not build"
	make -s -C "$source" INSTALL_MOD_PATH="$out" modules_install >&2
	make -s -C "$source" run-command \
		KBUILD_RUN_COMMAND="scripts/package/install-extmod-build $out/build"
	cp "$source/.config" "$out/build"
	cp "$source"/{arch/x86/boot/bzImage,vmlinux} "$out"
	rm -r "$source" "$out"/lib/modules/*/build
}

# Debian builds no siw.
make_stock_siw() {
	local source=$TMPDIR/siw

	say "building siw for the stock kernel"
	unpack_source "$source" '*/drivers/infiniband/sw/siw'
	source+=/drivers/infiniband/sw/siw
	make -s -j"$(nproc)" -C "$KDIR" M="$source" CONFIG_RDMA_SIW=m \
		CONFIG_DEBUG_INFO_BTF_MODULES= modules >&2 ||
		die "siw did not build"
	strip --strip-debug -o "$1" "$source/siw.ko"
}

# Sets KERNEL_IMAGE and KDIR, and what a guest needs beyond its root disk:
# KERNEL_TREE, to stand in for /usr/lib/modules, or SIW_MODULE.
prepare_kernel() {
	local home=/rig/user-$EUID

	KERNEL_TREE='' SIW_MODULE=''
	if [[ $KERNEL == debug ]]; then
		home+=/debug-$(debug_options | digest)
		cached "$home" make_debug_kernel
		KERNEL_IMAGE=$home/bzImage KDIR=$home/build
		KERNEL_TREE=$home/lib/modules
	else
		KERNEL_IMAGE=/boot/vmlinuz-$(stock_release)
		if [[ $DRIVER == siw ]]; then
			SIW_MODULE=$home/siw.ko
			cached "$SIW_MODULE" make_stock_siw
		fi
	fi
}
