/* Checks the settings of users and TLS together. */
#include "steps.h"

#include <errno.h>
#include <fnmatch.h>
#include <unistd.h>

#include "bind.h"
#include "files.h"
#include "foreign.h"
#include "mask.h"
#include "muster/base/text.h"
#include "names.h"
#include "placeholders.h"
#include "values.h"

#define HASH_LENGTH_MIN 32

static const char *password_from_file(struct config_load *load, const struct property *at, const char *path)
{
    struct buf text = {0};
    struct errmsg why;
    if (file_read_whole(path, &text, &why) != ERR_OK)
        load_problem(load, at, "%s", why.text);
    else if (strlen(buf_text(&text)) != text.len || !text_is_utf8(buf_text(&text), text.len))
        load_problem(load, at, "%s is not UTF-8 text", path);
    while (text.len > 0 && strchr("\r\n", text.data[text.len - 1]) != NULL)
        text.len--;
    const char *password = text_skip_bom(arena_take(load->arena, &text));
    if (strpbrk(password, "\r\n") != NULL || strcmp(password, arena_trim(load->arena, password, strlen(password))) != 0)
        load_warning(load, at, "%s has a second line or a space at an end, which counts as part of the password", path);
    return password;
}

/* A hash must never serve as the password itself. One without an {id} is a hash to a server with an encoder in its
 * Java code. */
static const char *password_check(struct config_load *load, const struct property *at, const char *password)
{
    static const char *const hashes[] = {"{pbkdf2", "{scrypt",  "{argon2",  "{sha256}", "{SHA-",   "{MD4}",
                                         "{MD5}",   "{ldap}",   "{cipher}", "$argon2",  "$pbkdf2", "$apr1$",
                                         "$e0801$", "$100801$", "$s0$",     "$5$",      "$6$",     "$y$"};
    password = password != NULL ? password : "";
    for (size_t i = 0; i < COUNT_OF(hashes); i++)
        if (text_starts_with(password, hashes[i]) && (*password == '{' || strlen(password) >= HASH_LENGTH_MIN))
            load_problem(load, at,
                         "the password is encoded in a way that Muster cannot check; use {bcrypt}, "
                         "or put {noop} before plain text");
    if (*password == '\0' || strcmp(password, "{noop}") == 0)
        load_problem(load, at, "the user has no password");
    if (fnmatch("$2[abxy]$[0-9][0-9]$*", password, 0) != 0 && fnmatch("$2$[0-9][0-9]$*", password, 0) != 0)
        return password;
    load_warning(load, at, "is checked as a bcrypt hash; put {bcrypt} before it, or {noop} if it is the password");
    return arena_printf(load->arena, "{bcrypt}%s", password);
}

static const struct property *pair_property(struct config_load *load, enum row_id id, const struct setting_pair *pair)
{
    return pair_binding(load->settings, id, pair)->property;
}

/* An empty list would lift the limit that it was meant to set. */
static struct text_list user_limit(struct config_load *load, enum row_id id, const struct setting_pair *pair)
{
    if (pair == NULL)
        return (struct text_list){0};
    const struct property *at = pair_property(load, id, pair);
    if (pair->list.count == 0)
        load_problem(load, at, "is empty; leave it out for no limit");
    if (id == ROW_user_networks)
        networks_parse(load, at, pair->list);
    return pair->list;
}

static void user_set_password(struct config_load *load, struct user_settings *user, const struct property *at,
                              const char *password)
{
    user->password = password_check(load, at, password);
    user->origin = mask_controls(load->arena, property_place(load->arena, at));
}

/* The password that one of two settings gives, itself or as a file; NULL if neither does. `*at` becomes that setting.
 */
static const char *given_password(struct config_load *load, enum row_id plain_id, const struct setting_pair *plain,
                                  enum row_id file_id, const struct setting_pair *file, const struct property **at)
{
    if (file != NULL && *file->text != '\0') {
        *at = pair_property(load, file_id, file);
        if (plain != NULL && *plain->text != '\0')
            load_problem(load, *at, "the user has a %s too; keep one of them", strrchr(rows[plain_id].name, '.') + 1);
        return password_from_file(load, *at, file->text);
    }
    if (plain != NULL)
        *at = pair_property(load, plain_id, plain);
    return plain != NULL ? plain->text : NULL;
}

/* An empty one is none, so that a placeholder or a mounted file can stay in place between changes. */
static void user_set_previous_password(struct config_load *load, struct user_settings *user, const struct property *at,
                                       const char *password)
{
    if (!text_is_empty(password))
        user->previous_password = password_check(load, at, password);
}

/* The role, `at`, is blamed if there is no password at all. */
static void user_find_passwords(struct config_load *load, struct user_settings *user, const struct property *at)
{
    const struct settings *settings = load->settings;
    const char *password =
        given_password(load, ROW_user_passwords, map_find(&settings->user_passwords, user->name),
                       ROW_user_password_files, map_find(&settings->user_password_files, user->name), &at);
    user_set_password(load, user, at, password);
    password = given_password(
        load, ROW_user_previous_passwords, map_find(&settings->user_previous_passwords, user->name),
        ROW_user_previous_password_files, map_find(&settings->user_previous_password_files, user->name), &at);
    user_set_previous_password(load, user, at, password);
}

static void user_add(struct config_load *load, const struct property *at, struct user_settings user)
{
    struct settings *settings = load->settings;
    if (user.name == NULL || strchr(user.name, ':') != NULL)
        load_problem(load, at, "a user needs a name, and one without a colon");
    else
        settings->users[settings->user_count++] = user;
}

static void named_user_add(struct config_load *load, const struct setting_pair *role)
{
    const struct settings *settings = load->settings;
    const struct property *at = pair_property(load, ROW_user_roles, role);
    struct user_settings user = {.name = role->key, .role = role->text};
    user_find_passwords(load, &user, at);
    user.apps = user_limit(load, ROW_user_apps, map_find(&settings->user_apps, user.name));
    user.networks = user_limit(load, ROW_user_networks, map_find(&settings->user_networks, user.name));
    user_add(load, at, user);
}

/* A name alone is refused: Spring makes up a password for it, and so is not open. */
static void admin_add(struct config_load *load)
{
    const struct settings *settings = load->settings;
    const struct property *at = row_property(settings, ROW_admin_password);
    const struct property *previous = row_property(settings, ROW_admin_previous_password);
    if (at == NULL && (at = row_property(settings, ROW_admin_name)) == NULL && (at = previous) == NULL)
        return;
    if (settings->admin_name != NULL && map_find(&settings->user_roles, settings->admin_name) != NULL)
        load_problem(load, at, "muster.users has a user of the same name");
    struct user_settings user = {.name = settings->admin_name, .role = "admin"};
    user_set_password(load, &user, at, settings->admin_password);
    user_set_previous_password(load, &user, previous, settings->admin_previous_password);
    user_add(load, at, user);
}

static void refuse_without_role(struct config_load *load, enum row_id id, const struct setting_map *map)
{
    for (size_t i = 0; i < map->count; i++)
        if (map_find(&load->settings->user_roles, map->pairs[i].key) == NULL)
            load_problem(load, pair_property(load, id, &map->pairs[i]), "the user has no role (%s)",
                         rows[ROW_user_roles].choices);
}

static void users_derive(struct config_load *load)
{
    struct settings *settings = load->settings;
    settings->users = arena_alloc(load->arena, (settings->user_roles.count + 1) * sizeof *settings->users);
    if (settings->users == NULL)
        return;
    admin_add(load);
    for (size_t i = 0; i < settings->user_roles.count; i++)
        named_user_add(load, &settings->user_roles.pairs[i]);
    refuse_without_role(load, ROW_user_passwords, &settings->user_passwords);
    refuse_without_role(load, ROW_user_password_files, &settings->user_password_files);
    refuse_without_role(load, ROW_user_previous_passwords, &settings->user_previous_passwords);
    refuse_without_role(load, ROW_user_previous_password_files, &settings->user_previous_password_files);
    refuse_without_role(load, ROW_user_apps, &settings->user_apps);
    refuse_without_role(load, ROW_user_networks, &settings->user_networks);
}

/* A login in the URLs shows that the nodes ask for one. */
static void url_logins_review(struct config_load *load, enum row_id id)
{
    for (const struct binding *each = load->settings->store->bindings[id]; each != NULL; each = each->next)
        if (strchr(each->shown, '@') != NULL)
            load_warning(load, each->property,
                         "has a login, but no user is set, so this node is open to all; if the Java server had its "
                         "users in code, set spring.security.user.name and .password");
}

/* Spring Security asks for a login even if its keys are misspelt or misplaced: it makes up a password. */
static bool hints_at_login(struct config_load *load, struct property *property)
{
    /* A variable's name has no dots, and may be another program's. */
    static const char *const patterns[] = {"spring.security.*",   "*security.user.*",       "security.basic.*",
                                           "springsecurityuser*", "springsecuritypassword", "*securitybasicenabled",
                                           "securityuserrole*"};
    const struct foreign_keys *keys = foreign_find(property->name, false);
    if (property->row != NULL || property->implied || (keys != NULL && keys->kind == FOREIGN_REFUSED))
        return false;
    const char *name = name_canonical(load->arena, property->name);
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        if (fnmatch(patterns[i], name, 0) != 0)
            continue;
        const char *text = property_resolve(load, property).text;
        /* YAML reads an unquoted {word} as a key without a value. */
        return *text != '\0' ? !value_is_false(load->arena, text) : strstr(name, ".password.") != NULL;
    }
    return false;
}

/* Signs that the Java server asked for a login. */
static void open_node_review(struct config_load *load)
{
    bool meant_open = sources_switch_off(load, "security.basic.enabled") ||
                      sources_switch_off(load, "spring.security.basic.enabled") ||
                      sources_switch_off(load, "spring.security.enabled");
    for (const struct source *source = load->strongest; source != NULL && !meant_open; source = source->weaker)
        for (struct property *each = source->properties; each != NULL; each = each->hh.next)
            if (hints_at_login(load, each) &&
                (source == load->environment || sources_find_list(load, each->name) == each))
                load_problem(load, each, "asks for logins, so it needs %s; to run open, remove it",
                             rows[ROW_admin_password].name);
    url_logins_review(load, ROW_service_urls);
    url_logins_review(load, ROW_my_url);
    url_logins_review(load, ROW_dns_url);
}

static void require_readable(struct config_load *load, enum row_id id, const char *path)
{
    if (path != NULL && access(path, R_OK) != 0) {
        const char *cause = strerrordesc_np(errno);
        load_problem(load, row_property(load->settings, id), "cannot read %s: %s", path, cause);
    }
}

static void refuse_if_given(struct config_load *load, enum row_id id, const char *needs)
{
    const struct property *property = row_property(load->settings, id);
    if (property != NULL)
        load_problem(load, property, "needs %s", needs);
}

/* Any of these switches Spring's TLS on, even if it is empty. The authorities may be just for calling peers. */
static void plain_node_review(struct config_load *load)
{
    static const char *const keys[] = {"enabled",        "bundle",
                                       "certificate",    "certificate-private-key",
                                       "key-store",      "key-store-password",
                                       "key-store-type", "key-store-provider",
                                       "key-alias",      "key-password",
                                       "protocol",       "enabled-protocols"};
    struct property *bundle = sources_find(load, "server.ssl.bundle");
    if (bundle != NULL && *property_resolve(load, bundle).text != '\0')
        return; /* its verdict refuses it */
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const struct property *property = sources_find_list(load, arena_printf(load->arena, "server.ssl.%s", keys[i]));
        if (property != NULL) {
            load_problem(load, property,
                         "needs server.ssl.certificate or server.ssl.key-store to name a file; "
                         "server.ssl.enabled=false serves plain HTTP");
            return;
        }
    }
}

/* An https URL with the node's own port shows that the nodes served TLS. */
static void url_schemes_review(struct config_load *load, enum row_id id)
{
    const char *pattern = arena_printf(load->arena, "https://*:%d/*", (int)load->settings->port);
    for (const struct binding *each = load->settings->store->bindings[id]; each != NULL; each = each->next)
        if (fnmatch(pattern, arena_printf(load->arena, "%s/", each->shown), FNM_CASEFOLD) == 0)
            load_warning(load, each->property,
                         "has https and this node's port, but this node serves plain HTTP; if the Java server had TLS "
                         "in code, set server.ssl.key-store");
}

static void listener_tls_check(struct config_load *load)
{
    static const char identity[] = "server.ssl.certificate or server.ssl.key-store";
    const struct settings *settings = load->settings;
    bool asks_clients = strcmp(settings->ssl_client_auth, "none") != 0;
    if (!settings->serves_tls)
        plain_node_review(load);
    if (asks_clients && !settings->serves_tls)
        refuse_if_given(load, ROW_ssl_client_auth, identity);
    else if (asks_clients && settings->ssl_trust_certificate == NULL && settings->ssl_trust_store == NULL)
        refuse_if_given(load, ROW_ssl_client_auth, "server.ssl.trust-certificate or server.ssl.trust-store");
    if (settings->ssl_private_key == NULL)
        refuse_if_given(load, ROW_ssl_certificate, rows[ROW_ssl_private_key].name);
    require_readable(load, ROW_ssl_certificate, settings->ssl_certificate);
    require_readable(load, ROW_ssl_private_key, settings->ssl_private_key);
    require_readable(load, ROW_ssl_trust_certificate, settings->ssl_trust_certificate);
    require_readable(load, ROW_ssl_key_store, settings->ssl_key_store);
    require_readable(load, ROW_ssl_trust_store, settings->ssl_trust_store);

    struct property *versions = settings->serves_tls ? sources_find_list(load, "server.ssl.enabled-protocols") : NULL;
    struct text_list allowed = property_list(load, versions);
    if (allowed.count > 0 && !list_has(allowed, "TLSv1.2"))
        load_problem(load, versions, "Muster speaks TLS 1.2 and later, and cannot be kept from 1.2");
}

static void tls_derive(struct config_load *load)
{
    struct settings *settings = load->settings;
    if (settings->ssl_enabled && load->arena->failure == ERR_OK) {
        settings->serves_tls = settings->ssl_certificate != NULL || settings->ssl_key_store != NULL;
        listener_tls_check(load);
    }
    if (!settings->serves_tls) {
        url_schemes_review(load, ROW_service_urls);
        url_schemes_review(load, ROW_my_url);
    }
    if (settings->client_tls_enabled) {
        require_readable(load, ROW_client_key_store, settings->client_key_store);
        require_readable(load, ROW_client_trust_store, settings->client_trust_store);
    }
}

/* As a browser sends it: with no slash at the end, and without the scheme's own port. NULL if it is no origin. */
static const char *origin_from(struct arena *arena, const char *text)
{
    const char *host = strstr(text, "://");
    if (host == NULL || host == text)
        return strcmp(text, "*") == 0 ? text : NULL;
    host += strlen("://");
    const char *end = host + strspn(host, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:[]");
    if (end == host || end[*end == '/'] != '\0')
        return NULL;
    const char *origin = arena_copy(arena, text, (size_t)(end - text));
    bool own_port =
        fnmatch("http://*:80", origin, FNM_CASEFOLD) == 0 || fnmatch("https://*:443", origin, FNM_CASEFOLD) == 0;
    return own_port ? arena_copy(arena, origin, (size_t)(strrchr(origin, ':') - origin)) : origin;
}

static void origins_derive(struct config_load *load)
{
    struct text_list given = load->settings->cors_origins, origins = {0};
    for (size_t i = 0; i < given.count; i++) {
        const char *origin = origin_from(load->arena, given.items[i]);
        if (origin != NULL)
            list_add(load->arena, &origins, origin);
        else
            load_problem(
                load, row_property(load->settings, ROW_cors_origins),
                "item %zu is neither * nor an origin, such as https://ops.example.com:8443, with no path or wildcard",
                i + 1);
    }
    load->settings->cors_origins = origins;
}

void access_derive(struct config_load *load)
{
    users_derive(load);
    if (load->settings->user_count == 0)
        open_node_review(load);
    origins_derive(load);
    tls_derive(load);
}
