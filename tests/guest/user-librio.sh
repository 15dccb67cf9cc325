# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# librio as it is installed, and its contract by tools/librio-check.c.

# shellcheck source=tests/guest/lib-echo.sh
. "$TOP/tests/guest/lib-echo.sh"

LINKS=2
LONG+=(installed_files_and_abi)

# make_librio TARGET [VARIABLE...]: the rig's own build is up to date.
make_librio() {
	[[ $RIG_BUILD == test ]] || skip "it installs the plain test build"
	make -s -C "$TOP" BUILD=build/test TESTING=y LDCONFIG=: "$@"
}

test_example_talks_to_the_module() {
	local size

	make_librio install-librio PREFIX="$SCRATCH/prefix"
	export PKG_CONFIG_PATH=$SCRATCH/prefix/lib/pkgconfig
	export LD_LIBRARY_PATH=$SCRATCH/prefix/lib
	mkdir empty
	cd empty || return
	cp ../prefix/share/doc/librio/echo.c .
	# shellcheck disable=SC2046
	cc -Wall -Werror -o echo echo.c $(pkg-config --cflags --libs librio)

	assert_fails 'nobody is listening' ./echo connect "$ECHO" 1 1
	load_module rio
	load_module rio_echo "listen=$ECHO"
	wire_mark
	for size in 0 5000 300000; do
		assert_eq "$(./echo connect "$ECHO" $size 3)" "3 echoes of $size bytes"
	done
	assert_crossed 1800000
	rmmod rio_echo
	load_module rio_echo "listen=$ECHO" wire=v1
	./echo connect "$ECHO" 300000 2
	rmmod rio_echo

	./echo listen "$ECHO" >log 2>errors &
	wait_for 20 grep -q listening log
	kernel_connects "$ECHO" 24,5000,300000 depth=4
	assert_eq "$(<errors)" ""
}

test_installed_files_and_abi() {
	local places=(DESTDIR="$SCRATCH/stage" PREFIX=/usr LIBDIR=/usr/lib64)
	local library=stage/usr/lib64/librio.so name

	make_librio install-librio "${places[@]}"
	assert_eq "$(PKG_CONFIG_PATH=stage/usr/lib64/pkgconfig \
		pkg-config --variable=libdir librio)" /usr/lib64
	nm -D --defined-only $library | awk '$2 != "A" { print $3 }' >symbols
	diff symbols <(grep -v '^#' "$TOP/tests/guest/librio.symbols")
	while IFS=@ read -r name _; do
		grep -q "[ *]$name(" stage/usr/include/librio.h
		grep -q "[ *]$name(" stage/usr/share/man/man3/librio.3
	done <symbols
	readelf -d $library >dynamic
	assert_match "$(<dynamic)" 'soname: \[librio\.so\.1\]'
	assert_eq "$(awk -F'[][]' '/NEEDED/ && !/ld-linux/ { print $2 }' dynamic |
		sort | xargs)" "libc.so.6 libibverbs.so.1 librdmacm.so.1"
	assert_fails '^$' grep -E ' (stderr|syslog|exit)@' < <(nm -Du $library)

	make_librio uninstall-librio "${places[@]}"
	assert_eq "$(find stage ! -type d)" ""
}

test_contract_over_two_paths() {
	wire_mark
	SECOND_ADDRESS=$RIG_ADDR2 librio-check rdma "$ECHO"
	assert_crossed $MiB
}

test_contract_without_a_device() {
	local link

	for link in 1 2; do
		device_remove $link
		defer device_add $link
	done
	librio-check local "$ECHO"
}

# without_ipc_lock SOFT_KIB COMMAND...
without_ipc_lock() (
	ulimit -Hl unlimited
	ulimit -Sl "$1"
	setpriv --bounding-set -ipc_lock "${@:2}"
)

test_memlock_limit_is_not_raised() {
	without_ipc_lock 400000 librio-check rdma "$ECHO" tags
	assert_fails 'librio_open.* is -12' \
		without_ipc_lock 8192 librio-check rdma "$ECHO" tags
}
