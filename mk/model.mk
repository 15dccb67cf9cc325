# SPDX-License-Identifier: GPL-2.0
#
# The simulators of tests/model/: rio-sim for wire version 1, and rio-sim2.  Each
# is built optimised and, as NAME-san, with the sanitizers.  All link the objects
# of proto/rio/ that everything else does.

SIM_SOURCES := $(wildcard tests/model/*.c proto/rio/*.c) tests/unit/property.c
SIM2_SOURCES := $(wildcard tests/model/v2/*.c proto/rio/*.c) \
	$(addprefix tests/model/, link.c main.c report.c) tests/unit/property.c

# Many seeds need the speed; one seed or case can afford the sanitizers.
SIM_PROGRAM = build/test/model/rio-sim$(filter-out 1,$(WIRE))$(if $(SEEDS),,-san)
SIM_OPTIONS = $(if $(SEEDS),--seeds '$(SEEDS)') $(if $(SEED),--seed '$(SEED)') \
	      $(if $(CASE),--case '$(CASE)') $(if $(FLAW),--flaw '$(FLAW)')

HELP_MORE += $()  make sim        the simulator (WIRE=1 or 2; SEEDS=count; SEED=one, with a trace)$(newline)

.PHONY: sim

sim:
	$(if $(filter-out 1 2,$(WIRE)),$(error WIRE= takes 1 or 2))
	@mkdir -p build/test
	@scripts/rig exec flock build/test/lock \
		make -s BUILD=build/test TESTING=y $(SIM_PROGRAM)
	@scripts/rig exec $(SIM_PROGRAM) $(SIM_OPTIONS)

$(BUILD)/model/rio-sim: $(SIM_SOURCES:%.c=$(BUILD)/obj/%.o)
	$(call link)

$(BUILD)/model/rio-sim-san: $(SIM_SOURCES:%.c=$(BUILD)/san/%.o)
	$(call link,$(SANITIZE))

$(BUILD)/model/rio-sim2: $(SIM2_SOURCES:%.c=$(BUILD)/obj/%.o)
	$(call link)

$(BUILD)/model/rio-sim2-san: $(SIM2_SOURCES:%.c=$(BUILD)/san/%.o)
	$(call link,$(SANITIZE))
