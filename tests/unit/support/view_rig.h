/* view_rig.h: a view over a local registry and two remote ones, and a client that reads it as Eureka's do.
 * Every function fails the test if something is amiss. The region "west" allows only APP0 and APP1. */
#pragma once
#include <jansson.h>

#include "check.h"
#include "muster/base/heap.h"
#include "muster/base/random.h"
#include "muster/base/text.h"
#include "muster/view/view.h"

#define LISTING ((struct view_query){.kind = VIEW_ALL})
#define DELTA ((struct view_query){.kind = VIEW_DELTA})

enum { LOCAL, EAST, WEST, REGIONS };

struct setup {
    size_t log_capacity; /* 0: ample */
    size_t max_removed_bytes;
    size_t budget; /* 0: ample */
    bool regions, fallback;
    bool unhooked; /* only reads catch up */
};

struct node {
    struct registry *registries[REGIONS];
    struct catalog_region regions[2];
    struct budget *budget;
    struct catalog *catalog;
    struct view *view;
    struct moment now;
    struct clock clock;
};

struct sample {
    int region;
    const char *app, *id, *vip, *secure_vip, *note;
    bool down;
};

struct label {
    char text[48];
};

/* Gives the node a new catalog and view, without freeing any. False means out of memory. */
bool rig_open_view(struct node *node, struct setup setup, uint64_t seed);
void rig_close_view(struct node *node);

void rig_start(struct node *node, struct setup setup);
void rig_stop(struct node *node);
void rig_wait(struct node *node, mono_ms time);
void rig_enrol(struct node *node, struct sample sample);
void rig_cancel(struct node *node, int region, const char *app, const char *id);
struct label rig_label(const char *prefix, int64_t number);

/* Instance n belongs to application n / per_app, whose name is also its VIP. */
void rig_enrol_many(struct node *node, int count, int per_app, const char *note);

struct view_reply rig_fetch(struct node *node, struct view_query query);
struct buf rig_fetch_text(struct node *node, struct view_query query);

/* The content of the document's only member. */
json_t *rig_fetch_json(struct node *node, struct view_query query);

const char *rig_text_at(const json_t *object, const char *name);

/* A reply's instances as one array. Checks that each application stands once, in order. */
json_t *rig_instances_of(json_t *reply);

/* `expected` is like "UP_1_: A/1=note -B/2", where the minus marks a removal. */
void rig_expect(struct node *node, struct view_query query, const char *expected);

size_t rig_count_instances(struct node *node, struct view_query query);

/* Applies a listing or delta to `copy`, an object of instances by "APP/id", and checks the hash. */
void rig_client_fetch(json_t *copy, struct node *node, struct view_query query);
void rig_client_expect_listing(json_t *copy, struct node *node, const char *regions);

/* Random writes to the first `regions` registries. */
void rig_churn(struct node *node, struct random *random, int regions, int changes);

/* Prints its seed, and takes it from SEED if that is set. */
struct random rig_seeded(void);

/* A view that has followed every change must agree with one that starts now. */
void rig_expect_same_as_new_view(struct node *node, struct setup setup);
