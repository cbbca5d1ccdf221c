/* settings.h: reads the settings of settings.def from files, the environment and arguments, by Spring's rules.
 * There is no global state, so any thread may load. A loaded `struct settings` never changes, owns everything that it
 * points to, and holds only valid UTF-8. Loading sends nothing on the network. No message holds a secret. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

#include "muster/base/clock.h"
#include "muster/base/err.h"

#define SETTINGS_MAX_REGIONS 32
#define SETTINGS_EVERY_OTHER_REGION "global" /* among the allow-lists */

struct text_list {
    size_t count;
    const char **items;
};

struct setting_entry {
    const char *key;       /* as the operator spelt it; lower case if only the environment has it */
    const char *text;      /* never NULL */
    struct text_list list; /* in a LIST_MAP or URLS_MAP */
};

struct setting_map {
    size_t count;
    struct setting_entry *entries;
};

/* The field that each type of row makes. With no value and no default, a field is zero. */
typedef bool setting_BOOL;
typedef int64_t setting_INT;
typedef double setting_REAL;
typedef mono_ms setting_DURATION;      /* milliseconds, whatever unit the name gives */
typedef int64_t setting_BYTES;         /* 1KB is 1024 */
typedef const char *setting_TEXT;      /* NULL if empty */
typedef const char *setting_CHOICE;    /* spelt as in the row */
typedef const char *setting_FILE;      /* a plain path, without `file:`; NULL if empty */
typedef const char *setting_PATH;      /* of a route: "" for the root, else "/a/b" */
typedef const char *setting_URL;       /* http or https, with a final slash; NULL if empty. May hold a password */
typedef struct text_list setting_LIST; /* trimmed, with no empty item */
typedef struct setting_map setting_TEXT_MAP, setting_CHOICE_MAP, setting_FILE_MAP, setting_URL_MAP, setting_LIST_MAP,
    setting_URLS_MAP;

struct user_settings {
    const char *name;
    const char *password; /* plain or {bcrypt}..., never empty; a password file has been read */
    const char *role;     /* a choice of muster.users.<NAME>.role */
    struct text_list apps, networks;
    const char *origin; /* "FILE:LINE: KEY" of the password */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the fields are in the order of the rows */
struct settings {
#define SECTION(title)
#define SETTING(type, field, ...) setting_##type field;
#include "muster/config/settings.def"
#undef SETTING
#undef SECTION

    /* What follows from the rows. */
    struct user_settings *users; /* those of muster.users, and spring.security.user as an admin */
    size_t user_count;
    bool serves_tls;                            /* server.ssl is enabled and names a certificate or a key store */
    struct sockaddr_storage dns_server_address; /* AF_UNSPEC if dns_server is not set */

    /* What the load found. */
    const char *detected_hostname, *detected_ip; /* never NULL */
    struct text_list files;                      /* the configuration files that were read */
    struct text_list profiles;                   /* the active ones */
    struct text_list warnings;                   /* one line each, for the log */

    struct settings_store *store; /* private */
};

struct settings_input {
    int argc;
    char *const *argv;            /* as main got it */
    char *const *env;             /* NAME=value, ending with NULL; may be NULL */
    uint64_t seed;                /* of ${random.*}: keep it for the life of the process */
    const struct settings *first; /* on a reload, the load at start: each file that it read must still be there */
};

/* ERR_INVALID, with the first problem's file, line and key in `why`, or ERR_NOMEM. Only success sets `*settings`. */
enum err settings_load(const struct settings_input *input, struct settings **settings, struct errmsg *why);
void settings_free(struct settings *settings); /* accepts NULL */

/* Whether the operator gave a value: settings_given(settings, &settings->port). */
bool settings_given(const struct settings *settings, const void *field);

/* If the message quotes the path of a certificate, key or store, puts that setting's "FILE:LINE: KEY: " before it. */
void settings_blame_path(const struct settings *settings, struct errmsg *why);

/* Calls `fn` with the name of each setting that differs and is not reloadable, and returns how many there are. */
size_t settings_need_restart(const struct settings *running, const struct settings *fresh,
                             void (*fn)(void *ctx, const char *name), void *ctx);

/* The service URLs of every zone of this node's region, its own zone first: each once, with a final slash. Empty if
 * none is configured. They may hold passwords, and live as long as `settings`. */
struct text_list settings_peer_urls(const struct settings *settings);

/* Case, '-' and '_' do not matter in `key`. NULL if there is no such entry. */
const struct setting_entry *setting_map_find(const struct setting_map *map, const char *key);
