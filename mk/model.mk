# SPDX-License-Identifier: GPL-2.0
#
# The simulators of tests/model/: rio-sim for wire version 1, rio-sim2, paths-sim,
# chain-sim and place-sim.  Each is built optimised and, as NAME-san, with the
# sanitizers.  All link the objects of proto/ that everything else does.

SIM_DRIVER := $(addprefix tests/model/, main.c report.c) tests/unit/property.c
SIM_SOURCES := $(wildcard tests/model/*.c proto/rio/*.c) tests/unit/property.c
SIM2_SOURCES := $(wildcard tests/model/v2/*.c proto/rio/*.c) \
	tests/model/link.c $(SIM_DRIVER)
PATHS_SIM_SOURCES := $(wildcard tests/model/paths/*.c proto/rio/*.c) \
	$(SIM_DRIVER)
PATHS_SIM_WRAP := -Wl,--wrap=rio_outbox_evacuate
CHAIN_SIM_SOURCES := $(wildcard tests/model/chain/*.c) $(SIM_DRIVER) \
	proto/chain/chain.c proto/chain/rules.c proto/rpc/dedup.c
PLACE_SIM_SOURCES := $(wildcard tests/model/place/*.c) $(SIM_DRIVER)

# Many seeds need the speed; one seed or case can afford the sanitizers.
SIM_NAME = $(if $(MODEL),$(MODEL)-sim,rio-sim$(filter-out 1,$(WIRE)))
SIM_PROGRAM = build/test/model/$(SIM_NAME)$(if $(SEEDS),,-san)
SIM_OPTIONS = $(if $(SEEDS),--seeds '$(SEEDS)') $(if $(SEED),--seed '$(SEED)') \
	      $(if $(CASE),--case '$(CASE)') $(if $(FLAW),--flaw '$(FLAW)')

HELP_MORE += $()  make sim        a simulator (WIRE=1 or 2, or MODEL=paths, chain or place; SEEDS=count; SEED=one)$(newline)

.PHONY: sim

sim:
	$(if $(filter-out 1 2,$(WIRE)),$(error WIRE= takes 1 or 2))
	$(if $(filter-out paths chain place,$(MODEL)),$(error MODEL= takes paths or chain or place))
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

$(BUILD)/model/paths-sim: $(PATHS_SIM_SOURCES:%.c=$(BUILD)/obj/%.o)
	$(call link,$(PATHS_SIM_WRAP))

$(BUILD)/model/paths-sim-san: $(PATHS_SIM_SOURCES:%.c=$(BUILD)/san/%.o)
	$(call link,$(SANITIZE) $(PATHS_SIM_WRAP))

$(BUILD)/model/chain-sim: $(CHAIN_SIM_SOURCES:%.c=$(BUILD)/obj/%.o)
	$(call link)

$(BUILD)/model/chain-sim-san: $(CHAIN_SIM_SOURCES:%.c=$(BUILD)/san/%.o)
	$(call link,$(SANITIZE))

$(BUILD)/model/place-sim: $(PLACE_SIM_SOURCES:%.c=$(BUILD)/obj/%.o) \
			  $(BUILD)/obj/libriofs.a
	$(call link)

$(BUILD)/model/place-sim-san: $(PLACE_SIM_SOURCES:%.c=$(BUILD)/san/%.o) \
			      $(BUILD)/san/libriofs.a
	$(call link,$(SANITIZE))
