/* sources.h: the state of one load: its sources of raw properties, the lookup of a name in them, and its notes.
 * A step notes its problems and carries on where it can, so that --check-config shows them all. Everything lives in the
 * load's arena. For one thread. */
#pragma once
#include "arena.h"
#include "muster/base/hash.h"
#include "rows.h"

#define NESTING_MAX 32            /* of YAML, JSON, directories, profile expressions and placeholders */
#define NO_BREAK_SPACE "\xC2\xA0" /* comes with text pasted from a web page */
#define DEFAULT_ZONE "defaultZone"
#define DIGITS "0123456789"

enum source_kind {
    SOURCE_FILE,
    SOURCE_ENVIRONMENT,
    SOURCE_AMBIENT, /* Java options and Cloud Foundry's variables, of which most is meant for others */
    SOURCE_DIRECT,  /* arguments and SPRING_APPLICATION_JSON */
};

/* One document of a file, or another origin of properties. */
struct source {
    enum source_kind kind;
    const char *label;           /* a file's path */
    const char *pattern;         /* that the file was found by, which may have a star */
    struct property *properties; /* by canonical name, in the order read */
    struct source *weaker;       /* among those in force */
    struct source *next;         /* among all of the load, in the order made */
    bool verbatim;               /* its values have no placeholders, unless another value names them */
    bool for_scripts;            /* a variable of options that Java does not read itself */
    bool consulted;              /* when the profiles were chosen */
    bool skipped;                /* it is for another profile or platform */
};

/* Each item of a list is a property of its own, named `list.0`, and also a part of the property `list`. */
struct property {
    const char *name;         /* as spelt */
    struct text_list parts;   /* several in a list or a repeated flag */
    struct text_list indices; /* of a list's parts, in rising order */
    struct property *list;    /* that it may be an item of */
    const struct source *source;
    unsigned line; /* or 0 */
    bool implied;  /* a list made of names such as `a.0` or `A_0`, which may as well be plain names */
    bool respelt;  /* YAML's rules changed its text */
    bool used, overridden;
    bool in_placeholder; /* some value names it */
    bool resolving;
    const struct setting_row *row; /* that it is bound to */
    UT_hash_handle hh;
};

struct config_load {
    const struct settings_input *input;
    struct settings *settings;
    struct arena *arena;
    struct source *sources, *newest; /* all that were made */
    struct source *strongest;        /* of those in force */
    struct source *environment;      /* the weakest that is no file */
    size_t source_count, placeholder_count, path_count;
    const char *config_flag;
    const char *platform; /* the cloud platform; NULL until it is known */
    bool profiles_known, files_known;
    struct text_list profiles_met; /* those that a file, a condition or a group is for */
    bool ignores_missing;          /* spring.config.on-not-found */
    struct text_list remotes;      /* a note on each source that is named, but is on some server */
    struct text_list problems;
    struct text_list verdicts; /* on each key, for --check-config */
};

bool load_failed(const struct config_load *load);

/* Adds the line "FILE:LINE: KEY: message" to `notes`. `at` may be NULL. */
void load_note(struct config_load *load, struct text_list *notes, const struct property *at, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
#define load_problem(load, ...) load_note((load), &(load)->problems, __VA_ARGS__)
#define load_warning(load, ...) load_note((load), &(load)->settings->warnings, __VA_ARGS__)

/* A place to blame that has no key. */
#define AT_LINE(in, number) (&(struct property){.source = (in), .line = (number)})

/* NULL once the load has failed for lack of memory or too many sources. */
struct source *source_new(struct config_load *load, enum source_kind kind, const char *label);

void sources_free(struct config_load *load);

/* `value` must live in the arena. NULL if nothing was set. */
struct property *source_set(struct config_load *load, struct source *source, const char *name, const char *value,
                            unsigned line);

/* In one source, by any spelling of `name`. */
struct property *source_find(struct config_load *load, const struct source *source, const char *name);

/* In the strongest source that has it. Marks it as used, and weaker ones as overridden. */
struct property *sources_find(struct config_load *load, const char *name);
/* The same, and an implied list counts. */
struct property *sources_find_list(struct config_load *load, const char *name);
/* Like sources_find, but as in Spring a file must have just this spelling, unless the name is in kebab case and all
 * files are known. */
struct property *sources_find_placeholder(struct config_load *load, const char *name);

/* Of the environment variable with just this name, or NULL. */
const char *variable_value(const struct config_load *load, const char *name);

const char *property_origin(struct arena *arena, const struct property *property); /* "FILE:LINE" */
const char *property_place(struct arena *arena, const struct property *property);  /* with ": KEY" if it has one */
