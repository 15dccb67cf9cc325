# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The guests' kernels, in the root: three of Debian's own, and what we build from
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

# insert_before FILE FUNCTION TEXT CODE: in that function of a driver's source.
insert_before() {
	sed -i.old "/^[a-z].* $2(/,/^}/ s/$3/${4//&/\\&}\n\t&/" "$1"
	! cmp -s "$1"{,.old} || die "$2() has changed, and cannot be mended"
}

# siw answers a connect before it listens to the socket, so a first frame that
# comes at once lies unread until the second.  Make it listen first.
mend_siw() {
	insert_before "$1/siw_cm.c" siw_accept 'rv = siw_send_mpareqrep(' \
		'if (!wait_for_peer_rts) siw_qp_socket_assoc(cep, qp);'
}

mend_rxe() {
	local side

	# A late ACK among the answers to a READ makes rxe forget that the READ
	# has begun.  It then warns, and reports success with bytes missing.
	# Make it heed only a NAK there.
	insert_before "$1/rxe_comp.c" check_psn \
		'pkt->opcode == IB_OPCODE_RC_ACKNOWLEDGE' \
		'(pkt->mask & RXE_AETH_MASK) && (aeth_syn(pkt) & AETH_TYPE_MASK) &&'

	# A queued packet takes its queue pair's reference along, so the pair can
	# be freed before its task is woken.  Make the waker hold one too.
	for side in comp resp; do
		insert_before "$1/rxe_$side.c" "rxe_${side}_queue_pkt" \
			'skb_queue_tail(' 'rxe_get(qp);'
		insert_before "$1/rxe_$side.c" "rxe_${side}_queue_pkt" \
			'^}' 'rxe_put(qp);'
	done
}

make_mended_driver() {
	local source=$TMPDIR/driver

	say "building $DRIVER"
	unpack_source "$source" "*/drivers/infiniband/sw/$DRIVER"
	source+=/drivers/infiniband/sw/$DRIVER
	"mend_$DRIVER" "$source"
	make -s -j"$(nproc)" -C "$KDIR" M="$source" "CONFIG_RDMA_${DRIVER^^}=m" \
		CONFIG_DEBUG_INFO_BTF_MODULES= modules >&2 ||
		die "$DRIVER did not build"
	strip --strip-debug -o "$1" "$source"/*.ko
}

# Sets KERNEL_IMAGE and KDIR, and what a guest needs beyond its root disk:
# KERNEL_TREE, to stand in for /usr/lib/modules, and DRIVER_MODULE.  Debian's
# kernels have their modules under KERNEL_ROOT.
prepare_kernel() {
	local home=/rig/user-$EUID

	KERNEL_TREE='' KERNEL_ROOT='' DRIVER_MODULE=''
	case $KERNEL in
	stock) KERNEL_IMAGE=/boot/vmlinuz-$(stock_release) KERNEL_ROOT=/ ;;
	debug)
		home+=/debug-$({ debug_options && echo "${UNCHECKED_OBJECTS[@]}"; } |
			digest)
		cached "$home" make_debug_kernel
		KERNEL_IMAGE=$home/bzImage KDIR=$home/build
		KERNEL_TREE=$home/lib/modules
		;;
	*)
		use_extra "$KERNEL"
		KERNEL_IMAGE=$EXTRA/vmlinuz KDIR=$EXTRA/build
		KERNEL_ROOT=$EXTRA KERNEL_TREE=$EXTRA/lib/modules
		;;
	esac
	# Debian builds no siw, so that is always ours.
	if [[ $DEVICE != rxe ]]; then
		DRIVER_MODULE=$home/$DRIVER-$(declare -f "mend_$DRIVER" | digest).ko
		cached "$DRIVER_MODULE" make_mended_driver
	fi
}
