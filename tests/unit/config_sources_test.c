/* Files, profiles, imports and placeholders. */
#include "support/config_rig.h"

#include <glob.h>
#include <jansson.h>

#include "../../src/config/mask.h"
#include "../../src/config/sources.h"
#include "support/allocation.h"

static void case_run(const json_t *spec, struct arena *arena)
{
    const char *name;
    size_t index, count = 0;
    json_t *value;
    char *env[32] = {NULL};
    config_set_arguments(WORDS("--config", (char *)json_string_value(json_object_get(spec, "file"))));
    json_array_foreach(json_object_get(spec, "args"), index, value)
        config.arguments[config.input.argc++] = (char *)json_string_value(value);
    json_object_foreach(json_object_get(spec, "env"), name, value)
        env[count++] = (char *)arena_printf(arena, "%s=%s", name, json_string_value(value));
    config.input.env = env;
    json_object_foreach(json_object_get(spec, "expect"), name, value)
        assert_prints(name, mask_urls(arena, json_string_value(value)));
    config.input.env = NULL;
}

TEST(recorded_cases_give_springs_values)
{
    glob_t cases;
    struct arena arena = {0};
    assert_int_equal(glob(arena_printf(&arena, "%s/tests/data/configs/*/", config.root), 0, NULL, &cases), 0);
    for (size_t i = 0; i < cases.gl_pathc; i++) {
        assert_int_equal(chdir(cases.gl_pathv[i]), 0);
        json_t *spec = json_load_file("case.json", 0, NULL);
        assert_true(json_object_size(json_object_get(spec, "expect")) > 0);
        case_run(spec, &arena);
        json_decref(spec);
    }
    globfree(&cases);
    arena_free(&arena);
}

TEST(each_source_beats_the_weaker_ones)
{
    const char *files[] = {YML, PROPERTIES, "config/" YML, "config/a/" YML, "application-default.yml"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        char text[64];
        snprintf(text, sizeof text, "eureka.datacenter: %s\n", files[i]);
        config_put(files[i], text);
        assert_prints("eureka.datacenter", files[i]);
    }
    char *env[4] = {"EUREKA_DATACENTER=env"};
    config.input.env = env;
    assert_prints("eureka.datacenter", "env");
    env[1] = "JAVA_TOOL_OPTIONS=-Xmx1g -Deureka.datacenter='d option' -Dfile.encoding=UTF-8";
    assert_prints("eureka.datacenter", "d option");
    env[2] = "SPRING_APPLICATION_JSON={\"eureka\":{\"datacenter\":\"json\"},\"server.port\":1}";
    assert_prints("eureka.datacenter", "json");
    config_set_arguments(WORDS("--eureka.datacenter=a", "--eureka.datacenter=b"));
    assert_prints("eureka.datacenter", "a,b");
    assert_true(config.settings->port == 1 && settings_given(config.settings, &config.settings->port) &&
                config.settings->warnings.count == 0);
    config.input.env = NULL;
}

TEST(springs_flags_choose_the_files)
{
    config_put(YML, "server.port: 1");
    config_put("registry.yml", "server.port: 2");
    config_put("etc/x.yml", "server.port: 3");
    config_put("etc/x-p.yml", "server.port: 4");
    config_put("etc/x-p.properties", "server.port=5");
    config_set_arguments(WORDS("--spring.config.name=registry"));
    assert_prints("server.port", "2");
    config_set_arguments(WORDS("--spring.config.additional-location=optional:file:none/,file:etc/x.yml"));
    assert_prints("server.port", "3");
    assert_int_equal(config.settings->files.count, 2);
    config_set_arguments(WORDS("--spring.config.location=etc/x.yml", "--spring.profiles.active=p"));
    assert_prints("server.port", "4");
    config_set_arguments(WORDS("--config=none.yml"));
    assert_refused("cannot read none.yml");
}

TEST(yaml_scalars_change_as_in_spring)
{
    static const char *const pairs[][2] = {{"0123", "83"},
                                           {"1_000", "1000"},
                                           {"1.10", "1.1"},
                                           {"0x1F", "31"},
                                           {"12:30", "750"},
                                           {"OFF", "false"},
                                           {"oFF", "oFF"},
                                           {"~", ""},
                                           {"'0123'", "0123"},
                                           {"!!str 0123", "0123"},
                                           {"089", "089"},
                                           {"1e3", "1000.0"},
                                           {"1.5e10", "1.5E10"},
                                           {"0.001", "0.001"},
                                           {"-0b11", "-3"},
                                           {"1.2.3", "1.2.3"},
                                           {"0.0", "0.0"},
                                           {">-\n a\n b", "a b"},
                                           {"0x10000000000000000", "18446744073709551616"}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        char text[64];
        snprintf(text, sizeof text, "info.a: %s\n", pairs[i][0]);
        config_put(YML, text);
        assert_prints("info.a", pairs[i][1]);
    }
}

TEST(yaml_merges_are_shallow_and_own_keys_win)
{
    config_put(YML, "\xEF\xBB\xBFone: &one {a: 1, b: 1, c: {x: 1}}\r\ntwo: &two {b: 2, d: 2}\r\n"
                    "info:\r\n  <<: [*one, *two]\r\n  a: 0\r\n  c: {y: 0}\r\n  '[e.f]': [g, h]\r\n");
    assert_prints("info.a", "0");
    assert_prints("info.b", "1");
    assert_prints("info.d", "2");
    assert_prints("info.e.f", "g,h");
    assert_null(setting_map_find(&config.settings->info, "c.x"));
}

TEST(properties_follow_javas_rules)
{
    config_put(PROPERTIES, "\xEF\xBB\xBF# c \\\ninfo.a\\ b : \"x\" # y\rinfo.u=\\u00e9\\uD83D\\uDE00\xE9\n"
                           "info.c=1\\\r\n   2\\\\\n#---\nspring.config.activate.on-profile=p\ninfo.c=3\\");
    assert_prints("info.a b", "\"x\" # y");
    assert_prints("info.u", "é😀é");
    assert_prints("info.c", "12\\");
    config_set_arguments(WORDS("--spring.profiles.active=p"));
    assert_prints("info.c", "3");
    config_put(PROPERTIES, "a=1\nb=C:\\users");
    assert_refused(PROPERTIES ":2: a \\u escape");
}

TEST(profile_expressions_and_groups_choose_documents)
{
    static const char *const pairs[][2] = {
        {"a", "1"},       {"member", "1"},   {"extra", "1"},      {"x, a", "1"},  {"[x, a]", "1"},
        {"'!a'", "8761"}, {"a & x", "8761"}, {"default", "8761"}, {"x | a", "1"}, {"a & !(x | y)", "1"}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        char text[256];
        snprintf(text, sizeof text,
                 "spring.profiles: {active: a, include: extra, group.a: [member, a]}\n---\n%s: %s\nserver.port: 1\n",
                 i % 2 == 0 ? "spring.profiles" : "spring.config.activate.on-profile", pairs[i][0]);
        config_put(YML, text);
        assert_prints("server.port", pairs[i][1]);
    }
}

TEST(imports_beat_the_importing_document_only)
{
    config_put("etc/" YML,
               "spring.config.import: more.yml, optional:none.yml, file:.env[.properties], configtree:tree/\n"
               "info: {a: own, b: own, c: '${FROM_ENV}'}\n---\ninfo.b: later\n");
    config_put("etc/more.yml", "spring.config.import: " YML "\ninfo: {a: more, b: more}");
    config_put(".env", "FROM_ENV=dot\n");
    config_put("tree/..data/info.d", "hidden");
    config_put("tree/spring/security.user.password", "word\n");
    config_set_arguments(WORDS("--config", "etc/" YML));
    assert_prints("info.a", "more");
    assert_prints("info.b", "later");
    assert_prints("info.c", "dot");
    assert_string_equal(config.settings->admin_password, "word");
    assert_int_equal(config.settings->warnings.count, 0);
}

TEST(placeholders_follow_springs_rules)
{
    static const char *const pairs[][2] = {
        {"${X:-d}", "-d"},      {"${EMPTY:d}", ""},      {"${X:a:b}", "a:b"},
        {"\\${X}", "${X}"},     {"${foo-bar}", "camel"}, {"${kebabCase:none}", "none"},
        {"${hostname}", "box"}, {"${X}", "${X}"},        {"${${X:foo}Bar}", "camel"},
        {"${X:{a}}b", "{a}b"},  {"${open", "${open"},    {"${random.int[7,8]}", "7"}};
    config.input.env = WORDS("EMPTY=", "HOSTNAME=box");
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        char text[256];
        snprintf(text, sizeof text, "fooBar: camel\nkebab-case: k\nserver.port: ${SERVER_PORT:1}\ninfo.a: '%s'",
                 pairs[i][0]);
        config_put(YML, text);
        assert_prints("info.a", pairs[i][1]);
    }
    config.input.env = NULL;
}

/* Repeats `format`, in which N stands for the count so far and P for the one before. */
static void put_chain(const char *first, const char *format, int count)
{
    struct buf text = {0};
    buf_add_text(&text, first);
    for (int i = 1; i <= count; i++)
        for (const char *at = format; *at != '\0'; at++)
            *at == 'N' || *at == 'P' ? buf_add_int(&text, i - (*at == 'P')) : buf_add_char(&text, *at);
    config_put(YML, buf_text(&text));
    buf_free(&text);
}

TEST(growth_is_bounded)
{
    put_chain("a0: &a0 x\n", "aN: &aN [*aP, *aP, *aP, *aP, *aP, *aP, *aP, *aP]\n", 20);
    assert_refused("once aliases are expanded");
    put_chain("a0: &a0 {}\n", "aN: &aN {<<: [*aP, *aP, *aP, *aP, *aP, *aP, *aP, *aP]}\n", 12);
    assert_refused("once aliases are expanded");
    put_chain("info.a: ${a20}\na0: ''\n", "aN: ${aP}${aP}${aP}\n", 20);
    assert_refused("too many placeholders");
    put_chain("info.a: ", "0123456789", 7000);
    assert_refused("longer than 64 KiB");
    put_chain("a: ", "[", 100000);
    assert_refused("nested too deeply");
    put_chain("", "---\n", 2000);
    assert_refused("too many documents");
    put_chain("", "# comment N\n", 100000);
    assert_refused("larger than 1 MiB");
    put_chain("", "info.aN: 1\n", 1001);
    assert_refused("over 1000 entries");
    put_chain("", "eureka.server.remote-region-urls-with-name.rN: http://a/\n", SETTINGS_MAX_REGIONS + 1);
    assert_refused("names over 32 regions");
}

TEST(imports_nest_only_so_deep)
{
    for (int i = 0; i < 10; i++) {
        char name[32], text[64];
        snprintf(name, sizeof name, "%d.yml", i);
        snprintf(text, sizeof text, "spring.config.import: %d.yml", i + 1);
        config_put(name, text);
    }
    config_set_arguments(WORDS("--config=0.yml"));
    assert_refused("imports nest more than 8 deep");
}

TEST(a_failed_allocation_fails_the_load_cleanly)
{
    config_put(
        YML, "spring: {profiles.active: p, config.import: 'configtree:tree/'}\na: &a {b: [1.5, 0x1]}\ninfo: {<<: *a}\n"
             "muster.users.u: {role: read, password-file: tree/c}\n" PEERS ": http://${c}:${random.int(9)}1/");
    config_put("application-p.properties", "unknown=\\u00e9");
    config_put("tree/c", "d");
    config.input.env = WORDS("SPRING_APPLICATION_JSON={\"e\":[1]}", "JAVA_TOOL_OPTIONS=-Df=g");
    for (unsigned nth = 1; config.settings == NULL; nth++) {
        allocation_fail_at(nth);
        enum err rc = settings_load(&config.input, &config.settings, NULL);
        assert_int_equal(rc, allocation_failed() ? ERR_NOMEM : ERR_OK);
    }
    config.input.env = NULL;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(recorded_cases_give_springs_values),
        IN_SCRATCH(each_source_beats_the_weaker_ones),
        IN_SCRATCH(springs_flags_choose_the_files),
        IN_SCRATCH(yaml_scalars_change_as_in_spring),
        IN_SCRATCH(yaml_merges_are_shallow_and_own_keys_win),
        IN_SCRATCH(properties_follow_javas_rules),
        IN_SCRATCH(profile_expressions_and_groups_choose_documents),
        IN_SCRATCH(imports_beat_the_importing_document_only),
        IN_SCRATCH(placeholders_follow_springs_rules),
        IN_SCRATCH(growth_is_bounded),
        IN_SCRATCH(imports_nest_only_so_deep),
        IN_SCRATCH(a_failed_allocation_fails_the_load_cleanly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
