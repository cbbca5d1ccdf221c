/* types.h: what a load of the settings takes and gives. `struct settings` has a field for each row of settings.def. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

#include "muster/base/address.h"
#include "muster/base/clock.h"

#define SETTINGS_MAX_REGIONS 32
#define SETTINGS_EVERY_OTHER_REGION "global" /* among the allow-lists */

struct text_list {
    size_t count;
    const char **items;
};

struct setting_pair {
    const char *key;       /* as the operator spelt it; lower case if only the environment has it */
    const char *text;      /* never NULL */
    struct text_list list; /* in a LIST_MAP or URLS_MAP */
};

struct setting_map {
    size_t count;
    struct setting_pair *pairs;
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
typedef struct setting_map setting_TEXT_MAP, setting_CHOICE_MAP, setting_FILE_MAP, setting_PATH_MAP, setting_URL_MAP,
    setting_LIST_MAP, setting_URLS_MAP, setting_BOOL_MAP, setting_INT_MAP, setting_DURATION_MAP;

struct user_settings {
    const char *name;
    const char *password;          /* plain or {bcrypt}..., never empty; a password file has been read */
    const char *previous_password; /* the same, or NULL */
    const char *role;              /* a choice of muster.users.<NAME>.role */
    struct text_list apps, networks;
    const char *origin; /* "FILE:LINE: KEY" of the password */
};

struct check_settings {
    const char *name, *kind;
    const char *path; /* or NULL */
    struct text_list apps;
    mono_ms interval, timeout;
    int64_t failures, passes;
    bool any_certificate;
};

/* Paths are "" or of the form "/a/b". */
struct actuator_settings {
    bool enabled;
    bool apart;                             /* on the management port */
    bool serves_tls;                        /* on whichever port it is */
    const char *address;                    /* of the management port; NULL is every interface */
    const char *path;                       /* from the root of its port */
    const char *health, *info, *prometheus; /* below `path` */
};

/* Set only if muster.dns.port is. */
struct dns_settings {
    const char *address;            /* NULL is every interface */
    const char *domain;             /* in lower case, with no dot at either end */
    const struct network *networks; /* one for each of `serve_dns_networks` */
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
    struct check_settings *checks; /* in order of name */
    size_t check_count;
    bool serves_tls;            /* server.ssl is enabled and names a certificate or a key store */
    const char *listen_address; /* NULL is every interface */
    struct actuator_settings actuator;
    struct dns_settings serve_dns;
    bool names_only_itself; /* the one service URL has this node's host and port, as a lone Java server's has */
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

enum run_mode { MODE_SERVE, MODE_HELP, MODE_VERSION, MODE_CHECK_CONFIG, MODE_PRINT_CONFIG, MODE_PRINT_REFERENCE };
