# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Building the product for a run, in the root.  Each flavour and kernel has a
# directory of its own, so that going from one to another rebuilds nothing.

# UBSan ignores its log_path if it and ASan are separate shared libraries.
declare -gA SANITIZERS=(
	[asan]='-fsanitize=address,undefined -fno-sanitize-recover=all'
	[tsan]=-fsanitize=thread
)
SANITIZERS[asan]+=' -static-libasan -static-libubsan'
# TSan cannot follow a fence, and gcc warns of that.  Ours order memory that is
# shared with another process, which TSan does not see at all.
SANITIZERS[tsan]+=' -Wno-tsan'

# build_in DIR MAKE_ARGUMENT...: keeps DIR locked until its caller's end.
build_in() {
	mkdir -p "$1"
	exec 9>>"$1/lock"
	flock 9
	make -s -j"$(nproc)" BUILD="$1" "${@:2}" >&2 9>&- ||
		die "the build failed"
}

stage_programs() (
	local dir=$1 sanitize=${SANITIZERS[$FLAVOUR]-}

	shift
	if [[ -n $sanitize ]]; then
		dir=build/$FLAVOUR
		set -- "$@" "CFLAGS=-O1 -g -fno-omit-frame-pointer $sanitize"
	fi
	build_in "$dir" "$@" riofs tools
	cp "$dir"/{bin,tools}/* "$RIG_LIB"/guest/rig-* "$RUN/stage/bin"
)

stage_modules() (
	local dir=$1 file

	shift
	[[ $KERNEL == stock ]] || dir+=/$KERNEL
	build_in "$dir" "$@" KDIR="$KDIR" modules
	for file in "$dir"/modules/*.ko; do
		strip --strip-debug -o "$RUN/stage/modules/${file##*/}" "$file"
	done
	[[ -z $DRIVER_MODULE ]] || cp "$DRIVER_MODULE" "$RUN/stage/driver.ko"
)

# Guests get copies, so that a build during the run changes nothing under them.
build_and_stage() {
	local build=(build/test TESTING=y)

	[[ $FLAVOUR != plain ]] || build=("$BUILD" TESTING=)
	mkdir -p "$RUN"/stage/{bin,modules}
	stage_programs "${build[@]}"
	stage_modules "${build[@]}"
}
