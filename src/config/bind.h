/* bind.h: gives each row its value, from the strongest source that has it or else its default, and remembers where
 * each value came from. Part of a load. */
#pragma once
#include "muster/base/address.h"
#include "sources.h"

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
    struct binding *bindings[ROW_COUNT]; /* a map has one for each pair, in the same order */
    struct text_list peer_urls;
};

/* A bad value is a problem only if it would be used. Otherwise it draws a warning, and the default takes its place. */
void rows_bind(struct config_load *load);

/* False for a key of a feature that is switched off. With `variable`, `name` is spelt as in the environment. */
bool key_is_in_use(const struct settings *settings, const char *name, bool variable);

/* The zones of this node's region. */
struct text_list region_zones(const struct settings *settings);
/* Whether the service URLs given for `zone` name peers. */
bool zone_is_in_use(const struct settings *settings, const char *zone);

void bound_settings_free(struct settings *settings); /* accepts NULL */

/* What gave a row that is no map its value, or NULL. */
const struct property *row_property(const struct settings *settings, enum row_id id);
const struct binding *pair_binding(const struct settings *settings, enum row_id id, const struct setting_pair *pair);

/* Case, '-' and '_' do not matter in `key`. NULL if the map lacks it. */
const struct setting_pair *map_find(const struct setting_map *map, const char *key);

/* One network for each item, in the arena. An item that is none is a problem of `at`. NULL if memory has run out. */
const struct network *networks_parse(struct config_load *load, const struct property *at, struct text_list list);
