# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The shortest "make soak": its warm-up, and each kind of fault once.

MINUTES=1
SEED=1

# shellcheck source=tests/soak/soak.sh
. "$TOP/tests/soak/soak.sh"

GUESTS=2
DEADLINE=600
LONG+=(soak)
