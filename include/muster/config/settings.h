/* settings.h: reads the settings of settings.def from files, the environment and arguments, by Spring's rules.
 * There is no global state, so any thread may load. A loaded `struct settings` never changes, owns everything that it
 * points to, and holds only valid UTF-8. Loading sends nothing on the network. No message holds a secret. */
#pragma once
#include "muster/base/err.h"
#include "muster/config/types.h"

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

/* Case, '-' and '_' do not matter in `key`. NULL if there is no such pair. */
const struct setting_pair *setting_map_find(const struct setting_map *map, const char *key);
