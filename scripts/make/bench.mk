# `make bench` measures Muster beside the Java server and the HTTP floor. ONLY='heartbeats listings' picks scenarios,
# and AGAINST=PATH names another musterd to compare with.
$(BUILD)/bench/floor: $(call objects,tests/bench/floor.c)
$(BUILD)/bench/fleet: $(call objects,$(addprefix tests/bench/,fleet.c pool.c reply.c)) $(LIBRARY)
$(BUILD)/bench/floor $(BUILD)/bench/fleet:
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LIBS)

$(BUILD)/bench/lock_timer.so: tests/bench/lock_timer.c
	@mkdir -p $(@D)
	@$(COMPILE) -fPIC -shared -o $@ $<

.PHONY: bench bench-tools
bench-tools: $(BUILD)/bench/floor $(BUILD)/bench/fleet $(BUILD)/bench/lock_timer.so

bench:
	@scripts/install-packages build check clients bench
	@$(MAKE) --no-print-directory all bench-tools >&2
	@PYTHONPATH=tests/blackbox scripts/venv python tests/bench/run.py $(ONLY) $(if $(AGAINST),--against '$(AGAINST)')
