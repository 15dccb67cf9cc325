# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The guests' kernels, in the root: Debian's own, and what we build from
# Debian's source.

# KASAN leaves out the checkers' own code, and the busiest code that touches no
# object of ours.  All else is checked, locks, lists and timers included.
UNCHECKED_OBJECTS=(lockdep kmemleak unwind_frame stacktrace dumpstack
	dumpstack_64 extable trace_preemptirq context_tracking tree update fair
	build_policy timekeeping tick-sched maple_tree memory memcontrol rmap vmstat)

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
	local out=$1 source=$1/source missing unchecked

	unchecked=("${UNCHECKED_OBJECTS[@]/#/KASAN_SANITIZE_}")
	say "building the debug kernel; this takes about 20 minutes, once"
	unpack_source "$source"
	debug_options >"$out/options"
	make -s -C "$source" KCONFIG_ALLCONFIG="$out/options" allnoconfig >&2
	! missing=$(grep -vxFf "$source/.config" "$out/options") ||
		die "the debug kernel does not take these options: $missing"
	make -s -C "$source" -j"$(nproc)" "${unchecked[@]/%/.o=n}" bzImage \
		modules >&2 || die "the debug kernel did not build"
	make -s -C "$source" INSTALL_MOD_PATH="$out" modules_install >&2
	make -s -C "$source" run-command \
		KBUILD_RUN_COMMAND="scripts/package/install-extmod-build $out/build"
	cp "$source/.config" "$out/build"
	cp "$source"/{arch/x86/boot/bzImage,vmlinux} "$out"
	rm -r "$source" "$out"/lib/modules/*/build
}

# siw_accept() answers a connect before it listens to the socket, so a first frame
# that comes at once lies unread until the second.  Make it listen first.
mend_siw() {
	local listen='if (!wait_for_peer_rts) siw_qp_socket_assoc(cep, qp);'

	sed -i "/^int siw_accept(/,/^}/ s/rv = siw_send_mpareqrep(/$listen\n\t&/" "$1"
	grep -qF "$listen" "$1" || die "siw_accept() has changed; see mend_siw"
}

# Debian builds no siw.
make_siw() {
	local source=$TMPDIR/siw

	say "building siw"
	unpack_source "$source" '*/drivers/infiniband/sw/siw'
	source+=/drivers/infiniband/sw/siw
	mend_siw "$source/siw_cm.c"
	make -s -j"$(nproc)" -C "$KDIR" M="$source" CONFIG_RDMA_SIW=m \
		CONFIG_DEBUG_INFO_BTF_MODULES= modules >&2 ||
		die "siw did not build"
	strip --strip-debug -o "$1" "$source/siw.ko"
}

# Sets KERNEL_IMAGE and KDIR, and what a guest needs beyond its root disk:
# KERNEL_TREE, to stand in for /usr/lib/modules, and SIW_MODULE.
prepare_kernel() {
	local home=/rig/user-$EUID

	KERNEL_TREE='' SIW_MODULE=''
	if [[ $KERNEL == debug ]]; then
		home+=/debug-$({ debug_options && echo "${UNCHECKED_OBJECTS[@]}"; } |
			digest)
		cached "$home" make_debug_kernel
		KERNEL_IMAGE=$home/bzImage KDIR=$home/build
		KERNEL_TREE=$home/lib/modules
	else
		KERNEL_IMAGE=/boot/vmlinuz-$(stock_release)
	fi
	if [[ $DRIVER == siw ]]; then
		SIW_MODULE=$home/siw-$(declare -f mend_siw | digest).ko
		cached "$SIW_MODULE" make_siw
	fi
}
