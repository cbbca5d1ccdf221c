# Each tests/unit/NAME_test.c is one cmocka program. `make unit` runs them all, `make unit-NAME` runs one.
UNIT_NAMES := $(patsubst tests/unit/%_test.c,%,$(wildcard tests/unit/*_test.c))
UNIT_SUPPORT := $(BUILD)/libsupport.a

# ThreadSanitizer cannot map its shadow memory under the address randomisation of recent kernels.
RUN_tsan := setarch -R
# These start no thread, and would take minutes under it.
LEFT_OUT_tsan := view view_caller view_delta wire_lists wire_property

$(UNIT_SUPPORT): $(call objects,$(wildcard tests/unit/support/*.c))
	@rm -f $@
	@$(AR) qcs $@ $^

# The wraps let a test fail the Nth allocation; see tests/unit/support/allocation.h. libgcov needs them too.
$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%_test.o $(UNIT_SUPPORT) $(LIBRARY)
	@mkdir -p $(@D)
	@$(LINK) -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup,--wrap=strndup,--undefined=__wrap_malloc \
		-o $@ $< -Wl,--start-group $(UNIT_SUPPORT) $(LIBRARY) -Wl,--end-group $(LIBS) -lcmocka

.PHONY: unit $(UNIT_NAMES:%=unit-%)
unit: $(addprefix unit-,$(filter-out $(LEFT_OUT_$(VARIANT)),$(UNIT_NAMES)))

$(UNIT_NAMES:%=unit-%): unit-%: $(BUILD)/unit/%
	$(RUN_$(VARIANT)) $<
