# Gives seeded set-ups to Spring Boot's own environment and to musterd. SEEDS= and FROM= choose how many, and the first.
.PHONY: compare-spring
compare-spring: $(BUILD)/musterd
	MUSTER_TEST_VARIANT=$(VARIANT) MUSTER_TEST_FROM=$(or $(FROM),1) MUSTER_TEST_SEEDS=$(or $(SEEDS),10000) \
		scripts/venv pytest tests/blackbox/test_spring_environment.py -k seeded
