/* source.h: sources of raw properties, and looking a name up in them. Part of a load. */
#pragma once
#include "load.h"

/* NULL once the load has failed for lack of memory or too many sources. */
struct source *source_new(struct load *load, enum source_kind kind, const char *label);

/* Forgets the sources made after `last`; with NULL, all. */
void sources_drop_after(struct load *load, struct source *last);

/* Sets a property; `name[0]` adds to the list `name`. `value` must live in the arena. NULL if nothing was set. */
struct property *source_set(struct load *load, struct source *source, const char *name, const char *value,
                            unsigned line);

/* In one source, by any spelling of `name`. */
struct property *source_find(struct load *load, const struct source *source, const char *name);

/* In the strongest source that has it. Marks it as used, and weaker ones as overridden. */
struct property *sources_find(struct load *load, const char *name);

/* The same, but a name that is not in kebab case finds only that spelling in a file. */
struct property *sources_find_placeholder(struct load *load, const char *name);

const char *property_origin(struct arena *arena, const struct property *property); /* "FILE:LINE" */
const char *property_place(struct arena *arena, const struct property *property);  /* with ": KEY" if it has one */

/* Each makes one source for each document in `text`. */
void yaml_read(struct load *load, const char *path, const struct buf *text);
void properties_read(struct load *load, const char *path, const struct buf *text);

/* Makes one source, with a property for each file below `directory`. */
void tree_read(struct load *load, const char *directory);
