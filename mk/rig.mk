# SPDX-License-Identifier: GPL-2.0
#
# What runs in the rig, and so needs nothing of this host but make and apt.

TEST_PATTERNS = $(foreach pattern,$(T),'$(pattern)')

.PHONY: format

format:
	@scripts/rig exec scripts/lint --fix $(F)
