# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The words of ON=, which choose what the guests run on.

# use_variant WORDS: sets ON, the rig's options for it, and SLOWDOWN.
use_variant() {
	local word words build=test

	read -ra words <<<"${1//,/ }"
	ON=${words[*],,} RIG_OPTIONS=()
	export SLOWDOWN=1
	for word in "${words[@],,}"; do
		case $word in
		stock) ;;
		debug) RIG_OPTIONS+=(--kernel debug) SLOWDOWN=$((SLOWDOWN * 6)) ;;
		siw) RIG_OPTIONS+=(--device siw) ;;
		strict) RIG_OPTIONS+=(--append rio.strict=1) ;;
		force_mr) RIG_OPTIONS+=(--append ib_core.force_mr=1) ;;
		asan | tsan) build=$word SLOWDOWN=$((SLOWDOWN * 4)) ;;
		*)
			echo "There is no variant \"$word\"; combine stock, debug," \
				"siw, strict, force_mr, and asan or tsan" >&2
			exit 2
			;;
		esac
	done
	RIG_OPTIONS+=(--build "$build")
}
