/* Values, and what follows from them. */
#include "support/config_rig.h"

#include <arpa/inet.h>

TEST(values_take_springs_forms)
{
    config_set_arguments(WORDS("--muster.retention=PT1H0.5S", "--muster.guard.max-hold= 2M ",
                               "--muster.startup.max-wait=7", "--eureka.server.remote-region-registry-fetch-interval=7",
                               "--muster.limits.peer-batch=2mb", "--server.servlet.context-path=a//b/",
                               "--eureka.server.disable-delta=YES", "--muster.state-dir=file:/x",
                               "--management.server.port="));
    config_put(YML, "logging.level.ROOT: OFF");
    config_load();
    assert_int_equal(config.settings->retention, 3600500);
    assert_int_equal(config.settings->guard_max_hold, 120000);
    assert_int_equal(config.settings->startup_max_wait, 7);
    assert_int_equal(config.settings->remote_fetch_interval, 7000);
    assert_int_equal(config.settings->limit_peer_batch, 2 << 20);
    assert_string_equal(config.settings->context_path, "/a/b");
    assert_string_equal(config.settings->state_dir, "/x");
    assert_string_equal(config.settings->log_level, "off");
    assert_true(config.settings->disable_delta && !settings_given(config.settings, &config.settings->management_port));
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
        {"a: *", "quote a value that starts with *"},
        {"a: 1\na: 2", YML ":2: a: is given twice"},
        {"a: &a [*a]", "has no anchor"},
        {"server.port=1", "belongs in a .properties file"},
        {"a: 1\n# \xD7\xA2\xB2", YML ":2: invalid leading UTF-8 octet; save the file as UTF-8"},
        {PEERS ": localhost:8761/eureka", "is not made of URLs"},
        {PEERS ": http://a/eureka/;http://b/eureka/", "is not made of URLs"},
        {"eureka.client.use-dns-for-fetching-service-urls: true", "needs eureka.client.eureka-server-d-n-s-name"},
        {"muster.peers.dns-server: ns.example.test", "is not an IP address"},
        {"muster.peers.dns-server: '192.0.2.1:65536'", "is not an IP address"},
        {"muster.peers.dns-server: '[fd00::a'", "is not an IP address"},
        {"muster.peers.dns-url: http://192.0.2.1/eureka/", "needs a host name"},
        {"muster.peers.dns-url: 'http://[fd00::a]/eureka/'", "needs a host name"},
        {"muster.peers.dns-url: http://a:1/eureka/,b:1/eureka/", "takes one URL"},
        {"eureka.server.remote-region-urls-with-name.west: ''", "a region needs a service URL"},
        {"eureka.server.remote-region-urls-with-name.west: http://a/,http://b/", "takes one URL"},
        {"spring.profiles: a & b | c", "is not a profile expression"},
        {"spring.profiles.active: ../a", "a profile's name"},
        {"spring.profiles: default\nspring.profiles.include: secure", "cannot activate secure"},
        {"spring.config.import: none.yml", "cannot read none.yml"},
        {"spring.config.import: /dev/null[.yml]", "not a regular file"},
        {"spring.config.import: configserver:http://a", "cannot import from configserver"},
        {"eureka.datacenter: '{cipher}abc'", "cannot decrypt"},
        {"word: ENC(abc)\n" PEERS ": http://u:${word}@a/", "cannot decrypt"},
        {"server.ssl.key-store: base64:AAAA", "must name a file"},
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
        config_put(YML, pairs[i][0]);
        assert_refused(pairs[i][1]);
    }
}

TEST(protection_that_is_switched_off_does_not_stop_the_start)
{
    config_put(YML, "server.ssl: {enabled: false, bundle: web, key-store: none.p12}\nold: '{cipher}x'\n"
                    "spring.cloud.config: {enabled: false, uri: 'http://a'}\n"
                    "spring.config.import: optional:configserver:http://a\n---\nold: plain");
    config.input.env = WORDS("KEYCLOAK_SERVICE_HOST=a", "MUSTER_PORT=tcp://127.0.0.1:1");
    config_load();
    assert_false(config.settings->serves_tls);
    config.input.env = NULL;
}

TEST(users_are_gathered_from_every_source)
{
    config_put(YML, "security.user.password: '{noop}old'\n"
                    "muster.users:\n  ci-Bot: {role: WRITE, apps: [a*, b], networks: '::1/128'}\n"
                    "  peer: {role: peer, password-file: word}");
    config_put("word", "from file\r\n");
    config.input.env = WORDS("MUSTER_USERS_CI_BOT_PASSWORD=from env");
    config_load();
    config.input.env = NULL;
    static const char *const expected[][3] = {
        {"user", "{noop}old", "admin"}, {"ci-Bot", "from env", "write"}, {"peer", "from file", "peer"}};
    assert_int_equal(config.settings->user_count, COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_string_equal(config.settings->users[i].name, expected[i][0]);
        assert_string_equal(config.settings->users[i].password, expected[i][1]);
        assert_string_equal(config.settings->users[i].role, expected[i][2]);
    }
    assert_int_equal(config.settings->users[1].apps.count, 2);
}

TEST(a_password_file_with_unseen_characters_gets_a_warning)
{
    static const char *const files[] = {"se cret\r\n\r\n", "secret \n", "\tsecret", "secret\n  \n", "secret\n# note\n"};
    config_put(YML, "muster.users.ann: {role: read, password-file: word}");
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        config_put("word", files[i]);
        assert_int_equal(strstr(config_check(0), "counts as part of the password") != NULL, i > 0);
    }
}

TEST(peers_are_the_regions_zones_in_order)
{
    config_put(YML, "eureka.client:\n  region: eu\n  availability-zones: {eu: 'b, a, c', us: far}\n  service-url:\n"
                    "    {a: 'http://a/eureka ,http://b/eureka/', b: 'http://b/eureka', far: 'http://f/',"
                    " defaultZone: 'https://u:p@[::1]:1/eureka'}");
    config_load();
    struct text_list peers = settings_peer_urls(config.settings);
    assert_int_equal(peers.count, 3);
    assert_string_equal(peers.items[0], "http://b/eureka/");
    assert_string_equal(peers.items[1], "http://a/eureka/");
    assert_string_equal(peers.items[2], "https://u:p@[::1]:1/eureka/");
}

TEST(peer_lists_that_spring_ignores_count_with_a_warning)
{
    const char *files[] = {"eureka.client.service-url.default-zone: http://a/", PEERS ": [http://a/]"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        config_put(YML, files[i]);
        assert_prints(PEERS, "http://a/");
        assert_contains(config_check(0), "Spring would ignore");
    }
    config_put(YML, PEERS ": http://a/");
    config.input.env =
        WORDS("EUREKA_CLIENT_SERVICE_URL_DEFAULTZONE=http://b/", "EUREKA_CLIENT_SERVICEURL_DEFAULT_ZONE=http://c/");
    assert_prints(PEERS, "http://b/");
    assert_null(strstr(config_check(0), "Spring would ignore"));
    config.input.env = NULL;
}

TEST(the_dns_server_is_an_address_with_an_optional_port)
{
    static const struct {
        const char *text;
        int family, port;
    } forms[] = {{"192.0.2.1", AF_INET, 53},
                 {"192.0.2.1:5353", AF_INET, 5353},
                 {"fd00::a", AF_INET6, 53},
                 {"[fd00::a]", AF_INET6, 53},
                 {"[fd00::a]:54", AF_INET6, 54}};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        char text[64];
        snprintf(text, sizeof text, "muster.peers.dns-server: '%s'", forms[i].text);
        config_put(YML, text);
        config_load();
        struct sockaddr_in start; /* both families have the port at the same place */
        memcpy(&start, &config.settings->dns_server_address, sizeof start);
        assert_int_equal(start.sin_family, forms[i].family);
        assert_int_equal(ntohs(start.sin_port), forms[i].port);
    }
}

static void collect_name(void *names, const char *name)
{
    buf_printf(names, "%s ", name);
}

TEST(a_reload_names_what_needs_a_restart_and_misses_no_file)
{
    config_put(YML, "eureka.instance.instance-id: ${random.uuid}\nmuster.retention: 60s\ninfo.a: 1");
    config_load();
    struct settings *first = config.settings;
    config.settings = NULL;
    config.input.first = first;
    config_put(YML, "eureka.instance.instance-id: ${random.uuid}\nmuster.retention: 1m\nserver.port: 1\n" PEERS
                    ": http://a/");
    config_load();
    assert_int_equal(settings_need_restart(first, config.settings, collect_name, &config.output), 2);
    assert_string_equal(buf_text(&config.output), "server.port info.<key> ");
    config.input.seed++;
    config_load();
    assert_int_equal(strlen(config.settings->instance_id), 36);
    assert_string_not_equal(config.settings->instance_id, first->instance_id);
    assert_int_equal(remove(YML), 0);
    assert_refused(YML " was read at the start and is missing now");
    settings_free(first);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(values_take_springs_forms),
        IN_SCRATCH(a_bad_file_is_refused_with_its_cause),
        IN_SCRATCH(protection_that_is_switched_off_does_not_stop_the_start),
        IN_SCRATCH(users_are_gathered_from_every_source),
        IN_SCRATCH(a_password_file_with_unseen_characters_gets_a_warning),
        IN_SCRATCH(peers_are_the_regions_zones_in_order),
        IN_SCRATCH(peer_lists_that_spring_ignores_count_with_a_warning),
        IN_SCRATCH(the_dns_server_is_an_address_with_an_optional_port),
        IN_SCRATCH(a_reload_names_what_needs_a_restart_and_misses_no_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
