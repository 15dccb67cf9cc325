# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The fault points of rio.ko, which must be loaded.  rdma_core/fault.h lists them.

FAULTS=/sys/kernel/debug/rio/faults

# fault_arm POINT [times=N] [skip=N] [ms=N]: by default it fires once, at the
# next pass; times=-1 is for ever.  This restarts the count of fault_fired.
fault_arm() {
	local point=$FAULTS/$1 times=1 skip=0 ms=0

	(($# == 1)) || local "${@:2}"
	[[ -d $point ]] || fail "rio.ko has no fault point $1"
	echo 0 >"$point/times"
	echo 0 >"$point/fired"
	echo "$skip" >"$point/skip"
	echo "$ms" >"$point/ms"
	echo "$times" >"$point/times"
}

# fault_disarm POINT: this also ends a hold that is under way.
fault_disarm() {
	echo 0 >"$FAULTS/$1/times"
	echo 0 >"$FAULTS/$1/ms"
}

# fault_fired POINT: prints how often.
fault_fired() {
	cat "$FAULTS/$1/fired"
}

# has_fired POINT
has_fired() {
	(($(<"$FAULTS/$1/fired") > 0))
}

# assert_fired POINT
assert_fired() {
	has_fired "$1" || fail "the fault $1 never fired"
}
