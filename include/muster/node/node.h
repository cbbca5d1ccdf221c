/* node.h: one Muster node without its ports: builds the registry and all that follows it, and lists their timed work.
 * The owner hands in the clock and the driver, and runs the timed work: musterd on threads, the simulator in one loop.
 * One thread opens, starts, stops and frees a node. Its parts are thread-safe. */
#pragma once
#include "muster/base/budget.h"
#include "muster/base/watermark.h"
#include "muster/callers/callers.h"
#include "muster/checks/checks.h"
#include "muster/cluster/cluster.h"
#include "muster/cluster/region.h"
#include "muster/feed/feed.h"
#include "muster/registry/follower.h"
#include "muster/replies/replies.h"
#include "muster/schedule/scheduler.h"
#include "muster/schedule/supervisor.h"
#include "muster/store/store.h"
#include "muster/view/view.h"

/* Work that cannot fail and calls no other host, and so runs on a plain scheduler. */
enum node_timer {
    NODE_TIMER_TICK,    /* lets the registry notice a pause of the process; must not wait for the others */
    NODE_TIMER_STARTUP, /* sees whether the node may open, until it has */
    NODE_TIMER_RULES,   /* ends rules on time, and has the instances follow one that has changed */
    NODE_TIMER_CHECKS,  /* starts probes, and applies verdicts */
    NODE_TIMERS
};

struct node_region {
    struct region_options options;
    char **allowed; /* as in struct catalog_region */
};

/* Of each part's options, the node fills in the id, the clock, the callbacks and the pointers to other parts. */
struct node_options {
    uint64_t id; /* not 0 */
    struct clock *clock;
    struct registry_options registry;
    struct store_options store; /* without a directory there is no store */
    struct catalog_options catalog;
    struct view_options view;
    struct cluster_options cluster;
    struct callers_options callers;
    struct prober *prober;
    void (*render_event)(struct buf *out, const struct change *change, struct lease lease); /* for the feed */
    size_t history_size, reply_memory;
    bool has_peers; /* if so, the owner gives their URLs to cluster_set_peers once it can answer requests */

    const struct node_region *regions;
    size_t region_count; /* at most CATALOG_MAX_REGIONS */
    mono_ms region_interval;

    /* As scheduler_move. It may be called on an event loop. */
    void (*move_timer)(void *ctx, enum node_timer timer, mono_ms when);
    void *ctx;
};

#define NODE_MAX_TASKS (8 + CATALOG_MAX_REGIONS)
#define NODE_TASK_TIMEOUT SECONDS(10)

struct node {
    struct node_options options;
    struct budget *budget;
    struct registry *registry;
    struct history *history;
    struct store *store;        /* or NULL */
    struct watermark committed; /* writes up to this sequence need not wait for the store */
    struct catalog *catalog;
    struct feed *feed;
    struct view *view;
    struct replies *replies;
    struct cluster *cluster;
    struct callers *callers;
    struct checks *checks;       /* the owner gives it its plan, after node_start */
    atomic_bool regions_fetched; /* every remote region has been, once */

    /* For the owner to run. No timer is due until the node moves it. Tasks are those of /muster/v1/tasks. */
    struct schedule timers[NODE_TIMERS];
    struct supervised tasks[NODE_MAX_TASKS];
    size_t task_count;

    /* Private. */
    struct remote_regions *regions;
    struct journal *journal;
    struct follower rule_follower;
    pthread_mutex_t rule_lock;
    bool guard_holding; /* as last logged */
};

/* Builds the parts and restores the state directory. Borrows what the options point to. The node must not move.
 * Follow with node_stop and node_free, whatever the result. */
enum err node_open(struct node *node, const struct node_options *options, struct errmsg *why);

/* Call it once the timers can be moved, and before the first request. A node with nothing to wait for is then ready. */
enum err node_start(struct node *node, struct errmsg *why);

/* Stops replication and closes the store, once requests, tasks and timers have stopped. False means that the disk
 * hangs: the store's thread may yet use the node, so it must not be freed. */
bool node_stop(struct node *node);
void node_free(struct node *node);
