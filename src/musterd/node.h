/* node.h: one running node, and the parts of musterd that set it up from the settings.
 * The main thread starts, reloads and stops it. Each *_open may fail half-way, and its *_close then still applies. */
#pragma once
#include "muster/api/api.h"
#include "muster/base/log.h"
#include "muster/cluster/live_driver.h"
#include "muster/config/settings.h"
#include "muster/registry/follower.h"
#include "muster/schedule/scheduler.h"

struct journal {
    pthread_mutex_t lock;
    struct follower follower;
    struct log_limit limits[CHANGE_CAUSES]; /* by cause, so that a flood of one kind hides no other */
};

struct node {
    struct settings_input input; /* for reading the settings again */
    struct settings *settings;   /* as at the start */
    struct settings *latest;     /* the last valid reading by peer-refresh, which alone touches it; or NULL */
    uint64_t id;
    struct wire_limits limits;

    struct registry *registry;
    struct view *view;
    struct supervisor *supervisor;
    struct transport_trust *trust;
    struct live_driver driver;
    struct cluster *cluster;
    struct watermark committed;
    struct dashboard *dashboard;
    struct api *api;
    struct http_server *server;

    struct journal journal;
    struct scheduler *scheduler;
    struct scheduled *apply_groups;
    struct follower group_follower;
    pthread_mutex_t group_lock;
    struct buf info;  /* the pairs of info.* */
    struct key *self; /* under which the node lists itself, or NULL */
    int64_t self_dirty;
    bool guard_holding; /* as last logged */
    bool has_users;

    struct store *store;
    struct history *history;
    bool restored; /* the state directory gave the first copy */

    struct regions *regions;
    atomic_bool regions_fetched;
};

/* ---- node.c ---- */

/* Takes over `settings`. Follow with node_stop, whatever the result. */
enum err node_start(struct node *node, struct settings *settings, struct settings_input input, struct errmsg *why);
void node_stop(struct node *node);

/* Appends a `struct pair` for each entry, and gives them all. They borrow from the settings. */
struct pairs node_add_pairs(struct buf *pairs, const struct setting_map *map);

/* ---- reload.c ---- */

/* Logs the outcome. After a problem the old settings stay. */
void node_reload(struct node *node);

/* ---- serving.c ---- */

enum err serving_open(struct node *node, struct errmsg *why);

struct security;
void serving_secure(struct node *node, const struct security *security);

/* ---- security.c: users and certificates ---- */

struct security {
    struct http_policy *policy;
    struct http_tls *tls; /* NULL for plain HTTP */
};

/* Also loads into `trust` the certificates for calling peers, but only if all else is in order. */
enum err security_load(struct security *security, const struct settings *settings, struct transport_trust *trust,
                       struct errmsg *why);
void security_release(struct security *security);

/* Loads and lets go, for --check-config. */
enum err security_verify(const struct settings *settings, struct errmsg *why);

/* ---- tasks.c ---- */

#define TASK_PEER_REFRESH "peer-refresh"

enum err tasks_start(struct node *node, struct errmsg *why);

/* ---- peers.c ---- */

bool peers_are_configured(const struct settings *settings);

/* The supervised task that reads the peer list again. */
supervised_fn peers_refresh;

/* ---- self.c: the node's own listing ---- */

enum err self_open(struct node *node, struct errmsg *why);
supervised_fn self_renew;
void self_cancel(struct node *node);

/* ---- journal.c: the log's settings, and a line for each change ---- */

void journal_configure(const struct settings *settings);
void journal_start(struct journal *journal, struct registry *registry);

/* ---- storage.c: the state directory and the history ---- */

/* Restores the registry, before its hooks are set. */
enum err storage_open(struct node *node, struct errmsg *why);
void storage_notice_opening(struct node *node, bool copied);
void storage_close(struct node *node); /* after the last write */

/* ---- regions.c ---- */

/* Makes the regions' registries, and names them in the view's options. */
enum err regions_open(struct node *node, struct view_options *view, struct errmsg *why);
enum err regions_start(struct node *node, struct errmsg *why);
void regions_close(struct node *node); /* after the supervisor and the view */
