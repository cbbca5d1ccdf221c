# `make lint-c` checks every C file; C_FILES='a.c b.h' narrows it, and `make format` rewrites the same files.
C_FILES ?= $(shell find src include tests -name '*.[ch]' -not -path '*/node_modules/*')
TIDY_TARGETS := $(addprefix tidy/,$(filter %.c,$(C_FILES)))

.PHONY: lint-c format $(TIDY_TARGETS)
lint-c: $(TIDY_TARGETS)
	@clang-format --dry-run -Werror $(C_FILES)

$(TIDY_TARGETS): tidy/%:
	@output=$$(clang-tidy --quiet $* -- $(LANGUAGE) 2>&1) || { echo "$$output"; exit 1; }

format:
	@clang-format -i $(C_FILES)
