/* self.h: the node lists itself as a Spring server does, since Java peers judge their replicas by that.
 * One thread at a time uses it. */
#pragma once
#include "muster/base/buf.h"
#include "muster/config/settings.h"
#include "muster/registry/registry.h"
#include "muster/schedule/supervisor.h"

struct self {
    const struct settings *settings;
    struct key *key; /* NULL if the node does not list itself; the owner releases it */
    int64_t dirty;
    char name[80]; /* host:port, by which people know the node */

    /* The owner sets these before the first renewal. */
    struct registry *registry;
    int32_t port;
};

enum err self_open(struct self *self, const struct settings *settings, struct errmsg *why);

/* The task that renews, or registers. Its context is a `struct self` that has a key. */
supervised_fn self_renew;
void self_cancel(struct self *self);

/* Appends a `struct pair` for each pair of the map, and gives all that `pairs` holds. They borrow from the settings. */
struct pairs add_setting_pairs(struct buf *pairs, const struct setting_map *map);
