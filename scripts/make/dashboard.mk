# Builds src/dashboard/assets into the library, as they are. `make lint-dashboard` checks the scripts' types and layout.
DASHBOARD_ASSETS := $(sort $(wildcard $(addprefix src/dashboard/assets/*.,html css js svg)))
DASHBOARD_SCRIPTS := $(filter %.js,$(DASHBOARD_ASSETS)) src/dashboard/types.d.ts

$(LIBRARY): $(BUILD)/obj/dashboard_assets.o

# The directory is a prerequisite so that a removed file is noticed.
$(BUILD)/obj/dashboard_assets.c: src/dashboard/assets $(DASHBOARD_ASSETS)
	@mkdir -p $(@D)
	@{ echo '#include "assets.h"'; echo 'const struct dashboard_asset dashboard_assets[] = {'; \
	for file in $(DASHBOARD_ASSETS); do \
		echo "{\"$${file##*/}\", \"\""; od -An -v -to1 $$file | sed 's/ /\\/g; s/.*/"&"/'; echo '},'; \
	done; echo '{0}};'; } >$@

$(BUILD)/obj/dashboard_assets.o: $(BUILD)/obj/dashboard_assets.c
	@$(ANNOUNCE) CC $<
	@$(COMPILE) -Isrc/dashboard -c -o $@ $<

.PHONY: lint-dashboard format-dashboard
lint-dashboard:
	@tsc --allowJs --checkJs --strict --noUnusedLocals --noUnusedParameters --noEmit --skipDefaultLibCheck \
		--target es2022 --module es2022 --typeRoots src/dashboard/assets $(DASHBOARD_SCRIPTS)
	@$(CLANG_FORMAT) --dry-run -Werror $(DASHBOARD_SCRIPTS)

format-dashboard:
	@$(CLANG_FORMAT) -i $(DASHBOARD_SCRIPTS)

# scripts/test runs only the core of these tests in Firefox.
.PHONY: check-firefox
check-firefox:
	@scripts/install-packages build check clients
	@$(MAKE) --no-print-directory VARIANT=asan all
	@MUSTER_TEST_BROWSER=firefox MUSTER_TEST_VARIANT=asan scripts/venv pytest tests/blackbox/dashboard
