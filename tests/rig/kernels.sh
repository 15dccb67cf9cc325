# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016
#
# Building for other kernels, RDMA stacks and distributions.  tests/guest/kernel.sh
# runs the result.

DEADLINE=1200
LONG+=(probes_tell_kernels_apart oldest_installs_without_kio in_a_kernel_tree)
LONG+=(arm64_with_64k_pages vendor_stack debian_12_builds_and_mounts)

JOBS=-j$(nproc)
IN_TREE=drivers/infiniband/ulp/riofs

# silently COMMAND...: succeeds, and has no warning to give.
silently() {
	"$@" &>output || fail "$* failed: $(<output)"
	assert_eq "$(<output)" "" "the output of $*"
}

copy_module_sources() {
	mkdir -p "$1"
	cp -r "$TOP"/{Kbuild,Kconfig,compat,include,kio,proto,rdma_core,rio,samples} "$1"
}

# kbuild KDIR ARGUMENT...: in "source", as DKMS does it.
kbuild() {
	make -s "$JOBS" -C "$1" M="$PWD/source" CONFIG_DEBUG_INFO_BTF_MODULES= "${@:2}"
}

headers_of() {
	echo "$("$TOP/scripts/rig" fetch "$1")/build"
}

# A probe with a mistake in it would say no everywhere.
test_probes_tell_kernels_apart() {
	local old new probe name stamp

	old=$(headers_of oldest) new=$(headers_of latest)
	copy_module_sources source
	kbuild "$old" proto/rio/ring.o
	cp source/.probes/answers-* old
	kbuild "$new" proto/rio/ring.o
	cp source/.probes/answers-* new
	for probe in source/compat/probes/*.c; do
		name=RIOFS_HAVE_$(basename "$probe" .c)
		assert_eq "$(grep -ilx "$name" old new)" new "the kernel with $name"
	done

	stamp=$(stat -c %y source/.probes/answers-* source/proto/rio/ring.o)
	kbuild "$new" proto/rio/ring.o
	assert_eq "$(stat -c %y source/.probes/answers-* source/proto/rio/ring.o)" \
		"$stamp" "the times, after a build with nothing to do"
	assert_fails 'cannot compile the headers' \
		kbuild "$new" KCFLAGS=-fno-such-option proto/rio/ring.o
	kbuild "$new" clean
	[[ ! -e source/.probes ]] || fail "make clean left the answers"
}

test_oldest_installs_without_kio() {
	mkdir -p build/modules
	echo "from a build for another kernel" >build/modules/kio.ko
	make -s "$JOBS" -C "$TOP" BUILD="$PWD/build" KDIR="$(headers_of oldest)" \
		TESTING= DESTDIR="$PWD/root" install-modules &>output
	assert_match "$(<output)" 'kio.ko is left out.*no FUSE passthrough.*slow path'
	assert_fails '^$' grep -i warning output
	assert_eq "$(cd root/lib/modules/6.1.*/updates/riofs && echo *)" \
		'rio.ko rio_echo.ko'
}

# build_in_tree OPTIONS MAKE_ARGUMENT...: our directory alone, into "out".
build_in_tree() {
	local make=(make -s "$JOBS" -C linux O="$PWD/out" "${@:2}") option

	defer rm -rf "$PWD/linux"
	mkdir linux
	xz -T0 -dc /usr/src/linux-source-*.tar.xz | tar -x -C linux \
		--strip-components=1 --exclude='*/drivers/*.[ch]' --exclude='*.rst'
	copy_module_sources linux/$IN_TREE
	echo "source \"$IN_TREE/Kconfig\"" >>linux/drivers/infiniband/Kconfig
	echo 'obj-y += riofs/' >>linux/drivers/infiniband/ulp/Makefile

	for option in {64BIT,SMP,MODULES,NET,INET,INFINIBAND,INFINIBAND_ADDR_TRANS}=y \
		{FUSE_FS,FUSE_PASSTHROUGH}=y $1; do
		echo "CONFIG_$option"
	done >options
	"${make[@]}" KCONFIG_ALLCONFIG="$PWD/options" allnoconfig
	assert_fails '^$' grep -vxFf out/.config options
	"${make[@]}" prepare
	silently "${make[@]}" $IN_TREE/
}

test_in_a_kernel_tree() {
	build_in_tree 'RIOFS_RIO=y RIOFS_KIO=y RIOFS_ECHO=m'
	(cd out && nm $IN_TREE/built-in.a) >symbols
	grep -q ' T rio_chan_connect$' symbols
	grep -q ' __initcall.*kio_module_init' symbols
	assert_match "$(nm out/$IN_TREE/rio_echo.o)" ' U rio_chan_connect'
	assert_fails '^$' grep rcore_fault symbols
}

test_arm64_with_64k_pages() {
	local tools options module

	tools=$("$TOP/scripts/rig" fetch arm64)
	options=$(echo ARM64_64K_PAGES=y DEBUG_FS=y RIOFS_{RIO,KIO,ECHO}=m \
		RIOFS_{FAULTS,STRICT}=y)
	LD_LIBRARY_PATH=$tools/usr/lib/x86_64-linux-gnu build_in_tree "$options" \
		ARCH=arm64 CROSS_COMPILE="$tools/usr/bin/aarch64-linux-gnu-"
	grep -qx CONFIG_PAGE_SHIFT=16 out/.config
	for module in rio kio rio_echo; do
		assert_match "$(readelf -hsW out/$IN_TREE/$module.o)" 'AArch64.*init_module'
	done
}

# The kernel's own stack, but for its versions, and for the name of one function,
# which only its headers know.  They work only after its own compat header.
make_vendor_stack() {
	mkdir -p "$1"/include/linux
	cp -r "${KDIR%/build}/source/include/rdma" "$1/include"
	echo '#define VENDOR(name) vendor_##name' >"$1/include/linux/compat-2.6.h"
	sed -i '1i #define rdma_disconnect VENDOR(disconnect)' "$1/include/rdma/rdma_cm.h"
	grep -P '\tdrivers/infiniband/core/' "$KDIR/Module.symvers" |
		sed -e 's/^0x..../0x0fed/; s|\tdrivers/|\t/vendor/drivers/|' \
			-e 's/\trdma_disconnect\t/\tvendor_disconnect\t/' >"$1/Module.symvers"
}

# assert_versions SYMVERS: rio.ko asks for these versions of the RDMA symbols.
assert_versions() {
	modprobe --dump-modversions source/rio.ko |
		grep -P '\t(__)?(ib|rdma|vendor)_' >asked
	assert_ge "$(wc -l <asked)" 20 "the number of RDMA symbols"
	assert_fails '^$' grep -vxFf <(cut -f1,2 "$1") asked
}

test_vendor_stack() {
	local stack build=(kbuild "$KDIR" "RDMA_STACKS=$PWD/ofa_kernel")

	build+=(CONFIG_RIOFS_{KIO,ECHO}"=n")
	stack=$PWD/ofa_kernel/x86_64/$(ls /usr/lib/modules)
	make_vendor_stack "$stack"
	make_vendor_stack ofa_kernel/x86_64/5.0.0-another
	copy_module_sources source

	"${build[@]}" modules >output
	grep -qF "against the RDMA stack in $stack" output
	assert_versions "$stack/Module.symvers"
	grep -q vendor_disconnect asked

	silently "${build[@]}" RDMA_DIR= modules
	assert_versions "$KDIR/Module.symvers"

	mv "$stack" named
	"${build[@]}" RDMA_DIR="$PWD/named" rdma_core/cm.o
	assert_match "$(nm source/rdma_core/cm.o)" ' U vendor_disconnect'
	assert_fails 'has no Module.symvers' "${build[@]}" RDMA_DIR="$PWD" modules
	assert_fails 'absolute path' "${build[@]}" RDMA_DIR=named modules
}

test_debian_12_builds_and_mounts() {
	local out=$TOP/build/test/debian12 root libraries kernel

	root=$("$TOP/scripts/rig" fetch debian12)
	libraries=$root/usr/lib/x86_64-linux-gnu
	PKG_CONFIG_SYSROOT_DIR=$root PKG_CONFIG_LIBDIR=$libraries/pkgconfig \
		silently make -s "$JOBS" -C "$TOP" BUILD="$out" TESTING= \
		CC="$root/usr/bin/gcc --sysroot=$root" riofs
	assert_match "$(readelf -d "$out/bin/riofs")" 'libfuse3\.so\.3\]'

	mkdir share
	cp "$out/bin/riofs" "$libraries/libfuse3.so.3" share
	cat >script <<-'EOF'
		set -e
		cp /share/riofs /usr/local/bin
		cp /share/libfuse3.so.3 /usr/lib/x86_64-linux-gnu
		export SLOW_BECAUSE='built with libfuse 3.14'
		for name in main_job runs_a_program write_drops_set_id_bits; do
			SCRATCH=/scratch/$name tests/run-case tests/guest/kernel.sh kernel.$name
			riofs local down /scratch/$name/cluster
		done
	EOF
	for kernel in stock oldest; do
		"$TOP/scripts/rig" run --kernel $kernel --build test --share share script
	done
}
