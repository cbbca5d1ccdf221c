# The cluster simulator in tests/simulator. SEEDS= and FROM= choose how many seeds run, and the first.
SIMULATOR := $(BUILD)/simulator
SIMULATE := ASAN_OPTIONS=abort_on_error=1 UBSAN_OPTIONS=abort_on_error=1 $(SIMULATOR)
FROM ?= 1

$(SIMULATOR): $(call objects,$(wildcard tests/simulator/*.c)) $(LIBRARY)
	@$(LINK) -o $@ $^ $(LIBS)

.PHONY: simulate simulate-quick simulate-trace simulate-faults
simulate: $(SIMULATOR)
	@$(SIMULATE) $(FROM) $(or $(SEEDS),100000)

simulate-quick:
	@$(MAKE) --no-print-directory VARIANT=asan simulate SEEDS=$(or $(SEEDS),500)

# Replays the seed FROM, and prints all that happens in it.
simulate-trace: $(SIMULATOR)
	@$(SIMULATE) $(FROM) 1 --trace

# Shows that the simulator catches each of the faults in tests/simulator/faults.
simulate-faults: $(SIMULATOR)
	+@tests/simulator/plant-faults $(BUILD) VARIANT=$(VARIANT) CC='$(CC)'
