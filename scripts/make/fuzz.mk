# Each tests/fuzz/NAME_fuzz.c is one libFuzzer target.
#   make fuzz [TARGET=NAME] [SECONDS=300]   fuzzes with clang; what it learns and finds stays in build/fuzz/NAME/
#   make fuzz-replay                        runs the kept inputs once, on the ordinary ASan build
FUZZ_NAMES := $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
TARGET := $(FUZZ_NAMES)
SECONDS := 300
FUZZ_CC ?= clang

# clang takes a table row that leaves its last members out for a mistake.
FLAGS_fuzz := $(FLAGS_asan) -fsanitize=fuzzer-no-link -Wno-missing-field-initializers
# Tracing each comparison of the search for the nearest name would take most of the time.
$(call objects,src/config/names.c src/config/verdicts.c): FLAGS_fuzz += -fno-sanitize-coverage=trace-cmp

SEEDS_registration := tests/data/traffic/registrations
fuzz_inputs = tests/fuzz/corpus/$(1) $(SEEDS_$(1))

wrap = $(foreach name,$(1),-Wl,--wrap=$(name))
DESK_WRAPS := $(call wrap,clock_now MHD_lookup_connection_value)
WRAPS_requests := $(DESK_WRAPS) $(call wrap,malloc calloc realloc strdup strndup)
WRAPS_target := $(WRAPS_requests)
WRAPS_config := $(call wrap,open access stat realpath scandir glob)
$(BUILD)/unit/http_allocation: LDFLAGS += $(DESK_WRAPS)

FUZZ_MAIN := $(if $(filter fuzz,$(VARIANT)),,$(call objects,tests/fuzz/replay.c))

$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%_fuzz.o $(FUZZ_MAIN) $(BUILD)/libsupport.a $(LIBRARY)
	@mkdir -p $(@D)
	@$(LINK) $(if $(FUZZ_MAIN),,-fsanitize=fuzzer) $(WRAPS_$*) -o $@ $^ $(LIBS) -lcmocka

# The targets share the unit tests' checks, which then abort.
FUZZ_RUN := CMOCKA_TEST_ABORT=1

.PHONY: fuzz fuzz-replay $(FUZZ_NAMES:%=fuzz-%) $(FUZZ_NAMES:%=replay-%)
fuzz:
	@scripts/install-packages build check fuzz
	@$(MAKE) --no-print-directory VARIANT=fuzz CC='$(FUZZ_CC)' $(TARGET:%=fuzz-%)

$(FUZZ_NAMES:%=fuzz-%): fuzz-%: $(BUILD)/fuzzers/%
	@mkdir -p $(BUILD)/$*/corpus
	$(FUZZ_RUN) $< -max_total_time=$(SECONDS) -max_len=8192 -timeout=20 -print_final_stats=1 \
		-dict=tests/fuzz/words.dict -artifact_prefix=$(BUILD)/$*/ $(BUILD)/$*/corpus $(call fuzz_inputs,$*)

$(FUZZ_NAMES:%=replay-%): replay-%: $(BUILD)/fuzzers/%
	@$(FUZZ_RUN) $< $(addsuffix /*,$(call fuzz_inputs,$*))

ifeq ($(VARIANT),asan)
fuzz-replay: $(FUZZ_NAMES:%=replay-%)
unit: fuzz-replay
else
fuzz-replay:
	@$(MAKE) --no-print-directory VARIANT=asan fuzz-replay
endif
