/* mesh.h: real clusters that call each other at once, in the test's own thread, over links that it can cut.
 * Every member lists all of them, itself included. There is one mesh at a time. */
#pragma once
#include "muster/cluster/inbound.h"
#include "site.h"

#define MESH_MAX 3
#define MESH_PROBE SECONDS(5)
#define MESH_MAX_WAIT SECONDS(35)

struct member {
    struct site site;
    struct cluster *cluster;                       /* NULL until it is started; calls to it are refused */
    const char *java_listing;                      /* if set, a Java server with this listing answers in its place */
    void (*listing_hangs)(struct member *members); /* if set, runs before that listing comes */
    bool loses_a_listing;                          /* the next request for it times out */
    unsigned openings;
    bool copied; /* as the last opening said */
    bool cannot_call[MESH_MAX];
    size_t sync_bytes;   /* of the bodies that it sent and received on the sync workers */
    unsigned calls_left; /* if set, the calls to it that are answered before all links to it fail */
    long refusal;        /* the status that it gives to changes, while `refusals_left` lasts */
    unsigned refusals_left;
    struct clock clock;
    struct driver driver;
};

/* The members, whose registries may be filled before they start. */
struct member *mesh_open(size_t count);
void mesh_close(void);

void mesh_start(struct member *member, bool restored);
struct member *mesh_open_started(size_t count);

void mesh_link(struct member *a, struct member *b, bool works); /* both ways */

/* Does the work that is due now, and all that falls due in `time`. */
void mesh_run(mono_ms time);
