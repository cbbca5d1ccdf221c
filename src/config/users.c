/* The users that follow from the rows of access. Half a set-up stops the start, and never leaves a node open. */
#include <arpa/inet.h>

#include "file.h"
#include "mask.h"
#include "muster/base/text.h"
#include "placeholders.h"
#include "source.h"

static const char *password_from_file(struct load *load, const struct property *at, const char *path)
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

/* Spring's {id} names a hash, which must never serve as the password itself. */
static const char *password_check(struct load *load, const struct property *at, const char *password)
{
    static const char *const hashes[] = {"{pbkdf2", "{scrypt", "{argon2", "{sha256}", "{SHA-",
                                         "{MD4}",   "{MD5}",   "{ldap}",  "{cipher}"};
    password = password != NULL ? password : "";
    for (size_t i = 0; i < COUNT_OF(hashes); i++)
        if (text_starts_with(password, hashes[i]))
            load_problem(load, at, "the password is encoded in a way that Muster cannot check; use {bcrypt}");
    if (*password == '\0' || strcmp(password, "{noop}") == 0)
        load_problem(load, at, "the user has no password");
    return password;
}

static bool is_network(struct arena *arena, const char *text)
{
    size_t len = strcspn(text, "/");
    bool six = strchr(text, ':') != NULL;
    struct in6_addr address;
    int64_t bits = 0;
    return inet_pton(six ? AF_INET6 : AF_INET, arena_copy(arena, text, len), &address) == 1 &&
           (text[len] == '\0' || text_to_int(text + len + 1, &bits)) && bits >= 0 && bits <= (six ? 128 : 32);
}

static const struct property *entry_property(struct load *load, enum row_id id, const struct setting_entry *entry)
{
    return entry_binding(load->settings, id, entry)->property;
}

/* An empty list would lift the limit that it was meant to set. */
static struct text_list user_limit(struct load *load, enum row_id id, const struct setting_entry *entry)
{
    if (entry == NULL)
        return (struct text_list){0};
    const struct property *at = entry_property(load, id, entry);
    if (entry->list.count == 0)
        load_problem(load, at, "is empty; leave it out for no limit");
    for (size_t i = 0; id == ROW_user_networks && i < entry->list.count; i++)
        if (!is_network(load->arena, entry->list.items[i]))
            load_problem(load, at, "item %zu is not a network, such as 10.0.0.0/8", i + 1);
    return entry->list;
}

static void user_set_password(struct load *load, struct user_settings *user, const struct property *at,
                              const char *password)
{
    user->password = password_check(load, at, password);
    user->origin = mask_controls(load->arena, property_place(load->arena, at));
}

/* `role` is blamed if there is no password at all. */
static void user_find_password(struct load *load, struct user_settings *user, const struct property *role)
{
    const struct setting_entry *plain = setting_map_find(&load->settings->user_passwords, user->name);
    const struct setting_entry *file = setting_map_find(&load->settings->user_password_files, user->name);
    if (file != NULL && *file->text != '\0') {
        const struct property *at = entry_property(load, ROW_user_password_files, file);
        if (plain != NULL && *plain->text != '\0')
            load_problem(load, at, "the user has a password too; keep one of them");
        user_set_password(load, user, at, password_from_file(load, at, file->text));
    } else if (plain != NULL) {
        user_set_password(load, user, entry_property(load, ROW_user_passwords, plain), plain->text);
    } else {
        user_set_password(load, user, role, NULL);
    }
}

static void user_add(struct load *load, const struct property *at, struct user_settings user)
{
    struct settings *settings = load->settings;
    if (user.name == NULL || strchr(user.name, ':') != NULL)
        load_problem(load, at, "a user needs a name, and one without a colon");
    else
        settings->users[settings->user_count++] = user;
}

static void named_user_add(struct load *load, const struct setting_entry *role)
{
    const struct settings *settings = load->settings;
    const struct property *at = entry_property(load, ROW_user_roles, role);
    struct user_settings user = {.name = role->key, .role = role->text};
    user_find_password(load, &user, at);
    user.apps = user_limit(load, ROW_user_apps, setting_map_find(&settings->user_apps, user.name));
    user.networks = user_limit(load, ROW_user_networks, setting_map_find(&settings->user_networks, user.name));
    user_add(load, at, user);
}

/* Given a name alone, Spring makes up a password; so it does not mean an open node. */
static void admin_add(struct load *load)
{
    const struct settings *settings = load->settings;
    const struct property *at = row_property(settings, ROW_admin_password);
    if (at == NULL && (at = row_property(settings, ROW_admin_name)) == NULL)
        return;
    if (settings->admin_name != NULL && setting_map_find(&settings->user_roles, settings->admin_name) != NULL)
        load_problem(load, at, "muster.users has a user of the same name");
    struct user_settings user = {.name = settings->admin_name, .role = "admin"};
    user_set_password(load, &user, at, settings->admin_password);
    user_add(load, at, user);
}

static void refuse_without_role(struct load *load, enum row_id id, const struct setting_map *map)
{
    for (size_t i = 0; i < map->count; i++)
        if (setting_map_find(&load->settings->user_roles, map->entries[i].key) == NULL)
            load_problem(load, entry_property(load, id, &map->entries[i]), "the user has no role (%s)",
                         rows[ROW_user_roles].choices);
}

void users_derive(struct load *load)
{
    struct settings *settings = load->settings;
    settings->users = arena_alloc(load->arena, (settings->user_roles.count + 1) * sizeof *settings->users);
    if (settings->users == NULL)
        return;
    admin_add(load);
    for (size_t i = 0; i < settings->user_roles.count; i++)
        named_user_add(load, &settings->user_roles.entries[i]);
    refuse_without_role(load, ROW_user_passwords, &settings->user_passwords);
    refuse_without_role(load, ROW_user_password_files, &settings->user_password_files);
    refuse_without_role(load, ROW_user_apps, &settings->user_apps);
    refuse_without_role(load, ROW_user_networks, &settings->user_networks);

    const struct property *basic = sources_find(load, "security.basic.enabled");
    if (settings->user_count == 0 && basic != NULL && !sources_switch_off(load, "security.basic.enabled"))
        load_problem(load, basic, "asks for logins, so it needs %s", rows[ROW_admin_password].name);
}
