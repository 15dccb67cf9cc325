# SPDX-License-Identifier: GPL-2.0
#
# The simulator of tests/model/: rio-sim is optimised, and rio-sim-san has the
# sanitizers.  Both link the objects of proto/rio/ that everything else does.

SIM_SOURCES := $(wildcard tests/model/*.c proto/rio/*.c) tests/unit/property.c

# Many seeds need the speed; one seed or case can afford the sanitizers.
SIM_PROGRAM = build/test/model/rio-sim$(if $(SEEDS),,-san)
SIM_OPTIONS = $(if $(SEEDS),--seeds '$(SEEDS)') $(if $(SEED),--seed '$(SEED)') \
	      $(if $(CASE),--case '$(CASE)') $(if $(FLAW),--flaw '$(FLAW)')

HELP_MORE += $()  make sim        the simulator (SEEDS=count; SEED=one, with a trace)$(newline)

.PHONY: sim

sim:
	@mkdir -p build/test
	@scripts/rig exec flock build/test/lock \
		make -s BUILD=build/test TESTING=y $(SIM_PROGRAM)
	@scripts/rig exec $(SIM_PROGRAM) $(SIM_OPTIONS)

$(BUILD)/model/rio-sim: $(SIM_SOURCES:%.c=$(BUILD)/obj/%.o)
	$(call link)

$(BUILD)/model/rio-sim-san: $(SIM_SOURCES:%.c=$(BUILD)/san/%.o)
	$(call link,$(SANITIZE))
