#include "reload.h"

#include "muster/base/log.h"
#include "muster/base/text.h"

void apply_log_settings(const struct settings *settings)
{
    static const struct {
        const char *name;
        enum log_level level;
    } levels[] = {{"info", LOG_LEVEL_INFO},
                  {"warn", LOG_LEVEL_WARN},
                  {"error", LOG_LEVEL_ERROR},
                  {"fatal", LOG_LEVEL_ERROR},
                  {"off", LOG_LEVEL_OFF}};
    enum log_level level = LOG_LEVEL_DEBUG;
    for (size_t i = 0; i < COUNT_OF(levels); i++)
        if (strcmp(settings->log_level, levels[i].name) == 0)
            level = levels[i].level;
    log_configure(level, strcmp(settings->log_format, "json") == 0 ? LOG_FORMAT_JSON : LOG_FORMAT_TEXT);
    for (size_t i = 0; i < settings->warnings.count; i++)
        log_warn("%s", settings->warnings.items[i]);
}

static void warn_of_restart(void *ctx, const char *name)
{
    (void)ctx;
    log_warn("%s has changed, but takes effect only at a restart", name);
}

/* A file that was cut short must not switch protection off. */
static enum err reload_security(struct daemon *daemon, const struct settings *fresh, struct errmsg *why)
{
    if (daemon->serving.has_users && fresh->user_count == 0)
        return err_set(why, ERR_INVALID, "no user is left; opening the node to everyone takes a restart");
    if (fresh->serves_tls != daemon->settings->serves_tls)
        return err_set(why, ERR_INVALID, "switching TLS on or off takes a restart");
    if (strcmp(fresh->ssl_client_auth, daemon->settings->ssl_client_auth) != 0)
        return err_set(why, ERR_INVALID, "changing server.ssl.client-auth takes a restart");
    struct security security;
    enum err rc = security_load(&security, fresh, daemon->trust, why);
    if (rc == ERR_OK) {
        daemon->serving.has_users = fresh->user_count > 0;
        serving_secure(&daemon->serving, &security);
    }
    security_release(&security);
    return rc;
}

/* All that can be wrong with the settings shows before anything is replaced. */
static enum err reload_security_and_checks(struct daemon *daemon, const struct settings *fresh, struct errmsg *why)
{
    struct health health;
    enum err rc = health_load(&health, fresh, why);
    if (rc == ERR_OK && (rc = reload_security(daemon, fresh, why)) == ERR_OK)
        rc = health_apply(&health, daemon->node.checks, daemon->prober, why);
    health_release(&health);
    return rc;
}

void reload_settings(struct daemon *daemon)
{
    struct settings *fresh = NULL;
    struct errmsg why;
    if (settings_load(&daemon->input, &fresh, &why) == ERR_OK &&
        reload_security_and_checks(daemon, fresh, &why) == ERR_OK) {
        apply_log_settings(fresh);
        registry_set_lease_multiplier(daemon->node.registry, fresh->lease_multiplier, clock_now());
        settings_need_restart(daemon->settings, fresh, warn_of_restart, NULL);
        log_info("reloaded the settings");
    } else {
        log_error("the reload failed, so the old settings stay: %s", why.text);
    }
    settings_free(fresh);
    supervisor_trigger(daemon->supervisor, TASK_PEER_REFRESH);
}
