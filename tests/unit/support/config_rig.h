/* config_rig.h: loads settings in an empty directory of each test's own. Each function fails the running test if it
 * cannot do its job. For one thread. */
#pragma once
#include <stdio.h>
#include <unistd.h>

#include "muster/base/text.h"
#include "muster/config/modes.h"
#include "payloads.h"

#define WORDS(...) ((char *[]){__VA_ARGS__, NULL})
#define YML "application.yml"
#define PROPERTIES "application.properties"
#define PEERS "eureka.client.service-url.defaultZone"

#define IN_SCRATCH(test) cmocka_unit_test_setup_teardown(test, config_enter, config_leave)

extern struct config_rig {
    char root[4096]; /* the checkout */
    char *arguments[32];
    struct settings_input input;
    struct settings *settings; /* of the last load */
    struct buf output;
} config;

int config_enter(void **state);
int config_leave(void **state);

void config_put(const char *path, const char *text);
void config_set_arguments(char *const *words);
void config_load(void);

/* The report of --check-config, which must end with `status`. */
const char *config_check(int status);

void assert_prints(const char *name, const char *value); /* loads first */
void assert_refused(const char *cause);                  /* by the check and by a load */
