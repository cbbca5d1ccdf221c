#include "foreign.h"

#include <stdio.h>

#include "muster/base/text.h"
#include "names.h"

#define LOADER(prefix, names) {FOREIGN_LOADER, prefix, names, NULL, NULL}
#define UNNEEDED(prefix, names, reason) {FOREIGN_UNNEEDED, prefix, names, reason, NULL}
#define PROTECTION(prefix, names, reason, off_switch) {FOREIGN_PROTECTION, prefix, names, reason, off_switch}

/* The first match counts. */
static const struct foreign_keys table[] = {
    LOADER("spring.", "profiles profiles.active profiles.include profiles.default profiles.group.* config.import "
                      "config.activate.on-profile config.activate.on-cloud-platform"),

    PROTECTION("server.ssl.", "bundle server-name-bundles*",
               "SSL bundles are not read; name the files in server.ssl.certificate or server.ssl.key-store",
               "server.ssl.enabled"),
    PROTECTION("server.ssl.", "ciphers", "the ciphers cannot be narrowed; remove this to accept those of GnuTLS",
               "server.ssl.enabled"),
    PROTECTION("management.server.ssl.", "*", "the management port has no TLS settings of its own",
               "management.server.ssl.enabled"),
    PROTECTION("",
               "spring.security.oauth2.* spring.security.saml2.* security.oauth2.* eureka.client.oauth2.* "
               "spring.ldap.*",
               "Muster has HTTP Basic and mutual TLS only; see muster.users", NULL),
    PROTECTION("", "security.require-ssl", "set up TLS with server.ssl, and remove this", NULL),
    PROTECTION("keycloak.", "security-constraints*", "Muster has HTTP Basic and mutual TLS only; see muster.users",
               "keycloak.enabled"),
    PROTECTION("spring.cloud.config.", "fail-fast",
               "Muster cannot read a config server; put those settings in a file or the environment",
               "spring.cloud.config.enabled"),

    UNNEEDED("eureka.",
             "server.renewal-threshold-update-interval-ms server.expected-client-renewal-interval-seconds "
             "server.expected-number-of-renews-per-min server.default-open-for-traffic-count "
             "instance.registry.*",
             "the guard judges each lease by its own renewal interval"),
    UNNEEDED("eureka.server.", "eviction-interval-timer-in-ms",
             "leases are swept every muster.eviction.interval, so that instances leave on time"),
    UNNEEDED("eureka.server.",
             "use-read-only-response-cache response-cache-update-interval-ms "
             "response-cache-auto-expiration-in-seconds initial-capacity-of-response-cache "
             "delta-retention-timer-interval-in-ms",
             "every read shows the latest change"),
    UNNEEDED("eureka.server.", "registry-sync-retries registry-sync-retry-wait-ms",
             "the first copy is tried for until muster.startup.max-wait, and repair goes on after that"),
    UNNEEDED("eureka.server.", "sync-when-timestamp-differs experimental.*",
             "Muster always validates registrations and reconciles differing copies"),
    UNNEEDED("eureka.server.",
             "peer-node-total-connections peer-node-total-connections-per-host "
             "peer-node-connection-idle-timeout-seconds max-threads-for-peer-replication "
             "max-threads-for-status-replication max-elements-in-status-replication-pool "
             "remote-region-fetch-thread-pool-size remote-region-total-connections "
             "remote-region-total-connections-per-host remote-region-connection-idle-timeout-seconds",
             "each peer and region has its own connection and worker"),
    UNNEEDED("eureka.server.", "min-available-instances-for-peer-replication",
             "each peer's health is shown at /muster/v1/cluster"),
    UNNEEDED("eureka.server.", "remote-region-trust-store remote-region-trust-store-password",
             "regions are called with the TLS settings for peers"),
    UNNEEDED("eureka.",
             "server.g-zip-content-from-remote-region server.json-codec-name server.xml-codec-name "
             "client.escape-char-replacement client.dollar-replacement",
             "Muster writes Eureka's default formats, and negotiates compression"),
    UNNEEDED("eureka.server.",
             "a-w-s-access-id a-w-s-secret-key binding-strategy prime-aws-replica-connections e-i-p-* "
             "route53-* use-aws-asg-api list-auto-scaling-groups-role-name a-s-g-*",
             "Muster makes no calls to AWS"),
    UNNEEDED("eureka.server.",
             "enable-replicated-request-compression log-identity-headers batch-replication "
             "number-of-replication-retries peer-eureka-status-refresh-time-interval-ms "
             "remote-region-urls min-threads-for-peer-replication min-threads-for-status-replication "
             "max-idle-thread-*",
             "it has no effect on a Spring server either"),
    UNNEEDED("eureka.client.", "enabled", "replication does not depend on it"),
    UNNEEDED("eureka.client.", "prefer-same-zone-eureka", "every peer of the region is sent every change"),
    UNNEEDED(
        "eureka.client.",
        "should-unregister-on-shutdown should-enforce-registration-at-init "
        "disable-delta filter-only-up-instances instance-info-replication-interval-seconds "
        "initial-instance-info-replication-interval-seconds eureka-server-connect-timeout-seconds "
        "eureka-server-read-timeout-seconds eureka-server-total-connections* eureka-connection-idle-timeout-seconds "
        "eureka-service-url-poll-interval-seconds heartbeat-executor-* cache-refresh-executor-* transport.* "
        "healthcheck.* refresh.* on-demand-update-status-change g-zip-content log-delta-diff allow-redirects "
        "fetch-remote-regions-registry jersey.* restclient.* webclient.* rest-template-timeout.*",
        "it tunes the client inside a Java server, and Muster has none"),
    UNNEEDED("eureka.instance.",
             "home-page-url* status-page-url* health-check-url* secure-health-check-url "
             "initial-status instance-enabled-onit app-group-name a-s-g-name namespace",
             "the node's own listing follows from its address and state"),

    UNNEEDED("server.ssl.", "protocol enabled-protocols", "Muster speaks TLS 1.2 and later"),
    UNNEEDED("server.ssl.", "key-store-provider trust-store-provider", "stores are read as PKCS#12 files"),
    UNNEEDED("spring.ssl.", "*", "SSL bundles are not read, and nothing here uses one"),
    UNNEEDED("", "spring.security.user.roles security.user.role security.user.roles", "this user is always an admin"),
    UNNEEDED("server.", "compression.*", "listings are compressed whenever the client accepts it"),
    UNNEEDED("server.", "shutdown", "a stop is always graceful"),
    UNNEEDED("server.",
             "tomcat.* jetty.* undertow.* netty.* servlet.session.* servlet.encoding.* error.* http2.* "
             "forward-headers-strategy use-forward-headers max-http-* connection-timeout server-header",
             "there is no servlet container; see muster.limits and muster.http"),
    UNNEEDED("", "logging.* debug trace", "logs go to stderr; see logging.level.root and muster.log.format"),
    UNNEEDED("management.", "port address context-path",
             "Spring Boot dropped this name; see management.server.port, .address and "
             "management.endpoints.web.base-path"),
    UNNEEDED("", "management.* endpoints.*", "the actuator has health, info and prometheus, and nothing else"),
    UNNEEDED("spring.", "cloud.config.*", "Muster reads no config server"),
    UNNEEDED("spring.", "config.name config.location config.additional-location",
             "it counts only on the command line or in the environment"),
    UNNEEDED("spring.",
             "main.* cloud.* freemarker.* thymeleaf.* jackson.* mvc.* web.* jmx.* output.* banner.* boot.* "
             "devtools.* autoconfigure.* lifecycle.* threads.* messages.* http.* servlet.* resources.* aop.* "
             "datasource.* jpa.* rabbitmq.* kafka.* zipkin.* sleuth.* task.* docker.* application.version "
             "application.admin.* config.use-legacy-processing",
             "it configures a part of Spring that Muster does not have"),
    UNNEEDED("", "ribbon.* hystrix.* feign.* springdoc.* jhipster.* encrypt.* jasypt.*",
             "it configures a Java library that Muster does not have"),
};

static bool names_include(const char *names, const char *name, bool variable)
{
    while (*names != '\0') {
        char pattern[96];
        size_t len = strcspn(names, " ");
        bool open = names[len - 1] == '*';
        snprintf(pattern, sizeof pattern, "%.*s", (int)(len - open), names);
        const char *rest = (variable ? variable_after : name_after)(name, pattern);
        if (rest != NULL && (open || *rest == '\0'))
            return true;
        names += len + (names[len] == ' ');
    }
    return false;
}

const struct foreign_keys *foreign_find(const char *name, bool variable)
{
    for (const struct foreign_keys *keys = table; keys < table + COUNT_OF(table); keys++) {
        const char *rest = (variable ? variable_after : name_after)(name, keys->prefix);
        if (rest != NULL && names_include(keys->names, rest, variable))
            return keys;
    }
    return NULL;
}
