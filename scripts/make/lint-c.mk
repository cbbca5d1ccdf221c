# `make lint-c` checks every C file; C_FILES='a.c b.h' narrows it, and `make format` rewrites the same files.
C_FILES ?= $(shell find src include tests -name '*.[ch]' -not -path '*/node_modules/*')
# Each release of clang-format lays some lines out differently.
CLANG_FORMAT ?= clang-format-19
TIDY_TARGETS := $(addprefix tidy/,$(filter %.c,$(C_FILES)))

.PHONY: lint-c format $(TIDY_TARGETS)
lint-c: $(TIDY_TARGETS)
	@$(CLANG_FORMAT) --dry-run -Werror $(C_FILES)

$(TIDY_TARGETS): tidy/%:
	@output=$$(clang-tidy --quiet $* -- $(LANGUAGE) 2>&1) || { echo "$$output"; exit 1; }

format:
	@$(CLANG_FORMAT) -i $(C_FILES)
