# SPDX-License-Identifier: GPL-2.0

HELP_MORE += $()  make soak       verified fio under faults (MINUTES=30, SEED=, ON=variant)$(newline)

.PHONY: soak

soak:
	@tests/soak/run '$(MINUTES)' '$(SEED)' '$(ON)'
