#include "support/check.h"

#include <ftw.h>
#include <glob.h>
#include <jansson.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../../src/config/mask.h"
#include "../../src/config/source.h"
#include "muster/base/text.h"
#include "muster/config/modes.h"
#include "support/allocation.h"

#define WORDS(...) ((char *[]){__VA_ARGS__, NULL})
#define YML "application.yml"
#define PROPERTIES "application.properties"
#define PEERS "eureka.client.service-url.defaultZone"

/* Each test runs in an empty directory of its own. */
static char root[4096], scratch[64];
static char *arguments[32] = {"musterd"};
static struct settings_input input;
static struct settings *settings;
static struct buf output;

static int enter_scratch(void **state)
{
    (void)state;
    input = (struct settings_input){.argc = 1, .argv = arguments, .seed = 1};
    snprintf(scratch, sizeof scratch, "/tmp/muster-config-XXXXXX");
    return getcwd(root, sizeof root) == NULL || mkdtemp(scratch) == NULL || chdir(scratch) != 0;
}

static int remove_path(const char *path, const struct stat *status, int kind, struct FTW *position)
{
    (void)status, (void)kind, (void)position;
    return remove(path);
}

static void unload(void)
{
    settings_free(settings);
    settings = NULL;
}

static int leave_scratch(void **state)
{
    (void)state;
    unload();
    buf_free(&output);
    return chdir(root) != 0 || nftw(scratch, remove_path, 8, FTW_DEPTH | FTW_PHYS) != 0;
}

static void put(const char *path, const char *text)
{
    char parent[256];
    for (const char *slash = path; (slash = strchr(slash + 1, '/')) != NULL;) {
        snprintf(parent, sizeof parent, "%.*s", (int)(slash - path), path);
        mkdir(parent, 0700);
    }
    FILE *file = fopen(path, "w");
    require(file != NULL);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

static void set_arguments(char *const *words)
{
    for (input.argc = 1; *words != NULL; words++)
        arguments[input.argc++] = *words;
}

static void load(void)
{
    unload();
    struct errmsg why;
    if (settings_load(&input, &settings, &why) != ERR_OK)
        fail_msg("%s", why.text);
    require(settings != NULL);
}

static void assert_has(const char *text, const char *part)
{
    if (strstr(text, part) == NULL)
        fail_msg("no \"%s\" in:\n%s", part, text);
}

static void assert_prints(const char *name, const char *value)
{
    char line[512];
    snprintf(line, sizeof line, "\n%s=%s\n", name, value);
    load();
    buf_clear(&output);
    mode_print_config(settings, &output);
    assert_has(buf_text(&output), line);
}

static const char *check(int status)
{
    buf_clear(&output);
    if (mode_check_config(&input, &output) != status)
        fail_msg("not status %d:\n%s", status, buf_text(&output));
    return buf_text(&output);
}

static void assert_refused(const char *cause)
{
    struct errmsg why;
    unload();
    assert_has(check(2), cause);
    assert_int_equal(settings_load(&input, &settings, &why), ERR_INVALID);
    assert_has(why.text, cause);
}

static void case_run(const json_t *spec, struct arena *arena)
{
    const char *name;
    size_t index, count = 0;
    json_t *value;
    char *env[32] = {NULL};
    set_arguments(WORDS("--config", (char *)json_string_value(json_object_get(spec, "file"))));
    json_array_foreach(json_object_get(spec, "args"), index, value)
        arguments[input.argc++] = (char *)json_string_value(value);
    json_object_foreach(json_object_get(spec, "env"), name, value)
        env[count++] = (char *)arena_printf(arena, "%s=%s", name, json_string_value(value));
    input.env = env;
    json_object_foreach(json_object_get(spec, "expect"), name, value)
        assert_prints(name, mask_urls(arena, json_string_value(value)));
    input.env = NULL;
}

TEST(recorded_cases_give_springs_values)
{
    glob_t cases;
    struct arena arena = {0};
    assert_int_equal(glob(arena_printf(&arena, "%s/tests/data/configs/*/", root), 0, NULL, &cases), 0);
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

TEST(reference_page_matches_the_table)
{
    struct buf page = {0};
    assert_int_equal(chdir(root), 0);
    assert_int_equal(file_slurp("docs/settings.md", &page, NULL), ERR_OK);
    mode_print_reference(&output);
    if (strcmp(buf_text(&page), buf_text(&output)) != 0)
        fail_msg("run: build/musterd --print-settings-reference > docs/settings.md");
    buf_free(&page);
}

TEST(every_default_is_valid_and_every_setting_is_in_the_help)
{
    struct buf help = {0};
    mode_print_help(&help);
    for (const struct row *row = rows; row < rows + ROW_COUNT; row++) {
        assert_has(buf_text(&help), row->name);
        if (row->fallback != NULL)
            assert_prints(row->name, row->fallback);
    }
    buf_free(&help);
    assert_int_equal(settings->files.count + settings->user_count + settings_peer_urls(settings).count, 0);
    assert_false(settings_given(settings, &settings->port) || settings->serves_tls);
}

TEST(samples_load_without_a_warning_and_stay_on_loopback)
{
    assert_int_equal(chdir(root), 0);
    char *samples[] = {"conf/" YML, "conf/" PROPERTIES, "conf/cluster.yml"};
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        set_arguments(WORDS("--config", samples[i], "--spring.profiles.active=b"));
        assert_prints("server.address", "127.0.0.1");
        assert_int_equal(settings->warnings.count, 0);
    }
    assert_int_equal(settings->port, 8762);
    assert_int_equal(settings_peer_urls(settings).count, 3);
}

TEST(each_source_beats_the_weaker_ones)
{
    const char *files[] = {YML, PROPERTIES, "config/" YML, "config/a/" YML, "application-default.yml"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        char text[64];
        snprintf(text, sizeof text, "eureka.datacenter: %s\n", files[i]);
        put(files[i], text);
        assert_prints("eureka.datacenter", files[i]);
    }
    char *env[4] = {"EUREKA_DATACENTER=env"};
    input.env = env;
    assert_prints("eureka.datacenter", "env");
    env[1] = "JAVA_TOOL_OPTIONS=-Xmx1g -Deureka.datacenter='d option' -Dfile.encoding=UTF-8";
    assert_prints("eureka.datacenter", "d option");
    env[2] = "SPRING_APPLICATION_JSON={\"eureka\":{\"datacenter\":\"json\"},\"server.port\":1}";
    assert_prints("eureka.datacenter", "json");
    set_arguments(WORDS("--eureka.datacenter=a", "--eureka.datacenter=b"));
    assert_prints("eureka.datacenter", "a,b");
    assert_true(settings->port == 1 && settings_given(settings, &settings->port) && settings->warnings.count == 0);
    input.env = NULL;
}

TEST(springs_flags_choose_the_files)
{
    put(YML, "server.port: 1");
    put("registry.yml", "server.port: 2");
    put("etc/x.yml", "server.port: 3");
    put("etc/x-p.yml", "server.port: 4");
    put("etc/x-p.properties", "server.port=5");
    set_arguments(WORDS("--spring.config.name=registry"));
    assert_prints("server.port", "2");
    set_arguments(WORDS("--spring.config.additional-location=optional:file:none/,file:etc/x.yml"));
    assert_prints("server.port", "3");
    assert_int_equal(settings->files.count, 2);
    set_arguments(WORDS("--spring.config.location=etc/x.yml", "--spring.profiles.active=p"));
    assert_prints("server.port", "4");
    set_arguments(WORDS("--config=none.yml"));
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
        put(YML, text);
        assert_prints("info.a", pairs[i][1]);
    }
}

TEST(yaml_merges_are_shallow_and_own_keys_win)
{
    put(YML, "\xEF\xBB\xBFone: &one {a: 1, b: 1, c: {x: 1}}\r\ntwo: &two {b: 2, d: 2}\r\n"
             "info:\r\n  <<: [*one, *two]\r\n  a: 0\r\n  c: {y: 0}\r\n  '[e.f]': [g, h]\r\n");
    assert_prints("info.a", "0");
    assert_prints("info.b", "1");
    assert_prints("info.d", "2");
    assert_prints("info.e.f", "g,h");
    assert_null(setting_map_find(&settings->info, "c.x"));
}

TEST(properties_follow_javas_rules)
{
    put(PROPERTIES, "\xEF\xBB\xBF# c \\\ninfo.a\\ b : \"x\" # y\rinfo.u=\\u00e9\\uD83D\\uDE00\xE9\n"
                    "info.c=1\\\r\n   2\\\\\n#---\nspring.config.activate.on-profile=p\ninfo.c=3\\");
    assert_prints("info.a b", "\"x\" # y");
    assert_prints("info.u", "é😀é");
    assert_prints("info.c", "12\\");
    set_arguments(WORDS("--spring.profiles.active=p"));
    assert_prints("info.c", "3");
    put(PROPERTIES, "a=1\nb=C:\\users");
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
        put(YML, text);
        assert_prints("server.port", pairs[i][1]);
    }
}

TEST(imports_beat_the_importing_document_only)
{
    put("etc/" YML, "spring.config.import: more.yml, optional:none.yml, file:.env[.properties], configtree:tree/\n"
                    "info: {a: own, b: own, c: '${FROM_ENV}'}\n---\ninfo.b: later\n");
    put("etc/more.yml", "spring.config.import: " YML "\ninfo: {a: more, b: more}");
    put(".env", "FROM_ENV=dot\n");
    put("tree/..data/info.d", "hidden");
    put("tree/spring/security.user.password", "word\n");
    set_arguments(WORDS("--config", "etc/" YML));
    assert_prints("info.a", "more");
    assert_prints("info.b", "later");
    assert_prints("info.c", "dot");
    assert_string_equal(settings->admin_password, "word");
    assert_int_equal(settings->warnings.count, 0);
}

TEST(placeholders_follow_springs_rules)
{
    static const char *const pairs[][2] = {
        {"${X:-d}", "-d"},      {"${EMPTY:d}", ""},      {"${X:a:b}", "a:b"},
        {"\\${X}", "${X}"},     {"${foo-bar}", "camel"}, {"${kebabCase:none}", "none"},
        {"${hostname}", "box"}, {"${X}", "${X}"},        {"${${X:foo}Bar}", "camel"},
        {"${X:{a}}b", "{a}b"},  {"${open", "${open"},    {"${random.int[7,8]}", "7"}};
    input.env = WORDS("EMPTY=", "HOSTNAME=box");
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        char text[256];
        snprintf(text, sizeof text, "fooBar: camel\nkebab-case: k\nserver.port: ${SERVER_PORT:1}\ninfo.a: '%s'",
                 pairs[i][0]);
        put(YML, text);
        assert_prints("info.a", pairs[i][1]);
    }
    input.env = NULL;
}

TEST(values_take_springs_forms)
{
    set_arguments(WORDS("--muster.retention=PT1H0.5S", "--muster.guard.max-hold= 2M ", "--muster.startup.max-wait=7",
                        "--eureka.server.remote-region-registry-fetch-interval=7", "--muster.limits.peer-batch=2mb",
                        "--server.servlet.context-path=a//b/", "--eureka.server.disable-delta=YES",
                        "--muster.state-dir=file:/x", "--management.server.port="));
    put(YML, "logging.level.ROOT: OFF");
    load();
    assert_int_equal(settings->retention, 3600500);
    assert_int_equal(settings->guard_max_hold, 120000);
    assert_int_equal(settings->startup_max_wait, 7);
    assert_int_equal(settings->remote_fetch_interval, 7000);
    assert_int_equal(settings->limit_peer_batch, 2 << 20);
    assert_string_equal(settings->context_path, "/a/b");
    assert_string_equal(settings->state_dir, "/x");
    assert_string_equal(settings->log_level, "off");
    assert_true(settings->disable_delta && !settings_given(settings, &settings->management_port));
}

TEST(a_bad_file_is_refused_with_its_cause)
{
    static const char *const pairs[][2] = {
        {"server:\n  port: 99999", YML ":2: server.port: \"99999\" is not from 0 to 65535"},
        {"server.port:", "is not a whole number"},
        {"eureka.server.disable-delta: flase", "is not true or false"},
        {"muster.retention: 1.5h", "is not a duration"},
        {"muster.lease.multiplier: nan", "is not a number"},
        {"server.port: ${NONE}", "${NONE} has no value"},
        {"info: {a: '${info.b}', b: '${info.a}'}", "in a circle"},
        {"server:\n\tport: 1", YML ":2: not valid YAML"},
        {"server:\n  address:\xC2\xA0::1", "no-break space"},
        {"server:\n  address:\xC2\xA0::1\n  port: 1", "no-break space"},
        {"a: @x@", "quote a value"},
        {"a: 1\na: 2", YML ":2: a: is given twice"},
        {"a: &a [*a]", "has no anchor"},
        {"server.port=1", "belongs in a .properties file"},
        {"a: 1\n# \xD7\xA2\xB2", YML ":2: invalid leading UTF-8 octet; save the file as UTF-8"},
        {PEERS ": localhost:8761/eureka", "is not made of URLs"},
        {PEERS ": http://a/eureka/;http://b/eureka/", "is not made of URLs"},
        {"spring.profiles: a & b | c", "is not a profile expression"},
        {"spring.profiles.active: ../a", "a profile's name"},
        {"spring.profiles: default\nspring.profiles.include: secure", "cannot activate secure"},
        {"spring.config.import: none.yml", "cannot read none.yml"},
        {"spring.config.import: /dev/null[.yml]", "not a regular file"},
        {"spring.config.import: configserver:http://a", "cannot import from configserver"},
        {"unused: '{cipher}abc'", "cannot decrypt"},
        {"server.ssl.bundle: web", "SSL bundles are not read"},
        {"spring.security.oauth2.client.id: a", "HTTP Basic and mutual TLS only"},
        {"server.ssl.enabled: true", "needs server.ssl.certificate"},
        {"server.ssl: {key-store: " YML ", client-auth: need}", "needs server.ssl.trust-certificate"},
        {"server.ssl: {key-store: " YML ", enabled-protocols: TLSv1.3}", "cannot be kept from 1.2"},
        {"server.ssl.key-store: classpath:/none.p12", "cannot read none.p12"},
        {"spring.security.user.name: a", "has no password"},
        {"spring.security.user.password: ${NONE:}", "has no password"},
        {"spring.security.user.password: ${NONE}", "${NONE} has no value"},
        {"spring.security.user.password: '{argon2}x'", "use {bcrypt}"},
        {"muster.users.a.password: x", "has no role"},
        {"muster.users.a: {role: read, password: x, apps: []}", "is empty"},
        {"muster.users.a: {role: read, password: x, networks: 10.0.0.0/33}", "is not a network"},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        put(YML, pairs[i][0]);
        assert_refused(pairs[i][1]);
    }
}

TEST(protection_that_is_switched_off_does_not_stop_the_start)
{
    put(YML, "server.ssl: {enabled: false, bundle: web, key-store: none.p12}\nold: '{cipher}x'\n"
             "spring.config.import: optional:configserver:http://a\n---\nold: plain");
    input.env = WORDS("KEYCLOAK_SERVICE_HOST=a", "MUSTER_PORT=tcp://127.0.0.1:1");
    load();
    assert_false(settings->serves_tls);
    input.env = NULL;
}

TEST(an_empty_file_draws_a_warning_and_an_empty_choice_is_the_default)
{
    put(YML, "");
    set_arguments(WORDS("--logging.level.root="));
    assert_prints("logging.level.root", "info");
    assert_has(check(0), "warning: " YML " sets nothing");
}

TEST(wrong_arguments_are_refused)
{
    set_arguments(WORDS("--server.port", "1"));
    assert_refused("--server.port is no flag");
    set_arguments(WORDS("--config"));
    assert_refused("--config needs a file");
    set_arguments(WORDS("--info.a=\xFF", "--print-config"));
    assert_refused("is not valid UTF-8");
    assert_int_equal(mode_from_arguments(input.argc, input.argv), MODE_PRINT_CONFIG);
}

/* Repeats `format`, in which N stands for the count so far and P for the one before. */
static void put_chain(const char *first, const char *format, int count)
{
    struct buf text = {0};
    buf_add_text(&text, first);
    for (int i = 1; i <= count; i++)
        for (const char *at = format; *at != '\0'; at++)
            *at == 'N' || *at == 'P' ? buf_add_int(&text, i - (*at == 'P')) : buf_add_char(&text, *at);
    put(YML, buf_text(&text));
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
}

TEST(imports_nest_only_so_deep)
{
    for (int i = 0; i < 10; i++) {
        char name[32], text[64];
        snprintf(name, sizeof name, "%d.yml", i);
        snprintf(text, sizeof text, "spring.config.import: %d.yml", i + 1);
        put(name, text);
    }
    set_arguments(WORDS("--config=0.yml"));
    assert_refused("imports nest more than 8 deep");
}

TEST(check_says_what_becomes_of_each_key)
{
    put(YML, "server.port: 1\neureka.server.evictionIntervalTimerInMs: 1\neureka.server.renewal-percent-treshold: 1\n"
             "eureka.renewalPercentThreshold: 1\nmine: a\ninfo.a: ${mine}\nmuster.users.a.pasword: x\n"
             "eureka.client.service-url.defaultZon: http://a/\n---\nspring.profiles: other\n");
    input.env = WORDS("SERVER_PORT=2", "EUREKA_INSTANCE_HOSTNAM=a", "EUREKA_SERVER_PORT=tcp://a", "HOME=/");
    const char *report = check(0);
    input.env = NULL;
    assert_has(report, YML ":1: server.port: overridden");
    assert_has(report, "environment: SERVER_PORT: used");
    assert_has(report, ":2: eureka.server.evictionIntervalTimerInMs: not needed: leases are swept");
    assert_has(report, "treshold: unknown key, ignored; the nearest is eureka.server.renewal-percent-threshold");
    assert_has(report, "Threshold: unknown key, ignored; the nearest is eureka.server.renewal-percent-threshold");
    assert_has(report, ":5: mine: used");
    assert_has(report, "the nearest is muster.users.<NAME>.password\n");
    assert_has(report, "the zone defaultZon is not among those in use");
    assert_has(report, ":10: skipped");
    assert_has(report, "HOSTNAM: unknown key, ignored; the nearest is eureka.instance.hostname");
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
        PEERS ": http://u:a${hush}@a/",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        put(YML, files[i]);
        if (mode_check_config(&input, &output) == 0) {
            load();
            mode_print_config(settings, &output);
        }
    }
    if (strstr(buf_text(&output), "hush") != NULL)
        fail_msg("%s", buf_text(&output));
    assert_has(buf_text(&output), "=http://u:******@a/,http://u:******@b/\n");
}

TEST(users_are_gathered_from_every_source)
{
    put(YML, "security.user.password: '{noop}old'\n"
             "muster.users:\n  ci-Bot: {role: WRITE, apps: [a*, b], networks: '::1/128'}\n"
             "  peer: {role: peer, password-file: word}");
    put("word", "from file\r\n");
    input.env = WORDS("MUSTER_USERS_CI_BOT_PASSWORD=from env");
    load();
    input.env = NULL;
    static const char *const expected[][3] = {
        {"user", "{noop}old", "admin"}, {"ci-Bot", "from env", "write"}, {"peer", "from file", "peer"}};
    assert_int_equal(settings->user_count, COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_string_equal(settings->users[i].name, expected[i][0]);
        assert_string_equal(settings->users[i].password, expected[i][1]);
        assert_string_equal(settings->users[i].role, expected[i][2]);
    }
    assert_int_equal(settings->users[1].apps.count, 2);
}

TEST(peers_are_the_regions_zones_in_order)
{
    put(YML, "eureka.client:\n  region: eu\n  availability-zones: {eu: 'b, a, c', us: far}\n  service-url:\n"
             "    {a: 'http://a/eureka ,http://b/eureka/', b: 'http://b/eureka', far: 'http://f/',"
             " defaultZone: 'https://u:p@[::1]:1/eureka'}");
    load();
    struct text_list peers = settings_peer_urls(settings);
    assert_int_equal(peers.count, 3);
    assert_string_equal(peers.items[0], "http://b/eureka/");
    assert_string_equal(peers.items[1], "http://a/eureka/");
    assert_string_equal(peers.items[2], "https://u:p@[::1]:1/eureka/");
}

TEST(peer_lists_that_spring_ignores_count_with_a_warning)
{
    const char *files[] = {"eureka.client.service-url.default-zone: http://a/", PEERS ": [http://a/]"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        put(YML, files[i]);
        assert_prints(PEERS, "http://a/");
        assert_has(check(0), "Spring would ignore");
    }
    put(YML, PEERS ": http://a/");
    input.env =
        WORDS("EUREKA_CLIENT_SERVICE_URL_DEFAULTZONE=http://b/", "EUREKA_CLIENT_SERVICEURL_DEFAULT_ZONE=http://c/");
    assert_prints(PEERS, "http://b/");
    assert_null(strstr(check(0), "Spring would ignore"));
    input.env = NULL;
}

static void collect_name(void *names, const char *name)
{
    buf_printf(names, "%s ", name);
}

TEST(a_reload_names_what_needs_a_restart_and_misses_no_file)
{
    put(YML, "eureka.instance.instance-id: ${random.uuid}\nmuster.retention: 60s\ninfo.a: 1");
    load();
    struct settings *first = settings;
    settings = NULL;
    input.first = first;
    put(YML, "eureka.instance.instance-id: ${random.uuid}\nmuster.retention: 1m\nserver.port: 1\n" PEERS ": http://a/");
    load();
    assert_int_equal(settings_need_restart(first, settings, collect_name, &output), 2);
    assert_string_equal(buf_text(&output), "server.port info.<key> ");
    input.seed++;
    load();
    assert_int_equal(strlen(settings->instance_id), 36);
    assert_string_not_equal(settings->instance_id, first->instance_id);
    assert_int_equal(remove(YML), 0);
    assert_refused(YML " was read at the start and is missing now");
    settings_free(first);
}

TEST(a_failed_allocation_fails_the_load_cleanly)
{
    put(YML, "spring: {profiles.active: p, config.import: 'configtree:tree/'}\na: &a {b: [1.5, 0x1]}\ninfo: {<<: *a}\n"
             "muster.users.u: {role: read, password-file: tree/c}\n" PEERS ": http://${c}:${random.int(9)}1/");
    put("application-p.properties", "unknown=\\u00e9");
    put("tree/c", "d");
    input.env = WORDS("SPRING_APPLICATION_JSON={\"e\":[1]}", "JAVA_TOOL_OPTIONS=-Df=g");
    for (unsigned nth = 1; settings == NULL; nth++) {
        allocation_fail_at(nth);
        enum err rc = settings_load(&input, &settings, NULL);
        assert_int_equal(rc, allocation_failed() ? ERR_NOMEM : ERR_OK);
    }
    input.env = NULL;
}

#define IN_SCRATCH(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(recorded_cases_give_springs_values),
        IN_SCRATCH(reference_page_matches_the_table),
        IN_SCRATCH(every_default_is_valid_and_every_setting_is_in_the_help),
        IN_SCRATCH(samples_load_without_a_warning_and_stay_on_loopback),
        IN_SCRATCH(each_source_beats_the_weaker_ones),
        IN_SCRATCH(springs_flags_choose_the_files),
        IN_SCRATCH(yaml_scalars_change_as_in_spring),
        IN_SCRATCH(yaml_merges_are_shallow_and_own_keys_win),
        IN_SCRATCH(properties_follow_javas_rules),
        IN_SCRATCH(profile_expressions_and_groups_choose_documents),
        IN_SCRATCH(imports_beat_the_importing_document_only),
        IN_SCRATCH(placeholders_follow_springs_rules),
        IN_SCRATCH(values_take_springs_forms),
        IN_SCRATCH(a_bad_file_is_refused_with_its_cause),
        IN_SCRATCH(protection_that_is_switched_off_does_not_stop_the_start),
        IN_SCRATCH(an_empty_file_draws_a_warning_and_an_empty_choice_is_the_default),
        IN_SCRATCH(wrong_arguments_are_refused),
        IN_SCRATCH(growth_is_bounded),
        IN_SCRATCH(imports_nest_only_so_deep),
        IN_SCRATCH(check_says_what_becomes_of_each_key),
        IN_SCRATCH(secrets_are_never_printed),
        IN_SCRATCH(users_are_gathered_from_every_source),
        IN_SCRATCH(peers_are_the_regions_zones_in_order),
        IN_SCRATCH(peer_lists_that_spring_ignores_count_with_a_warning),
        IN_SCRATCH(a_reload_names_what_needs_a_restart_and_misses_no_file),
        IN_SCRATCH(a_failed_allocation_fails_the_load_cleanly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
