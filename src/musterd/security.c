#include "security.h"

static void join(struct buf *out, struct text_list list)
{
    for (size_t i = 0; i < list.count; i++)
        buf_printf(out, "%s%s", i > 0 ? "," : "", list.items[i]);
}

static enum err add_user(struct http_policy *policy, const struct user_settings *user, struct errmsg *why)
{
    struct buf apps = {0}, networks = {0};
    join(&apps, user->apps);
    join(&networks, user->networks);
    struct http_user_options options = {.name = user->name,
                                        .password = user->password,
                                        .previous_password = user->previous_password,
                                        .apps = apps.data,
                                        .networks = networks.data};
    http_role_parse(user->role, &options.role);
    enum err rc = apps.failed || networks.failed ? err_nomem(why) : http_policy_add_user(policy, &options, why);
    if (rc == ERR_INVALID)
        err_write(why, "%s: %s", user->origin, why->text);
    buf_free(&apps);
    buf_free(&networks);
    return rc;
}

static enum err load_policy(struct security *security, const struct settings *settings, struct errmsg *why)
{
    enum http_role anonymous = HTTP_ROLE_NONE;
    http_role_parse(settings->anonymous_role, &anonymous);
    enum err rc = (security->policy = http_policy_new(anonymous)) != NULL ? ERR_OK : err_nomem(why);
    for (size_t i = 0; rc == ERR_OK && i < settings->user_count; i++)
        rc = add_user(security->policy, &settings->users[i], why);
    return rc;
}

static struct credential_files server_files(const struct settings *settings)
{
    if (!settings->ssl_enabled)
        return (struct credential_files){0};
    return (struct credential_files){
        .certificate = settings->ssl_certificate,
        .private_key = settings->ssl_private_key,
        .key_password = settings->ssl_key_password,
        .trust_certificate = settings->ssl_trust_certificate,
        .key_store = settings->ssl_key_store,
        .key_store_password = settings->ssl_key_store_password,
        .key_alias = settings->ssl_key_alias,
        .trust_store = settings->ssl_trust_store,
        .trust_store_password = settings->ssl_trust_store_password,
    };
}

static struct credential_files client_files(const struct settings *settings)
{
    if (!settings->client_tls_enabled)
        return server_files(settings);
    return (struct credential_files){
        .key_password = settings->client_key_password,
        .key_store = settings->client_key_store,
        .key_store_password = settings->client_key_store_password,
        .trust_store = settings->client_trust_store,
        .trust_store_password = settings->client_trust_store_password,
    };
}

static enum http_client_auth client_auth(const struct settings *settings)
{
    if (strcmp(settings->ssl_client_auth, "need") == 0)
        return HTTP_CLIENT_AUTH_NEED;
    return strcmp(settings->ssl_client_auth, "want") == 0 ? HTTP_CLIENT_AUTH_WANT : HTTP_CLIENT_AUTH_NONE;
}

enum err security_load(struct security *security, const struct settings *settings, struct transport_trust *trust,
                       struct errmsg *why)
{
    *security = (struct security){0};
    struct credential_files server = server_files(settings), client = client_files(settings);
    enum err rc = load_policy(security, settings, why);
    if (rc != ERR_OK)
        return rc;
    if (settings->serves_tls)
        rc = http_tls_load(&server, client_auth(settings), &security->tls, why);
    if (rc == ERR_OK)
        rc = transport_trust_load(trust, &client, why);
    if (rc != ERR_OK)
        settings_blame_path(settings, why);
    return rc;
}

void security_release(struct security *security)
{
    http_policy_unref(security->policy);
    http_tls_unref(security->tls);
}

enum err security_verify(const struct settings *settings, struct errmsg *why)
{
    struct security security = {0};
    struct transport_trust *trust = transport_trust_new();
    enum err rc = trust != NULL ? security_load(&security, settings, trust, why) : err_nomem(why);
    security_release(&security);
    transport_trust_free(trust);
    return rc;
}
