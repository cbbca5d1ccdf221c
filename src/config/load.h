/* load.h: one load of the settings. Sources of raw properties are gathered first, then bound to the rows. A step notes
 * its problems and carries on where it can, so that --check-config shows them all. Everything lives in the arena. */
#pragma once
#include "arena.h"
#include "muster/base/hash.h"
#include "table.h"

#define NESTING_MAX 32            /* of YAML, JSON, directories, profile expressions and placeholders */
#define NO_BREAK_SPACE "\xC2\xA0" /* comes with text pasted from a web page */
#define DEFAULT_ZONE "defaultZone"
#define CANNOT_DECRYPT                                                                                                 \
    "is encrypted, and Muster cannot decrypt it; give the plain value, from the environment or a file"

enum source_kind {
    SOURCE_FILE,
    SOURCE_ENVIRONMENT,
    SOURCE_JAVA_OPTIONS,
    SOURCE_DIRECT, /* arguments and SPRING_APPLICATION_JSON */
};

/* One document of a file, or another origin of properties. */
struct source {
    enum source_kind kind;
    const char *label;           /* a file's path */
    struct property *properties; /* by canonical name, in the order read */
    struct source *weaker;       /* among those in force */
    struct source *next;         /* among all of the load, in the order made */
    bool skipped;                /* its profile is not active */
};

struct property {
    const char *name;       /* as spelt */
    struct text_list parts; /* several in a list or a repeated flag */
    const struct source *source;
    unsigned line; /* or 0 */
    bool is_list;
    bool respelt; /* YAML's rules changed its text */
    bool used, overridden;
    bool resolving;
    const struct row *row; /* that it is bound to */
    UT_hash_handle hh;
};

/* One line of --print-config. */
struct binding {
    const char *name;
    const char *exact, *shown;       /* the value in its standard form, and masked */
    const struct property *property; /* NULL for a default */
    const struct property *spelling; /* what a map's key is spelt after */
    struct binding *next;
};

struct settings_store {
    struct arena arena;
    struct binding *bindings[ROW_COUNT]; /* a map has one for each entry, in the same order */
    struct text_list peer_urls;
};

struct load {
    const struct settings_input *input;
    struct settings *settings;
    struct arena *arena;
    struct source *sources, *newest; /* all that were made */
    struct source *strongest;        /* of those in force */
    struct source *environment;      /* the weakest that is no file */
    size_t source_count, placeholder_count;
    const char *config_flag;
    bool profiles_known;
    struct text_list problems;
    struct text_list verdicts; /* on each key, for --check-config */
};

/* Runs every step. Unless the result is ERR_NOMEM, `problems` says what is wrong. load_free must follow. */
enum err load_run(struct load *load, const struct settings_input *input);
void load_free(struct load *load); /* and its settings, unless the caller took them and left NULL */
bool load_failed(const struct load *load);

/* Adds the line "FILE:LINE: KEY: message" to `notes`. `at` may be NULL. */
void load_note(struct load *load, struct text_list *notes, const struct property *at, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
#define load_problem(load, ...) load_note((load), &(load)->problems, __VA_ARGS__)
#define load_warning(load, ...) load_note((load), &(load)->settings->warnings, __VA_ARGS__)

/* A place to blame that has no key. */
#define AT_LINE(in, number) (&(struct property){.source = (in), .line = (number)})

/* The steps, in order. */
void host_detect(struct load *load);
void overrides_read(struct load *load);
void locations_load(struct load *load);
void rows_bind(struct load *load);
void users_derive(struct load *load);
void tls_derive(struct load *load);
void peers_derive(struct load *load);
void remotes_derive(struct load *load);
void keys_judge(struct load *load);

/* What gave a row that is no map its value, or NULL. */
const struct property *row_property(const struct settings *settings, enum row_id id);
/* The same for one entry of a map. */
const struct binding *entry_binding(const struct settings *settings, enum row_id id, const struct setting_entry *entry);
