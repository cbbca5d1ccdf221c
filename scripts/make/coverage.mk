# `make coverage` runs the unit tests, the simulator and the black-box tests, and reports the lines of src/ that they reach.
.PHONY: coverage
coverage:
	@scripts/install-packages build check coverage
	@$(MAKE) --no-print-directory VARIANT=release all clients
	@rm -f build/coverage/obj/*/*/*.gcda
	@$(MAKE) --no-print-directory VARIANT=coverage all unit simulate SEEDS=500
	@MUSTER_TEST_VARIANT=coverage scripts/venv pytest --numprocesses=4
	@gcovr --filter src/ --print-summary --html-details build/coverage/index.html --txt - build/coverage/obj/src
