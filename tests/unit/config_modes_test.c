/* What --help, --check-config and --print-config say. */
#include "support/config_rig.h"

#include "../../src/config/files.h"
#include "../../src/config/rows.h"

TEST(reference_page_matches_the_table)
{
    struct buf page = {0};
    assert_int_equal(chdir(config.root), 0);
    assert_int_equal(file_read_whole("docs/settings.md", &page, NULL), ERR_OK);
    mode_print_reference(&config.output);
    if (strcmp(buf_text(&page), buf_text(&config.output)) != 0)
        fail_msg("run: build/musterd --print-settings-reference > docs/settings.md");
    buf_free(&page);
}

TEST(every_default_is_valid_and_every_setting_is_in_the_help)
{
    struct buf help = {0};
    mode_print_help(&help);
    for (const struct setting_row *row = rows; row < rows + ROW_COUNT; row++) {
        assert_contains(buf_text(&help), row->name);
        if (row->fallback != NULL && !row->is_map) /* a map has a line only for each key that is given */
            assert_prints(row->name, row->fallback);
    }
    buf_free(&help);
    assert_int_equal(
        config.settings->files.count + config.settings->user_count + settings_peer_urls(config.settings).count, 0);
    assert_false(settings_given(config.settings, &config.settings->port) || config.settings->serves_tls);
}

TEST(samples_load_without_a_warning_and_stay_on_loopback)
{
    const char *samples[] = {PROPERTIES, YML, "cluster.yml"};
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        char original[sizeof config.root + 64], link[64];
        snprintf(original, sizeof original, "%s/conf/%s", config.root, samples[i]);
        snprintf(link, sizeof link, "%zu-%s", i, samples[i]);
        assert_int_equal(symlink(original, link), 0);
        config_set_arguments(WORDS("--config", link, i == 2 ? "--spring.profiles.active=b" : NULL));
        assert_prints("server.address", "127.0.0.1");
        assert_int_equal(config.settings->warnings.count, 0);
    }
    assert_int_equal(config.settings->port, 8762);
    assert_int_equal(settings_peer_urls(config.settings).count, 3);
}

TEST(an_empty_file_draws_a_warning_and_an_empty_choice_is_the_default)
{
    config_put(YML, "");
    config_set_arguments(WORDS("--logging.level.root="));
    assert_prints("logging.level.root", "info");
    assert_contains(config_check(0), "warning: " YML " sets nothing");
}

TEST(an_allow_list_for_no_region_draws_a_warning)
{
    config_put(YML, "eureka.server:\n  remoteRegionUrlsWithName.west: http://a/\n"
                    "  remoteRegionAppWhitelist: {WEST: a, global: b, wets: c}");
    assert_contains(config_check(0), "wets: limits nothing, since there is no such remote region");
    config_load();
    assert_int_equal(config.settings->warnings.count, 1);
}

TEST(wrong_arguments_are_refused)
{
    config_set_arguments(WORDS("--server.port", "1"));
    assert_refused("--server.port is no flag");
    config_set_arguments(WORDS("--config"));
    assert_refused("--config needs a file");
    config_set_arguments(WORDS("--info.a=\xFF", "--print-config"));
    assert_refused("is not valid UTF-8");
    assert_int_equal(mode_from_arguments(config.input.argc, config.input.argv), MODE_PRINT_CONFIG);
}

TEST(check_says_what_becomes_of_each_key)
{
    config_put(YML,
               "server.port: 1\neureka.server.evictionIntervalTimerInMs: 1\neureka.server.renewal-percent-treshold: 1\n"
               "eureka.renewalPercentThreshold: 1\nmine: a\ninfo.a: ${mine}\nmuster.users.a.pasword: x\n"
               "eureka.client.service-url.defaultZon: http://a/\n---\nspring.profiles: other\n");
    config.input.env = WORDS("SERVER_PORT=2", "EUREKA_INSTANCE_HOSTNAM=a", "EUREKA_SERVER_PORT=tcp://a", "HOME=/");
    const char *report = config_check(0);
    config.input.env = NULL;
    assert_contains(report, YML ":1: server.port: overridden");
    assert_contains(report, "environment: SERVER_PORT: used");
    assert_contains(report, ":2: eureka.server.evictionIntervalTimerInMs: not needed: leases are swept");
    assert_contains(report, "treshold: unknown key, ignored; the nearest is eureka.server.renewal-percent-threshold");
    assert_contains(report, "Threshold: unknown key, ignored; the nearest is eureka.server.renewal-percent-threshold");
    assert_contains(report, ":5: mine: used");
    assert_contains(report, "the nearest is muster.users.<NAME>.password\n");
    assert_contains(report, "the zone defaultZon is not among those in use");
    assert_contains(report, ":10: skipped");
    assert_contains(report, "HOSTNAM: unknown key, ignored; the nearest is eureka.instance.hostname");
    assert_true(strstr(report, "EUREKA_SERVER_PORT") == NULL && strstr(report, "HOME") == NULL);
}

TEST(secrets_are_never_printed)
{
    static const char *const files[] = {
        "spring.security.user.password: hush\ninfo.a: x${spring.security.user.password}",
        "info.db.password: hush",
        "server.port: ${DB_PASSWORD:hush}",
        "spring.security.user.password: a${hush}",
        "spring.security.user.password: \"hush",
        "spring.config.import: configserver:http://u:hush@a",
        "http://u:hush@a/: 1",
        PEERS ": http://u:hush@a/,http://u:hush@b/",
        PEERS ": http://u:hush/@,hush@a/",
        PEERS ": u:hush@a/",
        PEERS ": http://${API_TOKEN:hush}@a/",
        PEERS ": http://u:a${hush}@a/",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        config_put(YML, files[i]);
        if (mode_check_config(&config.input, NULL, &config.output) == 0) {
            config_load();
            mode_print_config(config.settings, &config.output);
        }
    }
    if (strstr(buf_text(&config.output), "hush") != NULL)
        fail_msg("%s", buf_text(&config.output));
    assert_contains(buf_text(&config.output), "=http://u:******@a/,http://u:******@b/\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(reference_page_matches_the_table),
        IN_SCRATCH(every_default_is_valid_and_every_setting_is_in_the_help),
        IN_SCRATCH(samples_load_without_a_warning_and_stay_on_loopback),
        IN_SCRATCH(an_empty_file_draws_a_warning_and_an_empty_choice_is_the_default),
        IN_SCRATCH(an_allow_list_for_no_region_draws_a_warning),
        IN_SCRATCH(wrong_arguments_are_refused),
        IN_SCRATCH(check_says_what_becomes_of_each_key),
        IN_SCRATCH(secrets_are_never_printed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
