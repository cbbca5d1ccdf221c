# The steps of scripts/test. `make check` is its quick part, which needs no Java, Go or Node.
SHELL_SCRIPTS = $(shell grep -rlE '^.!.*[/ ](ba)?sh$$' scripts tests .ci)
TESTED_VARIANTS := $(addprefix variant-,$(sort asan tsan release $(MUSTER_TEST_VARIANT)))

.PHONY: check lint lint-layers lint-python lint-shell variants $(TESTED_VARIANTS) clients
check:
	@MAKEFLAGS= scripts/test --quick

lint: lint-layers lint-python lint-shell lint-c

lint-layers:
	@scripts/check-layers

lint-python:
	@scripts/venv ruff check --quiet
	@scripts/venv ruff format --quiet --diff

lint-shell:
	@shellcheck $(SHELL_SCRIPTS)

variants: $(TESTED_VARIANTS)

$(TESTED_VARIANTS): variant-%:
	@$(MAKE) VARIANT=$* all

# The Java server and the real clients.
clients:
	@scripts/install-packages clients
	@PYTHONPATH=tests/blackbox scripts/venv python -m harness.prepare
