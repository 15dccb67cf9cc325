# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# One load on one target, under perf.

# An emulated core takes over a millisecond to record a call chain.
EMULATED_HZ=29
NATIVE_HZ=499

print_rate() {
	echo "$1: $((IOS * 1000 / (${MILLISECONDS%.*} + 1))) I/Os per second"
}

perf_report() {
	perf report -i perf.data --stdio -g none "$@" | grep .
}

end_perf() {
	[[ -n $PERF_PID ]] || return 0
	kill -TERM "$PERF_PID"
	wait "$PERF_PID" || (($? == 143))
	PERF_PID=
}

# profile TARGET LOAD
profile() {
	local hz=$NATIVE_HZ

	! is_emulated || hz=$EMULATED_HZ
	prepare "$@"
	RUNTIME=$(((RUNTIME + 3) / 4)) measure "$@"
	conclude "$@"
	print_rate "$1, load $2, without perf"

	prepare "$@"
	perf record -q -a -g --kernel-callchains -e cpu-clock -F $hz -o perf.data &
	PERF_PID=$!
	defer end_perf
	wait_for 60 test -s perf.data
	measure "$@"
	end_perf
	conclude "$@"
	print_rate "$1, load $2, with perf at $hz Hz"

	perf_report --no-children --sort comm,dso,symbol >"$OUT/profile.txt"
	perf_report --children --sort symbol >"$OUT/profile-inclusive.txt"
	head -n 40 "$OUT/profile.txt"
	echo
	perf script -i perf.data -F comm,ip,sym,dso | gawk -f "$BENCH/owners.awk" |
		tee "$OUT/profile-owners.txt"
	echo "The rest is in profile.txt and profile-inclusive.txt, with the results."
}
