# SPDX-License-Identifier: GPL-2.0
#
# What runs in the rig, and so needs nothing of this host but make and apt.

TEST_PATTERNS = $(foreach pattern,$(T),'$(pattern)')

HELP_MORE += $()  make test-all   those, the long ones, and every variant$(newline)
HELP_MORE += $()  make bench-scaling  the part of bench with several servers$(newline)
HELP_MORE += $()  make bench-paths    the part of bench with two links$(newline)

.PHONY: test test-all lint format demo bench bench-scaling bench-paths

test:
	@tests/run --on '$(ON)' $(TEST_PATTERNS)

test-all:
	@tests/run --all $(if $(ON),--on '$(ON)') $(TEST_PATTERNS)

lint:
	@scripts/rig exec scripts/lint $(F)

format:
	@scripts/rig exec scripts/lint --fix $(F)

demo:
	@scripts/rig run --timeout 300 scripts/demo

# Its settings reach it in the environment.
bench:
	@tests/bench/run --rig
	@$(if $(TARGETS)$(LOADS)$(PROFILE),:,tests/bench/scaling && tests/bench/paths)

bench-scaling:
	@tests/bench/scaling

bench-paths:
	@tests/bench/paths
