# Three real nodes under churn, kills, freezes, cuts and stalled readers. DURATION= is in seconds; SEED= repeats choices.
.PHONY: soak
soak:
	@$(MAKE) --no-print-directory VARIANT=release all
	@SOAK_SECONDS=$(or $(DURATION),600) scripts/venv pytest --capture=no tests/blackbox/test_soak.py::test_soak
