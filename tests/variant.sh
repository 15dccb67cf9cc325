# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
#
# The words of ON=, which choose what the guests run on.

# The debug kernel has nothing to check in the first, and a sanitizer nothing new
# in the second.
LOAD_NO_MODULE='^(client|csd|peer-self|transport)\.|\.user_|_slow$'
TEST_THE_MODULES='^(api|async|echo|incident|kio|liveness|memory|peer-self|strict'
TEST_THE_MODULES+='|teardown|verbs)\.|\.kernel_|^fio\..*_(direct|buffered)$'
ARE_ABOUT_RDMA='^(api|auth|client|csd|device|echo|fabric|gauge|incident|links|loans'
ARE_ABOUT_RDMA+='|memory|multipath|peer.*|shm|strict|teardown|transport|user-librio'
ARE_ABOUT_RDMA+='|verbs|wire)\.'

# What another kernel can change: the transport, and given kio.ko the page cache.
NEED_ONLY_RIO='^(api|echo|kernel)\.'
USE_THE_PAGE_CACHE='^(append|async|data|fastpath|fio|folios|holes|kio|sizes)\.'

# use_variant WORDS: sets ON, the rig's options for it and SLOWDOWN.  Unless asked
# for others, it runs the tests that match KEPT and not LEFT_OUT.
use_variant() {
	local word words build=test

	read -ra words <<<"${1//,/ }"
	ON=${words[*],,} RIG_OPTIONS=() KEPT=. LEFT_OUT='^$'
	[[ ${ON:-stock} == stock ]] || LEFT_OUT='^readme\.'
	export SLOWDOWN=1
	for word in "${words[@],,}"; do
		case $word in
		stock) ;;
		debug)
			# First, so that siw overrides it.
			RIG_OPTIONS=(--device rxe-mended "${RIG_OPTIONS[@]}")
			RIG_OPTIONS+=(--kernel debug) SLOWDOWN=$((SLOWDOWN * 6))
			LEFT_OUT+="|$LOAD_NO_MODULE"
			;;
		oldest) RIG_OPTIONS+=(--kernel oldest) KEPT=$NEED_ONLY_RIO ;;
		latest)
			RIG_OPTIONS+=(--kernel latest)
			KEPT="$NEED_ONLY_RIO|$USE_THE_PAGE_CACHE"
			;;
		siw) RIG_OPTIONS+=(--device siw) ;;
		local)
			RIG_OPTIONS+=(--env LOCAL=auto)
			LEFT_OUT+="|$ARE_ABOUT_RDMA"
			;;
		strict) RIG_OPTIONS+=(--append rio.strict=1) ;;
		force_mr) RIG_OPTIONS+=(--append ib_core.force_mr=1) ;;
		asan | tsan)
			build=$word SLOWDOWN=$((SLOWDOWN * 4))
			LEFT_OUT+="|$TEST_THE_MODULES"
			;;
		*)
			echo "There is no variant \"$word\"; combine stock, debug," \
				"oldest, latest, siw, strict, force_mr, local, and asan or tsan" >&2
			exit 2
			;;
		esac
	done
	RIG_OPTIONS+=(--build "$build")
}
