/* What SIGHUP does: reads the settings again, and applies those that can change while the node runs. */
#include "node.h"

static void warn_of_restart(void *ctx, const char *name)
{
    (void)ctx;
    log_warn("%s has changed, but takes effect only at a restart", name);
}

/* A file that was cut short must not switch protection off. */
static enum err reload_security(struct node *node, const struct settings *fresh, struct errmsg *why)
{
    if (node->has_users && fresh->user_count == 0)
        return err_set(why, ERR_INVALID, "no user is left; opening the node to everyone takes a restart");
    if (fresh->serves_tls != node->settings->serves_tls)
        return err_set(why, ERR_INVALID, "switching TLS on or off takes a restart");
    if (strcmp(fresh->ssl_client_auth, node->settings->ssl_client_auth) != 0)
        return err_set(why, ERR_INVALID, "changing server.ssl.client-auth takes a restart");
    struct security security;
    enum err rc = security_load(&security, fresh, node->trust, why);
    if (rc == ERR_OK) {
        node->has_users = fresh->user_count > 0;
        serving_secure(node, &security);
    }
    security_release(&security);
    return rc;
}

void node_reload(struct node *node)
{
    struct settings *fresh = NULL;
    struct errmsg why;
    if (settings_load(&node->input, &fresh, &why) == ERR_OK && reload_security(node, fresh, &why) == ERR_OK) {
        journal_configure(fresh);
        settings_need_restart(node->settings, fresh, warn_of_restart, NULL);
        log_info("reloaded the settings");
    } else {
        log_error("the reload failed, so the old settings stay: %s", why.text);
    }
    settings_free(fresh);
    supervisor_trigger(node->supervisor, TASK_PEER_REFRESH);
}
