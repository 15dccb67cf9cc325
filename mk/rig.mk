# SPDX-License-Identifier: GPL-2.0
#
# What runs in the rig, and so needs nothing of this host but make and apt.

TEST_PATTERNS = $(foreach pattern,$(T),'$(pattern)')

BENCH_SETTINGS := TARGETS LOADS ROUNDS RUNTIME PROFILE

HELP_MORE += $()  make test-all   those, the long ones, and every variant$(newline)

.PHONY: test test-all lint format demo bench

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

bench:
	@mkdir -p build/bench
	@scripts/rig run --timeout 7200 --share build/bench \
		$(foreach name,$(BENCH_SETTINGS),--env $(name)='$($(name))') \
		tests/bench/run
