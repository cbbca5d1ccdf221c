/* Nothing that Spring would read or act on is passed over in silence, and nothing unused stops the start. */
#include "support/config_rig.h"

#define LOGIN "spring.security.user.password=word\n"
#define LOGIN_YML "spring.security.user.password: word\n"
#define ON_PLATFORM(name) "a=1\n#---\nspring.config.activate.on-cloud-platform=" name "\n" LOGIN
#define LISTS_ITSELF "spring.application.name=registry\n"
#define ALONE "eureka.client.register-with-eureka=false\neureka.client.fetch-registry=false\n"
#define BCRYPT "$2a$10$N9qo8uLOickgx2ZMRZoMyeIjZAgcfl7p92ldGxad68LJZdL17lhWy"

/* Words are separated by spaces. */
struct example {
    const char *file; /* application.properties */
    const char *variables, *arguments;
    const char *expected;
};

static void split(char *text, char **words)
{
    while ((*words = strsep(&text, " ")) != NULL)
        words += **words != '\0';
}

static void set_up(const struct example *example)
{
    static char variables[512], arguments[512], *env[16], *argv[16];
    text_copy(variables, sizeof variables, example->variables);
    text_copy(arguments, sizeof arguments, example->arguments);
    split(variables, env);
    split(arguments, argv);
    config.input.env = env;
    config_set_arguments(argv);
    config_put(PROPERTIES, example->file);
}

static void assert_warned(const char *words)
{
    config_load();
    for (size_t i = 0; i < config.settings->warnings.count; i++)
        if (strstr(config.settings->warnings.items[i], words) != NULL)
            return;
    fail_msg("no warning has \"%s\":\n%s", words, config_check(0));
}

static void assert_users(size_t count)
{
    config_load();
    if (config.settings->user_count != count)
        fail_msg("not %zu users:\n%s", count, config_check(0));
}

TEST(a_login_is_found_in_every_source)
{
    config_put("application-prod.properties", LOGIN);
    config_put("login.properties", LOGIN);
    config_put("login", LOGIN_YML);
    config_put("env", LOGIN);
    static const struct example examples[] = {
        {"a=1", .variables = "SPRING_PROFILES_ACTIVE_0=prod"},
        {"a=1", .variables = "SPRING_PROFILES_ACTIVE_1_=prod SPRING_PROFILES_ACTIVE_0_=eu"},
        {"a=1", .variables = "SPRING_PROFILES_INCLUDE_0=prod"},
        {"spring.profiles.active=eu", .variables = "SPRING_PROFILES_GROUP_EU_0=prod"},
        {.file = "spring.profiles.active.0=prod"},
        {"a=1", .variables = "SPRING_CONFIG_IMPORT_0=file:login.properties"},
        {"a=1", .variables = "SPRING_CONFIG_ADDITIONALLOCATION_0=login.properties"},
        {"a=1", .variables = "JDK_JAVA_OPTIONS=-Dspring.profiles.active=prod"},
        {"a=1", .variables = "_JAVA_OPTIONS=-Dspring.profiles.active=prod"},
        {"a=1", .variables = "JAVA_OPTS=-Dspring.profiles.active=prod"},
        {"a=1", .variables = "JAVA_OPTS=--spring.profiles.active=prod"},
        {"a=1", .variables = "JAVA_OPTIONS=-Dspring.profiles.active=prod"},
        {"a=1", .variables = "JAVA_OPTS_APPEND=-Dspring.profiles.active=prod"},
        {"a=1", .variables = "RUN_ARGS=--spring.profiles.active=prod"},
        {"spring.config.import=env:MORE", .variables = "MORE=" LOGIN},
        {.file = "spring.config.import=login[extension=.yml]"},
        {.file = "spring.config.import=env[.properties][encoding=utf-8]"},
        {.file = "spring.config.import=resource:login.properties"},
        {.file = "a=1\n#---\nspring.config.activate.on-profile=x\nspring.profiles.active=prod"},
        {"spring.security.user.password=${vcap.services.auth.credentials.password}",
         .variables = "VCAP_SERVICES={\"k\":[{\"name\":\"auth\",\"credentials\":{\"password\":\"word\"}}]}"},
        {ON_PLATFORM("kubernetes"), .arguments = "--spring.main.cloud-platform=kubernetes"},
        {.file = "spring.main.cloud-platform=KUBERNETES\n" ON_PLATFORM("kubernetes")},
        {ON_PLATFORM("kubernetes"), .variables = "KUBERNETES_SERVICE_HOST=a KUBERNETES_SERVICE_PORT=1"},
        {ON_PLATFORM("cloud-foundry"), .variables = "VCAP_APPLICATION={}"},
        {ON_PLATFORM("heroku"), .variables = "DYNO=web.1"},
        {ON_PLATFORM("azure-app-service"),
         .variables = "WEBSITE_SITE_NAME=a WEBSITE_INSTANCE_ID=a WEBSITE_RESOURCE_GROUP=a WEBSITE_SKU=a"},
        {ON_PLATFORM("none"), "DYNO=web.1", .arguments = "--spring.main.cloud-platform=none"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        set_up(&examples[i]);
        assert_users(1);
        assert_string_equal(config.settings->users[0].password, "word");
    }
}

TEST(a_platform_that_is_not_detected_or_is_switched_off_brings_nothing)
{
    static const struct example examples[] = {
        {ON_PLATFORM("kubernetes"), .variables = "KUBERNETES_SERVICE_HOST=a"},
        {ON_PLATFORM("heroku"), .variables = "DYNO=web.1 SPRING_MAIN_CLOUDPLATFORM=none"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        set_up(&examples[i]);
        assert_users(0);
    }
}

TEST(an_index_makes_a_list_only_of_a_key_that_takes_one)
{
    set_up(&(struct example){"muster.users.ann.role=write\nmuster.users.ann.password=a\ninfo.a=${HOST_0}/${HOST:none}",
                             .variables =
                                 "MUSTER_USERS_ANN_APPS_1=b MUSTER_USERS_ANN_APPS_0=a SERVER_PORT_0=1 HOST_0=h "
                                 "EUREKA_CLIENT_AVAILABILITYZONES_EU_1=z INFO_B_0=b"});
    assert_prints("muster.users.ann.apps", "a,b");
    assert_prints("server.port", "8761");
    assert_prints("eureka.client.availability-zones.eu.1", "z");
    assert_prints("info.a", "h/none");
    assert_prints("info.b.0", "b");
}

TEST(protection_that_cannot_be_given_stops_the_start)
{
    config_put("login.xml", "<properties/>");
    static const struct example examples[] = {
        {"spring.profiles.active=@profile@", .expected = "Maven has not filled in"},
        {"spring.profiles.include=a,@b@\nspring.profiles.validate=false", .expected = "Maven has not filled in"},
        {"spring.config.activate.on-profile=@a@\n" LOGIN, .expected = "on-profile: has a token"},
        {"spring.config.import=optional:file:@dir@/a.yml", .expected = "import: has a token"},
        {ALONE PEERS "=http://a/,b:1", .expected = "is not made of URLs"},
        {"spring.profiles.active=prod-", .expected = "see spring.profiles.validate"},
        {ON_PLATFORM("k8s"), .expected = "on-cloud-platform: is none of"},
        {"management.ssl.key-store=a.p12", .expected = "management.ssl.key-store: the management port has no TLS"},
        {"a=1", "MANAGEMENT_SSL_ENABLED=true", .expected = "MANAGEMENT_SSL_ENABLED: the management port has no TLS"},
        {"management.server.ssl.enabled=true", .expected = "the management port has no TLS"},
        {"a=1", "SERVER_SSL_CIPHERS_0=A", .expected = "SERVER_SSL_CIPHERS: the ciphers cannot be narrowed"},
        {"server.ssl.key-store=login.xml", "SERVER_SSL_ENABLEDPROTOCOLS_0=TLSv1.3", .expected = "kept from 1.2"},
        {"spring.security.user.roles=ADMIN", .expected = "asks for logins"},
        {"spring.security.user.roles[0]=ADMIN", .expected = "asks for logins"},
        {"spring.security.basic.enabled=true", .expected = "asks for logins"},
        {"security.basic.path=/**", .expected = "asks for logins"},
        {"spring.security.password=word", .expected = "asks for logins"},
        {"spring.security.user=name:ann password:word", .expected = "asks for logins"},
        {"spring.security.user.password.word=", .expected = "asks for logins"},
        {"spring.application.security.user.password=word", .expected = "asks for logins"},
        {"a=1", "SPRING_SECURITY_USER_PASSWORD_FILE=/a", .expected = "asks for logins"},
        {"a=1", "SECURITY_BASIC_ENABLED=true", .expected = "asks for logins"},
        {"server.ssl.key-store=${STORE:}", .expected = "server.ssl.enabled=false serves plain HTTP"},
        {"server.ssl.bundle=${BUNDLE:}", .expected = "server.ssl.enabled=false serves plain HTTP"},
        {"server.ssl.key-store-type=PKCS11", .expected = "server.ssl.enabled=false serves plain HTTP"},
        {"a=1", "SERVER_SSL_KEYALIAS=a", .expected = "server.ssl.enabled=false serves plain HTTP"},
        {"spring.security.user.password=$argon2id$v=19$m=16384,t=2,p=1$c2FsdA$aGFzaA", .expected = "use {bcrypt}"},
        {"spring.config.import=login.xml", .expected = "Muster does not read login.xml"},
        {"a=1", .arguments = "--spring.config.name=login", .expected = "Muster does not read login.xml"},
        {"a=1", "JDK_JAVA_OPTIONS=@options", .expected = "Muster does not read @options"},
        {"spring.config.import=env:MORE", .expected = "the variable MORE is not set"},
        {"spring.config.import=login.xml[.properties][encoding=none]", .expected = "in the encoding none"},
        {"spring.config.import=none.yml", .expected = "--spring.config.on-not-found=ignore"},
        {"spring.config.import=none.yml\nspring.config.on-not-found=ignore", .expected = "cannot read none.yml"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        set_up(&examples[i]);
        assert_refused(examples[i].expected);
    }
}

TEST(a_source_on_some_server_stops_the_start_until_it_is_waived)
{
    static const struct example examples[] = {
        {"spring.config.import=optional:configserver:http://a", .expected = "cannot import from configserver"},
        {"spring.config.import=configserver:", .expected = "cannot import from configserver"},
        {"spring.config.import=optional:vault://", .expected = "cannot import from vault"},
        {"a=1", "SPRING_CONFIG_IMPORT=optional:https://a/b.yml", .expected = "cannot import from https"},
        {"spring.cloud.config.uri=http://a", .expected = "from a config server"},
        {"spring.cloud.config.discovery.enabled=true", .expected = "from a config server"},
        {"a=1", "SPRING_CLOUD_CONFIG_FAILFAST=true", .expected = "from a config server"},
        {"spring.cloud.config.server.bootstrap=true", .expected = "from a config server's repository"},
        {"spring.cloud.vault.token=a", .expected = "from Vault"},
        {"spring.cloud.kubernetes.secrets.name=a", .expected = "from Kubernetes's API"},
        {"spring.cloud.nacos.config.server-addr=a:1", .expected = "from Nacos"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        set_up(&examples[i]);
        assert_refused(examples[i].expected);
        assert_refused("set muster.skip-remote-config=true");
        config_set_arguments(WORDS("--muster.skip-remote-config=true"));
        assert_warned(examples[i].expected);
        assert_contains(config_check(0), "nothing is read from a config server");
    }
}

TEST(a_bare_bcrypt_hash_is_checked_as_a_hash)
{
    config_put(PROPERTIES,
               "spring.security.user.password=" BCRYPT "\nmuster.users.a.role=read\n"
               "muster.users.a.password={noop}" BCRYPT "\nmuster.users.b.role=read\nmuster.users.b.password=$5$");
    assert_warned("spring.security.user.password: is checked as a bcrypt hash");
    assert_string_equal(config.settings->users[0].password, "{bcrypt}" BCRYPT);
    assert_string_equal(config.settings->users[1].password, "{noop}" BCRYPT);
    assert_string_equal(config.settings->users[2].password, "$5$");
}

TEST(what_would_differ_from_spring_draws_a_warning)
{
    static const struct example examples[] = {
        {PEERS "=http://ann:pw@localhost:8761/eureka/", .expected = "defaultZone: has a login, but no user is set"},
        {"spring.application.name=@name@", .expected = "spring.application.name: is used as it stands"},
        {"spring.security.user.password=@pw@", .expected = "spring.security.user.password: is used as it stands"},
        {"info.a=v@project.version@", .variables = "INFO_B=v-@project.version@", .expected = "INFO_B: is used as it"},
        {"management.port=9003", .expected = "management.port: not applied: Spring Boot dropped this name"},
        {"management.context-path=/m", .expected = "management.context-path: not applied"},
        {"server.context-path=/r\ninfo.a=${server.context-path}", .expected = "server.context-path: not applied"},
        {"a=1", "SERVER_CONTEXT_PATH=/r", .expected = "SERVER_CONTEXT_PATH: not applied"},
        {"eureka.serviceUrl.default=http://a/", .expected = "list them in eureka.client.service-url.defaultZone"},
        {"a=1", "MANAGEMENT_ENDPOINTS_WEB_EXPOSURE_INCLUDE_0=env", .expected = "EXPOSURE_INCLUDE: not applied"},
        {"management.endpoint.health.enabled=false", .expected = "health.enabled: not applied"},
        {"management.endpoint.health.group.a.additional-path=server:/a", .expected = "additional-path: not applied"},
        {"management.endpoints.web.path-mapping.env=e", .expected = "path-mapping.env: moves nothing"},
        {"management.server.address=127.0.0.1", .expected = "management.server.address: limits nothing"},
        {"management.new-key=1", .expected = "management.new-key: unknown key"},
        {"spring.mvc.servlet.path=/a", .expected = "spring.mvc.servlet.path: not applied"},
        {"logging.file.name=a.log", .expected = "logging.file.name: not applied"},
        {"spring.cloud.config.server.prefix=/config", .expected = "Muster is no config server"},
        {"spring.main.sources=a.Security", .expected = "no settings from Java classes"},
        {"server.servlet.context-parameters.spring.profiles.active=a", .expected = "or servlet parameters"},
        {"a=1", "JVM_OPTS=-Dserver.port=1", .expected = "as by a start script that hands JVM_OPTS to Java"},
        {PEERS "=https://a:8761/eureka/,https://b:8761/eureka/", .expected = "but this node serves plain HTTP"},
        {"spring.config.name=other", .expected = "counts only on the command line"},
        {LISTS_ITSELF "eureka.instance.health-check-url-path=/h", .expected = "health-check-url-path: not applied"},
        {"spring.config.import=optional:classpath:a.yml", .expected = "if it is in the Java server's jar"},
        {"spring.config.import=optional:.env", .expected = ".env must end in"},
        {"spring.config.import=optional:${DIR}/a.yml", .expected = "${DIR} has no value"},
        {"spring.config.import=none.yml", .arguments = "--spring.config.on-not-found=ignore", .expected = "none.yml"},
        {"a=1\n#---\n\n# b\nb=1", .expected = PROPERTIES ":2: starts no new document"},
        {"spring.profiles.active=PROD\n#---\nspring.profiles=prod", .expected = "the profile PROD is active, but no"},
        {"spring.security.user.password=\"word\"", .expected = "password: its quotes are part of the value"},
        {"a=1", "SPRING_PROFILES=prod", .expected = "SPRING_PROFILES: chooses no profile"},
        {ALONE PEERS "=http://${eureka.instance.hostname}:8761/eureka/", .expected = "has no value, so it is ignored"},
        {ALONE PEERS "=http://ann:p@ss@127.0.0.1:8761/eureka/", .expected = "in a password), so it is ignored"},
        {"spring.main.cloud-platform=cloud-foundry", .expected = "forces no platform"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        set_up(&examples[i]);
        assert_warned(examples[i].expected);
    }
}

TEST(what_muster_does_anyway_draws_no_warning)
{
    static const struct example examples[] = {
        {.file = "management.endpoints.web.exposure.include=health, info\nserver.http2.enabled=false"},
        {.file = "management.endpoint.health.probes.enabled=true\nlogging.level.com.netflix=off"},
        {.file = "eureka.instance.status-page-url-path=/i\ninfo.mail=ann@example.test"},
        {.file = LOGIN "spring.security.user.roles=ADMIN\n" PEERS "=http://user:word@a/"},
        {"management.server.port=${MANAGEMENT_PORT}", .variables = "MANAGEMENT_PORT=9003"},
        {.file = "spring.cloud.config.fail-fast=false\nspring.cloud.vault.enabled=false\nspring.cloud.vault.uri=a"},
        {.file = "server.ssl.enabled=false\nserver.ssl.key-store=\nspring.security.user=\n" PEERS "=https://a/"},
        {"info.security.user.name=ann", .variables = "SPRING_SECURITY_DEMO_SERVICE_HOST=a SECURITY_USER_ID=1"},
        {"info.a=1", .variables = "JAVA_OPTS=--add-opens=java.base/java.util=ALL-UNNAMED"},
        {"server.http2.enabled=true", .arguments = "--server.http2.enabled=false"},
        {"spring.profiles.active=_a\nspring.profiles.validate=false\n#---\nspring.profiles=_a",
         .variables = "SPRING_CONFIG_NAME=application"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        set_up(&examples[i]);
        if (strstr(config_check(0), "warning") != NULL)
            fail_msg("%s", config_check(0));
    }
}

TEST(a_value_that_is_never_used_cannot_stop_the_start)
{
    static const struct {
        const char *value, *unused, *used;
    } examples[] = {
        {"eureka.instance.secure-port=-1", LISTS_ITSELF "eureka.client.register-with-eureka=false", LISTS_ITSELF},
        {"server.ssl.key-store-password={cipher}a", "server.ssl.enabled=false", ""},
        {"eureka.client.tls.key-password=ENC(a)", "", "eureka.client.tls.enabled=true"},
        {"eureka.client.eureka-server-port=${NONE}", "", "eureka.client.use-dns-for-fetching-service-urls=true"},
        {"eureka.server.rate-limiter-burst-size=a", "", "eureka.server.rate-limiter-enabled=true"},
        {"eureka.server.remote-region-read-timeout-ms=0", "", "eureka.server.remote-region-urls-with-name.a=http://a/"},
        {"eureka.server.renewal-percent-threshold=85", "eureka.server.enable-self-preservation=false", ""},
        {"eureka.server.peer-node-read-timeout-ms=0", PEERS "=http://localhost:8761/", PEERS "=http://a/"},
        {"eureka.dashboard.path=/a?", "eureka.dashboard.enabled=false", ""},
        {"management.endpoints.web.base-path=/a?", "management.server.port=-1", ""},
        {"eureka.client.service-url.b=b:1", "", "eureka.client.availability-zones.us-east-1=b"},
        {PEERS "=a:1", "eureka.client.availability-zones.us-east-1=b\neureka.client.service-url.b=http://b/",
         "eureka.client.availability-zones.us-east-1=b"},
        {"eureka.client.availability-zones.eu=${NONE}", "", "eureka.client.region=eu"},
        {"spring.datasource.password={cipher}a", "", "eureka.datacenter=${spring.datasource.password}"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        char text[256];
        snprintf(text, sizeof text, "%s\n%s", examples[i].value, examples[i].unused);
        config_put(PROPERTIES, text);
        assert_warned("the value is not used");
        snprintf(text, sizeof text, "%s\n%s", examples[i].value, examples[i].used);
        config_put(PROPERTIES, text);
        config_check(2);
    }
}

/* A Java server starts with each of these. */
TEST(a_bad_value_that_does_not_matter_gives_way_to_the_default)
{
    config_put(PROPERTIES, LISTS_ITSELF "eureka.instance.lease-renewal-interval-in-seconds=0\n"
                                        "eureka.client.registry-fetch-interval-seconds=0\n"
                                        "eureka.server.wait-time-in-ms-when-sync-empty=-1");
    assert_warned("lease-renewal-interval-in-seconds: \"0\" is not from 1s to 365d, so it is ignored");
    assert_int_equal(config.settings->instance_renewal_interval, 30000);
    assert_int_equal(config.settings->registry_fetch_interval, 30000);
}

TEST(any_password_may_be_in_a_lone_nodes_own_url)
{
    static const char *const passwords[] = {"hu@sh", "hu/sh", "hu#sh?", "hu,sh", "hu sh", "hu${sh}"};
    for (size_t i = 0; i < COUNT_OF(passwords); i++) {
        char text[256];
        snprintf(text, sizeof text, LOGIN PEERS "=http://ann:%s@localhost:8761/eureka/", passwords[i]);
        config_put(PROPERTIES, text);
        assert_prints(PEERS, "http://ann:******@localhost:8761/eureka/");
        assert_true(config.settings->names_only_itself);
        assert_null(strstr(config_check(0), "hu"));
        config_set_arguments(WORDS("--server.port=1"));
        assert_null(strstr(config_check(2), "hu"));
        config_set_arguments(WORDS(NULL));
    }
}

TEST(bootstrap_files_are_the_weakest_source)
{
    config_put("bootstrap.yml", "server.port: 9002\ninfo: {a: bootstrap, b: bootstrap}\nspring.profiles.active: p");
    config_put("etc/bootstrap-p.properties", LOGIN);
    config_put("etc/" YML, "info.a: application");
    assert_prints("server.port", "9002");
    config_set_arguments(WORDS("--config=etc/" YML));
    assert_prints("info.a", "application");
    assert_prints("info.b", "bootstrap");
    assert_users(1);
    assert_warned("etc/bootstrap-p.properties is read as the weakest source");
    config.input.env = WORDS("SPRING_CLOUD_BOOTSTRAP_ENABLED=true");
    assert_users(1);
    assert_int_equal(config.settings->warnings.count, 0);
    config.input.env = WORDS("SPRING_CLOUD_BOOTSTRAP_ENABLED=false");
    assert_prints("server.port", "8761");
}

TEST(a_bootstrap_files_choice_of_files_or_profiles_is_followed_or_refused)
{
    static const char *const choices[] = {"spring.config.name=login", "spring.config.location=login.properties",
                                          "spring.config.additional-location=login.properties",
                                          "spring.profiles.active=prod"};
    config_put("login.properties", LOGIN);
    config_put("application-prod.properties", LOGIN);
    config_put(YML, "spring.profiles.active: dev");
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        char flag[64];
        config_put("bootstrap.properties", choices[i]);
        config_set_arguments(WORDS(NULL));
        assert_refused("give it on the command line");
        snprintf(flag, sizeof flag, "--%s", choices[i]);
        config_set_arguments(WORDS(flag));
        assert_users(1);
        config_set_arguments(WORDS("--spring.cloud.bootstrap.enabled=false"));
        assert_users(0);
    }
    config_put(YML, "spring.profiles.active: prod");
    config_set_arguments(WORDS(NULL));
    assert_users(1);
}

TEST(a_file_that_the_config_flag_leaves_out_is_named_and_may_hold_no_protection)
{
    static const char *const paths[] = {"etc/" PROPERTIES,
                                        "etc/application-prod.properties",
                                        "etc/config/" PROPERTIES,
                                        "etc/config/a/" PROPERTIES,
                                        PROPERTIES,
                                        "config/" PROPERTIES};
    static const char *const protections[] = {LOGIN, "server.ssl.key-store=a", "spring.profiles.active=other",
                                              "spring.config.import=a.yml"};
    config_put("etc/" YML, "spring.profiles.active: prod\n---\nspring.config.activate.on-profile: prod");
    config_set_arguments(WORDS("--config=etc/" YML));
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        for (size_t p = 0; p < COUNT_OF(protections); p++) {
            config_put(paths[i], protections[p]);
            assert_refused("--config leaves this file out");
        }
        config_put(paths[i], "server.port=1\nspring.profiles.active=prod\n#---\nspring.profiles=other\n" LOGIN);
        assert_warned(".properties: not read");
        assert_int_equal(config.settings->warnings.count, 1);
        assert_prints("server.port", "8761");
        assert_int_equal(unlink(paths[i]), 0);
    }
    config_put("etc/config/" PROPERTIES, LOGIN);
    config_set_arguments(WORDS("--config=etc/"));
    assert_refused("--config leaves this file out");
    config_set_arguments(WORDS("--spring.config.location=etc/"));
    assert_users(0);
}

TEST(the_strongest_mention_of_an_import_counts)
{
    config_put("a.properties", "info.x=a");
    config_put("b.properties", "info.x=b");
    config_put(PROPERTIES, "spring.config.import=a.properties,b.properties,a.properties");
    assert_prints("info.x", "a");
    config_put(PROPERTIES, "spring.config.import=a.properties,b.properties\n#---\nspring.config.import=a.properties");
    assert_prints("info.x", "a");
}

TEST(an_imports_placeholders_are_filled_before_the_profiles_files_are_read)
{
    config_put("a.properties", "info.x=a");
    config_put("application-p.properties", "name=b");
    config_put(PROPERTIES, "spring.profiles.active=p\n#---\nspring.config.activate.on-profile=p\n"
                           "extension=properties\nspring.config.import=${name:a}.${extension}");
    assert_prints("info.x", "a");
}

TEST(an_import_can_name_its_encoding)
{
    config_put("x.properties", "info.x=é");
    config_put(PROPERTIES, "spring.config.import=x.properties[encoding=utf-8]");
    assert_prints("info.x", "é");
    assert_int_equal(config.settings->warnings.count, 0);
}

TEST(a_batch_can_hold_the_largest_registration)
{
    static const struct example examples[] = {
        {"muster.limits.registration=32MB", .expected = "peer-batch is raised to 67174400 bytes"},
        {"muster.limits.registration=32MB\nmuster.limits.peer-batch=1MB", .expected = "is raised to 67174400 bytes"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        set_up(&examples[i]);
        assert_warned(examples[i].expected);
        assert_int_equal(config.settings->limit_peer_batch, 67174400);
    }
}

TEST(the_check_ends_with_a_summary)
{
    config_put(PROPERTIES,
               LOGIN "server.port=9001\nserver.servlet.context-path=/r\nserver.ssl.key-store=" PROPERTIES "\n"
                     "management.server.port=9003\nmanagement.server.ssl.enabled=false\n"
                     "management.server.address=127.0.0.1\nmanagement.server.base-path=/m\n"
                     "management.endpoints.web.path-mapping.health=ping\nserver.http2.enabled=true\n"
                     "muster.users.ci.role=write\nmuster.users.ci.password=word\nmuster.users.ci.apps=a,b\n"
                     "muster.lease.multiplier=2\n" PEERS "=https://user:word@a/r/eureka/,https://b/r/eureka/");
    assert_string_equal(
        strstr(config_check(0), "\nSummary\n"),
        "\nSummary\n"
        "  Access:      HTTP Basic login as user, with the role admin\n"
        "               HTTP Basic login as ci, with the role write, for the applications a,b\n"
        "               without a login: only the health probes\n"
        "  Peers:       https://user:******@a/r/eureka/\n"
        "               https://b/r/eureka/ (has no login, so a peer with these settings refuses this node)\n"
        "  Ports:       HTTPS on every interface, port 9001: clients call /r/eureka/\n"
        "               HTTP on 127.0.0.1, port 9003: the actuator\n"
        "  Probes:      /m/actuator/ping, /m/actuator/ping/liveness and /m/actuator/ping/readiness, on the actuator's "
        "port\n"
        "  Unlike Java: see each warning above (1)\n"
        "               users, filters and settings in the server's Java code or inside its jar are not seen\n"
        "The configuration is valid.\n");
    config_put(PROPERTIES, PEERS "=http://localhost:8761/eureka/");
    assert_contains(
        config_check(0),
        "no login: anyone who can connect may read and change everything\n"
        "               if the Java server answers 401 without a login, set spring.security.user.name and .password\n"
        "  Peers:       none; the one service URL is this node's own\n");
    assert_int_equal(unlink(PROPERTIES), 0);
    assert_contains(config_check(0), "only this machine can connect; server.address changes that");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(a_login_is_found_in_every_source),
        IN_SCRATCH(a_platform_that_is_not_detected_or_is_switched_off_brings_nothing),
        IN_SCRATCH(an_index_makes_a_list_only_of_a_key_that_takes_one),
        IN_SCRATCH(protection_that_cannot_be_given_stops_the_start),
        IN_SCRATCH(a_source_on_some_server_stops_the_start_until_it_is_waived),
        IN_SCRATCH(a_bare_bcrypt_hash_is_checked_as_a_hash),
        IN_SCRATCH(what_would_differ_from_spring_draws_a_warning),
        IN_SCRATCH(what_muster_does_anyway_draws_no_warning),
        IN_SCRATCH(a_value_that_is_never_used_cannot_stop_the_start),
        IN_SCRATCH(a_bad_value_that_does_not_matter_gives_way_to_the_default),
        IN_SCRATCH(any_password_may_be_in_a_lone_nodes_own_url),
        IN_SCRATCH(bootstrap_files_are_the_weakest_source),
        IN_SCRATCH(a_bootstrap_files_choice_of_files_or_profiles_is_followed_or_refused),
        IN_SCRATCH(a_file_that_the_config_flag_leaves_out_is_named_and_may_hold_no_protection),
        IN_SCRATCH(the_strongest_mention_of_an_import_counts),
        IN_SCRATCH(an_imports_placeholders_are_filled_before_the_profiles_files_are_read),
        IN_SCRATCH(an_import_can_name_its_encoding),
        IN_SCRATCH(a_batch_can_hold_the_largest_registration),
        IN_SCRATCH(the_check_ends_with_a_summary),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
