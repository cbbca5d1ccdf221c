#include "summary.h"

#include <stdarg.h>
#include <stdio.h>

#include "bind.h"
#include "mask.h"

struct summary {
    struct arena *arena;
    const struct settings *settings;
    struct buf *out;
    const char *heading; /* to print before the next line, or "" */
};

__attribute__((format(printf, 2, 3))) static void line_print(struct summary *summary, const char *format, ...)
{
    struct errmsg line;
    va_list args;
    va_start(args, format);
    vsnprintf(line.text, sizeof line.text, format, args);
    va_end(args);
    buf_printf(summary->out, "  %-13s%s\n", summary->heading, mask_controls(summary->arena, line.text));
    summary->heading = "";
}

static const char *limit_text(struct arena *arena, const char *words, struct text_list list)
{
    return list.count > 0 ? arena_printf(arena, ", %s %s", words, list_join(arena, list)) : "";
}

static void access_print(struct summary *summary)
{
    const struct settings *settings = summary->settings;
    summary->heading = "Access:";
    if (settings->serves_tls && strcmp(settings->ssl_client_auth, "need") == 0)
        line_print(summary, "only with a client certificate from the trusted authorities");
    if (settings->user_count == 0) {
        line_print(summary, "no login: anyone who can connect may read and change everything");
        line_print(summary,
                   "if the Java server answers 401 without a login, set spring.security.user.name and .password");
        return;
    }
    for (const struct user_settings *user = settings->users; user < settings->users + settings->user_count; user++)
        line_print(summary, "HTTP Basic login as %s, with the role %s%s%s", user->name, user->role,
                   limit_text(summary->arena, "for the applications", user->apps),
                   limit_text(summary->arena, "changing only from", user->networks));
    if (strcmp(settings->anonymous_role, "none") == 0)
        line_print(summary, "without a login: only the health probes");
    else
        line_print(summary, "without a login: the role %s", settings->anonymous_role);
}

static const char *login_remark(const struct settings *settings, const char *url)
{
    bool needs_login = settings->user_count > 0 && strcmp(settings->anonymous_role, "peer") != 0 &&
                       strcmp(settings->anonymous_role, "admin") != 0;
    return needs_login && strchr(url, '@') == NULL ? " (has no login, so a peer with these settings refuses this node)"
                                                   : "";
}

/* The bindings have the URLs with every secret masked, also one that came through a placeholder. */
static void peers_print(struct summary *summary)
{
    const struct settings *settings = summary->settings;
    summary->heading = "Peers:";
    for (size_t i = 0; i < settings->service_urls.count && !settings->names_only_itself; i++) {
        const struct setting_pair *zone = &settings->service_urls.pairs[i];
        struct text_list urls = list_split(summary->arena, pair_binding(settings, ROW_service_urls, zone)->shown, ",");
        for (size_t u = 0; u < urls.count && zone_is_in_use(settings, zone->key); u++)
            line_print(summary, "%s%s", urls.items[u], login_remark(settings, urls.items[u]));
    }
    if (settings->use_dns)
        line_print(summary, "those in the TXT records of txt.%s.%s", settings->region, settings->dns_name);
    if (settings->dns_url != NULL)
        line_print(summary, "each address of %s", settings->store->bindings[ROW_dns_url]->shown);
    if (*summary->heading != '\0')
        line_print(summary, "none%s", settings->names_only_itself ? "; the one service URL is this node's own" : "");
    for (size_t i = 0; i < settings->remote_regions.count; i++) {
        const struct setting_pair *region = &settings->remote_regions.pairs[i];
        line_print(summary, "a read-only copy of the region %s, from %s", region->key,
                   pair_binding(settings, ROW_remote_regions, region)->shown);
    }
}

static const char *web_protocol(bool tls)
{
    return tls ? "HTTPS" : "HTTP";
}

static const char *listener_text(struct arena *arena, const char *protocol, const char *address, int64_t port)
{
    return arena_printf(arena, "%s on %s, %s", protocol, address != NULL ? address : "every interface",
                        port == 0 ? "a free port" : arena_printf(arena, "port %d", (int)port));
}

static void ports_print(struct summary *summary)
{
    const struct settings *settings = summary->settings;
    const struct actuator_settings *actuator = &settings->actuator;
    summary->heading = "Ports:";
    line_print(
        summary, "%s: clients call %s/eureka/",
        listener_text(summary->arena, web_protocol(settings->serves_tls), settings->listen_address, settings->port),
        settings->context_path);
    if (actuator->apart)
        line_print(summary, "%s: the actuator",
                   listener_text(summary->arena, web_protocol(actuator->serves_tls), actuator->address,
                                 settings->management_port));
    if (settings->serve_dns_port != 0)
        line_print(summary, "%s: APP.service.%s, with no login, for %s",
                   listener_text(summary->arena, "DNS", settings->serve_dns.address, settings->serve_dns_port),
                   settings->serve_dns.domain, list_join(summary->arena, settings->serve_dns_networks));

    summary->heading = "Probes:";
    const char *health = arena_printf(summary->arena, "%s%s", actuator->path, actuator->health);
    if (actuator->enabled)
        line_print(summary, "%s, %s/liveness and %s/readiness, on the %s port", *health != '\0' ? health : "/", health,
                   health, actuator->apart ? "actuator's" : "main");
    if (settings->probe_paths)
        line_print(summary, "%s/livez and %s/readyz, on the main port", settings->context_path, settings->context_path);
    if (*summary->heading != '\0')
        line_print(summary, "none, since the actuator is switched off");
}

static void checks_print(struct summary *summary)
{
    const struct settings *settings = summary->settings;
    summary->heading = "Checks:";
    for (const struct check_settings *check = settings->checks; check < settings->checks + settings->check_count;
         check++)
        line_print(summary, "%s, by %s, of %s, within %s", check->name, check->kind,
                   list_join(summary->arena, check->apps), list_join(summary->arena, settings->health_networks));
}

static void differences_print(struct summary *summary)
{
    const struct settings *settings = summary->settings;
    summary->heading = "Unlike Java:";
    if (settings->warnings.count > 0)
        line_print(summary, "see each warning above (%zu)", settings->warnings.count);
    if (row_property(settings, ROW_port) == NULL)
        line_print(summary, "server.port is not set, and Spring's default is 8080");
    if (settings->address == NULL && settings->listen_address != NULL)
        line_print(summary, "with no file and no peer, only this machine can connect; server.address changes that");
    if (settings->skip_remote_config)
        line_print(summary, "nothing is read from a config server or the like");
    if (settings->lease_multiplier < 2)
        line_print(summary, "a dead instance leaves sooner; muster.lease.multiplier=2 gives Java's timing");
    if (settings->rate_limiter_enabled)
        line_print(summary, "the rate limiter takes effect, for %s",
                   settings->rate_limiter_throttle_standard ? "every client" : "clients that send a name of their own");
    line_print(summary, "users, filters and settings in the server's Java code or inside its jar are not seen");
}

void summary_print(struct arena *arena, const struct settings *settings, struct buf *out)
{
    struct summary summary = {arena, settings, out, ""};
    buf_add_text(out, "\nSummary\n");
    access_print(&summary);
    peers_print(&summary);
    ports_print(&summary);
    checks_print(&summary);
    differences_print(&summary);
}
