# Spring Boot Admin needs a second Spring of its own and starts slowly, so scripts/test does not run it.
.PHONY: check-admin
check-admin:
	@scripts/install-packages build check clients
	@$(MAKE) --no-print-directory VARIANT=asan all
	@MUSTER_TEST_VARIANT=asan scripts/venv pytest tests/blackbox/check_admin.py
