# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The shortest "make soak": its warm-up, and each kind of fault once.

DEADLINE=1200
LONG+=(one_cycle)

test_one_cycle() {
	"$TOP/tests/soak/run" 0 1
}
